//! How many pods of a group each topology domain has, kept current as pods move.

use std::rc::Rc;

use foldhash::HashMap;

use super::Presence;
use crate::{
    cluster::NodeRef,
    placement::{Counts, Group, NodeSet, Topology},
};

/// The pods of one group on some nodes, by domain and [`Presence`].
pub(super) struct Tally {
    topology: Rc<Topology>,
    nodes: Rc<NodeSet>,
    by_domain: HashMap<u32, [i32; Presence::ALL.len()]>,
}

impl Tally {
    pub fn new<'a>(
        topology: &Rc<Topology>,
        nodes: &Rc<NodeSet>,
        members: impl Iterator<Item = (NodeRef<'a>, Presence)>,
    ) -> Self {
        let mut tally = Self {
            topology: Rc::clone(topology),
            nodes: Rc::clone(nodes),
            by_domain: HashMap::default(),
        };
        for (node, presence) in members {
            tally.add(node, presence, 1);
        }
        tally
    }

    /// `None` if the node's pods are not counted.
    pub fn domain(&self, node: NodeRef<'_>) -> Option<usize> {
        let domain = self.topology.domain(node)?;
        self.nodes.contains(node).then_some(domain)
    }

    fn add(&mut self, node: NodeRef<'_>, presence: Presence, change: i32) {
        if let Some(domain) = self.domain(node) {
            self.by_domain.entry(domain as u32).or_default()[presence as usize] += change;
        }
    }

    pub fn count_in(&self, domain: usize, presence: Presence) -> i32 {
        let counts = self.by_domain.get(&(domain as u32));
        counts.map_or(0, |counts| counts[presence as usize])
    }

    pub fn counts(&self, is_counted: impl Fn(Presence) -> bool) -> Counts {
        let counted = Presence::ALL.map(|presence| (presence, is_counted(presence)));
        let mut counts = Counts::new(&self.topology, self.by_domain.len());
        for (domain, by_presence) in &self.by_domain {
            let mut pods = 0;
            for (presence, is_counted) in counted {
                pods += by_presence[presence as usize] * i32::from(is_counted);
            }
            counts.add(*domain as usize, pods);
        }
        counts
    }
}

/// The index keeps one copy of each large group, topology and node set, so addresses can be the key.
type Key = (*const [u32], *const Topology, *const NodeSet);

/// The tallies of large groups that have been asked for.
#[derive(Default)]
pub(super) struct Tallies {
    all: Vec<Tally>,
    by_key: HashMap<Key, usize>,
    /// The tallies that count each cohort's pods.
    by_cohort: HashMap<u32, Vec<usize>>,
}

impl Tallies {
    /// `members` lists the group's pods. It is read only the first time.
    pub fn get<'a>(
        &mut self,
        group: &Group,
        topology: &Rc<Topology>,
        nodes: &Rc<NodeSet>,
        members: impl Iterator<Item = (NodeRef<'a>, Presence)>,
    ) -> &Tally {
        let key = (Rc::as_ptr(group), Rc::as_ptr(topology), Rc::as_ptr(nodes));
        if let Some(position) = self.by_key.get(&key) {
            return &self.all[*position];
        }
        let position = self.all.len();
        self.all.push(Tally::new(topology, nodes, members));
        self.by_key.insert(key, position);
        for cohort in group.iter() {
            self.by_cohort.entry(*cohort).or_default().push(position);
        }
        &self.all[position]
    }

    /// Records that a pod of a cohort has come (1) or gone (-1).
    pub fn update(&mut self, cohort: u32, node: NodeRef<'_>, presence: Presence, change: i32) {
        for position in self.by_cohort.get(&cohort).into_iter().flatten() {
            self.all[*position].add(node, presence, change);
        }
    }
}
