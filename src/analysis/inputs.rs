//! What an analysis works from.

use crate::{
    cluster::{Millis, Prices, Snapshot, Store},
    cycle::{CycleInput, KeepReason, Kept, Ledger, StopReason, UsageProvider},
    placement::Scheduler,
    policy::Policy,
    retry::MaxOf,
    text::count,
};

/// A policy, and a cluster at one moment.
pub(crate) struct Inputs {
    pub policy: Policy,
    pub store: Store,
    pub now: Millis,
    pub ledger: Ledger,
    pub prediction: bool,
    pub scheduler: Scheduler,
    pub prices: Prices,
    /// The EvictionsInBackground feature gate.
    pub migrations: bool,
    pub usage: Box<dyn UsageProvider>,
    /// Empty: an analysis sends no eviction, so none is refused and retried.
    pub retry: MaxOf,
}

impl Inputs {
    /// Why a cycle did not run, in words.
    pub fn why_skipped(&self, snapshot: &Snapshot, halt: StopReason) -> String {
        let why = Kept(KeepReason::Halted(halt));
        if halt != StopReason::TooFewNodes {
            return why.to_string();
        }
        let selected = self.cycle_input(snapshot).selected_nodes();
        let all = count(snapshot.nodes().len(), "node");
        format!("{why}: {selected} of {all} are ready and match nodeSelector")
    }

    pub fn cycle_input<'a>(&'a self, snapshot: &'a Snapshot) -> CycleInput<'a> {
        CycleInput {
            snapshot,
            policy: &self.policy.compiled,
            scheduler: &self.scheduler,
            prices: &self.prices,
            now: self.now,
            prediction: self.prediction,
            // A dry run writes no ledger, and a cooldown must hold into the plan's next cycle.
            dry_run: false,
            migrations: self.migrations,
            retry: &self.retry,
            queue: None,
            usage: &*self.usage,
        }
    }
}
