//! The weighted sum of the plugins' scores, in two parts: one that can be cached, and the rest.

use super::{
    cpu_and_memory::CpuAndMemory,
    image_locality, inter_pod_affinity, node_affinity,
    node_resources_balanced_allocation::BalancedAllocation,
    node_resources_fit::NodeResourcesFit,
    pod_topology_spread,
    relative::{Prepared, RelativeScore},
    taint_toleration,
};
use crate::{
    cluster::{Demand, NodeRef, Resources},
    placement::{Differences, NodeSet, Plugin, attempt::Attempt},
};

/// The two scores that depend only on the pod's size and on one node's load.
pub(in crate::placement) struct ResourceScores<'a> {
    fit: NodeResourcesFit<'a>,
    fit_weight: i64,
    balance: BalancedAllocation<'a>,
    balance_weight: i64,
    shortcut: Option<CpuAndMemory>,
}

impl<'a> ResourceScores<'a> {
    pub fn new(attempt: &Attempt<'_, 'a>) -> Self {
        Self {
            shortcut: CpuAndMemory::new(attempt),
            fit: NodeResourcesFit::new(attempt),
            fit_weight: attempt.profile.weight(Plugin::NodeResourcesFit),
            balance: BalancedAllocation::new(attempt),
            balance_weight: attempt
                .profile
                .weight(Plugin::NodeResourcesBalancedAllocation),
        }
    }

    #[inline(always)]
    pub fn total(&self, load: &Demand, allocatable: &Resources) -> i64 {
        if let Some(shortcut) = &self.shortcut
            && let Some((fit, balance)) = shortcut.scores(load, allocatable)
        {
            return self.fit_weight * fit + self.balance_weight * balance;
        }
        self.plain_total(load, allocatable)
    }

    /// No pod of the same [rounded size](crate::placement::sizes) gets a higher total.
    /// `None` if that is not known.
    pub fn ceiling(&self, load: &Demand, allocatable: &Resources) -> Option<i64> {
        let (fit, balance) = self.shortcut.as_ref()?.ceilings(load, allocatable)?;
        Some(self.fit_weight * fit + self.balance_weight * balance)
    }

    #[inline(never)]
    pub fn plain_total(&self, load: &Demand, allocatable: &Resources) -> i64 {
        self.fit_weight * self.fit.score(load, allocatable)
            + self.balance_weight * self.balance.score(&load.requests, allocatable)
    }
}

type Prepare = for<'a> fn(&Attempt<'_, 'a>) -> Prepared<'a>;

const RELATIVE_SCORES: [(Plugin, Prepare); 5] = [
    (Plugin::TaintToleration, taint_toleration::prepare),
    (Plugin::NodeAffinity, node_affinity::prepare),
    (Plugin::InterPodAffinity, inter_pod_affinity::prepare),
    (Plugin::PodTopologySpread, pod_topology_spread::prepare),
    (Plugin::ImageLocality, image_locality::prepare),
];

/// The scores that depend on other nodes too, each with its weight.
pub(in crate::placement) struct RelativeScores<'a>(Vec<(i64, Box<dyn RelativeScore<'a> + 'a>)>);

impl<'a> RelativeScores<'a> {
    pub fn new(attempt: &Attempt<'_, 'a>) -> Self {
        let mut plugins = Vec::new();
        for (plugin, prepare) in RELATIVE_SCORES {
            let weight = attempt.profile.weight(plugin);
            if weight != 0
                && let Some(prepared) = prepare(attempt)
            {
                plugins.push((weight, prepared));
            }
        }
        Self(plugins)
    }

    pub fn differences(&self) -> Differences {
        let mut differences = Differences::default();
        for (_, plugin) in &self.0 {
            plugin.add_differences(&mut differences);
        }
        differences
    }

    /// The weighted sum for each of `nodes`. See [`RelativeScore::scores`].
    pub fn totals(&self, nodes: &[NodeRef<'a>], feasible: &NodeSet) -> Vec<i64> {
        let mut totals = vec![0; nodes.len()];
        for (weight, plugin) in &self.0 {
            let scores = plugin.scores(nodes, feasible).unwrap_or_default();
            for (total, score) in totals.iter_mut().zip(scores) {
                *total += weight * score;
            }
        }
        totals
    }
}
