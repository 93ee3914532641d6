use super::table::*;

fn bench() -> Bench {
    Bench::allowing_downtime(json!({"MakeRoomForPendingPods": {}})).set("moves steer", true)
}

fn pending(name: &str, millicores: u32) -> Item {
    pod(name, "").cpu(millicores).unschedulable()
}

fn priority(pod: Item, priority: i32) -> Item {
    pod.set("spec priority", priority)
}

/// Two, one and one of four GPUs are free.
fn scattered_gpus() -> Vec<Item> {
    cluster![
        ["a", "b", "c"].map(|name| gpu_node(name, 4)).to_vec(),
        with_gpus(pod("one", "a"), 1),
        with_gpus(pod("two", "a"), 1),
        with_gpus(pod("big", "b"), 3),
        with_gpus(pod("large", "c"), 3),
    ]
}

#[test]
fn small_pods_make_way_for_one_that_needs_a_whole_node() {
    let mut bench = bench();
    let items = cluster![scattered_gpus(), with_gpus(pending("train", 100), 4)];
    assert_eq!(bench.run(&items).evicted(), "one two");
    let batch = &bench.batches[0];
    assert_eq!(batch.closed, ["a".into()]);
    assert_eq!(batch.keep_empty_for, None);
    assert_eq!(
        batch.moves[0].reason,
        "its room lets the Pending pod shop/train start"
    );
}

#[test]
fn nothing_moves_for_a_pod_that_no_move_can_help() {
    let train = |gpus| with_gpus(pending("train", 100), gpus);
    let young = train(4).set("status conditions 0 lastTransitionTime", ago(1));
    let gated = train(4).set("spec schedulingGates", json!([{"name": "quota"}]));
    let no_node = "no move helps 1 Pending pod; shop/train could run on no node, whatever left it";
    let not_due = "no pod has been unschedulable for minPendingAge";
    for (waiting, why) in [
        (train(5), no_node),
        (train(4).needs_zone("z"), no_node),
        (young, not_due),
        (gated, not_due),
        (train(2), "has room already"),
        (train(4).mounts("unbound"), "an unbound volume"),
        (
            train(4).set("spec schedulerName", "volcano"),
            "does not know",
        ),
        (train(4).needs_zone("b"), "but shop/big stays there"),
    ] {
        let report = bench().run(&cluster![scattered_gpus(), waiting]);
        assert_eq!(report.story(), "");
        assert!(report.idle[0].contains(why), "{:?}", report.idle);
    }
}

#[test]
fn the_fewest_moves_win_and_then_the_least_important_pods() {
    let room = || cluster![node("z"), ballast("z", 2900), pending("report", 2000)];
    let on = |name, node, size| pod(name, node).cpu(size);
    #[rustfmt::skip]
    let cases = [
        ("one move beats two", cluster![on("x", "a", 500), on("y", "a", 500), priority(on("w", "a", 1000), 9), ballast("a", 1000)], "w"),
        ("the lower priority goes", cluster![priority(on("x", "a", 1000), 9), on("y", "a", 1100), ballast("a", 900)], "y"),
        ("the smaller pod goes", cluster![on("x", "a", 1100), on("y", "a", 1000), ballast("a", 900)], "y"),
        ("a protected pod is passed over", cluster![on("x", "a", 1000), budget("x", 0, 1), on("y", "a", 1100), ballast("a", 900)], "y"),
        ("so is one that fits nowhere", cluster![on("x", "a", 1000).needs_zone("a"), on("y", "a", 1100), ballast("a", 900)], "y"),
        ("half of the room is no use", cluster![on("x", "a", 1000), on("y", "a", 1000), ballast("a", 1900)], ""),
    ];
    for (name, on_a, expected) in cases {
        let items = cluster![node("a"), on_a, room()];
        assert_eq!(bench().evicts(&items), expected, "{name}");
    }
}

#[test]
fn the_highest_priority_is_served_first() {
    let items = cluster![
        nodes("a b z"),
        pod("x", "a").cpu(1000),
        ballast("a", 2000),
        pod("y", "b").cpu(1000),
        ballast("b", 2500),
        ballast("z", 3000),
        pending("batch", 1500).needs_zone("b"),
        priority(pending("urgent", 2000), 9),
    ];
    assert_eq!(bench().run(&items).story(), "x>z");
}

#[test]
fn room_that_another_pod_would_take_is_not_made() {
    let thief = priority(pending("thief", 1500), 9);
    let items = cluster![
        nodes("a z"),
        pod("x", "a").cpu(1000),
        ballast("a", 2000),
        ballast("z", 3000),
        pending("report", 2000),
        thief.set("status conditions 0 lastTransitionTime", ago(1)),
    ];
    let report = bench().run(&items);
    assert_eq!(report.story(), "");
    assert!(report.idle[0].ends_with("another pod would take the room"));
}

#[test]
fn each_pending_replica_gets_room() {
    let items = cluster![
        nodes("a b c y z"),
        replicas("web", "a b c", |pod| pod.cpu(1000)),
        ["a", "b", "c"].map(|on| ballast(on, 2000)).to_vec(),
        ballast("y", 3000),
        ballast("z", 3000),
        pending("report-1", 2000),
        pending("report-2", 2000),
    ];
    assert_eq!(bench().evicts(&items), "web-1 web-2");
}

#[test]
fn a_pod_that_holds_the_host_port_makes_way() {
    let items = cluster![
        nodes("a b"),
        pod("proxy", "a").host_port(443),
        pod("other", "a"),
        pending("edge", 100).host_port(443).needs_zone("a"),
    ];
    assert_eq!(bench().run(&items).story(), "proxy>b");
}

#[test]
fn no_pod_is_stranded_to_make_room() {
    let items = cluster![
        node("a").taint("NoSchedule"),
        node("z"),
        pod("x", "a").cpu(3000),
        ballast("z", 3000),
        pending("report", 2000).set(
            "spec tolerations",
            json!([{"key": "old", "operator": "Exists"}])
        ),
    ];
    assert_eq!(bench().set("evictWhenNoNodeFits", true).evicts(&items), "");
}
