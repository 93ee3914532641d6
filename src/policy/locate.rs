//! Finds the policy in a file, and tells which version it is.

use serde_json::{Value, json};

use super::{
    diagnostic::Diagnostic,
    format::{API_VERSION, KIND},
    recipes::Recipe,
    search::{Located, Texts, parts},
};
use crate::{
    strategy::{Findings, Severity},
    text::{
        did_you_mean,
        yaml::{Error, Reader, Spots},
    },
};

const LEGACY_VERSION: &str = "descheduler/v1alpha1";
const HELM_KEY: &str = "deschedulerPolicy";
/// Where Helm values are held as text: by Argo CD, by k3s's HelmChart, and in a ConfigMap for Flux.
const HELM_TEXT_KEYS: [&str; 3] = ["values", "valuesContent", "values.yaml"];

/// What Helm merges into values that have no `profiles`.
const CHART_PROFILES: &str = include_str!("chart_profiles.yaml");

/// How to tell a policy's version.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    /// By its `apiVersion`.
    Declared,
    /// A policy with `strategies` and no `profiles` is v1alpha1, whatever it declares.
    ByShape,
}

pub(super) struct Found {
    /// Its value is null if there is nothing to run.
    pub policy: Located,
    pub is_legacy: bool,
}

/// A policy that was found inside something else.
struct Unwrapped {
    policy: Located,
    from_helm: bool,
}

pub(super) fn policy(text: &str, how: Version, findings: &mut Findings) -> Result<Found, Error> {
    let Unwrapped {
        mut policy,
        from_helm,
    } = search_file(text)?;
    let value = &mut policy.value;
    if !says_what_it_is(value, findings) {
        *value = Value::Null;
    }
    let has_legacy_shape = !value["strategies"].is_null() && value["profiles"].is_null();
    let is_legacy =
        value["apiVersion"] == LEGACY_VERSION || (how == Version::ByShape && has_legacy_shape);
    if from_helm && !is_legacy && value.is_object() {
        add_chart_moves(value);
    }
    // `profiles: null` is how Helm values remove the chart's.
    if from_helm && !is_legacy && value.is_object() && value.get("profiles").is_none() {
        findings.add(
            Severity::Note,
            &["profiles"],
            "is not set, so Helm adds the chart's default profile, which runs seven strategies",
        );
        value["profiles"] = bare(CHART_PROFILES)?.value;
    }
    Ok(Found { policy, is_legacy })
}

/// Helm merges the chart's `moves: {surge: Preferred}` into any values that do not set it to null.
fn add_chart_moves(policy: &mut Value) {
    match policy.get_mut("moves") {
        None => policy["moves"] = json!({"surge": "Preferred"}),
        Some(Value::Object(moves)) => {
            moves.entry("surge").or_insert("Preferred".into());
        }
        Some(_) => {}
    }
}

/// Checks `kind` and `apiVersion`. Upstream starts without them, so their absence is no error.
fn says_what_it_is(policy: &Value, findings: &mut Findings) -> bool {
    let kind = &policy["kind"];
    let version = &policy["apiVersion"];
    if policy.is_null() {
        findings.warn(&[], "the policy is empty, so nothing will be evicted");
    } else if !policy.is_object() {
        let message = "expected a policy, a ConfigMap that holds one, or Helm values";
        findings.error(&[], message);
    } else if !kind.is_null() && kind != KIND {
        let hint = did_you_mean(kind.as_str().unwrap_or_default(), [KIND]);
        findings.error(
            &["kind"],
            format_args!(
                "expected {KIND}, a ConfigMap with policy.yaml, or Helm values with {HELM_KEY}; found {kind}{hint}"
            ),
        );
    } else if version.is_null() {
        findings.warn(
            &["apiVersion"],
            format_args!(
                "is missing, so nothing will be evicted; a policy has apiVersion: {API_VERSION} and kind: {KIND}"
            ),
        );
    } else if version != API_VERSION && version != LEGACY_VERSION {
        let hint = did_you_mean(version.as_str().unwrap_or_default(), [API_VERSION]);
        findings.error(
            &["apiVersion"],
            format_args!("unknown version {version}{hint}"),
        );
    } else {
        if kind.is_null() {
            findings.warn(
                &["kind"],
                format_args!("is missing; it is taken to be {KIND}"),
            );
        }
        return true;
    }
    false
}

/// The first document if it is a policy, else the first wrapped policy in any document, else the
/// first document whatever it is.
fn search_file(text: &str) -> Result<Unwrapped, Error> {
    let policy = bare(text)?;
    if policy.value["kind"] != KIND
        && let Some(unwrapped) = search_text(text, &mut Texts::default())?
    {
        return Ok(unwrapped);
    }
    Ok(Unwrapped {
        policy,
        from_helm: false,
    })
}

/// The first document that is not empty.
fn bare(text: &str) -> Result<Located, Error> {
    let mut reader = Reader::detailed(text);
    let first = reader.document()?.unwrap_or_default();
    let mut policy = Located::new(first.value, first.spots);
    policy.note_repeated_keys(&mut reader);
    // Upstream never reads further, so bad YAML in a later document is no error.
    while let Ok(Some(later)) = reader.document() {
        if later.value["kind"] == KIND {
            let message = "only the first document is read";
            let warning = Diagnostic::new(later.spots.at, Severity::Warning, message);
            policy.diagnostics.push(warning);
            break;
        }
    }
    Ok(policy)
}

fn search_text(text: &str, texts: &mut Texts) -> Result<Option<Unwrapped>, Error> {
    let mut reader = Reader::detailed(text);
    while let Some(document) = reader.document()? {
        if let Some(mut found) = search_value(&document.value, &document.spots, text, texts)? {
            found.policy.note_repeated_keys(&mut reader);
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// `text` is what `value` was read from.
fn search_value(
    value: &Value,
    spots: &Spots,
    text: &str,
    texts: &mut Texts,
) -> Result<Option<Unwrapped>, Error> {
    if value["kind"] == "ConfigMap"
        && let Some(inner) = value["data"]["policy.yaml"].as_str()
    {
        let embedding = texts.open(text, spots.nearest(&["data", "policy.yaml"]).at)?;
        let mut policy = bare(inner).map_err(|error| embedding.error(error))?;
        policy.shift(embedding);
        return Ok(Some(Unwrapped {
            policy,
            from_helm: false,
        }));
    }
    if value.get(HELM_KEY).is_some() || value["cmdOptions"]["recipe"].is_string() {
        return from_helm_values(value, spots).map(Some);
    }
    for (key, part) in parts(value) {
        // Argo CD ignores `values` altogether beside `valuesObject`.
        if key == "values" && !value["valuesObject"].is_null() {
            continue;
        }
        let part_spots = spots.nearest(&[&key]);
        let found = match part.as_str() {
            Some(inner)
                if HELM_TEXT_KEYS.contains(&key.as_str())
                    && (inner.contains(HELM_KEY) || inner.contains("cmdOptions")) =>
            {
                let embedding = texts.open(text, part_spots.at)?;
                let mut found =
                    search_text(inner, texts).map_err(|error| embedding.error(error))?;
                if let Some(found) = &mut found {
                    found.policy.shift(embedding);
                }
                found
            }
            _ => search_value(part, part_spots, text, texts)?,
        };
        if let Some(mut found) = found {
            found
                .policy
                .diagnostics
                .extend(unread_parameter(value, spots));
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// The chart adds `apiVersion` and `kind` to `deschedulerPolicy`.
fn from_helm_values(values: &Value, spots: &Spots) -> Result<Unwrapped, Error> {
    if let Some(name) = values["cmdOptions"]["recipe"].as_str() {
        return from_recipe(name, values, spots);
    }
    let mut policy = values[HELM_KEY].clone();
    if let Value::Object(fields) = policy {
        let version = match &values["deschedulerPolicyAPIVersion"] {
            Value::Null => json!(API_VERSION),
            given => given.clone(),
        };
        policy = json!({"apiVersion": version, "kind": KIND});
        for (key, value) in fields {
            policy[key] = value;
        }
    }
    Ok(Unwrapped {
        policy: Located::new(policy, spots.nearest(&[HELM_KEY]).clone()),
        from_helm: true,
    })
}

/// The chart lays `deschedulerPolicy` over the recipe, but for its profiles and a `surge` that
/// could be the chart's own.
fn from_recipe(name: &str, values: &Value, spots: &Spots) -> Result<Unwrapped, Error> {
    let mut policy = Located::new(Value::Null, spots.nearest(&[HELM_KEY]).clone());
    if let Some(recipe) = Recipe::named(name) {
        let mut overrides = values[HELM_KEY].as_object().cloned().unwrap_or_default();
        overrides.retain(|key, _| key != "profiles" && key != "strategies");
        if let Some(Value::Object(moves)) = overrides.get_mut("moves") {
            moves.retain(|key, value| key != "surge" || value != "Preferred");
        }
        policy.value = bare(recipe.text)?.value;
        json_patch::merge(&mut policy.value, &Value::Object(overrides));
    } else {
        let place = spots.nearest(&["cmdOptions", "recipe"]).at;
        let message = format!("there is no recipe {name:?}; `reseat recipes` lists them");
        policy
            .diagnostics
            .push(Diagnostic::new(place, Severity::Error, message));
    }
    Ok(Unwrapped {
        policy,
        from_helm: false,
    })
}

/// Argo CD's `helm.parameters` override the values, as `--set` does. They are not applied here.
fn unread_parameter(helm: &Value, spots: &Spots) -> Option<Diagnostic> {
    let parameters = helm["parameters"].as_array()?;
    let mut names = parameters.iter().filter_map(|entry| entry["name"].as_str());
    let name = names.find(|name| name.contains(HELM_KEY))?;
    Some(Diagnostic::new(
        spots.nearest(&["parameters"]).at,
        Severity::Warning,
        format_args!("the parameter {name} changes the policy, but only the values are read"),
    ))
}
