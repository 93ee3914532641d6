mod guards;
mod memory;
mod prediction;

use serde_json::{Value, json};

/// Wants every pod gone.
fn everything() -> Value {
    json!({"PodLifeTime": {"maxPodLifeTimeSeconds": 1}})
}

fn taints() -> Value {
    json!({"RemovePodsViolatingNodeTaints": {}})
}
