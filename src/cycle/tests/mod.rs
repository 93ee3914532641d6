mod downtime;
mod guards;
mod large;
mod last_look;
mod memory;
mod moves;
mod obstacles;
mod pace;
mod prediction;
mod protections;
mod replacements;
mod restarting;
mod strategies;
mod surges;

use serde_json::{Value, json};

use crate::testing::Bench;

/// Wants every pod gone.
fn everything() -> Value {
    json!({"PodLifeTime": {"maxPodLifeTimeSeconds": 1}})
}

fn taints() -> Value {
    json!({"RemovePodsViolatingNodeTaints": {}})
}

/// With prediction, but any number of a workload's pods may go at once.
fn unpaced(plugins: Value) -> Bench {
    Bench::allowing_downtime(plugins).set("workloadBudget maxUnavailable", "100%")
}
