//! What the queue has to tell: for logs, metrics, Events and the ledger.

use std::{sync::Arc, time::Duration};

use crate::{
    cluster::{Node, Pod, Text},
    cycle::{Answer, KeepReason, Method, PlannedMove},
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

#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// The pod has been released, so its ReplicaSet starts the replacement.
    Surging {
        info: Arc<MoveInfo>,
        expected_on: Option<Text>,
    },
    /// An eviction has been sent, by the queue or by a cycle. This is the one record of that.
    Answered {
        info: Arc<MoveInfo>,
        answer: Answer,
        /// Where the replacement is, or is expected.
        to: Option<Text>,
        downtime: bool,
    },
    /// A drain evicts the pod though its replacement is not Ready, as its Deployment allows.
    SteppingDown {
        info: Arc<MoveInfo>,
    },
    /// A drain's move must wait, for a new reason.
    Waiting {
        info: Arc<MoveInfo>,
        reason: KeepReason,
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

impl Event {
    pub fn info(&self) -> Option<&MoveInfo> {
        match self {
            Self::Surging { info, .. }
            | Self::Answered { info, .. }
            | Self::SteppingDown { info }
            | Self::Waiting { info, .. }
            | Self::Ended(Ended { info, .. })
            | Self::Cancelled { info, .. } => Some(info),
            Self::MarkLeft { .. } => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Ended {
    pub info: Arc<MoveInfo>,
    pub method: Method,
    pub result: MoveResult,
    /// The node of the replacement, if it got one.
    pub to: Option<Text>,
    pub took: Duration,
    /// The node that its batch was to empty, if no pod but a DaemonSet's is left on it.
    pub freed_node: Option<Arc<Node>>,
    /// The API server's words if it refused a request, or the kubelet's about the replacement.
    pub error: Option<String>,
}

impl Ended {
    /// Whether the workload's moves are put off for a while. A refused eviction that changed
    /// nothing puts off only its own pod, as a cycle's does.
    pub fn backs_off(&self) -> bool {
        match self.result {
            MoveResult::Arrived | MoveResult::Interrupted => false,
            MoveResult::Refused => self.method == Method::Surge,
            _ => true,
        }
    }
}

/// How a move ended. After anything but `Arrived`, a surge has been undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MoveResult {
    Arrived,
    Misplaced,
    Unschedulable,
    NodeLost,
    NotReady,
    Rejected,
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



    #[rustfmt::skip]
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Arrived => ("arrived", "the replacement is Ready on a node where the move helps"),
            Self::Misplaced => ("misplaced", "the scheduler put the replacement on a node where the move does not help"),
            Self::Unschedulable => ("unschedulable", "the replacement got no node"),
            Self::NodeLost => ("node_lost", "the replacement's node is gone, down or being drained"),
            Self::NotReady => ("not_ready", "the replacement, or another pod of the workload, was not Ready in time"),
            Self::Rejected => ("rejected", "the kubelet refused to run the replacement"),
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
