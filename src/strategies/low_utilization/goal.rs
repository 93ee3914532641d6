//! Where the strategy wants a pod to land.

use super::{
    args::LowUtilization,
    source::{Source, pod_amounts},
    survey::{Class, Survey},
};
use crate::{
    cycle::UsageProvider,
    placement::Moment,
    strategies::utilization::{Usage, exceeds, percent},
    strategy::prelude::*,
};

/// A better node stays at or below the target with the pod. No node is better unless the pod uses
/// a resource in which its own node is above the target.
pub(super) struct BelowTarget<'a> {
    strategy: &'a LowUtilization,
    /// From the start of the cycle.
    survey: Survey<'a, 'a>,
    underused: usize,
    usage: &'a dyn UsageProvider,
}

impl<'a> BelowTarget<'a> {
    pub fn new(
        strategy: &'a LowUtilization,
        survey: Survey<'a, 'a>,
        usage: &'a dyn UsageProvider,
    ) -> Self {
        Self {
            strategy,
            underused: survey.nodes_that_are(Class::Underused).len(),
            survey,
            usage,
        }
    }

    fn reading(&self, node: NodeRef<'a>) -> Option<&Usage<'a>> {
        let nodes = &self.survey.nodes;
        let at = nodes
            .binary_search_by_key(&node.id, |usage| usage.node.id)
            .ok()?;
        Some(&nodes[at])
    }

    /// How much of a resource the pod takes with it.
    fn pod_usage(&self, mover: &Mover<'_, 'a>, pod: PodRef<'a>, name: &str) -> f64 {
        match self.survey.source {
            Source::Requests => pod.request(name) as f64,
            Source::MetricsApi => match self.usage.pod(&pod) {
                Some(reading) => pod_amounts(&reading).get(name) as f64,
                None => pod.request(name) as f64,
            },
            // Each pod is taken to cause an equal part of its node's reading.
            Source::Query(_) => {
                let Some(usage) = pod.node().and_then(|node| self.reading(node)) else {
                    return 0.0;
                };
                let load = &mover.state.loads(Moment::Now)[usage.node.index()];
                usage.used.get(name) as f64 / load.requests.pods.max(1) as f64
            }
        }
    }

    /// A resource's percentage on a node without the moving pod, and with `extra` on top. `None`
    /// if the node has no reading.
    fn percent(
        &self,
        mover: &Mover<'_, 'a>,
        node: NodeRef<'a>,
        name: &str,
        extra: f64,
    ) -> Option<f64> {
        if self.survey.source == Source::Requests || name == "pods" {
            let requested = mover.requested(node, name).saturating_add(extra as i64);
            return percent(requested, node.allocatable(name));
        }
        // The reading is from before this cycle's moves, so add the pods that they bring.
        let usage = self.reading(node)?;
        let mut used = usage.used.get(name) as f64;
        for pod in mover.state.arrivals(node) {
            used += self.pod_usage(mover, *pod, name);
        }
        if node == mover.from() {
            used -= self.pod_usage(mover, mover.pod(), name);
        }
        Some((used + extra) * 100.0 / usage.total.get(name) as f64)
    }
}

impl<'a> Goal<'a> for BelowTarget<'a> {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = mover.pod();
        if !self.strategy.evictable_namespaces.admits(pod.namespace()) {
            return None;
        }
        let survey = &self.survey;
        let pod_usage = move |name: &str| self.pod_usage(mover, pod, name);
        let with_pod = move |node, name: &str| self.percent(mover, node, name, pod_usage(name));
        let relieves_its_node = exceeds(&survey.upper, |name| {
            with_pod(mover.from(), name).filter(|_| pod_usage(name) > 0.0)
        });
        // The strategy would evict the pod from an overused node only while enough others are
        // underused. The node that the pod leaves may become one of those.
        let leaves_underused = !exceeds(&survey.lower, |name| {
            self.percent(mover, mover.from(), name, 0.0)
        });
        let would_act = self
            .strategy
            .acts_with(self.underused + usize::from(leaves_underused));
        // Hundreds of nodes can tie, so what does not depend on the node is looked up once.
        let mut limits = Vec::new();
        for (name, target) in &survey.upper {
            limits.push((name.as_str(), *target, mover.replacement_request(name)));
        }
        let loads = mover.state.loads(Moment::Settled);
        let is_overused = move |node: NodeRef<'a>| {
            if survey.source != Source::Requests || node == mover.from() {
                return exceeds(&survey.upper, |name| with_pod(node, name));
            }
            limits.iter().any(|(name, target, added)| {
                let requested = loads[node.index()]
                    .requests
                    .get(name)
                    .saturating_add(*added);
                percent(requested, node.allocatable.get(name)).is_some_and(|used| used > *target)
            })
        };
        Some(Box::new(move |node| {
            let is_known = survey.source == Source::Requests || self.reading(node).is_some();
            let is_overused = is_overused(node);
            let better = is_known && !is_overused && relieves_its_node;
            Place::rate(is_overused && would_act, better)
        }))
    }
}
