use super::table::*;

const STRATEGY: &str = "LowNodeUtilization";

/// Thresholds of 25% and 50% of cpu, and more arguments.
fn low(more: Value) -> Value {
    let mut args = json!({"thresholds": {"cpu": 25}, "targetThresholds": {"cpu": 50}});
    for (key, value) in more.as_object().unwrap() {
        args[key] = value.clone();
    }
    args
}

fn deviation(resource: &str, below: u32, above: u32) -> Value {
    json!({
        "useDeviationThresholds": true,
        "thresholds": {resource: below},
        "targetThresholds": {resource: above},
    })
}

#[test]
fn relieves_an_overused_node() {
    let items = cluster![
        nodes("a b"),
        replicas("web", "a a a", |pod| pod.cpu(700)),
        pod("worker", "a").cpu(700).set("spec priority", -1),
        ballast("b", 1000),
    ];
    #[rustfmt::skip]
    let cases = [
        ("down to the target, lowest priority first", low(json!({})), "web-1 worker"),
        ("no node is underused", low(json!({"thresholds": {"cpu": 24.9}})), ""),
        ("too few are", low(json!({"numberOfNodes": 1})), ""),
        ("a limit for each node", low(json!({"evictionLimits": {"node": 1}})), "worker"),
        ("an excluded namespace", low(json!({"evictableNamespaces": {"exclude": ["shop"]}})), ""),
        ("deviations from the mean", deviation("cpu", 10, 10), "worker"),
    ];
    check_evicted(STRATEGY, &items, cases);
}

#[test]
fn the_mean_counts_a_node_that_offers_none_of_a_resource_but_not_one_that_lacks_it() {
    let cases = [
        ("c lists no GPUs: the mean is 50%", node("c"), "job-1"),
        (
            "c lists 0: at a mean of 33%, b is not underused",
            gpu_node("c", 0),
            "",
        ),
    ];
    for (name, third, expected) in cases {
        let jobs = replicas("job", "a a a b", |pod| with_gpus(pod, 1));
        let items = cluster![gpu_node("a", 4), gpu_node("b", 4), third, jobs];
        check_evicted(STRATEGY, &items, [(name, deviation(GPU, 10, 10), expected)]);
    }
}

#[test]
fn a_shrinking_pod_counts_at_its_old_size_only_with_prediction() {
    let status = json!([{"name": "app", "resources": {"requests": {"cpu": "2500m"}}}]);
    let shrinking = ballast("a", 100).set("status containerStatuses", status);
    let items = cluster![nodes("a b"), shrinking, pod("web", "a").cpu(500)];
    let plugins = || json!({STRATEGY: low(json!({}))});
    assert_eq!(Bench::unpredicted(plugins()).evicts(&items), "");
    assert_eq!(Bench::allowing_downtime(plugins()).evicts(&items), "web");
}

fn node_reading(name: &str, cpu: &str, memory: &str, minutes_old: i64) -> Item {
    Item(json!({
        "kind": "NodeMetrics",
        "metadata": {"name": name},
        "timestamp": ago(minutes_old),
        "usage": {"cpu": cpu, "memory": memory},
    }))
}

fn measured() -> Value {
    low(json!({"metricsUtilization": {"source": "KubernetesMetrics"}}))
}

#[test]
fn trusts_only_sound_readings() {
    let pod_reading = node_reading("web-2", "1500m", "1Mi", 0)
        .set("kind", "PodMetrics")
        .set("metadata namespace", "shop");
    let busy = cluster![
        nodes("a b"),
        replicas("web", "a a a", |pod| pod),
        node_reading("a", "3", "1Gi", 0),
        pod_reading,
    ];
    let overshoots = "web-1:unmeasured web-2:would_be_evicted_again web-3:unmeasured";
    #[rustfmt::skip]
    let cases = [
        ("b is idle", node_reading("b", "100m", "1Gi", 1), "web-2>b web-1:unmeasured"),
        ("b would be overused", node_reading("b", "1", "1Gi", 1), overshoots),
        ("stale", node_reading("b", "100m", "1Gi", 6), ""),
        ("zero", node_reading("b", "0", "0", 0), ""),
        ("missing", node_reading("other", "100m", "1Gi", 1), ""),
    ];
    for (name, reading, expected) in cases {
        let items = cluster![busy.clone(), reading];
        check_predicted(STRATEGY, &items, [(name, measured(), expected)]);
    }
}

#[test]
fn says_why_it_picks_nothing() {
    let items = cluster![
        nodes("a b"),
        node("master").taint("NoSchedule"),
        replicas("web", "a a a", |pod| pod.cpu(1000)),
        ballast("b", 1200),
        ballast("master", 200),
    ];
    let cases = [
        (
            "every node is underused",
            low(json!({"thresholds": {"cpu": 80}, "targetThresholds": {"cpu": 90}})),
            "0 of 3 nodes overused, 3 underused; the fullest is a, with cpu 75% requested \
             (target 90%)",
        ),
        (
            "none is",
            low(json!({"thresholds": {"cpu": 1}})),
            "1 of 3 nodes overused, 0 underused; the emptiest is master, with cpu 5% \
             requested (threshold 1%)",
        ),
        (
            "the only idle node is tainted",
            low(json!({})),
            "1 of 3 nodes overused, 1 underused; each underused node has a taint that the \
             pods do not tolerate, such as old=yes:NoSchedule on master",
        ),
        (
            "too few are underused",
            low(json!({"numberOfNodes": 1})),
            "1 of 3 nodes overused, 1 underused; numberOfNodes asks for more than 1 underused",
        ),
        (
            "an excluded namespace",
            low(json!({"thresholds": {"cpu": 30}, "evictableNamespaces": {"exclude": ["shop"]}})),
            "1 of 3 nodes overused, 2 underused; the overused nodes have no pod that \
             evictableNamespaces allows",
        ),
    ];
    check_idle(STRATEGY, &items, cases);
}

#[test]
fn a_measured_figure_says_so() {
    let items = cluster![
        quiet_cluster(),
        node_reading("a", "1600m", "1Gi", 0),
        node_reading("b", "100m", "1Gi", 0),
    ];
    let line = "0 of 2 nodes overused, 1 underused; \
                the fullest is a, with cpu 40% measured (target 50%)";
    check_idle(STRATEGY, &items, [("the metrics API", measured(), line)]);
}

#[test]
fn with_prediction_a_node_with_no_gpu_is_not_underused_by_a_gpu_threshold() {
    let jobs = replicas("job", "a a a", |pod| with_gpus(pod, 1));
    let items = cluster![gpu_node("a", 4), gpu_node("b", 4), node("c"), jobs];
    let args = json!({"thresholds": {GPU: 20}, "targetThresholds": {GPU: 50}, "numberOfNodes": 1});
    let line = "1 of 3 nodes overused, 1 underused; numberOfNodes asks for more than 1 underused";
    check_idle(STRATEGY, &items, [("only b counts", args.clone(), line)]);
    check_evicted(STRATEGY, &items, [("upstream counts c too", args, "job-1")]);
}

#[test]
fn with_prediction_the_mean_is_of_the_nodes_that_take_workloads() {
    let control_plane =
        json!([{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]);
    let tolerant =
        |name, on| pod(name, on).set("spec tolerations", json!([{"operator": "Exists"}]));
    let tainted = |name| node(name).taint("NoSchedule");
    // a is at 60% and b at 20%. b is underused at a mean of 40%, and not at one of 28% or less.
    let cases = [
        (
            "a plain node counts",
            cluster![node("x").taint("PreferNoSchedule")],
            "",
        ),
        (
            "a cordoned one does not",
            cluster![node("x").set("spec unschedulable", true)],
            "web-1",
        ),
        (
            "nor one with only a DaemonSet",
            cluster![tainted("x"), tolerant("agent", "x").owned_by("DaemonSet")],
            "web-1",
        ),
        (
            "nor the control plane",
            cluster![
                node("x").set("spec taints", control_plane),
                tolerant("dns", "x")
            ],
            "web-1",
        ),
        (
            "a tainted pool in use does",
            cluster![tainted("x"), tolerant("batch", "x")],
            "",
        ),
    ];
    for (name, third, expected) in cases {
        let web = replicas("web", "a a a", |pod| pod.cpu(800));
        let items = cluster![nodes("a b"), web, ballast("b", 800), third];
        let evicted =
            Bench::allowing_downtime(json!({STRATEGY: deviation("cpu", 10, 10)})).evicts(&items);
        assert_eq!(evicted, expected, "{name}");
    }
}

#[test]
fn a_cycle_warns_of_deviations_that_the_mean_puts_out_of_reach() {
    // The mean is 50%.
    let items = cluster![nodes("a b"), ballast("a", 3000), ballast("b", 1000)];
    let cases = [
        (deviation("cpu", 10, 10), None),
        (deviation("cpu", 10, 50), Some("so no node can be overused")),
        (
            deviation("cpu", 60, 10),
            Some("so no node can be underused"),
        ),
    ];
    for (args, expected) in cases {
        let warnings = Bench::allowing_downtime(json!({STRATEGY: args}))
            .run(&items)
            .problems;
        let endings: Vec<_> = warnings
            .iter()
            .filter_map(|text| text.rsplit(", ").next())
            .collect();
        assert_eq!(endings, expected.as_slice(), "{args}");
    }
}
