//! InterPodAffinity. Each pod in the node's domain adds to `sum` the weight of every preferred term
//! between it and this pod, in either direction. Anti-affinity subtracts. Another pod's required
//! affinity for this one adds `hardPodAffinityWeight`.
//!
//! ```text
//! 100 * (sum - lowest sum) / (highest sum - lowest sum)
//! ```

use super::relative::{Prepared, RelativeScore};
use crate::{
    cluster::NodeRef,
    placement::{Counts, Differences, NodeSet, attempt::Attempt, groups::Force},
};

/// The terms that bear on a pod: each one's weight, and the pods that it counts.
pub(in crate::placement) struct Attraction(Vec<(i64, Counts)>);

pub(super) fn prepare<'a>(attempt: &Attempt<'_, 'a>) -> Prepared<'a> {
    let has_preferences = !attempt.template.pod_rules.preferred.is_empty();
    if attempt.profile.ignore_preferences_of_others && !has_preferences {
        return None;
    }
    Some(Box::new(Attraction::new(attempt)?))
}

impl Attraction {
    /// `None` if no term bears on the pod.
    pub fn new(attempt: &Attempt<'_, '_>) -> Option<Self> {
        let mut terms = Vec::new();
        for (weight, term) in &attempt.template.pod_rules.preferred {
            terms.push((i64::from(*weight), attempt.selected_by(term)));
        }
        for carried in &attempt.relations.selected_by {
            let weight = match carried.force {
                Force::Prefers(weight) => i64::from(weight),
                // The terms that repel it are not among these.
                Force::Requires | Force::Repels => attempt.profile.hard_affinity_weight,
            };
            let carriers = attempt.count_for_term(&carried.carriers, carried.term);
            terms.push((weight, carriers));
        }
        (!terms.is_empty()).then_some(Self(terms))
    }

    pub fn sum_at(&self, node: NodeRef<'_>) -> i64 {
        let mut sum = 0;
        for (weight, pods) in &self.0 {
            sum += weight * i64::from(pods.at(node).unwrap_or(0));
        }
        sum
    }
}

impl<'a> RelativeScore<'a> for Attraction {
    fn add_differences(&self, differences: &mut Differences) {
        for (_, pods) in &self.0 {
            differences.add_counts(pods);
        }
    }

    fn scores(&self, nodes: &[NodeRef<'a>], _: &NodeSet) -> Option<Vec<i64>> {
        let sums: Vec<_> = nodes.iter().map(|node| self.sum_at(*node)).collect();
        let lowest = *sums.iter().min()?;
        let highest = *sums.iter().max()?;
        if highest == lowest {
            return None;
        }
        // In floating point, as the scheduler does it, so that the rounding is the same.
        let scale = |sum: i64| (100.0 * ((sum - lowest) as f64 / (highest - lowest) as f64)) as i64;
        Some(sums.into_iter().map(scale).collect())
    }
}
