//! Sorts nodes into classes that some question cannot tell apart, so that it is asked once a class.
//!
//! For a Deployment with no rules of its own, the spread score sees only how many replicas a node
//! and its zone have. Its 5,000 nodes are then about six classes.

use super::{node_set::NodeSet, topology::Counts};

/// All that a question reads of a node: whether it is in each of some sets.
#[derive(Default)]
pub(crate) struct Differences(Vec<NodeSet>);

impl Differences {
    /// It reads whether the node is in a set.
    pub fn add_set(&mut self, nodes: &NodeSet) {
        if !self.0.contains(nodes) {
            self.0.push(nodes.clone());
        }
    }

    /// It reads [`Counts::at`].
    pub fn add_counts(&mut self, counts: &Counts) {
        self.add_set(&counts.topology.keyed);
        let mut values = Vec::from_iter(counts.entries().map(|(_, pods)| pods));
        values.sort_unstable();
        values.dedup();
        for value in values {
            self.0.push(counts.nodes_where(|pods| pods == value));
        }
    }

    /// Divides some nodes. No class is empty.
    pub(super) fn classes(&self, nodes: NodeSet) -> Vec<NodeSet> {
        if nodes.is_empty() {
            return Vec::new();
        }
        let mut classes = vec![nodes];
        for set in &self.0 {
            for at in 0..classes.len() {
                let class = &mut classes[at];
                if class.meets(set) && !class.is_within(set) {
                    let inside = class.and(set);
                    class.subtract(set);
                    classes.push(inside);
                }
            }
        }
        classes
    }
}
