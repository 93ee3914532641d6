//! All that goes into one cycle.

use std::rc::Rc;

use super::{QueueView, StopReason, UsageProvider, compiled::CompiledPolicy};
use crate::{
    cluster::{Millis, NodeRef, PodRef, Prices, Snapshot},
    placement::{ClusterState, Index, Scheduler},
    retry::RateLimiter,
};

#[derive(Clone, Copy)]
pub(crate) struct CycleInput<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a CompiledPolicy,
    pub scheduler: &'a Scheduler,
    pub prices: &'a Prices,
    pub now: Millis,
    pub prediction: bool,
    /// Evictions leave no trace in the ledger.
    pub dry_run: bool,
    /// The EvictionsInBackground feature gate.
    pub migrations: bool,
    pub retry: &'a dyn RateLimiter,
    pub usage: &'a dyn UsageProvider,
    /// The moves that earlier cycles have planned, and that have not ended.
    pub queue: Option<&'a QueueView>,
}

impl<'a> CycleInput<'a> {
    pub(super) fn cluster_state(&self) -> ClusterState<'a> {
        let index = Index::new(self.snapshot, self.scheduler).with_prediction(self.prediction);
        ClusterState::new(Rc::new(index), self.now)
    }

    /// How many ready nodes the policy selects.
    pub fn selected_nodes(&self) -> usize {
        self.snapshot
            .nodes()
            .filter(|node| self.policy.selects(node))
            .count()
    }

    /// Why nothing may be evicted at all.
    pub fn reason_to_skip(&self) -> Option<StopReason> {
        if self.policy.paused {
            return Some(StopReason::Paused);
        }
        let nodes = self.snapshot.nodes().map(NodeRef::get);
        let pods = self.snapshot.pods().map(PodRef::get);
        if let Some(reason) = self.policy.breaker.tripped(nodes, pods) {
            return Some(reason);
        }
        let has_too_few = self.selected_nodes() < self.policy.min_ready_nodes();
        has_too_few.then_some(StopReason::TooFewNodes)
    }
}
