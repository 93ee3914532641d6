//! Empties nodes as `reseat drain --force` would.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::{report::Blocked, scenario::Scenario};
use crate::{
    analysis::{
        drain::{Drain, DrainMove, DrainOptions, DrainPlan, DrainedPod},
        verdict::Verdict,
    },
    cluster::{PodRef, Snapshot, Store},
    cycle::{KeepReason, Kept, MoveSettings},
    placement::Scheduler,
};

/// Makes the drain's moves. A pod for which it finds none is evicted all the same if its budget
/// allows, as by `kubectl drain`, and its replacement is left to the scheduler.
///
/// Returns the UIDs of the pods that moved with no downtime.
pub(super) fn drain(
    scenario: &mut Scenario<'_>,
    scheduler: &Scheduler,
    nodes: &BTreeSet<String>,
    recount_budgets: impl Fn(&mut Store),
) -> Result<HashSet<Box<str>>> {
    let options = DrainOptions {
        force: true,
        delete_emptydir_data: true,
        ignore_daemonsets: true,
        grace_period: None,
        move_timeout: MoveSettings::default().timeout,
    };
    let drain = Drain::new(nodes.clone(), options, scheduler.clone());
    let mut snapshot = Snapshot::new(scenario.store);
    let warning = down_node_warning(&snapshot, nodes);
    scenario.report.warnings.extend(warning);
    let mut plan = drain.plan(&snapshot, scenario.now)?;
    while replace_unready_pods(scenario, &snapshot, &plan) {
        recount_budgets(scenario.store);
        snapshot = Snapshot::new(scenario.store);
        plan = drain.plan(&snapshot, scenario.now)?;
    }
    let find = |pod: &DrainedPod| snapshot.pod_named(&pod.namespace, &pod.pod);

    let mut seamless = HashSet::default();
    for planned in &plan.moves {
        if is_held_by(planned, KeepReason::Budget) {
            scenario.report.blocked.push(Blocked {
                pod: planned.pod.name(),
                node: planned.pod.node.clone(),
                reason: "its PodDisruptionBudget is used up, and no move of the drain restores it"
                    .into(),
            });
        } else if let Some(pod) = make_move(scenario, &snapshot, planned)
            && !planned.downtime
        {
            seamless.insert(pod.uid.clone());
        }
    }
    scenario.report.warnings.extend(pace_warning(&plan));
    for pod in plan.finished.iter().chain(&plan.awaited).filter_map(find) {
        scenario.displace(&snapshot, pod);
    }

    let by_budget = [KeepReason::BudgetNeverAllows, KeepReason::SeveralBudgets];
    let mut spending = BudgetSpending::default();
    for blocker in &plan.blockers {
        let Some(pod) = find(&blocker.pod) else {
            continue;
        };
        let reason = if by_budget
            .iter()
            .any(|reason| Kept(*reason).label() == blocker.reason)
        {
            blocker.message.clone()
        } else if !spending.allows(&snapshot, pod) {
            format!(
                "its PodDisruptionBudget is used up, and {}",
                blocker.message
            )
        } else {
            scenario.displace(&snapshot, pod);
            continue;
        };
        scenario.report.blocked.push(Blocked {
            pod: blocker.pod.name(),
            node: blocker.pod.node.clone(),
            reason,
        });
    }
    Ok(seamless)
}

fn is_held_by(planned: &DrainMove, reason: KeepReason) -> bool {
    planned
        .held_by
        .is_some_and(|Verdict(kept)| kept.0 == reason)
}

/// Returns the pod, if its replacement has got a node.
fn make_move<'a>(
    scenario: &mut Scenario<'_>,
    snapshot: &'a Snapshot,
    planned: &DrainMove,
) -> Option<PodRef<'a>> {
    let pod = snapshot.pod_named(&planned.pod.namespace, &planned.pod.pod)?;
    let replacement = scenario.displace(snapshot, pod)?;
    scenario.bind(&replacement, planned.lands_on.as_ref()?);
    Some(pod)
}

/// If a budget holds some move, the unready pods go first, since their replacements may restore it.
/// Returns whether any did.
fn replace_unready_pods(
    scenario: &mut Scenario<'_>,
    snapshot: &Snapshot,
    plan: &DrainPlan,
) -> bool {
    if plan.moves.iter().all(|planned| planned.held_by.is_none()) {
        return false;
    }
    let mut has_replaced = false;
    for planned in &plan.moves {
        let pod = snapshot.pod_named(&planned.pod.namespace, &planned.pod.pod);
        let may_go = planned.held_by.is_none() && planned.lands_on.is_some();
        if may_go && pod.is_some_and(|pod| !pod.ready) {
            has_replaced |= make_move(scenario, snapshot, planned).is_some();
        }
    }
    has_replaced
}

/// No budget stops `kubectl drain` here, so the pod is not blocked.
fn pace_warning(plan: &DrainPlan) -> Option<String> {
    let mut moves = plan.moves.iter();
    let held = moves.find(|planned| is_held_by(planned, KeepReason::HalfOfWorkload))?;
    Some(format!(
        "`reseat drain` would wait until more of the workload of {} is Ready, where kubectl would not",
        held.pod.name()
    ))
}

/// Only a kubelet confirms that a pod has ended.
fn down_node_warning(snapshot: &Snapshot, nodes: &BTreeSet<String>) -> Option<String> {
    let mut nodes = nodes.iter().filter_map(|name| snapshot.node_named(name));
    let down = nodes.find(|node| {
        !node.ready
            && snapshot
                .pods_on(*node)
                .any(|pod| pod.is_owned_by("StatefulSet"))
    })?;
    Some(format!(
        "{} is not ready, so its pods may never end, and a StatefulSet replaces none before that; \
         the answer holds once the node is deleted",
        down.name()
    ))
}

/// Evictions by namespace and budget. A Pending replacement never gives its disruption back.
#[derive(Default)]
struct BudgetSpending<'a>(HashMap<(&'a str, &'a str), i32>);

impl<'a> BudgetSpending<'a> {
    fn allows(&mut self, snapshot: &'a Snapshot, pod: PodRef<'a>) -> bool {
        let pod = pod.get();
        let Some(budget) = snapshot.budgets_of(pod).next() else {
            return true;
        };
        let spent = self.0.entry((pod.namespace(), &*budget.name)).or_default();
        *spent += 1;
        *spent <= budget.allowed
    }
}
