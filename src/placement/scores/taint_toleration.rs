//! TaintToleration. With `count` the node's PreferNoSchedule taints that the pod does not tolerate:
//!
//! ```text
//! 100 - 100 * count / highest count
//! ```

use super::{
    normalize::share_of_highest,
    relative::{Prepared, RelativeScore},
};
use crate::{
    cluster::{NodeRef, Taint},
    placement::{Counts, Differences, NodeSet, attempt::Attempt},
};

struct TaintToleration {
    /// The taints of others that the pod does not tolerate, counted as if they were pods.
    theirs: Counts,
    /// The nodes with reseat's own taint. `None` if the pod tolerates it.
    avoided: Option<NodeSet>,
}

pub(super) fn prepare<'a>(attempt: &Attempt<'_, 'a>) -> Prepared<'a> {
    let tolerations = &*attempt.template.tolerations;
    let soft_taints = attempt.index.soft_taints();
    let ours = attempt.state.tainted_nodes();
    let heeds_ours = !ours.is_empty() && !Taint::avoid().is_tolerated(tolerations);
    if !heeds_ours && soft_taints.size == 0 {
        return None;
    }
    let mut theirs = Counts::new(soft_taints, soft_taints.size);
    for (domain, members) in soft_taints.members.iter().enumerate() {
        let example = members
            .ids()
            .next()
            .map(|id| attempt.index.snapshot.node(id));
        let taints = example.iter().flat_map(|node| node.taints.iter());
        let soft = taints.filter(|taint| !taint.is_hard());
        let untolerated = soft.filter(|taint| !taint.is_tolerated(tolerations));
        theirs.add(domain, untolerated.count() as i32);
    }
    Some(Box::new(TaintToleration {
        theirs,
        avoided: heeds_ours.then(|| ours.clone()),
    }))
}

impl<'a> RelativeScore<'a> for TaintToleration {
    fn add_differences(&self, differences: &mut Differences) {
        differences.add_counts(&self.theirs);
        if let Some(avoided) = &self.avoided {
            differences.add_set(avoided);
        }
    }

    fn scores(&self, nodes: &[NodeRef<'a>], _: &NodeSet) -> Option<Vec<i64>> {
        let count = |node: &NodeRef<'_>| {
            let has_ours = self
                .avoided
                .as_ref()
                .is_some_and(|nodes| nodes.contains(*node));
            i64::from(self.theirs.at(*node).unwrap_or(0)) + i64::from(has_ours)
        };
        let shares = share_of_highest(nodes.iter().map(count).collect())?;
        Some(shares.into_iter().map(|share| 100 - share).collect())
    }
}
