//! The fewest, least important pods that must leave a node for a Pending pod to fit there.

use std::cmp::Reverse;

use crate::{
    cluster::{NodeRef, PodRef, Resources},
    cycle::Trial,
    placement::{ClusterState, Moment, PodFilter, packing::Weights},
};

/// Chooses among the pods of one node, for one Pending pod.
pub(super) struct VictimSearch<'s, 'a> {
    pub pending: PodRef<'a>,
    pub node: NodeRef<'a>,
    pub movable: &'s [PodRef<'a>],
    pub weights: &'s Weights,
}

impl<'a> VictimSearch<'_, 'a> {
    /// Those that free enough of each resource; `None` if all of `movable` would not. While no one
    /// pod frees what still lacks, it takes the pod that frees most of that.
    pub fn by_size(&self, state: &ClusterState<'a>) -> Option<Vec<PodRef<'a>>> {
        let lacking_at_first = shortfall(state, self.pending, self.node);
        let mut left = self.movable.to_vec();
        // Of two pods that will do, the smaller is the easier to place.
        left.sort_by_cached_key(|pod| (pod.importance(), self.weights.worth(held(*pod)), pod.id));

        let mut victims = Vec::new();
        let mut lacking = lacking_at_first.clone();
        while !Resources::default().covers(&lacking) {
            let enough = left.iter().position(|pod| held(*pod).covers(&lacking));
            let pod = left.remove(enough.or_else(|| most_helpful(&left, &lacking))?);
            lacking.subtract(held(pod));
            lacking.clamp_at_zero();
            victims.push(pod);
        }

        // The first were taken for their size alone. A less important pod may do in the place of one.
        for position in 0..victims.len() {
            let mut lacking = lacking_at_first.clone();
            for (other, pod) in victims.iter().enumerate() {
                if other != position {
                    lacking.subtract(held(*pod));
                }
            }
            let importance = victims[position].importance();
            let is_better =
                |pod: &PodRef<'a>| pod.importance() < importance && held(*pod).covers(&lacking);
            if let Some(better) = left.iter().position(is_better) {
                victims[position] = left.remove(better);
            }
        }
        Some(victims)
    }

    /// For a pod that needs more than room: a host port, say. As in the scheduler's preemption,
    /// all of `movable` go, and each comes back if it can, the most important first.
    pub fn by_filters(&self, trial: &mut Trial<'_, 'a>) -> Option<Vec<PodRef<'a>>> {
        if !self.fits_without(trial, self.movable) {
            return None;
        }
        let mut victims = self.movable.to_vec();
        victims
            .sort_by_cached_key(|pod| (Reverse(pod.importance()), self.weights.worth(held(*pod))));
        let mut position = 0;
        while position < victims.len() {
            let spared = victims.remove(position);
            if !self.fits_without(trial, &victims) {
                victims.insert(position, spared);
                position += 1;
            }
        }
        Some(victims)
    }

    pub fn fits_without(&self, trial: &mut Trial<'_, 'a>, victims: &[PodRef<'a>]) -> bool {
        let before = trial.checkpoint();
        for pod in victims {
            trial.remove(*pod);
        }
        let fits = PodFilter::new(trial.state(), self.pending, Moment::Later).admits(self.node);
        trial.rollback(before);
        fits
    }
}

fn held(pod: PodRef<'_>) -> &Resources {
    &pod.get().template.held().requests
}

/// How much more the pod asks for than the node has free.
fn shortfall(state: &ClusterState<'_>, pending: PodRef<'_>, node: NodeRef<'_>) -> Resources {
    let asked = &pending.template.asked.requests;
    let requested = &state.loads(Moment::Later)[node.index()].requests;
    let mut lacking = Resources::default();
    for name in asked.names().filter(|name| asked.get(name) > 0) {
        let free = node.allocatable(name).saturating_sub(requested.get(name));
        *lacking.slot(name) = asked.get(name).saturating_sub(free).max(0);
    }
    lacking
}

/// The position of the first pod among those that free the largest share of what lacks.
fn most_helpful(pods: &[PodRef<'_>], lacking: &Resources) -> Option<usize> {
    let mut best = None;
    let mut best_share = 0.0;
    for (position, pod) in pods.iter().enumerate() {
        let mut share = 0.0;
        for name in lacking.names().filter(|name| lacking.get(name) > 0) {
            share += (held(*pod).get(name) as f64 / lacking.get(name) as f64).min(1.0);
        }
        if share > best_share {
            best = Some(position);
            best_share = share;
        }
    }
    best
}
