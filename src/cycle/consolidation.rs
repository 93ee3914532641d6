//! What ConsolidateNodes finds in one cycle. Its fields are keys of `reseat plan -o json`.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use crate::cluster::{Cost, NodeRef, Prices, Resources};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Consolidation {
    /// The selected nodes that have some pod besides DaemonSet and static pods.
    pub in_use: Capacity,
    /// The whole set that was chosen. `maxNodes` may leave part of it to later cycles.
    pub freeable: Capacity,
    /// The part of it that this cycle empties.
    pub freed: Capacity,
    /// No plan can keep less of the nodes in use, while the same nodes are pinned.
    pub lower_bound: Capacity,
    /// The names of the freed nodes.
    pub emptied: Vec<String>,
    /// Each other node in use.
    pub pinned: Vec<PinnedNode>,
}

/// What some nodes have allocatable between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Capacity {
    pub nodes: usize,
    pub millicores: i64,
    pub memory_bytes: i64,
    /// Of every resource named like `nvidia.com/gpu`.
    pub gpus: i64,
    /// `None` without `--prices`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_cost: Option<Cost>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PinnedNode {
    pub node: String,
    /// `namespace/name` of the pod that pins it, if one does.
    pub pod: Option<String>,
    /// A short name, which is the `reason` label of the metric.
    pub reason: &'static str,
    pub message: String,
    /// The end of the message, if `pod` runs there and waiting would not let it move.
    #[serde(skip)]
    pub why_pod_stays: Option<String>,
}

impl Consolidation {
    /// The commonest reason first.
    pub fn pins_by_reason(&self) -> Vec<Vec<&PinnedNode>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for pinned in &self.pinned {
            groups.entry(pinned.reason).or_default().push(pinned);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|nodes| Reverse(nodes.len()));
        groups
    }
}

impl Capacity {
    pub fn of<'a>(nodes: impl IntoIterator<Item = NodeRef<'a>>, prices: &Prices) -> Self {
        let nodes: Vec<_> = nodes.into_iter().map(NodeRef::get).collect();
        let mut capacity = Self {
            hourly_cost: prices.total(nodes.iter().copied()),
            ..Self::default()
        };
        for node in nodes {
            capacity.add(1, &node.allocatable);
        }
        capacity
    }

    pub fn add(&mut self, nodes: usize, allocatable: &Resources) {
        self.nodes += nodes;
        self.millicores = self.millicores.saturating_add(allocatable.cpu);
        self.memory_bytes = self.memory_bytes.saturating_add(allocatable.memory);
        for (name, amount) in &allocatable.other {
            if name.ends_with("/gpu") {
                self.gpus = self.gpus.saturating_add(*amount);
            }
        }
    }
}
