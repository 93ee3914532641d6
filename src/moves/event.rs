//! What the queue has to tell: for logs, metrics, Events and the ledger.

use std::{sync::Arc, time::Duration};

use crate::{
    cluster::{Pod, Text},
    cycle::{KeepReason, Method, PlannedMove},
};

/// Which pod moves, and who asked for it.
#[derive(Debug)]
pub(crate) struct MoveInfo {
    pub pod: Arc<Pod>,
    pub strategy: String,
    pub profile: String,
    pub reason: String,
}

impl MoveInfo {
    pub(super) fn of(planned: &PlannedMove) -> Arc<Self> {
        Arc::new(Self {
            pod: Arc::clone(&planned.pod),
            strategy: planned.strategy.into(),
            profile: planned.profile.clone(),
            reason: planned.reason.clone(),
        })
    }

    /// The node that the pod leaves.
    pub fn from(&self) -> &str {
        self.pod.node_name.as_deref().unwrap_or_default()
    }
}

#[derive(Debug)]
pub(crate) enum Event {
    /// The pod has been released, so its ReplicaSet starts the replacement.
    Surging {
        info: Arc<MoveInfo>,
        expected_on: Option<Text>,
    },
    /// The API server has accepted the eviction.
    Evicted {
        info: Arc<MoveInfo>,
        to: Option<Text>,
        downtime: bool,
    },
    Ended(Ended),
    /// A planned move will not be made. Nothing was changed for it.
    Cancelled {
        info: Arc<MoveInfo>,
        reason: KeepReason,
    },
    /// A mark stays, because it cannot be read or may not be removed.
    MarkLeft {
        object: String,
        why: String,
    },
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub info: Arc<MoveInfo>,
    pub method: Method,
    pub result: MoveResult,
    /// The node of the replacement, if it got one.
    pub to: Option<Text>,
    pub took: Duration,
    /// The API server's words, if it refused a request.
    pub error: Option<String>,
}

/// How a move ended. After anything but `Arrived`, a surge has been undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MoveResult {
    Arrived,
    Misplaced,
    Unschedulable,
    NodeLost,
    NotReady,
    NotCreated,
    Refused,
    Changed,
    /// By SIGTERM, a pause or `reseat cleanup`.
    Interrupted,
    /// The run that started it has died.
    Abandoned,
}

impl MoveResult {
    pub fn label(self) -> &'static str {
        self.words().0
    }

    pub fn sentence(self) -> &'static str {
        self.words().1
    }

    /// Whether the workload's moves are put off for a while.
    pub fn backs_off(self) -> bool {
        !matches!(self, Self::Arrived | Self::Interrupted)
    }

    #[rustfmt::skip]
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Arrived => ("arrived", "the replacement is Ready on a node where the move helps"),
            Self::Misplaced => ("misplaced", "the scheduler put the replacement on a node where the move does not help"),
            Self::Unschedulable => ("unschedulable", "the replacement got no node"),
            Self::NodeLost => ("node_lost", "the replacement's node is gone, down or being drained"),
            Self::NotReady => ("not_ready", "the replacement, or another pod of the workload, was not Ready in time"),
            Self::NotCreated => ("not_created", "no replacement was created, as under a full ResourceQuota"),
            Self::Refused => ("refused", "the API server refused a request"),
            Self::Changed => ("changed", "the pod was changed, or its workload was rolled out, scaled down or deleted"),
            Self::Interrupted => ("interrupted", "reseat was stopped or paused, or the move was cleaned up"),
            Self::Abandoned => ("abandoned", "the run that started the move ended before the replacement was Ready"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    pub waiting: usize,
    pub in_flight: usize,
    /// The marks, of any run, that had outlived their expiry at the last sweep.
    pub overdue_marks: usize,
}
