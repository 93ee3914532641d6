//! Runs the scheduler's filters for one pod: which nodes pass?

use std::rc::Rc;

use super::{
    ClusterState, Conflicts, Counts, Differences, Moment, NodeSet, OldPod,
    attempt::Attempt,
    filters::{
        FilterFailure, dynamic_resources::DynamicResources, node_affinity, node_resources_fit,
        node_unschedulable, node_volume_limits::NodeVolumeLimits, taint_toleration,
    },
    scores::Attraction,
};
use crate::cluster::{Demand, NodeRef, PodRef, PodTerm};

/// The filters, prepared for one pod so that each node costs a few look-ups.
pub(crate) struct PodFilter<'v, 'a> {
    pub(super) attempt: Attempt<'v, 'a>,
    /// Ready, and not cordoned against this pod.
    open: NodeSet,
    tolerated: Rc<NodeSet>,
    selected: NodeSet,
    volume_limits: Option<NodeVolumeLimits<'a>>,
    devices: Option<DynamicResources<'a>>,
    conflicts: Conflicts<'a>,
}

impl<'v, 'a> PodFilter<'v, 'a> {
    /// At `Moment::Now` the pod itself is terminating. At any other it has gone.
    pub fn new(state: &'v ClusterState<'a>, pod: PodRef<'a>, moment: Moment) -> Self {
        let old_pod = if moment == Moment::Now {
            OldPod::Terminating
        } else {
            OldPod::Gone
        };
        Self::with_old_pod(state, pod, moment, old_pod)
    }

    pub fn with_old_pod(
        state: &'v ClusterState<'a>,
        pod: PodRef<'a>,
        moment: Moment,
        old_pod: OldPod,
    ) -> Self {
        let attempt = Attempt::new(state, pod, moment, old_pod);
        Self {
            open: node_unschedulable::nodes(&attempt),
            tolerated: taint_toleration::nodes(&attempt),
            selected: node_affinity::nodes(&attempt),
            volume_limits: NodeVolumeLimits::new(&attempt),
            devices: DynamicResources::new(&attempt),
            conflicts: Conflicts::of(&attempt),
            attempt,
        }
    }

    /// Whether a pod fits one node once the terminating pods have gone.
    pub fn one_node(state: &'v ClusterState<'a>, pod: PodRef<'a>, node: NodeRef<'a>) -> bool {
        // Most pods fail on cpu or node affinity, which spares preparing the other filters.
        let asked = pod.template.asked.requests.cpu;
        let used = state.loads(Moment::Later)[node.index()].requests.cpu;
        !node_resources_fit::is_short(asked, used, node.allocatable.cpu)
            && state
                .index
                .admitting(&pod.get().template.node_rules)
                .contains(node)
            && Self::new(state, pod, Moment::Later).admits(node)
    }

    #[inline]
    pub fn admits(&self, node: NodeRef<'_>) -> bool {
        self.refusal(node).is_none()
    }

    /// The first filter that a node fails.
    #[inline]
    pub fn refusal(&self, node: NodeRef<'_>) -> Option<FilterFailure<'a>> {
        if !self.open.contains(node) {
            return Some(if node.ready {
                FilterFailure::Cordoned
            } else {
                FilterFailure::NotReady
            });
        }
        if !self.tolerated.contains(node) {
            return Some(FilterFailure::Taints);
        }
        if !self.selected.contains(node) {
            return Some(FilterFailure::NodeAffinity);
        }
        if let Some(resource) = self.shortage(node) {
            return Some(FilterFailure::Insufficient(resource));
        }
        self.unmet_claim(node)
            .or_else(|| self.conflicts.with_pods(node))
    }

    /// Each filter that is the first to fail on some of these nodes, and on how many.
    pub fn count_refusals(&self, nodes: &NodeSet) -> Vec<(FilterFailure<'a>, usize)> {
        let mut counts = Vec::<(FilterFailure<'a>, usize)>::new();
        for id in nodes.ids() {
            let Some(failure) = self.refusal(self.attempt.index.snapshot.node(id)) else {
                continue;
            };
            match counts.iter_mut().find(|(known, _)| known.is(failure)) {
                Some((_, count)) => *count += 1,
                None => counts.push((failure, 1)),
            }
        }
        counts
    }

    #[inline]
    fn shortage(&self, node: NodeRef<'_>) -> Option<&'a str> {
        node_resources_fit::shortage(&self.attempt, node, self.load(node))
    }

    fn has_claims(&self) -> bool {
        self.conflicts.has_volumes() || self.volume_limits.is_some() || self.devices.is_some()
    }

    /// The filters on volumes and devices.
    #[inline]
    fn unmet_claim(&self, node: NodeRef<'_>) -> Option<FilterFailure<'a>> {
        if !self.conflicts.can_mount_all(node) {
            return Some(FilterFailure::Volume);
        }
        if let Some(limits) = &self.volume_limits
            && limits.is_exceeded(&self.attempt, node)
        {
            return Some(FilterFailure::VolumeLimit);
        }
        if let Some(devices) = &self.devices
            && devices.lacks_devices(&self.attempt, node)
        {
            return Some(FilterFailure::Devices);
        }
        None
    }

    /// The nodes that pass every filter but those on resources and claims.
    fn candidates(&self) -> NodeSet {
        let mut nodes = self.open.and(&self.tolerated);
        nodes.intersect(&self.selected);
        self.conflicts.narrow(&mut nodes);
        nodes
    }

    #[inline]
    fn admits_candidate(&self, node: NodeRef<'_>) -> bool {
        self.shortage(node).is_none() && self.unmet_claim(node).is_none()
    }

    /// The nodes that pass, by name.
    pub fn admitted(&self) -> impl Iterator<Item = NodeRef<'a>> {
        let candidates = self.candidates();
        let nodes = self.attempt.index.snapshot.nodes();
        nodes.filter(move |node| candidates.contains(*node) && self.admits_candidate(*node))
    }

    /// The nodes that pass, given those that pass NodeResourcesFit.
    pub(super) fn feasible_among(&self, with_room: &NodeSet) -> NodeSet {
        let mut nodes = self.candidates();
        nodes.intersect(with_room);
        if !self.has_claims() {
            return nodes;
        }
        NodeSet::of(self.attempt.index.snapshot, |node| {
            nodes.contains(node) && self.unmet_claim(node).is_none()
        })
    }

    /// Some of the nodes that pass. Each other one is like one of these in all the `differences`.
    pub fn one_of_each_kind(&self, differences: &Differences) -> Vec<NodeRef<'a>> {
        let snapshot = self.attempt.index.snapshot;
        let example = |class: &NodeSet| {
            let mut nodes = class.ids().map(|id| snapshot.node(id));
            nodes.find(|node| self.admits_candidate(*node))
        };
        let classes = differences.classes(self.candidates());
        classes.iter().filter_map(example).collect()
    }

    /// What the other pods of a node request.
    #[inline]
    pub fn load(&self, node: NodeRef<'_>) -> &Demand {
        self.attempt.load(node)
    }

    /// The first of the pod's own required rules on other pods that does not hold on a node.
    pub fn broken_rule(&self, node: NodeRef<'_>) -> Option<FilterFailure<'a>> {
        self.conflicts.broken_rule(node)
    }

    /// The first term of the pod's required pod affinity that a node does not meet.
    pub fn unmet_affinity(&self, node: NodeRef<'_>) -> Option<&'a PodTerm> {
        self.conflicts.affinity.unmet_affinity(node)
    }

    /// All that [`unmet_affinity`](Self::unmet_affinity) reads of a node.
    pub fn affinity_differences(&self) -> Differences {
        let mut differences = Differences::default();
        self.conflicts.affinity.add_differences(&mut differences);
        differences
    }

    /// The other pods that a term selects, by its domains.
    pub fn selected_by(&self, term: &'a PodTerm) -> Counts {
        self.attempt.selected_by(term)
    }

    /// A node's InterPodAffinity score before scaling. `None` if no term bears on the pod.
    pub fn attraction(&self) -> Option<impl Fn(NodeRef<'_>) -> i64 + use<>> {
        let attraction = Attraction::new(&self.attempt)?;
        Some(move |node: NodeRef<'_>| attraction.sum_at(node))
    }
}
