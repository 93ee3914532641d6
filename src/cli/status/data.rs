//! The data of `reseat status`. Its fields are the keys of the JSON output.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{
    analysis::find_marks,
    api::{LastCycle, Pause, State},
    cluster::{Millis, Store, marks::PodChange},
    cycle::Summary,
};

/// A cycle may start this much later than expected before that is remarked on.
const SLACK: Millis = 60_000;
/// The usual time between single runs is not known before the second.
const LONGEST_USUAL_GAP: Millis = 24 * 3_600_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    pub paused: Option<Pause>,
    pub last_cycle: Option<CycleStatus>,
    /// A whole interval has passed since a cycle was due.
    pub is_overdue: bool,
    /// The surges in flight. A plain eviction leaves no mark.
    pub moves: Vec<MoveStatus>,
    pub marked_nodes: Vec<MarkStatus>,
    pub backed_off: Vec<BackOffStatus>,
    /// With those that cannot be read.
    pub expired_marks: Vec<MarkStatus>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CycleStatus {
    pub started: DateTime<Utc>,
    pub result: String,
    pub summary: Summary,
    pub is_extra: bool,
    pub duration_millis: Option<Millis>,
    pub drift_millis: Option<Millis>,
    pub next_due: Option<DateTime<Utc>>,
}

#[derive(Serialize)]
pub(super) struct MoveStatus {
    pub namespace: String,
    pub pod: String,
    pub node: String,
    pub strategy: String,
    pub manager: String,
    pub expires: DateTime<Utc>,
}

#[derive(Serialize)]
pub(super) struct MarkStatus {
    /// As `node NAME` or `pod NAMESPACE/NAME`.
    pub object: String,
    pub meaning: String,
    pub manager: Option<String>,
    pub expires: Option<DateTime<Utc>>,
}

#[derive(Serialize)]
pub(super) struct BackOffStatus {
    pub workload: String,
    pub until: DateTime<Utc>,
}

impl Status {
    pub fn new(state: State, pause: Option<Pause>, store: &Store, now: Millis) -> Self {
        let mut status = Self {
            paused: pause,
            is_overdue: state
                .last_cycle
                .as_ref()
                .is_some_and(|cycle| is_overdue(cycle, now)),
            last_cycle: state.last_cycle.map(CycleStatus::of),
            moves: surges(store),
            marked_nodes: Vec::new(),
            backed_off: Vec::new(),
            expired_marks: Vec::new(),
        };
        for mark in find_marks(store, None) {
            let is_current = mark.expires.is_some_and(|expires| now < expires);
            let is_on_node = mark.object.starts_with("node ");
            let mark = MarkStatus {
                object: mark.object,
                meaning: mark.meaning,
                manager: mark.manager,
                expires: mark.expires.map(time),
            };
            if !is_current {
                status.expired_marks.push(mark);
            } else if is_on_node {
                status.marked_nodes.push(mark);
            }
        }
        for (workload, back_off) in state.ledger.back_offs {
            if now < back_off.until {
                status.backed_off.push(BackOffStatus {
                    workload,
                    until: time(back_off.until),
                });
            }
        }
        status
    }
}

impl CycleStatus {
    fn of(cycle: LastCycle) -> Self {
        let timing = cycle.timing;
        Self {
            started: time(cycle.started),
            result: cycle.result,
            summary: cycle.summary,
            is_extra: timing.is_some_and(|timing| timing.is_extra),
            duration_millis: timing.map(|timing| timing.duration),
            drift_millis: timing.and_then(|timing| timing.drift),
            next_due: timing.and_then(|timing| timing.next_due).map(time),
        }
    }
}

/// A single run knows no interval, so it goes by the time between the last two.
fn is_overdue(cycle: &LastCycle, now: Millis) -> bool {
    let timing = cycle.timing.unwrap_or_default();
    let usual_gap = match timing.next_due {
        Some(due) => due.saturating_sub(cycle.started),
        None => timing.gap.unwrap_or(LONGEST_USUAL_GAP),
    };
    let patience = usual_gap
        .max(timing.duration)
        .saturating_mul(2)
        .saturating_add(SLACK);
    now.saturating_sub(cycle.started) > patience
}

fn surges(store: &Store) -> Vec<MoveStatus> {
    let mut moves = Vec::new();
    for pod in store.pods().filter(|pod| !pod.is_terminating()) {
        if let Some(Ok(mark)) = pod.mark()
            && let PodChange::Released(release) = &mark.change
        {
            moves.push(MoveStatus {
                namespace: pod.namespace().into(),
                pod: pod.name().into(),
                node: pod.node_name.as_deref().unwrap_or_default().into(),
                strategy: release.strategy.clone(),
                manager: mark.manager.clone(),
                expires: time(mark.expires()),
            });
        }
    }
    moves
}

fn time(time: Millis) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(time).unwrap_or_default()
}
