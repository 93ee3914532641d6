//! A surge harms nobody, and no move breaks a hard rule that held.

use serde_json::{Value, json};

use super::taints;
use crate::testing::*;

fn surging(mode: &str) -> Bench {
    Bench::new(taints()).set("moves surge", mode)
}

fn retiring(items: Vec<Item>) -> Vec<Item> {
    cluster![node("a1").taint("NoSchedule"), node("b1"), items]
}

#[test]
fn a_surge_is_judged_by_the_spread_once_the_pod_has_gone() {
    let gate = deployed("gate", "a1 b1 c1", |pod| pod.spread("DoNotSchedule"));
    let items = retiring(cluster![nodes("a2 c1"), ballast("a2", 3000), gate]);
    assert_eq!(surging("Required").evicts(&items), "");
    assert_eq!(
        surging("Preferred").run(&items).planned(),
        "gate-1 evict a2"
    );
    let steered = surging("Preferred").set("moves steer", true).run(&items);
    assert_eq!(steered.planned(), "gate-1 surge a2 past b1 c1");
}

#[test]
fn an_eviction_does_not_empty_a_zone_beyond_the_skew() {
    let wide = |pod: Item| {
        pod.spread("DoNotSchedule")
            .set("spec topologySpreadConstraints 0 maxSkew", 2)
    };
    let items = retiring(cluster![
        node("c1"),
        replicas("web", "a1 b1 c1 c1 c1", wide)
    ]);
    assert_eq!(
        Bench::new(taints()).run(&items).story(),
        "web-1:would_break_rule"
    );
}

#[test]
fn an_optional_move_does_not_leave_a_follower_behind() {
    let balance =
        json!({"LowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}});
    let items = |follower: Item| {
        cluster![
            nodes("a b"),
            ballast("a", 1500),
            pod("cache", "a").cpu(1000),
            follower
        ]
    };
    let client = || pod("client", "a").set("metadata ownerReferences", json!([]));
    let evicts = |follower| Bench::allowing_downtime(balance.clone()).evicts(&items(follower));
    assert_eq!(evicts(client()), "cache");
    assert_eq!(evicts(client().joins("cache", HOST)), "");
}

#[test]
fn a_pod_waits_for_its_rollout_to_end() {
    let rolling = with(
        deployed("mail", "a1", |pod| pod),
        "Deployment",
        "status replicas",
        json!(2),
    );
    for mode in ["Preferred", "Required"] {
        let report = surging(mode).run(&retiring(rolling.clone()));
        assert_eq!(report.story(), "mail-1:cannot_surge", "{mode}");
    }
}

#[test]
fn no_surge_starts_while_the_workload_is_short_of_ready_pods() {
    let mut web = deployed("web", "a1 b1 b1", |pod| pod);
    web[2] = web[2].clone().unready();
    assert_eq!(
        surging("Preferred").run(&retiring(web)).story(),
        "web-1:short_of_ready_pods"
    );
}

#[test]
fn a_pod_that_a_network_policy_selects_by_its_hash_is_not_surged() {
    let by_hash = |hash: &str| json!({"matchLabels": {"pod-template-hash": hash}});
    let policy = |namespace: &str, spec: Value| {
        object("NetworkPolicy", "rules")
            .set("metadata namespace", namespace)
            .set("spec", spec)
    };
    let cases = [
        (policy("shop", json!({"podSelector": by_hash("v1")})), ""),
        (
            policy("shop", json!({"podSelector": by_hash("v2")})),
            "mail-1",
        ),
        (
            policy(
                "shop",
                json!({"podSelector": {"matchLabels": {"app": "mail"}}}),
            ),
            "mail-1",
        ),
        (
            policy("bank", json!({"podSelector": by_hash("v1")})),
            "mail-1",
        ),
        (
            policy(
                "shop",
                json!({"ingress": [{"from": [{"podSelector": by_hash("v1")}]}]}),
            ),
            "",
        ),
        (
            policy(
                "bank",
                json!({"egress": [{"to": [{"podSelector": by_hash("v1"), "namespaceSelector": {}}]}]}),
            ),
            "",
        ),
    ];
    for (policy, expected) in cases {
        let spec = policy.0.to_string();
        let items = retiring(cluster![deployed("mail", "a1", |pod| pod), policy]);
        assert_eq!(surging("Required").evicts(&items), expected, "{spec}");
    }
}

#[test]
fn finished_pods_fill_a_quota_on_pod_objects() {
    let quota = |key: &str, used: &str| {
        object("ResourceQuota", "pods")
            .set("status", json!({"hard": {key: "3"}, "used": {key: used}}))
    };
    let finished = pod("report", "b1").set("status phase", "Succeeded");
    let planned = |quota| {
        let items = retiring(cluster![
            deployed("web", "a1 b1", |pod| pod),
            finished.clone(),
            quota
        ]);
        surging("Preferred").run(&items).planned()
    };
    assert_eq!(planned(quota("count/pods", "3")), "web-1 evict b1");
    assert_eq!(planned(quota("pods", "2")), "web-1 surge b1");
}

#[test]
fn with_prediction_off_a_preferred_surge_is_a_plain_eviction() {
    let items = retiring(deployed("mail", "a1", |pod| pod));
    let unpredicted = |mode: &str| {
        Bench::unpredicted(taints())
            .set("moves surge", mode)
            .run(&items)
    };
    assert_eq!(unpredicted("Preferred").story(), "mail-1>");
    assert_eq!(
        unpredicted("Required").story(),
        "mail-1:moves_need_prediction"
    );
}
