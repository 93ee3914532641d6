//! The strategy's arguments.

use crate::{
    strategies::utilization,
    strategy::{
        args::{Names, Span},
        prelude::*,
    },
};

/// Moves a few pods off one node, so that a Pending pod can start there. It helps where the
/// cluster has the room, but in pieces.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MakeRoom {
    /// How long a pod must have been unschedulable, which gives an autoscaler its turn. The
    /// default is `2m`.
    pub(super) min_pending_age: Span,
    /// Pods of the namespaces under exclude are not moved.
    pub(super) evictable_namespaces: Names,
}

impl Default for MakeRoom {
    fn default() -> Self {
        Self {
            min_pending_age: Span::minutes(2),
            evictable_namespaces: Names::default(),
        }
    }
}

impl Plugin for MakeRoom {
    const NAME: &str = "MakeRoomForPendingPods";
    const POINT: ExtensionPoint = ExtensionPoint::Balance;

    fn check(&self, findings: &mut Findings) {
        utilization::check_namespaces(&self.evictable_namespaces, findings);
    }
}
