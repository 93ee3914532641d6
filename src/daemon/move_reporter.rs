//! Turns what becomes of queued moves into logs, metrics and Events.

use super::{
    move_events::{failure_words, kubernetes_event},
    services::Services,
};
use crate::{
    cycle::{FollowUp, Kept},
    moves::{Ended, Event, MoveInfo, MoveResult},
    text::duration,
};

pub(super) fn report_event(event: &Event, services: &Services, failure_events: bool) {
    if let Some(to_publish) = kubernetes_event(event, failure_events) {
        services.clients.events.publish(to_publish);
    }
    match event {
        Event::Surging { info, expected_on } => {
            log_step(
                info,
                expected_on.as_deref(),
                false,
                "Started a replacement first",
            );
        }
        Event::Evicted { info, to, downtime } => {
            log_step(info, to.as_deref(), *downtime, "Evicted pod");
            count_eviction(info, services);
        }
        Event::Ended(ended) => report_end(ended, services),
        Event::Cancelled { info, reason } => report_cancellation(info, Kept(*reason), services),
        Event::MarkLeft { object, why } => {
            tracing::warn!(
                object,
                why,
                "Leaving a mark of an unfinished move; `reseat cleanup` removes it"
            );
        }
    }
}

fn log_step(info: &MoveInfo, expected_on: Option<&str>, downtime: bool, message: &str) {
    let MoveInfo {
        pod,
        strategy,
        profile,
        reason,
    } = info;
    tracing::info!(%pod, node = info.from(), strategy, profile, reason, expected_on, downtime = downtime.then_some(true), "{message}");
}

fn count_eviction(info: &MoveInfo, services: &Services) {
    let strategy = info.strategy.as_str();
    let profile = info.profile.as_str();
    let metrics = &services.metrics;
    metrics.count_eviction([
        "success",
        strategy,
        profile,
        info.pod.namespace(),
        info.from(),
    ]);
    metrics
        .evictions
        .with_label_values(&[strategy, profile])
        .inc();
}

fn report_cancellation(info: &MoveInfo, kept: Kept, services: &Services) {
    let strategy = info.strategy.as_str();
    let profile = info.profile.as_str();
    tracing::info!(pod = %info.pod, node = info.from(), strategy, profile, because = %kept, "Called off a planned move");
    let labels = [strategy, profile, kept.label()];
    services.metrics.kept.with_label_values(&labels).inc();
}

fn report_end(ended: &Ended, services: &Services) {
    let Ended {
        info,
        method,
        result,
        to,
        took,
        error,
    } = ended;
    let MoveInfo {
        pod,
        strategy,
        profile,
        ..
    } = &**info;
    let metrics = &services.metrics;
    metrics
        .moves
        .with_label_values(&[strategy, profile, method.label(), result.label()])
        .inc();
    metrics
        .move_duration
        .with_label_values(&[method.label()])
        .observe(took.as_secs_f64());
    let outcome = match result {
        MoveResult::Arrived => Some(FollowUp::Helped),
        MoveResult::Misplaced => Some(FollowUp::CameBack),
        MoveResult::Unschedulable => Some(FollowUp::Pending),
        _ => None,
    };
    if let Some(outcome) = outcome {
        metrics
            .outcomes
            .with_label_values(&[strategy, profile, outcome.label()])
            .inc();
    }

    let to = to.as_deref();
    let took = duration::show(*took);
    if *result == MoveResult::Arrived {
        tracing::info!(%pod, node = info.from(), to, strategy, profile, method = method.label(), %took, "Moved pod");
        return;
    }
    let (message, _) = failure_words(*method);
    let because = result.sentence();
    tracing::warn!(%pod, node = info.from(), to, strategy, profile, result = result.label(), because, error, %took, "{message}");
}
