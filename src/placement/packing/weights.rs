//! One number for an amount of several resources, so that pods and nodes can be compared by size.

use crate::{
    cluster::{NodeRef, Resources, Text},
    placement::{ClusterState, Moment},
};

/// Makes the worth of a millicore in a large cluster a whole number.
const SCALE: f64 = 1e15;
/// Where no pod has requests, a large node is still worth more than a small one.
const LEAST_DEMAND: f64 = 0.01;

/// A unit of a resource costs `(share of it that is requested)² / how much there is`. So the
/// resource that runs out first decides: GPUs in one cluster, memory in another.
pub(crate) struct Weights {
    cpu: f64,
    memory: f64,
    other: Vec<(Text, f64)>,
}

impl Weights {
    pub fn new<'a>(state: &ClusterState<'a>, nodes: impl Iterator<Item = NodeRef<'a>>) -> Self {
        let mut allocatable = Resources::default();
        let mut requested = Resources::default();
        for node in nodes.filter(|node| !node.is_virtual()) {
            allocatable.add(&node.allocatable);
            requested.add(&state.loads(Moment::Later)[node.index()].requests);
        }
        let weight = |name: &str, least_demand: f64| {
            let total = allocatable.get(name).max(1) as f64;
            let demand = (requested.get(name) as f64 / total).clamp(least_demand, 1.0);
            SCALE * demand * demand / total
        };
        let other = requested.other.iter();
        Self {
            cpu: weight("cpu", LEAST_DEMAND),
            memory: weight("memory", LEAST_DEMAND),
            other: other
                .map(|(name, _)| (name.clone(), weight(name, 0.0)))
                .collect(),
        }
    }

    pub fn worth(&self, amounts: &Resources) -> i64 {
        let mut sum = self.cpu * amounts.cpu as f64 + self.memory * amounts.memory as f64;
        for (name, weight) in &self.other {
            sum += weight * amounts.get(name) as f64;
        }
        sum as i64
    }
}
