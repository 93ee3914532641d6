//! How the pods that one constraint selects are spread over its topology domains.

use std::{collections::BTreeMap, fmt, rc::Rc};

use crate::{
    cluster::{PodRef, Spread},
    placement::{ClusterState, Counts, Group, Moment, NodeSet},
};

/// Pods by the index of their domain.
pub(super) type PodsByDomain<'a> = BTreeMap<usize, Vec<PodRef<'a>>>;

/// A spread constraint, with a pod that has it. The pod gives the namespace, and the tolerations
/// and node affinity that decide which nodes count.
#[derive(Clone, Copy)]
pub(super) struct Constraint<'a> {
    pub pod: PodRef<'a>,
    pub spread: &'a Spread,
}

pub(super) struct Domains<'a> {
    pub spread: &'a Spread,
    /// The pods that the constraint selects.
    pub group: Group,
    /// The nodes whose pods count.
    pub nodes: Rc<NodeSet>,
    pub counts: Counts,
    /// The domains that have one of `nodes`.
    eligible: Rc<[usize]>,
}

impl<'a> Domains<'a> {
    /// Counts the pods on the nodes of `scope`, leaving out `without`.
    pub fn new(
        state: &ClusterState<'a>,
        scope: &NodeSet,
        constraint: Constraint<'a>,
        without: Option<PodRef<'a>>,
    ) -> Self {
        let Constraint { pod, spread } = constraint;
        let index = &state.index;
        let group = index
            .groups
            .selected(pod.get().namespace(), spread.selector.as_ref());
        let topology = index.topology(&spread.topology_key);
        let nodes = index.share(index.eligible(pod.get(), spread, []).and(scope));
        Self {
            spread,
            counts: state.spread(&group, &topology, &nodes, Moment::Later, without),
            eligible: index.domains(&topology, &nodes),
            group,
            nodes,
        }
    }

    /// The domain in which the pod counts, if its node is eligible.
    pub fn domain_of(&self, pod: PodRef<'a>) -> Option<usize> {
        let node = pod.node().filter(|node| self.nodes.contains(*node))?;
        self.counts.topology.domain(node)
    }

    pub fn size(&self, domain: usize) -> i32 {
        self.counts.in_domain(domain)
    }

    pub fn sizes(&self) -> impl Iterator<Item = i32> {
        self.eligible.iter().map(|domain| self.size(*domain))
    }

    pub fn skew(&self) -> i32 {
        self.sizes().max().unwrap_or(0) - self.sizes().min().unwrap_or(0)
    }

    pub fn is_violated(&self) -> bool {
        self.skew() > self.spread.max_skew
    }

    /// Pods per domain, if there were `extra` more pods.
    pub fn mean(&self, extra: i32) -> f64 {
        f64::from(self.sizes().sum::<i32>() + extra) / self.eligible.len() as f64
    }

    pub fn figures(&self) -> impl fmt::Display {
        let key = &self.spread.topology_key;
        let max_skew = self.spread.max_skew;
        let skew = self.skew();
        fmt::from_fn(move |f| {
            write!(
                f,
                "the skew over {key} is {skew}, and maxSkew is {max_skew}"
            )
        })
    }

    /// Why a pod of this domain is picked.
    pub fn reason(&self, domain: usize) -> String {
        let size = self.size(domain);
        format!("{}; its domain has {size} of the pods", self.figures())
    }

    /// How many pods should leave each crowded domain, by upstream's algorithm. The fullest domain
    /// gives the emptiest
    ///
    /// `min(ceil(fullest - mean), ceil(mean - emptiest), ceil((fullest - emptiest - maxSkew) / 2))`
    ///
    /// pods, until one of the two is done and the next in order takes its place.
    pub fn surpluses(&self, movable: &PodsByDomain<'a>) -> BTreeMap<usize, usize> {
        let mean = self.mean(0);
        let mut order = self.eligible.to_vec();
        // Of two equally full domains, the one with more movable pods gives first.
        order.sort_by_key(|domain| (self.size(*domain), movable.get(domain).map(Vec::len)));
        let mut sizes: Vec<_> = order.iter().map(|domain| self.size(*domain)).collect();

        let mut surpluses = BTreeMap::new();
        let mut low = 0;
        let mut high = sizes.len().saturating_sub(1);
        while low < high {
            let above_mean = (f64::from(sizes[high]) - mean).ceil() as i32;
            let below_mean = (mean - f64::from(sizes[low])).ceil() as i32;
            let excess_skew = sizes[high] - sizes[low] - self.spread.max_skew;
            let moved = above_mean
                .min(below_mean)
                .min((excess_skew + 1).div_euclid(2));
            if above_mean <= 0 {
                high -= 1;
            } else if moved <= 0 {
                low += 1;
            } else {
                sizes[low] += moved;
                sizes[high] -= moved;
                *surpluses.entry(order[high]).or_default() += moved as usize;
            }
        }
        surpluses
    }
}
