//! Whether small pods that move first could leave only gaps for a large one.

use super::survey::free_room;
use crate::{
    cluster::{NodeRef, PodRef, Resources},
    placement::ClusterState,
    strategies::utilization::Thresholds,
};

/// Pods of mixed sizes, in some order, can leave each node a gap that is just too small for the
/// largest. With 250m left on each of four nodes, a last pod of 500m would stay where it is.
pub(super) fn could_strand_a_pod<'a>(
    state: &ClusterState<'a>,
    pods: &[PodRef<'a>],
    receivers: &[NodeRef<'a>],
    targets: &Thresholds,
) -> bool {
    let mut requests = Vec::new();
    let mut demand = Resources::default();
    let mut largest = Resources::default();
    for &pod in pods.iter().filter(|pod| pod.gets_scheduled_replacement()) {
        let asked = &state.index.replacement(pod).asked.requests;
        demand.add(asked);
        largest.raise_to(asked);
        requests.push(asked);
    }
    let mut sure_room = Resources::default();
    for &node in receivers {
        let mut room = free_room(state, node, targets);
        room.subtract(&largest);
        room.clamp_at_zero();
        sure_room.add(&room);
    }
    // The last pod itself needs no more than one of the gaps.
    sure_room.add(&largest);
    demand.names().any(|name| {
        let mut sizes = requests.iter().map(|asked| asked.get(name));
        let is_mixed = sizes.any(|size| 0 < size && size < largest.get(name));
        is_mixed && sure_room.get(name) < demand.get(name)
    })
}
