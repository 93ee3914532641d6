//! Reads a policy file from start to end.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde_json::Value;

use super::{
    build::{self, Policy},
    diagnostic::{self, Diagnostic},
    legacy,
    locate::{self, Found, Version},
};
use crate::{
    strategy::{Findings, Gate, Registry, Severity},
    text::{self, yaml},
};

/// What a ConfigMap can hold.
const LARGEST_FILE: usize = 1 << 20;

/// What came of reading a policy.
#[derive(Default)]
pub(crate) struct Report {
    /// `None` if there is an error.
    pub policy: Option<Policy>,
    /// In the order of the file. If there are very many, the last says how many are left out.
    pub diagnostics: Vec<Diagnostic>,
    /// Counts those that are left out too, as `warnings` does.
    pub errors: usize,
    pub warnings: usize,
    /// The policy as bare v1alpha2; null if the file is empty or does not say what it is.
    pub document: Value,
}

/// A small file's text, in UTF-8 or UTF-16. `-` is standard input.
pub(crate) fn read_text(path: &Path) -> Result<String, String> {
    let bytes = read_bytes(path).map_err(|error| format!("{}: {error}", path.display()))?;
    // A Latin-1 letter in a comment is harmless. In a key or a name, the replaced character fails
    // the later checks.
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let file: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    text::decoded(file)
        .take(LARGEST_FILE as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > LARGEST_FILE {
        return Err(io::Error::other("larger than the limit of 1 MiB"));
    }
    Ok(bytes)
}

/// Reads a policy that is bare, in a ConfigMap or in Helm values.
pub(crate) fn read(text: &str, registry: &Registry, gate: &Gate) -> Report {
    read_as(text, registry, gate, Version::Declared)
}

/// Like [`read`], but a policy with `strategies` and no `profiles` is v1alpha1 whatever it says.
pub(crate) fn convert(text: &str, registry: &Registry) -> Report {
    read_as(text, registry, &Gate::default(), Version::ByShape)
}

fn read_as(text: &str, registry: &Registry, gate: &Gate, version: Version) -> Report {
    let mut findings = Findings::default();
    let Found {
        policy: found,
        is_legacy,
    } = match locate::policy(text, version, &mut findings) {
        Ok(found) => found,
        Err(error) => return unreadable(text, error),
    };
    let (document, origins) = if is_legacy {
        legacy::convert(&found.value, &mut findings)
    } else {
        (found.value, Vec::new())
    };
    let found_before_building = findings.all.len();
    let policy = if document.is_null() {
        Some(Policy::default())
    } else {
        build::policy(document.clone(), registry, gate, &mut findings)
    };
    for finding in &mut findings.all[found_before_building..] {
        legacy::trace_back(&mut finding.path, &origins, &found.spots);
    }

    let mut diagnostics = found.diagnostics;
    for finding in findings.all {
        let diagnostic = Diagnostic::place(finding, &found.spots);
        // A cause comes shortly before its effect. Looking further back would be quadratic.
        let mut recent = diagnostics.iter().rev().take(50);
        if !recent.any(|earlier| follows_from(&diagnostic, earlier)) {
            diagnostics.push(diagnostic);
        }
    }
    let errors = diagnostic::count(&diagnostics, Severity::Error);
    Report {
        policy: policy.filter(|_| errors == 0),
        errors,
        warnings: diagnostic::count(&diagnostics, Severity::Warning),
        diagnostics: diagnostic::shown(diagnostics),
        document,
    }
}

fn unreadable(text: &str, mut error: yaml::Error) -> Report {
    // Text pasted from a web page often has these, and they look like spaces.
    if let Some(index) = text.lines().position(|line| line.contains('\u{a0}')) {
        let line = index + 1;
        error.message += &format!(" (line {line} has a no-break space, which is no space to YAML)");
    }
    Report {
        diagnostics: vec![error.into()],
        errors: 1,
        ..Report::default()
    }
}

/// A value of the wrong type is reported and dropped. It must not then be reported as missing.
fn follows_from(later: &Diagnostic, earlier: &Diagnostic) -> bool {
    if earlier.severity != Severity::Error || earlier.field.is_empty() {
        return false;
    }
    match earlier.field.strip_prefix(&later.field) {
        Some("") => earlier.at == later.at,
        Some(part) => part.starts_with('.') && later.message.starts_with("is required"),
        None => false,
    }
}
