//! The strategy behind a drain. It is in no registry, so no policy can name it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::role::Role;
use crate::{
    cluster::{NodeRef, PodRef},
    cycle::{
        Cycle, Goal, GroupMove, Judge, KeepReason, MoveGroup, Mover, Place, Strategy,
        StrategyError, Trial,
    },
    placement::survey,
    text::count,
};

/// Moves every pod off the nodes of these names, as one group.
///
/// A pod that cannot go is reported as kept, with what the other nodes hold against it as the
/// reason. The rest are planned all the same, so that one run shows the whole drain.
pub(super) struct EmptyNodes(pub BTreeSet<String>);

impl Strategy for EmptyNodes {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let nodes: Vec<_> = cycle.nodes().filter(|node| self.drains(*node)).collect();
        let mut pods = Vec::new();
        for node in &nodes {
            pods.extend(cycle.pods_on(*node));
        }
        pods.retain(|pod| Role::of(pod) == Role::Moves);
        // Small pods fill the gaps that large ones leave.
        pods.sort_by_key(|pod| Reverse((pod.request("cpu"), pod.request("memory"))));

        let mut trial = cycle.trial();
        for node in &nodes {
            trial.cordon(*node);
            trial.close(*node);
        }
        trial.keep();

        let mut trial = cycle.trial();
        trial.order_for_moving(&mut pods);
        put_unready_before_ready_siblings(&mut pods);
        let reversed: Vec<_> = pods.iter().rev().copied().collect();
        let is_ordered = !trial.obstacles(&reversed, 1).is_empty();
        let mut moves = Vec::new();
        let mut stuck = Vec::new();
        for pod in pods {
            match trial.try_move(pod, None) {
                Ok(_) => moves.push(GroupMove {
                    pod,
                    pinned_to: None,
                    reason: "its node is being drained".into(),
                }),
                Err(why @ KeepReason::FitsNowhere) => {
                    stuck.push((pod, why, self.refusals(&trial, pod)))
                }
                Err(why) => stuck.push((pod, why, String::new())),
            }
        }
        drop(trial);

        for (pod, why, detail) in stuck {
            cycle.keep(pod, detail, why);
        }
        let group = MoveGroup {
            moves,
            closed: nodes,
            is_ordered,
            keep_empty_for: None,
            makes_room_for: None,
        };
        if let Err((pod, why)) = cycle.move_group(group) {
            cycle.keep(pod, "", why);
        }
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(self))
    }
}

/// A Ready pod may have to wait until its unready sibling is replaced. In an ordered batch, nothing
/// behind it would start. Siblings only trade places, so the order of sizes is kept.
fn put_unready_before_ready_siblings(pods: &mut [PodRef<'_>]) {
    let mut places_by_workload = BTreeMap::<_, Vec<usize>>::new();
    for (place, pod) in pods.iter().enumerate() {
        let places = places_by_workload.entry(pod.get().workload()).or_default();
        places.push(place);
    }
    for places in places_by_workload.into_values() {
        let mut siblings = Vec::from_iter(places.iter().map(|place| pods[*place]));
        siblings.sort_by_key(|pod| pod.ready);
        for (place, pod) in places.into_iter().zip(siblings) {
            pods[place] = pod;
        }
    }
}

impl<'a> Goal<'a> for EmptyNodes {
    fn judge<'m>(&'m self, _: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        Some(Box::new(move |node| Place::rate(self.drains(node), true)))
    }
}

impl EmptyNodes {
    fn drains(&self, node: NodeRef<'_>) -> bool {
        self.0.contains(node.name())
    }

    /// Why the other nodes refuse the pod, such as `2 nodes: it has too little free cpu`.
    fn refusals<'a>(&self, trial: &Trial<'_, 'a>, pod: PodRef<'a>) -> String {
        let mut nodes_by_failure = BTreeMap::<String, usize>::new();
        for (node, result) in survey(trial.state(), pod) {
            if let Err(failure) = result
                && !self.drains(node)
            {
                *nodes_by_failure.entry(failure.to_string()).or_default() += 1;
            }
        }
        let mut parts = Vec::new();
        for (failure, nodes) in nodes_by_failure {
            parts.push(format!("{}: {failure}", count(nodes, "node")));
        }
        parts.join("; ")
    }
}
