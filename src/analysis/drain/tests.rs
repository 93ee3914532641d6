use serde_json::json;

use super::{Drain, DrainOptions, DrainPlan};
use crate::{cluster::Snapshot, placement::Scheduler, testing::*};

fn plan_with(options: DrainOptions, items: &[Item]) -> DrainPlan {
    let drain = Drain::new(["a".into()].into(), options, Scheduler::default());
    let snapshot = Snapshot::new(&contents(items).store);
    drain.plan(&snapshot, NOW).unwrap()
}

fn forced() -> DrainOptions {
    DrainOptions {
        force: true,
        ..DrainOptions::default()
    }
}

/// `pod method node` for each move, then what waits, and what blocks.
fn story(plan: &DrainPlan) -> String {
    let mut parts = Vec::new();
    for planned in &plan.moves {
        let to = planned.lands_on.as_deref().unwrap_or("-");
        parts.push(format!("{} {} {to}", planned.pod.pod, planned.how.method));
    }
    parts.extend(
        plan.waits
            .iter()
            .map(|wait| format!("{} waits: {}", wait.pod.pod, wait.reason)),
    );
    parts.extend(
        plan.awaited
            .iter()
            .map(|pod| format!("{} is awaited", pod.pod)),
    );
    parts.extend(
        plan.blockers
            .iter()
            .map(|blocker| format!("{} blocks: {}", blocker.pod.pod, blocker.reason)),
    );
    parts.join(", ")
}

fn drained(items: &[Item]) -> String {
    story(&plan_with(DrainOptions::default(), items))
}

#[test]
fn a_budget_is_a_wait_and_no_blocker() {
    let never = budget("db", 0, 1).set("status expectedPods", 1);
    let items = cluster![nodes("a b"), pod("db-0", "a"), never];
    assert_eq!(drained(&items), "db-0 evict b, db-0 waits: pdb");
    let plan = plan_with(DrainOptions::default(), &items);
    assert!(plan.waits[0].until.starts_with("its owner must lift it"));
}

#[test]
fn a_pod_with_no_room_blocks_unless_forced() {
    let items = cluster![
        nodes("a b"),
        deployed("web", "a", |pod| pod.cpu(3000)),
        pod("db-0", "a").cpu(1000),
        ballast("b", 3500)
    ];
    assert_eq!(
        drained(&items),
        "db-0 blocks: fits_nowhere, web-1 blocks: fits_nowhere"
    );
    assert_eq!(
        story(&plan_with(forced(), &items)),
        "web-1 surge -, db-0 evict -"
    );
}

#[test]
fn a_pod_that_would_come_back_holds_up_no_other() {
    let tolerant = pod("agent-1", "a").set("spec tolerations", json!([{"operator": "Exists"}]));
    let items = cluster![
        nodes("a b"),
        tolerant,
        pod("web-1", "a"),
        ballast("b", 2500)
    ];
    assert_eq!(drained(&items), "agent-1 evict -, web-1 evict b");
}

#[test]
fn a_job_blocks_unless_it_is_waited_for() {
    let items = cluster![nodes("a b"), pod("report-1", "a").owned_by("Job")];
    assert_eq!(
        drained(&items),
        "report-1 evict b, report-1 blocks: job_pod"
    );
    let patient = DrainOptions {
        wait_for_jobs: true,
        ..forced()
    };
    assert_eq!(story(&plan_with(patient, &items)), "report-1 is awaited");
}

#[test]
fn pods_that_the_flags_leave_out_are_ignored() {
    let stuck = pod("web-2", "a").set("metadata deletionTimestamp", ago(10));
    let items = cluster![nodes("a b"), pod("web-1", "a"), stuck, ballast("a", 100)];
    let options = DrainOptions {
        pod_selector: "app=web".parse().unwrap(),
        skip_deleted_after: Some(std::time::Duration::from_secs(60)),
        ..DrainOptions::default()
    };
    assert_eq!(story(&plan_with(options, &items)), "web-1 evict b");
}
