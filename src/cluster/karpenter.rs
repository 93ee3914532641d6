//! What Karpenter's NodePools say about removing their nodes.

use std::time::Duration;

use super::{Node, Text};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodePool {
    /// It has a fixed number of `replicas`, so Karpenter neither consolidates it nor reads its
    /// `consolidateAfter`.
    pub is_static: bool,
    /// Its `consolidateAfter` is `Never`, which keeps even an empty node.
    pub never_consolidates: bool,
    /// Its `consolidationPolicy` is `WhenEmpty`.
    pub removes_only_empty_nodes: bool,
    pub budgets: Vec<PoolBudget>,
}

/// How many of a pool's nodes may be going at once.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PoolBudget {
    /// With none, it applies to all.
    pub reasons: Vec<Text>,
    pub nodes: u32,
    pub is_percent: bool,
    /// A cron schedule in UTC, and for how long the budget applies each time.
    pub window: Option<(Text, Duration)>,
}

/// Why Karpenter would remove a node.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Disruption {
    Empty,
    Underutilized,
    Drifted,
}

impl PoolBudget {
    pub fn applies_to(&self, disruption: Disruption) -> bool {
        let name = match disruption {
            Disruption::Empty => "Empty",
            Disruption::Underutilized => "Underutilized",
            Disruption::Drifted => "Drifted",
        };
        self.reasons.is_empty() || self.reasons.iter().any(|reason| **reason == *name)
    }

    /// A percentage is rounded up.
    pub fn among(&self, nodes: usize) -> usize {
        if self.is_percent {
            (nodes * self.nodes as usize).div_ceil(100)
        } else {
            self.nodes as usize
        }
    }
}

impl NodePool {
    /// Whether Karpenter evicts pods to free its nodes, at least at some times.
    pub fn consolidates(&self) -> bool {
        let is_ruled_out = self.budgets.iter().any(|budget| {
            budget.nodes == 0
                && budget.window.is_none()
                && budget.applies_to(Disruption::Underutilized)
        });
        !self.is_static
            && !self.never_consolidates
            && !self.removes_only_empty_nodes
            && !is_ruled_out
    }
}

impl Node {
    /// The name of its NodePool, if Karpenter manages it.
    pub(crate) fn node_pool(&self) -> Option<&str> {
        self.labels.get("karpenter.sh/nodepool")
    }
}
