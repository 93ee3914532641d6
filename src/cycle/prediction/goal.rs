//! What a strategy that moves pods says about places.

use std::cell::OnceCell;

use crate::{
    cluster::{NodeRef, PodRef},
    placement::{ClusterState, Moment, PodFilter, Standing},
};

/// Rates nodes for one pod.
pub type Judge<'m, 'a> = Box<dyn Fn(NodeRef<'a>) -> Place + 'm>;

/// A strategy's view of where pods belong.
///
/// A pod that the strategy picks goes only if it is likely to land on a [`Place::Better`] node.
/// No other strategy moves a pod to a node that this one calls [`Place::Unwanted`], unless every
/// node that the pod fits on is so.
pub trait Goal<'a> {
    /// Rates nodes for a pod that is about to move; `None` if the strategy does not care about it.
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>>;
}

/// Lets a strategy that needs no preparation be its own goal.
impl<'a, G: Goal<'a>> Goal<'a> for &G {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        G::judge(self, mover)
    }
}

/// A node as a pod's next place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The move improves what the strategy is there to fix.
    Better,
    /// It does not, but the strategy would leave the pod there.
    NoBetter,
    /// The strategy would evict the pod from there.
    Unwanted,
}

impl Place {
    pub(crate) fn rate(unwanted: bool, better: bool) -> Self {
        if unwanted {
            Self::Unwanted
        } else if better {
            Self::Better
        } else {
            Self::NoBetter
        }
    }
}

/// A pod that is about to move, in the cluster as it will be once the pod has left its node.
pub struct Mover<'m, 'a> {
    pub(crate) state: &'m ClusterState<'a>,
    pod: PodRef<'a>,
    from: NodeRef<'a>,
    fit: OnceCell<Box<PodFilter<'m, 'a>>>,
    /// Set once a goal has asked for it.
    redundancy: OnceCell<Standing>,
}

impl<'m, 'a> Mover<'m, 'a> {
    pub(crate) fn new(state: &'m ClusterState<'a>, pod: PodRef<'a>, from: NodeRef<'a>) -> Self {
        Self {
            state,
            pod,
            from,
            fit: OnceCell::new(),
            redundancy: OnceCell::new(),
        }
    }

    /// The pod.
    pub fn pod(&self) -> PodRef<'a> {
        self.pod
    }

    /// The node that it leaves.
    pub fn from(&self) -> NodeRef<'a> {
        self.from
    }

    /// The nodes that pass the scheduler's filters for the pod, its own included.
    pub fn options(&self) -> impl Iterator<Item = NodeRef<'a>> {
        self.fit().admitted()
    }

    /// What the replacement will request of a resource. Use it for the destination: it is more than
    /// [`Pod::request`](crate::cluster::Pod::request) if the pod was shrunk in place.
    pub fn replacement_request(&self, resource: &str) -> i64 {
        let template = self.state.index.replacement(self.pod);
        template.asked.requests.get(resource)
    }

    /// What the other pods of a node request of a resource.
    pub fn requested(&self, node: NodeRef<'a>, resource: &str) -> i64 {
        let all = self.state.loads(Moment::Settled)[node.index()]
            .requests
            .get(resource);
        if node == self.from {
            all.saturating_sub(self.pod.request(resource))
        } else {
            all
        }
    }

    /// Whether a node will run some pod besides those that every node runs.
    pub(crate) fn is_in_use(&self, node: NodeRef<'a>) -> bool {
        let existing = self.state.index.snapshot.pods_on(node);
        let staying = existing.filter(|pod| !self.state.is_evicted(*pod));
        let arriving = self.state.arrivals(node);
        staying
            .chain(arriving.iter().copied())
            .any(|pod| pod.occupies_its_node())
    }

    /// Whether the workload would still survive the failures that it survives now.
    pub(crate) fn keeps_redundancy_on(&self, node: NodeRef<'a>) -> bool {
        let redundancy = self
            .redundancy
            .get_or_init(|| Standing::redundancy(self.state, self.pod));
        redundancy.holds_on(node)
    }

    /// Whether a goal cares about that, and the node fails it.
    pub(super) fn loses_redundancy_on(&self, node: NodeRef<'a>) -> bool {
        self.redundancy
            .get()
            .is_some_and(|redundancy| !redundancy.holds_on(node))
    }

    pub(crate) fn fit(&self) -> &PodFilter<'m, 'a> {
        self.fit
            .get_or_init(|| Box::new(PodFilter::new(self.state, self.pod, Moment::Later)))
    }
}
