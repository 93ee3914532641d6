//! What the API server made of a write.

use super::verdict::{KeepReason, Outcome, StopReason};

/// What came of an eviction, or of another write for a move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Done,
    /// KubeVirt has begun a migration.
    Migrating,
    /// It may have been done.
    Unknown(String),
    /// A disruption budget or a webhook says to ask again later.
    PutOff(String),
    Refused(String),
    /// The API server says that a permission is missing.
    Denied(String),
    /// The server was throttling, or rejected our credentials. It never looked at the object.
    NotProcessed(String),
    Gone,
    Changed,
    /// The last look found a reason to keep the pod, so nothing was sent.
    Kept(KeepReason),
}

impl Answer {
    pub fn halted(stop: StopReason) -> Self {
        Self::Kept(KeepReason::Halted(stop))
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Done | Self::Migrating | Self::Unknown(_) => Outcome::Evicted,
            Self::PutOff(_) | Self::Refused(_) => KeepReason::Refused.into(),
            Self::Denied(_) => KeepReason::Halted(StopReason::Forbidden).into(),
            Self::NotProcessed(_) => KeepReason::NotProcessed.into(),
            Self::Gone => KeepReason::Gone.into(),
            Self::Changed => KeepReason::Changed.into(),
            Self::Kept(reason) => Outcome::from(*reason),
        }
    }

    pub fn may_be_done(&self) -> bool {
        self.outcome().is_evicted()
    }

    /// The API server's words, or the connection's.
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Unknown(error)
            | Self::PutOff(error)
            | Self::Refused(error)
            | Self::Denied(error)
            | Self::NotProcessed(error) => Some(error),
            Self::Done | Self::Migrating | Self::Gone | Self::Changed | Self::Kept(_) => None,
        }
    }

    /// A queued move waits for its turn under a budget.
    pub fn is_over_budget(&self) -> bool {
        matches!(self, Self::PutOff(error) if error.contains("disruption budget"))
    }
}
