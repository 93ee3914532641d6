//! Which nodes must stay for the sake of Pending pods?

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::{
    cluster::{NodeRef, PodRef},
    placement::queue::{Prospect, Prospects, is_left_though_it_fits, pending_pods},
    strategy::Cycle,
};

/// A pod that has been unbound for less time, and has not been refused, is only waiting its turn.
const SCHEDULING_TIME: Duration = Duration::from_secs(10);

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
        let mut pending = Self::default();
        let mut seen = HashSet::default();
        for pod in pending_pods(snapshot) {
            let is_new =
                pod.created.is_some() && cycle.age(pod).unwrap_or_default() < SCHEDULING_TIME;
            let is_waiting = pod.is_unschedulable() || !is_new;
            if !is_waiting || pod.is_owned_by("DaemonSet") || !seen.insert(pod.cohort) {
                continue;
            }
            if is_left_though_it_fits(state, pod, cycle.now()) {
                pending.hopeless.insert(pod.cohort);
                continue;
            }
            let prospects = Prospects::new(state, pod);
            for node in snapshot.nodes() {
                if matches!(prospects.on(node), Prospect::Fits | Prospect::LacksRoom) {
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
