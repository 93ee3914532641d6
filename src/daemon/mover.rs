//! Connects the queue of moves to the daemon: its watches, its policy, its ledger and its reports.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::time::Instant;

use super::{
    decision::{SharedUsage, new_usage, with_snapshot},
    move_history::record_of,
    move_reporter::report_event,
    persistence::Persistence,
    policy_file::PolicyFile,
    term::Term,
    workload_events::workload_event,
};
use crate::{
    api::Cache,
    cluster::{Millis, Pod},
    cycle::{
        StopReason,
        ledger::{Cooldown, Ledger},
        workload_key,
    },
    moves::{Driver, Event, Host, MoveResult, Progress, SharedQueue},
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
        is_paused: Box::new(file.pause_switch()),
        cooldown: None,
        usage: None,
    };
    Driver {
        host,
        queue: term.queue.clone(),
        client: (!services.settings.dry_run).then(|| services.clients.evictions.clone()),
        guard: term.guard(),
    }
}

pub(super) struct DaemonHost {
    term: Term,
    persistence: Arc<Persistence>,
    is_paused: Box<dyn FnMut() -> bool + Send>,
    /// The one that was stored for the move that is beginning.
    cooldown: Option<Cooldown>,
    /// With the time when it was first read.
    usage: Option<(SharedUsage, Instant)>,
}

fn now() -> Millis {
    chrono::Utc::now().timestamp_millis()
}

/// An interrupted move says nothing about the workload, so it neither adds to a back-off nor ends one.
fn update_back_off(ledger: &mut Ledger, workload: &str, result: MoveResult, now: Millis) {
    if result.backs_off() {
        ledger.back_off(workload, now);
    } else if result == MoveResult::Arrived {
        ledger.forgive(workload, now);
    }
}

impl Host for DaemonHost {
    fn cache(&self) -> Arc<Cache> {
        self.term.current().cache
    }

    async fn dispatch(&mut self, queue: SharedQueue) -> Result<()> {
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
        // If the cache has gone stale or the term has ended, the driver sees that for itself.
        let _ = with_snapshot(term, current, Arc::clone(usage), span, move |input| {
            queue.dispatch(input, ledger)
        })
        .await?;
        Ok(())
    }

    fn hold(&mut self) -> Option<StopReason> {
        (self.is_paused)().then_some(StopReason::Paused)
    }

    async fn before_move(&mut self, pod: &Pod) -> Result<(), StopReason> {
        let length = self.term.current().policy.compiled.cooldown;
        self.cooldown = length.map(|length| Cooldown::new(pod, now(), length));
        let Some(cooldown) = &self.cooldown else {
            return Ok(());
        };
        let stored = self
            .persistence
            .store_cooldown(cooldown, &self.term.guard())
            .await;
        if stored.is_err() {
            self.move_not_begun();
        }
        stored
    }

    fn move_not_begun(&mut self) {
        if let Some(cooldown) = self.cooldown.take() {
            self.persistence.withdraw_cooldown(&cooldown);
        }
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

        let mut has_backed_off = false;
        for event in &events {
            report_event(event, services, self.term.current().policy.failure_events);
            let on_workload = workload_event(event, &self.cache().store());
            if let Some(on_workload) = on_workload {
                services.clients.events.publish(on_workload);
            }
            if let Some(record) = record_of(event) {
                self.persistence.add_to_history(record);
            }
            let Event::Ended(ended) = event else { continue };
            let workload = workload_key(&ended.info.pod);
            self.persistence
                .change_ledger(|ledger| update_back_off(ledger, &workload, ended.result, now()));
            has_backed_off |= ended.result.backs_off();
        }
        // A write after each move would hold up the others. A single run has no later cycle that
        // would save the history, so it is saved when the last move ends.
        let has_emptied = !events.is_empty() && progress.waiting == 0 && progress.in_flight == 0;
        if has_backed_off || (has_emptied && self.persistence.has_unsaved_history()) {
            // A failure is logged and counted, and the next cycle's write makes up for it.
            let _ = self.persistence.save(&self.term.guard()).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_arrival_ends_a_back_off() {
        const HOUR: Millis = 3_600_000;
        let mut backed_off = Ledger::default();
        update_back_off(&mut backed_off, "shop/web", MoveResult::NotReady, 0);
        assert_ne!(backed_off, Ledger::default());

        let mut ledger = backed_off.clone();
        update_back_off(&mut ledger, "shop/web", MoveResult::Interrupted, HOUR);
        assert_eq!(ledger, backed_off);
        update_back_off(&mut ledger, "shop/web", MoveResult::Arrived, HOUR);
        assert_eq!(ledger, Ledger::default());
    }
}
