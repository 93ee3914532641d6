//! Which pods find no place if some nodes are lost?

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{alike, likeliest};
use crate::{
    cluster::{NodeRef, PodRef},
    placement::{ClusterState, Moment, PodFilter, Presence},
};

/// Up to this many pods times nodes, the pods are scheduled as `reseat simulate` does it. Beyond,
/// each takes the next node that passes the filters, which costs a few nodes and not all.
const MOST_TO_SCORE: usize = 1_000_000;
/// Dealing stops once so many different pods have found no place, each of which has cost a pass
/// over every node.
const ENOUGH_EVIDENCE: usize = 500;

/// The pods that stay Pending.
pub(crate) struct Stranded<'a> {
    /// In the commonest ending.
    pub likeliest: Vec<PodRef<'a>>,
    /// In the worst one that was seen.
    pub worst: Vec<PodRef<'a>>,
    /// There may be more.
    pub is_cut_short: bool,
}

/// Takes the nodes out of the state, and returns their pods that will be scheduled again.
pub(crate) fn lose<'a>(state: &mut ClusterState<'a>, nodes: &[NodeRef<'a>]) -> Vec<PodRef<'a>> {
    let mut pods = Vec::new();
    for node in nodes {
        let own = state.index.snapshot.pods_on(*node);
        pods.extend(own.filter(|pod| state.presence(*pod) == Some(Presence::Running)));
        pods.extend(state.arrivals(*node));
        state.remove_node(*node);
    }
    pods.retain(|pod| pod.gets_scheduled_replacement());
    pods
}

/// Leaves in the state the pods that find a place.
pub(crate) fn place_again<'a>(state: &mut ClusterState<'a>, pods: Vec<PodRef<'a>>) -> Stranded<'a> {
    let snapshot = state.index.snapshot;
    if snapshot.pods().len() * snapshot.nodes().len() <= MOST_TO_SCORE {
        let outcome = likeliest(state, &[pods]);
        return Stranded {
            likeliest: outcome.run.pending,
            worst: outcome.worst_pending,
            is_cut_short: false,
        };
    }
    deal_out(state, pods)
}

/// Deals the pods round the nodes, the largest first.
fn deal_out<'a>(state: &mut ClusterState<'a>, mut pods: Vec<PodRef<'a>>) -> Stranded<'a> {
    let mut nodes: Vec<_> = state.index.nodes_in_order().collect();
    nodes.retain(|node| state.present_nodes().contains(*node));
    pods.sort_by_cached_key(|pod| {
        let requests = &pod.template.asked.requests;
        (Reverse((requests.cpu, requests.memory)), pod.cohort)
    });
    let mut left = Vec::new();
    let mut placeless = HashSet::default();
    let mut next = 0;
    for pod in pods {
        if placeless.len() >= ENOUGH_EVIDENCE {
            break;
        }
        let mut found = None;
        if !placeless.contains(&alike(pod)) {
            let filter = PodFilter::new(state, pod, Moment::Later);
            let mut positions = (next..nodes.len()).chain(0..next);
            found = positions.find(|position| filter.admits(nodes[*position]));
        }
        if let Some(position) = found {
            state.add_pod(pod, nodes[position], Presence::Running);
            next = position + 1;
        } else {
            placeless.insert(alike(pod));
            left.push(pod);
        }
    }
    Stranded {
        likeliest: left.clone(),
        worst: left,
        is_cut_short: placeless.len() >= ENOUGH_EVIDENCE,
    }
}
