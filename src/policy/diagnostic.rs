//! A finding with its line and column.

use std::fmt;

use crate::{
    strategy::{Finding, Severity},
    text::{
        clip,
        yaml::{self, Position, Spots},
    },
};

/// How many diagnostics of one file are shown. A generated file can repeat a mistake 10,000 times.
const MOST_SHOWN: usize = 50;

/// One thing wrong with a file. It displays as a compiler's message does, less the file's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Diagnostic {
    pub at: Position,
    pub severity: Severity,
    /// Such as `profiles[0].name`. Empty if the file as a whole is meant.
    pub field: String,
    pub message: String,
}

impl Diagnostic {
    /// About a place in the file that is no field.
    pub(super) fn new(at: Position, severity: Severity, message: impl fmt::Display) -> Self {
        Self {
            at,
            severity,
            field: String::new(),
            message: clip(message),
        }
    }

    /// Places a finding at its field or, if the file lacks that, at the nearest parent.
    pub(super) fn place(finding: Finding, spots: &Spots) -> Self {
        let mut field = String::new();
        for step in &finding.path {
            if let Ok(index) = step.parse::<usize>() {
                field += &format!("[{index}]");
            } else if field.is_empty() {
                field += step;
            } else {
                field += &format!(".{step}");
            }
        }
        Self {
            at: spots.nearest(&finding.path).at,
            severity: finding.severity,
            field: clip(field),
            message: clip(finding.message),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        };
        write!(f, "{}:{}: {severity}: ", self.at.line, self.at.column)?;
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.message)
    }
}

impl From<yaml::Error> for Diagnostic {
    fn from(error: yaml::Error) -> Self {
        Self::new(error.at, Severity::Error, error.message)
    }
}

pub(super) fn count(diagnostics: &[Diagnostic], severity: Severity) -> usize {
    diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.severity == severity)
        .count()
}

/// The diagnostics to show, in the order of the file. Past the limit, warnings give way to errors.
pub(super) fn shown(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    diagnostics.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.at));
    let hidden = diagnostics.split_off(diagnostics.len().min(MOST_SHOWN));
    diagnostics.sort();
    if let Some(next) = hidden.first() {
        let message = format!("this and {} more are not shown", hidden.len() - 1);
        diagnostics.push(Diagnostic::new(next.at, next.severity, message));
    }
    diagnostics
}
