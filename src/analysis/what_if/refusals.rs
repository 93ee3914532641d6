//! Says why a pod fits nowhere, as the scheduler's FailedScheduling event does.

use std::cmp::Reverse;

use crate::{
    cluster::PodRef,
    placement::{ClusterState, FilterFailure, Moment, PodFilter},
    text::count,
};

/// Such as `too little free cpu (3 nodes), pod anti-affinity (1 node)`.
pub(in crate::analysis) fn why_no_node_fits<'a>(
    state: &ClusterState<'a>,
    pod: PodRef<'a>,
    moment: Moment,
) -> String {
    let filter = PodFilter::new(state, pod, moment);
    let mut failures = filter.count_refusals(state.present_nodes());
    if failures.is_empty() {
        return "there is no node".into();
    }
    failures.sort_by_key(|(_, nodes)| Reverse(*nodes));
    let mut parts = Vec::new();
    for (failure, nodes) in failures {
        parts.push(format!("{} ({})", in_brief(failure), count(nodes, "node")));
    }
    parts.join(", ")
}

fn in_brief(failure: FilterFailure<'_>) -> String {
    match failure {
        FilterFailure::NotReady => "not ready".into(),
        FilterFailure::Cordoned => "cordoned".into(),
        FilterFailure::Taints => "untolerated taint".into(),
        FilterFailure::NodeAffinity => "node selector or affinity".into(),
        FilterFailure::Insufficient("pods") => "no free pod slot".into(),
        FilterFailure::Insufficient(resource) => format!("too little free {resource}"),
        FilterFailure::HostPort => "host port taken".into(),
        FilterFailure::Volume => "volume out of reach".into(),
        FilterFailure::VolumeLimit => "no volume can be attached".into(),
        FilterFailure::Devices => "devices not free".into(),
        FilterFailure::Skew(spread) => format!("spread over {}", spread.topology_key),
        FilterFailure::Affinity(_) => "pod affinity".into(),
        FilterFailure::AntiAffinity(_) => "pod anti-affinity".into(),
        FilterFailure::Repelled(_) => "another pod's anti-affinity".into(),
    }
}
