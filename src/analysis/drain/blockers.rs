//! What stops a drain, and how to get past it.

use super::{
    options::DrainOptions,
    plan::{Blocker, DrainedPod},
    role::Role,
};
use crate::{
    cluster::Pod,
    cycle::{KeepReason, Kept, Protection},
};

/// The blockers that `kubectl drain` has too, each of which a flag lifts.
pub(super) fn for_lack_of_flags(pod: &Pod, options: &DrainOptions) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    let mut block = |reason: &'static str, message: &str, cure: &'static str| {
        blockers.push(Blocker {
            pod: DrainedPod::of(pod),
            reason,
            message: message.into(),
            cure,
        });
    };
    let role = Role::of(pod);
    if role == Role::Stays && !pod.is_static() && !options.ignore_daemonsets {
        block(
            "daemon_set",
            "it belongs to a DaemonSet",
            "pass --ignore-daemonsets to leave it on the node",
        );
    }
    let has_controller = pod.owners().iter().any(|owner| owner.controller);
    if role == Role::Moves && !has_controller && !options.force {
        block(
            "no_owner",
            "it has no controller to replace it",
            "pass --force to delete it for good",
        );
    }
    let is_to_move = matches!(role, Role::Moves | Role::Marked);
    if is_to_move && pod.template.details.empty_dir && !options.delete_emptydir_data {
        block(
            "local_storage",
            "it has an emptyDir volume, whose data would be lost",
            "pass --delete-emptydir-data",
        );
    }
    blockers
}

/// Whether `--force` lifts the reason.
pub(super) fn yields_to_force(reason: KeepReason) -> bool {
    use Protection::{AutoscalerOptOut, Job, NamespaceOptedOut, PodOptedOut};
    matches!(
        reason,
        KeepReason::Protected(Job | PodOptedOut | NamespaceOptedOut | AutoscalerOptOut)
    )
}

/// A pod that the cycle keeps. `detail` may be empty.
pub(super) fn for_kept(pod: &Pod, kept: Kept, detail: &str) -> Blocker {
    let mut message = kept.sentence().to_owned();
    if !detail.is_empty() {
        message += &format!(" ({detail})");
    }
    Blocker {
        pod: DrainedPod::of(pod),
        reason: kept.label(),
        message,
        cure: cure(kept.0),
    }
}

fn cure(reason: KeepReason) -> &'static str {
    match reason {
        KeepReason::Protected(Protection::Job) => "wait for the Job to finish, or pass --force",
        _ if yields_to_force(reason) => "remove the annotation, or pass --force",
        KeepReason::FitsNowhere => {
            "add a node that suits it, free room on one, or drain fewer nodes"
        }
        KeepReason::RoomPromised | KeepReason::ReplicaPending => {
            "add room for the Pending pods, and wait until they are scheduled"
        }
        KeepReason::ComesBack | KeepReason::EvictedAgain | KeepReason::DestinationClosed => {
            "remove its toleration of node.kubernetes.io/unschedulable, or give it a node affinity that excludes the drained nodes"
        }
        KeepReason::BudgetNeverAllows => {
            "relax the PodDisruptionBudget, or add a replica if that satisfies it"
        }
        KeepReason::SeveralBudgets => {
            "change the selectors so that one PodDisruptionBudget covers it"
        }
        KeepReason::UnseenVolume => {
            "allow listing persistentvolumeclaims, persistentvolumes and storageclasses, or wait until its claim is bound"
        }
        KeepReason::Moving => {
            "its annotation reseat/move cannot be read: follow the `undo` in it, or use the release that wrote it"
        }
        _ => "evict or delete it yourself, or use kubectl drain",
    }
}
