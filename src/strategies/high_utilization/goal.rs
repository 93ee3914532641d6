//! Where the strategy wants a pod to land.

use std::cell::LazyCell;

use foldhash::HashSet;

use super::args::HighUtilization;
use crate::{
    strategies::utilization::{exceeds, percent},
    strategy::prelude::*,
};

/// A better node is in use, and not underused with the pod. If the pod fits on no such node, an
/// underused one that is fuller than its own will do, so that two idle nodes can be merged.
pub(super) struct Packed<'a> {
    args: &'a HighUtilization,
    /// The IDs of the nodes that the strategy leaves alone however empty they are: those that an
    /// autoscaler must keep or cannot remove, and those that have none of the resources with a threshold.
    never_emptied: HashSet<u32>,
}

impl<'a> Packed<'a> {
    pub fn new(args: &'a HighUtilization, cycle: &Cycle<'a>) -> Self {
        let mut never_emptied = HashSet::default();
        for node in cycle.state().index.snapshot.nodes() {
            let is_rated = args
                .thresholds
                .keys()
                .any(|name| node.allocatable(name) > 0);
            if !is_rated || node.is_control_plane() || !cycle.may_empty(node) {
                never_emptied.insert(node.id);
            }
        }
        Self {
            args,
            never_emptied,
        }
    }
}

impl<'a> Goal<'a> for Packed<'a> {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = mover.pod();
        if !self.args.covers(&pod) {
            return None;
        }
        let with_pod = move |node: NodeRef<'a>, name: &str| {
            let added = if node == mover.from() {
                pod.request(name)
            } else {
                mover.replacement_request(name)
            };
            let requested = mover.requested(node, name).saturating_add(added);
            percent(requested, node.allocatable(name))
        };
        let is_busy = move |node| exceeds(&self.args.thresholds, |name| with_pod(node, name));
        let fullness = move |node| -> f64 {
            let names = self.args.thresholds.keys();
            names.filter_map(|name| with_pod(node, name)).sum()
        };
        let fits_a_busy_node = LazyCell::new(move || mover.options().any(is_busy));
        Some(Box::new(move |node| {
            let stays_there = is_busy(node) || self.never_emptied.contains(&node.id);
            let unwanted = !stays_there && *fits_a_busy_node;
            let is_fuller = stays_there || fullness(node) > fullness(mover.from());
            // Moving to an empty node frees one node only by filling another.
            let packs = is_fuller && mover.is_in_use(node) && !node.is_virtual();
            let may_crowd = self.args.keep_redundancy == Some(false);
            Place::rate(
                unwanted,
                packs && (may_crowd || mover.keeps_redundancy_on(node)),
            )
        }))
    }
}
