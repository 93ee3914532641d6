//! Strategies by name, and how each is made from its `args`.

use std::{collections::BTreeMap, sync::Arc};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

use super::{
    findings::Findings,
    plugin::{ExtensionPoint, Plugin},
};
use crate::cycle::Strategy;

/// The JSON Schema of a type, with every `$ref` inlined.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().into()
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub name: &'static str,
    pub point: ExtensionPoint,
    pub schema: fn() -> Value,
    pub build: fn(&Value, &mut Findings) -> Option<Arc<dyn Strategy>>,
}

/// The strategies that a policy can name. The default holds the built-in ones.
#[derive(Clone, Debug)]
pub struct Registry(BTreeMap<&'static str, Entry>);

impl Registry {
    pub(crate) fn empty() -> Self {
        Self(BTreeMap::new())
    }

    /// Adds a strategy, in place of any with the same name.
    #[must_use]
    pub fn with<P: Plugin>(mut self) -> Self {
        let build = |args: &Value, findings: &mut Findings| {
            let plugin: P = findings.read(args)?;
            plugin.check(findings);
            Some(Arc::new(plugin) as Arc<dyn Strategy>)
        };
        self.0.insert(
            P::NAME,
            Entry {
                name: P::NAME,
                point: P::POINT,
                schema: schema_of::<P>,
                build,
            },
        );
        self
    }

    /// The names, sorted.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.0.keys().copied()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Entry> {
        self.0.get(name)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.values()
    }
}
