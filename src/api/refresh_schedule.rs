//! When the last look takes a new snapshot.

use std::time::Duration;

use tokio::time::Instant;

/// It takes one once its own is this old, if the cluster has changed.
const PERIOD: Duration = Duration::from_millis(250);
/// On a large cluster that takes a while, so the period is at least this many times as long.
const SPACING: u32 = 8;
/// Time alone can change a decision too, as when a terminating pod outstays its grace period.
const OLDEST_SNAPSHOT: Duration = Duration::from_secs(30);

pub(super) struct RefreshSchedule {
    /// When the snapshot was taken, and the cache's count of changes before that.
    refreshed_at: Instant,
    change_count: u64,
    not_before: Instant,
}

impl RefreshSchedule {
    pub fn new(change_count: u64) -> Self {
        Self {
            refreshed_at: Instant::now(),
            change_count,
            not_before: Instant::now() + PERIOD,
        }
    }

    pub fn is_due(&self, change_count: u64) -> bool {
        let has_changed = change_count != self.change_count;
        let is_outdated = has_changed || self.refreshed_at.elapsed() >= OLDEST_SNAPSHOT;
        is_outdated && Instant::now() >= self.not_before
    }

    /// A refresh that `began` then has just ended.
    pub fn record_refresh(&mut self, began: Instant, change_count: u64) {
        self.refreshed_at = began;
        self.change_count = change_count;
        self.not_before = began + PERIOD.max(began.elapsed() * SPACING);
    }

    /// A change is known to bear on the next decision.
    pub fn skip_the_wait(&mut self) {
        self.not_before = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    #[tokio::test(start_paused = true)]
    async fn a_change_is_seen_after_the_period_and_a_quiet_cluster_after_30_seconds() {
        for (change_count, millis) in [(8, 250), (7, 30_000)] {
            let schedule = RefreshSchedule::new(7);
            advance(MILLISECOND * (millis - 1)).await;
            assert!(!schedule.is_due(change_count));
            advance(MILLISECOND).await;
            assert!(schedule.is_due(change_count));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn slow_refreshes_take_an_eighth_of_the_time_unless_the_wait_is_skipped() {
        let mut schedule = RefreshSchedule::new(7);
        let began = Instant::now();
        advance(Duration::from_secs(1)).await;
        schedule.record_refresh(began, 8);

        advance(Duration::from_secs(7) - MILLISECOND).await;
        assert!(!schedule.is_due(9));
        schedule.skip_the_wait();
        assert!(schedule.is_due(9));
        assert!(!schedule.is_due(8), "nothing has changed");
    }
}
