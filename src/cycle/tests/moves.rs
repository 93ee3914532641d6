//! How a cycle plans moves when the policy has `moves`.

use serde_json::{Value, json};

use super::taints;
use crate::{cycle::Hint, testing::*};

fn retiring(items: Vec<Item>) -> Vec<Item> {
    cluster![
        node("a0").taint("NoSchedule"),
        nodes("a1 b1"),
        ballast("b1", 1000),
        items
    ]
}

fn mail() -> Vec<Item> {
    deployed("mail", "a0", |pod| pod)
}

fn planned(plugins: Value, moves: Value, items: &[Item]) -> String {
    Bench::new(plugins).set("moves", moves).run(items).planned()
}

#[test]
fn a_pod_that_cannot_be_surged_is_evicted_or_kept() {
    let by_hash = Item(
        json!({"kind": "Service", "metadata": {"namespace": "shop", "name": "canary"}, "spec": {"selector": {"pod-template-hash": "v1"}}}),
    );
    let bare_set = Item(
        json!({"kind": "ReplicaSet", "metadata": {"namespace": "shop", "name": "old"}, "spec": {"selector": {"matchLabels": {"app": "mail"}}}}),
    );
    let cases = [
        (
            cluster![pod("mail-1", "a0").owned_by("StatefulSet")],
            "only a Deployment's",
        ),
        (cluster![mail()[0].clone()], "cannot see"),
        (
            with(
                mail(),
                "Deployment",
                "spec strategy type",
                json!("Recreate"),
            ),
            "Recreate",
        ),
        (
            with(
                mail(),
                "Deployment",
                "spec strategy rollingUpdate maxSurge",
                json!("0%"),
            ),
            "maxSurge",
        ),
        (
            cluster![
                deployed("mail", "a0", |pod| pod.mounts("data")),
                zonal_claim("data", "a")
            ],
            "ReadWriteOnce",
        ),
        (cluster![mail(), by_hash], "pod-template-hash"),
        (cluster![mail(), bare_set], "adopt"),
        (
            deployed("mail", "a0", |pod| pod.needs_zone("a").avoids("mail", ZONE)),
            "still there",
        ),
    ];
    for (items, why) in cases {
        let items = retiring(items);
        assert_eq!(
            planned(taints(), json!({"surge": "Preferred"}), &items),
            "mail-1 evict a1",
            "{why}"
        );
        let required = Bench::new(taints())
            .set("moves surge", "Required")
            .run(&items);
        assert_eq!(required.story(), "mail-1:cannot_surge", "{why}");
        assert!(
            required.sentences[0].contains(why),
            "{why}: {:?}",
            required.sentences
        );
    }
    assert_eq!(
        planned(taints(), json!({"surge": "Required"}), &retiring(mail())),
        "mail-1 surge a1"
    );
}

#[test]
fn a_surge_passes_a_tight_budget_but_not_one_that_says_never() {
    let tight = || budget("mail", 0, 1).set("status expectedPods", 1);
    let story = |budget: Item| {
        let mut bench = Bench::new(taints()).set("moves surge", "Preferred");
        bench.run(&retiring(cluster![mail(), budget])).story()
    };
    assert_eq!(story(tight()), "mail-1>a1");
    assert_eq!(story(tight().set("spec maxUnavailable", 0)), "mail-1:pdb");
    assert_eq!(
        story(tight().set("spec minAvailable", "100%")),
        "mail-1:pdb"
    );
    assert_eq!(story(tight().set("status desiredHealthy", 2)), "mail-1:pdb");
}

#[test]
fn a_released_pod_counts_in_its_spread_constraint_unless_that_goes_by_the_hash() {
    let plan = |keys: Value| {
        let spread = |pod: Item| {
            pod.spread("DoNotSchedule").set(
                "spec topologySpreadConstraints 0 matchLabelKeys",
                keys.clone(),
            )
        };
        let items = cluster![
            node("a0").taint("NoSchedule"),
            nodes("a1 b1"),
            ballast("b1", 3950),
            deployed("mail", "a0", spread)
        ];
        planned(taints(), json!({"surge": "Preferred"}), &items)
    };
    assert_eq!(plan(json!([])), "mail-1 evict a1");
    assert_eq!(plan(json!(["pod-template-hash"])), "mail-1 surge a1");
}

#[test]
fn a_move_that_only_a_pace_holds_back_is_queued() {
    let web = || retiring(replicas("web", "a0 a0 a0", |pod| pod));
    let queued = || Bench::new(taints()).set("moves", json!({}));
    assert_eq!(queued().evicts(&web()), "web-1 web-2 web-3");
    assert_eq!(
        queued().evicts(&cluster![web(), budget("web", 1, 3)]),
        "web-1 web-2 web-3"
    );
    assert_eq!(
        queued().set("workloadBudget cooldown", "1m").evicts(&web()),
        "web-1 web-2 web-3"
    );
    assert_eq!(
        queued().set("workloadBudget cooldown", "5m").evicts(&web()),
        "web-1"
    );
    assert_eq!(
        queued().set("maxNoOfPodsToEvictTotal", 2).evicts(&web()),
        "web-1 web-2"
    );
    assert!(queued().run(&web()).downtime.is_empty());
}

#[test]
fn a_profile_overrides_the_top_level_field_by_field() {
    let mut bench = Bench::new(taints())
        .set("moves", json!({"surge": "Required", "maxInFlight": 3}))
        .set("profiles 0 moves surge", "Never");
    let report = bench.run(&retiring(mail()));
    assert_eq!(report.planned(), "mail-1 evict a1");
    assert_eq!(bench.batches[0].moves[0].settings.max_in_flight, 3);
}

#[test]
fn moves_need_prediction() {
    let mut bench = Bench::unpredicted(taints()).set("moves surge", "Required");
    assert_eq!(
        bench.run(&retiring(mail())).story(),
        "mail-1:moves_need_prediction"
    );
}

fn duplicates() -> Value {
    json!({"RemoveDuplicates": {}})
}

/// Both replicas prefer their own zone, so the scheduler would put them back.
fn stacked(shape: impl Fn(Item) -> Item) -> Vec<Item> {
    cluster![
        nodes("a b"),
        deployed("web", "a a", |pod| shape(pod.likes_zone("a")))
    ]
}

#[test]
fn steering_is_used_only_where_it_is_needed_and_works() {
    let steered = |items: Vec<Item>| planned(duplicates(), json!({"steer": true}), &items);
    assert_eq!(planned(duplicates(), json!({}), &stacked(|pod| pod)), "");
    assert_eq!(steered(stacked(|pod| pod)), "web-1 evict b past a");
    assert_eq!(
        steered(cluster![nodes("a b"), deployed("web", "a a", |pod| pod)]),
        "web-1 evict b"
    );

    let tolerant = |pod: Item| pod.set("spec tolerations", json!([{"operator": "Exists"}]));
    assert_eq!(steered(stacked(tolerant)), "");
    // Two preferences of 200 points each outweigh the taint's 300.
    assert_eq!(
        steered(cluster![
            stacked(|pod| pod.prefers("podAffinity", "db")),
            pod("db", "a")
        ]),
        ""
    );
}

#[test]
fn steering_taints_no_more_nodes_than_its_cap() {
    let with_decoys = |decoys: usize| {
        let names: Vec<_> = (0..decoys).map(|number| format!("a{number:02}")).collect();
        let mut items = cluster![
            nodes("a b"),
            ballast("a", 3000),
            pod("web", "a").cpu(1000).likes_zone("a")
        ];
        for name in &names {
            items.extend([node(name), ballast(name, 2000)]);
        }
        let rule = json!({"LowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 60}}});
        Bench::allowing_downtime(rule)
            .set("moves steer", true)
            .evicts(&items)
    };
    assert_eq!(with_decoys(20), "web");
    assert_eq!(with_decoys(21), "");
}

#[test]
fn reseats_own_taint_is_no_reason_to_evict_and_no_place_to_go() {
    let own = json!([{"key": "reseat/avoid", "value": "empty", "effect": "PreferNoSchedule"}]);
    let soft = json!({"RemovePodsViolatingNodeTaints": {"includePreferNoSchedule": true}});
    assert_eq!(
        Bench::unpredicted(soft).evicts(&cluster![
            node("a").set("spec taints", own),
            node("b"),
            pod("web", "a")
        ]),
        ""
    );

    let unneeded =
        json!([{"key": "DeletionCandidateOfClusterAutoscaler", "effect": "PreferNoSchedule"}]);
    let items = cluster![
        node("a"),
        node("b").set("spec taints", unneeded),
        replicas("web", "a a", |pod| pod.cpu(2000))
    ];
    assert_eq!(
        Bench::new(duplicates()).run(&items).story(),
        "web-1:destination_closed web-2:destination_closed"
    );
}

#[test]
fn a_plan_can_say_what_moves_would_do() {
    let hints = |plugins: Value, items: Vec<Item>| Bench::new(plugins).run(&items).hints;
    assert_eq!(hints(taints(), retiring(mail())), [Hint::Surge]);
    assert_eq!(
        hints(taints(), retiring(cluster![mail(), budget("mail", 0, 1)])),
        [Hint::Surge]
    );
    assert_eq!(
        hints(taints(), retiring(replicas("web", "a0 a0", |pod| pod))),
        [Hint::Queue]
    );
    assert_eq!(hints(duplicates(), stacked(|pod| pod)), [Hint::Steer; 2]);
    assert_eq!(
        hints(
            taints(),
            retiring(cluster![pod("db", "a0").owned_by("StatefulSet")])
        ),
        []
    );
}

#[test]
fn always_requesting_evictions_does_not_surge_a_pod_past_a_budget_that_allows_none() {
    let never = budget("web", 0, 1).set("spec maxUnavailable", 0);
    let items = cluster![
        node("old").taint("NoSchedule"),
        node("b"),
        deployed("web", "old", |pod| pod),
        never
    ];
    let mut bench = Bench::new(taints())
        .set("alwaysRequestEviction", true)
        .set("moves surge", "Required");
    assert_eq!(bench.run(&items).story(), "web-1:pdb");
}

#[test]
fn a_misspelt_key_under_moves_is_refused() {
    let bench = Bench::new(taints()).set("moves surg", "Required");
    let read = crate::policy::read(
        &bench.policy.0.to_string(),
        &bench.registry,
        &Default::default(),
    );
    assert!(read.policy.is_none());
    assert!(format!("{:?}", read.diagnostics).contains("did you mean surge?"));
}
