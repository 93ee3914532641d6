//! How full a node is.

use serde::Serialize;

use crate::cluster::{NodeRef, Resources, Snapshot};

/// Requests as percentages of a node's allocatable resources, to one decimal place.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Shares {
    pub cpu: f64,
    pub memory: f64,
    pub pods: f64,
}

impl Shares {
    /// Finished and terminating pods do not count.
    pub fn of(snapshot: &Snapshot, node: NodeRef<'_>) -> Self {
        let mut requested = Resources::default();
        for pod in snapshot.pods_on(node) {
            if pod.is_live() && !pod.is_terminating() {
                requested.add(&pod.template.held().requests);
            }
        }
        let share = |name| match node.allocatable(name) {
            0 => 0.0,
            total => (requested.get(name) as f64 * 1000.0 / total as f64).round() / 10.0,
        };
        Self {
            cpu: share("cpu"),
            memory: share("memory"),
            pods: share("pods"),
        }
    }
}

/// A share as every table and page shows it. `{:.0}` would round 62.5 to the even 62.
pub(crate) fn whole_percent(share: f64) -> f64 {
    share.round()
}
