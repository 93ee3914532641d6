//! Which nodes must stay for the sake of Pending pods?

use std::{cell::LazyCell, time::Duration};

use foldhash::{HashMap, HashSet};

use crate::{
    cluster::{NodeRef, PodRef, Resources},
    placement::{Conflicts, FilterFailure, Moment, PodFilter},
    strategy::Cycle,
};

/// A pod that has been unbound for less time, and has not been refused, is only waiting its turn.
const SCHEDULING_TIME: Duration = Duration::from_secs(10);
/// The scheduler tries every refused pod again within five minutes, and this is twice that.
const RETRY_TIME: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(super) struct PendingPods<'a> {
    /// By node ID, a pod that could run on the node if other pods made way.
    wanting: HashMap<u32, PodRef<'a>>,
    /// The cohorts of the pods that no room would help.
    hopeless: HashSet<u32>,
}

impl<'a> PendingPods<'a> {
    /// A pod that is too large for every node, selects none, or waits for something else than
    /// room, holds nothing up.
    pub fn new(cycle: &Cycle<'a>) -> Self {
        let state = cycle.state();
        let snapshot = state.index.snapshot;
        let room_if_empty = LazyCell::new(|| {
            let nodes = snapshot.nodes();
            Vec::from_iter(nodes.map(|node| room_beside_daemons(cycle, node)))
        });

        let mut pending = Self::default();
        let mut seen = HashSet::default();
        for pod in snapshot.pods().filter(|pod| pod.awaits_a_node()) {
            let is_new =
                pod.created.is_some() && cycle.age(pod).unwrap_or_default() < SCHEDULING_TIME;
            let is_waiting = pod.is_unschedulable() || !is_new;
            if !is_waiting
                || pod.is_owned_by("DaemonSet")
                || snapshot.waits_for_claim(&pod)
                || !seen.insert(pod.cohort)
            {
                continue;
            }
            if is_left_though_it_fits(cycle, pod) {
                pending.hopeless.insert(pod.cohort);
                continue;
            }
            let filter = PodFilter::new(state, pod, Moment::Later);
            let conflicts = Conflicts::new(state, pod);
            for node in snapshot.nodes() {
                let could_run = match filter.refusal(node) {
                    None => true,
                    Some(FilterFailure::Insufficient(_)) => {
                        room_if_empty[node.index()].covers(&pod.template.asked.requests)
                            && conflicts.is_clear(node)
                    }
                    Some(_) => false,
                };
                if could_run {
                    pending.wanting.entry(node.id).or_insert(pod);
                }
            }
        }
        pending
    }

    pub fn wanting(&self, node: NodeRef<'_>) -> Option<PodRef<'a>> {
        self.wanting.get(&node.id).copied()
    }

    pub fn is_hopeless(&self, pod: PodRef<'_>) -> bool {
        pod.node_name.is_none() && self.hopeless.contains(&pod.cohort)
    }
}

/// Whether the pod has long been without a node, though one has room for it. Then something that
/// reseat does not model holds it, or its `schedulerName` names no scheduler. One that another
/// scheduler has refused may wait for room for its whole gang.
fn is_left_though_it_fits<'a>(cycle: &Cycle<'a>, pod: PodRef<'a>) -> bool {
    let state = cycle.state();
    let waited = pod
        .unschedulable_since()
        .and_then(|since| cycle.since(since));
    if waited.unwrap_or_default() < RETRY_TIME || pod.nominated.is_some() {
        return false;
    }
    if !state.index.scheduler.knows(&pod) {
        return pod.conditions.is_empty();
    }
    let mut nodes = state.index.snapshot.nodes();
    let is_expected_on = |node| state.arrivals(node).iter().any(|other| other.id == pod.id);
    pod.is_unschedulable()
        && nodes.any(|node| is_expected_on(node) && state.has_arrived(pod, node, Moment::Now))
}

fn room_beside_daemons<'a>(cycle: &Cycle<'a>, node: NodeRef<'a>) -> Resources {
    let mut room = node.allocatable.clone();
    for pod in cycle.pods_on(node) {
        if pod.is_live() && (pod.is_static() || pod.is_owned_by("DaemonSet")) {
            room.subtract(&pod.template.held().requests);
        }
    }
    room
}
