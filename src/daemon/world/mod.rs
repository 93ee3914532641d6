//! The real daemon on a paused clock, against a cluster in memory.
//!
//! | Part | Job |
//! |---|---|
//! | `cluster` | The objects, and the log of their changes |
//! | `server` | The API server: lists, watches that lag, patches, evictions, and faults |
//! | `controllers` | Deployments, ReplicaSets, disruption budgets, the scheduler and kubelets |
//! | `promises` | What must hold at each of reseat's writes |
//! | `seeds` | Runs in which one seed decides the cluster, the policy, the churn and the faults |
//! | `scenes` | Single cases, with the exact writes that each makes |
//!
//! `tests/cluster` checks the same behaviour against the real components.

mod cluster;
mod controllers;
mod promises;
mod scenes;
mod seeds;
mod server;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::{
    task::{JoinHandle, LocalSet},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use self::cluster::Cluster;
use super::{
    PolicyFile, Rate, Settings, Timing,
    process::{Telemetry, run_with},
};
use crate::{
    cluster::Prices,
    platform,
    policy::Source,
    retry::Exponential,
    strategy::{Gate, Registry},
    telemetry::Metrics,
    testing::{Item, NOW},
};

/// How often the controllers look for work.
const STEP: Duration = Duration::from_millis(200);

/// Runs a test on a runtime of its own, whose clock moves on whenever nothing else can.
fn simulate<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    LocalSet::new().block_on(&runtime, async {
        platform::start_clock(NOW);
        test.await
    })
}

#[derive(Clone)]
struct World(Arc<Mutex<Cluster>>);

impl World {
    fn new(items: Vec<Item>) -> Self {
        let world = Self(Arc::new(Mutex::new(Cluster::new(items))));
        let running = world.clone();
        tokio::task::spawn_local(async move {
            loop {
                controllers::step(&mut running.cluster());
                sleep(STEP).await;
            }
        });
        world
    }

    fn cluster(&self) -> MutexGuard<'_, Cluster> {
        self.0.lock()
    }

    async fn until(&self, is_done: impl Fn(&Cluster) -> bool) {
        for _ in 0..6000 {
            if is_done(&self.cluster()) {
                return;
            }
            sleep(STEP / 4).await;
        }
        panic!("no end after {:?}", self.cluster().writes());
    }

    /// Starts reseat. The settings are those of a single run with no flag but `--state-configmap`.
    fn start(&self, policy: &Value, adjust: impl FnOnce(&mut Settings)) -> Process {
        let mut settings = single_run();
        adjust(&mut settings);
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, policy.to_string()).unwrap();
        let policy = PolicyFile::open(
            Source::File(file.path().into()),
            Registry::default(),
            Gate::default(),
        )
        .unwrap();

        let metrics = Arc::new(Metrics::new().unwrap());
        let telemetry = Telemetry {
            metrics: Arc::clone(&metrics),
            health: Arc::default(),
            gateway: None,
        };
        let stop = CancellationToken::new();
        let kill = CancellationToken::new();
        let client = server::connect(self.clone(), kill.clone());
        let (stopped, killed) = (stop.clone(), kill.clone());
        let task = tokio::task::spawn_local(async move {
            let _file = file;
            let running = run_with(&client, settings, policy, telemetry, stopped);
            killed.run_until_cancelled(running).await.unwrap_or(Ok(()))
        });
        Process {
            task,
            stop,
            kill,
            metrics,
        }
    }
}

struct Process {
    task: JoinHandle<Result<()>>,
    /// SIGTERM.
    stop: CancellationToken,
    /// SIGKILL.
    kill: CancellationToken,
    metrics: Arc<Metrics>,
}

impl Process {
    async fn exit(&mut self) -> Result<()> {
        let exit = tokio::time::timeout(Duration::from_secs(900), &mut self.task);
        exit.await.expect("reseat does not exit").unwrap()
    }
}

fn single_run() -> Settings {
    Settings {
        prices: Prices::default(),
        kubeconfig: None,
        context: None,
        interval: Duration::ZERO,
        timing: Timing::NonSliding,
        jitter: 0.0,
        min_interval: None,
        cycle_timeout: None,
        dry_run: false,
        prediction: true,
        migrations: false,
        scheduler: Arc::default(),
        retry: Arc::new(Exponential::new(
            Duration::from_secs(30),
            Duration::from_secs(1800),
        )),
        general_rate: None,
        event_rate: Rate {
            qps: 50.0,
            burst: 100,
        },
        field_manager: "reseat".into(),
        election: None,
        state: Some(("shop".into(), cluster::STATE.into())),
        listeners: Vec::new(),
        serve_metrics: false,
        check_metrics: false,
        push_url: None,
    }
}
