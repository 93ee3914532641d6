//! Bin packing with the scheduler's filters and without its scores. It says what is possible, at
//! a small part of the cost of a prediction, which says what would happen.

use super::{Thresholds, Weights, stays_within};
use crate::{
    cluster::{NodeRef, PodRef},
    placement::{ClusterState, Moment, PodFilter, Standing, Suitability},
};

/// Which of the nodes that a pod fits on it gets.
#[derive(Clone, Copy)]
pub(crate) enum Fit {
    First,
    /// The one with the least room, which keeps the large gaps for large pods.
    Tightest,
    /// The one with the most room, which keeps a node's cpu from running out before its GPUs.
    Loosest,
}

#[derive(Clone, Copy)]
pub(crate) struct Packer<'p> {
    pub weights: &'p Weights,
    /// No node is filled above these percentages.
    pub targets: &'p Thresholds,
    /// See [`Standing::redundancy`].
    pub keeps_redundancy: bool,
}

impl Packer<'_> {
    /// A node for the pod's replacement.
    pub fn choose<'a>(
        &self,
        state: &ClusterState<'a>,
        pod: PodRef<'a>,
        receivers: impl IntoIterator<Item = NodeRef<'a>>,
        fit: Fit,
    ) -> Option<NodeRef<'a>> {
        let filter = PodFilter::new(state, pod, Moment::Later);
        let asked = &state.index.replacement(pod).asked.requests;
        let suitability = Suitability::new(&state.index, pod);
        let redundancy = self
            .keeps_redundancy
            .then(|| Standing::redundancy(state, pod));
        let mut possible = receivers.into_iter().filter(|node| {
            let with_pod = |name: &str| {
                let requested = filter.load(*node).requests.get(name);
                requested.saturating_add(asked.get(name))
            };
            filter.admits(*node)
                && Some(*node) != pod.node()
                && stays_within(self.targets, *node, with_pod)
                && suitability.misfit(*node).is_none()
                && redundancy
                    .as_ref()
                    .is_none_or(|redundancy| redundancy.holds_on(*node))
        });
        let room = |node: &NodeRef<'a>| {
            let requested = self.weights.worth(&filter.load(*node).requests);
            let allocatable = self.weights.worth(&node.allocatable);
            allocatable.saturating_sub(requested)
        };
        match fit {
            Fit::First => possible.next(),
            Fit::Tightest => possible.min_by_key(room),
            Fit::Loosest => possible.max_by_key(room),
        }
    }
}
