//! Which pods each node and each workload has before and after a plan. Only the HTML page needs it.

use std::collections::{BTreeMap, HashMap};

use super::{
    plan::{Eviction, Plan},
    shares::Shares,
    what_if::replacement_name,
};
use crate::cluster::{NodeRef, PodRef, Snapshot};

pub(super) const ZONE_LABELS: [&str; 2] = [
    "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/zone",
];

/// Kubernetes has no label for a pool, so each provider has its own.
const POOL_LABELS: [&str; 10] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "doks.digitalocean.com/node-pool",
    "kops.k8s.io/instancegroup",
    "nodepool",
    "node-pool",
    "pool",
];

pub(crate) struct Layout<'a> {
    /// In the order of [`Plan::nodes`].
    pub nodes: Vec<NodeLayout<'a>>,
    /// Those with a pod that goes or is kept, by namespace, kind and name.
    pub workloads: BTreeMap<(&'a str, &'a str, &'a str), WorkloadLayout<'a>>,
}

pub(crate) struct NodeLayout<'a> {
    pub node: NodeRef<'a>,
    /// `None` unless a simulation changes the node itself.
    pub fate: Option<NodeFate>,
    pub before: Shares,
    pub after: Shares,
    pub staying: Vec<PodRef<'a>>,
    pub leaving: Vec<Journey<'a>>,
    pub arriving: Vec<Journey<'a>>,
    /// The pods of workloads that `check` warns of, each with the rule. They are in no other list.
    pub warned: Vec<(PodRef<'a>, &'static str)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NodeFate {
    Lost,
    Drained,
    Added,
}

/// Where a pod starts, and where its last replacement is when the plan ends.
#[derive(Clone, Copy)]
pub(crate) struct Journey<'a> {
    pub pod: PodRef<'a>,
    /// `None` for a pod that was Pending, or an added replica.
    pub from: Option<NodeRef<'a>>,
    /// `None` if there is no replacement, or it fits nowhere.
    pub to: Option<NodeRef<'a>>,
    /// In any cycle.
    pub downtime: bool,
}

#[derive(Default)]
pub(crate) struct WorkloadLayout<'a> {
    /// The node of each pod that runs.
    pub before: Vec<NodeRef<'a>>,
    pub after: Vec<NodeRef<'a>>,
    pub going: usize,
    pub kept: usize,
    pub downtime: bool,
}

impl<'a> Layout<'a> {
    /// `snapshot` is of the cluster that the plan started from.
    pub fn new(snapshot: &'a Snapshot, plan: &Plan) -> Self {
        let journeys = journeys(snapshot, &plan.evictions);
        Self {
            nodes: nodes(snapshot, &journeys, plan),
            workloads: workloads(snapshot, &journeys, plan),
        }
    }

    /// How many pods the nodes have at the start.
    pub fn pods(&self) -> usize {
        let nodes = self.nodes.iter();
        nodes
            .map(|node| node.staying.len() + node.leaving.len())
            .sum()
    }
}

impl<'a> NodeLayout<'a> {
    /// With no pods yet.
    pub(super) fn new(node: NodeRef<'a>, before: Shares, after: Shares) -> Self {
        Self {
            node,
            fate: None,
            before,
            after,
            staying: Vec::new(),
            leaving: Vec::new(),
            arriving: Vec::new(),
            warned: Vec::new(),
        }
    }

    pub fn changes(&self) -> usize {
        self.leaving.len() + self.arriving.len()
    }

    /// How many of its pods are drawn with a mark.
    pub fn marks(&self) -> usize {
        self.changes() + self.warned.len()
    }

    /// The plan leaves it with only DaemonSet and static pods, and it had others.
    pub fn is_freed(&self) -> bool {
        let occupies = |journey: &Journey<'_>| journey.pod.occupies_its_node();
        self.leaving.iter().any(occupies)
            && !self.arriving.iter().any(occupies)
            && !self.staying.iter().any(|pod| pod.occupies_its_node())
    }
}

pub(crate) fn zone_of(node: NodeRef<'_>) -> Option<&str> {
    let labels = node.get().labels();
    ZONE_LABELS.iter().find_map(|key| labels.get(key))
}

pub(crate) fn pool_of(node: NodeRef<'_>) -> Option<&str> {
    let labels = node.get().labels();
    POOL_LABELS.iter().find_map(|key| labels.get(key))
}

/// By the pod's ID. A later cycle can evict a replacement, which continues the same journey.
pub(super) fn journeys<'a>(
    snapshot: &'a Snapshot,
    evictions: &[Eviction],
) -> BTreeMap<u32, Journey<'a>> {
    let mut journeys = BTreeMap::new();
    let mut replaced: HashMap<(&str, String), PodRef<'a>> = HashMap::new();
    for eviction in evictions {
        let namespace = &*eviction.pick.namespace;
        let name = &*eviction.pick.pod;
        let original = replaced.remove(&(namespace, name.to_string()));
        let Some(pod) = original.or_else(|| snapshot.pod_named(namespace, name)) else {
            continue;
        };
        replaced.insert((namespace, replacement_name(name)), pod);

        let journey = journeys.entry(pod.id).or_insert(Journey {
            pod,
            from: pod.node(),
            to: None,
            downtime: false,
        });
        let lands_on = eviction.lands_on.as_deref();
        journey.to = lands_on.and_then(|name| snapshot.node_named(name));
        journey.downtime |= eviction.downtime;
    }
    journeys
}

fn nodes<'a>(
    snapshot: &'a Snapshot,
    journeys: &BTreeMap<u32, Journey<'a>>,
    plan: &Plan,
) -> Vec<NodeLayout<'a>> {
    let mut nodes = Vec::new();
    for (node, change) in snapshot.nodes().zip(&plan.nodes) {
        let stays = |pod: &PodRef<'_>| is_running(*pod) && !journeys.contains_key(&pod.id);
        let mut layout = NodeLayout::new(node, change.before, change.after);
        layout.staying.extend(snapshot.pods_on(node).filter(stays));
        nodes.push(layout);
    }
    for journey in journeys.values() {
        if let Some(from) = journey.from {
            nodes[from.index()].leaving.push(*journey);
        }
        if let Some(to) = journey.to {
            nodes[to.index()].arriving.push(*journey);
        }
    }
    nodes
}

fn workloads<'a>(
    snapshot: &'a Snapshot,
    journeys: &BTreeMap<u32, Journey<'a>>,
    plan: &Plan,
) -> BTreeMap<(&'a str, &'a str, &'a str), WorkloadLayout<'a>> {
    let mut workloads = BTreeMap::<_, WorkloadLayout<'a>>::new();
    for journey in journeys.values() {
        let workload = workloads.entry(journey.pod.get().workload()).or_default();
        workload.going += 1;
        workload.downtime |= journey.downtime;
    }
    for keep in &plan.kept {
        if let Some(pod) = snapshot.pod_named(&keep.pick.namespace, &keep.pick.pod) {
            workloads.entry(pod.get().workload()).or_default().kept += 1;
        }
    }
    for pod in snapshot.pods().filter(|pod| is_running(*pod)) {
        let Some(workload) = workloads.get_mut(&pod.get().workload()) else {
            continue;
        };
        workload.before.extend(pod.node());
        workload.after.extend(match journeys.get(&pod.id) {
            Some(journey) => journey.to,
            None => pod.node(),
        });
    }
    workloads
}

/// The pods that a node's [`Shares`] count.
pub(super) fn is_running(pod: PodRef<'_>) -> bool {
    pod.is_live() && !pod.is_terminating()
}
