//! RemovePodsViolatingInterPodAffinity, which upstream does not have.

use std::{cell::OnceCell, fmt};

use crate::{
    placement::{Counts, PodFilter},
    strategy::{
        args::{PREFERRED, REQUIRED, lists, narrow, unknown_entries},
        prelude::*,
    },
};

/// Evicts pods whose required pod affinity, or preferred pod affinity or anti-affinity, is unmet
/// where they run and would be met where they land. It needs prediction.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct InterPodAffinity {
    #[serde(flatten)]
    selection: Selection,
    /// requiredDuringSchedulingIgnoredDuringExecution,
    /// preferredDuringSchedulingIgnoredDuringExecution or, by default, both.
    pod_affinity_type: Vec<String>,
}

impl Plugin for InterPodAffinity {
    const NAME: &str = "RemovePodsViolatingInterPodAffinity";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;

    fn check(&self, findings: &mut Findings) {
        self.selection.check(findings);
        for (at, complaint) in unknown_entries(&self.pod_affinity_type, &[REQUIRED, PREFERRED]) {
            findings.error(&["podAffinityType", &at], complaint);
        }
    }
}

/// How far a node falls short of a pod's affinity. Less is better, and a requirement outweighs
/// every preference.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Shortfall {
    fails_requirement: bool,
    /// The sum of the weights of the unmet preferences.
    unmet_weight: i64,
}

impl Shortfall {
    fn is_none(self) -> bool {
        self == Self::default()
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.fails_requirement {
            f.write_str("its required pod affinity is unmet")
        } else if self.is_none() {
            f.write_str("its pod affinity is met")
        } else {
            let weight = self.unmet_weight;
            write!(
                f,
                "its preferences about other pods are unmet by a weight of {weight}"
            )
        }
    }
}

/// Each node's shortfall for one pod.
struct Shortfalls<'m, 'a> {
    filter: &'m PodFilter<'m, 'a>,
    /// Each one's weight, which is negative for anti-affinity, and the pods that it selects.
    preferences: Vec<(i64, Counts)>,
    by_requirement: bool,
}

impl<'a> Shortfalls<'_, 'a> {
    fn at(&self, node: NodeRef<'a>) -> Shortfall {
        let mut unmet_weight = 0;
        for (weight, counts) in &self.preferences {
            let wants_company = *weight > 0;
            let has_company = counts.at(node).is_some_and(|pods| pods > 0);
            if wants_company != has_company {
                unmet_weight += weight.abs();
            }
        }
        Shortfall {
            fails_requirement: self.by_requirement && self.filter.unmet_affinity(node).is_some(),
            unmet_weight,
        }
    }

    /// Among the nodes that the pod fits on.
    fn least(&self) -> Option<Shortfall> {
        let mut differences = self.filter.affinity_differences();
        for (_, counts) in &self.preferences {
            differences.add_counts(counts);
        }
        let options = self.filter.one_of_each_kind(&differences);
        options.into_iter().map(|node| self.at(node)).min()
    }
}

impl InterPodAffinity {
    fn enforces(&self, kind: &str) -> bool {
        self.pod_affinity_type.is_empty() || lists(&self.pod_affinity_type, kind)
    }

    fn has_rules(&self, pod: &Pod) -> bool {
        let rules = &pod.template.pod_rules;
        (self.enforces(REQUIRED) && !rules.affinity.is_empty())
            || (self.enforces(PREFERRED) && !rules.preferred.is_empty())
    }

    fn shortfalls<'m, 'a>(
        &self,
        pod: PodRef<'a>,
        filter: &'m PodFilter<'m, 'a>,
    ) -> Shortfalls<'m, 'a> {
        let mut preferences = Vec::new();
        if self.enforces(PREFERRED) {
            for (weight, term) in &pod.get().template.pod_rules.preferred {
                preferences.push((i64::from(*weight), filter.selected_by(term)));
            }
        }
        Shortfalls {
            filter,
            preferences,
            by_requirement: self.enforces(REQUIRED),
        }
    }

    /// The shortfall of the pod's own node, and whether the pod fits on a node with less.
    fn assess<'a>(
        &self,
        cycle: &Cycle<'a>,
        pod: PodRef<'a>,
        node: NodeRef<'a>,
    ) -> (Shortfall, bool) {
        let mover = Mover::new(cycle.state(), pod, node);
        let shortfalls = self.shortfalls(pod, mover.fit());
        let here = shortfalls.at(node);
        let can_improve = !here.is_none() && shortfalls.least().is_some_and(|least| least < here);
        (here, can_improve)
    }
}

impl Strategy for InterPodAffinity {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        if !cycle.predicts() {
            cycle.warn(
                "it evicts nothing with --prediction=off, \
                 since it could not tell whether a move helps",
            );
            cycle.nothing_picked("it needs --prediction=on");
            return Ok(());
        }
        let mut pods = self.selection.live_pods(cycle);
        let predicate = "have a pod affinity that counts and is unmet";
        self.selection.nothing_picked(cycle, pods.len(), predicate);
        let otherwise = "it has no pod affinity that counts";
        narrow(cycle, &mut pods, |pod| self.has_rules(&pod), otherwise);
        pods.sort_by_key(|pod| pod.importance());
        for pod in pods {
            let Some(node) = pod.node() else { continue };
            let (shortfall, can_improve) = self.assess(cycle, pod, node);
            if shortfall.is_none() {
                cycle.pass_over(pod, shortfall);
            } else if can_improve || shortfall.fails_requirement {
                // If no node meets the requirement, the prediction keeps the pod as fitting nowhere.
                cycle.evict(pod, shortfall);
            } else {
                cycle.keep(pod, shortfall, KeepReason::NoSuitableNode);
            }
        }
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(self))
    }
}

/// A better node has less shortfall. A node is unwanted if the pod fits on another with still less.
impl<'a> Goal<'a> for InterPodAffinity {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = mover.pod();
        if !self.selection.has(&pod) || !self.has_rules(&pod) {
            return None;
        }
        let shortfalls = self.shortfalls(pod, mover.fit());
        let here = shortfalls.at(mover.from());
        let attraction = mover.fit().attraction();
        let least = OnceCell::new();
        Some(Box::new(move |node| {
            let there = shortfalls.at(node);
            let find_least = || shortfalls.least().unwrap_or_default();
            let unwanted = !there.is_none() && there > *least.get_or_init(find_least);
            // If A prefers to be near B, and B away from A, they would chase each other for ever.
            // So a move for a preference must also raise the sum of all pods' preferences.
            let raises_sum = || {
                let attraction = attraction.as_ref();
                attraction.is_some_and(|sum| sum(node) > sum(mover.from()))
            };
            let better = there < here && (here.fails_requirement || raises_sum());
            Place::rate(unwanted, better)
        }))
    }
}
