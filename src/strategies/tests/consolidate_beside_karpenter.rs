use super::{
    consolidate::{load, pins, steering},
    table::*,
};

fn managed(name: &str) -> Item {
    node(name)
        .label("karpenter.sh/nodepool", "main")
        .label("karpenter.sh/initialized", "true")
}

/// It removes only empty nodes, but for `change`.
fn pool(change: Value) -> Item {
    let mut disruption = json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1m", "budgets": [{"nodes": "10%"}]});
    json_patch::merge(&mut disruption, &change);
    Item(
        json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "main"}, "spec": {"disruption": disruption}}),
    )
}

fn drifted(name: &str) -> Vec<Item> {
    let status = json!({"nodeName": name, "conditions": [{"type": "Drifted", "status": "True"}]});
    let claim = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": format!("main-{name}")}, "status": status});
    vec![managed(name), Item(claim)]
}

/// A sole replica under `minAvailable: 1`.
fn guarded(app: &str, on: &str) -> Vec<Item> {
    cluster![
        deployed(app, on, |pod| pod),
        budget(app, 0, 1).set("status expectedPods", 1)
    ]
}

fn surging() -> Bench {
    steering(json!({})).set("moves surge", "Preferred")
}

#[test]
fn empties_no_node_that_its_pool_would_keep() {
    let budget = |budget: Value| pool(json!({"budgets": [budget]}));
    let hour = chrono::Timelike::hour(&chrono::DateTime::from_timestamp_millis(NOW).unwrap());
    let at = |hour: u32| json!({"nodes": "0", "schedule": format!("0 {} * * *", hour % 24), "duration": "1h0m0s"});
    let cases = [
        (cluster![pool(json!({}))], "b"),
        (cluster![budget(json!({"nodes": "0"}))], ""),
        (
            cluster![budget(json!({"nodes": "0%", "reasons": ["Empty"]}))],
            "",
        ),
        (
            cluster![budget(
                json!({"nodes": "0", "reasons": ["Drifted", "Underutilized"]})
            )],
            "b",
        ),
        (cluster![budget(at(hour))], ""),
        (cluster![budget(at(hour + 2))], "b"),
        (
            cluster![budget(
                json!({"nodes": "0", "schedule": "@daily", "duration": "24h"})
            )],
            "",
        ),
        (cluster![pool(json!({"consolidateAfter": "Never"}))], ""),
        (cluster![pool(json!({})).set("spec replicas", 2)], ""),
        (cluster![pool(json!({})), managed("dead").down_for(600)], ""),
    ];
    for (index, (objects, expected)) in cases.into_iter().enumerate() {
        let items = cluster![
            managed("a"),
            managed("b"),
            load("a", &[500, 500]),
            load("b", &[500]),
            objects
        ];
        let report = surging().run(&items);
        assert_eq!(
            report.consolidation.emptied.join(" "),
            expected,
            "case {index}"
        );
        assert_eq!(
            pins(&report).contains("node_pool"),
            expected.is_empty(),
            "case {index}"
        );
    }
}

#[test]
fn surges_only_the_pods_that_hold_up_a_doomed_node() {
    let draining = |key: &str| {
        cluster![
            managed("a").set("spec taints", json!([{"key": key, "effect": "NoSchedule"}])),
            pool(json!({}))
        ]
    };
    let never =
        json!({"budgets": [{"nodes": "0", "reasons": ["Drifted"]}], "consolidateAfter": "Never"});
    let cases = [
        (cluster![drifted("a"), pool(json!({}))], "vault-1>new"),
        (draining("karpenter.sh/disrupted"), "vault-1>new"),
        (draining("ToBeDeletedByClusterAutoscaler"), "vault-1>new"),
        (cluster![drifted("a"), pool(never)], ""),
        (
            cluster![
                drifted("a"),
                pool(json!({})),
                pod("job", "a").marked("karpenter.sh/do-not-disrupt", "true")
            ],
            "",
        ),
    ];
    for (index, (objects, expected)) in cases.into_iter().enumerate() {
        let items = cluster![
            objects,
            managed("new"),
            guarded("vault", "a"),
            load("a", &[500])
        ];
        assert_eq!(surging().run(&items).story(), expected, "case {index}");
    }
}

#[test]
fn a_holdup_goes_to_a_drifted_node_only_if_that_is_held_up_anyway() {
    let both = cluster![
        drifted("a"),
        drifted("b"),
        pool(json!({})),
        guarded("vault", "a")
    ];
    assert_eq!(
        surging()
            .run(&cluster![both.clone(), load("b", &[500])])
            .evicted(),
        ""
    );
    assert_eq!(
        surging().run(&cluster![both, guarded("safe", "b")]).story(),
        "vault-1>b"
    );
}

#[test]
fn no_holdup_leaves_a_drifted_node_unless_all_can() {
    let ledger = with(
        guarded("ledger", "a"),
        "Deployment",
        "spec strategy type",
        json!("Recreate"),
    );
    let items = cluster![
        drifted("a"),
        managed("new"),
        pool(json!({})),
        guarded("vault", "a"),
        ledger
    ];
    let report = surging().run(&items);
    assert_eq!(report.evicted(), "");
    assert_eq!(report.kept[0].0, "ledger-1");
}

#[test]
fn says_when_an_autoscaler_consolidates_too() {
    let eager = json!({"consolidationPolicy": "WhenEmptyOrUnderutilized"});
    let taint =
        json!([{"key": "DeletionCandidateOfClusterAutoscaler", "effect": "PreferNoSchedule"}]);
    let unneeded = node("c").set("spec taints", taint);
    let cases = [
        (
            cluster![pool(eager.clone())],
            "Karpenter is consolidating too",
        ),
        (
            cluster![pool(eager).set(
                "spec disruption budgets",
                json!([{"nodes": "0", "reasons": ["Underutilized"]}])
            )],
            "",
        ),
        (cluster![pool(json!({}))], ""),
        (
            cluster![unneeded.clone(), load("c", &[500])],
            "Cluster Autoscaler is consolidating too",
        ),
        (cluster![unneeded], ""),
    ];
    for (objects, expected) in cases {
        let problems = surging()
            .run(&cluster![managed("a"), managed("b"), objects])
            .problems
            .concat();
        assert!(
            problems.contains(expected) && problems.is_empty() == expected.is_empty(),
            "{problems}"
        );
    }
}

#[test]
fn a_holdup_heeds_the_rules_of_any_other_move() {
    let doomed = cluster![drifted("a"), pool(json!({}))];
    let beside = |objects: Vec<Item>| cluster![doomed.clone(), objects];

    let sole = beside(cluster![guarded("vault", "a"), managed("new")]);
    let mut excluding = steering(json!({"evictableNamespaces": {"exclude": ["shop"]}}))
        .set("moves surge", "Preferred");
    assert_eq!(excluding.run(&sole).evicted(), "");

    let virtual_only = beside(cluster![
        guarded("vault", "a"),
        node("b").label("type", "virtual-kubelet")
    ]);
    assert_eq!(surging().run(&virtual_only).evicted(), "");

    let pair = cluster![
        deployed("web", "a b", |pod| pod),
        budget("web", 0, 2).set("status expectedPods", 2),
        managed("b")
    ];
    assert_eq!(surging().run(&beside(pair.clone())).evicted(), "");
    assert_eq!(
        surging()
            .run(&beside(cluster![pair, managed("new")]))
            .story(),
        "web-1>new"
    );
}
