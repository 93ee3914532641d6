//! Sorts nodes into classes that some question cannot tell apart, so that it is asked once a class.
//!
//! For a Deployment with no rules of its own, the spread score sees only a node's zone and the
//! replicas that it runs. Its 5,000 nodes are then three zones, and one class for each replica.

use std::rc::Rc;

use super::{
    node_set::NodeSet,
    topology::{Counts, Topology},
};

/// All that a question reads of a node.
#[derive(Default)]
pub(crate) struct Differences {
    topologies: Vec<Rc<Topology>>,
    sets: Vec<NodeSet>,
    /// The ids of nodes that are like no other.
    singles: Vec<u32>,
}

impl Differences {
    /// It reads the node's domain.
    pub(super) fn add_topology(&mut self, topology: &Rc<Topology>) {
        if topology.is_by_host() {
            self.singles.extend(topology.keyed.ids());
        } else if !self
            .topologies
            .iter()
            .any(|known| Rc::ptr_eq(known, topology))
        {
            self.topologies.push(Rc::clone(topology));
        }
    }

    /// It reads whether the node is in a set.
    pub fn add_set(&mut self, nodes: &NodeSet) {
        self.sets.push(nodes.clone());
    }

    /// It reads [`Counts::at`].
    pub fn add_counts(&mut self, counts: &Counts) {
        let topology = &counts.topology;
        if !topology.is_by_host() {
            self.add_topology(topology);
            return;
        }
        self.add_set(&topology.keyed);
        for domain in &counts.occupied {
            self.singles.extend(topology.members[*domain].ids());
        }
    }
}

pub(super) struct NodeClasses {
    /// Empty if all are of one class.
    by_node: Vec<u32>,
    /// The classes that may have several nodes come first. This many.
    shared: usize,
    /// The node of each later class.
    singles: Vec<u32>,
}

impl NodeClasses {
    pub fn new(differences: &Differences, nodes: usize) -> Self {
        let mut topologies = differences.topologies.iter();
        let (by_node, shared) = match topologies.next() {
            Some(first) => {
                let some_lack_the_key = first.keyed.len() < nodes;
                let classes = first.size + usize::from(some_lack_the_key);
                (first.by_node.clone(), classes)
            }
            None if differences.singles.is_empty()
                && differences.sets.iter().all(|set| set.len() == nodes) =>
            {
                (Vec::new(), 1)
            }
            None => (vec![0; nodes], 1),
        };
        let mut classes = Self {
            by_node,
            shared,
            singles: Vec::new(),
        };
        for topology in topologies {
            for members in &topology.members {
                classes.split_off(members.ids());
            }
        }
        for set in &differences.sets {
            if set.len() < nodes {
                classes.split_off(set.ids());
            }
        }
        for id in &differences.singles {
            classes.single_out(*id);
        }
        classes
    }

    /// The given nodes of each class become a class of their own.
    fn split_off(&mut self, ids: impl Iterator<Item = u32>) {
        let mut new_classes = vec![None; self.shared];
        for id in ids {
            let class = &mut self.by_node[id as usize];
            let new_class = new_classes[*class as usize].get_or_insert(self.shared);
            if *new_class == self.shared {
                self.shared += 1;
            }
            *class = *new_class as u32;
        }
    }

    fn single_out(&mut self, id: u32) {
        if self.of(id) < self.shared {
            self.by_node[id as usize] = self.count() as u32;
            self.singles.push(id);
        }
    }

    /// Some of them may be empty.
    pub fn count(&self) -> usize {
        self.shared + self.singles.len()
    }

    #[inline]
    pub fn of(&self, id: u32) -> usize {
        self.by_node
            .get(id as usize)
            .map_or(0, |class| *class as usize)
    }

    /// From each class, the id of one node that is among some and passes a test, if there is one.
    pub fn examples(&self, among: &NodeSet, passes: impl Fn(u32) -> bool) -> Vec<u32> {
        let mut examples = Vec::new();
        let mut has_example = vec![false; self.shared];
        for id in among.ids() {
            let class = self.of(id);
            if class < self.shared && !has_example[class] && passes(id) {
                has_example[class] = true;
                examples.push(id);
                if examples.len() == self.shared {
                    break;
                }
            }
        }
        let singles = self.singles.iter().copied();
        examples.extend(singles.filter(|id| among.contains_id(*id) && passes(*id)));
        examples
    }
}
