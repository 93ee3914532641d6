//! Runs work on a period, without overlap or bursts. Knows nothing of Kubernetes.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() {
//! use std::time::Duration;
//! use tokio_util::sync::CancellationToken;
//!
//! let stop = CancellationToken::new();
//! let mut drifts = Vec::new();
//! reseat::cadence::non_sliding_until(Duration::from_secs(10), &stop, |tick| {
//!     drifts.push(tick.drift.as_secs());
//!     if drifts.len() == 3 {
//!         stop.cancel();
//!     }
//!     tokio::time::sleep(Duration::from_secs(12))
//! })
//! .await;
//! assert_eq!(drifts, [0, 2, 4]);
//! # }
//! ```
//!
//! Every loop runs its work at once, runs nothing if its token is already cancelled, and never
//! interrupts work that has begun. A [`Schedule`] is all of them in one, and can let a [`Trigger`]
//! start extra runs between its ticks.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

#[cfg(test)]
mod tests;
mod trigger;

pub use trigger::Trigger;

/// Longer waits are cut to this, which keeps clock arithmetic from overflowing.
const LONGEST_WAIT: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// What a run is told about its own timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tick {
    /// When the run should have started.
    pub due: std::time::Instant,
    /// How long after `due` it did.
    pub drift: Duration,
    /// How many further ticks had passed by then. They get no run.
    pub skipped: u64,
    /// A [`Trigger`] has asked for it, and it is no tick of the schedule.
    pub is_extra: bool,
}

/// Lengthens each wait to between 1 and 1 + factor periods.
#[derive(Debug)]
pub struct Jitter {
    factor: f64,
    rng: StdRng,
}

impl Jitter {
    /// A factor that is not above zero means no jitter.
    pub fn new(factor: f64) -> Self {
        Self::seeded(factor, rand::random())
    }

    /// Like [`Jitter::new`], but the same seed gives the same waits.
    pub fn seeded(factor: f64, seed: u64) -> Self {
        Self {
            factor: factor.max(0.0),
            rng: StdRng::seed_from_u64(seed),
        }
    }

    fn stretch(&mut self, period: Duration) -> Duration {
        let extra = period.as_secs_f64() * self.factor * self.rng.random::<f64>();
        let extra = Duration::try_from_secs_f64(extra).unwrap_or(LONGEST_WAIT);
        period.saturating_add(extra).min(LONGEST_WAIT)
    }
}

/// An extra run is followed by a pause of this many times its length.
const REST_AFTER_EXTRA: u32 = 9;

/// When work runs.
#[derive(Debug)]
#[must_use]
pub struct Schedule {
    period: Duration,
    is_sliding: bool,
    jitter: Jitter,
    /// With the shortest pause before an extra run.
    trigger: Option<(Trigger, Duration)>,
}

impl Schedule {
    /// Each period starts when the work of a tick ends.
    pub fn sliding(period: Duration) -> Self {
        Self {
            is_sliding: true,
            ..Self::non_sliding(period)
        }
    }

    /// Ticks are on a fixed grid. After an overrun one late run starts at once, further missed
    /// ticks are skipped, and the loop is back on its grid.
    pub fn non_sliding(period: Duration) -> Self {
        Self {
            period: period.min(LONGEST_WAIT),
            is_sliding: false,
            jitter: Jitter::seeded(0.0, 0),
            trigger: None,
        }
    }

    /// Draws each wait anew. There is then no grid: a non-sliding wait counts from the real start
    /// of the tick before it, and no tick is skipped.
    pub fn with_jitter(self, jitter: Jitter) -> Self {
        Self { jitter, ..self }
    }

    /// Lets the trigger start runs between the ticks, each at least `min_interval` after the end of
    /// the run before it. They move no tick, and take at most a tenth of the time.
    pub fn with_extra_runs(self, trigger: Trigger, min_interval: Duration) -> Self {
        Self {
            trigger: Some((trigger, min_interval.min(LONGEST_WAIT))),
            ..self
        }
    }

    /// Runs the work until `stop`.
    pub async fn run<F: Future<Output = ()>>(
        mut self,
        stop: &CancellationToken,
        mut work: impl FnMut(Tick) -> F,
    ) {
        let mut due = Instant::now();
        let mut rested_at = due;
        let mut last_length = Duration::ZERO;
        loop {
            // A run that would still go on at the next tick is left to that tick.
            let extra = self.wait_for_extra(rested_at, due.checked_sub(last_length).unwrap_or(due));
            let (start, is_extra) = tokio::select! {
                biased;
                () = stop.cancelled() => return,
                () = tokio::time::sleep_until(due) => (due, false),
                start = extra => (start, true),
            };
            let mut tick = Tick {
                due: start.into_std(),
                drift: start.elapsed(),
                skipped: 0,
                is_extra,
            };
            if !is_extra && !self.is_sliding {
                due += self.step(&mut tick);
            }

            let began = Instant::now();
            if let Some((trigger, _)) = &self.trigger {
                trigger.serve(is_extra);
            }
            work(tick).await;
            last_length = began.elapsed();

            if !is_extra && self.is_sliding {
                due = Instant::now() + self.jitter.stretch(self.period);
            }
            let min_interval = self
                .trigger
                .as_ref()
                .map_or(Duration::ZERO, |(_, pause)| *pause);
            let rest = if is_extra {
                last_length * REST_AFTER_EXTRA
            } else {
                Duration::ZERO
            };
            rested_at = rested_at.max(Instant::now() + min_interval.max(rest));
        }
    }

    /// The time from this tick of a non-sliding schedule to the next. It counts the skipped ones.
    fn step(&mut self, tick: &mut Tick) -> Duration {
        if self.jitter.factor > 0.0 {
            return tick.drift + self.jitter.stretch(self.period);
        }
        // With a period of 10 s, a run that is 23 s late skips two ticks, and is 3 s past the grid.
        let drift = tick.drift.as_nanos();
        tick.skipped = drift.checked_div(self.period.as_nanos()).unwrap_or(0) as u64;
        let past_the_grid = drift.checked_rem(self.period.as_nanos()).unwrap_or(0);
        tick.drift - Duration::from_nanos(past_the_grid as u64) + self.period
    }

    /// Returns once an extra run is due between these two times, with the time when it was due.
    async fn wait_for_extra(&self, earliest: Instant, latest: Instant) -> Instant {
        if let Some((trigger, _)) = &self.trigger {
            let start = trigger.wait(earliest).await;
            if start <= latest {
                return start;
            }
        }
        std::future::pending().await
    }
}

/// Runs on [`Schedule::sliding`].
pub async fn until<F: Future<Output = ()>>(
    period: Duration,
    stop: &CancellationToken,
    work: impl FnMut(Tick) -> F,
) {
    Schedule::sliding(period).run(stop, work).await;
}

/// Runs on [`Schedule::non_sliding`].
pub async fn non_sliding_until<F: Future<Output = ()>>(
    period: Duration,
    stop: &CancellationToken,
    work: impl FnMut(Tick) -> F,
) {
    Schedule::non_sliding(period).run(stop, work).await;
}

/// [`until`], [with jitter](Schedule::with_jitter).
pub async fn jitter_until<F: Future<Output = ()>>(
    period: Duration,
    jitter: Jitter,
    stop: &CancellationToken,
    work: impl FnMut(Tick) -> F,
) {
    Schedule::sliding(period)
        .with_jitter(jitter)
        .run(stop, work)
        .await;
}

/// [`non_sliding_until`], [with jitter](Schedule::with_jitter).
pub async fn jitter_non_sliding_until<F: Future<Output = ()>>(
    period: Duration,
    jitter: Jitter,
    stop: &CancellationToken,
    work: impl FnMut(Tick) -> F,
) {
    Schedule::non_sliding(period)
        .with_jitter(jitter)
        .run(stop, work)
        .await;
}
