//! The tokio runtime of the commands that talk to a cluster, and what stops them.

use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Runs `work` on a runtime of its own. It has one worker: with more, each chunk of a list
/// would wake another thread to read it.
pub(super) fn block_on<T>(work: impl AsyncFnOnce() -> Result<T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let result = runtime.block_on(work());
    runtime.shutdown_background();
    result
}

/// A token that SIGTERM, SIGINT and SIGHUP cancel. A terminal that closes sends the last.
pub(super) fn stop_on_signal() -> Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let hang_up = if ignores_hang_up() {
        None
    } else {
        Some(signal(SignalKind::hangup())?)
    };
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            Some(()) = async { hang_up?.recv().await } => {}
        }
        drop(guard);
        tracing::info!("Stopping");
    });
    Ok(stop)
}

/// As under `nohup`. A handler would override that.
fn ignores_hang_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    // SIGHUP is the lowest bit.
    mask.is_some_and(|mask| u64::from_str_radix(mask.trim(), 16).is_ok_and(|mask| mask & 1 == 1))
}

/// Cancels the token after a time. Zero means never.
pub(super) fn cancel_after(stop: &CancellationToken, timeout: Duration) {
    if timeout.is_zero() {
        return;
    }
    let stop = stop.clone();
    tokio::spawn(async move {
        tokio::time::sleep(timeout).await;
        stop.cancel();
    });
}
