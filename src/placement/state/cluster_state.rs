//! A snapshot with changes laid over it, each of which can be undone.

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    Assignment, Moment, Presence,
    score_cache::{ResourceScoreCache, ScoredNodes, Sizing},
    tallies::{Tallies, Tally},
};
use crate::{
    cluster::{Demand, Millis, NodeRef, PodRef, Spread},
    placement::{Counts, Group, Index, NodeSet, Topology, groups::SMALL_GROUP},
};

/// A point in a state's history, to which it can be rolled back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checkpoint(usize);

#[derive(Clone, Copy)]
struct PodState {
    /// `None` if the pod takes no room.
    presence: Option<Presence>,
    /// This state has evicted, released or removed it.
    taken: bool,
}

#[derive(Clone, Copy)]
enum NodeFlag {
    Present,
    /// Not cordoned by this state. The node's own cordon is the filters' business.
    Uncordoned,
    /// It has reseat's soft taint.
    Tainted,
    /// No move may end on it, because it is being emptied.
    Closed,
}

/// How to take back one change. Pods and nodes go by their ids, which take a quarter of the room.
#[derive(Clone, Copy)]
enum Undo {
    SetPod {
        pod: u32,
        before: PodState,
    },
    SetNode {
        node: u32,
        flag: NodeFlag,
        before: bool,
    },
    PopArrival {
        node: u32,
    },
    PushArrival {
        pod: u32,
        node: u32,
        presence: Presence,
    },
}

/// What can be computed from the rest, and is kept current by each change.
#[derive(Default)]
struct Caches {
    tallies: RefCell<Tallies>,
    scores: RefCell<ResourceScoreCache>,
    /// The same for sizes that are rounded up. Its scores are ceilings.
    rounded: RefCell<ResourceScoreCache>,
}

/// The cluster as a cycle has left it: which pods are going, and where new ones are expected.
///
/// To try something, take a [`checkpoint`](Self::checkpoint), change the state, look, and
/// [`rollback`](Self::rollback). That costs as much as the changes did, and keeps the caches.
pub(crate) struct ClusterState<'a> {
    pub index: Rc<Index<'a>>,
    /// By pod.
    pods: Vec<PodState>,
    /// By [`NodeFlag`].
    nodes: [NodeSet; 4],
    /// The pods that are assumed onto each node. Each stands for a new pod like it.
    arrivals: HashMap<u32, Vec<PodRef<'a>>>,
    /// The same pods by cohort.
    arrivals_by_cohort: HashMap<u32, SmallVec<[(NodeRef<'a>, Presence); 1]>>,
    /// By node, how many of its arrivals are Pending pods that preemption has nominated.
    nominees: HashMap<u32, i32>,
    /// By [`Moment`], then by node.
    loads: [Vec<Demand>; Moment::ALL.len()],
    /// How many pods have each [`Presence`].
    totals: [i32; Presence::ALL.len()],
    undo_log: Vec<Undo>,
    caches: Caches,
}

impl<'a> ClusterState<'a> {
    pub fn new(index: Rc<Index<'a>>, now: Millis) -> Self {
        let snapshot = index.snapshot;
        let all_nodes = NodeSet::clone(&index.all_nodes);
        let mut state = Self {
            pods: Vec::with_capacity(snapshot.pods().len()),
            nodes: [
                all_nodes.clone(),
                all_nodes,
                NodeSet::of(snapshot, |node| node.own_taint.is_some()),
                NodeSet::empty(snapshot.nodes().len()),
            ],
            arrivals: HashMap::default(),
            arrivals_by_cohort: HashMap::default(),
            nominees: HashMap::default(),
            loads: Moment::ALL.map(|_| vec![Demand::default(); snapshot.nodes().len()]),
            totals: Default::default(),
            undo_log: Vec::new(),
            caches: Caches::default(),
            index,
        };
        for pod in snapshot.pods() {
            let presence = Presence::of(pod, now);
            state.pods.push(PodState {
                presence,
                taken: false,
            });
            if let (Some(node), Some(presence)) = (pod.node(), presence) {
                state.count_load(pod.template.held(), node, presence, 1);
            }
        }
        state
    }

    /// A second state with the same history, for another way in which a tie may be broken.
    /// A checkpoint of one is valid for the other.
    pub fn fork(&self) -> Self {
        Self {
            index: Rc::clone(&self.index),
            pods: self.pods.clone(),
            nodes: self.nodes.clone(),
            arrivals: self.arrivals.clone(),
            arrivals_by_cohort: self.arrivals_by_cohort.clone(),
            nominees: self.nominees.clone(),
            loads: self.loads.clone(),
            totals: self.totals,
            undo_log: self.undo_log.clone(),
            caches: Caches::default(),
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.undo_log.len())
    }

    /// Undoes every change since the checkpoint.
    pub fn rollback(&mut self, checkpoint: Checkpoint) {
        let snapshot = self.index.snapshot;
        while self.undo_log.len() > checkpoint.0
            && let Some(undo) = self.undo_log.pop()
        {
            match undo {
                Undo::SetPod { pod, before } => self.write_pod(snapshot.pod(pod), before),
                Undo::SetNode { node, flag, before } => {
                    self.nodes[flag as usize].set(snapshot.node(node), before);
                }
                Undo::PopArrival { node } => {
                    self.pop_arrival(snapshot.node(node));
                }
                Undo::PushArrival {
                    pod,
                    node,
                    presence,
                } => {
                    self.push_arrival(snapshot.pod(pod), snapshot.node(node), presence);
                }
            }
        }
    }

    /// The pod begins to terminate, and may take `grace` to do so.
    pub fn evict(&mut self, pod: PodRef<'a>, grace: Millis) {
        let presence = match self.presence(pod) {
            Some(Presence::Running | Presence::Released) => Some(Presence::terminating_for(grace)),
            unchanged => unchanged,
        };
        self.take_pod(pod, presence);
    }

    /// The pod runs on until its surged replacement is Ready.
    pub fn release(&mut self, pod: PodRef<'a>) {
        let presence = match self.presence(pod) {
            Some(Presence::Running) => Some(Presence::Released),
            unchanged => unchanged,
        };
        self.take_pod(pod, presence);
    }

    /// The pod is gone.
    pub fn remove_pod(&mut self, pod: PodRef<'a>) {
        self.take_pod(pod, None);
    }

    /// A new pod like this one takes room on a node.
    pub fn assume(&mut self, pod: PodRef<'a>, assignment: Assignment<'a>) {
        self.add_pod(pod, assignment.node, assignment.presence());
    }

    pub fn add_pod(&mut self, like: PodRef<'a>, node: NodeRef<'a>, presence: Presence) {
        self.undo_log.push(Undo::PopArrival { node: node.id });
        self.push_arrival(like, node, presence);
    }

    /// An assumed pod no longer comes to a node.
    pub fn withdraw(&mut self, pod: PodRef<'a>, node: NodeRef<'a>) {
        let mut others = Vec::new();
        while let Some((last, presence)) = self.pop_arrival(node) {
            self.undo_log.push(Undo::PushArrival {
                pod: last.id,
                node: node.id,
                presence,
            });
            if last.id == pod.id {
                break;
            }
            others.push((last, presence));
        }
        for (other, presence) in others.into_iter().rev() {
            self.add_pod(other, node, presence);
        }
    }

    /// Gives a node reseat's soft taint, or takes it off.
    pub fn set_tainted(&mut self, node: NodeRef<'a>, tainted: bool) {
        self.set_node(node, NodeFlag::Tainted, tainted);
    }

    /// No move may end on the node. The scheduler does not know that.
    pub fn close(&mut self, node: NodeRef<'a>) {
        self.set_node(node, NodeFlag::Closed, true);
    }

    pub fn cordon(&mut self, node: NodeRef<'a>) {
        self.set_node(node, NodeFlag::Uncordoned, false);
    }

    /// The node vanishes with its pods.
    pub fn remove_node(&mut self, node: NodeRef<'a>) {
        self.set_node(node, NodeFlag::Present, false);
        for pod in self.index.snapshot.pods_on(node) {
            self.remove_pod(pod);
        }
        while let Some((pod, presence)) = self.pop_arrival(node) {
            self.undo_log.push(Undo::PushArrival {
                pod: pod.id,
                node: node.id,
                presence,
            });
        }
    }

    fn set_node(&mut self, node: NodeRef<'a>, flag: NodeFlag, value: bool) {
        let nodes = &mut self.nodes[flag as usize];
        self.undo_log.push(Undo::SetNode {
            node: node.id,
            flag,
            before: nodes.contains(node),
        });
        nodes.set(node, value);
    }

    fn take_pod(&mut self, pod: PodRef<'a>, presence: Option<Presence>) {
        self.undo_log.push(Undo::SetPod {
            pod: pod.id,
            before: self.pods[pod.id as usize],
        });
        let taken = true;
        self.write_pod(pod, PodState { presence, taken });
    }

    fn write_pod(&mut self, pod: PodRef<'a>, after: PodState) {
        let before = std::mem::replace(&mut self.pods[pod.id as usize], after);
        let Some(node) = pod.node() else { return };
        if let Some(presence) = before.presence {
            self.count(pod, pod.template.held(), node, presence, -1);
        }
        if let Some(presence) = after.presence {
            self.count(pod, pod.template.held(), node, presence, 1);
        }
    }

    fn push_arrival(&mut self, pod: PodRef<'a>, node: NodeRef<'a>, presence: Presence) {
        self.arrivals.entry(node.id).or_default().push(pod);
        let alike = self.arrivals_by_cohort.entry(pod.cohort).or_default();
        alike.push((node, presence));
        self.count_arrival(pod, node, presence, 1);
    }

    fn pop_arrival(&mut self, node: NodeRef<'a>) -> Option<(PodRef<'a>, Presence)> {
        let pod = self.arrivals.get_mut(&node.id)?.pop()?;
        let alike = self.arrivals_by_cohort.get_mut(&pod.cohort)?;
        let newest = alike.iter().rposition(|(place, _)| *place == node)?;
        let (_, presence) = alike.remove(newest);
        self.count_arrival(pod, node, presence, -1);
        Some((pod, presence))
    }

    fn count_arrival(
        &mut self,
        pod: PodRef<'a>,
        node: NodeRef<'a>,
        presence: Presence,
        change: i32,
    ) {
        if pod.node_name.is_none() && pod.nominated.is_some() {
            *self.nominees.entry(node.id).or_default() += change;
        }
        let demand = &self.index.replacement(pod).asked;
        self.count(pod, demand, node, presence, change);
    }

    /// Counts a pod in (1) or out (-1) of the loads and the caches.
    fn count(
        &mut self,
        pod: PodRef<'a>,
        demand: &Demand,
        node: NodeRef<'a>,
        presence: Presence,
        change: i32,
    ) {
        self.count_load(demand, node, presence, change);
        let tallies = self.caches.tallies.get_mut();
        tallies.update(pod.cohort, node, presence, change);
        self.caches.scores.get_mut().invalidate(node);
        self.caches.rounded.get_mut().invalidate(node);
    }

    fn count_load(&mut self, demand: &Demand, node: NodeRef<'a>, presence: Presence, change: i32) {
        self.totals[presence as usize] += change;
        for moment in Moment::ALL {
            if !moment.includes(presence) {
                continue;
            }
            let load = &mut self.loads[moment as usize][node.index()];
            if change > 0 {
                load.add(demand);
            } else {
                load.subtract(demand);
            }
        }
    }
}

/// Questions.
impl<'a> ClusterState<'a> {
    /// `None` if the pod takes no room: it is unbound, has finished or was removed.
    pub fn presence(&self, pod: PodRef<'_>) -> Option<Presence> {
        self.pods[pod.id as usize].presence
    }

    /// Whether this state has evicted, released or removed the pod.
    pub fn is_evicted(&self, pod: PodRef<'_>) -> bool {
        self.pods[pod.id as usize].taken
    }

    /// Whether any pod has this presence.
    pub fn has_any(&self, presence: Presence) -> bool {
        self.totals[presence as usize] > 0
    }

    /// The pods whose replacements, or which themselves if Pending, are expected on a node.
    pub fn arrivals(&self, node: NodeRef<'_>) -> &[PodRef<'a>] {
        self.arrivals.get(&node.id).map_or(&[], Vec::as_slice)
    }

    /// Whether a Pending pod that preemption has nominated is among a node's arrivals.
    pub fn has_nominee(&self, node: NodeRef<'_>) -> bool {
        self.nominees.get(&node.id).is_some_and(|pods| *pods > 0)
    }

    /// Whether one of a node's [`arrivals`](Self::arrivals), or a pod like it, is there by then.
    pub fn has_arrived(&self, pod: PodRef<'_>, node: NodeRef<'_>, moment: Moment) -> bool {
        let mut alike = self
            .arrivals_by_cohort
            .get(&pod.cohort)
            .into_iter()
            .flatten();
        alike.any(|(place, presence)| place.id == node.id && moment.includes(*presence))
    }

    /// What the pods of each node request.
    pub fn loads(&self, moment: Moment) -> &[Demand] {
        &self.loads[moment as usize]
    }

    pub fn present_nodes(&self) -> &NodeSet {
        &self.nodes[NodeFlag::Present as usize]
    }

    /// By its own spec, or by this state.
    pub fn is_cordoned(&self, node: NodeRef<'_>) -> bool {
        node.cordoned || !self.nodes[NodeFlag::Uncordoned as usize].contains(node)
    }

    /// The nodes that are being emptied. No move may end on one.
    pub fn closed_nodes(&self) -> &NodeSet {
        &self.nodes[NodeFlag::Closed as usize]
    }

    /// The nodes with reseat's soft taint.
    pub fn tainted_nodes(&self) -> &NodeSet {
        &self.nodes[NodeFlag::Tainted as usize]
    }

    /// The nodes that exist and are ready, with or without the cordoned ones.
    pub fn open_nodes(&self, cordoned_too: bool) -> NodeSet {
        let mut open = self.index.open(cordoned_too).and(self.present_nodes());
        if !cordoned_too {
            open.intersect(&self.nodes[NodeFlag::Uncordoned as usize]);
        }
        open
    }

    /// The nodes whose pods a spread constraint counts. See [`Index::eligible`].
    pub fn eligible_nodes(
        &self,
        pod: PodRef<'a>,
        spread: &Spread,
        needed_keys: impl IntoIterator<Item = &'a str>,
    ) -> Rc<NodeSet> {
        let mut nodes = self.index.eligible(pod.get(), spread, needed_keys);
        nodes.intersect(self.present_nodes());
        if spread.honor_taints {
            // A cordon comes with a NoSchedule taint.
            nodes.intersect(&self.nodes[NodeFlag::Uncordoned as usize]);
        }
        self.index.share(nodes)
    }

    /// The pods of a group that are on some nodes and pass a test, by domain.
    pub fn count_pods(
        &self,
        group: &Group,
        topology: &Rc<Topology>,
        nodes: &Rc<NodeSet>,
        is_counted: impl Fn(Presence) -> bool,
        without: Option<PodRef<'a>>,
    ) -> Counts {
        let domain_of = |node| topology.domain(node).filter(|_| nodes.contains(node));
        let mut counts = if self.index.groups.is_small(group) {
            let mut counts = Counts::new(topology, SMALL_GROUP);
            self.members(group).for_each(|(node, presence)| {
                if is_counted(presence)
                    && let Some(domain) = domain_of(node)
                {
                    counts.add(domain, 1);
                }
            });
            counts
        } else {
            self.read_tally(group, topology, nodes, |tally| tally.counts(&is_counted))
        };
        if let Some(pod) = without
            && group.binary_search(&pod.cohort).is_ok()
            && self.presence(pod).is_some_and(&is_counted)
            && let Some(domain) = pod.node().and_then(domain_of)
        {
            counts.add(domain, -1);
        }
        counts
    }

    /// The same as topology spread counts them, which leaves out the pods that are going.
    pub fn spread(
        &self,
        group: &Group,
        topology: &Rc<Topology>,
        nodes: &Rc<NodeSet>,
        moment: Moment,
        without: Option<PodRef<'a>>,
    ) -> Counts {
        let is_counted = |presence| moment.spreads_over(presence);
        self.count_pods(group, topology, nodes, is_counted, without)
    }

    /// How many other pods of a group will share the pod's own domain.
    pub fn beside(
        &self,
        group: &Group,
        topology: &Rc<Topology>,
        nodes: &Rc<NodeSet>,
        pod: PodRef<'a>,
    ) -> i32 {
        self.read_tally(group, topology, nodes, |tally| {
            let domain = pod.node().and_then(|node| tally.domain(node));
            let (Some(domain), Some(presence)) = (domain, self.presence(pod)) else {
                return 0;
            };
            let staying = tally.count_in(domain, Presence::Running)
                + tally.count_in(domain, Presence::Expected);
            let counts_itself =
                presence == Presence::Running && group.binary_search(&pod.cohort).is_ok();
            staying - i32::from(counts_itself)
        })
    }

    /// How the nodes take a pod of one size.
    pub(in crate::placement) fn resource_scores(
        &self,
        sizing: &impl Sizing<'a>,
    ) -> RefMut<'_, ScoredNodes> {
        let cache = self.caches.scores.borrow_mut();
        RefMut::map(cache, |cache| cache.get(&self.index, sizing))
    }

    /// How the nodes take the pods of one rounded size.
    pub(in crate::placement) fn score_ceilings(
        &self,
        sizing: &impl Sizing<'a>,
    ) -> RefMut<'_, ScoredNodes> {
        let cache = self.caches.rounded.borrow_mut();
        RefMut::map(cache, |cache| cache.get(&self.index, sizing))
    }

    /// The pods of a group that take room, and those that are assumed.
    fn members(&self, group: &Group) -> impl Iterator<Item = (NodeRef<'a>, Presence)> {
        group.iter().flat_map(|cohort| {
            let existing = self.index.snapshot.members(*cohort);
            let existing = existing.filter_map(|pod| Some((pod.node()?, self.presence(pod)?)));
            let assumed = self.arrivals_by_cohort.get(cohort).into_iter().flatten();
            existing.chain(assumed.copied())
        })
    }

    /// A small group is counted afresh: a tally for each of 150,000 would take 50 MiB.
    fn read_tally<T>(
        &self,
        group: &Group,
        topology: &Rc<Topology>,
        nodes: &Rc<NodeSet>,
        read: impl FnOnce(&Tally) -> T,
    ) -> T {
        let members = self.members(group);
        if self.index.groups.is_small(group) {
            return read(&Tally::new(topology, nodes, members));
        }
        let mut tallies = self.caches.tallies.borrow_mut();
        read(tallies.get(group, topology, nodes, members))
    }
}
