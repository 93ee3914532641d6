//! Reads the usage of nodes and pods, from requests or from measurements.

use crate::{
    cluster::{NodeRef, PodRef, Reading, Resources},
    cycle::Cycle,
    strategies::utilization::{Usage, requests},
};

/// The name under which a Prometheus query's result has its thresholds.
pub(super) const METRIC: &str = "MetricResource";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source<'q> {
    Requests,
    MetricsApi,
    /// A Prometheus query.
    Query(&'q str),
}

impl Source<'_> {
    /// The usage of each node in scope that has a sound reading.
    pub fn nodes<'a>(self, cycle: &Cycle<'a>) -> Result<Vec<Usage<'a>>, String> {
        let mut nodes = Vec::new();
        match self {
            Self::Requests => nodes.extend(cycle.nodes().map(|node| Usage::requested(cycle, node))),
            Self::MetricsApi => {
                let readings = cycle.usage_provider().nodes()?;
                for node in cycle.nodes() {
                    if let Some(reading) = readings.get(node.name())
                        && is_fresh(reading, cycle)
                        && is_plausible(reading, node)
                    {
                        nodes.push(usage_by_reading(cycle, node, reading));
                    }
                }
            }
            Self::Query(query) => {
                let shares = cycle.usage_provider().query(query)?;
                for node in cycle.nodes() {
                    if let Some(share) = shares.get(node.name()) {
                        nodes.push(usage_by_share(node, *share));
                    }
                }
            }
        }
        Ok(nodes)
    }

    /// What evicting the pod takes off its node. `None` if the pod has no fresh reading.
    pub fn pod<'a>(self, cycle: &Cycle<'a>, pod: PodRef<'a>) -> Option<Resources> {
        match self {
            Self::Requests => Some(requests(cycle, &pod).clone()),
            // Each reading costs an API request, and a protected pod stays whatever it uses.
            Self::MetricsApi if cycle.protection(pod).is_some() => None,
            Self::MetricsApi => {
                let reading = cycle.usage_provider().pod(&pod)?;
                is_fresh(&reading, cycle).then(|| pod_amounts(&reading))
            }
            // A query gives figures only for nodes.
            Self::Query(_) => Some(Resources::default()),
        }
    }
}

pub(super) fn pod_amounts(reading: &Reading) -> Resources {
    Resources {
        cpu: reading.cpu,
        memory: reading.memory,
        pods: 1,
        other: Vec::new(),
    }
}

/// The metrics API does not count pods, so their number comes from the cluster.
fn usage_by_reading<'a>(cycle: &Cycle<'a>, node: NodeRef<'a>, reading: &Reading) -> Usage<'a> {
    let mut usage = Usage::requested(cycle, node);
    usage.used.cpu = reading.cpu;
    usage.used.memory = reading.memory;
    usage.used.other.clear();
    usage.is_measured = true;
    usage
}

/// Upstream cuts a share down to a whole percentage.
fn usage_by_share(node: NodeRef<'_>, share: f64) -> Usage<'_> {
    let metric = |amount: i64| Resources {
        other: vec![(METRIC.into(), amount)],
        ..Resources::default()
    };
    // Without the small addition, 0.29 * 100.0 would be cut down to 28.
    let percent = (share * 100.0 + 1e-9) as i64;
    Usage {
        node,
        used: metric(percent),
        total: metric(100),
        is_measured: true,
    }
}

fn is_fresh(reading: &Reading, cycle: &Cycle<'_>) -> bool {
    let age = cycle.since(reading.taken);
    age.is_none_or(|age| age <= Reading::SHELF_LIFE)
}

/// A running node uses some memory, and no node uses twice what it offers.
fn is_plausible(reading: &Reading, node: NodeRef<'_>) -> bool {
    (1..=node.allocatable.memory.saturating_mul(2)).contains(&reading.memory)
        && reading.cpu <= node.allocatable.cpu.saturating_mul(2)
}
