//! Turns a KubeSchedulerConfiguration into the scheduler's model.

use serde::Deserialize;
use serde_json::Value;

use super::{
    diagnostic::{self, Diagnostic},
    scheduler_file,
};
use crate::{
    placement::{Allocation, Plugin, Profile, Scheduler},
    strategy::{Findings, Severity},
    wire::{Converter, types as wire},
};

const DEFAULT_SCHEDULER: &str = "default-scheduler";

/// Stock plugins that neither filter nor score in a way that is modelled or worth a warning.
#[rustfmt::skip]
const UNMODELLED: [&str; 8] = [
    "SchedulingGates", "PrioritySort", "NodeName", "VolumeRestrictions", "VolumeZone",
    "DefaultPreemption", "DefaultBinder", "NodeDeclaredFeatures",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    percentage_of_nodes_to_score: Option<u8>,
    profiles: Vec<WrittenProfile>,
    extenders: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenProfile {
    scheduler_name: Option<String>,
    percentage_of_nodes_to_score: Option<u8>,
    plugins: Points,
    plugin_config: Vec<PluginConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Points {
    multi_point: PluginSet,
    filter: PluginSet,
    score: PluginSet,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PluginSet {
    enabled: Vec<Weighted>,
    disabled: Vec<Weighted>,
}

#[derive(Deserialize)]
struct Weighted {
    name: String,
    #[serde(default)]
    weight: u16,
}

#[derive(Deserialize)]
struct PluginConfig {
    name: String,
    #[serde(default)]
    args: Args,
}

/// The arguments of all modelled plugins.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Args {
    scoring_strategy: Scoring,
    ignored_resources: Vec<String>,
    ignored_resource_groups: Vec<String>,
    resources: Vec<Weighted>,
    added_affinity: wire::NodeAffinity,
    hard_pod_affinity_weight: Option<u8>,
    ignore_preferred_terms_of_existing_pods: bool,
    defaulting_type: Defaulting,
    default_constraints: Vec<wire::SpreadConstraint>,
}

#[derive(Default, PartialEq, Deserialize)]
enum Defaulting {
    #[default]
    System,
    List,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scoring {
    r#type: ScoringType,
    resources: Vec<Weighted>,
    requested_to_capacity_ratio: Ratio,
}

#[derive(Default, Deserialize)]
enum ScoringType {
    #[default]
    LeastAllocated,
    MostAllocated,
    RequestedToCapacityRatio,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ratio {
    shape: Vec<Point>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Point {
    utilization: u8,
    score: u8,
}

/// The scheduler's model, unless there is an error among the diagnostics.
pub(crate) fn read(text: &str) -> (Option<Scheduler>, Vec<Diagnostic>) {
    let mut found = match scheduler_file::configuration(text) {
        Ok(found) => found,
        Err(error) => return (None, vec![error.into()]),
    };
    drop_nulls(&mut found.value);
    let mut findings = Findings::default();
    let file = findings.read(&found.value);
    let scheduler = file.map(|file| scheduler(file, &mut findings));

    let mut diagnostics = found.diagnostics;
    for finding in findings.all {
        diagnostics.push(Diagnostic::place(finding, &found.spots));
    }
    let is_valid = diagnostic::count(&diagnostics, Severity::Error) == 0;
    (
        scheduler.filter(|_| is_valid),
        diagnostic::shown(diagnostics),
    )
}

/// Go reads `key: null` as if the key were left out.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, part| !part.is_null());
            for part in map.values_mut() {
                drop_nulls(part);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}

fn scheduler(mut file: Configuration, findings: &mut Findings) -> Scheduler {
    if !file.extenders.is_empty() {
        let message = "are not modelled, so predictions may be wrong";
        findings.warn(&["extenders"], message);
    }
    if file.profiles.is_empty() {
        file.profiles.push(WrittenProfile::default());
    }
    // A second scheduler has a file of its own, and the stock one still places all other pods.
    let mut scheduler = Scheduler::default();
    if !file
        .profiles
        .iter()
        .any(|written| written.name() == DEFAULT_SCHEDULER)
    {
        findings.add(
            Severity::Note,
            &["profiles"],
            format_args!(
                "none is for {DEFAULT_SCHEDULER}, so its pods are predicted with the stock profile"
            ),
        );
    }
    for (index, written) in file.profiles.into_iter().enumerate() {
        let name = written.name().to_owned();
        let profile = findings.under(&["profiles", &index.to_string()], |findings| {
            profile(written, file.percentage_of_nodes_to_score, findings)
        });
        scheduler.profiles.insert(name, profile);
    }
    scheduler
}

impl WrittenProfile {
    fn name(&self) -> &str {
        self.scheduler_name.as_deref().unwrap_or(DEFAULT_SCHEDULER)
    }
}

fn profile(
    written: WrittenProfile,
    file_percentage: Option<u8>,
    findings: &mut Findings,
) -> Profile {
    let percentage = written.percentage_of_nodes_to_score.or(file_percentage);
    let mut profile = Profile {
        percentage_to_score: percentage.unwrap_or(0).into(),
        ..Profile::default()
    };
    // `multiPoint` goes first, since the other two override it.
    for (key, stage, set) in [
        ("multiPoint", Stage::Both, &written.plugins.multi_point),
        ("filter", Stage::Filter, &written.plugins.filter),
        ("score", Stage::Score, &written.plugins.score),
    ] {
        findings.under(&["plugins", key], |findings| {
            apply_set(&mut profile, stage, set, findings);
        });
    }
    for (index, config) in written.plugin_config.into_iter().enumerate() {
        if let Err(problem) = configure(&mut profile, &config.name, config.args) {
            findings.error(&["pluginConfig", &index.to_string(), "args"], problem);
        }
    }
    profile
}

fn modelled(name: &str) -> Option<Plugin> {
    serde_json::from_value(name.into()).ok()
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Filter,
    Score,
    Both,
}

fn apply_set(profile: &mut Profile, stage: Stage, set: &PluginSet, findings: &mut Findings) {
    for Weighted { name, .. } in &set.disabled {
        if name == "*" {
            for index in 0..profile.filters.len() {
                set_weight(profile, stage, index, 0);
            }
        } else if let Some(plugin) = modelled_or_warn(name, "disabled", findings) {
            set_weight(profile, stage, plugin as usize, 0);
        }
    }
    for Weighted { name, weight } in &set.enabled {
        if let Some(plugin) = modelled_or_warn(name, "enabled", findings) {
            // A plugin that is named without a weight gets 1, and not its stock weight.
            set_weight(profile, stage, plugin as usize, i64::from(*weight).max(1));
        }
    }
}

/// The weight 0 turns a plugin off.
fn set_weight(profile: &mut Profile, stage: Stage, plugin: usize, weight: i64) {
    if stage != Stage::Score {
        profile.filters[plugin] = weight > 0;
    }
    if stage != Stage::Filter {
        profile.weights[plugin] = weight;
    }
}

fn modelled_or_warn(name: &str, field: &str, findings: &mut Findings) -> Option<Plugin> {
    let plugin = modelled(name);
    if plugin.is_none() && !UNMODELLED.contains(&name) {
        findings.warn(
            &[field],
            format_args!("the plugin {name:?} is not modelled, so predictions may be wrong"),
        );
    }
    plugin
}

/// The points of RequestedToCapacityRatio, with scores scaled from the file's 10 to the scheduler's 100.
fn ratio(shape: &[Point]) -> Result<Allocation, String> {
    let in_range = |point: &Point| point.utilization <= 100 && point.score <= 10;
    let rises = shape.is_sorted_by(|a, b| a.utilization < b.utilization);
    if shape.is_empty() || !rises || !shape.iter().all(in_range) {
        let message =
            "the shape needs points of rising utilization up to 100, with scores up to 10";
        return Err(message.into());
    }
    let scaled = |point: &Point| (point.utilization.into(), 10 * i64::from(point.score));
    Ok(Allocation::Ratio(shape.iter().map(scaled).collect()))
}

fn configure(profile: &mut Profile, name: &str, args: Args) -> Result<(), String> {
    let mut converter = Converter::default();
    match modelled(name) {
        Some(Plugin::NodeResourcesFit) => {
            let scoring = args.scoring_strategy;
            profile.allocation = match scoring.r#type {
                ScoringType::LeastAllocated => Allocation::Least,
                ScoringType::MostAllocated => Allocation::Most,
                ScoringType::RequestedToCapacityRatio => {
                    ratio(&scoring.requested_to_capacity_ratio.shape)?
                }
            };
            if !scoring.resources.is_empty() {
                profile.scored_resources = scoring
                    .resources
                    .into_iter()
                    .map(|resource| (resource.name, i64::from(resource.weight).max(1)))
                    .collect();
            }
            profile.ignored_resources = args.ignored_resources;
            profile.ignored_resource_groups = args.ignored_resource_groups;
        }
        Some(Plugin::NodeResourcesBalancedAllocation) if !args.resources.is_empty() => {
            profile.balanced_resources = args
                .resources
                .into_iter()
                .map(|resource| resource.name)
                .collect();
        }
        Some(Plugin::NodeAffinity) => {
            profile.added_affinity =
                converter.node_rules(&wire::Pairs::new(), &args.added_affinity)?
        }
        Some(Plugin::InterPodAffinity) => {
            profile.hard_affinity_weight = args.hard_pod_affinity_weight.unwrap_or(1).into();
            profile.ignore_preferences_of_others = args.ignore_preferred_terms_of_existing_pods;
        }
        Some(Plugin::PodTopologySpread) if args.defaulting_type == Defaulting::List => {
            let constraints = args
                .default_constraints
                .iter()
                .map(|constraint| converter.spread(constraint, &wire::Pairs::new()));
            profile.default_spread = Some(constraints.collect::<Result<_, _>>()?);
        }
        _ => {}
    }
    Ok(())
}
