//! Arguments that are lists of names.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{strategy::Findings, text::did_you_mean};

/// A list of the only names that count, or one of those that do not.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Names {
    /// Only these.
    pub include: Vec<String>,
    /// All but these.
    pub exclude: Vec<String>,
}

impl Names {
    pub fn admits(&self, name: &str) -> bool {
        (self.include.is_empty() || lists(&self.include, name)) && !lists(&self.exclude, name)
    }

    pub fn check(&self, field: &str, findings: &mut Findings) {
        if !self.include.is_empty() && !self.exclude.is_empty() {
            findings.error(&[field], "set include or exclude, not both");
        }
    }
}

pub(crate) fn lists(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed == name)
}

/// Both affinity strategies take a list of these.
pub(crate) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(crate) const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// The index and a complaint for each entry of the list that is not among `known`.
pub(crate) fn unknown_entries(list: &[String], known: &[&str]) -> Vec<(String, String)> {
    let mut unknown = Vec::new();
    for (at, entry) in list.iter().enumerate() {
        if known.contains(&entry.as_str()) {
            continue;
        }
        let mut hint = did_you_mean(entry, known.iter().copied());
        if hint.is_empty() {
            hint = format!("; expected one of {}", known.join(", "));
        }
        unknown.push((at.to_string(), format!("unknown value {entry:?}{hint}")));
    }
    unknown
}
