//! Finds the moves that would wait for a disruption budget, with nothing in the drain to end the wait.

use foldhash::HashMap;

use super::plan::DrainMove;
use crate::cluster::{DisruptionBudget, Phase, PodRef, Snapshot};

/// A move gives its disruption back when the replacement is Ready. A pod that is unready elsewhere
/// does not, and the drain can do nothing about it.
pub(super) fn mark_held_moves(snapshot: &Snapshot, moves: &mut [DrainMove]) {
    let budget_of = |planned: &DrainMove| {
        let pod = snapshot.pod_named(&planned.pod.namespace, &planned.pod.pod)?;
        Some((pod, snapshot.budgets_of(pod.get()).next()?))
    };
    // The replacements of unready pods are taken to become Ready.
    let mut healed = HashMap::<_, i32>::default();
    for (pod, budget) in moves.iter().filter_map(budget_of) {
        if !pod.ready && lets_unready_pod_go(budget, pod) {
            *healed.entry(std::ptr::from_ref(budget)).or_default() += 1;
        }
    }
    for planned in moves {
        let Some((pod, budget)) = budget_of(planned) else {
            continue;
        };
        let healed = healed.get(&std::ptr::from_ref(budget)).copied();
        let surplus = budget.healthy.saturating_sub(budget.desired_healthy);
        let surplus = surplus.saturating_add(healed.unwrap_or(0));
        let may_go = if !pod.ready {
            lets_unready_pod_go(budget, pod) || surplus >= 0
        } else if planned.how.is_surge() {
            surplus >= 0
        } else {
            surplus > 0
        };
        planned.held_by_budget = !may_go && budget.allowed <= 0 && !budget.lagging;
    }
}

fn lets_unready_pod_go(budget: &DisruptionBudget, pod: PodRef<'_>) -> bool {
    pod.phase == Phase::Pending
        || budget.always_allow_unhealthy
        || budget.healthy >= budget.desired_healthy
}
