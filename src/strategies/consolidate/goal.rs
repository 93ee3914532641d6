//! Where the strategy wants a pod to land.

use crate::{
    placement::packing::stays_within,
    strategies::{consolidate::holdups::Doomed, utilization::Thresholds},
    strategy::prelude::*,
};

/// A better node is a machine in use, and stays within `targetThresholds` with the pod. The cycle itself
/// refuses the nodes that are being emptied. A pod that holds up a doomed node may go to any machine
/// but one that it would hold up.
pub(super) struct InUse<'a> {
    pub targets: &'a Thresholds,
    pub keeps_redundancy: bool,
    pub doomed: Doomed,
}

impl<'a> Goal<'a> for InUse<'a> {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        if self.doomed.nodes.contains(mover.from()) {
            // A drain must finish. A drifted node can wait for a better place.
            let keeps_redundancy = self.keeps_redundancy && !mover.from().is_being_drained();
            return Some(Box::new(move |node| {
                let is_better = node != mover.from()
                    && !node.is_virtual()
                    && !self.doomed.unheld.contains(node)
                    && (!keeps_redundancy || mover.keeps_redundancy_on(node));
                Place::rate(false, is_better)
            }));
        }
        Some(Box::new(move |node| {
            let with_pod = |name: &str| {
                let requested = mover.requested(node, name);
                requested.saturating_add(mover.replacement_request(name))
            };
            if stays_within(self.targets, node, with_pod)
                && mover.is_in_use(node)
                && !node.is_virtual()
                && !self.doomed.nodes.contains(node)
                && (!self.keeps_redundancy || mover.keeps_redundancy_on(node))
            {
                Place::Better
            } else {
                Place::NoBetter
            }
        }))
    }
}
