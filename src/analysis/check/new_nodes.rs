//! Would one more node, like one that the cluster has, give a pod the place that it lacks?

use std::rc::Rc;

use foldhash::HashSet;

use super::{finding::Rule, moves::helps};
use crate::{
    analysis::what_if::{add_copy, shape_of},
    cluster::{Millis, NodeRef, PodRef, Snapshot, Store},
    placement::{ClusterState, Index, Moment, PodFilter, Scheduler},
};

/// For each pod and the rule that it offends, a node whose copy would help. `snapshot` is of `store`.
pub(super) fn nodes_to_copy<'a>(
    store: &Store,
    snapshot: &'a Snapshot,
    scheduler: &Scheduler,
    now: Millis,
    pods: &[(PodRef<'a>, Rule)],
) -> Vec<Option<NodeRef<'a>>> {
    if pods.is_empty() {
        return Vec::new();
    }
    let mut store = store.clone();
    let mut shapes = HashSet::default();
    let mut names = Vec::new();
    // The advice names the first node that will do, so the ready ones come first.
    let mut nodes = Vec::from_iter(snapshot.nodes());
    nodes.sort_by_key(|node| !node.ready);
    for node in nodes {
        if shapes.insert(shape_of(node.get())) {
            names.push((node, add_copy(&mut store, snapshot, node, 1, now)));
        }
    }
    let larger = Snapshot::new(&store);
    let copies: Vec<_> = names
        .iter()
        .filter_map(|(original, name)| Some((*original, larger.node_named(name)?)))
        .collect();
    let state = ClusterState::new(Rc::new(Index::new(&larger, scheduler)), now);

    let node_to_copy = |&(pod, rule): &(PodRef<'a>, Rule)| {
        let is_better = |copy| pod.node().is_none_or(|from| helps(rule, from, copy));
        let filter = PodFilter::new(&state, larger.same_pod(&pod)?, Moment::Settled);
        let (original, _) = copies
            .iter()
            .find(|(_, copy)| filter.admits(*copy) && is_better(*copy))?;
        Some(*original)
    };
    pods.iter().map(node_to_copy).collect()
}
