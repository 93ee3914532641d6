use super::table::*;
use crate::cycle::Capacity;

pub(super) fn steering(args: Value) -> Bench {
    let mut args = args;
    if args["maxNodes"].is_null() {
        args["maxNodes"] = "100%".into();
    }
    Bench::allowing_downtime(json!({"ConsolidateNodes": args})).set("moves steer", true)
}

pub(super) fn emptied(mut bench: Bench, items: &[Item]) -> String {
    bench.run(items).consolidation.emptied.join(" ")
}

/// `node:reason` for each node that stays.
pub(super) fn pins(report: &Report) -> String {
    let pinned = report.consolidation.pinned.iter();
    let pins: Vec<_> = pinned
        .map(|pin| format!("{}:{}", pin.node, pin.reason))
        .collect();
    pins.join(" ")
}

fn closed(bench: &Bench) -> String {
    let mut nodes: Vec<_> = bench.batches[0].closed.iter().map(|name| &**name).collect();
    nodes.sort_unstable();
    nodes.join(" ")
}

/// One pod of each size, named after its node.
pub(super) fn load(on: &str, sizes: &[u32]) -> Vec<Item> {
    let numbered = sizes.iter().zip(1..);
    numbered
        .map(|(size, number)| pod(&format!("{on}{number}"), on).cpu(*size))
        .collect()
}

fn marked(node: Item, state: Value, minutes_left: i64) -> Item {
    let mark = json!({"version": 1, "manager": "reseat", "expires": ago(-minutes_left), "state": state, "undo": ""});
    node.set(
        &format!("metadata annotations {}", crate::cluster::annotation::TAINT),
        mark.to_string(),
    )
}

fn kept_empty(name: &str) -> Item {
    let taint = json!([{"key": "reseat/avoid", "value": "empty", "effect": "PreferNoSchedule"}]);
    marked(node(name), json!({"empty": {"restMillis": 1}}), 20).set("spec taints", taint)
}

#[test]
fn empties_the_nodes_with_the_fewest_pods_and_closes_the_empty_ones() {
    let items = cluster![
        nodes("a b c spare"),
        node("tainted").taint("NoSchedule"),
        load("a", &[500, 500, 500]),
        load("b", &[1200]),
        load("c", &[300, 700]),
        pod("agent", "b").owned_by("DaemonSet"),
    ];
    let mut bench = steering(json!({}));
    let report = bench.run(&items);
    assert_eq!(report.story(), "b1>a c2>a c1>a");
    assert_eq!(closed(&bench), "b c spare");
    assert_eq!(pins(&report), "a:no_room");
    let batch = &bench.batches[0];
    assert_eq!(batch.keep_empty_for.unwrap().as_secs(), 1800);
    assert!(!batch.is_ordered, "any order would do");

    let capacity = |nodes: usize| Capacity {
        hourly_cost: None,
        nodes,
        millicores: 4000 * nodes as i64,
        memory_bytes: (16 << 30) * nodes as i64,
        gpus: 0,
    };
    let found = report.consolidation;
    assert_eq!(
        [found.in_use, found.freed, found.lower_bound],
        [capacity(3), capacity(2), capacity(1)]
    );
}

#[test]
fn a_pinned_node_loses_no_pod_and_takes_the_others() {
    let local = json!([{"name": "scratch", "emptyDir": {}}]);
    let draining = json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]);
    let keep = "metadata annotations cluster-autoscaler.kubernetes.io/scale-down-disabled";
    let own = || pod("own", "a");
    #[rustfmt::skip]
    let cases = [
        ("local_storage", cluster![node("a"), own().set("spec volumes", local)], "b c"),
        ("pdb", cluster![node("a"), own(), budget("own", 0, 1)], "b c"),
        ("excluded_namespace", cluster![node("a"), own().set("metadata namespace", "vault")], "b c"),
        ("min_node_age", cluster![node("a").set("metadata creationTimestamp", ago(9)), own()], "b c"),
        ("scale_down_disabled", cluster![node("a").set(keep, "true"), own()], "b c"),
        ("no_room", cluster![node("a"), own().needs_zone("a")], "b c"),
        ("would_come_back", cluster![node("a"), own().set("spec tolerations", json!([{"operator": "Exists"}]))], "b c"),
        // These take no pod either.
        ("resting", cluster![marked(node("a"), json!("resting"), 5), own()], "b"),
        ("draining", cluster![node("a").set("spec taints", draining), own()], "b"),
        ("cordoned", cluster![node("a").set("spec unschedulable", true), own()], "b"),
    ];
    for (reason, of_a, expected) in cases {
        let others = cluster![nodes("b c"), load("b", &[500, 500]), load("c", &[600, 600])];
        let args = json!({"evictableNamespaces": {"exclude": ["vault"]}});
        let found = steering(args).run(&cluster![of_a, others]).consolidation;
        assert_eq!(found.emptied.join(" "), expected, "{reason}");
        assert_eq!(found.pinned[0].reason, reason);
    }
}

#[test]
fn an_expired_rest_pins_nothing() {
    let rested = marked(node("a"), json!("resting"), -1);
    let items = cluster![rested, node("b"), load("a", &[500]), ballast("b", 500)];
    assert_eq!(emptied(steering(json!({})), &items), "a");
}

#[test]
fn a_node_that_fits_nowhere_hides_no_later_one() {
    let items = cluster![
        nodes("a b c"),
        load("a", &[3900]),
        load("b", &[500, 500]),
        ballast("c", 2000)
    ];
    let report = steering(json!({})).run(&items);
    assert_eq!(report.story(), "b1>c b2>c");
    let pinned = &report.consolidation.pinned[0];
    assert_eq!(
        pinned.message,
        "shop/a1 fits on none of the other nodes that stay in use"
    );
}

#[test]
fn a_larger_node_is_emptied_in_the_place_of_a_smaller_one() {
    let small = node("small").set(
        "status allocatable",
        json!({"cpu": "2", "memory": "8Gi", "pods": "110"}),
    );
    let items = cluster![
        nodes("large pinned"),
        small,
        load("small", &[900]),
        load("large", &[300, 300, 300]),
        ballast("pinned", 3000)
    ];
    assert_eq!(emptied(steering(json!({})), &items), "large");
}

#[test]
fn max_nodes_limits_the_cycle_but_the_whole_set_is_closed() {
    let items = cluster![
        nodes("a b c d"),
        load("a", &[300]),
        load("b", &[400]),
        load("c", &[500]),
        ballast("d", 2000)
    ];
    for (max_nodes, moves) in [
        (json!(2), "b1>d a1>d"),
        (json!("50%"), "b1>d a1>d"),
        (json!("10%"), "a1>d"),
    ] {
        let mut bench = steering(json!({"maxNodes": max_nodes}));
        let report = bench.run(&items);
        assert_eq!(report.story(), moves);
        assert_eq!(closed(&bench), "a b c");
        assert_eq!(report.consolidation.freeable.nodes, 3);
        assert!(pins(&report).ends_with("c:later_cycle d:no_owner"));
    }
}

#[test]
fn a_limit_on_evictions_leaves_no_node_half_empty() {
    let items = cluster![
        nodes("a b c"),
        load("a", &[300, 300]),
        load("b", &[300, 300, 300]),
        ballast("c", 1000)
    ];
    for limit in ["maxNoOfPodsToEvictTotal", "maxNoOfPodsToEvictPerNamespace"] {
        let bench = steering(json!({})).set(limit, 4);
        assert_eq!(bench.evicts(&items), "a1 a2", "{limit}");
    }
    let mut per_node = steering(json!({})).set("maxNoOfPodsToEvictPerNode", 2);
    assert_eq!(pins(&per_node.run(&items)), "b:node_limit c:no_owner");
}

#[test]
fn no_receiver_passes_its_target() {
    let mut items = nodes("a b c d");
    for name in ["a", "b", "c", "d"] {
        items.extend(load(name, &[400, 400, 400]));
    }
    for (target, expected) in [(100, "a b"), (60, "a b"), (59, "a"), (39, "")] {
        let args = json!({"targetThresholds": {"cpu": target}});
        let found = steering(args).run(&items).consolidation;
        assert_eq!(found.emptied.join(" "), expected, "{target}");
    }
}

#[test]
fn anti_affinity_and_spread_still_hold() {
    let items = cluster![
        nodes("a1 a2 a3 b1 b2"),
        replicas("web", "a1 b1", |pod| pod.spread("DoNotSchedule")),
        replicas("broker", "a2 a3 b2", |pod| pod.avoids("broker", HOST)),
    ];
    let report = steering(json!({})).run(&items);
    assert_eq!(report.consolidation.emptied, ["a1", "a2"]);
    assert_eq!(report.story(), "broker-1>b1 web-1>a3");
}

/// The scheduler would put the 1500m pod in the 2000m gap, and one of 1000m would find no room.
#[test]
fn a_pod_is_pinned_where_spreading_would_waste_a_gap() {
    let items = cluster![
        nodes("a tight wide"),
        load("a", &[1500, 1000, 1000]),
        ballast("tight", 2500),
        ballast("wide", 2000),
    ];
    let mut bench = steering(json!({}));
    assert_eq!(
        bench.run(&items).planned(),
        "a1 evict tight past wide, a2 evict wide, a3 evict wide"
    );
    assert!(bench.batches[0].is_ordered);
}

#[test]
fn moves_are_ordered_if_a_small_pod_could_take_a_large_ones_room() {
    let items = cluster![
        nodes("a b c"),
        load("a", &[500, 2000]),
        ballast("b", 2000),
        ballast("c", 3000),
    ];
    let mut bench = steering(json!({}));
    assert_eq!(bench.run(&items).story(), "a2>b a1>c");
    assert!(bench.batches[0].is_ordered);
}

/// Largest first and smallest first both work. If the 150m pods came between those of 500m, each
/// node could end with 250m free, and the last 500m pod with no place.
#[test]
fn moves_are_ordered_if_a_mixed_order_could_leave_only_gaps() {
    let mut items = cluster![nodes("a b c d e f g h")];
    for source in ["a", "b", "c", "d"] {
        items.extend(load(source, &[600, 600, 500, 500, 150, 150]));
    }
    for receiver in ["e", "f", "g", "h"] {
        items.extend(cluster![ballast(receiver, 1250)]);
    }
    let gpu_pod = pod("train-1", "gpu")
        .set("spec nodeSelector", json!({HOST: "gpu"}))
        .set("spec tolerations", json!([{"operator": "Exists"}]));
    let with_other_pool = cluster![items.clone(), node("gpu").taint("NoSchedule"), gpu_pod];
    for items in [items, with_other_pool] {
        let mut bench = steering(json!({}));
        let report = bench.run(&items);
        assert_eq!(report.consolidation.emptied, ["a", "b", "c", "d"]);
        assert!(bench.batches[0].is_ordered);
    }
}

#[test]
fn it_waits_for_a_pending_pod_that_could_use_the_room() {
    let running = cluster![nodes("a b"), load("a", &[1000]), load("b", &[500, 500])];
    let pending = |size| pod("new", "").cpu(size).unschedulable();
    for (name, waiting, expected) in [
        ("it needs a whole node", pending(3500), ""),
        ("no node is large enough", pending(5000), "a"),
        ("it selects no node", pending(3500).needs_zone("z"), "a"),
    ] {
        let items = cluster![running.clone(), waiting];
        assert_eq!(emptied(steering(json!({})), &items), expected, "{name}");
    }
}

#[test]
fn room_is_left_for_the_pods_of_a_draining_node() {
    let taint = json!([{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]);
    let items = cluster![
        nodes("a b"),
        node("old").set("spec taints", taint),
        load("a", &[1500]),
        load("b", &[1500]),
        load("old", &[2000]),
    ];
    assert_eq!(emptied(steering(json!({})), &items), "");
}

#[test]
fn a_node_that_the_last_cycle_filled_is_not_emptied_again() {
    let items = cluster![
        nodes("a b c"),
        load("a", &[1700, 1700]),
        ballast("b", 2000),
        ballast("c", 2000)
    ];
    assert_eq!(emptied(steering(json!({})), &items), "a");
    let report = steering(json!({})).run(&cluster![items, kept_empty("d")]);
    assert_eq!(pins(&report), "a:just_filled b:no_owner c:no_owner");
}

#[test]
fn no_second_batch_starts_while_one_is_under_way() {
    let items = cluster![
        marked(node("a"), json!("emptying"), 3),
        nodes("b c"),
        load("b", &[500]),
        load("c", &[500])
    ];
    let report = steering(json!({})).run(&items);
    assert_eq!(report.idle, ["pods are still being moved off or past a"]);
}

#[test]
fn without_steering_it_acts_only_if_the_scheduler_packs() {
    let items = cluster![nodes("a b"), load("a", &[300, 300]), load("b", &[2000])];
    let mut bench = Bench::allowing_downtime(json!({"ConsolidateNodes": {}}));
    let spreading = bench.run(&items);
    assert_eq!(spreading.story(), "");
    assert_eq!(pins(&spreading), "a:scheduler_spreads b:no_room");
    assert_eq!(spreading.consolidation.freeable.nodes, 1);

    bench.scheduler = packing_scheduler();
    assert_eq!(bench.run(&items).story(), "a1>b a2>b");
}

#[test]
fn bad_arguments_are_refused_by_name() {
    use crate::strategy::{Gate, Registry};

    for (field, value, complaint) in [
        ("maxNodes", json!(0), "expected a number of nodes from 1"),
        (
            "maxNodes",
            json!("101%"),
            "expected a number of nodes from 1",
        ),
        ("keepEmptyFor", json!("1d"), "is not a duration"),
        ("minNodeAge", json!("-1m"), "is negative"),
        (
            "targetThresholds",
            json!({"cpu": 120}),
            "is not a percentage",
        ),
        ("targetThresholds", json!({"cpus": 80}), "did you mean cpu?"),
    ] {
        let policy = steering(json!({field: value})).policy.0.to_string();
        let read = crate::policy::read(&policy, &Registry::default(), &Gate::default());
        let found = format!("{:?}", read.diagnostics);
        assert!(
            found.contains(field) && found.contains(complaint),
            "{found}"
        );
    }
}

#[test]
fn gpus_are_counted_and_bound_the_nodes() {
    let mut items = Vec::new();
    for name in ["a", "b", "c"] {
        items.push(gpu_node(name, 4));
        items.push(with_gpus(pod(&format!("job{name}"), name), 2));
    }
    let found = steering(json!({})).run(&items).consolidation;
    assert_eq!((found.freed.nodes, found.freed.gpus), (1, 4));
    assert_eq!((found.lower_bound.nodes, found.lower_bound.gpus), (2, 8));
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 24, ..seeded() })]

    #[test]
    fn nodes_are_emptied_wholly_and_never_below_the_bound(
        sizes in proptest::collection::vec(proptest::collection::vec(1_u32..=10, 0..5), 2..7),
    ) {
        let mut items = Vec::new();
        let mut requested = std::collections::HashMap::new();
        let mut pods = std::collections::HashMap::new();
        for (sizes, name) in sizes.iter().zip(["a", "b", "c", "d", "e", "f"]) {
            let sizes: Vec<_> = sizes.iter().map(|size| size * 100).collect();
            items.extend(cluster![node(name), load(name, &sizes)]);
            requested.insert(name.to_owned(), sizes.iter().sum::<u32>());
            pods.extend(sizes.iter().zip(1..).map(|(size, n)| (format!("{name}{n}"), *size)));
        }
        let report = steering(json!({})).run(&items);
        for (pod, to) in &report.moves {
            *requested.get_mut(&pod[..1]).unwrap() -= pods[pod];
            *requested.get_mut(to.as_ref().unwrap()).unwrap() += pods[pod];
            assert!(report.consolidation.emptied.contains(&pod[..1].to_owned()));
        }
        let found = report.consolidation;
        assert!(found.emptied.iter().all(|node| requested[node] == 0));
        assert!(requested.values().all(|millicores| *millicores <= 4000));
        let kept = requested.values().filter(|millicores| **millicores > 0).count();
        assert_eq!(kept, found.in_use.nodes - found.freed.nodes);
        assert!(kept >= found.lower_bound.nodes);
    }
}

/// The ballast keeps `b`, so `a` is the node to free.
fn beside_b(items: Vec<Item>) -> Vec<Item> {
    cluster![nodes("a b"), ballast("b", 1000), items]
}

#[test]
fn redundancy_is_kept_unless_the_policy_gives_it_up() {
    let c = || cluster![node("c"), ballast("c", 1000)];
    let apart = |on| replicas("dns", on, |pod| pod.prefers("podAntiAffinity", "dns"));
    let shy = pod("shy", "b").prefers("podAntiAffinity", "web");
    let spread = replicas("web", "a b c", |pod| pod.spread("ScheduleAnyway"));
    let cases = [
        ("two replicas", replicas("web", "a b", |pod| pod), ""),
        (
            "two of three may share",
            cluster![c(), replicas("web", "a b c", |pod| pod)],
            "a",
        ),
        ("a soft anti-affinity", cluster![c(), apart("a b c")], ""),
        ("with a node to spare", cluster![c(), apart("a b")], "a"),
        (
            "one that does not hold now",
            cluster![c(), apart("a a b b c c")],
            "a",
        ),
        ("another pod's", cluster![pod("web", "a"), shy], ""),
        ("a soft spread", cluster![c(), spread], ""),
    ];
    for (name, items, expected) in cases {
        let items = beside_b(items);
        let report = steering(json!({})).run(&items);
        assert_eq!(report.consolidation.emptied.join(" "), expected, "{name}");
        assert_eq!(
            pins(&report).starts_with("a:would_lose_redundancy"),
            expected.is_empty(),
            "{name}"
        );
        assert_eq!(
            emptied(steering(json!({"keepRedundancy": false})), &items),
            "a",
            "{name}"
        );
    }
}

#[test]
fn virtual_and_control_plane_nodes_are_no_saving() {
    let burst = || {
        node("v")
            .label("type", "virtual-kubelet")
            .set("status allocatable cpu", "10000")
    };
    let onto = cluster![
        nodes("a b"),
        burst(),
        ballast("b", 3000),
        ballast("v", 100),
        pod("web", "a").cpu(2000)
    ];
    assert_eq!(emptied(steering(json!({})), &onto), "");

    let control_plane = node("c").label("node-role.kubernetes.io/control-plane", "");
    let off = cluster![
        node("b"),
        burst(),
        control_plane,
        ballast("b", 100),
        pod("web", "v"),
        pod("dns", "c")
    ];
    let report = steering(json!({})).run(&off);
    assert_eq!(pins(&report), "b:no_owner c:control_plane");
    assert_eq!(report.consolidation.in_use.nodes, 2);
}

#[test]
fn a_pod_that_can_never_be_scheduled_holds_nothing_up() {
    let unbound = object("PersistentVolumeClaim", "lost").set("spec storageClassName", "misspelt");
    let refused = || pod("stuck", "").unschedulable();
    let unowned = pod("stuck", "")
        .set("spec schedulerName", "misspelt")
        .set("status conditions", json!([]));
    let cases = [
        (cluster![refused().mounts("lost"), unbound.clone()], "a"),
        (cluster![refused().mounts("missing"), unbound], "a"),
        (cluster![refused()], "a"),
        (cluster![unowned], "a"),
        (cluster![refused().cpu(3950).joins("nobody", HOST)], "a"),
        (cluster![refused().cpu(3950)], ""),
    ];
    for (number, (pending, expected)) in cases.into_iter().enumerate() {
        let items = beside_b(cluster![pod("small", "a"), pending]);
        assert_eq!(
            emptied(steering(json!({})), &items),
            expected,
            "case {number}"
        );
    }
}
