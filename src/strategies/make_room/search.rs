//! Finds the node on which the cheapest moves let a Pending pod start.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{args::MakeRoom, victims::VictimSearch};
use crate::{
    cycle::{Evacuation, Kept},
    placement::{
        packing::{Packer, Weights, sort_hardest_first},
        queue::{Prospect, Prospects},
    },
    strategies::utilization::Thresholds,
    strategy::prelude::*,
};

/// A search looks at every pod of the cluster, so one cycle makes no more than this.
const MOST_SEARCHES: usize = 200;
/// How many sets of moves one cycle tries, for all Pending pods together.
const MOST_TRIES: usize = 5000;

/// The pods to move off one node.
struct Proposal<'a> {
    node: NodeRef<'a>,
    victims: Vec<PodRef<'a>>,
    /// The pods that they were chosen from.
    movable: Vec<PodRef<'a>>,
}

pub(super) struct Search<'s> {
    args: &'s MakeRoom,
    weights: Weights,
    /// The IDs of the pods that a check keeps.
    kept: HashSet<u32>,
    searches_left: usize,
    tries_left: usize,
}

impl<'s> Search<'s> {
    pub fn new(cycle: &Cycle<'_>, args: &'s MakeRoom) -> Self {
        Self {
            args,
            weights: Weights::new(cycle.state(), cycle.nodes()),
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
    pub fn make_room<'a>(
        &mut self,
        cycle: &mut Cycle<'a>,
        pending: PodRef<'a>,
    ) -> Result<(), String> {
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
            let failure = match self.carry_out(cycle, pending, &mut proposal) {
                Ok(()) => return Ok(()),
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
            weights: &self.weights,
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
            .map(|pod| self.weights.worth(&pod.template.held().requests));
        let size = sizes.fold(0, i64::saturating_add);
        (victims.len(), importance, size, proposal.node.id)
    }

    fn carry_out<'a>(
        &mut self,
        cycle: &mut Cycle<'a>,
        pending: PodRef<'a>,
        proposal: &mut Proposal<'a>,
    ) -> Result<(), Failure<'a>> {
        let node = proposal.node;
        sort_hardest_first(&mut proposal.victims, cycle.state(), &self.weights);
        let admission = cycle.trial().reserve_evictions(&proposal.victims);
        if let Err((pod, why)) = admission {
            if cycle.trial().reserve_evictions(&[pod]).is_err() {
                self.kept.insert(pod.id);
            }
            return Err(Failure::Stuck(pod, why));
        }

        let packer = Packer {
            weights: &self.weights,
            targets: &Thresholds::new(),
            keeps_redundancy: false,
        };
        let reason = |_| format!("its room lets the Pending pod {pending} start");
        let evacuated = cycle.evacuate(&Evacuation {
            packer: Some(packer),
            makes_room_for: Some(pending),
            ..Evacuation::new(&proposal.victims, &[node], &reason)
        });
        evacuated.map_err(|obstacles| match obstacles.first() {
            Some(&(pod, why)) if pod.id != pending.id => Failure::Stuck(pod, why),
            _ => Failure::Taken,
        })
    }
}

/// The selected nodes that the pod could run on if other pods left them.
fn possible_nodes<'a>(cycle: &Cycle<'a>, pending: PodRef<'a>) -> Vec<NodeRef<'a>> {
    let state = cycle.state();
    let prospects = Prospects::new(state, pending);
    let could_be_freed = |node: &NodeRef<'a>| {
        matches!(
            prospects.on(*node),
            Prospect::LacksRoom | Prospect::Conflicts
        ) && !state.closed_nodes().contains(*node)
    };
    cycle.nodes().filter(could_be_freed).collect()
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
