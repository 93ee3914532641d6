//! Asks a schedule for an extra run.

use std::time::Duration;

use tokio::{sync::watch, time::Instant};

use super::LONGEST_WAIT;

/// Further pulls put a run off until it has waited this many times their settling time.
const MOST_SETTLINGS: u32 = 3;

/// Asks for an extra run. Clones pull the same trigger, and a burst of pulls gives one run.
#[derive(Clone, Debug, Default)]
pub struct Trigger(watch::Sender<Option<Request>>);

#[derive(Clone, Copy, Debug)]
struct Request {
    first_pull: Instant,
    due: Instant,
}

impl Trigger {
    /// Asks for a run once there has been no pull for `settling`, or after three times as long if
    /// the pulls go on.
    pub fn pull(&self, settling: Duration) {
        let settling = settling.min(LONGEST_WAIT);
        let now = Instant::now();
        self.0.send_modify(|request| {
            let request = request.get_or_insert(Request {
                first_pull: now,
                due: now,
            });
            let latest = request.first_pull + settling * MOST_SETTLINGS;
            request.due = request.due.max(latest.min(now + settling));
        });
    }

    /// A run begins. A tick that comes before a request has settled leaves it standing.
    pub(super) fn serve(&self, is_extra: bool) {
        self.0.send_modify(|request| {
            request.take_if(|request| is_extra || request.due <= Instant::now());
        });
    }

    /// Returns once a run is due, but not before `earliest`, with the time when it was due.
    pub(super) async fn wait(&self, earliest: Instant) -> Instant {
        let mut requests = self.0.subscribe();
        loop {
            let request = *requests.borrow_and_update();
            match request.map(|request| request.due.max(earliest)) {
                Some(due) if due <= Instant::now() => return due,
                Some(due) => tokio::time::sleep_until(due).await,
                // It fails only without a sender, and `self` is one.
                None => requests.changed().await.unwrap_or_default(),
            }
        }
    }
}
