//! Whether small pods that move first could leave only gaps for a large one.

use foldhash::HashMap;

use crate::{
    cluster::{NodeRef, PodRef, Resources},
    placement::{ClusterState, Moment},
};

/// Pods of mixed sizes, in some order, can leave each node a gap that is just too small for the
/// largest. With 250m left on each of four nodes, a last pod of 500m would stay where it is.
pub(crate) fn could_strand_a_pod<'a>(
    state: &ClusterState<'a>,
    pods: &[PodRef<'a>],
    receivers: &[NodeRef<'a>],
) -> bool {
    let mut requests_by_reach = HashMap::<_, Vec<_>>::default();
    for &pod in pods.iter().filter(|pod| pod.gets_scheduled_replacement()) {
        let requests = requests_by_reach.entry(state.index.reach(pod)).or_default();
        requests.push(&state.index.replacement(pod).asked.requests);
    }
    for (reach, requests) in &requests_by_reach {
        // The room of another pool is of no use to these pods, but its pods may take theirs.
        let mut nodes = receivers.to_vec();
        nodes.retain(|node| reach.contains(*node));
        let mut rivals = Vec::new();
        for (other_reach, other_requests) in &requests_by_reach {
            if nodes.iter().any(|node| other_reach.contains(*node)) {
                rivals.extend(other_requests);
            }
        }
        let mut largest = Resources::default();
        for asked in requests {
            largest.raise_to(asked);
        }
        if could_crowd_out(&rivals, &largest, &sure_room(state, &nodes, &largest)) {
            return true;
        }
    }
    false
}

/// What the nodes take in any order, the largest pod included.
fn sure_room(state: &ClusterState<'_>, nodes: &[NodeRef<'_>], largest: &Resources) -> Resources {
    // The last pod itself needs no more than one of the gaps.
    let mut total = largest.clone();
    for node in nodes {
        let mut room = node.allocatable.clone();
        room.subtract(&state.loads(Moment::Later)[node.index()].requests);
        if room.covers(largest) {
            room.subtract(largest);
            total.add(&room);
        }
    }
    total
}

fn could_crowd_out(rivals: &[&Resources], largest: &Resources, room: &Resources) -> bool {
    largest.names().any(|name| {
        let sizes = || rivals.iter().map(|asked| asked.get(name));
        let is_mixed = sizes().any(|size| 0 < size && size < largest.get(name));
        is_mixed && room.get(name) < sizes().fold(0, i64::saturating_add)
    })
}
