//! DefaultPreemption: a pod that fits nowhere takes the place of pods with a lower priority.
//!
//! The scheduler also prefers victims whose disruption budget allows it, which is left out here.

use std::cmp::Reverse;

use rand::{RngExt, rngs::StdRng};

use crate::{
    cluster::{NodeRef, PodRef},
    placement::{ClusterState, Moment, PodFilter, Presence},
};

/// The scheduler too stops at a sample, which starts at a random node.
const MOST_CANDIDATES: usize = 20;

pub(super) struct Preemption {
    /// Of all pods that could be preempted. In most clusters no pod in the queue is above it.
    lowest_priority: i32,
}

fn priority(pod: PodRef<'_>) -> i32 {
    pod.priority().unwrap_or(0)
}

impl Preemption {
    pub fn new(state: &ClusterState<'_>) -> Self {
        let examples = state.index.snapshot.examples();
        Self {
            lowest_priority: examples.map(priority).min().unwrap_or(0),
        }
    }

    /// The node whose victims matter least, and those victims. The state is left as it was.
    pub fn find<'a>(
        &self,
        state: &mut ClusterState<'a>,
        pod: PodRef<'a>,
        random: &mut StdRng,
    ) -> Option<(NodeRef<'a>, Vec<PodRef<'a>>)> {
        let snapshot = state.index.snapshot;
        let nodes = snapshot.nodes().len();
        if priority(pod) <= self.lowest_priority || nodes == 0 {
            return None;
        }
        let first = random.random_range(0..nodes);
        let mut candidates = Vec::new();
        for position in first..first + nodes {
            let node = snapshot.node((position % nodes) as u32);
            let before = state.checkpoint();
            if let Some(victims) = victims_on(state, pod, node) {
                candidates.push((node, victims));
            }
            state.rollback(before);
            if candidates.len() == MOST_CANDIDATES {
                break;
            }
        }
        candidates.into_iter().min_by_key(|(_, victims)| {
            let highest = victims.iter().copied().map(priority).max();
            (highest, victims.len())
        })
    }
}

/// Takes every pod of a lower priority off the node, then puts back as many as still leave room.
fn victims_on<'a>(
    state: &mut ClusterState<'a>,
    pod: PodRef<'a>,
    node: NodeRef<'a>,
) -> Option<Vec<PodRef<'a>>> {
    let mut lower: Vec<_> = state.index.snapshot.pods_on(node).collect();
    lower.retain(|other| {
        priority(*other) < priority(pod)
            && other.occupies_its_node()
            && state.presence(*other) == Some(Presence::Running)
    });
    if lower.is_empty() {
        return None;
    }
    let fits = |state: &ClusterState<'a>| PodFilter::new(state, pod, Moment::Later).admits(node);
    for other in &lower {
        state.remove_pod(*other);
    }
    if !fits(state) {
        return None;
    }

    lower.sort_by_key(|other| (Reverse(priority(*other)), other.started.get()));
    let mut victims = Vec::new();
    for other in lower {
        let without = state.checkpoint();
        state.add_pod(other, node, Presence::Running);
        if !fits(state) {
            state.rollback(without);
            victims.push(other);
        }
    }
    Some(victims)
}
