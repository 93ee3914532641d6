use std::{cell::OnceCell, collections::BTreeMap, rc::Rc, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{args::unknown_entries, prelude::*};
use crate::{
    cluster::Spread,
    placement::{Counts, Group, Moment, NodeSet, View},
};

const HARD: &str = "DoNotSchedule";
const SOFT: &str = "ScheduleAnyway";

/// Evicts the fewest pods that bring each topology spread constraint within its maxSkew.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct TopologySpread {
    #[serde(flatten)]
    selection: Selection,
    /// The kinds to enforce: DoNotSchedule, which is the default, and ScheduleAnyway.
    constraints: Vec<String>,
    /// A pod goes only if it fits in an emptier domain. The default is true.
    topology_balance_node_fit: Option<bool>,
}

impl Plugin for TopologySpread {
    const NAME: &str = "RemovePodsViolatingTopologySpreadConstraint";
    const POINT: ExtensionPoint = ExtensionPoint::Balance;

    fn check(&self, findings: &mut Findings) {
        self.selection.check(findings);
        for (at, complaint) in unknown_entries(&self.constraints, &[HARD, SOFT]) {
            findings.error(&["constraints", &at], complaint);
        }
    }
}

/// How the pods of one constraint lie over its domains.
struct Layout<'a> {
    spread: &'a Spread,
    group: Group,
    nodes: Rc<NodeSet>,
    domains: Rc<[usize]>,
    counts: Counts,
}

impl<'a> Layout<'a> {
    /// `carrier` has the constraint.
    fn new(
        view: &View<'a>,
        scope: &NodeSet,
        carrier: PodRef<'a>,
        spread: &'a Spread,
        without: Option<PodRef<'a>>,
    ) -> Self {
        let index = &view.index;
        let group = index.groups.selected(carrier.get().namespace(), spread.selector.as_ref());
        let topology = index.topology(&spread.topology_key);
        let nodes = index.share(index.eligible(carrier.get(), spread, []).and(scope));
        let counts = view.spread(&group, &topology, &nodes, Moment::Later, without);
        Self { spread, group, domains: index.domains(&topology, &nodes), nodes, counts }
    }

    fn sizes(&self) -> impl Iterator<Item = i32> {
        self.domains.iter().map(|domain| self.counts.by_domain[*domain])
    }

    fn skew(&self) -> i32 {
        self.sizes().max().unwrap_or(0) - self.sizes().min().unwrap_or(0)
    }

    fn mean(&self) -> f64 {
        f64::from(self.sizes().sum::<i32>()) / self.domains.len() as f64
    }

    /// How many pods leave each crowded domain. On paper, the fullest domain gives to the
    /// emptiest until one of them reaches the mean or the two are within maxSkew.
    fn surpluses(&self) -> BTreeMap<usize, usize> {
        let (mean, max_skew) = (self.mean(), self.spread.max_skew);
        let mut sizes: Vec<_> = self.sizes().zip(self.domains.iter().copied()).collect();
        sizes.sort_unstable();
        let mut surpluses = BTreeMap::new();
        let mut open = &mut sizes[..];
        while let [(low, _), .., (high, domain)] = open {
            let (above, below) = ((f64::from(*high) - mean).ceil() as i32, (mean - f64::from(*low)).ceil() as i32);
            let moved = above.min(below).min((*high - *low - max_skew + 1).div_euclid(2));
            if above <= 0 {
                open.split_off_last_mut();
            } else if moved <= 0 {
                open.split_off_first_mut();
            } else {
                (*low, *high) = (*low + moved, *high - moved);
                *surpluses.entry(*domain).or_default() += moved as usize;
            }
        }
        surpluses
    }
}

/// The pods of one crowded domain, best to move first, each with whether it fits an emptier one.
struct Crowd<'a> {
    pods: Vec<(PodRef<'a>, bool)>,
    surplus: usize,
    reason: String,
}

impl TopologySpread {
    fn enforced<'p>(&self, pod: &'p Pod) -> impl Iterator<Item = &'p Spread> {
        pod.template.pod_rules.spread.iter().filter(|spread| match &self.constraints[..] {
            [] => spread.hard,
            listed => super::args::lists(listed, if spread.hard { HARD } else { SOFT }),
        })
    }

    /// Each distinct constraint, with a pod that carries it.
    fn constraints<'a>(&self, cycle: &mut Cycle<'a>) -> Vec<(PodRef<'a>, &'a Spread)> {
        let (mut seen, mut found) = (HashSet::default(), Vec::new());
        for pod in self.selection.live_pods(cycle) {
            let template = &pod.get().template;
            if self.enforced(&pod).next().is_none() {
                cycle.pass_over(pod, "it has no spread constraint of a listed kind");
            } else if let Some(protection) = cycle.protection(pod) {
                cycle.pass_over(
                    pod,
                    format_args!("it is only counted, since {}", crate::cycle::Kept(Why::Protected(protection))),
                );
            } else {
                let rules =
                    (pod.get().namespace(), Arc::as_ptr(&template.node_rules), Arc::as_ptr(&template.tolerations));
                found.extend(
                    self.enforced(pod.get()).filter(|spread| seen.insert((rules, *spread))).map(|spread| (pod, spread)),
                );
            }
        }
        found
    }

    fn crowds<'a>(&self, cycle: &mut Cycle<'a>, carrier: PodRef<'a>, spread: &'a Spread) -> Vec<Crowd<'a>> {
        let layout = Layout::new(cycle.view(), &cycle.node_set(), carrier, spread, None);
        let (skew, mean, snapshot) = (layout.skew(), layout.mean(), cycle.view().index.snapshot);
        let figures =
            format_args!("the skew over {} is {skew}, and maxSkew is {}", spread.topology_key, spread.max_skew);
        let members = layout.group.iter().flat_map(|cohort| snapshot.members(*cohort));
        if skew <= spread.max_skew {
            members.for_each(|pod| cycle.pass_over(pod, figures));
            return Vec::new();
        }
        let is_receiver = |node: &NodeRef<'a>| {
            layout.nodes.contains(*node) && layout.counts.at(*node).is_some_and(|size| f64::from(size) < mean)
        };
        let receivers: Vec<_> = cycle.nodes().filter(is_receiver).collect();
        let crowd = |(domain, surplus)| {
            let reason = format!("{figures}; its domain has {} of the pods", layout.counts.by_domain[domain]);
            (domain, Crowd { pods: Vec::new(), surplus, reason })
        };
        let mut crowds: BTreeMap<usize, Crowd<'a>> = layout.surpluses().into_iter().map(crowd).collect();
        let mut fitting = HashMap::default();
        for pod in members {
            let Some(node) = pod.node().filter(|node| layout.nodes.contains(*node)) else { continue };
            let movable = pod.is_live()
                && self.selection.has(&pod)
                && !cycle.view().is_evicted(pod)
                && cycle.protection(pod).is_none();
            let Some(crowd) =
                layout.counts.topology.domain(node).and_then(|domain| crowds.get_mut(&domain)).filter(|_| movable)
            else {
                cycle.pass_over(pod, format_args!("{figures}, but it is not one that has to move"));
                continue;
            };
            let alike = (pod.cohort, node.id, &pod.get().claims);
            let fits = *fitting.entry(alike).or_insert_with(|| {
                let fit = cycle.fit(pod);
                receivers.iter().any(|receiver| fit.admits(*receiver))
            });
            crowd.pods.push((pod, fits));
        }
        for crowd in crowds.values_mut() {
            crowd.pods.sort_by_key(|(pod, fits)| (!fits, *pod.template.node_rules != <_>::default(), pod.importance()));
        }
        crowds.into_values().collect()
    }

    fn try_pod<'a>(&self, cycle: &mut Cycle<'a>, (pod, fits): (PodRef<'a>, bool), reason: &str) -> bool {
        match fits || self.topology_balance_node_fit == Some(false) {
            true => cycle.evict(pod, reason).is_evicted(),
            false => cycle.keep(pod, reason, Why::NoEmptierDomain).is_evicted(),
        }
    }
}

impl Strategy for TopologySpread {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let constraints = self.constraints(cycle);
        if !cycle.predicts() {
            // With no way to tell where a pod lands, every constraint starts from the same placement.
            let crowds: Vec<_> =
                constraints.into_iter().flat_map(|(pod, spread)| self.crowds(cycle, pod, spread)).collect();
            for Crowd { pods, surplus, reason } in crowds {
                for (at, pod) in pods.into_iter().enumerate() {
                    if at >= surplus {
                        cycle.pass_over(pod.0, "other pods of its domain go first");
                    } else if !cycle.view().is_evicted(pod.0) {
                        self.try_pod(cycle, pod, &reason);
                    }
                }
            }
            return Ok(());
        }
        for (carrier, spread) in constraints {
            for Crowd { pods, mut surplus, reason } in self.crowds(cycle, carrier, spread) {
                for pod in pods {
                    match surplus {
                        0 => cycle.pass_over(pod.0, "other pods of its domain go first"),
                        _ => surplus -= usize::from(self.try_pod(cycle, pod, &reason)),
                    }
                }
            }
        }
        Ok(())
    }

    fn goal<'a>(&'a self, cycle: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(EvenSpread { strategy: self, scope: cycle.node_set() }))
    }

    fn reads(&self) -> Reads {
        Reads::default().placement()
    }
}

struct EvenSpread<'a> {
    strategy: &'a TopologySpread,
    scope: Rc<NodeSet>,
}

impl<'a> Goal<'a> for EvenSpread<'a> {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = Some(mover.pod()).filter(|pod| self.strategy.selection.has(pod))?;
        let layouts = self
            .strategy
            .enforced(pod.get())
            .map(|spread| Layout::new(mover.view, &self.scope, pod, spread, Some(pod)));
        let layouts = layouts.filter(|layout| layout.group.binary_search(&pod.cohort).is_ok());
        // The sizes leave the pod out, so the mean takes it back in.
        let layouts: Vec<_> = layouts
            .map(|layout| (layout.mean() + 1.0 / layout.domains.len() as f64, OnceCell::new(), layout))
            .collect();
        layouts.first()?;
        Some(Box::new(move |node| {
            let (mut unwanted, mut better) = (false, false);
            for (mean, emptiest, Layout { counts, spread, nodes, .. }) in &layouts {
                let Some(there) = counts.at(node) else { continue };
                let within_reach =
                    || mover.options().filter(|node| nodes.contains(*node)).filter_map(|node| counts.at(node)).min();
                let is_skewed = |emptiest: i32| there + 1 - emptiest > spread.max_skew;
                unwanted |= f64::from(there + 1) > *mean
                    && is_skewed(0)
                    && emptiest.get_or_init(within_reach).is_some_and(is_skewed);
                better |= Some(there) < counts.at(mover.from());
            }
            Place::rate(unwanted, better)
        }))
    }
}
