//! InterPodAffinity. In the node's domain for each required term there must be:
//!
//! ```text
//! no pod that the pod's anti-affinity term selects
//! no pod whose own anti-affinity term selects the pod
//! some pod that all of the pod's affinity terms select
//! ```

use super::FilterFailure;
use crate::{
    cluster::{NodeRef, PodTerm},
    placement::{Counts, Differences, NodeSet, Plugin, attempt::Attempt},
};

#[derive(Default)]
pub(in crate::placement) struct InterPodAffinity<'a> {
    /// A domain with any of these pods is closed.
    avoided: Vec<(Counts, FilterFailure<'a>)>,
    /// A domain needs one of these pods.
    needed: Vec<(Counts, &'a PodTerm)>,
    /// The pod needs only its own kind, and none runs yet. Then any node with the topology keys
    /// will do, or the first replica could never start.
    is_first: bool,
}

impl<'a> InterPodAffinity<'a> {
    pub fn new(attempt: &Attempt<'_, 'a>) -> Self {
        let mut filter = Self::default();
        if !attempt.profile.filters(Plugin::InterPodAffinity) {
            return filter;
        }
        for avoided in &attempt.relations.avoided {
            let pods = attempt.count_pods(&avoided.pods, &avoided.topology);
            filter.avoided.push((pods, avoided.failure));
        }
        let rules = &*attempt.template.pod_rules;
        if !rules.affinity.is_empty() {
            let wanted = attempt.index.groups.matching(&rules.affinity);
            for term in &rules.affinity {
                filter
                    .needed
                    .push((attempt.count_for_term(&wanted, term), term));
            }
            let none_runs = filter.needed.iter().all(|(pods, _)| pods.total() == 0);
            filter.is_first = none_runs && attempt.is_in(&wanted);
        }
        filter
    }

    /// Keeps the nodes that pass.
    pub fn narrow(&self, nodes: &mut NodeSet) {
        for (pods, _) in &self.avoided {
            pods.remove_occupied(nodes);
        }
        for (pods, _) in &self.needed {
            nodes.intersect(&pods.nodes_where(|pods| pods > 0 || self.is_first));
        }
    }

    /// Adds all that [`unmet_affinity`](Self::unmet_affinity) reads of a node.
    pub fn add_differences(&self, differences: &mut Differences) {
        for (pods, _) in &self.needed {
            differences.add_counts(pods);
        }
    }

    /// The first anti-affinity term, of this pod or another, that closes a node.
    #[inline]
    pub fn broken_anti_affinity(&self, node: NodeRef<'_>) -> Option<FilterFailure<'a>> {
        for (pods, failure) in &self.avoided {
            if pods.at(node).is_some_and(|pods| pods > 0) {
                return Some(*failure);
            }
        }
        None
    }

    /// The first affinity term that a node does not meet.
    #[inline]
    pub fn unmet_affinity(&self, node: NodeRef<'_>) -> Option<&'a PodTerm> {
        for (pods, term) in &self.needed {
            let is_met = pods.at(node).is_some_and(|pods| pods > 0 || self.is_first);
            if !is_met {
                return Some(term);
            }
        }
        None
    }
}
