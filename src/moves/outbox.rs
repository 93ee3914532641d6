//! Remembers the writes that the watches do not show yet, so that none is sent again too soon.

use foldhash::HashMap;

use super::write::{Target, Write};
use crate::{
    cluster::{Millis, Object, Store},
    cycle::Answer,
};

/// How long a watch may take to show a write that has succeeded.
const WATCH_LAG: Millis = 30_000;
const RETRY_AFTER: Millis = 1000;
/// A write that got no answer, and that the watch does not show by then, is taken as not made.
const LOST_AFTER: Millis = 3000;
/// A refused write is tried again, in case a permission has been granted since.
const RETRY_REFUSED_AFTER: Millis = 300_000;

#[derive(Clone)]
struct Sent {
    /// The version that the write was made against.
    version: String,
    retry_at: Millis,
    is_refused: bool,
}

#[derive(Clone, Default)]
pub(super) struct Outbox(HashMap<Target, Sent>);

impl Outbox {
    pub fn record(&mut self, write: &Write, answer: &Answer, now: Millis) {
        let Some(version) = write.precondition() else {
            return;
        };
        let wait = match answer {
            Answer::Done => WATCH_LAG,
            Answer::Unknown(_) => LOST_AFTER,
            Answer::Refused(_) => RETRY_REFUSED_AFTER,
            _ => RETRY_AFTER,
        };
        let is_refused = matches!(answer, Answer::Refused(_));
        self.0.insert(
            write.target(),
            Sent {
                version,
                retry_at: now + wait,
                is_refused,
            },
        );
    }

    /// Forgets the writes that the watches have caught up with, or that are due again. Returns
    /// whether there were any.
    pub fn prune(&mut self, store: &Store, now: Millis) -> bool {
        let before = self.0.len();
        self.0.retain(|target, sent| {
            let is_shown = version_of(target, store).as_ref() != Some(&sent.version);
            now < sent.retry_at && (sent.is_refused || !is_shown)
        });
        self.0.len() < before
    }

    /// Whether the object must not be written to for now.
    pub fn holds(&self, target: &Target) -> bool {
        self.0.contains_key(target)
    }

    pub fn is_refused(&self, target: &Target) -> bool {
        self.0.get(target).is_some_and(|sent| sent.is_refused)
    }

    /// Whether the watches may be about to show a write.
    pub fn awaits_any(&self) -> bool {
        self.0.values().any(|sent| !sent.is_refused)
    }
}

fn version_of(target: &Target, store: &Store) -> Option<String> {
    match target.object(store)? {
        Object::Pod(pod) => Some(pod.version.to_string()),
        Object::Node(node) => Some(node.resource_version.to_string()),
        _ => None,
    }
}
