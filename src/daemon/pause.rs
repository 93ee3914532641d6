//! Whether `reseat pause` is in force, as last read from the state ConfigMap.

use std::time::Duration;

use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio::time::Instant;

use super::services::Services;
use crate::{
    api::{Pause, read_pause},
    platform,
};

const POLL_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct PauseSwitch {
    /// With the time when the read of it began.
    latest: Mutex<(Option<Pause>, Instant)>,
    gauge: IntGauge,
}

impl PauseSwitch {
    pub fn new(gauge: IntGauge) -> Self {
        Self {
            latest: Mutex::new((None, Instant::now())),
            gauge,
        }
    }

    pub fn is_on(&self) -> bool {
        let (pause, _) = &*self.latest.lock();
        pause
            .as_ref()
            .is_some_and(|pause| pause.holds(platform::now()))
    }

    /// Takes in what a read that `began` then has found, unless a later one was quicker.
    pub fn set(&self, pause: Option<Pause>, began: Instant) {
        let mut latest = self.latest.lock();
        if began < latest.1 {
            return;
        }
        match (&latest.0, &pause) {
            (None, Some(pause)) => {
                tracing::warn!(reason = pause.reason, "Paused by `reseat pause`")
            }
            (Some(_), None) => tracing::info!("The pause is over"),
            _ => {}
        }
        self.gauge.set(pause.is_some().into());
        *latest = (pause, began);
    }
}

/// Keeps the switch current. It never returns.
pub(super) async fn follow(services: &Services) {
    let Some(configmap) = &services.settings.state else {
        return std::future::pending().await;
    };
    loop {
        tokio::time::sleep(POLL_PERIOD).await;
        let began = Instant::now();
        // After a failure the last answer stands. Each cycle reads the ConfigMap too, and reports it.
        if let Ok(pause) = read_pause(&services.clients.pause, configmap).await {
            services.pause.set(pause, began);
        }
    }
}
