//! The strategy's arguments, and their checks.

use super::source::{METRIC, Source};
use crate::{
    cluster::Resources,
    cycle::UsageSource,
    strategies::utilization::{self, Thresholds},
    strategy::{args::Names, prelude::*},
};

/// Spreads: moves pods off overused nodes while some nodes are underused.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LowUtilization {
    /// Required. A node is underused when each of these resources is at or below its percentage.
    pub(super) thresholds: Thresholds,
    /// Required, for the same resources. A node is overused when one is above its percentage.
    pub(super) target_thresholds: Thresholds,
    /// Both thresholds are distances from the mean of the nodes.
    pub(super) use_deviation_thresholds: bool,
    /// It acts only when more nodes than this are underused.
    pub(super) number_of_nodes: i64,
    /// Pods of the namespaces under exclude count as usage, but stay.
    pub(super) evictable_namespaces: Names,
    pub(super) eviction_limits: EvictionLimits,
    /// Goes by measured usage instead of requests.
    metrics_utilization: Option<MetricsUtilization>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct EvictionLimits {
    /// The most evictions from one node in one run of the strategy.
    pub node: Option<u64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct MetricsUtilization {
    /// KubernetesMetrics or Prometheus. It needs an entry in metricsProviders.
    source: String,
    /// The older way to say `source: KubernetesMetrics`.
    metrics_server: bool,
    prometheus: Option<Prometheus>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Prometheus {
    /// Gives a value from 0 to 1 for each node, with the node's name in the label `instance`.
    query: String,
}

impl Plugin for LowUtilization {
    const NAME: &str = "LowNodeUtilization";
    const POINT: ExtensionPoint = ExtensionPoint::Balance;

    fn check(&self, findings: &mut Findings) {
        utilization::check_thresholds(&self.thresholds, "thresholds", findings);
        utilization::check_thresholds(&self.target_thresholds, "targetThresholds", findings);
        utilization::check_namespaces(&self.evictable_namespaces, findings);
        self.check_against_targets(findings);
        match &self.metrics_utilization {
            None => utilization::check_resource_names(&self.thresholds, findings),
            Some(metrics) => findings.under(&["metricsUtilization"], |findings| {
                self.check_metrics(metrics, findings)
            }),
        }
    }
}

impl LowUtilization {
    fn check_against_targets(&self, findings: &mut Findings) {
        let lower = &self.thresholds;
        let upper = &self.target_thresholds;
        if !lower.is_empty() && !upper.is_empty() && !lower.keys().eq(upper.keys()) {
            findings.error(
                &["targetThresholds"],
                "must name the same resources as thresholds",
            );
        }
        if self.use_deviation_thresholds {
            self.check_deviations(findings);
            return;
        }
        for (name, low) in lower {
            if let Some(high) = upper.get(name)
                && high < low
            {
                let message = format_args!("{low} is above its target of {high}");
                findings.error(&["thresholds", name], message);
            }
        }
        // Measured usage can be above what a node offers, but requests cannot.
        let by_requests = self.metrics_utilization.is_none();
        if by_requests && !upper.is_empty() && upper.values().all(|high| *high == 100.0) {
            findings.warn(
                &["targetThresholds"],
                "no node is ever above 100, so the strategy can never trigger",
            );
        }
    }

    /// With 65 and 75, one node must be 65 points below the mean and another 75 above it. Such
    /// numbers were nearly always meant as percentages of a node.
    fn check_deviations(&self, findings: &mut Findings) {
        let spans_whole_range = |(name, below): (&String, &f64)| {
            let above = self.target_thresholds.get(name);
            above.is_some_and(|above| below + above >= 100.0)
        };
        if !self.thresholds.is_empty() && self.thresholds.iter().all(spans_whole_range) {
            findings.warn(
                &["useDeviationThresholds"],
                "makes thresholds and targetThresholds distances from the mean, and they add up \
                 to 100 or more, so the strategy can never trigger unless a node is at 0%",
            );
        }
    }

    fn check_metrics(&self, metrics: &MetricsUtilization, findings: &mut Findings) {
        let has_query = metrics
            .prometheus
            .as_ref()
            .is_some_and(|prometheus| !prometheus.query.is_empty());
        match &*metrics.source {
            "KubernetesMetrics" if metrics.metrics_server => {
                findings.error(&["metricsServer"], "set source or metricsServer, not both")
            }
            "KubernetesMetrics" if metrics.prometheus.is_some() => {
                findings.error(&["prometheus"], "needs source: Prometheus")
            }
            "Prometheus" if !has_query => findings.error(
                &["prometheus", "query"],
                "is required with source: Prometheus",
            ),
            "Prometheus" if !self.thresholds.keys().eq([METRIC]) => {
                findings.error(
                    &["source"],
                    format_args!("with Prometheus, both thresholds take {METRIC} and nothing else"),
                );
            }
            _ => {
                // Upstream starts with such a policy, so this is no error.
                if let Err(why) = self.source() {
                    let message = format_args!("{why}, so the strategy fails in every cycle");
                    findings.warn(&["source"], message);
                }
            }
        }
    }

    /// The provider of measured usage that the arguments name, if any.
    pub(super) fn provider(&self) -> Option<UsageSource> {
        let metrics = self.metrics_utilization.as_ref()?;
        if metrics.metrics_server || metrics.source == "KubernetesMetrics" {
            Some(UsageSource::MetricsApi)
        } else if metrics.source == "Prometheus" {
            Some(UsageSource::Prometheus)
        } else {
            None
        }
    }

    pub(super) fn source(&self) -> Result<Source<'_>, String> {
        let Some(metrics) = &self.metrics_utilization else {
            return Ok(Source::Requests);
        };
        match (self.provider(), &metrics.prometheus) {
            (Some(UsageSource::MetricsApi), _) => {
                for name in self.thresholds.keys() {
                    if !Resources::BASIC.contains(&name.as_str()) {
                        return Err(format!("the metrics API does not measure {name}"));
                    }
                }
                Ok(Source::MetricsApi)
            }
            (Some(UsageSource::Prometheus), Some(prometheus)) => {
                Ok(Source::Query(&prometheus.query))
            }
            _ => Err(format!(
                "the metrics source {:?} is neither KubernetesMetrics nor Prometheus",
                metrics.source
            )),
        }
    }

    /// Whether this many underused nodes are enough for the strategy to act.
    pub(super) fn acts_with(&self, underused: usize) -> bool {
        underused as i64 > self.number_of_nodes.max(0)
    }
}
