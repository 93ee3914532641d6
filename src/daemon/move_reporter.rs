//! Turns each eviction, a cycle's or the queue's, and each step of a move into logs, metrics, Events
//! and the history.

use super::{
    move_events::{failure_words, history_entry, kubernetes_events},
    persistence::Persistence,
    services::Services,
};
use crate::{
    cluster::Controller,
    cycle::{Answer, FollowUp, Kept},
    moves::{Ended, Event, MoveInfo, MoveResult},
    text::duration,
};

/// `controller` is that of the event's pod, if it is watched.
pub(super) fn report_event(
    event: &Event,
    controller: Option<&Controller>,
    services: &Services,
    persistence: &Persistence,
    failure_events: bool,
) {
    for to_publish in kubernetes_events(event, controller, failure_events) {
        services.clients.events.publish(to_publish);
    }
    if let Some(entry) = history_entry(event, &services.settings.prices) {
        persistence.add_to_history(entry);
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
        Event::Answered {
            info,
            answer,
            to,
            downtime,
        } => report_answer(info, answer, to.as_deref(), *downtime, services),
        // Only a drain has these.
        Event::SteppingDown { .. } | Event::Waiting { .. } => {}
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

fn report_answer(
    info: &MoveInfo,
    answer: &Answer,
    expected_on: Option<&str>,
    downtime: bool,
    services: &Services,
) {
    let strategy = info.strategy.as_str();
    let profile = info.profile.as_str();
    let metrics = &services.metrics;
    let count = |result| {
        metrics.count_eviction([result, strategy, profile, info.pod.namespace(), info.from()])
    };

    let (message, result) = match answer {
        Answer::Done => ("Evicted pod", "success"),
        Answer::Migrating => ("Eviction began in the background", "background"),
        Answer::Gone | Answer::Changed | Answer::Kept(_) => return,
        failure => {
            let message = if failure.may_be_done() {
                "Eviction got no clear answer, and counts against the limits"
            } else {
                "Error evicting pod"
            };
            tracing::warn!(pod = %info.pod, node = info.from(), strategy, profile, error = failure.error(), "{message}");
            return count("error");
        }
    };
    log_step(info, expected_on, downtime, message);
    count(result);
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
        ..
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
