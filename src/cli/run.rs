//! Bare `reseat`: from the flags to a running daemon.

use std::{net::SocketAddr, path::Path, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use super::{
    confirm,
    flags::Switch,
    output,
    run_flags::{Election, Logging, Requests, RunFlags, Serving},
    runtime::{block_on, stop_on_signal},
};
use crate::{
    api,
    daemon::{self, PolicyFile, Rate, Settings, Timing},
    retry::{Exponential, RateLimiter},
    strategy::Registry,
    telemetry::{
        Tls, logs,
        traces::{Collector, Traces},
    },
};

pub(super) fn run(
    flags: &RunFlags,
    registry: Registry,
    retry: Option<Arc<dyn RateLimiter>>,
) -> ExitCode {
    let result = block_on(async || {
        let stop = stop_on_signal()?;
        let mut code = ExitCode::SUCCESS;
        if let Err(error) = run_daemon(flags, registry, retry, &stop).await {
            tracing::error!("{error:#}");
            code = ExitCode::FAILURE;
        }
        tokio::task::block_in_place(|| flush_log(&stop));
        Ok(code)
    });
    // Without a runtime or signal handlers, the log was never started.
    result.unwrap_or_else(|error| {
        output::complain("error", format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// Waits as long as the reader needs, such as `less`, but at most two seconds after a signal.
fn flush_log(stop: &CancellationToken) {
    loop {
        let is_stopping = stop.is_cancelled();
        if logs::flush(Duration::from_secs(1)) || is_stopping {
            return;
        }
    }
}

async fn run_daemon(
    flags: &RunFlags,
    registry: Registry,
    retry: Option<Arc<dyn RateLimiter>>,
    stop: &CancellationToken,
) -> Result<()> {
    let traces = start_telemetry(&flags.logging)?;
    let work = async {
        let mut settings = settings(flags, retry)?;
        let gate = flags.deciding.gate(&registry)?;
        let policy = PolicyFile::open(flags.deciding.policy.required()?, registry, gate)?;
        if confirm::is_needed(&settings) {
            let answer = stop.run_until_cancelled(confirm::ask()).await;
            settings.context = answer.context("interrupted; nothing was evicted")??;
        }
        daemon::run(settings, policy, stop.clone()).await
    };
    let result = work.await;
    if let Some(traces) = traces {
        tokio::task::block_in_place(|| traces.finish());
    }
    result
}

fn start_telemetry(flags: &Logging) -> Result<Option<Traces>> {
    let traces = start_traces(flags).context("setting up tracing");
    let layer = match &traces {
        Ok(Some(traces)) => Some(traces.layer()),
        Ok(None) | Err(_) => None,
    };
    // Also after an error, which has to be logged.
    logs::start(flags.logging_format, flags.verbosity, layer);
    match traces {
        Err(error) if flags.otel_fallback_no_op_on_error => {
            tracing::warn!(error = format!("{error:#}"), "Running without traces");
            Ok(None)
        }
        traces => traces,
    }
}

fn start_traces(flags: &Logging) -> Result<Option<Traces>> {
    /// Upstream reads an empty value as no value.
    fn given(flag: &Option<String>) -> Option<&str> {
        flag.as_deref().filter(|text| !text.is_empty())
    }
    let Some(endpoint) = given(&flags.otel_collector_endpoint) else {
        return Ok(None);
    };
    let collector = Collector {
        endpoint,
        ca: given(&flags.otel_transport_ca_cert).map(Path::new),
        service: &flags.otel_service_name,
        namespace: given(&flags.otel_trace_namespace),
        sample_rate: flags.otel_sample_rate,
    };
    Ok(Some(Traces::start(&collector)?))
}

fn warn_of_flags_without_effect(flags: &RunFlags, has_own_limiter: bool) {
    let no_effect = |flag: &str, when: &str| tracing::warn!("--{flag} has no effect{when}");
    for flag in &flags.inert.0 {
        no_effect(flag, " in reseat");
    }
    if flags.cadence.descheduling_interval.is_zero() {
        let when = " without --descheduling-interval";
        if !flags.cadence.min_interval.is_zero() {
            no_effect("min-interval", when);
        }
        if flags.cadence.jitter_factor > 0.0 {
            no_effect("jitter-factor", when);
        }
        if flags.cadence.timing == Timing::Sliding {
            no_effect("timing", when);
        }
    }
    if flags.election.leader_elect && flags.dry_run {
        no_effect("leader-elect", " in a dry run");
    }
    if flags.serving.tls_cert_file.is_some() && flags.serving.secure_port == 0 {
        no_effect("tls-cert-file", " with --secure-port=0");
    }
    let serving = &flags.serving;
    let is_scraped = !serving.disable_metrics && !flags.cadence.descheduling_interval.is_zero();
    if serving.check_metrics && !is_scraped && serving.metrics_push_url.is_none() {
        no_effect("check-metrics", " unless the metrics are served or pushed");
    }
    if has_own_limiter {
        let when = ": this program has its own retry limiter";
        if flags.requests.retry_base_delay.is_some() {
            no_effect("retry-base-delay", when);
        }
        if flags.requests.retry_max_delay.is_some() {
            no_effect("retry-max-delay", when);
        }
    }
}

fn listeners(flags: &Serving) -> Result<Vec<(SocketAddr, Option<Tls>)>> {
    let mut listeners = Vec::new();
    if let Some(address) = flags.metrics_bind_address {
        listeners.push((address, None));
    }
    if flags.secure_port != 0 {
        let files = match (&flags.tls_cert_file, &flags.tls_private_key_file) {
            (Some(certificate), Some(key)) => Some([certificate.clone(), key.clone()]),
            _ => None,
        };
        let tls = Tls::new(files, flags.tls_min_version == "VersionTLS13")?;
        listeners.push((
            SocketAddr::new(flags.bind_address, flags.secure_port),
            Some(tls),
        ));
    }
    Ok(listeners)
}

fn settings(flags: &RunFlags, retry: Option<Arc<dyn RateLimiter>>) -> Result<Settings> {
    let RunFlags {
        deciding,
        cadence,
        requests,
        serving,
        ..
    } = flags;
    warn_of_flags_without_effect(flags, retry.is_some());
    ensure!(
        !(flags.election.leader_elect && cadence.descheduling_interval.is_zero()),
        "--leader-elect needs --descheduling-interval"
    );
    let listeners = listeners(serving)?;
    let qps = requests.client_connection_qps.unwrap_or(0.0);
    let burst = requests.client_connection_burst.unwrap_or(0);
    let event_qps = requests.event_qps.unwrap_or(default_event_qps(qps));
    Ok(Settings {
        kubeconfig: flags.connection.file().map(Into::into),
        context: flags.connection.context.clone(),
        interval: cadence.descheduling_interval,
        timing: cadence.timing,
        jitter: cadence.jitter_factor,
        min_interval: Some(cadence.min_interval).filter(|pause| !pause.is_zero()),
        cycle_timeout: Some(cadence.cycle_timeout).filter(|timeout| !timeout.is_zero()),
        dry_run: flags.dry_run,
        prediction: deciding.prediction == Switch::On,
        migrations: deciding.migrations(),
        scheduler: deciding
            .scheduler(|path, diagnostic| tracing::warn!("{}:{diagnostic}", path.display()))?
            .into(),
        prices: deciding
            .prices
            .read(|path, diagnostic| tracing::warn!("{}:{diagnostic}", path.display()))?,
        retry: retry.map_or_else(|| back_off(requests), Ok)?,
        general_rate: (qps != 0.0 || burst != 0).then(|| rate(qps, burst)),
        event_rate: rate(event_qps, requests.event_burst),
        field_manager: requests.field_manager.clone(),
        election: election(&flags.election)?.filter(|_| !flags.dry_run),
        state: deciding.state_configmap.clone(),
        listeners,
        serve_metrics: !serving.disable_metrics,
        check_metrics: serving.check_metrics,
        push_url: serving.metrics_push_url.clone(),
    })
}

/// As in every Kubernetes component, zero means the default and not "no limit".
fn rate(qps: f64, burst: u32) -> Rate {
    let default = Rate::UPSTREAM;
    Rate {
        qps: if qps == 0.0 { default.qps } else { qps },
        burst: if burst == 0 { default.burst } else { burst },
    }
}

/// An eviction writes two Events. At a lower rate they would fill their queue and be dropped.
fn default_event_qps(eviction_qps: f64) -> f64 {
    if eviction_qps < 0.0 {
        return eviction_qps;
    }
    (2.0 * eviction_qps).max(50.0)
}

fn back_off(flags: &Requests) -> Result<Arc<dyn RateLimiter>> {
    let usual_base = Duration::from_secs(30);
    let usual_max = Duration::from_secs(1800);
    // A flag that is given alone moves the other default, if the two would cross.
    let base = flags
        .retry_base_delay
        .unwrap_or(usual_base.min(flags.retry_max_delay.unwrap_or(usual_max)));
    let max = flags.retry_max_delay.unwrap_or(usual_max.max(base));
    ensure!(
        base <= max,
        "--retry-base-delay is longer than --retry-max-delay"
    );
    Ok(Arc::new(Exponential::new(base, max)))
}

fn election(flags: &Election) -> Result<Option<api::Election>> {
    if !flags.leader_elect {
        return Ok(None);
    }
    let duration = flags.leader_elect_lease_duration;
    let renew_deadline = flags.leader_elect_renew_deadline;
    let retry = flags.leader_elect_retry_period;
    ensure!(
        duration > renew_deadline,
        "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline"
    );
    ensure!(
        renew_deadline > retry.mul_f64(1.2),
        "--leader-elect-renew-deadline must be longer than 1.2 times --leader-elect-retry-period"
    );
    ensure!(
        !retry.is_zero(),
        "--leader-elect-retry-period must be longer than zero"
    );
    let namespace = flags.leader_elect_resource_namespace.clone();
    let name = flags.leader_elect_resource_name.clone();
    ensure!(
        !namespace.is_empty() && !name.is_empty(),
        "--leader-elect-resource-namespace and -name must not be empty"
    );
    Ok(Some(api::Election {
        namespace,
        name,
        duration,
        renew_deadline,
        retry,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_keep_up_with_evictions_by_default() {
        let eviction_rates = [0.0, 5.0, 25.0, 200.0, -1.0];
        let event_rates = eviction_rates.map(default_event_qps);
        assert_eq!(event_rates, [50.0, 50.0, 50.0, 400.0, -1.0]);
    }
}
