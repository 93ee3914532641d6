//! Connects the queue of moves to the daemon: its watches, its policy, its ledger and its reports.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::Result;
use tokio::time::Instant;

use super::{
    decision::{SharedUsage, new_usage, with_snapshot},
    move_reporter::report_event,
    persistence::Persistence,
    policy_file::PolicyFile,
    term::Term,
    triggers::SETTLING,
};
use crate::{
    api::{Cache, Gate},
    cluster::{Millis, Pod},
    cycle::{
        CycleInput, StopReason,
        ledger::{Cooldown, Ledger},
        workload_key,
    },
    moves::{Docket, Driver, Event, Host, MoveResult, Progress},
    platform::now,
    retry::RateLimiter,
};

/// Moves are judged twice a second. Asking Prometheus or the metrics API as often would gain nothing.
const USAGE_LASTS: Duration = Duration::from_secs(15);

/// The task that carries out moves for as long as a term lasts.
pub(super) fn driver(
    term: &Term,
    file: &PolicyFile,
    persistence: &Arc<Persistence>,
) -> Driver<DaemonHost> {
    let services = &term.services;
    let host = DaemonHost {
        term: term.clone(),
        persistence: Arc::clone(persistence),
        is_paused: Box::new(term.pause_switch(file)),
        wave: Wave::default(),
        usage: None,
    };
    Driver {
        host,
        queue: term.queue.clone(),
        gate: (!services.settings.dry_run).then(|| {
            Gate::new(
                services.clients.evictions.clone(),
                Some(Arc::<Persistence>::clone(persistence)),
            )
        }),
        guard: term.guard(),
    }
}

pub(super) struct DaemonHost {
    term: Term,
    persistence: Arc<Persistence>,
    is_paused: Box<dyn FnMut() -> bool + Send>,
    wave: Wave,
    /// With the time when it was first read.
    usage: Option<(SharedUsage, Instant)>,
}

/// What has become of the moves since the queue was last empty.
#[derive(Default)]
struct Wave {
    has_arrivals: bool,
    /// A move was called off, or a node was freed, after which more may be.
    has_left_work: bool,
}

fn update_ledger(ledger: &mut Ledger, event: &Event, retry: &dyn RateLimiter, now: Millis) {
    match event {
        // It waits for its turn, and a retry that is not due would call it off.
        Event::Answered { answer, .. } if answer.is_over_budget() => {}
        Event::Answered { info, answer, .. } => {
            ledger.record_answer(&info.pod.uid, answer, now, retry)
        }
        Event::Ended(ended) if ended.backs_off() => {
            ledger.back_off(&workload_key(&ended.info.pod), now)
        }
        // An interrupted move says nothing about the workload, so it ends no back-off.
        Event::Ended(ended) if ended.result == MoveResult::Arrived => {
            ledger.forgive(&workload_key(&ended.info.pod), now)
        }
        _ => {}
    }
}

impl Host for DaemonHost {
    fn cache(&self) -> Arc<Cache> {
        self.term.current().cache
    }

    async fn judge(&mut self, docket: Docket) -> Result<Option<Docket>> {
        let ledger = self.persistence.ledger();
        let term = &self.term;
        let current = term.current();
        self.usage
            .take_if(|(_, since)| since.elapsed() >= USAGE_LASTS);
        let (usage, _) = self.usage.get_or_insert_with(|| {
            (
                new_usage(term, &current.policy, &term.guard()),
                Instant::now(),
            )
        });
        let span = tracing::Span::none();
        let judge = move |input: CycleInput<'_>| docket.judge(input, ledger);
        let judged = with_snapshot(term, current, Arc::clone(usage), span, judge).await?;
        Ok(judged.ok())
    }

    fn hold(&mut self) -> Option<StopReason> {
        (self.is_paused)().then_some(StopReason::Paused)
    }

    fn cooldown_for(&self, pod: &Pod) -> Option<Cooldown> {
        let length = self.term.current().policy.compiled.cooldown?;
        Some(Cooldown::new(pod, now(), length))
    }

    async fn report(&mut self, events: Vec<Event>, progress: Progress) {
        let services = &self.term.services;
        let metrics = &services.metrics;
        metrics.moves_waiting.set(progress.waiting as i64);
        metrics.moves_in_flight.set(progress.in_flight as i64);
        metrics.overdue_marks.set(progress.overdue_marks as i64);
        if !services.settings.is_daemon() {
            // A single run has no cycle to show that it is alive while it waits for its moves.
            services.health.advance(Duration::ZERO);
        }

        let mut must_save = false;
        for event in &events {
            let current = self.term.current();
            let controller = event
                .info()
                .and_then(|info| current.cache.store().controller_of(&info.pod));
            report_event(
                event,
                controller.as_deref(),
                services,
                &self.persistence,
                current.policy.failure_events,
            );
            self.persistence.change_ledger(|ledger| {
                update_ledger(ledger, event, &*services.settings.retry, now())
            });
            match event {
                Event::Ended(ended) => {
                    must_save |= ended.backs_off() || ended.result == MoveResult::Refused;
                    self.wave.has_arrivals |= ended.result == MoveResult::Arrived;
                    self.wave.has_left_work |= ended.freed_node.is_some();
                }
                Event::Cancelled { .. } => self.wave.has_left_work = true,
                _ => {}
            }
        }

        // A write after each move would hold up the others. A single run has no later cycle that
        // would save the history, so it is saved when the last move ends.
        let has_emptied = !events.is_empty() && progress.waiting == 0 && progress.in_flight == 0;
        if has_emptied {
            let wave = std::mem::take(&mut self.wave);
            // With no arrival, another cycle would only plan the same moves.
            if wave.has_arrivals
                && (wave.has_left_work || self.term.has_work_left.load(Ordering::Relaxed))
            {
                self.term.trigger.pull(SETTLING);
            }
        }
        if must_save || (has_emptied && self.persistence.has_unsaved()) {
            // A failure is logged and counted, and the next cycle's write makes up for it.
            let _ = self.persistence.save(&self.term.guard()).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cycle::Method,
        moves::{Ended, MoveInfo},
        retry::MaxOf,
        testing,
    };

    #[test]
    fn only_an_arrival_ends_a_back_off() {
        const HOUR: Millis = 3_600_000;
        let store = testing::contents(&[testing::pod("web-1", "a")]).store;
        let pod = Arc::new(store.pods().next().unwrap().clone());
        let info = Arc::new(MoveInfo {
            pod,
            strategy: String::new(),
            profile: String::new(),
            reason: String::new(),
        });
        let end = |ledger: &mut Ledger, result, now| {
            let ended = Ended {
                info: Arc::clone(&info),
                method: Method::Surge,
                result,
                to: None,
                took: Duration::ZERO,
                freed_node: None,
                error: None,
            };
            update_ledger(ledger, &Event::Ended(ended), &MaxOf::new(Vec::new()), now);
        };
        let mut backed_off = Ledger::default();
        end(&mut backed_off, MoveResult::NotReady, 0);
        assert_ne!(backed_off, Ledger::default());

        let mut ledger = backed_off.clone();
        end(&mut ledger, MoveResult::Interrupted, HOUR);
        assert_eq!(ledger, backed_off);
        end(&mut ledger, MoveResult::Arrived, HOUR);
        assert_eq!(ledger, Ledger::default());
    }
}
