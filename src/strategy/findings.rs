//! Collects the errors and warnings of a policy, each with the path of its field.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Error,
    Warning,
    /// A setting that is valid and common, but has no effect.
    Note,
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub severity: Severity,
    pub path: Vec<String>,
    pub message: String,
}

/// What is wrong with a policy. A path is a list of keys and indexes, from the plugin's `args` down.
#[derive(Debug, Default)]
pub struct Findings {
    pub(crate) all: Vec<Finding>,
    pub(crate) prefix: Vec<String>,
}

impl Findings {
    /// The policy is refused.
    pub fn error(&mut self, path: &[&str], message: impl Display) {
        self.add(Severity::Error, path, message);
    }

    /// The policy runs, but may not do what its author meant.
    pub fn warn(&mut self, path: &[&str], message: impl Display) {
        self.add(Severity::Warning, path, message);
    }

    pub(crate) fn add(&mut self, severity: Severity, path: &[&str], message: impl Display) {
        let mut full_path = self.prefix.clone();
        full_path.extend(path.iter().map(|step| step.to_string()));
        self.all.push(Finding {
            severity,
            path: full_path,
            message: message.to_string(),
        });
    }

    /// Paths given in `work` start below `path`.
    pub(crate) fn under<T>(&mut self, path: &[&str], work: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.prefix.len();
        self.prefix.extend(path.iter().map(|step| step.to_string()));
        let result = work(self);
        self.prefix.truncate(depth);
        result
    }

    /// Reads a value, and reports where it does not fit the type.
    pub(crate) fn read<T: DeserializeOwned>(&mut self, value: &Value) -> Option<T> {
        let error = match serde_path_to_error::deserialize(value) {
            Ok(read) => return Some(read),
            Err(error) => error,
        };
        let steps: Vec<_> = error.path().iter().map(ToString::to_string).collect();
        // An index is displayed as `[2]`.
        let path: Vec<_> = steps
            .iter()
            .map(|step| step.trim_matches(['[', ']']))
            .collect();
        self.error(&path, error.inner());
        None
    }
}
