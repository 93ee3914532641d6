//! The checks that a pod's replacement will be made and admitted, and can mount its volumes.

use foldhash::HashSet;

use super::Candidate;
use crate::{
    cluster::{Phase, PodRef},
    cycle::{planned::Method, verdict::KeepReason},
    placement::{Conflicts, can_mount},
};

type Verdict = Result<(), KeepReason>;

pub(super) fn claims_stay(candidate: &Candidate<'_, '_>) -> Verdict {
    let mut claims = candidate.context.snapshot.claims_of(candidate.pod.get());
    if candidate.awaits_replacement()
        && claims.any(|claim| claim.is_some_and(|claim| claim.terminating))
    {
        return Err(KeepReason::ClaimDeleted);
    }
    Ok(())
}

/// The scheduler does not know that a ReadWriteOnce volume is attached elsewhere, and nothing makes
/// two pods that share one land together.
pub(super) fn volumes_come_free(candidate: &Candidate<'_, '_>) -> Verdict {
    let pod = candidate.pod;
    // One that has not started may be the very pod that waits for the volume.
    if !candidate.awaits_replacement() || pod.phase == Phase::Pending {
        return Ok(());
    }
    let snapshot = candidate.context.snapshot;
    // A drain takes both pods off the node, as kubectl does.
    let stays = |other: &PodRef<'_>| {
        let leaves_too =
            candidate.is_drained() && other.node() == pod.node() && other.occupies_its_node();
        other.id != pod.id && !leaves_too
    };
    for (name, claim) in pod.get().claims.iter().zip(snapshot.claims_of(pod.get())) {
        if claim.is_none_or(|claim| !claim.single_node) {
            continue;
        }
        let users = candidate
            .context
            .workloads
            .users_of(pod.get().namespace(), name);
        if users.iter().any(stays) && may_land_elsewhere(candidate) {
            return Err(KeepReason::SharedVolume);
        }
    }
    Ok(())
}

/// False if the replacement is sure to come back: to a local disk, or to the pod that it must join.
fn may_land_elsewhere(candidate: &Candidate<'_, '_>) -> bool {
    let pod = candidate.pod;
    let state = candidate.state;
    let conflicts = Conflicts::new(state, pod);
    state.index.snapshot.nodes().any(|node| {
        let is_open = pod.template.node_rules.admits(&node) && conflicts.meets_affinity(node);
        let mut volumes = state.index.snapshot.volumes_of(pod.get()).flatten();
        Some(node) != pod.node() && is_open && volumes.all(|volume| can_mount(&node, volume))
    })
}

pub(super) fn controller_can_create(candidate: &Candidate<'_, '_>) -> Verdict {
    let controller = candidate.context.snapshot.controller_of(&candidate.pod);
    if candidate.awaits_replacement()
        && controller.is_some_and(|controller| controller.cannot_create)
    {
        return Err(KeepReason::CannotCreate);
    }
    Ok(())
}

/// Unless its `podManagementPolicy` is Parallel, a StatefulSet makes a pod only while all before
/// it are Ready.
pub(super) fn earlier_pods_are_ready(candidate: &Candidate<'_, '_>) -> Verdict {
    let pod = candidate.pod;
    if !candidate.awaits_replacement() || !pod.has_builtin_controller("StatefulSet") {
        return Ok(());
    }
    let snapshot = candidate.context.snapshot;
    let set = snapshot.controller_of(&pod);
    let Some(ordinal) = pod.ordinal() else {
        return Ok(());
    };
    if set.is_some_and(|set| set.is_parallel) {
        return Ok(());
    }

    let evicted: HashSet<_> = candidate
        .counts
        .unavailable_pods()
        .map(|pod| pod.id)
        .collect();
    let siblings = candidate.state.index.groups.siblings(pod);
    let mut ready = 0;
    for sibling in siblings.iter().flat_map(|cohort| snapshot.members(*cohort)) {
        if sibling.ordinal().is_none_or(|other| other >= ordinal) {
            continue;
        }
        if !sibling.serves() || evicted.contains(&sibling.id) {
            return Err(KeepReason::EarlierPodUnready);
        }
        ready += 1;
    }
    if set.is_some_and(|set| ready < ordinal.saturating_sub(set.first_ordinal)) {
        return Err(KeepReason::EarlierPodUnready);
    }
    Ok(())
}

/// With its last pod gone, such a webhook refuses every new pod, its own included, for ever.
pub(super) fn webhooks_stay_up(candidate: &Candidate<'_, '_>) -> Verdict {
    let pod = candidate.pod;
    if !candidate.awaits_replacement() || candidate.method == Method::Surge {
        return Ok(());
    }
    let snapshot = candidate.context.snapshot;
    for service in snapshot.webhooks_served_by(pod.get()) {
        let evicted: HashSet<_> = candidate
            .counts
            .unavailable_pods()
            .map(|pod| pod.id)
            .collect();
        let serves_on = |other: PodRef<'_>| {
            other.id != pod.id
                && other.serves()
                && !evicted.contains(&other.id)
                && service.matches(&other.labels)
        };
        if !snapshot.pods_in(pod.namespace()).any(serves_on) {
            return Err(KeepReason::ServesWebhook);
        }
    }
    Ok(())
}
