//! What a drain does about one pod of its nodes.

use std::time::Duration;

use super::DrainOptions;
use crate::cluster::{Millis, Pod, millis};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// `--pod-selector` or `--skip-wait-for-delete-timeout` leaves it out.
    Ignored,
    /// A static pod, or a DaemonSet's. It would come straight back.
    Stays,
    /// The drain waits until it has gone.
    Terminating,
    /// It has succeeded or failed, and is removed with no check, as kubectl does.
    Finished,
    /// Another run is moving it. The drain waits for that move to end or to expire.
    Marked,
    /// It runs once, and the drain waits until it has finished.
    Finishing,
    Moves,
}

impl Role {
    pub fn of(pod: &Pod, options: &DrainOptions, now: Millis) -> Self {
        let is_overdue =
            |(deletion, limit): (Millis, Duration)| now.saturating_sub(deletion) > millis(limit);
        if options.left_out.contains(&pod.uid)
            || !options.pod_selector.matches(&pod.labels)
            || pod
                .deletion
                .zip(options.skip_deleted_after)
                .is_some_and(is_overdue)
        {
            Self::Ignored
        } else if pod.is_static() || (pod.is_live() && pod.is_owned_by("DaemonSet")) {
            Self::Stays
        } else if pod.is_terminating() {
            Self::Terminating
        } else if !pod.is_live() {
            Self::Finished
        } else if matches!(pod.mark(), Some(Ok(_))) {
            Self::Marked
        } else if options.wait_for_jobs && pod.runs_once() && !pod.is_service() {
            Self::Finishing
        } else {
            Self::Moves
        }
    }
}
