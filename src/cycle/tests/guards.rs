//! Protections, limits, budgets and guard rails.

use serde_json::{Value, json};

use super::{everything, taints};
use crate::{
    cycle::{Answer, Cycle, StopReason, Strategy, StrategyError},
    strategy::{ExtensionPoint, Plugin, Registry},
    testing::*,
};

fn evictor(args: Value) -> Bench {
    Bench::unpredicted(json!({"DefaultEvictor": args, "PodLifeTime": {"maxPodLifeTimeSeconds": 1}}))
}

fn four() -> Vec<Item> {
    cluster![nodes("a b"), replicas("web", "a a b b", |pod| pod)]
}

#[test]
fn each_protection_keeps_its_pods_and_says_so() {
    let odd = json!([{"matchExpressions": [{"key": "x", "operator": "Near"}]}]);
    let cases = [
        (json!({}), ballast("a", 1), "no_owner"),
        (
            json!({}),
            ballast("a", 1).set("status phase", "Failed"),
            "failed_bare_pod",
        ),
        (json!({}), pod("p", "a").owned_by("DaemonSet"), "daemon_set"),
        (
            json!({}),
            pod("p", "a").set("spec priority", 2_000_000_000),
            "system_critical",
        ),
        (
            json!({}),
            pod("p", "a").set("spec volumes", json!([{"emptyDir": {}}])),
            "local_storage",
        ),
        (
            json!({}),
            pod("p", "a").set("metadata annotations kubernetes.io/config.source", "file"),
            "static_pod",
        ),
        (
            json!({"priorityThreshold": {"value": 0}}),
            pod("p", "a"),
            "priority",
        ),
        (
            json!({"ignorePvcPods": true}),
            pod("p", "a").mounts("data"),
            "pvc",
        ),
        (
            json!({"podProtections": {"extraEnabled": ["PodsWithoutPDB"]}}),
            pod("p", "a"),
            "no_pdb",
        ),
        (
            json!({"labelSelector": {"matchLabels": {"app": "other"}}}),
            pod("p", "a"),
            "label_selector",
        ),
        (json!({"minReplicas": 2}), pod("p", "a"), "min_replicas"),
        (json!({"minPodAge": "25h"}), pod("p", "a"), "min_pod_age"),
        (
            json!({"noEvictionPolicy": "Mandatory"}),
            pod("p", "a").annotate("prefer-no-eviction", ""),
            "prefer_no_eviction",
        ),
    ];
    for (args, pod, reason) in cases {
        let run = |pod: Item| evictor(args.clone()).run(&cluster![nodes("a b"), pod]);
        assert_eq!(run(pod.clone()).kept[0].1, reason);
        assert_eq!(run(pod.clone().annotate("evict", "false")).evicted(), "");
        assert_eq!(
            run(pod.annotate("evict", "")).moves.len(),
            1,
            "the annotation lifts {reason}"
        );
    }
    let unlifted = [
        (json!({}), pod("p", "a").terminating(), "p:terminating"),
        (
            json!({}),
            pod("p", "a").set(
                &format!("spec affinity nodeAffinity {REQUIRED} nodeSelectorTerms"),
                odd,
            ),
            "p:unreadable",
        ),
        (
            json!({}),
            pod("p", "a").set("spec containers 0 resources requests cpu", "lots"),
            "p:unreadable",
        ),
        (
            json!({"nodeFit": true}),
            pod("p", "a").needs_zone("a"),
            "p:node_fit",
        ),
        (
            json!({"namespaceLabelSelector": {"matchLabels": {"a": "b"}}}),
            pod("p", "a"),
            "p:namespace_selector",
        ),
    ];
    for (args, pod, story) in unlifted {
        assert_eq!(
            evictor(args)
                .run(&cluster![nodes("a b"), pod.annotate("evict", "")])
                .story(),
            story
        );
    }
}

#[test]
fn a_pod_that_cannot_be_decoded_still_takes_room() {
    let odd = pod("odd", "b")
        .cpu(3950)
        .set("spec tolerations", "not a list");
    assert_eq!(
        evictor(json!({"nodeFit": true}))
            .run(&cluster![nodes("a b"), odd, pod("p", "a")])
            .story(),
        "p:node_fit"
    );
}

#[test]
fn limits_count_evictions_and_unknown_outcomes_but_no_refusals() {
    let limited = |field: &str, most: u32| Bench::unpredicted(everything()).set(field, most);
    assert_eq!(
        limited("maxNoOfPodsToEvictPerNode", 1).evicts(&four()),
        "web-1 web-3"
    );
    assert_eq!(
        limited("maxNoOfPodsToEvictPerNamespace", 3).evicts(&four()),
        "web-1 web-2 web-3"
    );
    assert_eq!(limited("maxNoOfPodsToEvictTotal", 0).evicts(&four()), "");
    let mut bench = limited("maxNoOfPodsToEvictTotal", 1);
    bench.answers = [
        ("web-1", Answer::Refused("no".into())),
        ("web-2", Answer::Gone),
        ("web-3", Answer::Unknown("500".into())),
    ]
    .into();
    assert_eq!(
        bench.run(&four()).story(),
        "web-3> web-1:refused web-2:gone web-4:total_limit"
    );
}

#[test]
fn disruption_budgets_are_judged_as_the_server_does() {
    let story = |items: Vec<Item>| {
        Bench::unpredicted(everything())
            .run(&cluster![nodes("a b"), items])
            .story()
    };
    let two = || replicas("web", "a b", |pod| pod);
    assert_eq!(
        story(cluster![two(), budget("web", 1, 2)]),
        "web-1> web-2:pdb"
    );
    assert_eq!(
        story(cluster![pod("web", "a").unready(), budget("web", 0, 1)]),
        "web>"
    );
    assert_eq!(
        story(cluster![
            pod("web", "a").unready(),
            budget("web", 0, 1).set("status desiredHealthy", 2)
        ]),
        "web:pdb"
    );
    assert_eq!(
        story(cluster![
            pod("web", "a"),
            budget("web", 1, 2).set("metadata generation", 2)
        ]),
        "web:pdb_lagging"
    );
    assert_eq!(
        story(cluster![
            pod("web", "a"),
            budget("web", 1, 2),
            budget("web", 1, 2).set("metadata name", "too")
        ]),
        "web:several_pdbs"
    );
}

#[test]
fn the_workload_budget_counts_pods_that_are_already_unavailable() {
    let most =
        |most: Value| Bench::unpredicted(everything()).set("workloadBudget maxUnavailable", most);
    assert_eq!(most(json!(2)).evicts(&four()), "web-1 web-2");
    assert_eq!(most(json!("49%")).evicts(&four()), "web-1");
    assert_eq!(
        most(json!(2)).evicts(&cluster![four(), pod("web-5", "b").unready()]),
        "web-1 web-5"
    );
    let wants_five = Item(
        json!({"kind": "ReplicaSet", "metadata": {"namespace": "shop", "name": "web"}, "spec": {"replicas": 5}}),
    );
    assert_eq!(
        most(json!(2)).evicts(&cluster![four(), wants_five]),
        "web-1"
    );

    let revision = |name, hash: &str| {
        pod(name, "a")
            .set("metadata labels pod-template-hash", hash)
            .set("metadata ownerReferences 0 name", format!("web-{hash}"))
    };
    assert_eq!(
        most(json!(1)).evicts(&cluster![
            nodes("a b"),
            revision("web-1", "x"),
            revision("web-2", "y")
        ]),
        "web-1"
    );
}

#[test]
fn a_profile_works_on_its_own_nodes_and_in_its_own_hours() {
    let bench = || Bench::unpredicted(everything());
    assert_eq!(
        bench()
            .set("profiles 0 nodeSelector", format!("{HOST}=b"))
            .evicts(&four()),
        "web-3 web-4"
    );
    let at_nine_in = |zone| {
        bench().set(
            "profiles 0 windows",
            json!([{"schedule": "0 21 * * *", "duration": "1h", "timeZone": zone}]),
        )
    };
    assert_eq!(at_nine_in("Asia/Tokyo").run(&four()).moves.len(), 4);
    assert_eq!(at_nine_in("UTC").run(&four()).kept[0].1, "outside_window");
}

#[test]
fn a_cycle_is_skipped_when_paused_or_when_the_cluster_is_in_trouble() {
    let down = node("c").set(
        "status conditions",
        json!([{"type": "Ready", "status": "Unknown"}]),
    );
    let items = cluster![four(), down, pod("waiting", "")];
    let cases = [
        ("paused", json!(true), Some(StopReason::Paused)),
        (
            "circuitBreaker maxNotReadyNodesPercent",
            json!(33),
            Some(StopReason::NodesNotReady),
        ),
        ("circuitBreaker maxNotReadyNodesPercent", json!(34), None),
        (
            "circuitBreaker maxPendingPodsPercent",
            json!(19),
            Some(StopReason::PodsPending),
        ),
        ("circuitBreaker maxPendingPodsPercent", json!(20), None),
        (
            "nodeSelector",
            json!(format!("{HOST}!=a")),
            Some(StopReason::TooFewNodes),
        ),
    ];
    for (field, value, halt) in cases {
        let report = Bench::unpredicted(everything())
            .set(field, value)
            .run(&items);
        assert_eq!(
            (report.summary.halt, report.moves.is_empty()),
            (halt, halt.is_some()),
            "{field}"
        );
    }
}

#[test]
fn a_profile_on_trial_changes_nothing_for_the_others() {
    let profiles = json!([
        Item(profile(everything())).set("dryRun", true).0,
        profile(taints())
    ]);
    let mut bench = Bench::new(taints())
        .set("profiles", profiles)
        .set("maxNoOfPodsToEvictTotal", 1);
    let items = cluster![
        node("a").taint("NoSchedule"),
        node("b"),
        pod("api", "b"),
        pod("web", "a")
    ];
    assert_eq!(
        bench.run(&items).story(),
        "web>b api:on_trial web:total_limit"
    );
    assert_eq!(Vec::from_iter(bench.ledger.evicted.keys()), ["web"]);
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Panics {}

impl Plugin for Panics {
    const NAME: &str = "Panics";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;
}

impl Strategy for Panics {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let first = cycle.pods()[0];
        cycle.evict(first, "first");
        assert!(cycle.evict(first, "again").is_evicted(), "on purpose");
        Ok(())
    }
}

#[test]
fn a_strategy_that_panics_ends_no_other_and_breaks_no_limit() {
    let mut bench =
        Bench::unpredicted(json!({"Panics": {}, "PodLifeTime": {"maxPodLifeTimeSeconds": 1}}))
            .set("maxNoOfPodsToEvictTotal", 2);
    bench.registry = Registry::default().with::<Panics>();
    let report = bench.run(&four());
    assert_eq!(
        (report.evicted(), report.problems),
        ("web-1 web-2".into(), vec!["panicked: on purpose".into()])
    );
}

#[test]
fn a_teams_own_window_must_be_open_on_the_pod_and_on_its_namespace() {
    const OPEN: &str = "0 13 * * 4 for 1h Europe/Berlin";
    const CLOSED: &str = "0 13 * * 4 for 1h";
    let cases = [
        (OPEN, " 0  11 * * *  for 2h ", "web-1>b"),
        (CLOSED, OPEN, "web-1:outside_own_window"),
        (OPEN, CLOSED, "web-1:outside_own_window"),
        ("nights", OPEN, "web-1:unreadable_window"),
        (OPEN, "0 12 * * * for 0s", "web-1:unreadable_window"),
        (
            "0 12 * * * for 1h Mars/Olympus",
            OPEN,
            "web-1:unreadable_window",
        ),
    ];
    for (of_pod, of_namespace, expected) in cases {
        let namespace = Item(json!({"kind": "Namespace", "metadata": {"name": "shop"}}))
            .marked("reseat/window", of_namespace);
        let web = pod("web-1", "a").marked("reseat/window", of_pod);
        let items = cluster![node("a").taint("NoSchedule"), node("b"), namespace, web];
        let report = Bench::new(json!({"RemovePodsViolatingNodeTaints": {}})).run(&items);
        assert_eq!(report.story(), expected, "{of_pod} in {of_namespace}");
    }
}
