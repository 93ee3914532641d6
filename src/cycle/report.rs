//! Passes a cycle's decisions to the observer, and adds them up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Decision, Observer, Outcome, StopReason};
use crate::cycle::answer::Answer;

/// What a cycle did. It is part of the stored state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Summary {
    pub evicted: u64,
    /// Moves that were handed to the queue.
    #[serde(skip_serializing_if = "is_zero")]
    pub queued: u64,
    /// Evictions that got no clear answer.
    pub unknown: u64,
    /// Evictions that profiles with `dryRun` would have made.
    pub on_trial: u64,
    /// By reason.
    pub kept: BTreeMap<String, u64>,
    pub failed_strategies: u64,
    #[serde(skip)]
    pub halt: Option<StopReason>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Default)]
pub(super) struct Report<'a> {
    /// `None` if the cycle only checks another's decisions.
    pub observer: Option<&'a mut dyn Observer>,
    pub summary: Summary,
    /// How many pods have been picked, whether they went or stayed.
    pub picks: usize,
    /// The running strategy's own words for why it picks nothing.
    pub idle_because: Option<String>,
}

impl Report<'_> {
    pub fn tell(&mut self, message: impl FnOnce(&mut dyn Observer)) {
        if let Some(observer) = &mut self.observer {
            message(&mut **observer);
        }
    }

    pub fn decided(&mut self, decision: &Decision<'_>) {
        self.picks += 1;
        let summary = &mut self.summary;
        if let Outcome::Kept(kept) = decision.outcome {
            match summary.kept.get_mut(kept.label()) {
                Some(count) => *count += 1,
                None => {
                    summary.kept.insert(kept.label().into(), 1);
                }
            }
        } else if matches!(decision.answer, Some(Answer::Unknown(_))) {
            summary.unknown += 1;
        } else if decision.in_dry_run_profile {
            summary.on_trial += 1;
        } else if decision.how.is_some() {
            summary.queued += 1;
        } else {
            summary.evicted += 1;
        }
        self.tell(|observer| observer.decided(decision));
    }
}
