//! NodeVolumeLimits: for each CSI driver of which the pod brings a volume to the node,
//!
//! ```text
//! distinct volumes of the node's pods and of this one + left-over attachments <= the CSINode's count
//! ```

use super::occupants;
use crate::{
    cluster::{Kind, NodeRef, PodRef},
    placement::{
        Plugin,
        attachments::{self, Disk},
        attempt::Attempt,
    },
};

pub(in crate::placement) struct NodeVolumeLimits<'a> {
    needed: Vec<Disk<'a>>,
}

impl<'a> NodeVolumeLimits<'a> {
    /// `None` if every node passes.
    pub fn new(attempt: &Attempt<'_, 'a>) -> Option<Self> {
        let snapshot = attempt.index.snapshot;
        if volume_count(attempt.pod) == 0
            || !snapshot.knows(Kind::CsiNode)
            || !attempt.index.prediction
            || !attempt.profile.filters(Plugin::NodeVolumeLimits)
        {
            return None;
        }
        let needed = distinct(attachments::needed_by(snapshot, attempt.pod.get()).collect());
        (!needed.is_empty()).then_some(Self { needed })
    }

    pub fn is_exceeded(&self, attempt: &Attempt<'_, 'a>, node: NodeRef<'_>) -> bool {
        let disks = attempt.index.attachments().on(node);
        // Most nodes are so far from their limits that nothing needs counting.
        let arrivals = attempt.state.arrivals(node).iter();
        let arriving: usize = arrivals.map(|pod| volume_count(*pod)).sum();
        let at_most = disks.of_pods.len() + disks.left_over.len() + arriving + self.needed.len();
        if disks.limits.iter().all(|(_, limit)| at_most <= *limit) {
            return false;
        }

        let mut in_use = Vec::new();
        for (pod, disk) in &disks.of_pods {
            if occupants::remains(attempt, *pod) {
                in_use.push(*disk);
            }
        }
        for pod in occupants::arrived(attempt, node) {
            in_use.extend(attachments::needed_by(attempt.index.snapshot, pod.get()));
        }
        let in_use = distinct(in_use);
        let is_in_use = |disk: &Disk<'a>| disk.handle.is_some() && in_use.contains(disk);

        disks.limits.iter().any(|(driver, limit)| {
            let is_of_driver = |disk: &&Disk<'a>| disk.driver == *driver;
            let needed = self.needed.iter().filter(is_of_driver);
            let added = needed.filter(|disk| !is_in_use(disk)).count();
            let left_over = disks.left_over.iter().filter(|disk| !is_in_use(disk));
            let attached = in_use.iter().chain(left_over).filter(is_of_driver).count();
            added > 0 && attached + added > *limit
        })
    }
}

fn volume_count(pod: PodRef<'_>) -> usize {
    pod.claims.len() + pod.template.details.ephemeral_volumes.len()
}

fn distinct(mut disks: Vec<Disk<'_>>) -> Vec<Disk<'_>> {
    disks.sort_unstable();
    disks.dedup_by(|a, b| a == b && a.handle.is_some());
    disks
}
