//! Shows on a terminal that a long command is at work.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(200);

/// A line with the time so far, until it is dropped. Nothing else must be printed meanwhile.
struct Spinner(ProgressBar);

impl Spinner {
    fn start(activity: &'static str) -> Self {
        let line = ProgressBar::new_spinner().with_message(activity);
        if let Ok(style) = ProgressStyle::with_template("{msg} {spinner} {elapsed}") {
            line.set_style(style);
        }
        if !line.is_hidden() {
            line.enable_steady_tick(REDRAW);
        }
        Self(line)
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

pub(super) fn while_deciding<T>(work: impl FnOnce() -> T) -> T {
    let _line = Spinner::start("Deciding");
    work()
}

pub(super) async fn while_listing<T>(work: impl Future<Output = T>) -> T {
    let _line = Spinner::start("Reading the cluster");
    work.await
}

pub(super) async fn while_planning<T>(work: impl Future<Output = T>) -> T {
    let _line = Spinner::start("Deciding");
    work.await
}
