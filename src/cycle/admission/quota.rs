//! Whether the namespace's ResourceQuotas have room for a replacement, or for a surge's extra pod.

use super::Candidate;
use crate::{
    cluster::{Measure, PodRef, Quota, QuotaLimit, Snapshot},
    cycle::{KeepReason, Method},
    placement::Presence,
};

/// Whether there is room once the surges under way have ended, and their old pods have gone.
pub(super) fn ever_has_room(pod: PodRef<'_>, snapshot: &Snapshot) -> bool {
    each_limit(pod, snapshot, |quota, limit, needed| {
        needed <= limit.free || needed <= settled_room(pod, quota, limit, snapshot)
    })
}

/// If the namespace is over a quota, as after the quota was lowered, no replacement could be created.
pub(super) fn admits_replacement(candidate: &Candidate<'_, '_>) -> Result<(), KeepReason> {
    let snapshot = candidate.context.snapshot;
    let pod = candidate.pod;
    if !candidate.awaits_replacement() {
        return Ok(());
    }
    let fits = each_limit(pod, snapshot, |quota, limit, needed| {
        // The replacement of a pod that was shrunk in place needs more than the pod gives back.
        let growth = needed
            .saturating_sub(limit.measure.of(&pod.template))
            .max(0);
        limit.free >= growth || settled_room(pod, quota, limit, snapshot) >= 0
    });
    if fits {
        Ok(())
    } else {
        Err(KeepReason::OverQuota)
    }
}

/// What the pods that stay leave of a limit. The quota's status would not do: just after a surge it
/// still counts the old pod, and the next pod would be evicted for want of room.
fn settled_room(pod: PodRef<'_>, quota: &Quota, limit: &QuotaLimit, snapshot: &Snapshot) -> i64 {
    let pods = snapshot.pods_in(pod.namespace());
    let counts_finished = limit.measure == Measure::PodObjects;
    let staying = pods.filter(|other| {
        (other.is_live() || counts_finished) && !other.is_released() && !other.is_terminating()
    });
    limit.hard - total(staying, quota, &limit.measure, snapshot)
}

/// Whether there is room beside the replacements that the quota's status does not count yet.
pub(super) fn has_room_now(candidate: &Candidate<'_, '_>) -> Result<(), KeepReason> {
    let snapshot = candidate.context.snapshot;
    let pod = candidate.pod;
    if candidate.method != Method::Surge || snapshot.quotas_in(pod.namespace()).is_empty() {
        return Ok(());
    }
    let mut surging: Vec<_> = candidate.counts.pods().collect();
    surging.retain(|other| {
        other.namespace() == pod.namespace()
            && candidate.state.presence(*other) == Some(Presence::Released)
            && !is_replaced(*other, candidate)
    });
    let fits = each_limit(pod, snapshot, |quota, limit, needed| {
        let promised = total(surging.iter().copied(), quota, &limit.measure, snapshot);
        needed.saturating_add(promised) <= limit.free
    });
    if fits {
        Ok(())
    } else {
        Err(KeepReason::QuotaInUse)
    }
}

/// Whether the pod has been released, and its ReplicaSet has made up its number since.
fn is_replaced<'a>(pod: PodRef<'a>, candidate: &Candidate<'_, 'a>) -> bool {
    let context = candidate.context;
    if pod.is_released()
        && let Some(workload) = context.workloads.of(pod)
        && let Some(replica_set) = context.snapshot.controller_of(&pod)
    {
        let owned = workload.pods.iter().filter(|pod| !pod.is_released());
        return owned.count() as i64 >= i64::from(replica_set.replicas);
    }
    false
}

/// Whether each limit that bears on the pod passes a test, given how much of it the pod needs.
fn each_limit(
    pod: PodRef<'_>,
    snapshot: &Snapshot,
    passes: impl Fn(&Quota, &QuotaLimit, i64) -> bool,
) -> bool {
    for quota in snapshot.quotas_in(pod.namespace()) {
        for limit in &quota.limits {
            let needed = total([pod], quota, &limit.measure, snapshot);
            if needed > 0 && !passes(quota, limit, needed) {
                return false;
            }
        }
    }
    true
}

/// What the replacements of these pods take of a quota.
fn total<'a>(
    pods: impl IntoIterator<Item = PodRef<'a>>,
    quota: &Quota,
    measure: &Measure,
    snapshot: &'a Snapshot,
) -> i64 {
    let mut sum = 0_i64;
    for pod in pods {
        let controller = snapshot.controller_of(pod.get());
        let class = controller.and_then(|controller| controller.priority_class.as_ref());
        if quota.covers(&pod, class) {
            sum = sum.saturating_add(measure.of(snapshot.replacement(pod)));
        }
    }
    sum
}
