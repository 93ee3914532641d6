//! Starts the endpoints and clients, takes turns with other replicas, and shuts down in order.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{
    clients::Clients, gateway::Gateway, pause::PauseSwitch, policy_file::PolicyFile,
    runner::Runner, services::Services, settings::Settings,
};
use crate::{
    api::{Elector, MetricsApi},
    client::{Client, EventQueue},
    telemetry::{Health, Metrics, server},
};

/// How long a run that ends by itself waits for its queued events.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(120);
/// The same after SIGTERM.
const FLUSH_TIMEOUT_WHEN_STOPPING: Duration = Duration::from_secs(2);

/// Runs one cycle, or cycles until `stop`.
pub(crate) async fn run(
    mut settings: Settings,
    policy: PolicyFile,
    stop: CancellationToken,
) -> Result<()> {
    let metrics = Arc::new(Metrics::new()?);
    let health = Arc::new(Health::default());
    metrics.interval.set(settings.interval.as_secs_f64());
    metrics.policy_valid.set(1);

    let routes = server::Routes {
        metrics: settings.serve_metrics.then(|| Arc::clone(&metrics)),
        health: Arc::clone(&health),
    };
    let mut servers = JoinSet::new();
    for (address, tls) in settings.listeners.drain(..) {
        server::serve(address, tls, routes.clone(), &mut servers).await?;
    }
    let gateway = match &settings.push_url {
        Some(url) => Some(Gateway::connect(url).await?),
        None => None,
    };
    let connecting = Client::connect(settings.kubeconfig.as_deref(), settings.context.as_deref());
    let Some(client) = stop.run_until_cancelled(connecting).await else {
        return Ok(());
    };
    run_with(
        &client?,
        settings,
        policy,
        Telemetry {
            metrics,
            health,
            gateway,
        },
        stop,
    )
    .await
}

/// Where the process reports on itself.
pub(super) struct Telemetry {
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    pub gateway: Option<Gateway>,
}

/// All of [`run`] that opens no connection of its own.
pub(super) async fn run_with(
    client: &Client,
    settings: Settings,
    policy: PolicyFile,
    telemetry: Telemetry,
    stop: CancellationToken,
) -> Result<()> {
    let Telemetry {
        metrics,
        health,
        gateway,
    } = telemetry;
    let clients = Clients::new(client, &settings, &metrics, &health)?;
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        server = clients.reads.server(),
        dry_run = settings.dry_run,
        prediction = settings.prediction,
        "Starting"
    );

    let mut elector = settings
        .election
        .clone()
        .map(|election| Elector::new(clients.lease.clone(), election));
    let services = Arc::new(Services {
        metrics_api: MetricsApi::new(clients.reads.clone()),
        pause: Arc::new(PauseSwitch::new(metrics.paused.clone())),
        settings,
        clients,
        metrics,
        health,
        gateway,
    });
    let mut runner = Runner::new(Arc::clone(&services), policy);
    let result = match &mut elector {
        None => runner.act(&stop, None).await,
        Some(elector) => take_turns(&mut runner, elector, &stop).await,
    };

    let release = async {
        if let Some(elector) = &elector {
            elector.release().await;
        }
    };
    tokio::join!(flush(&services.clients.events, &stop), release);
    if let Some(gateway) = &services.gateway {
        gateway.push(&services.metrics).await;
    }
    result
}

/// Acts while the lease is ours, and stands by while it is not.
async fn take_turns(
    runner: &mut Runner,
    elector: &mut Elector,
    stop: &CancellationToken,
) -> Result<()> {
    loop {
        runner.stand_by();
        let Some(acquired) = stop.run_until_cancelled(elector.acquire()).await else {
            return Ok(());
        };
        let lease_deadline = acquired?;
        let end_of_term = stop.child_token();
        let work_stopped = CancellationToken::new();
        let acting = async {
            let result = runner.act(&end_of_term, Some(lease_deadline.clone())).await;
            work_stopped.cancel();
            result
        };
        // Renew even after SIGTERM, or another replica could start while an eviction is in flight.
        let renewing = async {
            let renewals = elector.keep(&lease_deadline);
            let lost = work_stopped.run_until_cancelled(renewals).await;
            end_of_term.cancel();
            lost
        };
        let (acted, lost) = tokio::join!(acting, renewing);
        acted?;
        let lost_lease = lost.transpose()?.is_some();
        if !lost_lease || stop.is_cancelled() {
            return Ok(());
        }
        tracing::warn!("Lost the lease; evicting nothing until it is ours again");
    }
}

async fn flush(events: &EventQueue, stop: &CancellationToken) {
    let flushed = match stop.run_until_cancelled(events.flush(FLUSH_TIMEOUT)).await {
        Some(flushed) => flushed,
        None => events.flush(FLUSH_TIMEOUT_WHEN_STOPPING).await,
    };
    if !flushed {
        tracing::warn!("Some events were not written before the end");
    }
}
