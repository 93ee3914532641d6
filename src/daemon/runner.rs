//! The loop of a replica that acts, and the order of the steps in each cycle.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    check_metrics,
    decision::CycleRunner,
    ending::Ending,
    mover, pause,
    persistence::{Persistence, SyncError},
    policy_file::PolicyFile,
    reload::reload,
    services::Services,
    settings::{Settings, Timing},
    term::Term,
    triggers,
};
use crate::{
    api::{CacheError, CycleTiming, Denials, Guard, LastCycle, LeaseDeadline},
    cadence::{Jitter, Schedule, Tick},
    cluster::{Millis, millis},
    cycle::{StopReason, Summary},
    moves::Until,
    platform,
    telemetry::CycleResult,
};

pub(super) struct Runner {
    services: Arc<Services>,
    file: PolicyFile,
    persistence: Arc<Persistence>,
    cycles: CycleRunner,
    eviction_denials: Denials,
    /// That of the last cycle.
    timing: CycleTiming,
}

/// Whether a cycle can run its strategies.
enum Readiness {
    Ready,
    Skip { why: String },
}

impl Runner {
    pub fn new(services: Arc<Services>, file: PolicyFile) -> Self {
        for strategy in &file.policy.compiled.strategies {
            services.metrics.announce(strategy);
        }
        Self {
            persistence: Arc::new(Persistence::new(&services)),
            cycles: CycleRunner::default(),
            eviction_denials: Denials::default(),
            timing: CycleTiming::default(),
            services,
            file,
        }
    }

    pub fn stand_by(&self) {
        self.services.metrics.leader.set(0);
        self.services.health.stand_by();
    }

    /// Runs one term: a single cycle, or cycles until `stop` or an error that a retry cannot fix.
    pub async fn act(
        &mut self,
        stop: &CancellationToken,
        lease_deadline: Option<LeaseDeadline>,
    ) -> Result<()> {
        let services = Arc::clone(&self.services);
        tokio::select! {
            biased;
            result = self.run_term(stop, lease_deadline) => result,
            () = pause::follow(&services) => Ok(()),
        }
    }

    async fn run_term(
        &mut self,
        stop: &CancellationToken,
        lease_deadline: Option<LeaseDeadline>,
    ) -> Result<()> {
        self.services.metrics.leader.set(1);
        let is_daemon = self.services.settings.is_daemon();
        let term = Term::start(
            Arc::clone(&self.services),
            Arc::clone(&self.file.policy),
            stop.child_token(),
            lease_deadline,
        );
        // In a single run, --cycle-timeout covers the first lists too.
        let guard = if is_daemon {
            term.guard()
        } else {
            self.cycle_guard(&term)
        };
        let synced = wait_for_cache(&term, &guard).await;
        if term.stop.is_cancelled() {
            return Ok(());
        }
        if synced.is_err() {
            self.services.metrics.count_cycle(CycleResult::Error);
            return synced;
        }
        let checked = check_policy(&term, &guard).await;
        term.adopt(term.current());

        // Marks that an earlier run has left are dealt with first, whatever the policy.
        let mut mover = mover::driver(&term, &self.file, &self.persistence);
        if (is_daemon || checked.is_err())
            && let Err(error) = mover.run(Until::Idle).await
        {
            tracing::warn!("{error:#}");
        }
        if checked.is_err() {
            self.services.metrics.count_cycle(CycleResult::Error);
            return checked;
        }
        if is_daemon {
            let (cycled, moved) = tokio::join!(self.run_cycles(&term), mover.run(Until::Stopped));
            return cycled.and(moved);
        }
        mover.run(Until::Idle).await?;
        let ending = self.cycle(&term, &guard, None).await?;
        if ending.summary.queued > 0 {
            mover.run(Until::Idle).await?;
        }
        if matches!(ending.result, CycleResult::Error | CycleResult::Timeout) {
            bail!("the cycle failed: {}", ending.why);
        }
        Ok(())
    }

    async fn run_cycles(&mut self, term: &Term) -> Result<()> {
        let settings = &term.services.settings;
        let longest_wait = settings.longest_wait();

        // The futures of `cadence`'s callback cannot borrow from it mutably. They never overlap,
        // so these locks are never contended.
        let runner = tokio::sync::Mutex::new(self);
        let fatal_error = parking_lot::Mutex::new(None);
        let on_tick = async |tick: Tick| {
            let mut runner = runner.lock().await;
            term.services.metrics.observe_tick(tick);
            let guard = runner.cycle_guard(term);
            if let Err(error) = runner.cycle(term, &guard, Some(tick)).await {
                *fatal_error.lock() = Some(error);
                term.stop.cancel();
            }
            term.services.health.advance(longest_wait);
        };
        let schedule = match settings.timing {
            Timing::Sliding => Schedule::sliding(settings.interval),
            Timing::NonSliding => Schedule::non_sliding(settings.interval),
        };
        let schedule = schedule.with_jitter(Jitter::new(settings.jitter));
        match settings.min_interval {
            None => schedule.run(&term.stop, &on_tick).await,
            Some(min_interval) => {
                let schedule = schedule.with_extra_runs(term.trigger.clone(), min_interval);
                tokio::select! {
                    biased;
                    () = triggers::watch(term, &term.trigger) => {}
                    () = schedule.run(&term.stop, &on_tick) => {}
                }
            }
        }

        if let Err(CacheError::Forbidden(forbidden)) = term.current().cache.check() {
            return Err(forbidden.into());
        }
        fatal_error.into_inner().map_or(Ok(()), Err)
    }

    /// The term's guard, with `--cycle-timeout` counted from now.
    fn cycle_guard(&self, term: &Term) -> Guard {
        let timeout = self.services.settings.cycle_timeout;
        Guard {
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            ..term.guard()
        }
    }

    /// A single run has no `tick`. An error, such as a missing permission, ends the process.
    async fn cycle(&mut self, term: &Term, guard: &Guard, tick: Option<Tick>) -> Result<Ending> {
        let is_extra = tick.is_some_and(|tick| tick.is_extra);
        if !is_extra {
            self.cycles.renew_limits();
        }
        let services = &term.services;
        let metrics = &services.metrics;
        let is_daemon = services.settings.is_daemon();
        let began = Instant::now();
        let started = platform::now();
        services.health.advance(Duration::ZERO);
        metrics.last_start.set(started as f64 / 1000.0);
        let span = tracing::info_span!("cycle");

        let readiness = self.prepare(term, guard).await?;
        let must_save = matches!(readiness, Readiness::Ready) && !services.settings.dry_run;
        let gap = self.time_since_last_start(started);
        if let Some(gap) = gap {
            metrics.gap.set(gap.as_secs_f64());
        }
        let ending = match readiness {
            Readiness::Ready if services.pause.is_on() => {
                let summary = Summary {
                    halt: Some(StopReason::Paused),
                    ..Summary::default()
                };
                Ending::new(summary, None, is_daemon)
            }
            Readiness::Ready => {
                let summary = self
                    .cycles
                    .run_strategies(term, &self.file, &self.persistence, guard, span.clone())
                    .await?;
                Ending::new(summary, term.current().cache.check().err(), is_daemon)
            }
            Readiness::Skip { why } => Ending::not_started(why, is_daemon),
        };

        let took = began.elapsed();
        metrics.observe_cycle_duration(took);
        metrics.count_cycle(ending.result);
        span.in_scope(|| ending.log(took, gap, is_extra, term.queue.progress()));
        term.has_work_left
            .store(!ending.summary.kept.is_empty(), Ordering::Relaxed);
        self.timing.duration = millis(took);
        self.timing.gap = gap.map(millis);
        self.timing.is_extra = is_extra;
        if let Some(tick) = tick.filter(|tick| !tick.is_extra) {
            self.timing.drift = Some(millis(tick.drift));
            self.timing.next_due = Some(next_due(&services.settings, tick, started, took));
        }
        self.persistence.record_cycle(LastCycle {
            started,
            result: ending.result.label().into(),
            summary: ending.summary.clone(),
            timing: Some(self.timing),
        });
        // Without the cycle's deadline: a cycle that timed out still has cooldowns to store.
        if must_save
            && let Err(SyncError::Forbidden(forbidden)) = self.persistence.save(&term.guard()).await
        {
            return Err(forbidden.into());
        }
        if services.settings.check_metrics {
            check_metrics::export(term, guard).await;
        }
        // A single run pushes once, when the process ends.
        if is_daemon && let Some(gateway) = &services.gateway {
            term.stop.run_until_cancelled(gateway.push(metrics)).await;
        }
        if ending.summary.halt == Some(StopReason::Forbidden) {
            if !is_daemon || self.eviction_denials.denied() {
                bail!("{}", ending.why);
            }
        } else if ending.summary.evicted > 0 {
            self.eviction_denials.allowed();
        } else {
            self.eviction_denials.interrupted();
        }
        Ok(ending)
    }

    /// Checks the cache, takes up an edited policy and loads the stored ledger.
    async fn prepare(&mut self, term: &Term, guard: &Guard) -> Result<Readiness> {
        match term.current().cache.check() {
            Ok(()) => {}
            Err(CacheError::Stale(why)) => return Ok(Readiness::Skip { why }),
            Err(CacheError::Forbidden(forbidden)) => return Err(forbidden.into()),
        }
        if self.services.settings.is_daemon()
            && let Err(not_ready) = reload(&mut self.file, term, guard).await
        {
            let why = not_ready.to_string();
            return Ok(Readiness::Skip { why });
        }
        self.cycles.warn_of_missing_kinds(term);
        match self.persistence.load(guard).await {
            Ok(()) => Ok(Readiness::Ready),
            Err(SyncError::Forbidden(forbidden)) => Err(forbidden.into()),
            // Without the stored ledger, the cycle would ignore cooldowns and back-offs.
            Err(unavailable) => Ok(Readiness::Skip {
                why: unavailable.to_string(),
            }),
        }
    }

    /// `None` for the first cycle, and if the previous process had a clock that was ahead.
    fn time_since_last_start(&self, now: Millis) -> Option<Duration> {
        let gap = now.checked_sub(self.persistence.last_start()?)?;
        Some(Duration::from_millis(gap.try_into().ok()?))
    }
}

/// The latest time for the tick after this one, whose cycle `started` then and `took` so long.
fn next_due(settings: &Settings, tick: Tick, started: Millis, took: Duration) -> Millis {
    let wait = millis(settings.longest_wait());
    let from = match settings.timing {
        Timing::Sliding => started + millis(took),
        Timing::NonSliding if settings.jitter > 0.0 => started,
        Timing::NonSliding => started - millis(tick.drift) % wait.max(1),
    };
    from.saturating_add(wait)
}

/// Waits for the term's first lists.
async fn wait_for_cache(term: &Term, guard: &Guard) -> Result<()> {
    let current = term.current();
    let syncing = current.cache.synced(term.services.settings.is_daemon());
    match guard.bound(Duration::ZERO, syncing).await {
        Ok(synced) => synced?,
        Err(StopReason::Stopping) => return Ok(()),
        Err(_) => current
            .cache
            .check()
            .context("the cycle ran out of time (see --cycle-timeout)")?,
    }
    Ok(())
}

/// Checks the policy against the cluster, and against reseat's permissions.
async fn check_policy(term: &Term, guard: &Guard) -> Result<()> {
    let current = term.current();
    current
        .check_against_cluster()
        .map_err(anyhow::Error::msg)?;
    match guard
        .bound(Duration::ZERO, current.check_permissions(&term.services))
        .await
    {
        Ok(checked) => checked,
        Err(StopReason::Stopping) => Ok(()),
        Err(_) => bail!("the cycle ran out of time (see --cycle-timeout)"),
    }
}
