//! Finds the node on which the cheapest moves let a Pending pod start.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{args::MakeRoom, victims::VictimSearch};
use crate::{
    cycle::{Kept, Trial},
    placement::{FilterFailure, Moment, PodFilter},
    strategies::{
        packing::{Packer, Prices, Rehearsal, Step, sort_hardest_first},
        utilization::Thresholds,
    },
    strategy::prelude::*,
};

/// A search looks at every pod of the cluster, so one cycle makes no more than this.
const MOST_SEARCHES: usize = 200;
/// How many sets of moves one cycle tries, for all Pending pods together.
const MOST_TRIES: usize = 5000;

/// The moves that make room, and where.
pub(super) struct Room<'a> {
    pub node: NodeRef<'a>,
    pub steps: Vec<Step<'a>>,
}

/// The pods to move off one node.
struct Proposal<'a> {
    node: NodeRef<'a>,
    victims: Vec<PodRef<'a>>,
    /// The pods that they were chosen from.
    movable: Vec<PodRef<'a>>,
}

pub(super) struct Search<'s> {
    args: &'s MakeRoom,
    prices: Prices,
    /// The IDs of the pods that a check keeps.
    kept: HashSet<u32>,
    searches_left: usize,
    tries_left: usize,
}

impl<'s> Search<'s> {
    pub fn new(cycle: &Cycle<'_>, args: &'s MakeRoom) -> Self {
        Self {
            args,
            prices: Prices::new(cycle.state(), cycle.nodes()),
            kept: HashSet::default(),
            searches_left: MOST_SEARCHES,
            tries_left: MOST_TRIES,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.searches_left == 0 || self.tries_left == 0
    }

    /// Tries the proposals from the cheapest on. If one of a proposal's pods cannot move, its node
    /// gets another turn without that pod. The error says why no move helps.
    pub fn find_room<'a>(
        &mut self,
        cycle: &mut Cycle<'a>,
        pending: PodRef<'a>,
    ) -> Result<Room<'a>, String> {
        let nodes = possible_nodes(cycle, pending);
        if nodes.is_empty() {
            return Err("could run on no node, whatever left it".into());
        }
        self.searches_left = self.searches_left.saturating_sub(1);
        let mut proposals = BTreeMap::new();
        for node in nodes {
            let movable = self.movable_pods(cycle, node);
            if let Some(proposal) = self.propose(cycle, pending, node, movable) {
                proposals.insert(self.cost(&proposal), proposal);
            }
        }

        let mut first_failure = None;
        while self.tries_left > 0
            && let Some((_, mut proposal)) = proposals.pop_first()
        {
            self.tries_left -= 1;
            let node = proposal.node;
            let failure = match self.rehearse(cycle, pending, &mut proposal) {
                Ok(steps) => return Ok(Room { node, steps }),
                Err(failure) => failure,
            };
            if let Failure::Stuck(stuck, _) = failure {
                proposal.movable.retain(|pod| pod.id != stuck.id);
                if let Some(next) = self.propose(cycle, pending, node, proposal.movable) {
                    proposals.insert(self.cost(&next), next);
                }
            }
            first_failure.get_or_insert_with(|| failure.describe(node));
        }
        Err(first_failure.unwrap_or_else(|| "is kept out by pods that may not move".into()))
    }

    fn movable_pods<'a>(&self, cycle: &Cycle<'a>, node: NodeRef<'a>) -> Vec<PodRef<'a>> {
        let mut pods = cycle.pods_on(node);
        pods.retain(|pod| {
            pod.occupies_its_node()
                && pod.gets_scheduled_replacement()
                && self.args.evictable_namespaces.admits(pod.namespace())
                && !self.kept.contains(&pod.id)
        });
        pods
    }

    fn propose<'a>(
        &self,
        cycle: &mut Cycle<'a>,
        pending: PodRef<'a>,
        node: NodeRef<'a>,
        movable: Vec<PodRef<'a>>,
    ) -> Option<Proposal<'a>> {
        let search = VictimSearch {
            pending,
            node,
            movable: &movable,
            prices: &self.prices,
        };
        let mut victims = search.by_size(cycle.state())?;
        let mut trial = cycle.trial();
        if !search.fits_without(&mut trial, &victims) {
            victims = search.by_filters(&mut trial)?;
        }
        (!victims.is_empty()).then_some(Proposal {
            node,
            victims,
            movable,
        })
    }

    /// Fewer moves are cheaper, then less important pods, then smaller ones.
    fn cost(&self, proposal: &Proposal<'_>) -> impl Ord + use<> {
        let victims = &proposal.victims;
        let mut importance: Vec<_> = victims.iter().map(|pod| pod.importance()).collect();
        importance.sort_by(|a, b| b.cmp(a));
        let sizes = victims
            .iter()
            .map(|pod| self.prices.worth(&pod.template.held().requests));
        let size = sizes.fold(0, i64::saturating_add);
        (victims.len(), importance, size, proposal.node.id)
    }

    fn rehearse<'a>(
        &mut self,
        cycle: &mut Cycle<'a>,
        pending: PodRef<'a>,
        proposal: &mut Proposal<'a>,
    ) -> Result<Vec<Step<'a>>, Failure<'a>> {
        let node = proposal.node;
        sort_hardest_first(&mut proposal.victims, cycle.state(), &self.prices);
        let admission = cycle.trial().reserve_evictions(&proposal.victims);
        if let Err((pod, why)) = admission {
            if cycle.trial().reserve_evictions(&[pod]).is_err() {
                self.kept.insert(pod.id);
            }
            return Err(Failure::Stuck(pod, why));
        }

        let receivers: Vec<_> = cycle.state().index.snapshot.nodes().collect();
        let rehearsal = Rehearsal {
            packer: Packer {
                prices: &self.prices,
                targets: &Thresholds::new(),
                keeps_redundancy: false,
            },
            pods: &proposal.victims,
            receivers: &receivers,
            may_steer: cycle.steers(),
        };
        let mut trial = cycle.trial();
        trial.close(node);
        let steps = match rehearsal.run(&mut trial) {
            Ok(steps) => steps,
            Err(obstacles) => {
                let first = obstacles.first();
                return Err(first.map_or(Failure::Taken, |(pod, why)| Failure::Stuck(*pod, *why)));
            }
        };
        if room_goes_to(&mut trial, pending, node, &steps) {
            Ok(steps)
        } else {
            Err(Failure::Taken)
        }
    }
}

/// The selected nodes that the pod could run on if other pods left them.
fn possible_nodes<'a>(cycle: &Cycle<'a>, pending: PodRef<'a>) -> Vec<NodeRef<'a>> {
    let state = cycle.state();
    let filter = PodFilter::new(state, pending, Moment::Later);
    let could_be_freed = |node: &NodeRef<'a>| {
        let is_about_pods = matches!(
            filter.refusal(*node),
            Some(
                FilterFailure::Insufficient(_)
                    | FilterFailure::HostPort
                    | FilterFailure::AntiAffinity(_)
                    | FilterFailure::Repelled(_)
            )
        );
        is_about_pods
            && node.allocatable.covers(&pending.template.asked.requests)
            && !state.closed_nodes().contains(*node)
    };
    cycle.nodes().filter(could_be_freed).collect()
}

/// After each move, the simulation offers the room to the Pending pods as the scheduler would. A
/// smaller one, or one of higher priority, may take it first. Another replica is as good.
fn room_goes_to<'a>(
    trial: &mut Trial<'_, 'a>,
    pending: PodRef<'a>,
    node: NodeRef<'a>,
    steps: &[Step<'a>],
) -> bool {
    let earlier = trial.state().arrivals(node).len();
    for step in steps {
        if trial.try_move(step.pod, step.pinned_to).is_err() {
            return false;
        }
    }
    let mut arrivals = trial.state().arrivals(node).iter().skip(earlier);
    arrivals.any(|pod| pod.cohort == pending.cohort)
}

#[derive(Clone, Copy)]
enum Failure<'a> {
    Stuck(PodRef<'a>, KeepReason),
    /// Another Pending pod would get the room.
    Taken,
}

impl Failure<'_> {
    fn describe(self, node: NodeRef<'_>) -> String {
        let node = node.name();
        match self {
            Self::Stuck(pod, why) => {
                let kept = Kept(why);
                format!("could run on {node}, but {pod} stays there, because {kept}")
            }
            Self::Taken => format!("could run on {node}, but another pod would take the room"),
        }
    }
}
