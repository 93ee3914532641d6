//! The list of the built-in strategies.

use super::{
    consolidate::Consolidate, duplicates::Duplicates, failed_pods::FailedPods,
    high_utilization::HighUtilization, inter_pod_affinity::InterPodAffinity,
    inter_pod_anti_affinity::InterPodAntiAffinity, low_utilization::LowUtilization,
    make_room::MakeRoom, node_affinity::NodeAffinity, node_taints::NodeTaints,
    pod_lifetime::PodLifeTime, too_many_restarts::TooManyRestarts, topology_spread::TopologySpread,
};
use crate::strategy::Registry;

impl Default for Registry {
    /// The built-in strategies.
    fn default() -> Self {
        Self::empty()
            .with::<Consolidate>()
            .with::<Duplicates>()
            .with::<FailedPods>()
            .with::<HighUtilization>()
            .with::<InterPodAffinity>()
            .with::<InterPodAntiAffinity>()
            .with::<LowUtilization>()
            .with::<MakeRoom>()
            .with::<NodeAffinity>()
            .with::<NodeTaints>()
            .with::<PodLifeTime>()
            .with::<TooManyRestarts>()
            .with::<TopologySpread>()
    }
}
