//! Polling with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough for a busy machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` gives a value, and panics after `limit`.
#[track_caller]
pub fn poll<T>(what: &str, limit: Duration, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        let waited = started.elapsed();
        assert!(waited < limit, "waited {limit:?} for {what}");
        // Quick answers are seen quickly, and long waits cost little.
        sleep((waited / 10).clamp(Duration::from_millis(3), Duration::from_millis(100)));
    }
}

/// Polls until `holds`, and panics after [`PATIENCE`].
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    poll(what, PATIENCE, || holds().then_some(()));
}
