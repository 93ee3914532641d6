//! With prediction, a node loses pods only if all of them can go: a node that keeps one cannot be
//! removed, so the other evictions would gain nothing.

use super::args::HighUtilization;
use crate::{
    cluster::{NodeRef, PodRef},
    cycle::{Cycle, Evacuation, KeepReason, Obstacle, try_evacuating},
    placement::packing::reach_of,
    strategies::utilization::{Usage, pods_to_try},
    strategy::args::narrow,
};

/// An underused node.
pub(super) struct Source<'a> {
    node: NodeRef<'a>,
    /// Those that must go for the node to be freed, least important first.
    pods: Vec<PodRef<'a>>,
    /// The arguments let all of them go.
    may_be_emptied: bool,
    reason: String,
}

impl<'a> Source<'a> {
    pub fn new(args: &HighUtilization, cycle: &mut Cycle<'a>, node: NodeRef<'a>) -> Self {
        let mut pods = pods_to_try(cycle, node);
        let must_move = |pod: PodRef<'a>| pod.occupies_its_node() && args.mode_covers(&pod);
        narrow(
            cycle,
            &mut pods,
            must_move,
            "it does not have to move for its node to be freed",
        );
        Self {
            node,
            may_be_emptied: args.may_take_all(cycle, node, &pods),
            reason: args.reason(&Usage::requested(cycle, node)),
            pods,
        }
    }

    pub fn empty(&self, cycle: &mut Cycle<'a>) {
        if self.pods.is_empty() || !self.may_be_emptied {
            self.keep(cycle, None);
        } else if let Err(obstacles) =
            cycle.evacuate(&Evacuation::new(&self.pods, &[], &|_| self.reason.clone()))
        {
            self.keep(cycle, obstacles.first().copied());
        }
    }

    /// At most one pod stays for a reason of its own, and the others because of it.
    fn keep(&self, cycle: &mut Cycle<'a>, obstacle: Option<Obstacle<'a>>) {
        for &pod in &self.pods {
            let why = match obstacle {
                Some((stuck, why)) if stuck.id == pod.id => why,
                _ => KeepReason::CannotEmpty,
            };
            cycle.keep(pod, &self.reason, why);
        }
    }
}

/// With `moves.steer`, all underused nodes are tainted together. Steering each move by itself
/// would fail once there are more idle nodes than one move may taint.
///
/// If no node can be emptied so, it reports nothing and returns false: two may yet be merged.
pub(super) fn empty_together<'a>(cycle: &mut Cycle<'a>, sources: &[Source<'a>]) -> bool {
    let movable = sources.iter().filter(|source| source.may_be_emptied);
    let reachable = reach_of(
        cycle.state(),
        movable.flat_map(|source| source.pods.iter().copied()),
    );
    let mut closed: Vec<_> = sources.iter().map(|source| source.node).collect();
    closed.retain(|node| reachable.contains(*node) && !node.cordoned && node.own_taint.is_none());

    let mut pods = Vec::new();
    let mut kept = Vec::new();
    let mut trial = cycle.trial();
    for node in &closed {
        trial.close(*node);
    }
    for source in sources {
        if !source.may_be_emptied {
            kept.push((source, None));
            continue;
        }
        match try_evacuating(&mut trial, &source.pods) {
            Ok(in_order) => pods.extend(in_order),
            Err(obstacle) => kept.push((source, Some(obstacle))),
        }
    }
    drop(trial);

    let reason = |pod: PodRef<'a>| {
        let source = sources
            .iter()
            .find(|source| Some(source.node) == pod.node());
        source
            .map(|source| source.reason.clone())
            .unwrap_or_default()
    };
    if pods.is_empty()
        || cycle
            .evacuate(&Evacuation::new(&pods, &closed, &reason))
            .is_err()
    {
        return false;
    }
    for (source, obstacle) in kept {
        source.keep(cycle, obstacle);
    }
    true
}
