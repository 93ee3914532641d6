use super::table::*;
use crate::cycle::Answer;

const STRATEGY: &str = "HighNodeUtilization";

#[test]
fn empties_underused_nodes_onto_the_others() {
    let items = cluster![
        nodes("a b"),
        replicas("web", "a a", |pod| pod.cpu(500)),
        ballast("b", 1001)
    ];
    #[rustfmt::skip]
    let cases = [
        ("at the threshold", json!({"thresholds": {"cpu": 25}}), "web-1 web-2"),
        ("no node is underused", json!({"thresholds": {"cpu": 24}}), ""),
        ("every node is", json!({"thresholds": {"cpu": 26}}), ""),
        ("too few are", json!({"thresholds": {"cpu": 25}, "numberOfNodes": 1}), ""),
        ("a resource that no node has", json!({"thresholds": {"cpu": 25, GPU: 10}}), ""),
    ];
    check_evicted(STRATEGY, &items, cases);
}

#[test]
fn only_thresholding_resources_leaves_the_other_pods() {
    let items = cluster![
        gpu_node("a", 4),
        gpu_node("b", 6),
        with_gpus(pod("train", "a"), 1),
        pod("web", "a"),
        with_gpus(ballast("b", 2000), 3),
    ];
    let cases = [
        ("by default, all go", json!([]), "train web"),
        (
            "only the GPU's user",
            json!(["OnlyThresholdingResources"]),
            "train",
        ),
    ];
    for (name, modes, expected) in cases {
        for prediction in [false, true] {
            let mut bench = packing(json!({"thresholds": {GPU: 40}, "evictionModes": modes}));
            bench.prediction = prediction;
            assert_eq!(bench.evicts(&items), expected, "{name}");
        }
    }
}

/// With prediction, and a scheduler that prefers full nodes.
fn packing(args: Value) -> Bench {
    let mut bench = Bench::allowing_downtime(json!({STRATEGY: args}));
    bench.scheduler = packing_scheduler();
    bench
}

#[test]
fn says_why_it_picks_nothing() {
    let items = cluster![nodes("a b"), pod("web", "a"), ballast("b", 2000)];
    let cases = [
        (
            "every node is underused",
            json!({"thresholds": {"cpu": 60}}),
            "2 of 2 nodes underused; no schedulable node is above the thresholds to take \
             their pods: the fullest is b, with cpu 50% requested (threshold 60%)",
        ),
        (
            "none is",
            json!({"thresholds": {"cpu": 1}}),
            "0 of 2 nodes underused; the emptiest is a, with cpu 2.5% requested (threshold \
             1%)",
        ),
        (
            "too few are",
            json!({"thresholds": {"cpu": 25}, "numberOfNodes": 1}),
            "1 of 2 nodes underused; numberOfNodes asks for more than 1",
        ),
        (
            "no node has the resource",
            json!({"thresholds": {GPU: 25}}),
            "0 of 2 nodes underused; no schedulable node has example.com/gpu",
        ),
    ];
    check_idle(STRATEGY, &items, cases);
}

#[test]
fn with_prediction_a_node_with_no_gpu_is_not_underused_by_a_gpu_threshold() {
    let items = |first| {
        cluster![
            first,
            gpu_node("b", 4),
            pod("web", "a"),
            with_gpus(ballast("b", 2000), 3)
        ]
    };
    let by_gpu = || json!({"thresholds": {GPU: 40}});
    let cases = [
        ("it lists none", node("a"), by_gpu(), ""),
        ("it lists 0", gpu_node("a", 0), by_gpu(), ""),
        ("its GPUs are idle", gpu_node("a", 4), by_gpu(), "web"),
        (
            "it is underused by cpu",
            node("a"),
            json!({"thresholds": {GPU: 40, "cpu": 25}}),
            "web",
        ),
    ];
    for (name, first, args, expected) in cases {
        assert_eq!(packing(args).evicts(&items(first)), expected, "{name}");
    }
    check_evicted(
        STRATEGY,
        &items(node("a")),
        [("upstream empties it", by_gpu(), "web")],
    );
}

#[test]
fn a_node_that_an_autoscaler_must_keep_is_not_emptied() {
    let marks = [
        "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        "karpenter.sh/do-not-disrupt",
    ];
    let lifted = json!({"podProtections": {"defaultDisabled": ["DoNotDisrupt"]}});
    for mark in marks {
        let marked = node("a").set(&format!("metadata annotations {mark}"), "true");
        let items = cluster![marked, node("b"), pod("web", "a"), ballast("b", 2000)];
        for prediction in [false, true] {
            let run = |evictor: &Value| {
                let plugins =
                    json!({STRATEGY: {"thresholds": {"cpu": 25}}, "DefaultEvictor": evictor});
                let mut bench = Bench::allowing_downtime(plugins);
                bench.scheduler = packing_scheduler();
                bench.prediction = prediction;
                bench.run(&items)
            };
            let report = run(&json!({}));
            assert_eq!(report.evicted(), "", "{mark}");
            assert!(report.idle[0].contains("a is annotated"), "{mark}");
            assert_eq!(run(&lifted).evicted(), "web", "{mark}");
        }
    }
}

#[test]
fn a_refusal_spares_the_rest_of_the_node() {
    let pods = ["api", "db", "web"].map(|name| pod(name, "a")).to_vec();
    let items = cluster![nodes("a b"), pods, ballast("b", 2000)];
    let mut bench = packing(json!({"thresholds": {"cpu": 25}}));
    bench
        .answers
        .insert("api", Answer::Refused("a webhook says no".into()));
    let spared = "db:cannot_empty_node web:cannot_empty_node";
    assert_eq!(bench.run(&items).story(), format!("api:refused {spared}"));
    assert_eq!(
        bench.run(&items).story(),
        format!("api:retry_later {spared}")
    );
}

#[test]
fn a_node_is_begun_only_if_there_is_room_to_finish_the_earlier_ones() {
    // Each pod of a and b asks for 400m, and c takes three or four of them.
    let cases = [
        ("room for one node's pods", 2700, "api"),
        ("room for both", 2300, "api mail"),
    ];
    for (name, millicores, expected) in cases {
        let small = |name, on| pod(name, on).cpu(400);
        let items = cluster![
            node("a").set("status allocatable pods", "2"),
            node("b").set("status allocatable pods", "2"),
            node("c"),
            small("api", "a"),
            small("db", "a"),
            small("mail", "b"),
            small("web", "b"),
            ballast("c", millicores),
        ];
        let bench = packing(json!({"thresholds": {"cpu": 25}})).set("maxNoOfPodsToEvictPerNode", 1);
        assert_eq!(bench.evicts(&items), expected, "{name}");
    }
}

#[test]
fn a_node_is_not_begun_if_one_pod_can_never_follow() {
    let items = cluster![
        nodes("a b"),
        ballast("b", 2000),
        // The scheduler would spread a ReplicaSet's pods back to a.
        replicas("db", "a b b b", |pod| pod.owned_by("Database")),
        pod("web", "a"),
    ];
    let default = packing(json!({"thresholds": {"cpu": 25}})).run(&items);
    assert_eq!(
        default.story(),
        "db-1:would_lose_redundancy web:cannot_empty_node"
    );
    let bench = || packing(json!({"thresholds": {"cpu": 25}, "keepRedundancy": false}));
    assert_eq!(bench().evicts(&items), "db-1 web");
    // 25% of db is one pod, and of web none.
    let budgeted = bench().set("workloadBudget maxUnavailable", "25%");
    assert_eq!(budgeted.evicts(&items), "");
}

#[test]
fn with_steering_more_idle_nodes_than_one_move_may_taint_are_closed_together() {
    let mut items = cluster![
        node("busy"),
        ballast("busy", 2000),
        pod("web", "idle0"),
        pod("api", "idle1")
    ];
    items.extend(cluster![pod("mail", "idle2"), ballast("idle2", 100)]);
    items.extend((0..30).map(|number| node(&format!("idle{number}"))));
    let args = json!({"HighNodeUtilization": {"thresholds": {"cpu": 25}}});
    let mut bench = Bench::allowing_downtime(args).set("moves steer", true);
    let report = bench.run(&items);
    assert_eq!(
        report.story(),
        "web>busy api>busy ballast-idle2:no_owner mail:cannot_empty_node"
    );
    assert_eq!(bench.batches[0].closed.len(), 30);
    assert_eq!(report.problems, [""; 0]);
}
