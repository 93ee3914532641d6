//! How much of a workload may go at once.

use serde_json::json;

use super::{everything, taints};
use crate::testing::*;

fn retiring(items: Vec<Item>) -> Vec<Item> {
    cluster![node("old").taint("NoSchedule"), node("b"), items]
}

fn web(count: usize) -> Vec<Item> {
    replicas("web", &vec!["old"; count].join(" "), |pod| pod)
}

#[test]
fn moves_leave_half_of_a_workload_available() {
    let starting = || pod("web-9", "b").unready();
    let cases = [
        ("a sole replica goes", web(1), "web-1"),
        ("one of three", web(3), "web-1"),
        ("two of five", web(5), "web-1 web-2"),
        (
            "the last Ready pod waits for its sibling",
            cluster![web(1), starting()],
            "",
        ),
        (
            "one that is down counts",
            cluster![web(3), starting()],
            "web-1",
        ),
        (
            "a pod that is down may always go",
            cluster![web(1), pod("web-9", "old").unready()],
            "web-9",
        ),
        (
            "a disruption budget sets the pace",
            cluster![web(4), budget("web", 3, 4)],
            "web-1 web-2 web-3",
        ),
    ];
    for (name, items, expected) in cases {
        assert_eq!(
            Bench::new(taints()).evicts(&retiring(items)),
            expected,
            "{name}"
        );
    }
}

#[test]
fn half_is_only_the_default_and_only_with_prediction() {
    let benches = [
        Bench::new(taints()).set("workloadBudget maxUnavailable", "100%"),
        Bench::unpredicted(taints()),
        Bench::new(everything()).set("workloadBudget maxUnavailable", "100%"),
    ];
    for bench in benches {
        assert_eq!(bench.evicts(&retiring(web(3))), "web-1 web-2 web-3");
    }
}

#[test]
fn the_last_ready_pod_is_marked_as_downtime() {
    let items = retiring(cluster![
        web(2),
        pod("mail", "old"),
        pod("down", "old").unready()
    ]);
    assert_eq!(Bench::new(taints()).run(&items).downtime, ["mail"]);
    assert_eq!(
        Bench::unpredicted(taints()).run(&items).downtime,
        ["mail", "web-2"]
    );
}

#[test]
fn a_budget_that_can_never_allow_an_eviction_says_so() {
    let says_never = |budget: Item| {
        let report = Bench::new(taints()).run(&retiring(cluster![web(1), budget]));
        assert_eq!(report.story(), "web-1:pdb");
        report.sentences[0].contains("never")
    };
    let spent = || budget("web", 0, 1).set("status expectedPods", 2);
    assert!(!says_never(spent()));
    assert!(says_never(spent().set("spec maxUnavailable", "0%")));
    assert!(says_never(
        budget("web", 0, 1).set("status expectedPods", 1)
    ));
}

#[test]
fn an_unhealthy_pod_goes_under_always_allow() {
    let short = || budget("web", 0, 0).set("status desiredHealthy", 1);
    let evicts = |budget: Item| {
        Bench::unpredicted(everything())
            .evicts(&retiring(cluster![pod("web", "b").unready(), budget]))
    };
    assert_eq!(evicts(short()), "");
    assert_eq!(
        evicts(short().set("spec unhealthyPodEvictionPolicy", "AlwaysAllow")),
        "web"
    );
}

#[test]
fn a_webhook_can_be_sent_the_request_past_the_budget() {
    let items = retiring(cluster![
        pod("vm", "old").annotate("request-evict-only", ""),
        pod("kafka", "old"),
        budget("vm", 0, 1),
        budget("kafka", 0, 1),
    ]);
    assert_eq!(Bench::new(taints()).evicts(&items), "vm");
    assert_eq!(
        Bench::new(taints())
            .set("alwaysRequestEviction", true)
            .evicts(&items),
        "kafka vm"
    );
}

#[test]
fn a_node_is_not_half_emptied_for_any_check() {
    let packing = || {
        let mut bench =
            Bench::allowing_downtime(json!({"HighNodeUtilization": {"thresholds": {"cpu": 25}}}));
        bench.scheduler = packing_scheduler();
        bench
    };
    let items = cluster![
        nodes("a b c"),
        ballast("a", 2000),
        ballast("c", 3700),
        pod("db", "b"),
        replicas("web", "b c c c", |pod| pod)
    ];
    assert_eq!(packing().evicts(&items), "db web-1");
    assert_eq!(
        packing()
            .set("workloadBudget maxUnavailable", "25%")
            .evicts(&items),
        ""
    );
    assert_eq!(
        packing().evicts(&cluster![
            items,
            pod("web-5", "a").unready(),
            pod("web-6", "a").unready(),
            pod("web-7", "a").unready()
        ]),
        ""
    );
}

#[test]
fn clean_up_can_run_on_one_node() {
    let items = cluster![node("a"), pod("web", "a")];
    assert_eq!(Bench::new(everything()).evicts(&items), "");
    assert_eq!(
        Bench::new(everything())
            .set("minReadyNodes", 1)
            .evicts(&items),
        "web"
    );
}
