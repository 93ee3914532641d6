//! What comes in an evicted pod's place, and when.

use serde_json::json;

use super::taints;
use crate::testing::*;

#[test]
fn no_replacement_is_left_waiting_for_a_slow_pod_that_bars_it() {
    let items = |seconds: u32| {
        let pod = pod("web", "a1")
            .avoids("web", ZONE)
            .set("spec terminationGracePeriodSeconds", seconds);
        cluster![node("a1").taint("NoSchedule"), node("a2"), pod]
    };
    let under =
        |seconds: u32| Bench::allowing_downtime(taints()).set("gracePeriodSeconds", seconds);
    assert_eq!(
        Bench::allowing_downtime(taints()).evicts(&items(300)),
        "web"
    );
    assert_eq!(Bench::allowing_downtime(taints()).evicts(&items(301)), "");
    assert_eq!(under(3600).evicts(&items(30)), "");
    assert_eq!(under(30).evicts(&items(3600)), "web");
}

#[test]
fn a_pod_with_no_owner_has_no_replacement() {
    let bare = pod("bare", "a")
        .cpu(1500)
        .set("metadata ownerReferences", json!([]))
        .annotate("evict", "true");
    let items = cluster![
        node("a").taint("NoSchedule"),
        node("b"),
        ballast("b", 2000),
        bare,
        pod("web", "a").cpu(1500)
    ];
    assert_eq!(
        Bench::allowing_downtime(taints()).run(&items).story(),
        "bare> web>b"
    );
}

#[test]
fn a_jobs_replacement_may_find_the_old_pod_gone() {
    let rule = json!({
        "DefaultEvictor": {"podProtections": {"defaultDisabled": ["JobPods"]}},
        "LowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 63}},
    });
    let story = |kind| {
        let pod = pod("work", "a").cpu(2500).likes_zone("a").owned_by(kind);
        Bench::allowing_downtime(rule.clone())
            .run(&cluster![nodes("a b"), ballast("a", 100), pod])
            .story()
    };
    assert_eq!(story("ReplicaSet"), "work>b ballast-a:no_owner");
    assert_eq!(story("Job"), "ballast-a:no_owner work:would_come_back");
}
