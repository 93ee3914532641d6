//! The checks on how much of a workload may be down at once.

use foldhash::{HashMap, HashSet};

use super::{Candidate, EvictionCounts};
use crate::{
    cluster::{DisruptionBudget, Pod, Snapshot},
    cycle::{Allowance, KeepReason, Method, workloads::Workload},
};

type Verdict = Result<(), KeepReason>;

/// A workload's pods, with the cycle's evictions so far taken off.
struct Availability {
    wanted: u64,
    ready: u64,
}

impl Availability {
    /// `None` if the pod's going costs nothing: it is unavailable already, or it is surged.
    fn of(candidate: &Candidate<'_, '_>) -> Option<Self> {
        if !candidate.pod.serves() || !candidate.pod.is_live() || candidate.method == Method::Surge
        {
            return None;
        }
        let workload = candidate.workload();
        if let Some(group) = candidate.pod.restart_group()
            && let Some(workload) = workload
        {
            return Self::of_groups(candidate, workload, group);
        }
        let ready = workload.map_or(1, |workload| workload.ready);
        let evicted = candidate.counts.in_workload_of(candidate.pod).ready;
        Some(Self {
            wanted: workload.map_or(1, |workload| workload.wanted),
            ready: ready.saturating_sub(evicted),
        })
    }

    /// A LeaderWorkerSet's replicas are groups, each of which is down if any of its pods is.
    fn of_groups(
        candidate: &Candidate<'_, '_>,
        workload: &Workload<'_>,
        own: &str,
    ) -> Option<Self> {
        let evicted: HashSet<_> = candidate
            .counts
            .unavailable_pods()
            .map(|pod| pod.id)
            .collect();
        let mut groups = HashMap::<_, (u64, u64)>::default();
        for pod in &workload.pods {
            let (pods, ready) = groups.entry(pod.restart_group()).or_default();
            *pods += 1;
            *ready += u64::from(pod.serves() && !evicted.contains(&pod.id));
        }
        let size = groups.values().map(|(pods, _)| *pods).max()?;
        let is_up = |(_, ready): &(u64, u64)| *ready == size;
        is_up(groups.get(&Some(own))?).then(|| Self {
            wanted: workload.wanted.div_ceil(size).max(groups.len() as u64),
            ready: groups.values().filter(|group| is_up(group)).count() as u64,
        })
    }

    fn unavailable(&self) -> u64 {
        self.wanted.saturating_sub(self.ready)
    }

    fn most_unavailable(&self, allowance: Allowance) -> u64 {
        match allowance {
            Allowance::Pods(pods) => pods,
            Allowance::Percent(percent) => self.wanted * percent / 100,
        }
    }
}

/// The workload, if the pod is the last of it that serves.
fn left_with_none(candidate: &Candidate<'_, '_>) -> Option<Availability> {
    let pod = candidate.pod;
    let pods = Availability::of(candidate)?;
    let stays_up = pod.can_migrate() && pod.is_owned_by("VirtualMachineInstance");
    (pods.ready <= 1 && pod.is_service() && !stays_up).then_some(pods)
}

/// Whether evicting the pod leaves its workload with no Ready pod.
pub(in crate::cycle) fn causes_downtime(candidate: &Candidate<'_, '_>) -> bool {
    left_with_none(candidate).is_some()
}

/// Only a necessary move or a restart takes a sole replica down.
pub(super) fn spares_sole_replica(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.is_predicted_move()
        && !candidate.profile().allow_downtime
        && left_with_none(candidate).is_some_and(|pods| pods.wanted <= 1)
        && candidate.is_optional_move()
    {
        return Err(KeepReason::SoleReplica);
    }
    Ok(())
}

/// A larger workload keeps one, whatever its disruption budget says: that may count the pods of
/// other workloads too.
pub(super) fn spares_last_ready_pod(candidate: &Candidate<'_, '_>) -> Verdict {
    if !candidate.context.predicts || left_with_none(candidate).is_none_or(|pods| pods.wanted <= 1)
    {
        return Ok(());
    }
    // Only this says in so many words that all may be down at once.
    let allows_all = candidate.policy().max_unavailable == Some(Allowance::Percent(100));
    let may_go = if candidate.profile().allow_downtime {
        allows_all || candidate.counts.in_workload_of(candidate.pod).ready == 0
    } else {
        allows_all && !candidate.is_optional_move()
    };
    if may_go {
        Ok(())
    } else {
        Err(KeepReason::LastReady)
    }
}

/// A surge keeps the old pod while the workload has fewer Ready pods than it wants.
pub(super) fn surge_can_end(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.method == Method::Surge
        && candidate.pod.serves()
        && let Some(workload) = candidate.workload()
        && workload.ready < workload.specified
    {
        return Err(KeepReason::ShortOfReady);
    }
    Ok(())
}

/// 25% of three replicas rounds down to none, for example.
pub(super) fn workload_budget_ever_allows(candidate: &Candidate<'_, '_>) -> Verdict {
    if let Some(allowance) = candidate.policy().max_unavailable
        && let Some(pods) = Availability::of(candidate)
        && pods.most_unavailable(allowance) == 0
    {
        return Err(KeepReason::WorkloadBudgetNeverAllows);
    }
    Ok(())
}

pub(super) fn within_workload_budget(candidate: &Candidate<'_, '_>) -> Verdict {
    if let Some(allowance) = candidate.policy().max_unavailable
        && let Some(pods) = Availability::of(candidate)
        && pods.unavailable() >= pods.most_unavailable(allowance)
    {
        return Err(KeepReason::WorkloadBudget);
    }
    Ok(())
}

/// With no budget and no `maxUnavailable`, at most half of a workload is down at a time.
pub(super) fn within_half_of_workload(candidate: &Candidate<'_, '_>) -> Verdict {
    let restarts_service = candidate.context.predicts && candidate.pod.is_service();
    if !(candidate.is_predicted_move() || restarts_service)
        || candidate.policy().max_unavailable.is_some()
    {
        return Ok(());
    }
    let mut budgets = candidate.context.snapshot.budgets_of(candidate.pod.get());
    if budgets.next().is_none()
        && let Some(pods) = Availability::of(candidate)
        && pods.unavailable() >= (pods.wanted / 2).max(1)
    {
        return Err(KeepReason::HalfOfWorkload);
    }
    Ok(())
}

/// The PodDisruptionBudget that the API server would charge the eviction to.
pub(in crate::cycle) fn budget_charged_for<'a>(
    snapshot: &'a Snapshot,
    counts: &EvictionCounts<'a>,
    pod: &'a Pod,
) -> Option<&'a DisruptionBudget> {
    let budget = snapshot.budgets_of(pod).next()?;
    budget
        .charges(pod, counts.charged_to(budget))
        .then_some(budget)
}

fn charged_budget<'a>(candidate: &Candidate<'_, 'a>) -> Option<&'a DisruptionBudget> {
    budget_charged_for(
        candidate.context.snapshot,
        candidate.counts,
        candidate.pod.get(),
    )
}

/// KubeVirt and Strimzi give a pod a budget that allows nothing, and have a webhook that acts on
/// the eviction request. Webhooks run before the budget is read, so the request must be sent, and
/// a drain keeps sending it. That does not hold for a surge, whose extra pod would get the request
/// past the budget.
fn is_left_to_the_server(candidate: &Candidate<'_, '_>) -> bool {
    let is_asked = candidate.policy().always_request_eviction
        || candidate.pod.can_migrate()
        || (candidate.is_drained()
            && charged_budget(candidate).is_some_and(DisruptionBudget::never_allows));
    is_asked && candidate.method == Method::Evict
}

pub(super) fn has_one_disruption_budget(candidate: &Candidate<'_, '_>) -> Verdict {
    let mut budgets = candidate.context.snapshot.budgets_of(candidate.pod.get());
    let is_asked = !candidate.is_drained() && is_left_to_the_server(candidate);
    if budgets.nth(1).is_some() && candidate.pod.is_subject_to_budgets() && !is_asked {
        return Err(KeepReason::SeveralBudgets);
    }
    Ok(())
}

pub(super) fn disruption_budget_ever_allows(candidate: &Candidate<'_, '_>) -> Verdict {
    if is_left_to_the_server(candidate) {
        return Ok(());
    }
    if charged_budget(candidate).is_some_and(|budget| budget.fails_to_sync) {
        return Err(KeepReason::BudgetFailsToSync);
    }
    let never_allows = |budget: &DisruptionBudget| match candidate.method {
        Method::Evict => budget.never_allows(),
        Method::Surge => budget.never_allows_surge(),
    };
    if charged_budget(candidate).is_some_and(never_allows) {
        return Err(KeepReason::BudgetNeverAllows);
    }
    Ok(())
}

pub(super) fn within_disruption_budget(candidate: &Candidate<'_, '_>) -> Verdict {
    if is_left_to_the_server(candidate) {
        return Ok(());
    }
    let Some(budget) = charged_budget(candidate) else {
        return Ok(());
    };
    if budget.lagging {
        return Err(KeepReason::BudgetLagging);
    }
    let charged = candidate.counts.charged_to(budget);
    let has_room = match candidate.method {
        Method::Evict => budget.allows(charged),
        Method::Surge => budget.allows_surge(charged),
    };
    if !has_room {
        return Err(KeepReason::Budget);
    }
    Ok(())
}
