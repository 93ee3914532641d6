//! NodeAffinity. With `sum` the weights of the preferred terms that the node meets, the pod's and
//! the profile's:
//!
//! ```text
//! 100 * sum / highest sum
//! ```

use std::rc::Rc;

use super::{
    normalize::share_of_highest,
    relative::{Prepared, RelativeScore},
};
use crate::{
    cluster::{NodeRef, NodeRules},
    placement::{Differences, NodeSet, attempt::Attempt},
};

struct NodeAffinity<'a> {
    own: &'a NodeRules,
    added: &'a NodeRules,
    /// The nodes that meet each preferred term.
    preferred: Vec<Rc<NodeSet>>,
}

pub(super) fn prepare<'a>(attempt: &Attempt<'_, 'a>) -> Prepared<'a> {
    let own = &*attempt.template.node_rules;
    let added = &attempt.profile.added_affinity;
    if own.preferred.is_empty() && added.preferred.is_empty() {
        return None;
    }
    let terms = own.preferred.iter().chain(&added.preferred);
    let preferred = terms.map(|(_, term)| attempt.index.meeting(term)).collect();
    Some(Box::new(NodeAffinity {
        own,
        added,
        preferred,
    }))
}

impl<'a> RelativeScore<'a> for NodeAffinity<'a> {
    fn add_differences(&self, differences: &mut Differences) {
        for nodes in &self.preferred {
            differences.add_set(nodes);
        }
    }

    fn scores(&self, nodes: &[NodeRef<'a>], _: &NodeSet) -> Option<Vec<i64>> {
        let sum = |node: &NodeRef<'_>| self.own.preference(node) + self.added.preference(node);
        share_of_highest(nodes.iter().map(sum).collect())
    }
}
