//! Searches a file at any depth, also inside YAML that it holds as text.
//!
//! A ConfigMap holds a policy as text, and Argo CD holds Helm values as text. What is found there
//! keeps its lines and columns in the outer file.

use serde_json::Value;

use super::diagnostic::Diagnostic;
use crate::{
    strategy::Severity,
    text::yaml::{Error, Position, Reader, Spots},
};

/// Each text has YAML's limits to itself, so their number needs a limit too.
const MOST_TEXTS: usize = 20;

/// A value, and where it is written.
#[derive(Default)]
pub(super) struct Located {
    pub value: Value,
    pub spots: Spots,
    /// What the search noticed on its way.
    pub diagnostics: Vec<Diagnostic>,
}

impl Located {
    pub fn new(value: Value, spots: Spots) -> Self {
        Self {
            value,
            spots,
            diagnostics: Vec::new(),
        }
    }

    pub fn note_repeated_keys(&mut self, reader: &mut Reader<'_>) {
        for (key, at) in reader.repeated.drain(..) {
            let message = format!("the key {key:?} is given twice, and the last counts");
            self.diagnostics
                .push(Diagnostic::new(at, Severity::Note, message));
        }
    }

    /// From positions in an embedded text to those in the text around it.
    pub fn shift(&mut self, embedding: Embedding) {
        self.spots.shift(&|inner| embedding.outer(inner));
        for diagnostic in &mut self.diagnostics {
            diagnostic.at = embedding.outer(diagnostic.at);
        }
    }
}

/// The values directly inside a mapping or a list, each with its key or index.
pub(super) fn parts(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(map) => map.iter().map(|(key, part)| (key.clone(), part)).collect(),
        Value::Array(items) => {
            let items = items.iter().enumerate();
            items
                .map(|(index, part)| (index.to_string(), part))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Counts the embedded texts that one search has opened.
#[derive(Default)]
pub(super) struct Texts(usize);

impl Texts {
    /// For the text under the key at this position in `outer`.
    pub fn open(&mut self, outer: &str, key: Position) -> Result<Embedding, Error> {
        self.0 += 1;
        if self.0 > MOST_TEXTS {
            let message = format!("more than the limit of {MOST_TEXTS} texts hold further YAML");
            return Err(Error::new(key, message));
        }
        let mut lines = outer.lines().skip(key.line.saturating_sub(1));
        let (_, after_key) = lines
            .next()
            .and_then(|line| line.split_once(':'))
            .unwrap_or_default();
        let mut indent = None;
        if after_key.trim_start().starts_with('|')
            && let Some(first) = lines.find(|line| !line.trim().is_empty())
        {
            indent = Some(first.len() - first.trim_start().len());
        }
        Ok(Embedding { key, indent })
    }
}

/// Where a text stands in the text around it.
#[derive(Clone, Copy)]
pub(super) struct Embedding {
    key: Position,
    /// Of a `|` block. Any other style loses its lines, so all of it is placed at the key.
    indent: Option<usize>,
}

impl Embedding {
    fn outer(self, inner: Position) -> Position {
        match self.indent {
            Some(indent) => Position {
                line: self.key.line + inner.line,
                column: indent + inner.column,
            },
            None => self.key,
        }
    }

    pub fn error(self, inner: Error) -> Error {
        Error::new(self.outer(inner.at), inner.message)
    }
}
