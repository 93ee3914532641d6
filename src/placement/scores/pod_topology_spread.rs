//! PodTopologySpread. Over the `ScheduleAnyway` constraints:
//!
//! ```text
//! cost  = round(sum of (pods in the node's domain * ln(domains + 2) + maxSkew - 1))
//! score = 100 * (highest cost + lowest cost - cost) / highest cost
//! ```
//!
//! A node that lacks one of the topology keys scores 0. Under the built-in constraints it is
//! scored by the keys that it has, so that a cluster without zones still spreads by host.

use std::{rc::Rc, sync::LazyLock};

use super::relative::{Prepared, RelativeScore};
use crate::{
    cluster::{NodeRef, Spread},
    placement::{Counts, Differences, NodeSet, Topology, attempt::Attempt},
};

pub(in crate::placement) const HOSTNAME: &str = "kubernetes.io/hostname";

static BUILT_IN: LazyLock<[Spread; 2]> = LazyLock::new(|| {
    [(HOSTNAME, 3), ("topology.kubernetes.io/zone", 5)].map(|(key, max_skew)| Spread {
        max_skew,
        topology_key: key.into(),
        hard: false,
        selector: None,
        min_domains: 0,
        honor_affinity: true,
        honor_taints: false,
    })
});

struct PodTopologySpread {
    constraints: Vec<Constraint>,
    /// The nodes that have the keys that are needed. The others score 0.
    scored: NodeSet,
    sample_size: usize,
}

struct Constraint {
    topology: Rc<Topology>,
    is_by_hostname: bool,
    pods: Counts,
    max_skew: i32,
}

pub(super) fn prepare<'a>(attempt: &Attempt<'_, 'a>) -> Prepared<'a> {
    let index = attempt.index;
    let configured = attempt.profile.default_spread.as_deref();
    let spreads = attempt.spread_constraints(false, configured.unwrap_or(&*BUILT_IN));
    if spreads.is_empty() {
        return None;
    }
    let is_built_in = configured.is_none() && attempt.template.pod_rules.spread.is_empty();
    let mut needed_keys: Vec<&'a str> = Vec::new();
    if !is_built_in {
        needed_keys.extend(spreads.iter().map(|(spread, _)| &*spread.topology_key));
    }

    let mut constraints = Vec::new();
    for (spread, group) in &spreads {
        let topology = index.topology(&spread.topology_key);
        let is_by_hostname = &*spread.topology_key == HOSTNAME;
        let pods = if is_by_hostname {
            attempt.count_spread(spread, group, &index.hosts, &index.all_nodes)
        } else {
            let keys = needed_keys.iter().copied();
            let eligible = attempt.state.eligible_nodes(attempt.pod, spread, keys);
            attempt.count_spread(spread, group, &topology, &eligible)
        };
        constraints.push(Constraint {
            topology,
            is_by_hostname,
            pods,
            max_skew: spread.max_skew,
        });
    }
    Some(Box::new(PodTopologySpread {
        constraints,
        scored: index.having(needed_keys),
        sample_size: attempt.sample_size(),
    }))
}

impl PodTopologySpread {
    fn costs(&self, nodes: &[NodeRef<'_>], feasible: &NodeSet) -> Vec<i64> {
        let scored = feasible.and(&self.scored);
        let mut costs = vec![0.0; nodes.len()];
        for constraint in &self.constraints {
            let domains = if constraint.is_by_hostname {
                // Each node that the scheduler samples is a domain.
                scored.len().min(self.sample_size)
            } else {
                constraint.topology.domains_among(&scored)
            };
            let weight = (domains as f64 + 2.0).ln();
            for (cost, node) in costs.iter_mut().zip(nodes) {
                if constraint.topology.domain(*node).is_some() {
                    let pods = f64::from(constraint.pods.at(*node).unwrap_or(0));
                    *cost += pods * weight + f64::from(constraint.max_skew - 1);
                }
            }
        }
        costs.into_iter().map(|cost| (cost + 0.5) as i64).collect()
    }
}

impl<'a> RelativeScore<'a> for PodTopologySpread {
    fn add_differences(&self, differences: &mut Differences) {
        for constraint in &self.constraints {
            // Pods are counted by host even on a node that lacks the hostname label.
            differences.add_set(&constraint.topology.keyed);
            differences.add_counts(&constraint.pods);
        }
    }

    fn scores(&self, nodes: &[NodeRef<'a>], feasible: &NodeSet) -> Option<Vec<i64>> {
        let costs = self.costs(nodes, feasible);
        let mut lowest = i64::MAX;
        let mut highest = 0;
        for (cost, node) in costs.iter().zip(nodes) {
            if self.scored.contains(*node) {
                lowest = lowest.min(*cost);
                highest = highest.max(*cost);
            }
        }
        let score = |(cost, node): (i64, &NodeRef<'_>)| {
            if !self.scored.contains(*node) {
                0
            } else if cost == lowest {
                // This also covers a highest cost of zero.
                100
            } else {
                100 * (highest + lowest - cost) / highest
            }
        };
        Some(costs.into_iter().zip(nodes).map(score).collect())
    }
}
