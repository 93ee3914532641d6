//! How much of a node is in use.

use std::fmt;

use crate::{
    cluster::{NodeRef, Pod, PodRef, Resources},
    cycle::Cycle,
    placement::{
        Moment,
        packing::{Thresholds, exceeds, percent},
    },
};

/// One node's usage.
#[derive(Clone)]
pub(crate) struct Usage<'a> {
    pub node: NodeRef<'a>,
    pub used: Resources,
    pub total: Resources,
    /// `used` comes from a metrics provider, and not from requests.
    pub is_measured: bool,
}

impl<'a> Usage<'a> {
    /// The requests of the node's pods. Upstream counts terminating pods. With prediction they are
    /// left out, and expected replacements count.
    pub fn requested(cycle: &Cycle<'a>, node: NodeRef<'a>) -> Self {
        let mut used = Resources::default();
        if cycle.predicts() {
            used.add(&cycle.state().loads(Moment::Settled)[node.index()].requests);
        } else {
            for pod in cycle.pods_on(node) {
                if pod.is_live() {
                    used.add(requests(cycle, &pod));
                }
            }
        }
        Self {
            node,
            used,
            total: node.allocatable.clone(),
            is_measured: false,
        }
    }

    pub fn percent(&self, name: &str) -> Option<f64> {
        percent(self.used.get(name), self.total.get(name))
    }

    pub fn exceeds(&self, thresholds: &Thresholds) -> bool {
        exceeds(thresholds, |name| self.percent(name))
    }

    /// Whether the node has any of the resources that have a threshold. One with no GPU is at no
    /// percentage of its GPUs.
    pub fn is_rated_by(&self, thresholds: &Thresholds) -> bool {
        thresholds.keys().any(|name| self.percent(name).is_some())
    }

    /// The most points by which some resource is above its threshold; negative if all are below.
    pub fn excess(&self, thresholds: &Thresholds) -> Option<f64> {
        let each = thresholds
            .iter()
            .filter_map(|(name, threshold)| Some(self.percent(name)? - threshold));
        each.max_by(f64::total_cmp)
    }

    /// What is left of a resource below its target; negative above it. With no target, it is 100%.
    pub fn room(&self, name: &str, targets: &Thresholds) -> i64 {
        let total = self.total.get(name);
        let cap = match targets.get(name) {
            Some(target) => (total as f64 * target / 100.0) as i64,
            None => total,
        };
        cap.saturating_sub(self.used.get(name))
    }

    /// Upstream sorts nodes by the sum of millicores, bytes and pods, so in effect by memory.
    pub fn sort_key(&self, tracked: &[&str]) -> i128 {
        let amounts = tracked.iter().map(|name| self.used.get(name));
        amounts.map(i128::from).sum()
    }

    /// `cpu 75% requested (target 50%)` for each resource that has a threshold. `word` is "target"
    /// there.
    pub fn against(&self, thresholds: &Thresholds, word: &str) -> impl fmt::Display {
        self.describe(thresholds, move |_, limit| format!("{word} {limit}%"))
    }

    /// `cpu 75% requested (threshold 20%, target 50%)`. Both name the same resources.
    pub fn between(&self, lower: &Thresholds, upper: &Thresholds) -> impl fmt::Display {
        self.describe(lower, move |name, threshold| {
            let target = upper.get(name).copied().map_or(100.0, rounded);
            format!("threshold {threshold}%, target {target}%")
        })
    }

    /// `limits` is given a resource and its rounded threshold.
    fn describe(
        &self,
        thresholds: &Thresholds,
        limits: impl Fn(&str, f64) -> String,
    ) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            for (at, (name, threshold)) in thresholds.iter().enumerate() {
                if at > 0 {
                    f.write_str(", ")?;
                }
                let Some(used) = self.percent(name).map(rounded) else {
                    write!(f, "no {name}")?;
                    continue;
                };
                // No provider measures the number of pods.
                let basis = if self.is_measured && name != "pods" {
                    "measured"
                } else {
                    "requested"
                };
                write!(
                    f,
                    "{name} {used}% {basis} ({})",
                    limits(name, rounded(*threshold))
                )?;
            }
            Ok(())
        })
    }
}

/// To one decimal place.
fn rounded(percent: f64) -> f64 {
    (percent * 10.0).round() / 10.0
}

/// Upstream goes by the spec. With prediction, a pod that is shrinking in place counts at the size
/// that it still holds.
pub(crate) fn requests<'p>(cycle: &Cycle<'_>, pod: &'p Pod) -> &'p Resources {
    if cycle.predicts() {
        &pod.template.held().requests
    } else {
        &pod.template.asked.requests
    }
}

/// A node's live pods, least important first.
pub(crate) fn pods_to_try<'a>(cycle: &Cycle<'a>, node: NodeRef<'a>) -> Vec<PodRef<'a>> {
    let mut pods = cycle.pods_on(node);
    pods.retain(|pod| pod.is_live());
    pods.sort_by_key(|pod| pod.importance());
    pods
}
