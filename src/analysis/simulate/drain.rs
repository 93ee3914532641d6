//! Empties nodes as `reseat drain --force` would.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::{report::Blocked, scenario::Scenario};
use crate::{
    analysis::drain::{Drain, DrainOptions, DrainedPod},
    cluster::{PodRef, Snapshot},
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
) -> Result<HashSet<Box<str>>> {
    let options = DrainOptions {
        force: true,
        delete_emptydir_data: true,
        ignore_daemonsets: true,
        grace_period: None,
        move_timeout: MoveSettings::default().timeout,
    };
    let snapshot = Snapshot::new(scenario.store);
    let plan =
        Drain::new(nodes.clone(), options, scheduler.clone()).plan(&snapshot, scenario.now)?;
    let find = |pod: &DrainedPod| snapshot.pod_named(&pod.namespace, &pod.pod);

    scenario
        .report
        .warnings
        .extend(down_node_warning(&snapshot, nodes));

    let mut seamless = HashSet::default();
    for planned in &plan.moves {
        if planned.held_by_budget {
            scenario.report.blocked.push(Blocked {
                pod: planned.pod.name(),
                node: planned.pod.node.clone(),
                reason: "its PodDisruptionBudget is used up by pods that are not Ready".into(),
            });
        } else if let Some(pod) = find(&planned.pod)
            && let Some(replacement) = scenario.displace(&snapshot, pod)
            && let Some(node) = &planned.lands_on
        {
            scenario.bind(&replacement, node);
            if !planned.downtime {
                seamless.insert(pod.uid.clone());
            }
        }
    }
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
