//! Both resource scores at once, for the usual profile: cpu and memory, with equal weights.
//!
//! Where every pod has a size of its own, no score can be cached and this is the hottest code of a
//! cycle. It gives what the two plugins give, in about half the time. It also gives a ceiling for
//! all pods of about one size, which can be cached, and spares scoring most nodes.

use super::node_resources_balanced_allocation::{improvement, scores_improvement};
use crate::{
    cluster::{Demand, Resources},
    placement::{Allocation, attempt::Attempt, sizes::round_up},
};

/// Below this, dividing in floating point and rounding down equals dividing integers. It is 64 TiB.
const LARGEST_EXACT: i64 = 1 << 46;

/// Each pair is cpu, then memory.
pub(super) struct CpuAndMemory {
    asked: [f64; 2],
    scored_as: [f64; 2],
    /// The range of `asked` among the pods of this rounded size.
    least_asked: [f64; 2],
    most_asked: [f64; 2],
    /// The `scored_as` among them that gets the best fit score.
    best_scored_as: [f64; 2],
    prefers_full: bool,
    scores_improvement: bool,
}

impl CpuAndMemory {
    /// `None` for another profile, or for a pod that the balance plugin does not score.
    pub fn new(attempt: &Attempt<'_, '_>) -> Option<Self> {
        let profile = attempt.profile;
        let asked = &attempt.template.asked.requests;
        let scored = profile.scored_resources.iter();
        let is_usual = scored
            .map(|(name, weight)| (&**name, *weight))
            .eq([("cpu", 1), ("memory", 1)])
            && profile.balanced_resources == ["cpu", "memory"]
            && !matches!(profile.allocation, Allocation::Ratio(_));
        if !is_usual || (asked.cpu == 0 && asked.memory == 0) {
            return None;
        }
        let asked = [asked.cpu, asked.memory];
        let scored_as = attempt.template.scored_as;
        let most = |amount: i64| round_up(amount) as f64;
        // Zero rounds up to one, so the range of that size must begin at zero.
        let least = |amount: i64| (round_up(amount) / 2) as f64;
        let prefers_full = profile.allocation == Allocation::Most;
        Some(Self {
            asked: asked.map(|amount| amount as f64),
            scored_as: scored_as.map(|amount| amount as f64),
            least_asked: asked.map(least),
            most_asked: asked.map(most),
            best_scored_as: scored_as.map(if prefers_full { most } else { least }),
            prefers_full,
            scores_improvement: scores_improvement(attempt),
        })
    }

    /// The scores of NodeResourcesFit and of NodeResourcesBalancedAllocation. `None` for a node
    /// that has none of a resource, or too much.
    #[inline(always)]
    pub fn scores(&self, load: &Demand, allocatable: &Resources) -> Option<(i64, i64)> {
        let node = Node::new(load, allocatable)?;
        let [cpu, memory] = node.shares(self.asked);
        let fit = node.fit(self.scored_as, self.prefers_full);
        Some((fit, self.balance_score(&node, (cpu - memory).abs())))
    }

    /// No pod whose amounts round up to the same as this one's gets higher [`scores`](Self::scores).
    /// That includes a pod with no requests, whose balance score is zero.
    pub fn ceilings(&self, load: &Demand, allocatable: &Resources) -> Option<(i64, i64)> {
        let node = Node::new(load, allocatable)?;
        let [least_cpu, least_memory] = node.shares(self.least_asked);
        let [most_cpu, most_memory] = node.shares(self.most_asked);
        // Zero if the two ranges of shares overlap.
        let least_gap = f64::max(least_cpu - most_memory, least_memory - most_cpu).max(0.0);
        let fit = node.fit(self.best_scored_as, self.prefers_full);
        Some((fit, self.balance_score(&node, least_gap)))
    }

    /// `gap` is between the node's shares of cpu and of memory, with the pod.
    #[inline(always)]
    fn balance_score(&self, node: &Node, gap: f64) -> i64 {
        let balance = |gap: f64| i64::from(((1.0 - gap / 2.0) * 100.0) as i32);
        if !self.scores_improvement {
            return balance(gap);
        }
        let [cpu, memory] = node.shares([0.0; 2]);
        improvement(balance(gap), balance((cpu - memory).abs()))
    }
}

/// Each pair is cpu, then memory.
struct Node {
    total: [f64; 2],
    /// Requests with the scheduler's defaults for containers that have none.
    scored: [f64; 2],
    requested: [f64; 2],
}

impl Node {
    #[inline(always)]
    fn new(load: &Demand, allocatable: &Resources) -> Option<Self> {
        let exact = 1..LARGEST_EXACT;
        if !exact.contains(&allocatable.cpu) || !exact.contains(&allocatable.memory) {
            return None;
        }
        Some(Self {
            total: [allocatable.cpu as f64, allocatable.memory as f64],
            scored: [load.scored_cpu as f64, load.scored_memory as f64],
            requested: [load.requests.cpu as f64, load.requests.memory as f64],
        })
    }

    #[inline(always)]
    fn fit(&self, added: [f64; 2], prefers_full: bool) -> i64 {
        let percent = |at: usize| {
            let total = self.total[at];
            let taken = (self.scored[at] + added[at]).clamp(0.0, total);
            let counted = if prefers_full { taken } else { total - taken };
            (counted * 100.0 / total) as i32
        };
        i64::from((percent(0) + percent(1)) / 2)
    }

    #[inline(always)]
    fn shares(&self, added: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|at| ((self.requested[at] + added[at]) / self.total[at]).min(1.0))
    }
}
