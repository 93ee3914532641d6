//! The groups of pods that bear on where one pod may go.
//!
//! To find them from the selectors costs dozens of cache misses, so the index keeps them for
//! replicas.

use std::rc::Rc;

use super::{
    FilterFailure, Group, Index, Topology,
    groups::{Carried, Force},
};
use crate::cluster::PodRef;

/// A domain with one of these pods is closed.
pub(super) struct Avoided<'a> {
    pub pods: Group,
    pub topology: Rc<Topology>,
    pub failure: FilterFailure<'a>,
}

pub(super) struct Relations<'a> {
    /// By the pod's required anti-affinity, and then by that of other pods.
    pub avoided: Box<[Avoided<'a>]>,
    /// The other terms of any pod that select this one.
    pub selected_by: Box<[Carried<'a>]>,
    /// The pods that each of its own spread constraints counts.
    pub spread_with: Box<[Group]>,
}

impl<'a> Relations<'a> {
    pub fn of(index: &Index<'a>, pod: PodRef<'a>) -> Self {
        let groups = &index.groups;
        let rules = &pod.get().template.pod_rules;
        let mut avoided = Vec::new();
        for term in &rules.anti_affinity {
            avoided.push(Avoided {
                pods: groups.matching(std::slice::from_ref(term)),
                topology: index.topology(&term.topology_key),
                failure: FilterFailure::AntiAffinity(term),
            });
        }
        let mut selected_by = Vec::new();
        for carried in groups.terms_selecting(&pod) {
            if carried.force != Force::Repels {
                selected_by.push(carried.clone());
                continue;
            }
            // Replicas that avoid each other close the same domains in both directions.
            let topology = index.topology(&carried.term.topology_key);
            let is_same = |own: &Avoided<'a>| {
                Rc::ptr_eq(&own.topology, &topology) && own.pods == carried.carriers
            };
            if !avoided[..rules.anti_affinity.len()].iter().any(is_same) {
                avoided.push(Avoided {
                    pods: Rc::clone(&carried.carriers),
                    topology,
                    failure: FilterFailure::Repelled(carried.term),
                });
            }
        }
        let spread_with = rules.spread.iter().map(|spread| {
            // Here the scheduler takes an empty selector to match no pod.
            let selector = spread.selector.as_ref();
            let selector = selector.filter(|selector| !selector.is_empty());
            groups.selected(pod.get().namespace(), selector)
        });
        Self {
            avoided: avoided.into(),
            selected_by: selected_by.into(),
            spread_with: spread_with.collect(),
        }
    }

    /// How many groups it lists.
    pub fn len(&self) -> usize {
        self.avoided.len() + self.selected_by.len() + self.spread_with.len()
    }
}
