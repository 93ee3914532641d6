//! One pod's turn with the scheduler: what every filter and score reads.

use std::rc::Rc;

use super::{
    ClusterState, Counts, Group, Index, Moment, NodeSet, Presence, Profile, Topology,
    relations::Relations,
};
use crate::cluster::{Demand, NodeRef, PodRef, PodTerm, Spread, Template, marks::TEMPLATE_HASH};

/// What has become of a pod by the time that its replacement is scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OldPod {
    Gone,
    /// It still holds its room and ports, and counts for affinity.
    Terminating,
    /// As `Terminating`, and it counts in the pod's own spread constraints too.
    Released,
}

/// The scheduling of a pod's replacement, or of a Pending pod, at one moment.
pub(super) struct Attempt<'v, 'a> {
    pub state: &'v ClusterState<'a>,
    pub index: &'v Index<'a>,
    pub pod: PodRef<'a>,
    /// Of the pod that is scheduled, which may request more than the one that it replaces.
    pub template: &'a Template,
    pub profile: &'a Profile,
    pub relations: Rc<Relations<'a>>,
    pub moment: Moment,
    pub old_pod: OldPod,
    loads: &'v [Demand],
    /// The load of the pod's own node without the pod, if it will have gone.
    own_load: Option<(NodeRef<'a>, Demand)>,
}

impl<'v, 'a> Attempt<'v, 'a> {
    pub fn new(
        state: &'v ClusterState<'a>,
        pod: PodRef<'a>,
        moment: Moment,
        old_pod: OldPod,
    ) -> Self {
        let loads = state.loads(moment);
        let mut own_load = None;
        if old_pod == OldPod::Gone
            && let Some(node) = pod.node()
            && state
                .presence(pod)
                .is_some_and(|presence| moment.includes(presence))
        {
            let mut load = loads[node.index()].clone();
            load.subtract(pod.template.held());
            own_load = Some((node, load));
        }
        Self {
            state,
            index: &state.index,
            pod,
            template: state.index.replacement(pod),
            profile: state.index.scheduler.profile(&pod),
            relations: state.index.relations(pod),
            moment,
            old_pod,
            loads,
            own_load,
        }
    }

    /// What the pods of a node request, as the replacement will find it.
    #[inline]
    pub fn load(&self, node: NodeRef<'_>) -> &Demand {
        match &self.own_load {
            Some((own, load)) if own.id == node.id => load,
            _ => &self.loads[node.index()],
        }
    }

    /// How many feasible nodes the scheduler finds before it stops looking.
    pub fn sample_size(&self) -> usize {
        self.profile.sample_size(self.state.present_nodes().len())
    }

    /// Whether the pod itself is in a group.
    pub fn is_in(&self, group: &Group) -> bool {
        group.binary_search(&self.pod.cohort).is_ok()
    }

    /// The pods of a group in each domain, as the replacement will find them.
    pub fn count_pods(&self, group: &Group, topology: &Rc<Topology>) -> Counts {
        let without = (self.old_pod == OldPod::Gone).then_some(self.pod);
        let is_counted = |presence| self.moment.includes(presence);
        self.state
            .count_pods(group, topology, &self.index.all_nodes, is_counted, without)
    }

    /// The pods of a group in each domain of an affinity term.
    pub fn count_for_term(&self, group: &Group, term: &'a PodTerm) -> Counts {
        self.count_pods(group, &self.index.topology(&term.topology_key))
    }

    /// The pods that an affinity term selects, in each of its domains.
    pub fn selected_by(&self, term: &'a PodTerm) -> Counts {
        let selected = self.index.groups.matching(std::slice::from_ref(term));
        self.count_for_term(&selected, term)
    }

    /// The pods of a group as a spread constraint counts them. A released pod has lost its
    /// `pod-template-hash` label, so the default constraints and those on that label miss it.
    pub fn count_spread(
        &self,
        spread: &Spread,
        group: &Group,
        topology: &Rc<Topology>,
        nodes: &Rc<NodeSet>,
    ) -> Counts {
        let selects_released = spread
            .selector
            .as_ref()
            .is_some_and(|selector| !selector.mentions(TEMPLATE_HASH));
        let is_counted = |presence| match presence {
            Presence::Released => selects_released && self.moment.includes(presence),
            _ => self.moment.spreads_over(presence),
        };
        let counts_old_pod = self.old_pod == OldPod::Released && selects_released;
        let without = (!counts_old_pod).then_some(self.pod);
        self.state
            .count_pods(group, topology, nodes, is_counted, without)
    }

    /// The pod's hard or its soft spread constraints, each with the pods that it counts. A pod
    /// with no constraints of either kind gets the `defaults`.
    pub fn spread_constraints(
        &self,
        hard: bool,
        defaults: &'a [Spread],
    ) -> Vec<(&'a Spread, Group)> {
        let groups = &self.index.groups;
        let own = &self.template.pod_rules.spread;
        let mut constraints = Vec::new();
        if own.is_empty() {
            for spread in defaults.iter().filter(|spread| spread.hard == hard) {
                if let Some(peers) = groups.peers(self.pod) {
                    constraints.push((spread, peers));
                }
            }
        }
        for (spread, group) in own.iter().zip(&self.relations.spread_with) {
            if spread.hard == hard {
                constraints.push((spread, Rc::clone(group)));
            }
        }
        constraints
    }
}
