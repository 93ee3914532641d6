//! Runs the decision code on a blocking thread, over a snapshot of the cache. That code is
//! synchronous and can take minutes, and watches and lease renewals must go on meanwhile.

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{
    persistence::Persistence,
    policy_file::PolicyFile,
    reporter::{Reporter, cost_of_missing},
    term::{Term, WatchedPolicy},
};
use crate::{
    api::{ClusterLink, Guard, LiveEvictor, LiveUsage},
    cycle::{CycleInput, KeepReason, QueueView, Spent, StopReason, Summary},
    platform,
    policy::Policy,
};

/// How long a strategy may take to notice that the term has ended.
const STOP_GRACE: Duration = Duration::from_secs(3);

/// Measured usage, which remembers its answers for as long as it is kept.
pub(super) type SharedUsage = Arc<Mutex<LiveUsage>>;

pub(super) fn new_usage(term: &Term, policy: &Policy, guard: &Guard) -> SharedUsage {
    let metrics_api = term.services.metrics_api.clone();
    let providers = policy.providers.clone();
    let usage = LiveUsage::new(Handle::current(), metrics_api, providers, guard.clone());
    Arc::new(Mutex::new(usage))
}

/// Calls `work` on a blocking thread, with a fresh snapshot and the policy of `current`.
///
/// The inner error says why there is no result: the cache is stale, or the term ended and `work`
/// did not return in time. The outer error is a panic in `work`.
pub(super) async fn with_snapshot<T: Send + 'static>(
    term: &Term,
    current: WatchedPolicy,
    usage: SharedUsage,
    span: tracing::Span,
    work: impl FnOnce(CycleInput<'_>) -> T + Send + 'static,
) -> Result<Result<T, StopReason>> {
    let services = Arc::clone(&term.services);

    let thread = platform::run_blocking(move || {
        let _entered = span.entered();
        let Ok(snapshot) = current.cache.snapshot() else {
            return Err(StopReason::StaleView);
        };
        let settings = &services.settings;
        let usage = usage.lock();
        Ok(work(CycleInput {
            snapshot: &snapshot,
            policy: &current.policy.compiled,
            scheduler: &settings.scheduler,
            prices: &settings.prices,
            now: platform::now(),
            prediction: settings.prediction,
            dry_run: settings.dry_run,
            migrations: settings.migrations,
            retry: &*settings.retry,
            usage: &*usage,
            queue: None,
        }))
    });
    // A thread cannot be killed. One whose strategy never returns is left behind, and can do no
    // harm: its guard makes every later eviction fail.
    match term.guard().bound(STOP_GRACE, thread).await {
        Ok(joined) => joined.context("the cycle"),
        Err(stop) => Ok(Err(stop)),
    }
}

/// Runs the strategies of each cycle, and remembers which warnings have been logged.
#[derive(Default)]
pub(super) struct CycleRunner {
    warned: HashSet<String>,
    /// That of the last cycle.
    policy: Option<Arc<Policy>>,
    /// The cycles between two ticks share its limits.
    spent: Spent,
}

impl CycleRunner {
    pub fn renew_limits(&mut self) {
        self.spent = Spent::default();
    }

    /// Says once which optional kinds are forbidden, and what that costs.
    pub fn warn_of_missing_kinds(&mut self, term: &Term) {
        if let Some(loss) = cost_of_missing(&term.current().cache.missing())
            && self.warned.insert(loss.clone())
        {
            tracing::warn!("Not permitted to list and watch {loss}");
        }
    }

    /// Runs every strategy once, with real evictions unless this is a dry run.
    pub async fn run_strategies(
        &mut self,
        term: &Term,
        file: &PolicyFile,
        persistence: &Arc<Persistence>,
        guard: &Guard,
        span: tracing::Span,
    ) -> Result<Summary> {
        let services = Arc::clone(&term.services);
        let current = term.current();
        let queue = term.queue.clone();
        let earlier_policy = self.policy.replace(Arc::clone(&current.policy));
        let has_new_policy =
            earlier_policy.is_some_and(|earlier| !Arc::ptr_eq(&earlier, &current.policy));
        let link = ClusterLink {
            client: services.clients.evictions.clone(),
            cache: Arc::clone(&current.cache),
            change_count: current.cache.change_count(),
            guard: guard.clone(),
            queue: Box::new(queue.clone()),
            is_paused: Box::new(term.pause_switch(file)),
            ledger: Arc::<Persistence>::clone(persistence),
        };
        let failure_events = current.policy.failure_events;
        let ledger_before = persistence.ledger();
        let mut ledger = ledger_before.clone();
        let mut warned = self.warned.clone();
        let mut spent = self.spent.clone();
        let for_history = Arc::clone(persistence);

        let work = move |input: CycleInput<'_>| {
            queue.change(|queue| {
                if has_new_policy {
                    queue.cancel_waiting(KeepReason::PolicyChanged);
                }
                queue.request_sweep();
            });
            let queued = QueueView {
                spent: spent.clone(),
                ..queue.view()
            };
            let input = CycleInput {
                queue: Some(&queued),
                ..input
            };
            let snapshot = input.snapshot;
            services.metrics.prune(|namespace, node| {
                snapshot.has_namespace(namespace) && snapshot.node_named(node).is_some()
            });
            let mut reporter = Reporter::new(
                &services,
                snapshot,
                &for_history,
                failure_events,
                &mut spent,
                &mut warned,
            );
            let mut evictor = LiveEvictor::new(link, input);
            let summary = input.run(&mut evictor, &mut reporter, &mut ledger);
            drop(reporter);
            (summary, ledger, warned, spent)
        };
        let usage = new_usage(term, &current.policy, guard);
        match with_snapshot(term, current, usage, span, work).await? {
            Ok((summary, ledger, warned, spent)) => {
                persistence.commit(&ledger_before, &ledger);
                self.warned = warned;
                self.spent = spent;
                Ok(summary)
            }
            Err(stop) => Ok(Summary {
                halt: Some(stop),
                ..Summary::default()
            }),
        }
    }
}
