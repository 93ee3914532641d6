//! The second prediction: where would a pod go if it were evicted again from its destination?
//!
//! It is made only for a pod that must leave anyway (its node is now tainted, say). Another
//! strategy blocks such a move only if it would really evict the pod from the new node.

use foldhash::HashMap;

use crate::{
    cluster::{NodeRef, PodRef},
    placement::{ClusterState, PlacementOdds, affinity_domains},
};

/// Taking a node with less chance than this, in both moves, hardly changes the second move.
pub(super) const SLIGHT_CHANCE: f64 = 0.05;

/// The destinations that share one second prediction. Hundreds of nodes can tie, and a prediction
/// for each would cost the square of the nodes.
#[derive(PartialEq, Eq, Hash)]
enum Shared<'a> {
    OneNode(u32),
    /// All those of slight chance that have these [`affinity_domains`].
    Domains(Vec<Option<&'a str>>),
}

/// The odds of a second move, and the destinations of the first that they hold for.
pub(super) struct SecondMove<'a> {
    pub odds: PlacementOdds<'a>,
    pub from: Vec<NodeRef<'a>>,
}

/// `destinations` are nodes of the first move, each with its chance.
pub(super) fn second_moves<'a>(
    state: &mut ClusterState<'a>,
    pod: PodRef<'a>,
    destinations: &[(NodeRef<'a>, f64)],
) -> Vec<SecondMove<'a>> {
    let mut likely_next = Vec::new();
    if destinations
        .iter()
        .any(|(_, chance)| *chance < SLIGHT_CHANCE)
    {
        likely_next = PlacementOdds::later(state, pod).odds;
        likely_next.retain(|(_, chance)| *chance >= SLIGHT_CHANCE);
    }

    let mut moves = Vec::new();
    let mut positions = HashMap::default();
    for &(node, chance) in destinations {
        let matters = chance >= SLIGHT_CHANCE || likely_next.iter().any(|(next, _)| *next == node);
        let key = if matters {
            Shared::OneNode(node.id)
        } else {
            Shared::Domains(affinity_domains(pod, node))
        };
        let position = *positions.entry(key).or_insert(moves.len());
        if position == moves.len() {
            moves.push(SecondMove {
                odds: PlacementOdds::onward(state, pod, node),
                from: Vec::new(),
            });
        }
        moves[position].from.push(node);
    }
    moves
}
