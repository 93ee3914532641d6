//! How a pod would move, and what `moves` would do for it, in the form that JSON shows.

use serde::Serialize;

use crate::cycle::{self, Decision, NoSurge};

/// Each hint costs up to four more predictions, so a cycle asks for no more than this.
pub(super) const MOST_HINTS: usize = 200;

/// How a move through the queue is expected to go.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct How {
    /// `evict` or `surge`.
    pub method: &'static str,
    /// The nodes that are soft-tainted for this move.
    pub steered_past: Vec<String>,
    /// Why the pod is evicted first, though a surge is preferred.
    pub no_surge: Option<&'static str>,
}

impl How {
    /// `None` unless the pod goes through the queue.
    pub(super) fn of(decision: &Decision<'_>) -> Option<Self> {
        let how = decision.how?;
        let steered_past = how.steered_past.iter();
        Some(Self {
            method: how.method.label(),
            steered_past: steered_past.map(|node| node.name().into()).collect(),
            no_surge: how.no_surge.map(NoSurge::sentence),
        })
    }

    pub fn is_surge(&self) -> bool {
        self.method == cycle::Method::Surge.label()
    }
}

/// A setting that would let a kept pod move, or spare an evicted one its downtime.
#[derive(Serialize)]
pub(crate) struct Hint {
    /// As it is written in a policy.
    pub setting: &'static str,
    pub message: String,
}

impl Hint {
    pub(super) fn of(decision: &Decision<'_>) -> Option<Self> {
        let hint = decision.hint?;
        let setting = match hint {
            cycle::Hint::Queue => "moves: {}",
            cycle::Hint::Surge => "moves: {surge: Preferred}",
            cycle::Hint::Steer => "moves: {steer: true}",
            cycle::Hint::SurgeAndSteer => "moves: {surge: Preferred, steer: true}",
        };
        let gain = if decision.outcome.is_evicted() {
            "move with its replacement started first"
        } else if hint == cycle::Hint::Queue {
            "wait for its turn and then move"
        } else {
            "move"
        };
        let message = format!("with `{setting}`, it would {gain}");
        Some(Self { setting, message })
    }
}
