//! Runs a table of cases, and builds the objects that several tables need.

pub(super) use serde_json::{Value, json};

pub(super) use crate::testing::*;

pub(super) const GPU: &str = "example.com/gpu";

/// What the case shows, the strategy's arguments, and what is expected.
type Case<'c> = (&'c str, Value, &'c str);

/// With prediction off. A case expects the names of the evicted pods, sorted.
#[track_caller]
pub(super) fn check_evicted<const N: usize>(strategy: &str, items: &[Item], cases: [Case<'_>; N]) {
    for (name, args, expected) in cases {
        let evicted = Bench::unpredicted(json!({strategy: args})).evicts(items);
        assert_eq!(evicted, expected, "{name}");
    }
}

/// With prediction on. A case expects `pod>node` for each move, then `pod:reason` for each kept pod.
#[track_caller]
pub(super) fn check_predicted<const N: usize>(
    strategy: &str,
    items: &[Item],
    cases: [Case<'_>; N],
) {
    for (name, args, expected) in cases {
        let report = Bench::allowing_downtime(json!({strategy: args})).run(items);
        assert_eq!(report.story(), expected, "{name}");
    }
}

/// With prediction on. A case expects the line that says why the strategy picked no pod.
#[track_caller]
pub(super) fn check_idle<const N: usize>(strategy: &str, items: &[Item], cases: [Case<'_>; N]) {
    for (name, args, expected) in cases {
        let report = Bench::allowing_downtime(json!({strategy: args})).run(items);
        assert_eq!(report.idle, [expected], "{name}");
    }
}

/// Two day-old replicas, each on its own node.
pub(super) fn quiet_cluster() -> Vec<Item> {
    cluster![nodes("a b"), replicas("web", "a b", |pod| pod)]
}

/// The statuses of a pod with one container.
pub(super) fn container(restarts: u32, state: Value) -> Value {
    json!([{"name": "app", "restartCount": restarts, "state": state}])
}

pub(super) fn gpu_node(name: &str, gpus: u32) -> Item {
    node(name).set(&format!("status allocatable {GPU}"), gpus.to_string())
}

pub(super) fn with_gpus(pod: Item, gpus: u32) -> Item {
    let path = format!("spec containers 0 resources requests {GPU}");
    pod.set(&path, gpus.to_string())
}

/// Failed pods of several kinds, and a healthy one.
pub(super) fn ended_pods() -> Vec<Item> {
    let failed = |name| pod(name, "a").set("status phase", "Failed");
    let killed = container(
        0,
        json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}),
    );
    cluster![
        nodes("a b"),
        pod("well", "a").set("status conditions 0 lastTransitionTime", ago(10)),
        failed("oom").set("status containerStatuses", killed.clone()),
        failed("init").set("status initContainerStatuses", killed),
        failed("job")
            .owned_by("Job")
            .set("status reason", "Evicted"),
        failed("young").set("metadata creationTimestamp", ago(59)),
        failed("future").set("metadata creationTimestamp", ago(-600)),
    ]
}
