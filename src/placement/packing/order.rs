//! The order in which pods are moved: those with the fewest places to go first.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::weights::Weights;
use crate::{
    cluster::PodRef,
    placement::{ClusterState, NodeSet},
};

/// The nodes that any of the pods could run on.
pub(crate) fn reach_of<'a>(
    state: &ClusterState<'a>,
    pods: impl Iterator<Item = PodRef<'a>>,
) -> NodeSet {
    let mut nodes = NodeSet::of(state.index.snapshot, |_| false);
    let mut seen = HashSet::default();
    for pod in pods {
        let template = &pod.get().template;
        let rules = std::ptr::from_ref(&*template.node_rules);
        if seen.insert((rules, template.tolerations.as_ptr())) {
            nodes = nodes.or(&state.index.reach(pod));
        }
    }
    nodes
}

/// Whether a node with room can refuse the pod because of its volumes or of other pods.
fn has_hard_rules(pod: PodRef<'_>) -> bool {
    let rules = &pod.template.pod_rules;
    !pod.claims.is_empty()
        || !pod.template.details.ports.is_empty()
        || !rules.affinity.is_empty()
        || !rules.anti_affinity.is_empty()
        || rules.spread.iter().any(|spread| spread.hard)
}

/// Constrained pods come first, then large ones, so that small ones fill the gaps. A pod with
/// required pod affinity comes last, because the pod that it follows may have to move too.
pub(crate) fn sort_hardest_first<'a>(
    pods: &mut [PodRef<'a>],
    state: &ClusterState<'a>,
    weights: &Weights,
) {
    pods.sort_by_cached_key(|pod| {
        let follows_another = !pod.template.pod_rules.affinity.is_empty();
        // By powers of two: 49 possible nodes instead of 50 are no reason to go before a larger pod.
        let places = state.index.reach(*pod).len().checked_ilog2();
        let size = weights.worth(&state.index.replacement(*pod).asked.requests);
        (
            follows_another,
            places,
            !has_hard_rules(*pod),
            Reverse(size),
            pod.id,
        )
    });
}
