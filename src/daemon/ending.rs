//! How a cycle ended: its result, and its line in the log.

use std::time::Duration;

use crate::{
    api::CacheError,
    cycle::{KeepReason, Kept, StopReason, Summary},
    moves::Progress,
    telemetry::CycleResult,
    text::duration,
};

pub(super) struct Ending {
    pub result: CycleResult,
    /// Empty for a success.
    pub why: String,
    pub summary: Summary,
}

impl Ending {
    /// A cycle that ran no strategy. A daemon will try again; a single run has failed.
    pub fn not_started(why: String, is_daemon: bool) -> Self {
        let result = if is_daemon {
            CycleResult::Skipped
        } else {
            CycleResult::Error
        };
        Self {
            result,
            why,
            summary: Summary::default(),
        }
    }

    /// `cache_error` gives the details if the cycle stopped for a stale view.
    pub fn new(summary: Summary, cache_error: Option<CacheError>, is_daemon: bool) -> Self {
        let picked_pods =
            summary.evicted + summary.queued + summary.unknown > 0 || !summary.kept.is_empty();
        let result = match summary.halt {
            None if summary.failed_strategies > 0 => CycleResult::Error,
            None => CycleResult::Success,
            Some(StopReason::Timeout) => CycleResult::Timeout,
            Some(StopReason::Forbidden | StopReason::StateUnavailable) => CycleResult::Error,
            Some(StopReason::StaleView) if !is_daemon => CycleResult::Error,
            Some(StopReason::Stopping) => CycleResult::Interrupted,
            Some(_) if picked_pods => CycleResult::Interrupted,
            Some(_) => CycleResult::Skipped,
        };
        let why = match (summary.halt, cache_error) {
            (Some(StopReason::StaleView), Some(error)) => error.to_string(),
            (Some(stop), _) => Kept(KeepReason::Halted(stop)).to_string(),
            (None, _) if summary.failed_strategies > 0 => "a strategy failed".into(),
            (None, _) => String::new(),
        };
        Self {
            result,
            why,
            summary,
        }
    }

    /// `gap` is the time since the previous cycle started.
    pub fn log(&self, took: Duration, gap: Option<Duration>, is_extra: bool, moves: Progress) {
        let summary = &self.summary;
        let reasons: Vec<_> = summary
            .kept
            .iter()
            .map(|(reason, pods)| format!("{reason}:{pods}"))
            .collect();
        let unless_zero = |count: u64| (count > 0).then_some(count);
        tracing::info!(
            result = self.result.label(),extra = is_extra.then_some(true),
            evicted = summary.evicted,
            queued = unless_zero(summary.queued),in_flight = unless_zero(moves.in_flight as u64), waiting = unless_zero(moves.waiting as u64),
            unknown = unless_zero(summary.unknown),
            on_trial = unless_zero(summary.on_trial),
            kept = summary.kept.values().sum::<u64>(),
            kept_because = (!reasons.is_empty()).then(|| reasons.join(" ")),
            why = (!self.why.is_empty()).then_some(&self.why),
            duration = %duration::show(took),
            since_previous_start = gap.map(|gap| duration::show(gap).to_string()),
            "Cycle finished"
        );
    }
}
