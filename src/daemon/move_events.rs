//! What an eviction, or a step of a move, leaves in the cluster: Events, and an entry in the history.
//! `reseat drain` writes the same.

use k8s_openapi::api::core::v1::ObjectReference;

use crate::{
    api::{Action, Entry, Record},
    client,
    cluster::{Controller, Pod, Prices},
    cycle::{Answer, Kept, Method},
    moves::{Event, MoveInfo, MoveResult},
};

/// Upstream's name, so that queries which pick events by their controller keep working.
pub(crate) const EVENT_CONTROLLER: &str = "sigs.k8s.io.descheduler";

/// `controller` is the pod's, if that is watched. An eviction that fails, or a move that is called
/// off, gets an Event only with `failure_events`.
pub(crate) fn kubernetes_events(
    event: &Event,
    controller: Option<&Controller>,
    failure_events: bool,
) -> Vec<client::Event> {
    let Some(info) = event.info() else {
        return Vec::new();
    };
    let on_both = |on_pod: client::Event| {
        let on_workload = repeat_on_workload(&on_pod, &info.pod, controller);
        [on_pod].into_iter().chain(on_workload).collect()
    };
    match event {
        Event::Surging { .. } => {
            let note = format!(
                "reseat is starting a replacement, and evicts this pod once that is Ready: {}",
                info.reason
            );
            on_both(about(&info.pod, "Surging").note(&note))
        }
        Event::Answered {
            answer: Answer::Done | Answer::Migrating,
            ..
        } => {
            let note = format!(
                "pod eviction from {} node by reseat: {}",
                info.from(),
                info.reason
            );
            on_both(about(&info.pod, &info.strategy).note(&note))
        }
        Event::Ended(ended) if ended.result != MoveResult::Arrived => {
            let (message, reason) = failure_words(ended.method);
            let note = format!("{message}: {}", ended.result.sentence());
            on_both(about(&info.pod, reason).warning().note(&note))
        }
        Event::Answered { answer, .. } if failure_events => Vec::from_iter(
            answer
                .error()
                .map(|error| eviction_failed(&info.pod, error)),
        ),
        Event::Cancelled { reason, .. } if failure_events => {
            vec![eviction_failed(&info.pod, Kept(*reason))]
        }
        _ => Vec::new(),
    }
}

pub(super) fn eviction_failed(pod: &Pod, cause: impl std::fmt::Display) -> client::Event {
    let node = pod.node_name.as_deref().unwrap_or_default();
    let note = format!("pod eviction from {node} node by reseat failed: {cause}");
    about(pod, "EvictionFailed").warning().note(&note)
}

/// The message for a move that did not arrive, and the reason of its Event.
pub(super) fn failure_words(method: Method) -> (&'static str, &'static str) {
    match method {
        Method::Surge => ("A move was undone", "MoveUndone"),
        Method::Evict => ("A move did not arrive", "MoveFailed"),
    }
}

fn about(pod: &Pod, reason: &str) -> client::Event {
    client::Event::new(pod.namespace(), pod.name(), &pod.uid, "Descheduled", reason)
}

/// The workload is still there when someone comes to ask. `kubectl describe` finds Events by UID,
/// and only the pod's ReplicaSet has the Deployment's. If those are not watched, it gets the Event.
fn repeat_on_workload(
    event: &client::Event,
    pod: &Pod,
    controller: Option<&Controller>,
) -> Option<client::Event> {
    let owner = pod.controller()?;
    let same_controller = controller.filter(|controller| controller.uid == owner.uid);
    let deployment = same_controller.and_then(|controller| controller.deployment.as_ref());
    let workload = deployment.unwrap_or(owner);
    Some(event.on_owner(ObjectReference {
        api_version: Some(workload.api_version.to_string()),
        kind: Some(workload.kind().into()),
        namespace: Some(pod.namespace().into()),
        name: Some(workload.name().into()),
        uid: Some(workload.uid.to_string()),
        ..ObjectReference::default()
    }))
}

/// `None` for a step that leaves no trace in the history.
pub(crate) fn history_entry(event: &Event, prices: &Prices) -> Option<Entry> {
    let MoveInfo {
        pod,
        strategy,
        profile,
        reason,
    } = event.info()?;
    let record = |action| Record::new(pod, action, strategy, profile, reason);
    let record = match event {
        Event::Answered {
            answer, downtime, ..
        } => {
            let action = match answer {
                Answer::Done => Action::Evicted,
                Answer::Migrating => Action::Migrating,
                Answer::Unknown(_) => Action::Unconfirmed,
                _ => return None,
            };
            Record {
                downtime: *downtime,
                ..record(action)
            }
        }
        Event::Ended(ended) => {
            // If the pod was evicted, the history puts this ending on that record.
            let action = match (ended.result, ended.method) {
                (MoveResult::Arrived, Method::Surge) => Action::Surged,
                (MoveResult::Arrived, Method::Evict) => Action::Evicted,
                _ => Action::GivenUp,
            };
            Record {
                result: Some(ended.result.label().into()),
                to: ended.to.as_deref().map(String::from),
                freed_node: ended.freed_node.is_some(),
                hourly_cost: ended.freed_node.as_ref().and_then(|node| prices.of(node)),
                ..record(action)
            }
        }
        _ => return None,
    };
    Some(Entry::Record(Box::new(record)))
}
