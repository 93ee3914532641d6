//! The JSON Schemas of a policy and of its plugins' arguments.

use serde_json::{Map, Value, json};

use super::{evictor, format};
use crate::strategy::{Registry, schema_of};

/// The keywords whose branches describe the same value as the schema that holds them.
const COMBINATORS: [&str; 3] = ["oneOf", "anyOf", "allOf"];

pub(super) struct Schemas {
    /// It leaves each plugin's `args` open.
    pub policy: Value,
    /// DefaultEvictor, then the strategies by name.
    plugins: Vec<(&'static str, Value)>,
}

impl Schemas {
    pub fn new(registry: &Registry) -> Self {
        let mut plugins = vec![(evictor::NAME, schema_of::<evictor::DefaultEvictor>())];
        for entry in registry.entries() {
            plugins.push((entry.name, (entry.schema)()));
        }
        Self {
            policy: schema_of::<format::DeschedulerPolicy>(),
            plugins,
        }
    }

    pub fn plugin(&self, name: &str) -> Option<(&'static str, &Value)> {
        let (name, schema) = self.plugins.iter().find(|(known, _)| *known == name)?;
        Some((name, schema))
    }

    pub fn plugin_names(&self) -> impl Iterator<Item = &'static str> {
        self.plugins.iter().map(|(name, _)| *name)
    }

    /// Where a key that is out of place belongs, such as `nodeFit` in a strategy's `args`.
    pub fn home_of(&self, key: &str) -> Option<String> {
        if key == "strategies" {
            return Some("it is from v1alpha1, and `reseat convert` turns it into profiles".into());
        }
        let has_key = |schema: &Value| schema["properties"].get(key).is_some();
        let owners = self.plugins.iter().filter(|(_, schema)| has_key(schema));
        let owners: Vec<_> = owners.map(|(name, _)| *name).collect();
        let profile = &self.policy["properties"]["profiles"]["items"];
        let home = match owners[..] {
            [one] => format!("it is an argument of {one}"),
            [one, two] => format!("it is an argument of {one} and {two}"),
            [one, ..] => format!("it is an argument of {one} and others"),
            [] if has_key(&self.policy) => "it belongs at the top level".into(),
            [] if has_key(profile) && key != "name" => "it belongs in a profile".into(),
            [] if key == "args" => "it belongs in an entry of pluginConfig".into(),
            [] => return None,
        };
        Some(home)
    }
}

/// The schema for editors. Unlike the program, it refuses every unknown key.
pub(crate) fn json_schema(registry: &Registry) -> Value {
    let Schemas {
        policy: mut schema,
        plugins,
    } = Schemas::new(registry);
    schema["properties"]["apiVersion"] = json!({"const": format::API_VERSION});
    schema["properties"]["kind"] = json!({"const": format::KIND});
    schema["required"] = json!(["apiVersion", "kind"]);

    let profile = &mut schema["properties"]["profiles"]["items"]["properties"];
    for point in ["deschedule", "balance"] {
        let entries = registry
            .entries()
            .filter(|entry| entry.point.key() == point);
        let names: Vec<_> = entries.map(|entry| entry.name).collect();
        profile["plugins"]["properties"][point]["properties"]["enabled"]["items"] =
            json!({"enum": names});
    }
    let config = &mut profile["pluginConfig"]["items"];
    config["properties"]["name"]["enum"] = plugins.iter().map(|(name, _)| *name).collect();
    config["allOf"] = plugins
        .into_iter()
        .map(|(name, args)| args_by_name(name, args))
        .collect();
    visit(&mut schema, &allow_nulls);
    forbid_unknown_keys(&mut schema);

    let mut whole = Map::new();
    let draft = "http://json-schema.org/draft-07/schema#";
    whole.insert("$schema".into(), draft.into());
    if let Value::Object(keywords) = schema {
        whole.extend(keywords);
    }
    whole.into()
}

/// "If an entry of `pluginConfig` has this name, then its `args` follow this schema."
fn args_by_name(name: &str, mut args: Value) -> Value {
    args["title"] = name.into();
    args["type"] = json!(["object", "null"]);
    // A recursive type refers to `#/definitions/...`, where `#` must stay the plugin's own schema.
    if args.to_string().contains("\"$ref\"") {
        args["$id"] = format!("urn:reseat:args:{name}").into();
    }
    visit(&mut args, &allow_nulls);
    forbid_unknown_keys(&mut args);
    json!({
        "if": {"properties": {"name": {"const": name}}},
        "then": {"properties": {"args": args}},
    })
}

/// `key: null` is the same as leaving the key out. schemars' defaults are noise in an editor.
fn allow_nulls(schema: &mut Map<String, Value>) {
    schema.shift_remove("default");
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut() {
            if property["type"].is_string() {
                property["type"] = json!([property["type"], "null"]);
            }
        }
    }
}

/// Calls `change` on a schema and on every schema inside it.
pub(super) fn visit(schema: &mut Value, change: &impl Fn(&mut Map<String, Value>)) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    change(keywords);
    for part in parts(keywords) {
        visit(part, change);
    }
    for branch in branches(keywords) {
        visit(branch, change);
    }
}

/// The schemas of the values inside a value, and the definitions that those refer to.
fn parts(schema: &mut Map<String, Value>) -> Vec<&mut Value> {
    let mut parts = Vec::new();
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "definitions", Value::Object(named)) => {
                parts.extend(named.values_mut());
            }
            ("items", Value::Array(tuple)) => parts.extend(tuple),
            ("items" | "additionalProperties", part) => parts.push(part),
            _ => {}
        }
    }
    parts
}

fn branches(schema: &mut Map<String, Value>) -> Vec<&mut Value> {
    let mut branches = Vec::new();
    for (keyword, value) in schema {
        if COMBINATORS.contains(&keyword.as_str())
            && let Value::Array(listed) = value
        {
            branches.extend(listed);
        }
    }
    branches
}

/// Adds `additionalProperties: false` to the schema of each struct, so that a typo is caught.
pub(super) fn forbid_unknown_keys(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    if !keywords.contains_key("properties") && !keywords.contains_key("allOf") {
        // A list, a map, or an enum, each of whose variants has all its keys in its own branch.
        for part in parts(keywords) {
            forbid_unknown_keys(part);
        }
        for branch in branches(keywords) {
            forbid_unknown_keys(branch);
        }
        return;
    }
    // A struct. If it flattens an enum, some of its keys are named only in the branches.
    let mut keys = Vec::new();
    let is_closed = collect_keys(keywords, &mut keys);
    if is_closed && !keys.is_empty() {
        for key in keys {
            if schema["properties"].get(&key).is_none() {
                schema["properties"][key] = true.into();
            }
        }
        schema["additionalProperties"] = false.into();
    }
}

/// Collects a struct's keys from all its branches, and forbids unknown keys inside their values.
/// Returns false if it may have further keys, as with a flattened map.
fn collect_keys(schema: &mut Map<String, Value>, keys: &mut Vec<String>) -> bool {
    if let Some(Value::Object(properties)) = schema.get("properties") {
        keys.extend(properties.keys().cloned());
    }
    for part in parts(schema) {
        forbid_unknown_keys(part);
    }
    let others = schema.get("additionalProperties");
    let mut is_closed =
        others.is_none_or(|others| *others == false) && !schema.contains_key("$ref");
    for branch in branches(schema) {
        if let Value::Object(branch) = branch {
            is_closed &= collect_keys(branch, keys);
        }
    }
    is_closed
}
