//! What the ledger carries from one cycle to the next.

use serde_json::json;

use super::{everything, taints, unpaced};
use crate::{
    cycle::{Answer, FollowUp, Ledger, ledger::BackOff},
    testing::*,
};

/// The story of a cycle so many minutes after the first.
fn at(bench: &mut Bench, minutes: i64, items: &[Item]) -> String {
    bench.now = NOW + minutes * MINUTE;
    bench.run(items).story()
}

#[test]
fn a_refused_pod_waits_longer_each_time_even_in_a_new_process() {
    let refusing = |ledger| {
        let mut bench = Bench::unpredicted(everything());
        bench.ledger = ledger;
        bench.answers = [("web", Answer::Refused("no".into()))].into();
        bench
    };
    let items = cluster![nodes("a b"), pod("web", "a")];
    let mut bench = refusing(Ledger::default());
    let mut asked = Vec::new();
    for minute in 0..16 {
        if at(&mut bench, minute, &items) == "web:refused" {
            asked.push(minute);
        }
        bench = refusing(bench.ledger);
    }
    assert_eq!(asked, [0, 1, 3, 7, 15]);
    at(&mut bench, 3000, &nodes("a b"));
    assert_eq!(bench.ledger, Ledger::default());
}

#[test]
fn an_eviction_that_the_watch_has_not_shown_yet_is_neither_repeated_nor_forgotten() {
    let items = cluster![
        node("a").taint("NoSchedule"),
        node("b"),
        replicas("web", "a a", |pod| pod.cpu(3000))
    ];
    let mut bench = unpaced(taints());
    assert_eq!(at(&mut bench, 0, &items), "web-1>b web-2:fits_nowhere");
    assert_eq!(at(&mut bench, 1, &items), "web-2:fits_nowhere");
}

#[test]
fn a_cooldown_lets_one_pod_of_a_workload_go_at_a_time() {
    let mut bench = Bench::unpredicted(everything()).set("workloadBudget cooldown", "10m");
    assert_eq!(
        at(
            &mut bench,
            0,
            &cluster![nodes("a b"), replicas("web", "a a", |pod| pod)]
        ),
        "web-1> web-2:cooldown"
    );
    let later = cluster![nodes("a b"), pod("web-2", "a")];
    assert_eq!(
        [at(&mut bench, 9, &later), at(&mut bench, 10, &later)],
        ["web-2:cooldown", "web-2>"]
    );
}

#[test]
fn a_migration_counts_against_the_limits_until_it_ends() {
    let vm = || pod("vm", "a").annotate("request-evict-only", "");
    let with = |vm: Item| cluster![nodes("a b"), vm, pod("web", "a")];
    let start = || {
        let mut bench = Bench::unpredicted(everything()).set("maxNoOfPodsToEvictTotal", 1);
        bench.answers = [("vm", Answer::Migrating)].into();
        assert_eq!(at(&mut bench, 0, &with(vm())), "vm> web:total_limit");
        bench
    };
    let mut unconfirmed = start();
    let mut confirmed = start();
    assert_eq!(
        at(&mut unconfirmed, 9, &with(vm())),
        "vm:migrating web:total_limit"
    );
    assert_eq!(at(&mut unconfirmed, 10, &with(vm())), "vm> web:total_limit");
    assert_eq!(
        at(
            &mut confirmed,
            30,
            &with(vm().annotate("eviction-in-progress", ""))
        ),
        "vm:migrating web:total_limit"
    );
    assert_eq!(
        at(
            &mut confirmed,
            31,
            &with(vm().set("status phase", "Succeeded"))
        ),
        "vm> web:total_limit"
    );
}

#[test]
fn each_move_is_followed_to_its_replacement() {
    let around = |pod: Item| {
        cluster![
            node("a").taint("NoSchedule"),
            node("b"),
            node("c").taint("NoSchedule"),
            pod
        ]
    };
    let cases = [
        (pod("web-2", "b"), 1, Some(FollowUp::Helped), false),
        (pod("web-2", "a"), 1, Some(FollowUp::CameBack), true),
        (pod("web-2", "c"), 1, Some(FollowUp::CameBack), true),
        (pod("web-2", ""), 1, None, false),
        (pod("web-2", ""), 2, Some(FollowUp::Pending), true),
        (pod("other", "b"), 60, Some(FollowUp::Unknown), false),
    ];
    for (replacement, minutes, result, backed_off) in cases {
        let mut bench = Bench::new(taints());
        assert_eq!(at(&mut bench, 0, &around(pod("web-1", "a"))), "web-1>b");
        bench.now += minutes * MINUTE;
        assert_eq!(
            bench.run(&around(replacement)).followed,
            Vec::from_iter(result)
        );
        assert_eq!(!bench.ledger.back_offs.is_empty(), backed_off, "{result:?}");
    }
}

#[test]
fn a_wrong_model_cannot_loop() {
    let mut bench = Bench::new(taints());
    let mut evicted_at = Vec::new();
    for minute in 0..100 {
        let comes_back = pod(&format!("web-{}", evicted_at.len()), "a");
        let story = at(
            &mut bench,
            minute,
            &cluster![node("a").taint("NoSchedule"), node("b"), comes_back],
        );
        evicted_at.extend((!story.ends_with("backed_off")).then_some(minute));
    }
    assert_eq!(evicted_at, [0, 11, 32, 73]);
}

#[test]
fn merging_keeps_both_writers_changes() {
    let ledger = |entries: &[(&str, i64)]| {
        let refusals = entries.iter().map(|(uid, until)| {
            (
                uid.to_string(),
                BackOff {
                    until: *until,
                    count: 1,
                },
            )
        });
        Ledger {
            refusals: refusals.collect(),
            ..serde_json::from_value(json!({})).unwrap()
        }
    };
    let base = ledger(&[
        ("we drop", 1),
        ("they drop", 1),
        ("both change", 1),
        ("they change", 5),
    ]);
    let mut ours = ledger(&[
        ("they drop", 1),
        ("both change", 3),
        ("they change", 5),
        ("ours", 1),
    ]);
    ours.merge(
        &base,
        &ledger(&[
            ("we drop", 1),
            ("both change", 2),
            ("they change", 4),
            ("theirs", 1),
        ]),
    );
    assert_eq!(
        ours,
        ledger(&[
            ("both change", 3),
            ("they change", 4),
            ("ours", 1),
            ("theirs", 1)
        ])
    );
}

#[test]
fn a_move_is_forgotten_even_if_no_cycle_looks_for_its_replacement() {
    let items = cluster![node("a").taint("NoSchedule"), node("b"), pod("web", "a")];
    let mut first = Bench::new(taints());
    first.run(&items);
    for mut later in [
        Bench::new(taints()).set("paused", true),
        Bench::unpredicted(taints()),
    ] {
        later.ledger = first.ledger.clone();
        at(&mut later, 59, &nodes("a b"));
        assert_eq!(later.ledger.followed.len(), 1);
        at(&mut later, 60, &nodes("a b"));
        assert!(later.ledger.followed.is_empty());
    }
}
