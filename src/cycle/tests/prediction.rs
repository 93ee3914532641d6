//! A pod goes only if its move helps.

use serde_json::{Value, json};

use super::{everything, taints, unpaced};
use crate::testing::*;

fn story(plugins: Value, items: &[Item]) -> String {
    unpaced(plugins).run(items).story()
}

fn retiring() -> Item {
    node("old").taint("NoSchedule")
}

fn spreading() -> Value {
    json!({"LowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 60}}})
}

#[test]
fn two_evictions_never_count_on_the_same_room() {
    let big = |pod: Item| pod.cpu(2500);
    assert_eq!(
        story(
            taints(),
            &cluster![retiring(), node("a"), replicas("web", "old old", big)]
        ),
        "web-1>a web-2:fits_nowhere"
    );
    assert_eq!(
        story(
            taints(),
            &cluster![
                retiring(),
                node("a"),
                big(pod("web", "old")),
                big(pod("waiting", ""))
            ]
        ),
        "web:fits_nowhere"
    );
    let returning = big(pod("db-0", "old"))
        .owned_by("StatefulSet")
        .terminating();
    assert_eq!(
        story(
            taints(),
            &cluster![retiring(), node("a"), returning, big(pod("web", "old"))]
        ),
        "db-0:terminating web:room_promised"
    );
}

#[test]
fn a_tie_with_a_bad_node_is_taken_only_at_one_in_ten() {
    let rule = json!({"RemovePodsViolatingNodeTaints": {"includePreferNoSchedule": true}});
    let evicts = |good: usize| {
        let good = Vec::from_iter((0..good).map(|n| node(&format!("a{n}"))));
        let mut bench = Bench::allowing_downtime(rule.clone());
        bench.scheduler =
            scheduler(json!({"plugins": {"score": {"disabled": [{"name": "TaintToleration"}]}}}));
        bench.evicts(&cluster![
            retiring(),
            node("a").taint("PreferNoSchedule"),
            good,
            pod("web", "old")
        ])
    };
    assert_eq!([evicts(8), evicts(9)], ["", "web"]);
}

#[test]
fn a_deployments_pod_holds_its_place_but_a_stateful_sets_does_not() {
    let web = || pod("web", "a").cpu(2500).likes_zone("a");
    let items = |web: Item| cluster![nodes("a b"), ballast("a", 100), web];
    let rule = || json!({"LowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 63}}});
    assert_eq!(story(rule(), &items(web())), "web>b ballast-a:no_owner");
    assert_eq!(
        story(rule(), &items(web().owned_by("StatefulSet"))),
        "ballast-a:no_owner web:would_come_back"
    );
    assert_eq!(
        Bench::allowing_downtime(rule())
            .set("gracePeriodSeconds", 0)
            .evicts(&items(web())),
        ""
    );
}

#[test]
fn when_one_pods_move_will_not_help_the_next_is_tried() {
    let items = cluster![
        nodes("a b"),
        pod("empty", "a").cpu(0),
        pod("huge", "a").cpu(2500),
        pod("pinned", "a").cpu(200).needs_zone("a"),
        pod("port", "a").cpu(200).host_port(80),
        pod("small", "a").cpu(600),
        pod("rival", "b").host_port(80),
    ];
    let expected = "small>b empty:no_better huge:would_be_evicted_again pinned:would_come_back port:would_come_back";
    assert_eq!(story(spreading(), &items), expected);
}

#[test]
fn a_pod_is_not_moved_to_where_another_strategy_would_evict_it() {
    let items = cluster![
        nodes("a b"),
        replicas("web", "a a a a", |pod| pod.cpu(1000).likes_zone("a"))
    ];
    assert_eq!(
        Bench::allowing_downtime(spreading()).evicts(&items),
        "web-1 web-2"
    );
    let both = Item(spreading())
        .set(
            "RemovePodsViolatingNodeAffinity nodeAffinityType",
            json!([PREFERRED]),
        )
        .0;
    assert_eq!(
        Bench::allowing_downtime(both).run(&items).summary.kept,
        [("would_be_evicted_again".into(), 4)].into()
    );
}

#[test]
fn a_strategy_with_nowhere_better_to_send_a_pod_does_not_block_its_move() {
    let items = cluster![
        retiring(),
        nodes("a b"),
        ballast("a", 2400),
        pod("web", "old").needs_zone("a")
    ];
    assert_eq!(
        Bench::allowing_downtime(
            Item(spreading())
                .set("RemovePodsViolatingNodeTaints", json!({}))
                .0
        )
        .evicts(&items),
        "web"
    );
}

#[test]
fn spread_and_duplicates_stop_at_what_can_be_reached() {
    let closed = || node("c").set("spec unschedulable", true);
    let soft = cluster![
        nodes("a b"),
        closed(),
        replicas("web", "a a a a", |pod| pod.spread("ScheduleAnyway"))
    ];
    assert_eq!(
        Bench::allowing_downtime(json!({"RemovePodsViolatingTopologySpreadConstraint": {"constraints": ["ScheduleAnyway"]}}))
            .evicts(&soft),
        "web-1 web-2"
    );
    let stacked = cluster![
        nodes("a b"),
        closed(),
        replicas("web", "a a a a a a", |pod| pod)
    ];
    assert_eq!(
        Bench::allowing_downtime(json!({"RemoveDuplicates": {}})).evicts(&stacked),
        "web-1 web-2 web-3"
    );
}

#[test]
fn packing_empties_a_node_wholly_or_not_at_all() {
    let rule = || json!({"HighNodeUtilization": {"thresholds": {"cpu": 25}}});
    let items = cluster![
        nodes("a b c"),
        ballast("a", 2000),
        pod("api", "b"),
        pod("db", "b"),
        pod("web", "c"),
        pod("agent", "b").owned_by("DaemonSet"),
        pod("pinned", "c").needs_zone("c"),
    ];
    let mut packs = Bench::allowing_downtime(rule());
    packs.scheduler = packing_scheduler();
    let report = packs.run(&items);
    assert_eq!(
        (report.story().as_str(), report.problems.len()),
        ("api>a db>a pinned:would_come_back web:cannot_empty_node", 0)
    );
    let spreads = Bench::allowing_downtime(rule()).run(&items);
    assert!(spreads.moves.is_empty() && spreads.problems[0].contains("--scheduler-config"));
}

#[test]
fn pods_that_fit_nowhere_go_only_when_asked_and_one_of_a_workload_at_a_time() {
    let items = cluster![
        retiring(),
        node("a"),
        replicas("web", "old old", |pod| pod.cpu(5000))
    ];
    assert_eq!(
        story(taints(), &items),
        "web-1:fits_nowhere web-2:fits_nowhere"
    );
    let allowed = || unpaced(taints()).set("evictWhenNoNodeFits", true);
    assert_eq!(
        allowed().run(&items).story(),
        "web-1> web-2:replica_pending"
    );
    assert_eq!(
        allowed().evicts(&cluster![items.clone(), pod("web-3", "").cpu(5000)]),
        ""
    );
    assert_eq!(
        Bench::allowing_downtime(Item(taints()).set("DefaultEvictor nodeFit", false).0)
            .evicts(&items),
        "web-1"
    );
}

#[test]
fn strategies_that_only_restart_pods_are_not_held_back() {
    assert_eq!(
        story(
            everything(),
            &cluster![
                nodes("a b"),
                pod("huge", "a").cpu(5000),
                pod("pinned", "b").needs_zone("b")
            ]
        ),
        "huge> pinned>b"
    );
}

#[test]
fn what_cannot_be_predicted_stays() {
    let refused = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
    let items = cluster![
        retiring(),
        node("a"),
        zonal_claim("near", "a"),
        zonal_claim("far", "o"),
        Vec::from(["near", "far", "unseen"].map(|name| pod(name, "old").mounts(name))),
        pod("device", "old").set("spec resourceClaims", json!([{"name": "gpu"}])),
        pod("web-1", "old"),
        pod("web-2", "").set("status conditions", refused),
    ];
    assert_eq!(
        story(taints(), &items),
        "near>a device:unmodelled_devices far:fits_nowhere unseen:unseen_volume web-1:replica_pending"
    );
}

#[test]
fn a_pod_of_an_unknown_scheduler_gets_the_filters_only() {
    let foreign = |name, zone| {
        pod(name, "a")
            .cpu(1000)
            .likes_zone("a")
            .needs_zone(zone)
            .set("spec schedulerName", "other")
    };
    assert_eq!(
        Bench::allowing_downtime(spreading()).evicts(&cluster![
            nodes("a b"),
            foreign("bound", "a"),
            foreign("free", "b"),
            ballast("a", 1000)
        ]),
        "free"
    );
}

#[test]
fn a_daemon_set_pod_goes_only_from_a_node_that_no_longer_suits_it() {
    let rule = json!({"DefaultEvictor": {"evictDaemonSetPods": true}, "RemovePodsViolatingNodeTaints": {"includePreferNoSchedule": true}});
    let items = cluster![
        retiring(),
        node("a").taint("PreferNoSchedule"),
        replicas("agent", "old a", |pod| pod.owned_by("DaemonSet"))
    ];
    assert_eq!(story(rule, &items), "agent-1> agent-2:would_come_back");
}

#[test]
fn a_pod_that_waits_for_room_gets_it_first() {
    let items = cluster![
        retiring(),
        nodes("a b"),
        ballast("b", 2000),
        pod("gateway", "a").cpu(2000).needs_zone("b"),
        pod("web", "old").cpu(3000),
        pod("waiting", "").cpu(3000),
    ];
    let rule = json!({"RemovePodsViolatingNodeAffinity": {"nodeAffinityType": [REQUIRED]}, "RemovePodsViolatingNodeTaints": {}});
    assert_eq!(story(rule, &items), "gateway>b web:fits_nowhere");
}

#[test]
fn nothing_counts_on_the_place_of_a_pod_that_is_stuck_or_slow_to_go() {
    for (minutes_left, expected) in [(1, "web"), (-60, ""), (60, "")] {
        let leaving = pod("rival", "a")
            .host_port(80)
            .set("metadata deletionTimestamp", ago(-minutes_left));
        let items = cluster![
            retiring(),
            node("a"),
            leaving,
            pod("web", "old").host_port(80)
        ];
        assert_eq!(
            Bench::allowing_downtime(taints()).evicts(&items),
            expected,
            "{minutes_left}"
        );
    }
}

#[test]
fn a_move_must_not_depend_on_how_an_earlier_tie_was_broken() {
    for zone in ["a", "b", "c", "d", "e", "f"] {
        let picky = pod("picky", "old").cpu(2600).needs_zone(zone);
        let mut bench = Bench::allowing_downtime(
            json!({"PodLifeTime": {"maxPodLifeTimeSeconds": 1, "ownerKinds": {"include": ["Job"]}}, "RemovePodsViolatingNodeTaints": {}}),
        );
        let items = cluster![
            retiring(),
            nodes("a b c d e f"),
            pod("any", "old").cpu(1500).owned_by("Job"),
            picky
        ];
        assert_eq!(bench.run(&items).evicted(), "any", "zone {zone}");
    }
}

#[test]
fn a_pod_leaves_a_tainted_node_if_the_strategy_that_dislikes_its_landing_could_not_move_it() {
    let items = cluster![
        retiring(),
        nodes("a b"),
        replicas("web", "old a", |pod| pod.likes_zone("a"))
    ];
    assert_eq!(
        Bench::allowing_downtime(Item(taints()).set("RemoveDuplicates", json!({})).0)
            .evicts(&items),
        "web-1"
    );
}

#[test]
fn among_many_tied_landings_a_veto_still_counts_only_if_a_second_move_would_follow() {
    let rule = || {
        Item(spreading())
            .set("RemovePodsViolatingNodeTaints", json!({}))
            .0
    };
    let busy = Vec::from_iter(
        (10..40).flat_map(|n| [node(&format!("a{n}")), ballast(&format!("a{n}"), 2400)]),
    );
    // The replacement comes while b is full, and a second move would find it empty.
    let emptying = cluster![node("b"), pod("leaving", "b").cpu(4000).terminating()];
    let evicts = |web: Item| {
        Bench::allowing_downtime(rule()).evicts(&cluster![
            retiring(),
            busy.clone(),
            emptying.clone(),
            web
        ])
    };
    assert_eq!(
        [
            evicts(pod("web", "old")),
            evicts(pod("web", "old").likes_zone("a"))
        ],
        ["", "web"]
    );
}

#[test]
fn a_tied_landing_in_another_zone_does_not_lift_the_veto_for_the_rest() {
    // From zone a, the pod would itself bar the way to a-free while it terminates.
    for odd_one in ["a0", "z0"] {
        let names = (10..39).map(|n| format!("c{n}"));
        let busy = Vec::from_iter(names.flat_map(|name| [node(&name), ballast(&name, 2400)]));
        let items = cluster![
            retiring(),
            node(odd_one).set(&format!("metadata labels {ZONE}"), "a"),
            ballast(odd_one, 2400),
            busy,
            node("a-free"),
            pod("leaving", "a-free").cpu(4000).terminating(),
            pod("web", "old").avoids("web", ZONE),
        ];
        let rule = Item(spreading())
            .set("RemovePodsViolatingNodeTaints", json!({}))
            .0;
        assert_eq!(
            Bench::allowing_downtime(rule).evicts(&items),
            "",
            "{odd_one}"
        );
    }
}

#[test]
fn pods_move_in_the_order_that_lets_the_most_of_them() {
    let sized = |sizes: &[u32]| {
        Vec::from_iter(
            sizes
                .iter()
                .zip('p'..)
                .map(|(size, name)| pod(&name.to_string(), "old").cpu(*size)),
        )
    };
    let room = || cluster![retiring(), nodes("a b"), ballast("a", 2000)];
    assert_eq!(
        Bench::allowing_downtime(taints()).evicts(&cluster![
            room(),
            ballast("b", 3000),
            sized(&[1000, 2000])
        ]),
        "p q"
    );
    assert_eq!(
        Bench::allowing_downtime(taints()).evicts(&cluster![
            room(),
            ballast("b", 4000),
            sized(&[2000, 1000, 1000])
        ]),
        "q r"
    );
}

#[test]
fn the_pod_that_best_fits_the_excess_leaves_an_overused_node() {
    let items = cluster![
        nodes("a b"),
        pod("large", "a").cpu(1800),
        pod("enough", "a").cpu(900),
        pod("bit", "a").cpu(400)
    ];
    assert_eq!(
        Bench::allowing_downtime(spreading()).evicts(&items),
        "enough"
    );
}

#[test]
fn spread_takes_from_the_domains_that_can_give_to_those_that_can_take() {
    let rule = || json!({"RemovePodsViolatingTopologySpreadConstraint": {"constraints": ["ScheduleAnyway"]}});
    let soft = |on| replicas("web", on, |pod| pod.spread("ScheduleAnyway"));
    let dead_zone = cluster![
        nodes("a b"),
        node("c").taint("NoSchedule"),
        soft("a a a a a a b b b")
    ];
    assert_eq!(Bench::allowing_downtime(rule()).evicts(&dead_zone), "web-1");
    let mut protected = cluster![soft("b b b a a a c"), nodes("a b c")];
    for pod in &mut protected[..3] {
        *pod = pod.clone().set("spec volumes", json!([{"emptyDir": {}}]));
    }
    assert_eq!(
        [
            Bench::allowing_downtime(rule()).evicts(&protected),
            Bench::unpredicted(rule()).evicts(&protected)
        ],
        ["web-4"; 2]
    );
}

#[test]
fn packing_merges_idle_nodes_and_respects_a_budget_that_allows_nothing() {
    let evicts = |items: Vec<Item>| {
        let mut bench =
            Bench::allowing_downtime(json!({"HighNodeUtilization": {"thresholds": {"cpu": 25}}}));
        bench.scheduler = packing_scheduler();
        bench.evicts(&cluster![nodes("a b c"), items])
    };
    assert_eq!(
        evicts(cluster![
            ballast("a", 3900),
            pod("large", "b").cpu(600),
            pod("small", "c").cpu(200)
        ]),
        "small"
    );
    assert_eq!(
        evicts(cluster![
            ballast("a", 2000),
            pod("api", "b"),
            pod("db", "b"),
            budget("db", 0, 1)
        ]),
        ""
    );
}

#[test]
fn a_pod_does_not_chase_one_that_avoids_it() {
    let star = pod("star", "b").prefers("podAntiAffinity", "fan");
    let items = cluster![
        nodes("a b c"),
        pod("fan", "a").prefers("podAffinity", "star"),
        star,
        ballast("a", 900),
        ballast("c", 900)
    ];
    assert_eq!(
        story(json!({"RemovePodsViolatingInterPodAffinity": {}}), &items),
        "fan:no_better"
    );
}
