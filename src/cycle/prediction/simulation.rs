//! The ways in which the cycle's earlier moves may have turned out.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::{
    cluster::{Millis, NodeRef, Pod, PodRef},
    placement::{
        Assignment, Checkpoint, ClusterState, PlacementOdds, PodFilter, Presence,
        queue::{alike, pending_pods, work_through},
    },
};

/// A small cluster gets up to this many states, as long as their nodes add up to `NODE_ALLOWANCE`.
const MOST_STATES: usize = 16;
const NODE_ALLOWANCE: usize = 1600;

/// The scheduler breaks ties at random, and a later move can depend on how it did. So each
/// destination is drawn anew in each of several states, and a move must help in nearly all of
/// them. Strategies see the first state.
pub(in crate::cycle) struct Simulation<'a> {
    /// There is only one until the first tie.
    states: Vec<ClusterState<'a>>,
    /// Awaited pods that fit nowhere, those that are alike in one queue.
    unplaced: Vec<Vec<PodRef<'a>>>,
    /// Those that have left their queue since, each with its queue.
    placed_later: Vec<(usize, PodRef<'a>)>,

    /// The Pending pods that are assumed onto the nodes that they are nominated for.
    nominated: Vec<(PodRef<'a>, NodeRef<'a>)>,
    /// Seeds the next draw, so that the same input gives the same decisions.
    draws: u64,
    /// The policy's `gracePeriodSeconds`.
    grace_period: Option<Millis>,
}

#[derive(Clone, Copy)]
pub(in crate::cycle) struct SimulationCheckpoint {
    states: [Option<Checkpoint>; MOST_STATES],
    placed_later: usize,
    draws: u64,
}

/// Where a pod's replacement may land, in each state.
#[derive(Clone)]
pub(in crate::cycle) struct Forecast<'a> {
    placements: Vec<PlacementOdds<'a>>,
    /// That the move helps, if that was weighed.
    pub chance: Option<f64>,
    /// The nodes that must be soft-tainted for these odds to hold.
    pub steered_past: Vec<NodeRef<'a>>,
}

impl<'a> Forecast<'a> {
    pub(super) fn new(placements: Vec<PlacementOdds<'a>>, chance: Option<f64>) -> Self {
        Self {
            placements,
            chance,
            steered_past: Vec::new(),
        }
    }

    pub(super) fn steered_past(self, steered_past: Vec<NodeRef<'a>>) -> Self {
        Self {
            steered_past,
            ..self
        }
    }

    /// The nodes on which the replacement may land, in the first state.
    pub(super) fn destinations(&self) -> impl Iterator<Item = NodeRef<'a>> {
        let first = self.placements.first();
        first
            .into_iter()
            .flat_map(|placement| &placement.odds)
            .map(|(node, _)| *node)
    }

    /// Forgets the other nodes. Hundreds can tie, which adds up in a group of thousands of moves.
    pub fn narrow_to(&mut self, destination: NodeRef<'a>) {
        self.placements.truncate(1);
        for placement in &mut self.placements {
            placement.odds = vec![(destination, 1.0)];
        }
    }

    /// No replacement is expected on any node.
    pub fn unplaced() -> Self {
        Self::new(Vec::new(), None)
    }

    pub fn is_placed(&self) -> bool {
        !self.placements.is_empty()
    }
}

impl<'a> Simulation<'a> {
    pub fn new(state: ClusterState<'a>, grace_period_seconds: Option<i64>) -> Self {
        // The API server takes a negative grace period for one second.
        let to_millis = |seconds: i64| {
            if seconds < 0 {
                1000
            } else {
                seconds.saturating_mul(1000)
            }
        };
        Self {
            states: vec![state],
            unplaced: Vec::new(),
            placed_later: Vec::new(),

            nominated: Vec::new(),
            draws: 0,
            grace_period: grace_period_seconds.map(to_millis),
        }
    }

    pub fn state(&self) -> &ClusterState<'a> {
        &self.states[0]
    }

    pub(super) fn states_mut(&mut self) -> &mut [ClusterState<'a>] {
        &mut self.states
    }

    /// How long the pod may take to terminate once it is evicted.
    pub(super) fn grace_of(&self, pod: &Pod) -> Millis {
        self.grace_period.unwrap_or(pod.template.grace)
    }

    /// The nominated pods whose room the scheduler would give to this pod's replacement.
    pub(super) fn outranked_by(&self, pod: &Pod) -> Vec<(PodRef<'a>, NodeRef<'a>)> {
        let priority = |pod: &Pod| pod.priority().unwrap_or(0);
        let mut outranked = self.nominated.clone();
        outranked.retain(|(nominated, _)| priority(nominated) < priority(pod));
        outranked
    }

    pub fn checkpoint(&self) -> SimulationCheckpoint {
        SimulationCheckpoint {
            states: std::array::from_fn(|position| {
                self.states.get(position).map(ClusterState::checkpoint)
            }),
            placed_later: self.placed_later.len(),
            draws: self.draws,
        }
    }

    pub fn rollback(&mut self, checkpoint: SimulationCheckpoint) {
        let earlier = checkpoint.states.into_iter().flatten();
        self.states.truncate(earlier.clone().count());
        for (state, earlier) in self.states.iter_mut().zip(earlier) {
            state.rollback(earlier);
        }
        for (queue, pod) in self.placed_later.drain(checkpoint.placed_later..).rev() {
            self.unplaced[queue].push(pod);
        }
        self.draws = checkpoint.draws;
    }

    /// Where the pod's replacement would land, whether or not that helps.
    pub fn forecast(&self, pod: PodRef<'a>) -> Forecast<'a> {
        let is_pending = pod.node_name.is_none();
        if !pod.is_live() || !(is_pending || pod.gets_replacement()) {
            return Forecast::unplaced();
        }
        let grace = self.grace_of(&pod);
        let placements = self
            .states
            .iter()
            .map(|state| PlacementOdds::evicted(state, pod, grace));
        Forecast::new(placements.collect(), None)
    }

    /// The pod leaves, and its replacement takes room. Returns where, in the first state.
    pub fn evict(&mut self, pod: PodRef<'a>, forecast: &Forecast<'a>) -> Option<NodeRef<'a>> {
        let grace = self.grace_of(&pod);
        self.change(|state| state.evict(pod, grace));
        self.replace(pod, forecast)
    }

    /// The same for a pod that runs on beside its replacement for now.
    pub fn release(&mut self, pod: PodRef<'a>, forecast: &Forecast<'a>) -> Option<NodeRef<'a>> {
        self.change(|state| state.release(pod));
        self.replace(pod, forecast)
    }

    /// The same for a move that is over: the pod has gone, and its replacement runs.
    pub fn complete(&mut self, pod: PodRef<'a>, forecast: &Forecast<'a>) -> Option<NodeRef<'a>> {
        let grace = self.grace_of(&pod);
        if Presence::terminating_for(grace) == Presence::Stuck {
            self.change(|state| state.evict(pod, grace));
        } else {
            self.change(|state| state.remove_pod(pod));
        }
        let mut arrived = forecast.clone();
        for placement in &mut arrived.placements {
            placement.delayed = false;
        }
        self.replace(pod, &arrived)
    }

    /// A new pod like this one takes room on a node.
    pub fn assume_on(&mut self, pod: PodRef<'a>, node: NodeRef<'a>) {
        self.assume_everywhere(
            pod,
            Assignment {
                node,
                delayed: false,
            },
        );
    }

    /// Keeps room on a node for a replacement that does not exist yet. The scheduler knows nothing
    /// of that, so a move that could take the room is refused, or steered past it.
    pub fn promise_room(&mut self, pod: PodRef<'a>, node: NodeRef<'a>) {
        self.assume_everywhere(
            pod,
            Assignment {
                node,
                delayed: true,
            },
        );
    }

    /// Makes the same change in each state.
    pub fn change(&mut self, change: impl Fn(&mut ClusterState<'a>)) {
        for state in &mut self.states {
            change(state);
        }
    }

    fn replace(&mut self, pod: PodRef<'a>, forecast: &Forecast<'a>) -> Option<NodeRef<'a>> {
        let destination = self.assume(pod, forecast);
        if let Some(node) = pod.node() {
            self.offer_room(node);
        }
        destination
    }

    fn assume(&mut self, pod: PodRef<'a>, forecast: &Forecast<'a>) -> Option<NodeRef<'a>> {
        let first = forecast.placements.first()?;
        if self.states.len() == 1 && first.odds.len() > 1 {
            self.fork();
        }
        let points = self.draw_points();
        for (position, state) in self.states.iter_mut().enumerate() {
            let placement = forecast.placements.get(position).unwrap_or(first);
            if let Some(assignment) = placement.draw(points[position]) {
                state.assume(pod, assignment);
            }
        }
        Some(first.draw(points[0])?.node)
    }

    /// On a large cluster one tie matters less, and each state costs more.
    fn fork(&mut self) {
        let nodes = self.state().index.snapshot.nodes().len();
        for _ in 1..(NODE_ALLOWANCE / nodes).clamp(1, MOST_STATES) {
            self.states.push(self.state().fork());
        }
    }

    /// A point from 0 to 1 for each state. They are evenly spaced, so that each destination gets
    /// its share of the states.
    fn draw_points(&mut self) -> Vec<f64> {
        self.draws += 1;
        let mut random = StdRng::seed_from_u64(self.draws);
        let offset: f64 = random.random();
        let count = self.states.len();
        let mut points: Vec<_> = (0..count)
            .map(|step| (step as f64 + offset) / count as f64)
            .collect();
        points.shuffle(&mut random);
        points
    }

    /// Gives room to the pods that are on their way: Pending ones, and replacements that do not
    /// exist yet.
    pub fn assume_awaited_pods(&mut self) {
        let snapshot = self.state().index.snapshot;
        let mut awaited = Vec::new();
        for pod in pending_pods(snapshot) {
            match pod
                .nominated
                .as_deref()
                .and_then(|name| snapshot.node_named(name))
            {
                Some(node) => {
                    self.assume_on(pod, node);
                    self.nominated.push((pod, node));
                }
                None => awaited.push(pod),
            }
        }
        awaited.extend(snapshot.pods().filter(|pod| self.is_due_back(*pod)));
        self.unplaced = work_through(awaited, |pod| {
            self.assume(pod, &self.forecast(pod)).is_some()
        });
    }

    /// Whether an awaited pod like this one still fits nowhere.
    pub fn is_left_without_room(&self, pod: PodRef<'a>) -> bool {
        let mut examples = self.unplaced.iter().filter_map(|queue| queue.first());
        examples.any(|other| alike(*other) == alike(pod))
    }

    /// A StatefulSet makes the replacement only once the pod has gone.
    fn is_due_back(&self, pod: PodRef<'a>) -> bool {
        let is_recreated = pod.is_terminating() && pod.is_owned_by("StatefulSet");
        pod.is_live()
            && pod.node_name.is_some()
            && (is_recreated || (self.state().is_evicted(pod) && pod.gets_replacement()))
    }

    /// A pod that has been waiting for room gets it before a later replacement can.
    fn offer_room(&mut self, node: NodeRef<'a>) {
        for queue in 0..self.unplaced.len() {
            while let Some(pod) =
                self.unplaced[queue].pop_if(|pod| PodFilter::one_node(&self.states[0], *pod, node))
            {
                self.placed_later.push((queue, pod));
                self.assume_everywhere(
                    pod,
                    Assignment {
                        node,
                        delayed: true,
                    },
                );
            }
        }
    }

    fn assume_everywhere(&mut self, pod: PodRef<'a>, assignment: Assignment<'a>) {
        self.change(|state| state.assume(pod, assignment));
    }
}
