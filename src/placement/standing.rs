//! What holds where a pod runs now, and on which nodes it would still hold after a move.
//!
//! The scheduler looks only at the node that it chooses. It does not ask what the pod's going does
//! to the place that it leaves, and gives up a preference whenever other scores outweigh it.

use std::rc::Rc;

use super::{
    attempt::{Attempt, OldPod},
    conflicts::Conflicts,
    filters::FilterFailure,
    groups::Force,
    index::Index,
    node_set::NodeSet,
    state::{ClusterState, Moment},
    topology::{Counts, Topology},
};
use crate::cluster::{NodeRef, PodRef, PodTerm};

/// Whether the pod breaks a hard rule of its own where it runs, which makes its move necessary.
/// A spread constraint does not count: it is about the whole workload, and not about this pod.
pub(crate) fn breaks_own_rule<'a>(state: &ClusterState<'a>, pod: PodRef<'a>) -> bool {
    let Some(node) = pod.node() else {
        return false;
    };
    let template = &pod.template;
    let mut taints = node.taints.iter();
    if taints.any(|taint| taint.is_hard() && !taint.is_tolerated(&template.tolerations))
        || !template.node_rules.admits(&node)
    {
        return true;
    }
    let rules = &template.pod_rules;
    if rules.affinity.is_empty() && rules.anti_affinity.is_empty() {
        return false;
    }
    let affinity = Conflicts::new(state, pod).affinity;
    affinity.unmet_affinity(node).is_some()
        || matches!(
            affinity.broken_anti_affinity(node),
            Some(FilterFailure::AntiAffinity(_))
        )
}

/// The rules that hold now, and that the move of one pod could break.
#[derive(Default)]
pub(crate) struct Standing {
    spreads: Vec<HeldSpread>,
    /// Each is a topology, and the domain of it in which the pod must stay.
    tethers: Vec<(Rc<Topology>, usize)>,
    /// The nodes on which the pod would join pods that it is now apart from.
    avoided: Option<NodeSet>,
}

impl Standing {
    /// The pod's `DoNotSchedule` spread constraints.
    pub fn hard_spreads<'a>(state: &ClusterState<'a>, pod: PodRef<'a>) -> Self {
        Self {
            spreads: HeldSpread::all(state, pod, true),
            ..Self::default()
        }
    }

    /// The required affinity of other pods that only this one meets.
    pub fn followers<'a>(state: &ClusterState<'a>, pod: PodRef<'a>) -> Self {
        let mut standing = Self::default();
        let Some(from) = pod.node() else {
            return standing;
        };
        let attempt = after_it_has_gone(state, pod);
        for carried in &attempt.relations.selected_by {
            if carried.force != Force::Requires {
                continue;
            }
            let followers = attempt.count_for_term(&carried.carriers, carried.term);
            let all_leave = followers.topology.is_by_host() && state.closed_nodes().contains(from);
            if let Some(domain) = followers.topology.domain(from)
                && followers.in_domain(domain) > 0
                && !all_leave
                && attempt.selected_by(carried.term).at(from) == Some(0)
            {
                standing.tethers.push((followers.topology, domain));
            }
        }
        standing
    }

    /// What keeps a workload up when a node or a zone fails: replicas on more than one node, and
    /// the soft spreads and anti-affinities that hold.
    pub fn redundancy<'a>(state: &ClusterState<'a>, pod: PodRef<'a>) -> Self {
        let mut standing = Self {
            spreads: HeldSpread::all(state, pod, false),
            ..Self::default()
        };
        if let Some(from) = pod.node() {
            standing.keep_replicas_on_two_nodes(state, pod);
            standing.keep_apart(state, pod, from);
        }
        standing
    }

    pub fn has_tethers(&self) -> bool {
        !self.tethers.is_empty()
    }

    /// Whether the rules still hold if the pod moves to this node.
    #[inline]
    pub fn holds_on(&self, node: NodeRef<'_>) -> bool {
        let mut tethers = self.tethers.iter();
        self.spreads.iter().all(|spread| spread.holds_on(node))
            && tethers.all(|(topology, domain)| topology.domain(node) == Some(*domain))
            && self
                .avoided
                .as_ref()
                .is_none_or(|nodes| !nodes.contains(node))
    }

    fn avoid(&mut self, nodes: NodeSet) {
        self.avoided = Some(match &self.avoided {
            Some(earlier) => earlier.or(&nodes),
            None => nodes,
        });
    }

    fn keep_replicas_on_two_nodes<'a>(&mut self, state: &ClusterState<'a>, pod: PodRef<'a>) {
        let index = &state.index;
        let replicas = index.groups.replicas(pod);
        let mut members = replicas
            .iter()
            .flat_map(|cohort| index.snapshot.members(*cohort));
        if pod.runs_once() || members.nth(1).is_none() {
            return;
        }
        let others = state.spread(
            &replicas,
            &index.hosts,
            &index.all_nodes,
            Moment::Later,
            Some(pod),
        );
        let all = others.total();
        if all > 0 {
            self.avoid(others.nodes_where(|here| here == all));
        }
    }

    fn keep_apart<'a>(&mut self, state: &ClusterState<'a>, pod: PodRef<'a>, from: NodeRef<'a>) {
        let attempt = after_it_has_gone(state, pod);
        for (weight, term) in &pod.get().template.pod_rules.preferred {
            if *weight < 0 && held_at_first(&state.index, pod, from, term) {
                self.avoid(attempt.selected_by(term).nodes_where(|pods| pods > 0));
            }
        }
        // The preferences of the pods that it would join.
        for carried in &attempt.relations.selected_by {
            if !matches!(carried.force, Force::Prefers(..0)) {
                continue;
            }
            let selected = attempt.selected_by(carried.term);
            let carriers = attempt.count_for_term(&carried.carriers, carried.term);
            // A replica that avoids its siblings is among the pods that its own term selects.
            let itself = i32::from(attempt.is_in(&carried.carriers));
            let undisturbed = selected.nodes_where(|pods| pods <= itself);
            let mut avoided = carriers.nodes_where(|pods| pods > 0).and(&undisturbed);
            if let Some(own) = selected.topology.domain(from) {
                avoided.set_all(&selected.topology.members[own], false);
            }
            self.avoid(avoided);
        }
    }
}

fn after_it_has_gone<'v, 'a>(state: &'v ClusterState<'a>, pod: PodRef<'a>) -> Attempt<'v, 'a> {
    Attempt::new(state, pod, Moment::Later, OldPod::Gone)
}

/// Whether the pod's anti-affinity held before its node began to be emptied. The last of two
/// replicas on a node is alone there only because the first has just left.
fn held_at_first<'a>(
    index: &Index<'a>,
    pod: PodRef<'a>,
    from: NodeRef<'a>,
    term: &'a PodTerm,
) -> bool {
    let topology = index.topology(&term.topology_key);
    let is_beside = |other: PodRef<'a>| {
        let domain = other.node().and_then(|node| topology.domain(node));
        other.id != pod.id
            && other.is_live()
            && !other.is_terminating()
            && domain == topology.domain(from)
    };
    let selected = index.groups.matching(std::slice::from_ref(term));
    let mut others = selected
        .iter()
        .flat_map(|cohort| index.snapshot.members(*cohort));
    // Once the node is tainted, the move has passed this test in the cycle that planned it.
    from.own_taint.is_none() && !others.any(is_beside)
}

/// A spread constraint that holds with the pod where it is. The counts leave the pod out.
struct HeldSpread {
    pods: Counts,
    max_skew: i32,
    most: i32,
    fewest: i32,
    /// How many domains have that few.
    emptiest: usize,
}

impl HeldSpread {
    fn all<'a>(state: &ClusterState<'a>, pod: PodRef<'a>, hard: bool) -> Vec<Self> {
        let mut held = Vec::new();
        if pod.template.pod_rules.spread.is_empty() {
            return held;
        }
        let attempt = after_it_has_gone(state, pod);
        for (constraint, group) in attempt.spread_constraints(hard, &[]) {
            let nodes = state.eligible_nodes(pod, constraint, [&*constraint.topology_key]);
            let topology = state.index.topology(&constraint.topology_key);
            let pods = attempt.count_spread(constraint, &group, &topology, &nodes);
            let domains = state.index.domains(&topology, &nodes);
            let sizes = || domains.iter().map(|domain| pods.in_domain(*domain));
            let fewest = sizes().min().unwrap_or(0);
            let spread = Self {
                max_skew: constraint.max_skew,
                most: sizes().max().unwrap_or(0),
                fewest,
                emptiest: sizes().filter(|size| *size == fewest).count(),
                pods,
            };
            let holds_now = pod
                .node()
                .is_some_and(|from| nodes.contains(from) && spread.holds_on(from));
            if holds_now && attempt.is_in(&group) {
                held.push(spread);
            }
        }
        held
    }

    fn holds_on(&self, node: NodeRef<'_>) -> bool {
        let Some(there) = self.pods.at(node) else {
            return false;
        };
        let fills_the_last_gap = there == self.fewest && self.emptiest == 1;
        let fewest = self.fewest + i32::from(fills_the_last_gap);
        self.most.max(there + 1) - fewest <= self.max_skew
    }
}
