//! What stops a drain, and how to get past it.

use super::{
    options::DrainOptions,
    plan::{Blocker, DrainedPod, Wait},
    role::Role,
};
use crate::{
    cluster::{DisruptionBudget, Pod},
    cycle::{KeepReason, Kept, Protection},
};

/// The blockers that `kubectl drain` has too, each of which a flag lifts.
pub(super) fn for_lack_of_flags(pod: &Pod, role: Role, options: &DrainOptions) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    let mut block = |reason: &'static str, message: &str, cure: &'static str| {
        blockers.push(Blocker {
            pod: DrainedPod::of(pod),
            reason,
            message: message.into(),
            cure,
        });
    };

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

/// Whether it is one of the protections that `--force` lifts.
pub(super) fn is_protection(reason: KeepReason) -> bool {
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
        KeepReason::Protected(Protection::Job) => {
            "pass --wait-for-jobs to let it finish, or --force to evict it"
        }
        _ if is_protection(reason) => "remove the annotation, or pass --force",
        KeepReason::FitsNowhere => {
            "add a node that suits it, free room on one, or pass --force to let an autoscaler add one"
        }
        KeepReason::RoomPromised | KeepReason::ReplicaPending => {
            "add room for the Pending pods, or pass --force"
        }
        KeepReason::SeveralBudgets => {
            "change the selectors so that one PodDisruptionBudget covers it"
        }
        KeepReason::UnseenVolume => {
            "allow listing persistentvolumeclaims, persistentvolumes and storageclasses, or pass --force"
        }
        KeepReason::Protected(_) => "evict or delete it yourself, or use kubectl drain",
        KeepReason::Moving => {
            "its annotation reseat/move cannot be read: follow the `undo` in it, or use the release that wrote it"
        }
        _ => "pass --force to move it all the same, though its replacement may not start",
    }
}

/// What a move waits for, and what ends the wait.
pub(crate) fn wait_of<'a>(
    pod: &Pod,
    reason: KeepReason,
    mut budgets: impl Iterator<Item = &'a DisruptionBudget>,
) -> Wait {
    let kept = Kept(reason);
    let mut wait = Wait {
        pod: DrainedPod::of(pod),
        reason: kept.label(),
        message: kept.sentence().into(),
        until: String::new(),
    };
    wait.until = match (reason, budgets.next()) {
        (
            KeepReason::Budget | KeepReason::BudgetNeverAllows | KeepReason::BudgetFailsToSync,
            Some(budget),
        ) => {
            wait.message = format!("the PodDisruptionBudget {} allows no eviction", budget.name);
            budget.what_lifts_it()
        }
        (KeepReason::HalfOfWorkload | KeepReason::LastReady | KeepReason::EarlierPodUnready, _) => {
            "it goes once its siblings are Ready, or after 30s".into()
        }
        (KeepReason::CannotSurge(_) | KeepReason::QuotaInUse, _) => {
            "it is surged once that is over, or evicted after --move-timeout".into()
        }
        _ => "the drain keeps trying".into(),
    };
    wait
}
