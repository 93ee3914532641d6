//! `spareNodes`: does a set leave room for nodes to fail?

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::{
    cluster::{NodeRef, PodRef},
    placement::{
        ClusterState, Moment, PodFilter,
        packing::Weights,
        queue::{Stranded, lose, place_again},
    },
};

/// Compares what a failure strands after some moves with what it strands now.
pub(super) struct SpareRoom<'a> {
    /// The cluster before any move.
    before: ClusterState<'a>,
    /// The nodes with pods, the largest first.
    in_use: Vec<NodeRef<'a>>,
    /// The empty nodes that are not due for removal yet.
    idle: Vec<NodeRef<'a>>,
    /// The nodes that are on their way out.
    going: Vec<NodeRef<'a>>,
    /// How many nodes fail together.
    failures: usize,
}

impl<'a> SpareRoom<'a> {
    pub fn new(state: &ClusterState<'a>, weights: &Weights, failures: usize) -> Self {
        let snapshot = state.index.snapshot;
        let mut spare = Self {
            before: state.fork(),
            in_use: Vec::new(),
            idle: Vec::new(),
            going: Vec::new(),
            failures,
        };
        for node in snapshot
            .nodes()
            .filter(|node| node.ready && !node.is_virtual())
        {
            if snapshot.pods_on(node).any(|pod| pod.occupies_its_node()) {
                spare.in_use.push(node);
            } else if node.is_due_for_removal() {
                spare.going.push(node);
            } else {
                spare.idle.push(node);
            }
        }
        spare
            .in_use
            .sort_by_key(|node| Reverse(weights.worth(&node.allocatable)));
        spare
    }

    /// A pod that some failure would strand once the `emptied` nodes are gone, and would not now.
    pub fn stranded(
        &mut self,
        after: &ClusterState<'a>,
        emptied: &[NodeRef<'a>],
    ) -> Option<PodRef<'a>> {
        let mut after = after.fork();
        remove(&mut after, emptied);
        let mut staying = self.in_use.clone();
        staying.retain(|node| !emptied.contains(node));

        // An autoscaler may remove the idle nodes or keep them, so both must be safe.
        let start = self.before.checkpoint();
        let mut found = None;
        for (absent, is_needed) in [(&self.going, true), (&self.idle, !self.idle.is_empty())] {
            remove(&mut self.before, absent);
            remove(&mut after, absent);
            if is_needed && found.is_none() {
                found = first_stranded(&mut self.before, &mut after, &staying, self.failures);
            }
        }
        self.before.rollback(start);
        found
    }

    /// Whether the pod could run on the node, if that were empty.
    pub fn could_take(&mut self, node: NodeRef<'a>, pod: PodRef<'a>) -> bool {
        let start = self.before.checkpoint();
        let snapshot = self.before.index.snapshot;
        for other in snapshot
            .pods_on(node)
            .filter(|other| other.occupies_its_node())
        {
            self.before.remove_pod(other);
        }
        let admits = PodFilter::new(&self.before, pod, Moment::Later).admits(node);
        self.before.rollback(start);
        admits
    }
}

fn remove<'a>(state: &mut ClusterState<'a>, nodes: &[NodeRef<'a>]) {
    for node in nodes {
        state.remove_node(*node);
    }
}

/// Fails each node in turn, together with the largest of the others if several fail.
fn first_stranded<'a>(
    before: &mut ClusterState<'a>,
    after: &mut ClusterState<'a>,
    staying: &[NodeRef<'a>],
    failures: usize,
) -> Option<PodRef<'a>> {
    for &failed in staying {
        let others = staying.iter().copied().filter(|other| *other != failed);
        let others: Vec<_> = others.take(failures - 1).collect();
        let with_others = |node: NodeRef<'a>| [&[node][..], &others].concat();
        let stranded = stranded_by(after, &with_others(failed)).worst;

        let mut stranded_before = HashMap::default();
        for &pod in &stranded {
            let count = |pods: &[PodRef<'a>]| {
                pods.iter()
                    .filter(|other| other.workload() == pod.workload())
                    .count()
            };
            // A pod that has moved was exposed to the failure of its old node.
            let mut exposures = [failed].into_iter().chain(pod.node());
            let is_no_worse = exposures.any(|node| {
                let earlier = stranded_before
                    .entry(node.id)
                    .or_insert_with(|| stranded_by(before, &with_others(node)).likeliest);
                count(earlier) >= count(&stranded)
            });
            if !is_no_worse {
                return Some(pod);
            }
        }
    }
    None
}

fn stranded_by<'a>(state: &mut ClusterState<'a>, failed: &[NodeRef<'a>]) -> Stranded<'a> {
    let start = state.checkpoint();
    let pods = lose(state, failed);
    let stranded = place_again(state, pods);
    state.rollback(start);
    stranded
}
