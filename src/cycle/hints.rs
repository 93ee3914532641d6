//! Tells `plan` and `explain` where the policy's `moves` would rescue a pod or avoid downtime.

use super::{
    KeepReason, Method, MoveSettings, Surge,
    admission::Question,
    decider::{Decider, Pick},
    ports::Hint,
};

/// Whether any setting under `moves` could make a difference to a pod that is kept for this reason.
pub(super) fn could_be_rescued(reason: KeepReason) -> bool {
    use KeepReason::*;
    matches!(
        reason,
        ComesBack
            | NoBetter
            | EvictedAgain
            | DestinationClosed
            | Budget
            | BudgetNeverAllows
            | WorkloadBudget
            | WorkloadBudgetNeverAllows
            | HalfOfWorkload
            | SoleReplica
            | ServesWebhook
            | BreaksRule
            | Unsuitable(_)
    )
}

/// The least that would let the pod move. `needs_surge` asks for a move with no downtime.
pub(super) fn find_hint<'a>(
    decider: &mut Decider<'a>,
    pick: &Pick<'a>,
    needs_surge: bool,
) -> Option<Hint> {
    let current = pick.moves.unwrap_or_default();
    let surging = MoveSettings {
        surge: Surge::Required,
        ..current
    };
    let options = [
        (Hint::Queue, current),
        (Hint::Surge, surging),
        (
            Hint::Steer,
            MoveSettings {
                steer: true,
                ..current
            },
        ),
        (
            Hint::SurgeAndSteer,
            MoveSettings {
                steer: true,
                ..surging
            },
        ),
    ];
    for (hint, settings) in options {
        if Some(settings) == pick.moves || (needs_surge && settings.surge == Surge::Never) {
            continue;
        }
        // A budget that is spent before the cycle starts may stay so, and waiting would not help.
        let with_moves = Pick {
            moves: Some(settings),
            question: Question::MayJoinBatch,
            ..*pick
        };
        if decider
            .decide(&with_moves)
            .is_ok_and(|approval| !needs_surge || approval.method == Method::Surge)
        {
            return Some(hint);
        }
    }
    None
}
