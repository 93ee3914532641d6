//! PodTopologySpread: for each `DoNotSchedule` constraint, the node must have the topology key, and
//!
//! ```text
//! pods in its domain + (1 if the pod selects itself) - pods in the smallest domain <= maxSkew
//! ```
//!
//! With fewer domains than `minDomains`, the smallest counts as empty.

use crate::{
    cluster::{NodeRef, Spread},
    placement::{Counts, NodeSet, Plugin, attempt::Attempt},
};

#[derive(Default)]
pub(in crate::placement) struct PodTopologySpread<'a> {
    limits: Vec<Limit<'a>>,
}

struct Limit<'a> {
    constraint: &'a Spread,
    pods: Counts,
    /// How many pods a domain may have already, and still take this one.
    most: i32,
}

impl<'a> PodTopologySpread<'a> {
    pub fn new(attempt: &Attempt<'_, 'a>) -> Self {
        if !attempt.profile.filters(Plugin::PodTopologySpread) {
            return Self::default();
        }
        let defaults = attempt
            .profile
            .default_spread
            .as_deref()
            .unwrap_or_default();
        let constraints = attempt.spread_constraints(true, defaults);
        let mut limits = Vec::new();
        for (constraint, group) in &constraints {
            let all_keys = constraints.iter().map(|(other, _)| &*other.topology_key);
            let nodes = attempt
                .state
                .eligible_nodes(attempt.pod, constraint, all_keys);
            let topology = attempt.index.topology(&constraint.topology_key);
            let pods = attempt.count_spread(constraint, group, &topology, &nodes);
            let domains = attempt.index.domains(&topology, &nodes);
            let has_too_few = (domains.len() as i64) < i64::from(constraint.min_domains);
            let smallest = if has_too_few || pods.occupied.len() < domains.len() {
                0
            } else {
                domains
                    .iter()
                    .map(|domain| pods.in_domain(*domain))
                    .min()
                    .unwrap_or(0)
            };
            let most = smallest + constraint.max_skew - i32::from(attempt.is_in(group));
            limits.push(Limit {
                constraint,
                pods,
                most,
            });
        }
        Self { limits }
    }

    /// Keeps the nodes that pass.
    pub fn narrow(&self, nodes: &mut NodeSet) {
        for limit in &self.limits {
            nodes.intersect(&limit.pods.nodes_where(|pods| pods <= limit.most));
        }
    }

    /// The first constraint that the pod would break on a node.
    #[inline]
    pub fn broken(&self, node: NodeRef<'_>) -> Option<&'a Spread> {
        for limit in &self.limits {
            if limit.pods.at(node).is_none_or(|pods| pods > limit.most) {
                return Some(limit.constraint);
            }
        }
        None
    }
}
