//! Facts about nodes that hold for a whole cycle, each worked out once, when first asked for.

use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
};

use foldhash::{HashMap, HashSet};

use super::{
    DeviceDoubt, NodeSet, Scheduler, Topology,
    attachments::Attachments,
    devices::Devices,
    groups::Groups,
    memo::{Memo, unique},
    node_order::NodeOrder,
    relations::Relations,
};
use crate::cluster::{
    NodeRef, NodeRules, NodeTerm, Pod, PodRef, Snapshot, Spread, Template, Toleration,
};

/// Relations that list more groups are not kept: a few broad selectors could fill the memory.
const MOST_RELATIONS_KEPT: usize = 16;

/// What is known of a snapshot whatever moves are tried on it.
pub(crate) struct Index<'a> {
    pub snapshot: &'a Snapshot,
    pub scheduler: &'a Scheduler,
    pub groups: Groups<'a>,
    /// Each node is a domain of its own.
    pub hosts: Rc<Topology>,
    pub all_nodes: Rc<NodeSet>,
    /// Off, a replacement is taken to be just like its pod, as upstream's `nodeFit` takes it.
    pub prediction: bool,
    sets: RefCell<HashSet<Rc<NodeSet>>>,
    tolerating: Memo<*const [Toleration], Rc<NodeSet>>,
    admitting: Memo<*const NodeRules, Rc<NodeSet>>,
    meeting: Memo<*const NodeTerm, Rc<NodeSet>>,
    open: Memo<bool, Rc<NodeSet>>,
    topologies: Memo<&'a str, Rc<Topology>>,
    domains: Memo<(*const Topology, *const NodeSet), Rc<[usize]>>,
    attachments: OnceCell<Attachments<'a>>,
    devices: OnceCell<Devices<'a>>,
    order: OnceCell<NodeOrder>,
    /// By cohort.
    relations: OnceCell<Vec<OnceCell<Rc<Relations<'a>>>>>,
    soft_taints: OnceCell<Rc<Topology>>,
    holders: Memo<u64, Rc<NodeSet>>,
    images: OnceCell<HashMap<u64, (u32, i64)>>,
}

impl<'a> Index<'a> {
    pub fn new(snapshot: &'a Snapshot, scheduler: &'a Scheduler) -> Self {
        let all_nodes = Rc::new(NodeSet::of(snapshot, |_| true));
        Self {
            snapshot,
            scheduler,
            groups: Groups::new(snapshot),
            hosts: Rc::new(Topology::new(snapshot, |node| Some(node.id))),
            sets: RefCell::new([Rc::clone(&all_nodes)].into_iter().collect()),
            all_nodes,
            prediction: true,
            tolerating: Memo::default(),
            admitting: Memo::default(),
            meeting: Memo::default(),
            open: Memo::default(),
            topologies: Memo::default(),
            domains: Memo::default(),
            attachments: OnceCell::new(),
            devices: OnceCell::new(),
            order: OnceCell::new(),
            relations: OnceCell::new(),
            soft_taints: OnceCell::new(),
            holders: Memo::default(),
            images: OnceCell::new(),
        }
    }

    pub fn with_prediction(self, prediction: bool) -> Self {
        Self { prediction, ..self }
    }

    /// The template of the pod that will be scheduled. See [`Snapshot::replacement`].
    pub fn replacement(&self, pod: PodRef<'a>) -> &'a Template {
        if self.prediction {
            self.snapshot.replacement(pod)
        } else {
            &pod.get().template
        }
    }

    pub(super) fn relations(&self, pod: PodRef<'a>) -> Rc<Relations<'a>> {
        let cohorts = self.snapshot.examples().len();
        let by_cohort = self
            .relations
            .get_or_init(|| vec![OnceCell::new(); cohorts]);
        let known = &by_cohort[pod.cohort as usize];
        if let Some(relations) = known.get() {
            return Rc::clone(relations);
        }
        let relations = Rc::new(Relations::of(self, pod));
        if !self.groups.is_alone(pod) && relations.len() <= MOST_RELATIONS_KEPT {
            known.get_or_init(|| Rc::clone(&relations));
        }
        relations
    }

    pub(super) fn attachments(&self) -> &Attachments<'a> {
        self.attachments
            .get_or_init(|| Attachments::new(self.snapshot))
    }

    pub(super) fn devices(&self) -> &Devices<'a> {
        self.devices.get_or_init(|| Devices::new(self.snapshot))
    }

    /// Why it cannot be told where the pod's replacement would get its devices, if so.
    pub fn device_doubt(&self, pod: PodRef<'a>) -> Option<DeviceDoubt> {
        if !pod.template.resource_claims {
            return None;
        }
        self.devices().needs(pod).doubt
    }

    /// The one copy of a set, whose address can be a cache key.
    pub fn share(&self, nodes: NodeSet) -> Rc<NodeSet> {
        unique(&self.sets, Rc::new(nodes))
    }

    /// The ready nodes, with or without the cordoned ones.
    pub fn open(&self, cordoned_too: bool) -> Rc<NodeSet> {
        self.open.get(cordoned_too, || {
            self.share(NodeSet::of(self.snapshot, |node| {
                node.ready && (cordoned_too || !node.cordoned)
            }))
        })
    }

    /// The nodes whose NoSchedule and NoExecute taints the pod tolerates.
    pub fn tolerating(&self, pod: &'a Pod) -> Rc<NodeSet> {
        let tolerations = &*pod.template.tolerations;
        self.tolerating.get(tolerations, || {
            let bears = |node: NodeRef<'_>| {
                node.taints
                    .iter()
                    .all(|t| !t.is_hard() || t.is_tolerated(tolerations))
            };
            self.share(NodeSet::of(self.snapshot, bears))
        })
    }

    /// The nodes that meet the selector and the required affinity.
    pub fn admitting(&self, rules: &'a NodeRules) -> Rc<NodeSet> {
        self.admitting.get(rules, || {
            self.share(NodeSet::of(self.snapshot, |node| rules.admits(&node)))
        })
    }

    /// The nodes that meet one term of a node affinity.
    pub(super) fn meeting(&self, term: &'a NodeTerm) -> Rc<NodeSet> {
        self.meeting.get(term, || {
            self.share(NodeSet::of(self.snapshot, |node| term.matches(&node)))
        })
    }

    /// The nodes whose taints and labels let the pod in, however full they are.
    pub fn reach(&self, pod: PodRef<'a>) -> NodeSet {
        let selected = self.admitting(&pod.get().template.node_rules);
        self.tolerating(pod.get()).and(&selected)
    }

    /// The nodes whose pods a constraint counts: those that its policies include, and that have
    /// each of the topology keys in `needed`.
    pub fn eligible(
        &self,
        pod: &'a Pod,
        spread: &Spread,
        needed: impl IntoIterator<Item = &'a str>,
    ) -> NodeSet {
        let mut nodes = self.having(needed);
        if spread.honor_affinity {
            nodes.intersect(&self.admitting(&pod.template.node_rules));
        }
        if spread.honor_taints {
            nodes.intersect(&self.tolerating(pod));
        }
        nodes
    }

    /// The nodes that have each of some labels.
    pub fn having(&self, keys: impl IntoIterator<Item = &'a str>) -> NodeSet {
        let mut nodes = NodeSet::clone(&self.all_nodes);
        for key in keys {
            nodes.intersect(&self.topology(key).keyed);
        }
        nodes
    }

    pub fn topology(&self, key: &'a str) -> Rc<Topology> {
        self.topologies.get(key, || {
            let value_of = |node: NodeRef<'a>| node.get().labels.get(key);
            Rc::new(Topology::new(self.snapshot, value_of))
        })
    }

    /// The domains that have one of the nodes. Both arguments must come from this index.
    pub fn domains(&self, topology: &Rc<Topology>, nodes: &Rc<NodeSet>) -> Rc<[usize]> {
        self.domains
            .get((Rc::as_ptr(topology), Rc::as_ptr(nodes)), || {
                let members = self.snapshot.nodes().filter(|node| nodes.contains(*node));
                let mut domains: Vec<_> =
                    members.filter_map(|node| topology.domain(node)).collect();
                domains.sort_unstable();
                domains.dedup();
                domains.into()
            })
    }

    /// One node of each zone in turn, so that a search for a node in some zone ends early.
    pub fn nodes_in_order(&self) -> impl Iterator<Item = NodeRef<'a>> {
        let snapshot = self.snapshot;
        self.order().ids.iter().map(move |id| snapshot.node(*id))
    }

    pub(super) fn order(&self) -> &NodeOrder {
        self.order.get_or_init(|| NodeOrder::new(self.snapshot))
    }

    /// Nodes with the same PreferNoSchedule taints share a domain. One with none has no domain.
    pub fn soft_taints(&self) -> &Rc<Topology> {
        self.soft_taints.get_or_init(|| {
            let soft_taints = |node: NodeRef<'a>| {
                let soft =
                    Vec::from_iter(node.get().taints.iter().filter(|taint| !taint.is_hard()));
                (!soft.is_empty()).then_some(soft)
            };
            Rc::new(Topology::new(self.snapshot, soft_taints))
        })
    }

    /// The nodes that have an image.
    pub fn holders(&self, image: u64) -> Rc<NodeSet> {
        self.holders.get(image, || {
            self.share(NodeSet::of(self.snapshot, |node| node.has_image(image)))
        })
    }

    /// How many nodes have an image, and its size.
    pub fn image(&self, id: u64) -> Option<(u32, i64)> {
        let all = self.images.get_or_init(|| {
            let mut all = HashMap::<u64, (u32, i64)>::default();
            for (id, size) in self.snapshot.nodes().flat_map(|node| &node.get().images) {
                let (holders, _) = all.entry(*id).or_insert((0, *size));
                *holders += 1;
            }
            all
        });
        all.get(&id).copied()
    }
}
