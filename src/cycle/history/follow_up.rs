//! Pairs a workload's earlier moves with the new pods that it has since got.

use super::ledger::{Followed, GIVE_UP_AFTER, MINUTE, Move, short_hash};
use crate::{
    cluster::{Millis, NodeRef, Phase, PodRef},
    cycle::{FollowUp, context::Context},
};

/// A replacement with no node after this long has stayed Pending.
const PENDING_AFTER: Millis = 2 * MINUTE;

/// A move whose result is known.
pub(in crate::cycle) struct FollowedMove<'a> {
    pub moved: Move,
    pub result: FollowUp,
    /// The node of its replacement.
    pub to: Option<NodeRef<'a>>,
}

/// Takes the moves that have ended out of `followed`, each with its result. `is_unwanted` tells
/// whether some strategy would move a pod on from its node.
pub(in crate::cycle) fn follow_up<'a>(
    workload: &str,
    followed: &mut Followed,
    context: &Context<'a>,
    is_unwanted: impl Fn(PodRef<'a>, NodeRef<'a>) -> bool,
) -> Vec<FollowedMove<'a>> {
    let Followed { moves, known } = followed;
    let mut new_pods = context
        .workloads
        .with_key(workload)
        .map(|workload| workload.pods.to_vec())
        .unwrap_or_default();
    new_pods.retain(|pod| !known.contains(&short_hash(&pod.uid)));
    // A pod that came back pairs with one move in particular, so those choose first.
    new_pods.sort_by_cached_key(|pod| {
        (
            pod.node().is_none(),
            move_from_node_of(moves, *pod).is_none(),
        )
    });

    let mut ended = Vec::new();
    for pod in new_pods {
        let Some(oldest) = moves.first() else { break };
        let (position, result) = if let Some(position) = move_from_node_of(moves, pod) {
            (position, FollowUp::CameBack)
        } else if let Some(node) = pod.node() {
            if is_unwanted(pod, node) {
                (0, FollowUp::CameBack)
            } else if pod.ready || pod.phase == Phase::Succeeded {
                (0, FollowUp::Helped)
            } else {
                // It may yet become Ready.
                continue;
            }
        } else if context.now.saturating_sub(oldest.at) >= PENDING_AFTER {
            (0, FollowUp::Pending)
        } else {
            break;
        };
        known.insert(short_hash(&pod.uid));
        ended.push(FollowedMove {
            moved: moves.remove(position),
            result,
            to: pod.node(),
        });
    }
    for lost in moves.extract_if(.., |moved| {
        context.now.saturating_sub(moved.at) >= GIVE_UP_AFTER
    }) {
        ended.push(FollowedMove {
            moved: lost,
            result: FollowUp::Unknown,
            to: None,
        });
    }
    ended
}

/// The position of a move away from the node that this pod is on.
fn move_from_node_of(moves: &[Move], pod: PodRef<'_>) -> Option<usize> {
    let node = pod.node_name.as_deref()?;
    moves.iter().position(|moved| moved.from == node)
}
