//! Checks a value against its JSON Schema, in words for the person who wrote the YAML.
//!
//! serde stops at its first error, so the `jsonschema` crate looks first. Each bad value is reported
//! and taken out, so that serde and the strategies' own checks can report the remaining mistakes in
//! the same run.

use std::collections::HashSet;

use jsonschema::{Draft, ValidationError, error::ValidationErrorKind as Kind};
use serde_json::{Map, Value, json};

use super::schema::{self, Schemas};
use crate::{
    strategy::{Findings, Severity},
    text::did_you_mean,
};

/// A policy and a plugin's arguments may both have `apiVersion` and `kind`, which no schema lists.
pub(super) fn drop_type_keys(value: &mut Value) {
    if let Value::Object(map) = value {
        map.shift_remove("apiVersion");
        map.shift_remove("kind");
    }
}

pub(super) struct Validator {
    schema: Value,
    /// An error if another crate's schema is itself not valid.
    compiled: Result<jsonschema::Validator, String>,
    unknown_keys: Severity,
}

/// One value that does not fit.
struct Fault<'s> {
    path: Vec<String>,
    /// The part of the schema that it does not fit.
    schema: &'s Value,
    problem: Problem,
}

enum Problem {
    /// The fault's schema is that of the mapping.
    UnknownKey,
    /// Holds the types that would do.
    WrongType(Vec<String>),
    /// Holds the values that would do.
    NotAChoice(Vec<Value>),
    Other(String),
}

impl Validator {
    pub fn new(schema: &Value, unknown_keys: Severity) -> Self {
        let mut schema = schema.clone();
        schema::forbid_unknown_keys(&mut schema);
        schema::visit(&mut schema, &bound_integers);
        let compiled = jsonschema::options()
            .with_draft(Draft::Draft7)
            .should_validate_formats(false)
            .build(&schema)
            .map_err(|error| error.to_string());
        Self {
            schema,
            compiled,
            unknown_keys,
        }
    }

    /// Reports all that does not fit, and takes it out. Returns whether the rest is worth
    /// deserializing, which it is not if a required key is missing.
    pub fn conform(&self, value: &mut Value, schemas: &Schemas, findings: &mut Findings) -> bool {
        let compiled = match &self.compiled {
            Ok(compiled) => compiled,
            Err(error) => {
                let message =
                    format_args!("unknown fields go unnoticed, for a bad schema: {error}");
                findings.warn(&[], message);
                return true;
            }
        };
        // As in Go, a null in a mapping is left out, and one in a list is the zero value.
        // Dropping it from a list could empty an `include`, which then admits everything.
        for fault in self.faults(compiled, value) {
            let is_refused_key = matches!(fault.problem, Problem::UnknownKey)
                && self.unknown_keys == Severity::Error;
            if part(value, &fault.path).is_some_and(|part| part.is_null()) && !is_refused_key {
                take_out(value, &fault.path, zero(fault.schema));
            }
        }
        for fault in self.faults(compiled, value) {
            let found = part(value, &fault.path).map_or(Value::Null, |part| part.clone());
            let (severity, message) = self.describe(&fault, &found, schemas);
            let path: Vec<_> = fault.path.iter().map(String::as_str).collect();
            findings.add(severity, &path, message);
            take_out(value, &fault.path, fault.stand_in());
        }
        compiled.is_valid(value)
    }

    /// At most one for each path: `5` for an enum of names is the wrong type, and no more.
    fn faults(&self, compiled: &jsonschema::Validator, value: &Value) -> Vec<Fault<'_>> {
        let mut faults = Vec::new();
        for error in compiled.iter_errors(value) {
            self.add_faults(&error, &mut faults);
        }
        faults.sort_by_key(|fault| !matches!(fault.problem, Problem::WrongType(_)));
        let mut seen = HashSet::new();
        faults.retain(|fault| seen.insert(fault.path.clone()));
        faults
    }

    fn add_faults<'s>(&'s self, error: &ValidationError<'_>, faults: &mut Vec<Fault<'s>>) {
        // The error points at a keyword, such as `/properties/name/type`.
        let (parent, _) = error
            .schema_path()
            .as_str()
            .rsplit_once('/')
            .unwrap_or_default();
        let schema = self.schema.pointer(parent).unwrap_or(&Value::Null);
        let mut path = path_of(error);
        let found = error.instance();
        let problem = match error.kind() {
            Kind::AdditionalProperties { unexpected } => {
                for key in unexpected {
                    faults.push(Fault {
                        path: [&path[..], std::slice::from_ref(key)].concat(),
                        schema,
                        problem: Problem::UnknownKey,
                    });
                }
                return;
            }
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
                faults.extend(self.faults_of_nearest_branch(&path, context));
                return;
            }
            Kind::Required { property } => {
                path.push(property.as_str().unwrap_or_default().into());
                Problem::Other("is required".into())
            }
            Kind::Type { .. } => Problem::WrongType(types(schema)),
            Kind::Enum { options } => {
                Problem::NotAChoice(options.as_array().cloned().unwrap_or_default())
            }
            Kind::Constant { expected_value } => {
                Problem::NotAChoice(vec![Value::clone(expected_value)])
            }
            Kind::Minimum { limit } => Problem::Other(format!("{found} is less than {limit}")),
            Kind::Maximum { limit } => Problem::Other(format!("{found} is more than {limit}")),
            _ => Problem::Other(error.to_string()),
        };
        faults.push(Fault {
            path,
            schema,
            problem,
        });
    }

    /// "Matches none of the variants" helps nobody, so this finds the variant that was meant: one of
    /// the right type, then with the right name or tag, then with the fewest faults.
    fn faults_of_nearest_branch(
        &self,
        path: &[String],
        branches: &[Vec<ValidationError<'_>>],
    ) -> Vec<Fault<'_>> {
        let mut wrong_type = None;
        let mut wrong_name = None;
        let mut candidates = Vec::new();
        for errors in branches {
            let mut faults = Vec::new();
            for error in errors {
                self.add_faults(error, &mut faults);
            }
            if let Some(index) = faults.iter().position(|fault| fault.is_type_of(path)) {
                merge(&mut wrong_type, faults.swap_remove(index));
            } else if let Some(index) = faults.iter().position(|fault| fault.is_name_of(path)) {
                merge(&mut wrong_name, faults.swap_remove(index));
            } else {
                candidates.push(faults);
            }
        }
        match candidates.into_iter().min_by_key(Vec::len) {
            Some(faults) => faults,
            None => Vec::from_iter(wrong_name.or(wrong_type)),
        }
    }

    fn describe(&self, fault: &Fault<'_>, found: &Value, schemas: &Schemas) -> (Severity, String) {
        let message = match &fault.problem {
            Problem::UnknownKey => {
                return (
                    self.severity_of_key(fault),
                    self.unknown_key(fault, schemas),
                );
            }
            Problem::WrongType(types) => wrong_type(types, found),
            Problem::NotAChoice(choices) => not_a_choice(choices, found),
            Problem::Other(message) => message.clone(),
        };
        (Severity::Error, message)
    }

    /// Ignoring `moves.surg` would turn moves with no downtime into plain evictions, and ignoring
    /// a `dryRun` or a `paused` in the wrong place would evict what was meant to stay.
    fn severity_of_key(&self, fault: &Fault<'_>) -> Severity {
        match &fault.path[..] {
            [.., parent, _] if parent == "moves" => Severity::Error,
            [.., key] if is_meant_to_stop(key) => Severity::Error,
            _ => self.unknown_keys,
        }
    }

    fn unknown_key(&self, fault: &Fault<'_>, schemas: &Schemas) -> String {
        let key = fault.path.last().map_or("", String::as_str);
        let hint = if let Some(home) = schemas.home_of(key) {
            format!("; {home}")
        } else if let Some(known) = fault.schema["properties"].as_object() {
            did_you_mean(key, known.keys().map(String::as_str))
        } else {
            String::new()
        };
        if self.severity_of_key(fault) == Severity::Error {
            format!("unknown field{hint}")
        } else {
            format!("unknown field, which is ignored{hint}")
        }
    }
}

impl Fault<'_> {
    fn is_type_of(&self, path: &[String]) -> bool {
        self.path == path && matches!(self.problem, Problem::WrongType(_))
    }

    /// A variant is named by the value itself, or by a constant key in it, such as `type: Fixed`.
    fn is_name_of(&self, path: &[String]) -> bool {
        let is_tag = self.path.len() == path.len() + 1 && self.schema.get("const").is_some();
        (self.path == path || is_tag) && matches!(self.problem, Problem::NotAChoice(_))
    }

    /// A valid value for a bad item of a list, so that the later items keep their indexes.
    fn stand_in(&self) -> Value {
        let choice = self.schema["enum"].get(0).or(self.schema.get("const"));
        choice.cloned().unwrap_or_else(|| zero(self.schema))
    }
}

/// Joins what each branch would have taken into one fault.
fn merge<'s>(merged: &mut Option<Fault<'s>>, next: Fault<'s>) {
    let Some(first) = merged else {
        *merged = Some(next);
        return;
    };
    match (&mut first.problem, next.problem) {
        (Problem::WrongType(all), Problem::WrongType(more)) => all.extend(more),
        (Problem::NotAChoice(all), Problem::NotAChoice(more)) => all.extend(more),
        _ => {}
    }
}

/// schemars gives an `i32` only a `format`, which is no limit to a validator.
fn bound_integers(schema: &mut Map<String, Value>) {
    let (least, most) = match schema.get("format").and_then(Value::as_str) {
        Some("int32") => (json!(i32::MIN), json!(i32::MAX)),
        Some("int64") => (json!(i64::MIN), json!(i64::MAX)),
        Some("uint32") => (json!(0), json!(u32::MAX)),
        Some("uint64") => (json!(0), json!(u64::MAX)),
        _ => return,
    };
    schema.entry("minimum").or_insert(least);
    schema.entry("maximum").or_insert(most);
}

/// The crate's own `segments` skips an empty key, and reads the key `007` as 7.
fn path_of(error: &ValidationError<'_>) -> Vec<String> {
    let steps = error.instance_path().as_str().split('/').skip(1);
    steps
        .map(|step| step.replace("~1", "/").replace("~0", "~"))
        .collect()
}

fn part<'v>(mut value: &'v mut Value, path: &[String]) -> Option<&'v mut Value> {
    for step in path {
        value = match value {
            Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?)?,
            other => other.get_mut(step)?,
        };
    }
    Some(value)
}

/// Removes a mapping's key, or replaces a list's item.
fn take_out(root: &mut Value, path: &[String], stand_in: Value) {
    let Some((key, parent)) = path.split_last() else {
        return;
    };
    if let Some(Value::Object(map)) = part(root, parent) {
        map.swap_remove(key);
    } else if let Some(item) = part(root, path) {
        *item = stand_in;
    }
}

fn types(schema: &Value) -> Vec<String> {
    match &schema["type"] {
        Value::String(one) => vec![one.clone()],
        several => serde_json::from_value(several.clone()).unwrap_or_default(),
    }
}

fn zero(schema: &Value) -> Value {
    match types(schema).first().map(String::as_str) {
        Some("string") => json!(""),
        Some("object") => json!({}),
        Some("array") => json!([]),
        Some("boolean") => json!(false),
        Some("integer" | "number") => json!(0),
        _ => Value::Null,
    }
}

fn wrong_type(types: &[String], found: &Value) -> String {
    let mut expected = Vec::new();
    for name in types {
        let words = match name.as_str() {
            "object" => "a mapping",
            "array" => "a list",
            "string" => "text (put it in quotes)",
            "boolean" => "true or false",
            "integer" => "a whole number",
            "number" => "a number",
            _ => continue,
        };
        if !expected.contains(&words) {
            expected.push(words);
        }
    }
    if expected.is_empty() {
        expected.push("nothing");
    }
    let found = match found {
        Value::Object(_) => "a mapping".into(),
        Value::Array(_) => "a list".into(),
        Value::String(_) => format!("the text {found}"),
        _ => found.to_string(),
    };
    format!("expected {}, found {found}", expected.join(" or "))
}

fn not_a_choice(choices: &[Value], found: &Value) -> String {
    let mut names = Vec::new();
    for choice in choices {
        match choice {
            // Both stand for "not set".
            Value::Null => {}
            Value::String(name) if name.is_empty() => {}
            Value::String(name) => names.push(name.clone()),
            other => names.push(other.to_string()),
        }
    }
    let word = found.as_str().unwrap_or_default();
    let hint = did_you_mean(word, names.iter().map(String::as_str));
    format!("{found} is not one of {}{hint}", names.join(", "))
}

fn is_meant_to_stop(key: &str) -> bool {
    let word = key.replace(['-', '_'], "").to_ascii_lowercase();
    [
        "dryrun",
        "pause",
        "paused",
        "suspend",
        "suspended",
        "enabled",
        "disabled",
    ]
    .contains(&&*word)
}
