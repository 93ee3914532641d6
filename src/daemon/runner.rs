//! The loop of a replica that acts, and the order of the steps in each cycle.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    check_metrics,
    decision::CycleRunner,
    ending::Ending,
    mover,
    persistence::{Persistence, SyncError},
    policy_file::PolicyFile,
    reload::reload,
    services::Services,
    settings::Timing,
    term::Term,
};
use crate::{
    api::{CacheError, Denials, Guard, LastCycle, LeaseDeadline},
    cadence::{self, Jitter, Tick},
    cluster::Millis,
    cycle::StopReason,
    moves::Until,
    telemetry::CycleResult,
};

pub(super) struct Runner {
    services: Arc<Services>,
    file: PolicyFile,
    persistence: Arc<Persistence>,
    cycles: CycleRunner,
    eviction_denials: Denials,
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
        let ending = self.cycle(&term, &guard).await?;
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
        let longest_wait = settings.interval.as_secs_f64() * (1.0 + settings.jitter);
        let longest_wait = Duration::try_from_secs_f64(longest_wait).unwrap_or(Duration::MAX);

        // The futures of `cadence`'s callback cannot borrow from it mutably. They never overlap,
        // so these locks are never contended.
        let runner = tokio::sync::Mutex::new(self);
        let fatal_error = parking_lot::Mutex::new(None);
        let on_tick = async |tick: Tick| {
            let mut runner = runner.lock().await;
            term.services.metrics.observe_tick(tick);
            let guard = runner.cycle_guard(term);
            if let Err(error) = runner.cycle(term, &guard).await {
                *fatal_error.lock() = Some(error);
                term.stop.cancel();
            }
            term.services.health.advance(longest_wait);
        };
        let jitter = Jitter::new(settings.jitter);
        match settings.timing {
            Timing::Sliding => {
                cadence::jitter_until(settings.interval, jitter, &term.stop, &on_tick).await;
            }
            Timing::NonSliding => {
                cadence::jitter_non_sliding_until(settings.interval, jitter, &term.stop, &on_tick)
                    .await;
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

    /// An error, such as a missing permission, ends the process.
    async fn cycle(&mut self, term: &Term, guard: &Guard) -> Result<Ending> {
        let services = &term.services;
        let metrics = &services.metrics;
        let is_daemon = services.settings.is_daemon();
        let began = Instant::now();
        let started = chrono::Utc::now().timestamp_millis();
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
        span.in_scope(|| ending.log(took, gap));
        self.persistence.record_cycle(LastCycle {
            started,
            result: ending.result.label().into(),
            summary: ending.summary.clone(),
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
