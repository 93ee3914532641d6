//! NodePorts: no pod on the node may hold one of the pod's host ports, with the same protocol, on
//! the same address or on all addresses.

use crate::{
    cluster::NodeRef,
    placement::{Counts, NodeSet, Plugin, attempt::Attempt},
};

pub(in crate::placement) struct NodePorts {
    /// By node, the pods that hold such a port.
    holders: Counts,
}

impl NodePorts {
    /// `None` if every node passes.
    pub fn new(attempt: &Attempt<'_, '_>) -> Option<Self> {
        if !attempt.profile.filters(Plugin::NodePorts) || attempt.template.details.ports.is_empty()
        {
            return None;
        }
        let rivals = attempt.index.groups.port_rivals(attempt.pod.get());
        let holders = attempt.count_pods(&rivals, &attempt.index.hosts);
        Some(Self { holders })
    }

    /// Keeps the nodes that pass.
    pub fn narrow(&self, nodes: &mut NodeSet) {
        self.holders.remove_occupied(nodes);
    }

    #[inline]
    pub fn is_taken(&self, node: NodeRef<'_>) -> bool {
        self.holders.at(node).is_some_and(|pods| pods > 0)
    }
}
