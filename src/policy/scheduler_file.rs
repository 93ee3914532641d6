//! Finds a KubeSchedulerConfiguration in a file: bare, in a ConfigMap, a List or Helm values.

use serde_json::Value;

use super::{
    diagnostic::Diagnostic,
    search::{Located, Texts, parts},
};
use crate::{
    strategy::Severity,
    text::yaml::{Error, Position, Reader, Spots},
};

const KIND: &str = "KubeSchedulerConfiguration";

/// The first one, in any document and at any depth.
pub(super) fn configuration(text: &str) -> Result<Located, Error> {
    let mut found = Vec::new();
    let searched = search_text(text, &mut Texts::default(), &mut found);
    let mut found = found.into_iter();
    let Some(mut first) = found.next() else {
        // Bad YAML matters only here: a script that mentions the kind may stand beside a good one.
        searched?;
        let message = format!("found no object with kind: {KIND}");
        return Err(Error::new(Position::default(), message));
    };
    if let Some(second) = found.next() {
        let message = format!("only the first {KIND} is read; put all profiles in that one");
        let warning = Diagnostic::new(second.spots.at, Severity::Warning, message);
        first.diagnostics.push(warning);
    }
    Ok(first)
}

fn search_text(text: &str, texts: &mut Texts, found: &mut Vec<Located>) -> Result<(), Error> {
    let mut reader = Reader::detailed(text);
    let mut result = Ok(());
    while let Some(document) = reader.document()? {
        let before = found.len();
        let searched = search_value(&document.value, &document.spots, text, texts, found);
        result = result.and(searched);
        if let Some(new) = found.get_mut(before) {
            new.note_repeated_keys(&mut reader);
        }
    }
    result
}

/// Goes on after an error, and returns the first. `text` is what `value` was read from.
fn search_value(
    value: &Value,
    spots: &Spots,
    text: &str,
    texts: &mut Texts,
    found: &mut Vec<Located>,
) -> Result<(), Error> {
    if value["kind"] == KIND {
        found.push(Located::new(value.clone(), spots.clone()));
        return Ok(());
    }
    if let Some(inner) = value.as_str()
        && inner.contains(KIND)
        && inner.contains(':')
    {
        let embedding = texts.open(text, spots.at)?;
        let before = found.len();
        let searched = search_text(inner, texts, found);
        for new in &mut found[before..] {
            new.shift(embedding);
        }
        return searched.map_err(|error| embedding.error(error));
    }
    let mut result = Ok(());
    for (key, part) in parts(value) {
        // kubectl's last-applied-configuration annotation holds an older copy.
        if key != "annotations" {
            let searched = search_value(part, spots.nearest(&[key]), text, texts, found);
            result = result.and(searched);
        }
    }
    result
}
