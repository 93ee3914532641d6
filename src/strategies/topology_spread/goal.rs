//! Where the strategy wants a pod to land.

use std::{cell::OnceCell, rc::Rc};

use super::{
    args::TopologySpread,
    domains::{Constraint, Domains},
};
use crate::{
    placement::{Differences, NodeSet},
    strategy::prelude::*,
};

/// A better node is in an emptier domain by some constraint, and overfills a domain by none.
pub(super) struct EvenSpread<'a> {
    pub strategy: &'a TopologySpread,
    pub scope: Rc<NodeSet>,
}

impl<'a> Goal<'a> for EvenSpread<'a> {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = mover.pod();
        if !self.strategy.selection.has(&pod) {
            return None;
        }
        let mut constraints = Vec::new();
        for spread in self.strategy.enforced(pod.get()) {
            let constraint = Constraint { pod, spread };
            let others = Domains::new(mover.state, &self.scope, constraint, Some(pod));
            // A pod that its own constraint does not select cannot change the skew.
            if others.group.binary_search(&pod.cohort).is_ok() {
                constraints.push(SpreadOfOthers {
                    mean_with_pod: others.mean(1),
                    others,
                    emptiest: OnceCell::new(),
                });
            }
        }
        if constraints.is_empty() {
            return None;
        }
        Some(Box::new(move |node| {
            let unwanted = constraints
                .iter()
                .any(|each| each.is_overfilled(mover, node));
            let better = constraints.iter().any(|each| each.is_emptier(mover, node));
            Place::rate(unwanted, better)
        }))
    }
}

/// One constraint's domains, counted without the moving pod.
struct SpreadOfOthers<'a> {
    others: Domains<'a>,
    mean_with_pod: f64,
    /// The size of the emptiest domain that the pod fits in.
    emptiest: OnceCell<Option<i32>>,
}

impl<'a> SpreadOfOthers<'a> {
    fn is_emptier(&self, mover: &Mover<'_, 'a>, node: NodeRef<'a>) -> bool {
        let there = self.others.counts.at(node);
        there.is_some() && there < self.others.counts.at(mover.from())
    }

    /// Whether the pod would put the node's domain above the mean, and more than maxSkew above
    /// another that it fits in.
    fn is_overfilled(&self, mover: &Mover<'_, 'a>, node: NodeRef<'a>) -> bool {
        let Some(there) = self.others.counts.at(node) else {
            return false;
        };
        let size = there + 1;
        let max_skew = self.others.spread.max_skew;
        // These cheap tests usually spare the search of all nodes below.
        if f64::from(size) <= self.mean_with_pod || size <= max_skew {
            return false;
        }
        let emptiest = self.emptiest.get_or_init(|| {
            let mut differences = Differences::default();
            differences.add_counts(&self.others.counts);
            differences.add_set(&self.others.nodes);
            let options = mover.fit().one_of_each_kind(&differences).into_iter();
            let eligible = options.filter(|node| self.others.nodes.contains(*node));
            eligible
                .filter_map(|node| self.others.counts.at(node))
                .min()
        });
        emptiest.is_some_and(|emptiest| size - emptiest > max_skew)
    }
}
