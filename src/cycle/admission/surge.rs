//! Whether a pod and its replacement can run at the same time.

use super::quota;
use crate::{
    cluster::{PodRef, Snapshot, marks::TEMPLATE_HASH},
    cycle::NoSurge,
};

/// Whether a surge is safe to try. Only the prediction knows if there is room for both pods.
pub(in crate::cycle) fn check_surge(
    candidate: PodRef<'_>,
    snapshot: &Snapshot,
) -> Result<(), NoSurge> {
    let pod = candidate.get();
    // A ReplicaSet lets go of a pod that loses this label, and nothing else selects by it.
    if !pod.has_builtin_controller("ReplicaSet") || pod.labels.get(TEMPLATE_HASH).is_none() {
        return Err(NoSurge::NotADeployment);
    }
    // One watch can be behind another, but a file never gains an object.
    let unseen = if snapshot.is_live() {
        NoSurge::NotYetSeen
    } else {
        NoSurge::Unseen
    };
    let replica_set = snapshot.controller_of(pod).ok_or(unseen)?;
    let owner = replica_set
        .deployment
        .as_ref()
        .ok_or(NoSurge::NotADeployment)?;
    let deployment = snapshot
        .deployment(pod.namespace(), owner.name())
        .ok_or(unseen)?;
    if !replica_set.selector.mentions(TEMPLATE_HASH) {
        return Err(NoSurge::NotADeployment);
    }
    if !deployment.may_surge {
        return Err(NoSurge::Recreate);
    }
    if !quota::ever_has_room(candidate, snapshot) {
        return Err(NoSurge::Quota);
    }
    if snapshot
        .claims_of(pod)
        .any(|claim| claim.is_none_or(|claim| claim.single_node))
    {
        return Err(NoSurge::SingleWriterVolume);
    }
    if snapshot.selects_by_hash(pod) {
        return Err(NoSurge::SelectedByHash);
    }
    if snapshot.has_bare_controller_for(pod) {
        return Err(NoSurge::WouldBeAdopted);
    }
    // Last, so that no pod waits for a surge that it could never have.
    let is_steady = !deployment.rolling
        && !deployment.lagging
        && !deployment.terminating
        && !replica_set.terminating;
    if !is_steady || replica_set.replicas != deployment.replicas {
        return Err(NoSurge::Rollout);
    }
    Ok(())
}
