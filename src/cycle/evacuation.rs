//! Takes a set of pods off their nodes, all or none. It finds an order in which they all get a
//! place, and steers some of them if that is what it takes.

use std::{cmp::Reverse, time::Duration};

use super::trial::{Obstacle, Step, Trial};
use crate::{
    cluster::{NodeRef, PodRef},
    placement::{
        ClusterState, Moment, PodFilter,
        packing::{Fit, Packer, could_strand_a_pod},
    },
};

/// Each other order is another pass over the pods, and each pin a round of taints. A longer list
/// is left to the scheduler: it has enough small pods to fill the gaps. With no limit, consolidating
/// 5,000 nodes takes over 40 s in place of 30; with no rearranging, it frees five nodes fewer.
const MOST_TO_REARRANGE: usize = 200;

/// Pods that must all move.
pub(crate) struct Evacuation<'e, 'a> {
    /// In the order to try first.
    pub pods: &'e [PodRef<'a>],
    /// See [`Batch::closed`](super::Batch::closed).
    pub closed: &'e [NodeRef<'a>],
    /// Why a pod moves.
    pub reason: &'e dyn Fn(PodRef<'a>) -> String,
    /// For pods that were chosen by bin packing, and so have little room to spare. Each move must
    /// then be certain, and may be steered to the node that the packer would choose.
    pub packer: Option<Packer<'e>>,
    /// See [`Batch::keep_empty_for`](super::Batch::keep_empty_for).
    pub keep_empty_for: Option<Duration>,
    /// See [`Batch::makes_room_for`](super::Batch::makes_room_for). With it, no pod moves unless
    /// that pod would get the room.
    pub makes_room_for: Option<PodRef<'a>>,
}

/// The moves of an evacuation, in the order in which they start.
pub(super) struct Route<'a> {
    pub steps: Vec<Step<'a>>,
    /// See [`Batch::is_ordered`](super::Batch::is_ordered).
    pub is_ordered: bool,
}

impl<'e, 'a> Evacuation<'e, 'a> {
    pub fn new(
        pods: &'e [PodRef<'a>],
        closed: &'e [NodeRef<'a>],
        reason: &'e dyn Fn(PodRef<'a>) -> String,
    ) -> Self {
        Self {
            pods,
            closed,
            reason,
            packer: None,
            keep_empty_for: None,
            makes_room_for: None,
        }
    }

    /// Makes the moves in the trial, and returns the pods in the order of their moves.
    pub fn try_out(&self, trial: &mut Trial<'_, 'a>) -> Result<Vec<PodRef<'a>>, Obstacle<'a>> {
        match self.rehearse(trial) {
            Ok(route) => Ok(route.steps.iter().map(Step::pod).collect()),
            Err(obstacles) => Err(obstacles[0]),
        }
    }

    /// Makes the moves in the trial. The error has the pods that would stay in the best order.
    pub(super) fn rehearse(
        &self,
        trial: &mut Trial<'_, 'a>,
    ) -> Result<Route<'a>, Vec<Obstacle<'a>>> {
        for node in self.closed {
            trial.close(*node);
        }
        if self.packer.is_some() {
            trial.ask_for_certainty();
        }
        let is_ordered = trial.queues() && self.order_matters(trial);
        let mut fewest = match trial.move_all(self.pods) {
            Ok(steps) => return Ok(Route { steps, is_ordered }),
            Err(obstacles) => obstacles,
        };
        let ordered = |steps| {
            Ok(Route {
                steps,
                is_ordered: true,
            })
        };
        if let Some(packer) = self.packer {
            return self.with_pins(trial, packer).map_or(Err(fewest), ordered);
        }
        for order in other_orders(trial.state(), self.pods) {
            match trial.move_all(&order) {
                Ok(steps) => return ordered(steps),
                Err(obstacles) if obstacles.len() < fewest.len() => fewest = obstacles,
                Err(_) => {}
            }
        }
        Err(fewest)
    }

    /// How many pods like [`makes_room_for`](Self::makes_room_for) are expected on the closed
    /// nodes. After each move, the simulation offers the room to the Pending pods as the scheduler
    /// would: a smaller one, or one of higher priority, may take it first.
    pub(super) fn arrivals(&self, state: &ClusterState<'a>) -> usize {
        let cohort = self.makes_room_for.map(|pod| pod.cohort);
        let pods = self.closed.iter().flat_map(|node| state.arrivals(*node));
        pods.filter(|pod| Some(pod.cohort) == cohort).count()
    }

    /// If not, a move that a budget holds back need not hold up the rest.
    fn order_matters(&self, trial: &mut Trial<'_, 'a>) -> bool {
        if self.pods.len() < 2 {
            return false;
        }
        // The scheduler knows no targets, so each move must see where the last ended.
        let has_targets = self.packer.is_some_and(|packer| !packer.targets.is_empty());
        if has_targets || could_strand_a_pod(trial.state(), self.pods, &receivers(trial.state())) {
            return true;
        }
        let reversed: Vec<_> = self.pods.iter().rev().copied().collect();
        reversed.len() <= MOST_TO_REARRANGE && !trial.obstacles(&reversed, 1).is_empty()
    }

    /// Pins ever more of the first pods, until all can move.
    fn with_pins(&self, trial: &mut Trial<'_, 'a>, packer: Packer<'_>) -> Option<Vec<Step<'a>>> {
        let all = self.pods.len();
        if !trial.steers() || all > MOST_TO_REARRANGE {
            return None;
        }
        let mut counts = vec![all.div_ceil(4), all.div_ceil(2), all];
        counts.dedup();
        for pinned in counts {
            for fit in [Fit::Tightest, Fit::Loosest] {
                let before = trial.checkpoint();
                if let Some(steps) = self.pin_first(trial, pinned, packer, fit) {
                    return Some(steps);
                }
                trial.rollback(before);
            }
        }
        None
    }

    fn pin_first(
        &self,
        trial: &mut Trial<'_, 'a>,
        pinned: usize,
        packer: Packer<'_>,
        fit: Fit,
    ) -> Option<Vec<Step<'a>>> {
        let receivers = receivers(trial.state());
        let mut steps = Vec::new();
        for (position, &pod) in self.pods.iter().enumerate() {
            if position < pinned
                && let Some(node) =
                    packer.choose(trial.state(), pod, receivers.iter().copied(), fit)
                && let Ok(step) = trial.step(pod, Some(node))
            {
                steps.push(step);
            } else {
                steps.push(trial.step(pod, None).ok()?);
            }
        }
        Some(steps)
    }
}

/// The nodes on which a move may end.
fn receivers<'a>(state: &ClusterState<'a>) -> Vec<NodeRef<'a>> {
    let is_open = |node: &NodeRef<'a>| node.takes_pods() && !state.closed_nodes().contains(*node);
    state.index.snapshot.nodes().filter(is_open).collect()
}

/// Two orders that often succeed where another fails. A pod that fits anywhere can take the only
/// place of one that does not, and a large pod can take the room of several small ones.
fn other_orders<'a>(state: &ClusterState<'a>, pods: &[PodRef<'a>]) -> Vec<Vec<PodRef<'a>>> {
    if !(2..=MOST_TO_REARRANGE).contains(&pods.len()) {
        return Vec::new();
    }
    let size = |pod: &PodRef<'a>| (pod.request("cpu"), pod.request("memory"));
    let mut hardest_first = pods.to_vec();
    hardest_first.sort_by_cached_key(|pod| {
        let filter = PodFilter::new(state, *pod, Moment::Throughout);
        (filter.admitted().count(), Reverse(size(pod)))
    });
    let mut smallest_first = pods.to_vec();
    smallest_first.sort_by_key(size);
    vec![hardest_first, smallest_first]
}

/// For pods that move one by one: the order that lets the most of them move.
pub(super) fn best_order<'a>(trial: &mut Trial<'_, 'a>, pods: &mut Vec<PodRef<'a>>) {
    if !(2..=MOST_TO_REARRANGE).contains(&pods.len()) {
        return;
    }
    let mut fewest = trial.obstacles(pods, usize::MAX).len();
    if fewest == 0 {
        return;
    }
    for order in other_orders(trial.state(), pods) {
        let staying = trial.obstacles(&order, fewest).len();
        if staying < fewest {
            fewest = staying;
            *pods = order;
        }
    }
}

/// Moves the pods in the trial as an evacuation would, and returns them in the order of their
/// moves. It is for choosing among sets of pods.
pub(crate) fn try_evacuating<'a>(
    trial: &mut Trial<'_, 'a>,
    pods: &[PodRef<'a>],
) -> Result<Vec<PodRef<'a>>, Obstacle<'a>> {
    // The checks cost far less than the predictions, and no order gets past them.
    for &pod in pods {
        trial.admit(pod).map_err(|why| (pod, why))?;
    }
    Evacuation::new(pods, &[], &|_| String::new()).try_out(trial)
}
