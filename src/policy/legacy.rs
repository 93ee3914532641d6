//! Turns a `descheduler/v1alpha1` policy into v1alpha2.

use serde_json::{Map, Value, json};

use super::{evictor, format};
use crate::{
    strategy::{Findings, Registry},
    text::{did_you_mean, yaml::Spots},
};

/// Top-level keys that stay there.
const TOP_KEYS: [&str; 4] = [
    "nodeSelector",
    "maxNoOfPodsToEvictPerNode",
    "maxNoOfPodsToEvictPerNamespace",
    "maxNoOfPodsToEvictTotal",
];
/// Top-level keys that become arguments of each profile's DefaultEvictor.
const EVICTOR_KEYS: [&str; 5] = [
    "evictLocalStoragePods",
    "evictDaemonSetPods",
    "evictSystemCriticalPods",
    "evictFailedBarePods",
    "ignorePvcPods",
];

/// Where v1alpha1 has a strategy's arguments.
struct OldStrategy {
    name: &'static str,
    /// Directly under `params`.
    params: &'static [&'static str],
    /// The key of a mapping under `params`; empty if it has none.
    block: &'static str,
    /// In that mapping.
    block_params: &'static [&'static str],
}

const STRATEGIES: [OldStrategy; 10] = [
    OldStrategy {
        name: "RemoveDuplicates",
        params: &["namespaces"],
        block: "removeDuplicates",
        block_params: &["excludeOwnerKinds"],
    },
    OldStrategy {
        name: "LowNodeUtilization",
        params: &[],
        block: "nodeResourceUtilizationThresholds",
        block_params: &[
            "thresholds",
            "targetThresholds",
            "useDeviationThresholds",
            "numberOfNodes",
        ],
    },
    OldStrategy {
        name: "HighNodeUtilization",
        params: &[],
        block: "nodeResourceUtilizationThresholds",
        block_params: &["thresholds", "numberOfNodes"],
    },
    OldStrategy {
        name: "RemovePodsViolatingInterPodAntiAffinity",
        params: &["namespaces", "labelSelector"],
        block: "",
        block_params: &[],
    },
    OldStrategy {
        name: "RemovePodsViolatingNodeAffinity",
        params: &["namespaces", "labelSelector", "nodeAffinityType"],
        block: "",
        block_params: &[],
    },
    OldStrategy {
        name: "RemovePodsViolatingNodeTaints",
        params: &[
            "namespaces",
            "labelSelector",
            "includePreferNoSchedule",
            "excludedTaints",
            "includedTaints",
        ],
        block: "",
        block_params: &[],
    },
    OldStrategy {
        name: "RemovePodsViolatingTopologySpreadConstraint",
        params: &["namespaces", "labelSelector"],
        block: "",
        block_params: &[],
    },
    OldStrategy {
        name: "RemovePodsHavingTooManyRestarts",
        params: &["namespaces", "labelSelector"],
        block: "podsHavingTooManyRestarts",
        block_params: &["podRestartThreshold", "includingInitContainers"],
    },
    OldStrategy {
        name: "PodLifeTime",
        params: &["namespaces", "labelSelector", "maxPodLifeTimeSeconds"],
        block: "podLifeTime",
        block_params: &["maxPodLifeTimeSeconds", "states", "podStatusPhases"],
    },
    OldStrategy {
        name: "RemoveFailedPods",
        params: &["namespaces", "labelSelector"],
        block: "failedPods",
        block_params: &[
            "excludeOwnerKinds",
            "minPodLifetimeSeconds",
            "reasons",
            "includingInitContainers",
        ],
    },
];

/// The new policy, and the strategy that each of its profiles comes from.
pub(super) fn convert(old: &Value, findings: &mut Findings) -> (Value, Vec<&'static str>) {
    findings.warn(
        &["apiVersion"],
        "the policy is read as the retired v1alpha1; `reseat convert` prints it as v1alpha2",
    );
    let mut new = json!({"apiVersion": format::API_VERSION, "kind": format::KIND});
    let mut protections = Map::new();
    for (key, value) in entries(old, findings) {
        if TOP_KEYS.contains(&key) {
            new[key] = value.clone();
        } else if EVICTOR_KEYS.contains(&key) {
            protections.insert(key.into(), is_on(value, key, findings).into());
        } else if !matches!(key, "apiVersion" | "kind" | "strategies") {
            warn_ignored(key, TOP_KEYS.into_iter().chain(EVICTOR_KEYS), findings);
        }
    }
    let mut profiles = Vec::new();
    let mut origins = Vec::new();
    findings.under(&["strategies"], |findings| {
        for (name, written) in entries(&old["strategies"], findings) {
            let Some(strategy) = STRATEGIES.iter().find(|known| known.name == name) else {
                let hint = did_you_mean(name, STRATEGIES.map(|known| known.name));
                findings.error(&[name], format_args!("unknown strategy{hint}"));
                continue;
            };
            if findings.under(&[name], |findings| is_enabled(written, findings)) {
                profiles.push(findings.under(&[name, "params"], |findings| {
                    profile(strategy, &written["params"], &protections, findings)
                }));
                origins.push(strategy.name);
            }
        }
    });
    new["profiles"] = profiles.into();
    (new, origins)
}

fn is_enabled(strategy: &Value, findings: &mut Findings) -> bool {
    let known = ["enabled", "weight", "params"];
    for (key, _) in entries(strategy, findings) {
        if !known.contains(&key) {
            warn_ignored(key, known, findings);
        }
    }
    is_on(&strategy["enabled"], "enabled", findings)
}

/// Each strategy gets a profile of its own, since each had its own priority threshold and `nodeFit`.
fn profile(
    strategy: &OldStrategy,
    params: &Value,
    protections: &Map<String, Value>,
    findings: &mut Findings,
) -> Value {
    let name = strategy.name;
    let mut evictor = Value::Object(protections.clone());
    let mut args = json!({});
    for (key, value) in entries(params, findings) {
        match key {
            _ if strategy.params.contains(&key) => {
                // `maxPodLifeTimeSeconds` can also be in the block, which wins.
                if args[key].is_null() {
                    args[key] = value.clone();
                }
            }
            _ if key == strategy.block => findings.under(&[key], |findings| {
                read_block(strategy, value, &mut args, findings);
            }),
            "namespaces" => args["evictableNamespaces"] = value.clone(),
            "nodeFit" if name != "PodLifeTime" => evictor[key] = value.clone(),
            "thresholdPriority" => evictor["priorityThreshold"]["value"] = value.clone(),
            "thresholdPriorityClassName" => evictor["priorityThreshold"]["name"] = value.clone(),
            "includeSoftConstraints" if name == "RemovePodsViolatingTopologySpreadConstraint" => {
                if is_on(value, key, findings) {
                    args["constraints"] = json!(["DoNotSchedule", "ScheduleAnyway"]);
                }
            }
            _ => {
                let known = strategy.params.iter().copied().chain([strategy.block]);
                warn_ignored(key, known, findings);
            }
        }
    }
    let point = Registry::default()
        .get(name)
        .map_or("", |entry| entry.point.key());
    json!({
        "name": format!("strategy-{name}-profile"),
        "pluginConfig": [{"name": evictor::NAME, "args": evictor}, {"name": name, "args": args}],
        "plugins": {point: {"enabled": [name]}},
    })
}

fn read_block(strategy: &OldStrategy, block: &Value, args: &mut Value, findings: &mut Findings) {
    for (key, value) in entries(block, findings) {
        if !strategy.block_params.contains(&key) {
            warn_ignored(key, strategy.block_params.iter().copied(), findings);
        } else if key == "states" || key == "podStatusPhases" {
            // The second is the older name of the first. Both lists count.
            match (&mut args["states"], value) {
                (Value::Array(states), Value::Array(more)) => states.extend_from_slice(more),
                (states, _) => *states = value.clone(),
            }
        } else {
            args[key] = value.clone();
        }
    }
}

/// The entries of a mapping that are not null.
fn entries<'v>(value: &'v Value, findings: &mut Findings) -> Vec<(&'v str, &'v Value)> {
    let Value::Object(map) = value else {
        if !value.is_null() {
            findings.error(&[], "expected a mapping");
        }
        return Vec::new();
    };
    map.iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.as_str(), value))
        .collect()
}

fn warn_ignored<'a>(key: &str, known: impl IntoIterator<Item = &'a str>, findings: &mut Findings) {
    let hint = did_you_mean(key, known);
    findings.warn(
        &[key],
        format_args!("means nothing here in v1alpha1, and is ignored{hint}"),
    );
}

fn is_on(value: &Value, key: &str, findings: &mut Findings) -> bool {
    if !value.is_boolean() && !value.is_null() {
        findings.error(
            &[key],
            format_args!("expected true or false, found {value}"),
        );
    }
    *value == true
}

/// Turns a path in the converted policy into the nearest one in the file. For example,
/// `profiles.0.pluginConfig.1.args.states` becomes `strategies.PodLifeTime.params.podLifeTime.states`.
pub(super) fn trace_back(path: &mut Vec<String>, origins: &[&str], spots: &Spots) {
    let origin = match &path[..] {
        [top, index, ..] if top == "profiles" => index
            .parse()
            .ok()
            .and_then(|index: usize| origins.get(index)),
        _ => None,
    };
    let Some(origin) = origin else {
        return;
    };
    let argument = match path.iter().position(|step| step == "args") {
        Some(index) => path.split_off(index + 1),
        None => Vec::new(),
    };
    *path = vec!["strategies".into(), origin.to_string()];
    let Some(name) = argument.first() else {
        return;
    };
    path.push("params".into());
    let blocks = spots.nearest(path).parts.iter();
    let holders = blocks.filter(|(_, block)| block.parts.contains_key(name));
    if let Some(block) = holders.map(|(key, _)| key).min() {
        path.push(block.clone());
    }
    path.extend(argument);
}
