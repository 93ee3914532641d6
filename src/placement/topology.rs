//! Nodes divided into domains, such as zones or hosts, and numbers of pods by domain.

use std::{hash::Hash, rc::Rc};

use foldhash::HashMap;

use super::node_set::{NodeSet, SparseNodeSet};
use crate::cluster::{NodeRef, Snapshot};

/// The domains of one topology key.
pub(crate) struct Topology {
    /// A node that lacks the key has `size`, one past the last domain.
    by_node: Vec<u32>,
    /// By domain.
    pub(super) members: Vec<SparseNodeSet>,
    /// The nodes that have the key.
    pub(super) keyed: NodeSet,
    pub size: usize,
}

impl Topology {
    /// Nodes with equal values share a domain. Domains are numbered in the order of their nodes.
    pub(super) fn new<'a, V: Eq + Hash>(
        snapshot: &'a Snapshot,
        value_of: impl Fn(NodeRef<'a>) -> Option<V>,
    ) -> Self {
        let mut numbers = HashMap::default();
        let mut members = Vec::<SparseNodeSet>::new();
        let mut domains = Vec::with_capacity(snapshot.nodes().len());
        for node in snapshot.nodes() {
            let Some(value) = value_of(node) else {
                domains.push(None);
                continue;
            };
            let domain = *numbers.entry(value).or_insert(members.len());
            if domain == members.len() {
                members.push(SparseNodeSet::default());
            }
            members[domain].push(node);
            domains.push(Some(domain));
        }
        let size = members.len();
        let keyed = NodeSet::of(snapshot, |node| domains[node.index()].is_some());
        let by_node = domains.iter().map(|domain| domain.unwrap_or(size) as u32);
        Self {
            by_node: by_node.collect(),
            members,
            keyed,
            size,
        }
    }

    /// `None` if the node lacks the key.
    #[inline]
    pub fn domain(&self, node: NodeRef<'_>) -> Option<usize> {
        let domain = self.by_node[node.index()] as usize;
        (domain < self.size).then_some(domain)
    }

    /// How many domains have one of some nodes. Those without the key count as one more.
    pub(super) fn domains_among(&self, nodes: &NodeSet) -> usize {
        let met = self.members.iter().filter(|members| members.meets(nodes));
        met.count() + usize::from(!nodes.is_within(&self.keyed))
    }

    /// Whether no two nodes share a domain.
    pub(super) fn is_by_host(&self) -> bool {
        self.size == self.keyed.len()
    }
}

/// Up to this many occupied domains, of more than as many, are listed and not laid out in full.
const MOST_LISTED: usize = 64;

/// Pods by domain.
pub(crate) struct Counts {
    pub topology: Rc<Topology>,
    /// Every other domain has no pod. Of 5,000 hosts, a workload usually occupies a few.
    pub(super) occupied: Vec<usize>,
    pods: Layout,
}

enum Layout {
    ByDomain(Vec<i32>),
    /// In the order of `occupied`. A domain whose bit is clear in the sieve is not among those.
    Listed {
        pods: Vec<i32>,
        sieve: [u64; 8],
    },
}

fn place_in_sieve(domain: usize) -> (usize, u64) {
    (domain / 64 % 8, 1 << (domain % 64))
}

impl Counts {
    /// No pods yet. They will occupy about so many domains.
    pub(super) fn new(topology: &Rc<Topology>, expected: usize) -> Self {
        let pods = if expected <= MOST_LISTED && topology.size > MOST_LISTED {
            Layout::Listed {
                pods: Vec::with_capacity(expected),
                sieve: [0; 8],
            }
        } else {
            Layout::ByDomain(vec![0; topology.size])
        };
        Self {
            topology: Rc::clone(topology),
            occupied: Vec::with_capacity(expected),
            pods,
        }
    }

    /// Pods are taken off only after all have been added.
    #[inline]
    pub(super) fn add(&mut self, domain: usize, change: i32) {
        if change == 0 {
            return;
        }
        let is_new = self.in_domain(domain) == 0;
        if is_new {
            self.occupied.push(domain);
        }
        match &mut self.pods {
            Layout::ByDomain(pods) => pods[domain] += change,
            Layout::Listed { pods, sieve } if is_new => {
                let (word, bit) = place_in_sieve(domain);
                sieve[word] |= bit;
                pods.push(change);
            }
            Layout::Listed { pods, .. } => {
                if let Some(at) = self.occupied.iter().position(|other| *other == domain) {
                    pods[at] += change;
                }
            }
        }
    }

    #[inline]
    pub fn in_domain(&self, domain: usize) -> i32 {
        match &self.pods {
            Layout::ByDomain(pods) => pods[domain],
            Layout::Listed { pods, sieve } => {
                let (word, bit) = place_in_sieve(domain);
                if sieve[word] & bit == 0 {
                    return 0;
                }
                let position = self.occupied.iter().position(|other| *other == domain);
                position.map_or(0, |at| pods[at])
            }
        }
    }

    /// `None` if the node lacks the topology key.
    #[inline]
    pub fn at(&self, node: NodeRef<'_>) -> Option<i32> {
        Some(self.in_domain(self.topology.domain(node)?))
    }

    /// Each occupied domain, with its pods.
    pub(super) fn entries(&self) -> impl Iterator<Item = (usize, i32)> {
        let domains = self.occupied.iter().copied().enumerate();
        domains.map(|(at, domain)| match &self.pods {
            Layout::ByDomain(pods) => (domain, pods[domain]),
            Layout::Listed { pods, .. } => (domain, pods[at]),
        })
    }

    pub fn total(&self) -> i32 {
        self.entries().map(|(_, pods)| pods).sum()
    }

    /// Takes out of a set the nodes whose domain has a pod.
    pub(super) fn remove_occupied(&self, nodes: &mut NodeSet) {
        for (domain, pods) in self.entries() {
            if pods > 0 {
                nodes.set_all(&self.topology.members[domain], false);
            }
        }
    }

    /// The nodes that have the topology key, and whose domain's count passes a test.
    pub(super) fn nodes_where(&self, passes: impl Fn(i32) -> bool) -> NodeSet {
        let mut nodes = self.topology.keyed.clone();
        let empty_passes = passes(0);
        if !empty_passes {
            nodes.clear();
        }
        for (domain, pods) in self.entries() {
            if passes(pods) != empty_passes {
                nodes.set_all(&self.topology.members[domain], !empty_passes);
            }
        }
        nodes
    }
}
