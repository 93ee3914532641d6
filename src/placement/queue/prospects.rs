//! What it would take for a Pending pod to run on a node.

use crate::{
    cluster::{Millis, NodeRef, PodRef, Resources},
    placement::{ClusterState, Conflicts, FilterFailure, Moment, PodFilter},
};

/// The scheduler tries every refused pod again within five minutes, and this is twice that.
const RETRY_TIME: Millis = 600_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Prospect {
    Fits,
    /// Other pods would have to free some room.
    LacksRoom,
    /// Some particular pod would have to go: one with its host port, or one that it avoids.
    Conflicts,
    /// No pod's leaving would help.
    Never,
}

/// The prospects of one pod.
pub(crate) struct Prospects<'s, 'a> {
    state: &'s ClusterState<'a>,
    pod: PodRef<'a>,
    filter: PodFilter<'s, 'a>,
    conflicts: Conflicts<'a>,
}

impl<'s, 'a> Prospects<'s, 'a> {
    pub fn new(state: &'s ClusterState<'a>, pod: PodRef<'a>) -> Self {
        Self {
            state,
            pod,
            filter: PodFilter::new(state, pod, Moment::Later),
            conflicts: Conflicts::new(state, pod),
        }
    }

    pub fn on(&self, node: NodeRef<'a>) -> Prospect {
        let prospect = match self.filter.refusal(node) {
            None => return Prospect::Fits,
            Some(FilterFailure::Insufficient(_)) if self.conflicts.is_clear(node) => {
                Prospect::LacksRoom
            }
            Some(
                FilterFailure::Insufficient(_)
                | FilterFailure::HostPort
                | FilterFailure::AntiAffinity(_)
                | FilterFailure::Repelled(_),
            ) => Prospect::Conflicts,
            Some(_) => return Prospect::Never,
        };
        if self
            .room_if_emptied(node)
            .covers(&self.pod.template.asked.requests)
        {
            prospect
        } else {
            Prospect::Never
        }
    }

    fn room_if_emptied(&self, node: NodeRef<'a>) -> Resources {
        let mut room = node.allocatable.clone();
        for pod in self.state.index.snapshot.pods_on(node) {
            if pod.is_live() && (pod.is_static() || pod.is_owned_by("DaemonSet")) {
                room.subtract(&pod.template.held().requests);
            }
        }
        room
    }
}

/// Whether the pod has long been without a node, though `state` has found it one. Then something
/// that reseat does not model holds it, or its `schedulerName` names no scheduler. One that another
/// scheduler has refused may wait for room for its whole gang.
pub(crate) fn is_left_though_it_fits<'a>(
    state: &ClusterState<'a>,
    pod: PodRef<'a>,
    now: Millis,
) -> bool {
    let has_waited = pod
        .unschedulable_since()
        .is_some_and(|since| now.saturating_sub(since) >= RETRY_TIME);
    if !has_waited || pod.nominated.is_some() {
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
