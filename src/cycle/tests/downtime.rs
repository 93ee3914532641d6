//! No workload goes to zero for an optional move, and no work is lost.

use serde_json::{Value, json};

use super::{everything, taints};
use crate::testing::*;

fn balance() -> Value {
    json!({"LowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}})
}

/// `a` is overused by one of these pods, and `b` is empty.
fn overused(items: Vec<Item>) -> Vec<Item> {
    cluster![nodes("a b c"), ballast("a", 1500), ballast("c", 900), items]
}

fn retiring(items: Vec<Item>) -> Vec<Item> {
    cluster![node("a").taint("NoSchedule"), nodes("b c"), items]
}

fn large(pod: Item) -> Item {
    pod.cpu(1000)
}

#[test]
fn an_optional_move_takes_a_sole_replica_down_only_if_allowed() {
    let items = overused(cluster![deployed("only", "a", large), budget("only", 1, 1)]);
    let bench = || Bench::new(balance());
    let cases = [
        ("by default", bench(), ""),
        (
            "a workload budget",
            bench().set("workloadBudget maxUnavailable", "100%"),
            "",
        ),
        ("moves with no surge", bench().set("moves steer", true), ""),
        ("a surge", bench().set("moves surge", "Preferred"), "only-1"),
        ("allowed", bench().set("allowDowntime", true), "only-1"),
        (
            "allowed in the profile",
            bench().set("profiles 0 allowDowntime", true),
            "only-1",
        ),
        (
            "forbidden in the profile",
            bench()
                .set("allowDowntime", true)
                .set("profiles 0 allowDowntime", false),
            "",
        ),
        ("prediction off", Bench::unpredicted(balance()), "only-1"),
    ];
    for (name, bench, expected) in cases {
        assert_eq!(bench.evicts(&items), expected, "{name}");
    }
    let report = bench().run(&items);
    assert!(
        report
            .sentences
            .iter()
            .any(|why| why.ends_with("(see moves.surge and allowDowntime)"))
    );
}

#[test]
fn a_sole_replica_that_cannot_be_surged_stays_under_preferred() {
    let recreated = with(
        deployed("only", "a", large),
        "Deployment",
        "spec strategy type",
        json!("Recreate"),
    );
    let bench = Bench::new(balance()).set("moves surge", "Preferred");
    assert_eq!(bench.evicts(&overused(recreated)), "");
}

#[test]
fn a_necessary_move_or_a_restart_takes_a_sole_replica() {
    for plugins in [taints(), everything()] {
        let report = Bench::new(plugins).run(&retiring(cluster![pod("only", "a")]));
        assert_eq!(report.downtime, ["only"]);
    }
    let soft = json!({"RemovePodsViolatingNodeTaints": {"includePreferNoSchedule": true}});
    let items = cluster![
        node("a").taint("PreferNoSchedule"),
        node("b"),
        pod("only", "a")
    ];
    assert_eq!(Bench::new(soft).evicts(&items), "");
}

#[test]
fn a_larger_workload_keeps_a_ready_pod_under_a_shared_budget() {
    let shared = budget("web", 5, 8).set("spec selector", json!({}));
    let items = retiring(cluster![replicas("web", "a a a", |pod| pod), shared]);
    for plugins in [taints(), everything()] {
        assert_eq!(Bench::new(plugins.clone()).evicts(&items), "web-1 web-2");
        assert_eq!(
            Bench::allowing_downtime(plugins).evicts(&items),
            "web-1 web-2"
        );
    }
}

#[test]
fn restarts_take_half_of_a_workload_at_most() {
    let items = retiring(replicas("web", "a a b b", |pod| pod));
    assert_eq!(Bench::new(everything()).evicts(&items), "web-1 web-2");
    assert_eq!(
        Bench::unpredicted(everything()).evicts(&items),
        "web-1 web-2 web-3 web-4"
    );
}

#[test]
fn optional_moves_stop_while_many_nodes_are_freshly_down() {
    let with_down = |down: Vec<Item>| overused(cluster![replicas("web", "a c", large), down]);
    let fresh = with_down(cluster![node("x").down_for(5), node("y").down_for(5)]);
    let report = Bench::new(balance()).run(&fresh);
    assert!(report.story().contains("web-1:cluster_in_trouble"));

    let own_limit = Bench::new(balance()).set("circuitBreaker maxNotReadyNodesPercent", 100);
    assert_eq!(own_limit.evicts(&fresh), "web-1");
    let long_dead = with_down(cluster![node("x").down_for(61)]);
    assert_eq!(Bench::new(balance()).evicts(&long_dead), "web-1");
    let necessary = retiring(cluster![
        pod("web", "a"),
        node("x").down_for(5),
        node("y").down_for(5)
    ]);
    assert_eq!(Bench::new(taints()).evicts(&necessary), "web");
}

#[test]
fn a_read_write_once_claim_can_hold_optional_moves_alone() {
    let protecting = |mut plugins: Value| {
        plugins["DefaultEvictor"] =
            json!({"podProtections": {"extraEnabled": ["PodsWithReadWriteOnce"]}});
        Bench::allowing_downtime(plugins)
    };
    let disk = |mode: &str| {
        let claim = object("PersistentVolumeClaim", "data")
            .set("spec", json!({"volumeName": "data", "accessModes": [mode]}));
        let volume = Item(json!({"kind": "PersistentVolume", "metadata": {"name": "data"}}));
        cluster![large(pod("db", "a")).mounts("data"), claim, volume]
    };
    assert_eq!(
        protecting(balance()).evicts(&overused(disk("ReadWriteOnce"))),
        ""
    );
    assert_eq!(
        protecting(balance()).evicts(&overused(disk("ReadWriteMany"))),
        "db"
    );
    assert_eq!(
        protecting(taints()).evicts(&retiring(disk("ReadWriteOnce"))),
        "db"
    );
}

#[test]
fn work_that_runs_once_is_not_moved() {
    let once = |name, kind| {
        pod(name, "a")
            .owned_by(kind)
            .set("spec restartPolicy", "Never")
    };
    let items = retiring(cluster![
        once("runner", "EphemeralRunner"),
        once("driver", "SparkApplication").set("spec restartPolicy", "OnFailure"),
        once("asks", "Workflow").annotate("evict", ""),
        once("vm", "VirtualMachineInstance"),
    ]);
    assert_eq!(Bench::new(taints()).evicts(&items), "asks vm");
}

#[test]
fn a_leader_worker_sets_group_is_one_replica() {
    let member = |name: &str, owner: &str, group: &str, on| {
        pod(name, on)
            .owned_by("StatefulSet")
            .set("metadata ownerReferences 0 name", owner)
            .label("leaderworkerset.sigs.k8s.io/name", "model")
            .label("leaderworkerset.sigs.k8s.io/group-index", group)
    };
    let items = retiring(cluster![
        member("model-0", "model", "0", "a"),
        member("model-0-1", "model-0", "0", "a"),
        member("model-1", "model", "1", "b"),
        member("model-1-1", "model-1", "1", "a"),
    ]);
    assert_eq!(Bench::new(taints()).evicts(&items), "model-0 model-0-1");
}

#[test]
fn a_ray_head_is_a_sole_replica() {
    let ray = |name, role, on| {
        large(pod(name, on))
            .owned_by("RayCluster")
            .label("ray.io/node-type", role)
    };
    let cluster_with = |first| {
        overused(cluster![
            ray("ray-1", first, "a"),
            ray("ray-2", "worker", "c")
        ])
    };
    assert_eq!(Bench::new(balance()).evicts(&cluster_with("head")), "");
    assert_eq!(
        Bench::new(balance()).evicts(&cluster_with("worker")),
        "ray-1"
    );
}

#[test]
fn other_tools_marks_are_honoured() {
    const CAST: &str = "autoscaling.cast.ai/removal-disabled";
    const SAFE: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    let listed = format!("{SAFE}-local-volumes");
    let scratch = |name, volume: Value| {
        let volumes =
            json!([{"name": "tmp", "emptyDir": volume}, {"name": "logs", "emptyDir": volume}]);
        pod(name, "a").set("spec volumes", volumes)
    };
    let items = retiring(cluster![
        pod("labelled", "a").label(CAST, "true"),
        pod("annotated", "a").marked(CAST, "true"),
        pod("never", "a").annotate("evict", "never"),
        scratch("disk", json!({})),
        scratch("memory", json!({"medium": "Memory"})),
        scratch("safe", json!({})).marked(SAFE, "true"),
        scratch("listed", json!({})).marked(&listed, "tmp, logs"),
        scratch("partly", json!({})).marked(&listed, "tmp"),
        scratch("yes", json!({})).annotate("evict", "Yes"),
    ]);
    assert_eq!(
        Bench::new(taints()).evicts(&items),
        "listed memory safe yes"
    );
    assert_eq!(Bench::unpredicted(taints()).evicts(&items), "yes");
}

#[test]
fn excluding_deployments_spares_their_pods() {
    let items = cluster![
        nodes("a b"),
        deployed("web", "a a", |pod| pod),
        replicas("bare", "a a", |pod| pod)
    ];
    let bench = Bench::new(json!({"RemoveDuplicates": {"excludeOwnerKinds": ["Deployment"]}}));
    assert_eq!(bench.evicts(&items), "bare-1");
}

#[test]
fn a_failed_pod_can_be_aged_from_its_failure() {
    let failed = |name, minutes| {
        let ended = json!([{"name": "app", "state": {"terminated": {"exitCode": 1, "finishedAt": ago(minutes)}}}]);
        pod(name, "a")
            .set("status phase", "Failed")
            .set("status containerStatuses", ended)
    };
    let items = cluster![nodes("a b"), failed("fresh", 5), failed("stale", 125)];
    let bench = Bench::new(json!({"RemoveFailedPods": {"minTimeSinceFailure": "2h"}}));
    assert_eq!(bench.evicts(&items), "stale");
}

#[test]
fn a_ready_pod_on_a_dead_node_serves_nobody() {
    let web = || replicas("web", "a c", |pod| pod);
    let story = |node: Item| {
        let items = cluster![
            crate::testing::node("a").taint("NoSchedule"),
            nodes("b"),
            node,
            web()
        ];
        Bench::new(taints()).run(&items).story()
    };
    assert!(story(node("c")).contains('>'));
    assert!(story(node("c").down_for(90)).ends_with(":half_of_workload"));
}

#[test]
fn asking_for_a_migration_does_not_make_a_sole_replica_safe_to_move() {
    let asks = |pod| large(pod).annotate("descheduler.alpha.kubernetes.io/request-evict-only", "");
    let items = overused(deployed("only", "a", asks));
    assert_eq!(Bench::new(balance()).evicts(&items), "");
}
