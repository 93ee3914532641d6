//! With `moves.steer`, all underused nodes are tainted together and emptied as one group. Steering
//! each move by itself would fail once there are more idle nodes than one move may taint.

use super::{
    args::HighUtilization,
    emptying::{keep_all, keep_with_obstacle, pods_to_move},
};
use crate::{
    cycle::{GroupMove, MoveGroup},
    strategies::{packing::reach_of, utilization::Usage},
    strategy::prelude::*,
};

struct Source<'a> {
    pods: Vec<PodRef<'a>>,
    reason: String,
}

/// Empties those of the `underused` nodes whose pods can all go to the other nodes. If none can,
/// it reports nothing and returns false: two of them may yet be merged.
pub(super) fn empty_together<'a>(
    args: &HighUtilization,
    cycle: &mut Cycle<'a>,
    underused: &[NodeRef<'a>],
) -> bool {
    let mut sources = Vec::new();
    let mut pinned = Vec::new();
    for &node in underused {
        let source = Source {
            pods: pods_to_move(args, cycle, node),
            reason: args.reason(&Usage::requested(cycle, node)),
        };
        if args.may_take_all(cycle, node, &source.pods) {
            sources.push(source);
        } else {
            pinned.push(source);
        }
    }
    let pods = sources
        .iter()
        .flat_map(|source| source.pods.iter().copied());
    let reachable = reach_of(cycle.state(), pods);
    let mut closed = underused.to_vec();
    closed.retain(|node| reachable.contains(*node) && !node.cordoned && node.own_taint.is_none());

    let mut moves = Vec::new();
    let mut stuck = Vec::new();
    let mut trial = cycle.trial();
    for node in &closed {
        trial.close(*node);
    }
    for mut source in sources {
        if let Err(obstacle) = trial.empty(&mut source.pods) {
            stuck.push((source, obstacle));
            continue;
        }
        moves.extend(source.pods.iter().map(|pod| GroupMove {
            pod: *pod,
            pinned_to: None,
            reason: source.reason.clone(),
        }));
    }
    drop(trial);

    let group = MoveGroup {
        moves,
        closed,
        is_ordered: false,
        keep_empty_for: None,
        makes_room_for: None,
    };
    if group.moves.is_empty() || cycle.move_group(group).is_err() {
        return false;
    }
    for (source, obstacle) in stuck {
        keep_with_obstacle(cycle, &source.pods, &source.reason, obstacle);
    }
    for source in pinned {
        keep_all(cycle, &source.pods, &source.reason, KeepReason::CannotEmpty);
    }
    true
}
