//! What an autoscaler would do with each node, as far as the cluster shows that.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use foldhash::HashSet;

use super::window::{Window, parse_schedule};
use crate::{
    cluster::{Disruption, Millis, NodePool, NodeRef, PoolBudget, Snapshot},
    text::first_few,
};

/// What Karpenter's NodePools allow at one time.
pub(crate) struct Karpenter<'a> {
    snapshot: &'a Snapshot,
    /// The pools whose empty nodes stay.
    keeping_empty: HashSet<&'a str>,
    /// The pools whose drifted nodes stay.
    keeping_drifted: HashSet<&'a str>,
}

/// The nodes of one pool.
#[derive(Default)]
struct Members {
    all: usize,
    /// These use up the budget for as long as they are down.
    down: usize,
}

impl<'a> Karpenter<'a> {
    pub fn new(snapshot: &'a Snapshot, now: Millis) -> Self {
        let mut members = BTreeMap::<_, Members>::new();
        for node in snapshot.nodes() {
            // A node that is starting or being deleted is soon out of the count.
            let is_settled =
                node.labels.get("karpenter.sh/initialized").is_some() && !node.is_being_drained();
            if let Some(pool) = node.get().node_pool() {
                let members = members.entry(pool).or_default();
                members.all += 1;
                members.down += usize::from(is_settled && !node.ready);
            }
        }
        let mut karpenter = Self {
            snapshot,
            keeping_empty: HashSet::default(),
            keeping_drifted: HashSet::default(),
        };
        for (name, members) in members {
            let Some(pool) = snapshot.node_pools.get(name) else {
                continue;
            };
            if pool.is_static
                || pool.never_consolidates
                || !allows(pool, &members, Disruption::Empty, now)
            {
                karpenter.keeping_empty.insert(name);
            }
            if !allows(pool, &members, Disruption::Drifted, now) {
                karpenter.keeping_drifted.insert(name);
            }
        }
        karpenter
    }

    /// Whether the node would stay even if it were empty.
    pub fn keeps(&self, node: NodeRef<'_>) -> bool {
        node.node_pool()
            .is_some_and(|pool| self.keeping_empty.contains(pool))
    }

    /// Whether the node has drifted, and will be replaced once its pods allow that.
    pub fn replaces(&self, node: NodeRef<'_>) -> bool {
        self.snapshot.drifted_nodes.contains(node.name())
            && !node.must_be_kept()
            && node
                .node_pool()
                .is_none_or(|pool| !self.keeping_drifted.contains(pool))
    }
}

fn allows(pool: &NodePool, members: &Members, disruption: Disruption, now: Millis) -> bool {
    let mut budgets = pool.budgets.iter();
    !budgets.any(|budget| {
        budget.applies_to(disruption)
            && budget.among(members.all) <= members.down
            && is_in_force(budget, now)
    })
}

fn is_in_force(budget: &PoolBudget, now: Millis) -> bool {
    let Some((schedule, duration)) = &budget.window else {
        return true;
    };
    let Ok(schedule) = parse_schedule(schedule) else {
        return true;
    };
    let window = Window {
        schedule,
        duration: *duration,
        zone: Tz::UTC,
    };
    window.closes(now).is_some()
}

/// An autoscaler that evicts pods to free nodes. It evicts first, so it takes sole replicas down.
pub(crate) struct ConsolidatingAutoscaler {
    pub name: &'static str,
    /// What shows it.
    pub evidence: String,
    /// The settings with which it removes only empty nodes.
    pub settings: &'static str,
}

/// Those that are at work on these nodes.
pub(crate) fn consolidating_autoscalers<'a>(
    snapshot: &'a Snapshot,
    nodes: impl Iterator<Item = NodeRef<'a>>,
) -> Vec<ConsolidatingAutoscaler> {
    let mut pools = Vec::new();
    let mut is_cluster_autoscaler_at_work = false;
    for node in nodes {
        if let Some(name) = node.node_pool()
            && snapshot
                .node_pools
                .get(name)
                .is_some_and(|pool| pool.consolidates())
        {
            pools.push(name.to_owned());
        }
        // Its flags cannot be seen. Set up to remove only empty nodes, it marks no other.
        is_cluster_autoscaler_at_work |= node.is_unneeded()
            && snapshot
                .pods_on(node)
                .any(|pod| pod.occupies_its_node() && pod.ready && pod.request("cpu") > 0);
    }
    pools.sort_unstable();
    pools.dedup();

    let mut found = Vec::new();
    if !pools.is_empty() {
        found.push(ConsolidatingAutoscaler {
            name: "Karpenter",
            evidence: format!(
                "its NodePool {} has it evict pods from underutilized nodes",
                first_few(&pools)
            ),
            settings: "consolidationPolicy: WhenEmpty",
        });
    }
    if is_cluster_autoscaler_at_work {
        found.push(ConsolidatingAutoscaler {
            name: "Cluster Autoscaler",
            evidence: "it has marked a node that has pods as a candidate for deletion".into(),
            settings: "--scale-down-utilization-threshold=0.001 --ignore-daemonsets-utilization",
        });
    }
    found
}
