//! The machine itself.

use anyhow::Result;
use tokio::runtime::Handle;

use crate::cluster::Millis;

pub(crate) fn now() -> Millis {
    chrono::Utc::now().timestamp_millis()
}

pub(crate) fn random_between(low: f64, high: f64) -> f64 {
    rand::random_range(low..high)
}

/// Runs synchronous work on a thread of its own. The error is a panic in it. A thread cannot be
/// killed, so the work goes on if this future is dropped.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// Lets the work of [`run_blocking`] wait for the runtime.
pub(crate) fn wait_for<T>(future: impl Future<Output = T>) -> T {
    Handle::current().block_on(future)
}
