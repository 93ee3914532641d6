//! The filters on volumes and on other pods, apart from the rest.
//!
//! [`PodFilter`](super::PodFilter) runs them last and stops at a node's first failure. To learn
//! whether a spread constraint would fail on a node that is cordoned or full, ask these alone.

use super::{
    ClusterState, Moment, NodeSet, OldPod,
    attempt::Attempt,
    filters::{
        FilterFailure, inter_pod_affinity::InterPodAffinity, node_ports::NodePorts,
        pod_topology_spread::PodTopologySpread, volume_binding, volume_zone,
    },
};
use crate::cluster::{Node, NodeRef, PodRef, Volume};

/// Those filters, prepared for one pod.
pub(crate) struct Conflicts<'a> {
    volumes: Vec<&'a Volume>,
    ports: Option<NodePorts>,
    pub(super) affinity: InterPodAffinity<'a>,
    spread: PodTopologySpread<'a>,
}

impl<'a> Conflicts<'a> {
    /// For a pod's replacement, once the pod and all terminating pods have gone.
    pub fn new(state: &ClusterState<'a>, pod: PodRef<'a>) -> Self {
        Self::of(&Attempt::new(state, pod, Moment::Settled, OldPod::Gone))
    }

    pub(super) fn of(attempt: &Attempt<'_, 'a>) -> Self {
        Self {
            volumes: volume_binding::volumes(attempt),
            ports: NodePorts::new(attempt),
            affinity: InterPodAffinity::new(attempt),
            spread: PodTopologySpread::new(attempt),
        }
    }

    /// Whether the pod has a volume that only some nodes reach.
    pub(super) fn has_volumes(&self) -> bool {
        !self.volumes.is_empty()
    }

    #[inline]
    pub(super) fn can_mount_all(&self, node: NodeRef<'_>) -> bool {
        self.volumes.iter().all(|volume| can_mount(&node, volume))
    }

    /// The first filter on other pods that a node fails.
    #[inline]
    pub(super) fn with_pods(&self, node: NodeRef<'_>) -> Option<FilterFailure<'a>> {
        if let Some(ports) = &self.ports
            && ports.is_taken(node)
        {
            return Some(FilterFailure::HostPort);
        }
        if let Some(failure) = self.affinity.broken_anti_affinity(node) {
            return Some(failure);
        }
        self.skew_or_unmet_affinity(node)
    }

    /// Keeps the nodes that pass the filters on other pods.
    pub(super) fn narrow(&self, nodes: &mut NodeSet) {
        if let Some(ports) = &self.ports {
            ports.narrow(nodes);
        }
        self.affinity.narrow(nodes);
        self.spread.narrow(nodes);
    }

    /// The first of the pod's own required rules on other pods that does not hold on a node.
    pub fn broken_rule(&self, node: NodeRef<'_>) -> Option<FilterFailure<'a>> {
        if let Some(own @ FilterFailure::AntiAffinity(_)) = self.affinity.broken_anti_affinity(node)
        {
            return Some(own);
        }
        self.skew_or_unmet_affinity(node)
    }

    #[inline]
    /// Whether the pods that it must join are there.
    pub fn meets_affinity(&self, node: NodeRef<'_>) -> bool {
        self.affinity.unmet_affinity(node).is_none()
    }

    fn skew_or_unmet_affinity(&self, node: NodeRef<'_>) -> Option<FilterFailure<'a>> {
        if let Some(constraint) = self.spread.broken(node) {
            return Some(FilterFailure::Skew(constraint));
        }
        let unmet = self.affinity.unmet_affinity(node);
        unmet.map(FilterFailure::Affinity)
    }

    pub fn is_clear(&self, node: NodeRef<'_>) -> bool {
        self.can_mount_all(node) && self.with_pods(node).is_none()
    }
}

#[inline]
pub(crate) fn can_mount(node: &Node, volume: &Volume) -> bool {
    volume_binding::reaches(volume, node) && volume_zone::reaches(volume, node)
}
