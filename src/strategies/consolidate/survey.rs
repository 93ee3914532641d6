//! Sorts the nodes into those that could be emptied, those that are pinned, and the empty ones.

use super::{args::Consolidate, pending::PendingPods, pin::Pin};
use crate::{
    cluster::{Cost, Resources, marks::NodeState},
    cycle::Karpenter,
    placement::{
        ClusterState, Moment,
        packing::{Weights, reach_of, sort_hardest_first},
    },
    strategies::utilization::Thresholds,
    strategy::prelude::*,
};

/// While earlier nodes are kept empty, a node this full is taken to hold their pods. Emptying it
/// for one more percent would move those pods twice.
const NEARLY_FULL: f64 = 0.8;
/// Nodes of one type can differ by a few MiB. Prices for the room that are this close count as equal.
const PRICE_STEP: f64 = 1.02;

/// A node whose pods may all go, if there is room for them.
pub(super) struct Candidate<'a> {
    pub node: NodeRef<'a>,
    /// Those that must move, hardest first.
    pub pods: Vec<PodRef<'a>>,
    /// What their replacements will request.
    pub demand: Resources,
    /// What the node would have for pods if it were emptied, and then kept.
    pub usable: Resources,
    /// `None` without `--prices`.
    pub price: Option<Cost>,
}

#[derive(Default)]
pub(super) struct Survey<'a> {
    /// The best to empty first.
    pub candidates: Vec<Candidate<'a>>,
    /// The other selected nodes that are in use.
    pub pinned: Vec<(NodeRef<'a>, Pin<'a>)>,
    /// The nodes that stay in any case and may take pods. Some may be outside the profile.
    pub anchors: Vec<NodeRef<'a>>,
    /// The nodes that must take no replacement: empty, virtual, drifted and resting ones, and those
    /// that Pending pods could use.
    pub shunned: Vec<NodeRef<'a>>,
    /// The pods of nodes that an autoscaler is draining or replacing. They will need room too.
    pub displaced: Vec<PodRef<'a>>,
    /// An earlier cycle has emptied nodes within `keepEmptyFor`.
    pub follows_a_batch: bool,
}

impl<'a> Survey<'a> {
    pub fn new(cycle: &mut Cycle<'a>, args: &Consolidate, weights: &Weights) -> Self {
        let snapshot = cycle.state().index.snapshot;
        let selected = cycle.node_set();
        let rules = NodeRules {
            args,
            karpenter: Karpenter::new(snapshot, cycle.now()),
            pending: PendingPods::new(cycle),
            follows_a_batch: cycle.nodes().any(is_kept_empty),
        };
        let mut survey = Self {
            follows_a_batch: rules.follows_a_batch,
            ..Self::default()
        };
        for node in snapshot.nodes().filter(|node| node.ready) {
            let mut pods = cycle.pods_on(node);
            pods.retain(|pod| pod.occupies_its_node());
            let expected = rules.expected_pod(cycle.state(), node);
            if node.is_virtual() || (pods.is_empty() && expected.is_none()) {
                survey.shunned.push(node);
                continue;
            }
            let is_replaced = rules.karpenter.replaces(node);
            if node.is_being_drained() || is_replaced {
                survey.displaced.extend(&pods);
            }
            if selected.contains(node) {
                let pin = rules.pin(cycle, node);
                let Some(pin) = pin.or_else(|| pinning_pod(cycle, args, &pods)) else {
                    sort_hardest_first(&mut pods, cycle.state(), weights);
                    let candidate = Candidate::new(cycle, node, pods, &args.target_thresholds);
                    survey.candidates.push(candidate);
                    continue;
                };
                survey.pinned.push((node, pin));
            }
            if rules.pending.wanting(node).is_some() || is_resting(cycle, node) || is_replaced {
                survey.shunned.push(node);
            } else if node.takes_pods() {
                survey.anchors.push(node);
            }
        }
        survey.rank(cycle, weights);
        let reachable = reach_of(cycle.state(), survey.movable_pods());
        survey.anchors.retain(|node| reachable.contains(*node));
        survey
    }

    /// The dearest room first, and then the fewest moves for the capacity. With no steering, a
    /// packing scheduler fills the fuller node whatever we choose, so there the emptiest comes first.
    fn rank(&mut self, cycle: &Cycle<'a>, weights: &Weights) {
        let steers = cycle.steers();
        let costs = |candidate: &Candidate<'a>| {
            let worth = weights.worth(&candidate.node.allocatable).max(1) as f64;
            let moves = candidate.pods.len() as f64 / worth;
            let fullness = weights.worth(&candidate.demand) as f64 / worth;
            if steers {
                [moves, fullness]
            } else {
                [fullness, moves]
            }
        };
        self.candidates.sort_by(|a, b| {
            let by_use = a.node.takes_pods().cmp(&b.node.takes_pods());
            let [a_first, a_second] = costs(a);
            let [b_first, b_second] = costs(b);
            let by_price = b.dearness(weights).cmp(&a.dearness(weights));
            by_use
                .then(by_price)
                .then(a_first.total_cmp(&b_first))
                .then(a_second.total_cmp(&b_second))
        });
    }

    pub fn movable_pods(&self) -> impl Iterator<Item = PodRef<'a>> {
        let candidates = self.candidates.iter();
        candidates.flat_map(|candidate| candidate.pods.iter().copied())
    }

    /// A candidate turns out to be pinned.
    pub fn pin(&mut self, node: NodeRef<'a>, pin: Pin<'a>) {
        let mut candidates = self.candidates.iter();
        let Some(position) = candidates.position(|candidate| candidate.node == node) else {
            return;
        };
        self.candidates.remove(position);
        self.pinned.push((node, pin));
        if node.takes_pods() {
            self.anchors.push(node);
        }
    }
}

impl<'a> Candidate<'a> {
    fn new(
        cycle: &Cycle<'a>,
        node: NodeRef<'a>,
        pods: Vec<PodRef<'a>>,
        targets: &Thresholds,
    ) -> Self {
        let state = cycle.state();
        let mut demand = Resources::default();
        let mut usable = free_room(state, node, targets);
        for pod in &pods {
            usable.add(&pod.template.held().requests);
            if pod.gets_scheduled_replacement() {
                demand.add(&state.index.replacement(*pod).asked.requests);
            }
        }
        Self {
            node,
            pods,
            demand,
            usable,
            price: cycle.prices().of(&node),
        }
    }

    /// What freeing the node gains: its price or, with no prices, its size.
    pub fn value(&self, weights: &Weights) -> i64 {
        match self.price {
            Some(price) => price.0,
            None => weights.worth(&self.node.allocatable),
        }
    }

    /// It rises with the price of the node's room. With no prices it is the same for all.
    fn dearness(&self, weights: &Weights) -> i64 {
        let Some(price) = self.price else { return 0 };
        let room = weights.worth(&self.usable).max(1);
        (price.0 as f64 / room as f64).log(PRICE_STEP).round() as i64
    }
}

/// What a node can still take below its targets.
pub(super) fn free_room(
    state: &ClusterState<'_>,
    node: NodeRef<'_>,
    targets: &Thresholds,
) -> Resources {
    let mut room = node.allocatable.clone();
    for (name, target) in targets {
        *room.slot(name) = (node.allocatable(name) as f64 * target / 100.0) as i64;
    }
    room.subtract(&state.loads(Moment::Later)[node.index()].requests);
    room.clamp_at_zero();
    room
}

/// What can pin a node, whatever its pods.
struct NodeRules<'r, 'a> {
    args: &'r Consolidate,
    karpenter: Karpenter<'a>,
    pending: PendingPods<'a>,
    follows_a_batch: bool,
}

impl<'a> NodeRules<'_, 'a> {
    fn pin(&self, cycle: &Cycle<'a>, node: NodeRef<'a>) -> Option<Pin<'a>> {
        let prices = cycle.prices();
        let is_young = node.created.is_some_and(|created| {
            cycle.since(created).unwrap_or_default() < self.args.min_node_age.0
        });
        if node.is_being_drained() {
            Some(Pin::Draining)
        } else if self.karpenter.replaces(node) {
            Some(Pin::Drifted)
        } else if node.cordoned {
            Some(Pin::Cordoned)
        } else if node.is_control_plane() {
            Some(Pin::ControlPlane)
        } else if !cycle.may_empty(node) {
            Some(Pin::MustBeKept)
        } else if self.karpenter.keeps(node) {
            Some(Pin::PoolKeepsIt)
        } else if prices.are_given() && prices.of(&node).is_none_or(|price| price.is_zero()) {
            Some(Pin::SavesNothing)
        } else if let Some(pod) = self.pending.wanting(node) {
            Some(Pin::WantedBy(pod))
        } else if let Some(pod) = self.expected_pod(cycle.state(), node) {
            Some(Pin::Expects(pod))
        } else if is_young {
            Some(Pin::Young)
        } else if has_current_mark(cycle, node) {
            Some(Pin::Marked)
        } else if self.follows_a_batch && self.is_nearly_full(cycle.state(), node) {
            Some(Pin::JustFilled)
        } else {
            None
        }
    }

    fn expected_pod(&self, state: &ClusterState<'a>, node: NodeRef<'a>) -> Option<PodRef<'a>> {
        let mut arrivals = state.arrivals(node).iter().copied();
        arrivals.find(|pod| !pod.is_owned_by("DaemonSet") && !self.pending.is_hopeless(*pod))
    }

    fn is_nearly_full(&self, state: &ClusterState<'a>, node: NodeRef<'a>) -> bool {
        let requested = &state.loads(Moment::Later)[node.index()].requests;
        let room = free_room(state, node, &self.args.target_thresholds);
        requested.names().any(|name| {
            let used = requested.get(name) as f64;
            used > 0.0 && used >= NEARLY_FULL * (used + room.get(name) as f64)
        })
    }
}

/// The first pod that may not go. The pods are counted against the limits one after another, so a
/// node with more pods than `maxNoOfPodsToEvictPerNode` is pinned too.
fn pinning_pod<'a>(
    cycle: &mut Cycle<'a>,
    args: &Consolidate,
    pods: &[PodRef<'a>],
) -> Option<Pin<'a>> {
    let namespaces = &args.evictable_namespaces;
    if let Some(pod) = pods.iter().find(|pod| !namespaces.admits(pod.namespace())) {
        return Some(Pin::ExcludedNamespace(*pod));
    }
    let (pod, why) = cycle.trial().reserve_evictions(pods).err()?;
    Some(Pin::Pod(pod, why))
}

fn is_kept_empty(node: NodeRef<'_>) -> bool {
    let mark = node.mark().and_then(Result::ok);
    mark.is_some_and(|mark| matches!(mark.change.state, NodeState::Empty { .. }))
}

/// It was emptied, and has taken a pod since. Filling it again would undo those moves.
fn is_resting(cycle: &Cycle<'_>, node: NodeRef<'_>) -> bool {
    let mark = node.mark().and_then(Result::ok);
    mark.is_some_and(|mark| mark.change.state == NodeState::Resting && cycle.now() < mark.expires())
}

/// A mark that cannot be read counts, because the queue cannot taint such a node.
fn has_current_mark(cycle: &Cycle<'_>, node: NodeRef<'_>) -> bool {
    match node.mark() {
        Some(Ok(mark)) => cycle.since(mark.expires()).is_none(),
        Some(Err(_)) => true,
        None => false,
    }
}
