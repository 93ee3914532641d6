//! Empties nodes as `reseat drain --force` would.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::{Simulation, report::Blocked};
use crate::{
    analysis::{
        drain::{Drain, DrainMove, DrainOptions, DrainPlan, DrainedPod},
        verdict::Verdict,
        what_if::Scenario,
    },
    cluster::{PodRef, Snapshot, Store},
    cycle::KeepReason,
    placement::Scheduler,
};

/// Makes the drain's moves. A replacement for which it finds no node is left to the scheduler.
/// `current` is of the scenario as it stands.
///
/// Returns the UIDs of the pods that moved with no downtime.
pub(super) fn drain(
    scenario: &mut Scenario<'_>,
    current: &Snapshot,
    report: &mut Simulation,
    scheduler: &Scheduler,
    nodes: &BTreeSet<String>,
    recount_budgets: impl Fn(&mut Store),
) -> Result<HashSet<Box<str>>> {
    let options = DrainOptions {
        force: true,
        delete_emptydir_data: true,
        ..DrainOptions::default()
    };
    let drain = Drain::new(nodes.clone(), options, scheduler.clone());
    report.warnings.extend(down_node_warning(current, nodes));
    let mut snapshot = current;
    let mut later;
    let mut plan = drain.plan(snapshot, scenario.now)?;
    while replace_unready_pods(scenario, snapshot, &plan) {
        recount_budgets(scenario.store);
        later = Snapshot::new(scenario.store);
        snapshot = &later;
        plan = drain.plan(snapshot, scenario.now)?;
    }
    let find = |pod: &DrainedPod| snapshot.pod_named(&pod.namespace, &pod.pod);

    let mut seamless = HashSet::default();
    let mut block = |pod: &DrainedPod, reason: String| {
        report.blocked.push(Blocked {
            pod: pod.name(),
            node: pod.node.clone(),
            reason,
        });
    };
    // By namespace and budget. A Pending replacement never gives its disruption back.
    let mut spent = HashMap::<_, i32>::default();
    for planned in &plan.moves {
        let Some(pod) = find(&planned.pod) else {
            continue;
        };
        if let Some(reason) = lasting_hold(snapshot, pod, planned) {
            block(&planned.pod, reason);
            continue;
        }
        if let Some(Verdict(doubt)) = planned.despite
            && let Some(budget) = snapshot.budgets_of(pod.get()).next()
        {
            let spent = spent
                .entry((pod.get().namespace(), &budget.name))
                .or_default();
            if budget.charges(&pod, *spent) {
                if !budget.allows(*spent) {
                    block(
                        &planned.pod,
                        format!(
                            "its PodDisruptionBudget is used up, and {}",
                            doubt.sentence()
                        ),
                    );
                    continue;
                }
                *spent += 1;
            }
        }
        if make_move(scenario, snapshot, planned).is_some() && !planned.downtime {
            seamless.insert(pod.uid.clone());
        }
    }
    for blocker in &plan.blockers {
        block(&blocker.pod, blocker.message.clone());
    }
    for pod in plan.finished.iter().chain(&plan.awaited).filter_map(find) {
        scenario.displace(snapshot, pod);
    }
    Ok(seamless)
}

/// Why the drain would wait for ever. An operator lifts its own budget once it sees the drain.
fn lasting_hold(snapshot: &Snapshot, pod: PodRef<'_>, planned: &DrainMove) -> Option<String> {
    let Verdict(kept) = planned.held_by?;
    let mut budgets = snapshot.budgets_of(pod.get());
    match kept.0 {
        KeepReason::Budget => {
            Some("its PodDisruptionBudget is used up, and no move of the drain restores it".into())
        }
        KeepReason::BudgetNeverAllows | KeepReason::BudgetFailsToSync
            if !budgets.any(|budget| snapshot.operator_lifts(budget, &pod)) =>
        {
            Some(kept.sentence().into())
        }
        _ => None,
    }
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
        let Some(pod) = snapshot.pod_named(&planned.pod.namespace, &planned.pod.pod) else {
            continue;
        };
        let may_go = lasting_hold(snapshot, pod, planned).is_none() && planned.lands_on.is_some();
        if may_go && !pod.ready {
            has_replaced |= make_move(scenario, snapshot, planned).is_some();
        }
    }
    has_replaced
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
