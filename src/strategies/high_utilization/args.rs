//! The strategy's arguments, and their checks.

use crate::{
    strategies::utilization::{self, Thresholds, Usage},
    strategy::{
        args::{Names, lists, unknown_entries},
        prelude::*,
    },
};

const ONLY_THRESHOLDING: &str = "OnlyThresholdingResources";

/// Packs: empties underused nodes, so that they can be removed. It needs moves.steer, or a
/// scheduler that prefers full nodes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct HighUtilization {
    /// Required. A node is underused when each of these resources is at or below its percentage.
    pub(super) thresholds: Thresholds,
    /// It acts only when more nodes than this are underused.
    pub(super) number_of_nodes: i64,
    /// Pods of the namespaces under exclude count as usage, but stay.
    pub(super) evictable_namespaces: Names,
    /// OnlyThresholdingResources: only pods that request a resource named in thresholds go.
    eviction_modes: Vec<String>,
    /// With false, it may put all replicas of a workload on one node, and give up a soft spread or
    /// anti-affinity. The default is true.
    pub(super) keep_redundancy: Option<bool>,
}

impl Plugin for HighUtilization {
    const NAME: &str = "HighNodeUtilization";
    const POINT: ExtensionPoint = ExtensionPoint::Balance;

    fn check(&self, findings: &mut Findings) {
        utilization::check_thresholds(&self.thresholds, "thresholds", findings);
        utilization::check_resource_names(&self.thresholds, findings);
        utilization::check_namespaces(&self.evictable_namespaces, findings);
        for (at, complaint) in unknown_entries(&self.eviction_modes, &[ONLY_THRESHOLDING]) {
            findings.error(&["evictionModes", &at], complaint);
        }
        if !self.thresholds.is_empty() && self.thresholds.values().all(|percent| *percent == 100.0)
        {
            findings.warn(
                &["thresholds"],
                "at 100 every node is underused and none can take pods, \
                 so the strategy can never trigger",
            );
        }
    }
}

impl HighUtilization {
    /// Whether `evictionModes` lets the pod be picked.
    pub(super) fn mode_covers(&self, pod: &Pod) -> bool {
        if !lists(&self.eviction_modes, ONLY_THRESHOLDING) {
            return true;
        }
        let mut requested = pod.template.details.named_resources.iter();
        requested.any(|name| self.thresholds.contains_key(&**name))
    }

    /// Whether both `evictionModes` and `evictableNamespaces` do.
    pub(super) fn covers(&self, pod: &Pod) -> bool {
        self.mode_covers(pod) && self.evictable_namespaces.admits(pod.namespace())
    }

    /// Whether the arguments cover all of a node's `pods`, and no other pod is about to land there.
    pub(super) fn may_take_all<'a>(
        &self,
        cycle: &Cycle<'a>,
        node: NodeRef<'a>,
        pods: &[PodRef<'a>],
    ) -> bool {
        let mut arrivals = cycle.state().arrivals(node).iter();
        let expects_a_pod = arrivals.any(|pod| !pod.is_owned_by("DaemonSet"));
        !expects_a_pod && pods.iter().all(|pod| self.covers(pod))
    }

    /// Why the pods of this node are picked.
    pub(super) fn reason(&self, usage: &Usage<'_>) -> String {
        let figures = usage.against(&self.thresholds, "threshold");
        format!("its node is underused: {figures}")
    }
}
