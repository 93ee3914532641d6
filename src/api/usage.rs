//! Measured usage, from the metrics API and from Prometheus.

use std::{cell::RefCell, collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use parking_lot::{Mutex, Once};

use tokio::{runtime::Handle, task::JoinSet};

use super::{
    forbidden::permitted,
    guard::Guard,
    prometheus::{self, Shares},
};
use crate::{
    client::{Client, Request, escape},
    cluster::{Pod, Reading, millis},
    cycle::{KeepReason, Kept, UsageProvider},
    policy::Providers,
    wire::metrics::{API_VERSION, Metrics, MetricsList},
};

const POD_METRICS: &str = "pods.metrics.k8s.io";
const SAMPLE_PERIOD: Duration = Duration::from_secs(5);

type Readings = HashMap<String, Reading>;

/// Reads the metrics API. It smooths the nodes' usage as `0.9 old + 0.1 new`.
#[derive(Clone)]
pub(crate) struct MetricsApi {
    client: Client,
    smoothed: Arc<Mutex<Readings>>,
}

impl MetricsApi {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            smoothed: Arc::default(),
        }
    }

    /// Takes a sample every five seconds, until the result is dropped.
    pub fn sample_in_background(&self) -> JoinSet<()> {
        let api = self.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            loop {
                tokio::time::sleep(SAMPLE_PERIOD).await;
                // A cycle takes its own sample, and reports the failure.
                let _ = api.sample().await;
            }
        });
        tasks
    }

    pub async fn list(&self, resource: &'static str) -> Result<Vec<Metrics>> {
        let reply = self
            .client
            .send(Request::get(&format!("/apis/{API_VERSION}/{resource}")))
            .await?;
        let name = if resource == "pods" {
            POD_METRICS
        } else {
            "nodes.metrics.k8s.io"
        };
        Ok(permitted(reply, "list", name)?
            .json::<MetricsList>()
            .context("the metrics API")?
            .items)
    }

    /// A pod that has only just started has no reading.
    async fn of_pod(&self, pod: &Pod) -> Result<Option<Reading>> {
        let path = format!(
            "/apis/{API_VERSION}/namespaces/{}/pods/{}",
            escape(pod.namespace()),
            escape(pod.name())
        );
        let reply = permitted(
            self.client.send(Request::get(&path)).await?,
            "get",
            POD_METRICS,
        )?;
        Ok(if reply.status == 404 {
            None
        } else {
            reply.json::<Metrics>()?.reading()
        })
    }

    async fn sample(&self) -> Result<Readings> {
        let nodes = self.list("nodes").await?;
        let mut smoothed = self.smoothed.lock();
        let mut next = Readings::new();
        for node in nodes {
            if let Some(reading) = node.reading() {
                let name = node.metadata.name;
                let blended = smooth(smoothed.get(&name).copied(), reading);
                next.insert(name, blended);
            }
        }
        *smoothed = next;
        Ok(smoothed.clone())
    }
}

/// Zero memory means that the measurement failed. It is passed on as it is, so that the cycle
/// skips the node, and never blended in, which would make the node look idler.
fn smooth(old: Option<Reading>, new: Reading) -> Reading {
    let Some(old) = old.filter(|old| {
        new.taken - old.taken <= millis(Reading::SHELF_LIFE) && old.memory > 0 && new.memory > 0
    }) else {
        return new;
    };
    let blend = |old: i64, new: i64| (0.9 * old as f64 + 0.1 * new as f64).round() as i64;
    Reading {
        cpu: blend(old.cpu, new.cpu),
        memory: blend(old.memory, new.memory),
        taken: new.taken,
    }
}

/// Answers one cycle, on its thread. Each thing is asked for once, so goals and strategies agree.
pub(crate) struct LiveUsage {
    runtime: Handle,
    metrics_api: MetricsApi,
    providers: Providers,
    guard: Guard,
    nodes: std::cell::OnceCell<Result<Readings, String>>,
    pods: RefCell<HashMap<Box<str>, Option<Reading>>>,
    complaint: Once,
    queries: RefCell<HashMap<String, Result<Shares, String>>>,
}

impl LiveUsage {
    pub fn new(
        runtime: Handle,
        metrics_api: MetricsApi,
        providers: Providers,
        guard: Guard,
    ) -> Self {
        Self {
            runtime,
            metrics_api,
            providers,
            guard,
            nodes: Default::default(),
            pods: Default::default(),
            complaint: Once::new(),
            queries: Default::default(),
        }
    }

    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, String> {
        let result = self
            .runtime
            .block_on(self.guard.bound(Duration::ZERO, work));
        result
            .map_err(|halt| Kept(KeepReason::Halted(halt)).to_string())?
            .map_err(|error| format!("{error:#}"))
    }
}

impl UsageProvider for LiveUsage {
    fn nodes(&self) -> Result<Readings, String> {
        if !self.providers.metrics_api {
            return Err("metricsProviders has no KubernetesMetrics".into());
        }
        self.nodes
            .get_or_init(|| self.wait(self.metrics_api.sample()))
            .clone()
    }

    fn pod(&self, pod: &Pod) -> Option<Reading> {
        *self
            .pods
            .borrow_mut()
            .entry(pod.uid.clone())
            .or_insert_with(|| {
                self.wait(self.metrics_api.of_pod(pod))
                    .unwrap_or_else(|error| {
                        self.complaint.call_once(|| {
                            tracing::warn!(error, "Cannot read the usage of pods, so they are kept")
                        });
                        None
                    })
            })
    }

    fn query(&self, query: &str) -> Result<Shares, String> {
        let Some(provider) = &self.providers.prometheus else {
            return Err("metricsProviders has no Prometheus".into());
        };
        let ask = || self.wait(prometheus::query(&self.metrics_api.client, provider, query));
        self.queries
            .borrow_mut()
            .entry(query.into())
            .or_insert_with(ask)
            .clone()
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn smoothing_forgets_an_old_reading() {
        let reading = |cpu, taken| Reading {
            cpu,
            memory: 1,
            taken,
        };
        assert_eq!(
            smooth(Some(reading(1000, 0)), reading(2000, 5000)),
            reading(1100, 5000)
        );
        assert_eq!(
            smooth(Some(reading(1000, 0)), reading(2000, 900_000)),
            reading(2000, 900_000)
        );
    }
}
