//! The flags of a run, checked and with their defaults filled in.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use crate::{
    api::Election, cluster::Prices, placement::Scheduler, retry::RateLimiter, telemetry::Tls,
};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Timing {
    /// Cycles start on a fixed grid
    NonSliding,
    /// The interval starts when a cycle ends
    Sliding,
}

/// A limit on requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rate {
    pub qps: f64,
    pub burst: u32,
}

impl Rate {
    pub const UPSTREAM: Self = Self {
        qps: 5.0,
        burst: 10,
    };
}

pub(crate) struct Settings {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Zero for one cycle.
    pub interval: Duration,
    pub timing: Timing,
    pub jitter: f64,
    /// With `None`, no change starts an extra cycle.
    pub min_interval: Option<Duration>,
    pub cycle_timeout: Option<Duration>,
    pub dry_run: bool,
    pub prediction: bool,
    pub migrations: bool,
    pub scheduler: Arc<Scheduler>,
    pub prices: Prices,
    pub retry: Arc<dyn RateLimiter>,
    /// One limit for reads and evictions together. With `None`, each has its own.
    pub general_rate: Option<Rate>,
    pub event_rate: Rate,
    pub field_manager: String,
    pub election: Option<Election>,
    /// The namespace and name of the state ConfigMap.
    pub state: Option<(String, String)>,
    pub listeners: Vec<(SocketAddr, Option<Tls>)>,
    pub serve_metrics: bool,
    pub check_metrics: bool,
    pub push_url: Option<String>,
}

impl Settings {
    /// The interval, with the most that jitter can add.
    pub fn longest_wait(&self) -> Duration {
        let seconds = self.interval.as_secs_f64() * (1.0 + self.jitter);
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
    }

    /// False for a run of one cycle, as in a CronJob.
    pub fn is_daemon(&self) -> bool {
        !self.interval.is_zero()
    }
}
