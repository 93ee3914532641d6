//! Picks the pods that leave crowded domains.

use std::{cmp::Reverse, sync::Arc};

use foldhash::HashSet;

use super::{
    args::TopologySpread,
    domains::{Constraint, Domains, PodsByDomain},
    goal::EvenSpread,
};
use crate::{
    cluster::NodeRules,
    cycle::{Kept, Outcome},
    strategy::prelude::*,
    text::count,
};

/// A pod that should leave its domain.
struct Candidate<'a> {
    pod: PodRef<'a>,
    fits_emptier_domain: bool,
    reason: String,
}

impl Strategy for TopologySpread {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let constraints = self.distinct_constraints(cycle);
        let mut violated = 0;
        let mut candidates = Vec::new();
        for &constraint in &constraints {
            let domains = count_pods(cycle, constraint);
            violated += usize::from(domains.is_violated());
            if cycle.predicts() {
                self.level(cycle, constraint, domains);
            } else {
                // Nobody knows where an evicted pod lands. So, as upstream does, judge every
                // constraint by the placement before any eviction.
                candidates.extend(self.surplus_pods(cycle, &domains));
            }
        }
        for candidate in candidates {
            if !cycle.state().is_evicted(candidate.pod) {
                self.try_to_evict(cycle, candidate);
            }
        }
        if !constraints.is_empty() {
            let all = count(constraints.len(), "spread constraint");
            let mut why = format!("{violated} of {all} have a skew above their maxSkew");
            if violated > 0 {
                why += ", but the crowded domains have no pod that may move";
            }
            cycle.nothing_picked(why);
        }
        Ok(())
    }

    fn goal<'a>(&'a self, cycle: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(EvenSpread {
            strategy: self,
            scope: cycle.node_set(),
        }))
    }

    fn reads(&self) -> Reads {
        Reads::default().placement()
    }
}

impl TopologySpread {
    /// The constraints of the pods that may be evicted, each once.
    fn distinct_constraints<'a>(&self, cycle: &mut Cycle<'a>) -> Vec<Constraint<'a>> {
        let mut seen = HashSet::default();
        let mut constraints = Vec::new();
        let pods = self.selection.live_pods(cycle);
        let predicate = format!("may be evicted and have a {} constraint", self.kinds());
        self.selection.nothing_picked(cycle, pods.len(), predicate);
        for pod in pods {
            if self.enforced(&pod).next().is_none() {
                cycle.pass_over(pod, "it has no spread constraint of a listed kind");
                continue;
            }
            if let Some(protection) = cycle.protection(pod) {
                let why = Kept(KeepReason::Protected(protection));
                cycle.pass_over(pod, format_args!("it is only counted, since {why}"));
                continue;
            }
            // The same constraint counts other nodes for a pod with other tolerations or affinity.
            let namespace = pod.get().namespace();
            let node_rules = Arc::as_ptr(&pod.template.node_rules);
            let tolerations = Arc::as_ptr(&pod.template.tolerations);
            for spread in self.enforced(pod.get()) {
                if seen.insert((namespace, node_rules, tolerations, spread)) {
                    constraints.push(Constraint { pod, spread });
                }
            }
        }
        constraints
    }

    /// The pods that could move, each domain's in the order in which to try them. There are none
    /// if the skew is within maxSkew.
    fn movable<'a>(&self, cycle: &mut Cycle<'a>, domains: &Domains<'a>) -> PodsByDomain<'a> {
        let snapshot = cycle.state().index.snapshot;
        let is_violated = domains.is_violated();
        let figures = domains.figures();
        let mut movable = PodsByDomain::new();
        for pod in domains
            .group
            .iter()
            .flat_map(|cohort| snapshot.members(*cohort))
        {
            // `explain` shows this only if the pod is not picked afterwards.
            cycle.pass_over(pod, &figures);
            if is_violated
                && let Some(domain) = domains.domain_of(pod)
                && self.may_move(cycle, pod)
            {
                movable.entry(domain).or_default().push(pod);
            }
        }
        for pods in movable.values_mut() {
            // A pod with no node selector or affinity is the likeliest to fit elsewhere.
            pods.sort_by_key(|pod| {
                let is_pinned = *pod.template.node_rules != NodeRules::default();
                (is_pinned, pod.importance())
            });
        }
        movable
    }

    fn may_move<'a>(&self, cycle: &Cycle<'a>, pod: PodRef<'a>) -> bool {
        pod.is_live()
            && self.selection.has(&pod)
            && !cycle.state().is_evicted(pod)
            && cycle.protection(pod).is_none()
    }

    /// Upstream's way: each crowded domain's surplus, preferring pods that fit in a domain that is
    /// below the mean.
    fn surplus_pods<'a>(&self, cycle: &mut Cycle<'a>, domains: &Domains<'a>) -> Vec<Candidate<'a>> {
        let movable = self.movable(cycle, domains);
        let mean = domains.mean(0);
        let mut picked = Vec::new();
        for (domain, surplus) in domains.surpluses(&movable) {
            let Some(pods) = movable.get(&domain) else {
                continue;
            };
            let reason = domains.reason(domain);
            let mut candidates = Vec::new();
            for &pod in pods {
                candidates.push(Candidate {
                    pod,
                    fits_emptier_domain: fits(cycle, domains, pod, |size| f64::from(size) < mean),
                    reason: reason.clone(),
                });
            }
            candidates.sort_by_key(|candidate| !candidate.fits_emptier_domain);
            candidates.truncate(surplus);
            picked.extend(candidates);
        }
        picked
    }

    /// With prediction: tries one pod at a time from the fullest domain that has one left to try,
    /// and counts again after each eviction.
    fn level<'a>(
        &self,
        cycle: &mut Cycle<'a>,
        constraint: Constraint<'a>,
        mut domains: Domains<'a>,
    ) {
        let mut untried = self.movable(cycle, &domains);
        while let Some((domain, pod)) = take_from_fullest(&mut untried, &domains) {
            let fullest = domains.size(domain);
            let is_emptier = |size| fullest - size > constraint.spread.max_skew;
            if !domains.sizes().any(is_emptier) {
                return;
            }
            let candidate = Candidate {
                pod,
                fits_emptier_domain: fits(cycle, &domains, pod, is_emptier),
                reason: domains.reason(domain),
            };
            if self.try_to_evict(cycle, candidate).is_evicted() {
                domains = count_pods(cycle, constraint);
            }
        }
    }

    fn try_to_evict<'a>(&self, cycle: &mut Cycle<'a>, candidate: Candidate<'a>) -> Outcome {
        // `evictWhenNoNodeFits` changes only the default.
        let must_fit = self
            .topology_balance_node_fit
            .unwrap_or(!cycle.may_evict_without_room());
        if must_fit && !candidate.fits_emptier_domain {
            cycle.keep(candidate.pod, candidate.reason, KeepReason::NoEmptierDomain)
        } else {
            cycle.evict(candidate.pod, candidate.reason)
        }
    }
}

fn count_pods<'a>(cycle: &Cycle<'a>, constraint: Constraint<'a>) -> Domains<'a> {
    Domains::new(cycle.state(), &cycle.node_set(), constraint, None)
}

/// Removes the first pod of the fullest domain that has one. Of equal domains, the first gives.
fn take_from_fullest<'a>(
    untried: &mut PodsByDomain<'a>,
    domains: &Domains<'a>,
) -> Option<(usize, PodRef<'a>)> {
    let (domain, pods) = untried
        .iter_mut()
        .filter(|(_, pods)| !pods.is_empty())
        .min_by_key(|(domain, _)| Reverse(domains.size(**domain)))?;
    Some((*domain, pods.remove(0)))
}

/// Whether the pod fits on a node of some domain whose size is wanted.
fn fits<'a>(
    cycle: &Cycle<'a>,
    domains: &Domains<'a>,
    pod: PodRef<'a>,
    is_wanted: impl Fn(i32) -> bool,
) -> bool {
    let filter = cycle.fit(pod);
    cycle.nodes().any(|node| {
        domains.nodes.contains(node)
            && domains.counts.at(node).is_some_and(&is_wanted)
            && filter.admits(node)
    })
}
