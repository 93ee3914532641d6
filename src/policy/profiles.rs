//! Builds each profile: its protections, its windows and the strategies that it enables.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    conform::{Validator, drop_type_keys},
    evictor::{self, DefaultEvictor},
    format, guard_rails, node_selector,
    schema::Schemas,
};
use crate::{
    cycle::{EnabledStrategy, Needs, Profile, Protections, Strategy},
    strategy::{ExtensionPoint, Findings, Registry, Severity},
    text::did_you_mean,
};

#[derive(Default)]
pub(super) struct Profiles {
    pub profiles: Vec<Profile>,
    /// In the order of the file.
    pub listed: Vec<Listed>,
}

/// An entry under some profile's `enabled`.
pub(super) struct Listed {
    pub point: ExtensionPoint,
    pub strategy: EnabledStrategy,
    pub implementation: Arc<dyn Strategy>,
    /// Its index in that list.
    position: usize,
}

impl Listed {
    pub fn warn(&self, message: impl std::fmt::Display, findings: &mut Findings) {
        let profile = self.strategy.profile.to_string();
        let position = self.position.to_string();
        let point = self.point.key();
        findings.warn(
            &["profiles", &profile, "plugins", point, "enabled", &position],
            message,
        );
    }
}

/// What a profile's `pluginConfig` holds. Of two entries for one plugin, the first counts.
#[derive(Default)]
struct Configured {
    evictor: Option<ConfiguredEvictor>,
    strategies: BTreeMap<&'static str, ConfiguredStrategy>,
}

struct ConfiguredEvictor {
    protections: Protections,
    /// `nodeFit: false` is written out.
    waives_fit: bool,
}

struct ConfiguredStrategy {
    /// Its index in `pluginConfig`.
    position: usize,
    point: ExtensionPoint,
    /// `None` if its arguments were refused.
    strategy: Option<Arc<dyn Strategy>>,
    /// `topologyBalanceNodeFit: false` is written out.
    waives_fit: bool,
}

struct Builder<'a> {
    registry: &'a Registry,
    schemas: &'a Schemas,
    /// Compiled on first use, since most policies name few of the plugins.
    validators: BTreeMap<&'static str, Validator>,
    built: Profiles,
}

pub(super) fn build(
    written: &[format::Profile],
    registry: &Registry,
    schemas: &Schemas,
    findings: &mut Findings,
) -> Profiles {
    let mut builder = Builder {
        registry,
        schemas,
        validators: BTreeMap::new(),
        built: Profiles::default(),
    };
    for (index, profile) in written.iter().enumerate() {
        findings.under(&["profiles", &index.to_string()], |findings| {
            builder.add_profile(profile, findings);
        });
    }
    builder.built
}

impl Builder<'_> {
    fn add_profile(&mut self, written: &format::Profile, findings: &mut Findings) {
        let mut configured = Configured::default();
        for (position, config) in written.plugin_config.iter().enumerate() {
            findings.under(&["pluginConfig", &position.to_string()], |findings| {
                self.configure(position, config, &mut configured, findings);
            });
        }
        self.enable(written, &configured, findings);
        check_unused(&written.plugins, &configured, findings);

        let protections = match configured.evictor {
            Some(evictor) => evictor.protections,
            None => DefaultEvictor::default().protections(findings),
        };
        self.built.profiles.push(Profile {
            protections,
            node_selector: node_selector::parse(&written.node_selector, findings),
            dry_run: written.dry_run,
            // These depend on the rest of the policy too, and are set later.
            allow_downtime: false,
            moves: None,
            windows: guard_rails::windows(&written.windows, findings),
        });
    }

    /// Reads one entry of `pluginConfig`.
    fn configure(
        &mut self,
        position: usize,
        config: &format::PluginConfig,
        configured: &mut Configured,
        findings: &mut Findings,
    ) {
        let Some((name, schema)) = self.schemas.plugin(&config.name) else {
            findings.error(&["name"], self.unknown_plugin(&config.name));
            return;
        };
        let is_repeat = if name == evictor::NAME {
            configured.evictor.is_some()
        } else {
            configured.strategies.contains_key(name)
        };
        if is_repeat {
            findings.warn(
                &["name"],
                format_args!("{name} is configured twice, and only the first counts"),
            );
        }

        let mut args = config.args.clone().unwrap_or_else(|| json!({}));
        drop_type_keys(&mut args);
        let validator = self
            .validators
            .entry(name)
            .or_insert_with(|| Validator::new(schema, Severity::Error));
        findings.under(&["args"], |findings| {
            let is_readable = validator.conform(&mut args, self.schemas, findings);
            if let Some(entry) = self.registry.get(name) {
                let strategy = if is_readable {
                    (entry.build)(&args, findings)
                } else {
                    None
                };
                let strategy = ConfiguredStrategy {
                    position,
                    point: entry.point,
                    strategy,
                    waives_fit: args["topologyBalanceNodeFit"] == false,
                };
                configured.strategies.entry(name).or_insert(strategy);
            } else if let Some(evictor) = read_evictor(&args, findings) {
                configured.evictor.get_or_insert(evictor);
            }
        });
    }

    /// Adds an entry for each strategy under `enabled`.
    fn enable(
        &mut self,
        written: &format::Profile,
        configured: &Configured,
        findings: &mut Findings,
    ) {
        let evictor = configured.evictor.as_ref();
        let evictor_waives_fit = evictor.is_some_and(|evictor| evictor.waives_fit);
        for (key, set) in effective_sets(&written.plugins) {
            for (position, name) in set.enabled.iter().enumerate() {
                if let Some(problem) = self.why_not_enabled(name, key, configured) {
                    findings.error(&["plugins", key, "enabled", &position.to_string()], problem);
                } else if let Some((name, config)) = configured.strategies.get_key_value(&**name)
                    && let Some(strategy) = &config.strategy
                {
                    let implementation = strategy.clone();
                    let strategy = EnabledStrategy {
                        name,
                        profile_name: written.name.clone(),
                        profile: self.built.profiles.len(),
                        // These two are set when it is put in the running order.
                        position: 0,
                        needs: Needs::default(),
                        waives_fit: evictor_waives_fit || config.waives_fit,
                    };
                    self.built.listed.push(Listed {
                        point: config.point,
                        implementation,
                        strategy,
                        position,
                    });
                }
            }
            check_disabled(key, set, findings);
        }
    }

    /// Why this name cannot stand under `plugins.KEY.enabled`.
    fn why_not_enabled(&self, name: &str, key: &str, configured: &Configured) -> Option<String> {
        let Some(entry) = self.registry.get(name) else {
            return if name != evictor::NAME {
                Some(self.unknown_plugin(name))
            } else if key.ends_with("filter") {
                None
            } else {
                Some(format!("{name} belongs under filter, and is always on"))
            };
        };
        if entry.point.key() != key {
            Some(format!("{name} belongs under {}", entry.point.key()))
        } else if !configured.strategies.contains_key(name) {
            Some(format!(
                "{name} needs an entry in pluginConfig, even with no args"
            ))
        } else {
            None
        }
    }

    fn unknown_plugin(&self, name: &str) -> String {
        let hint = did_you_mean(name, self.schemas.plugin_names());
        format!("unknown plugin {name:?}{hint}")
    }
}

fn read_evictor(args: &Value, findings: &mut Findings) -> Option<ConfiguredEvictor> {
    let args: DefaultEvictor = findings.read(args)?;
    Some(ConfiguredEvictor {
        protections: args.protections(findings),
        waives_fit: args.node_fit == Some(false),
    })
}

/// The keys under `plugins` that upstream reads.
fn effective_sets(plugins: &format::Plugins) -> [(&'static str, &format::PluginSet); 4] {
    [
        ("deschedule", &plugins.deschedule),
        ("balance", &plugins.balance),
        ("filter", &plugins.filter),
        ("preevictionfilter", &plugins.preevictionfilter),
    ]
}

fn check_disabled(key: &str, set: &format::PluginSet, findings: &mut Findings) {
    if set.disabled.is_empty() {
        return;
    }
    let path = ["plugins", key, "disabled"];
    let still_runs = |name: &&String| set.enabled.contains(name) || *name == evictor::NAME;
    if let Some(name) = set.disabled.iter().find(still_runs) {
        findings.warn(&path, format_args!("has no effect, so {name} still runs"));
    } else {
        let message = "has no effect: only what is under enabled runs";
        findings.add(Severity::Note, &path, message);
    }
}

fn check_unused(plugins: &format::Plugins, configured: &Configured, findings: &mut Findings) {
    for (key, set) in [("presort", &plugins.presort), ("sort", &plugins.sort)] {
        if !set.enabled.is_empty() {
            findings.add(Severity::Note, &["plugins", key], "has no effect");
        }
    }
    let sets = effective_sets(plugins);
    for (name, config) in &configured.strategies {
        let mut enabled = sets.iter().flat_map(|(_, set)| &set.enabled);
        if !enabled.any(|enabled| enabled == name) {
            let key = config.point.key();
            findings.warn(
                &["pluginConfig", &config.position.to_string(), "name"],
                format_args!(
                    "{name} is configured but not enabled; list it under plugins.{key}.enabled"
                ),
            );
        }
    }
}
