//! A cycle can last minutes. Before each eviction, its decision is made again on a newer snapshot.

use super::{
    CycleInput, EvictionRequest, KeepReason, Ledger, StopReason,
    admission::Question,
    decider::{Approval, Decider},
};
use crate::cluster::{Millis, Snapshot};

struct NewerInput<'a> {
    cycle: CycleInput<'a>,
    snapshot: Snapshot,
}

struct SecondDecider<'a> {
    decider: Decider<'a>,
    /// The pod that passed the last check.
    approved: Option<Approval<'a>>,
}

self_cell::self_cell!(
    struct Review<'a> {
        owner: NewerInput<'a>,
        #[not_covariant]
        dependent: SecondDecider,
    }
);

/// Runs the same checks and the same prediction as the cycle, so it covers all that they read.
pub(crate) struct LastLook<'a> {
    cycle: CycleInput<'a>,
    /// `None` while the cycle's own snapshot is the newest.
    review: Option<Review<'a>>,
}

impl<'a> LastLook<'a> {
    pub fn new(cycle: CycleInput<'a>) -> Self {
        Self {
            cycle,
            review: None,
        }
    }

    /// Goes by this snapshot from now on. The ledger tells of evictions that it does not show yet.
    pub fn refresh(
        &mut self,
        snapshot: Snapshot,
        now: Millis,
        ledger: &Ledger,
    ) -> Result<(), StopReason> {
        self.review = None;
        let newer = NewerInput {
            cycle: self.cycle,
            snapshot,
        };
        let review = Review::try_new(newer, |newer| {
            let input = CycleInput {
                snapshot: &newer.snapshot,
                now,
                ..newer.cycle
            };
            if let Some(stop) = input.reason_to_skip() {
                return Err(stop);
            }
            let decider = input.decider(ledger.clone());
            Ok(SecondDecider {
                decider,
                approved: None,
            })
        })?;
        self.review = Some(review);
        Ok(())
    }

    /// Whether the pod may still go.
    pub fn check(&mut self, request: &EvictionRequest<'_>) -> Result<(), KeepReason> {
        let Some(review) = &mut self.review else {
            return Ok(());
        };
        review.with_dependent_mut(|_, second| {
            let context = &second.decider.context;
            let strategy = &context.policy.strategies[request.strategy.position];
            let pod = context
                .snapshot
                .same_pod(&request.pod)
                .ok_or(KeepReason::Gone)?;
            let pick = second.decider.pick(strategy, pod, Question::MayGoNow);
            second.approved = Some(
                second
                    .decider
                    .decide(&pick)
                    .map_err(|refusal| refusal.reason)?,
            );
            Ok(())
        })
    }

    /// The pod that passed the last [`check`](Self::check) has been evicted.
    pub fn confirm(&mut self) {
        let Some(review) = &mut self.review else {
            return;
        };
        review.with_dependent_mut(|_, second| {
            if let Some(approval) = second.approved.take() {
                second.decider.apply(&approval);
            }
        });
    }
}
