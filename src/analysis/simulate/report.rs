//! The data of `reseat simulate`. Its fields are the keys of the JSON output.

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::{
    analysis::{
        plan::Plan,
        shares::Shares,
        what_if::{Placed, WorkloadName},
    },
    cluster::{Cost, Key, NodeRef, Prices, Snapshot},
};

#[derive(Default, Serialize)]
pub(crate) struct Simulation {
    /// The names of the nodes that each change concerns.
    pub lost: Vec<String>,
    pub drained: Vec<String>,
    pub added: Vec<String>,
    pub pending: Vec<Pending>,
    /// The workloads that lose every Ready pod, if only until a replacement has started.
    pub down: Vec<WorkloadName>,
    pub blocked: Vec<Blocked>,
    pub placed: Vec<Placed>,
    /// The running pods that make way for pods of a higher priority, as `namespace/name`.
    pub preempted: Vec<String>,
    /// The pods that go and have no owner to replace them, as `namespace/name`.
    pub gone: Vec<String>,
    /// The nodes that exist afterwards.
    pub nodes: Vec<NodeLoad>,
    /// If there are prices.
    #[serde(rename = "hourlyCost", skip_serializing_if = "Option::is_none")]
    pub hourly_cost: Option<CostChange>,
    pub warnings: Vec<String>,
    /// The name of the policy's file, or its recipe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// What that policy would do next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// For each replacement, the first pod of its line: `web-1` for `web-1''`.
    #[serde(skip)]
    pub(super) originals: HashMap<Key, Key>,
}

/// What the nodes cost. Those that are lost or drained are taken to be gone afterwards.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct CostChange {
    pub before: Cost,
    pub after: Cost,
}

impl CostChange {
    pub(super) fn new(
        prices: &Prices,
        before: &Snapshot,
        after: &Snapshot,
        drained: &[String],
    ) -> Option<Self> {
        let drained = HashSet::from_iter(drained.iter().map(String::as_str));
        let staying = after.nodes().filter(|node| !drained.contains(node.name()));
        Some(Self {
            before: prices.total(before.nodes().map(NodeRef::get))?,
            after: prices.total(staying.map(NodeRef::get))?,
        })
    }
}

impl Simulation {
    /// How many more pods are Pending than before the changes.
    pub fn newly_pending(&self) -> usize {
        let workloads = self.pending.iter();
        workloads
            .map(|pending| pending.pods - pending.already_pending)
            .sum()
    }

    pub fn has_planned_downtime(&self) -> bool {
        let mut evictions = self.plan.iter().flat_map(|plan| &plan.evictions);
        evictions.any(|eviction| eviction.downtime)
    }

    /// Of the changes alone, whatever a policy does next.
    pub fn is_harmless(&self) -> bool {
        self.newly_pending() == 0 && self.down.is_empty() && self.blocked.is_empty()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pending {
    #[serde(flatten)]
    pub workload: WorkloadName,
    pub pods: usize,
    /// How many of them the workload had before the changes.
    pub already_pending: usize,
    pub reason: String,
}

/// A pod that stays on a drained node.
#[derive(Serialize)]
pub(crate) struct Blocked {
    /// `namespace/name`.
    pub pod: String,
    pub node: String,
    pub reason: String,
}

#[derive(Serialize)]
pub(crate) struct NodeLoad {
    pub name: String,
    /// `None` for a node that is added.
    pub before: Option<Shares>,
    pub after: Shares,
}
