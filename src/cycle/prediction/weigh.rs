//! Adds up the chances of the destinations at which a move would not help.

use std::cell::{LazyCell, OnceCell};

use foldhash::HashSet;

use super::{
    Forecast, Goals, Judge, Mover, Place, Simulation,
    goals::{NEEDED_CHANCE, Opinion},
    second_move::second_moves,
};
use crate::{
    cluster::{NodeRef, PodRef, marks::Destinations},
    cycle::{EnabledStrategy, KeepReason, Method, context::Context},
    placement::{
        ClusterState, Extent, Glimpses, Misfit, Moment, PlacementOdds, PodFilter, Presence,
        Standing, Suitability, breaks_own_rule,
    },
};

/// Below this many nodes, the whole odds cost little more than a glimpse.
const GLIMPSE_FROM_NODES: usize = 1000;

/// From this minor version, the scheduler breaks a tie by the order of its list.
const ORDERED_TIES_SINCE: u32 = 35;

/// A move to predict.
#[derive(Clone, Copy)]
pub(in crate::cycle) struct MoveRequest<'a> {
    pub strategy: &'a EnabledStrategy,
    pub pod: PodRef<'a>,
    pub from: NodeRef<'a>,
    pub method: Method,
    pub may_steer: bool,
    /// No other destination will do.
    pub pinned_to: Option<NodeRef<'a>>,
    /// Its node is being drained.
    pub is_drained: bool,
    /// A processor that the workload has never run on will do.
    pub may_try_processor: bool,
}

/// One move, and what judges it.
pub(in crate::cycle) struct Scales<'s, 'a> {
    pub request: MoveRequest<'a>,
    pub goals: &'s Goals<'a>,
    pub context: &'s Context<'a>,
}

/// A move is too likely not to help.
pub(super) struct Failure<'a> {
    /// The likeliest way in which it would not.
    pub reason: KeepReason,
    /// The destinations that were found not to help.
    pub bad_nodes: Vec<NodeRef<'a>>,
}

/// The chance of each way in which a move can fail.
#[derive(Default)]
struct Risks<'a> {
    by_reason: Vec<(KeepReason, f64)>,
    nodes: Vec<NodeRef<'a>>,
}

impl<'a> Risks<'a> {
    fn add(&mut self, node: NodeRef<'a>, reason: KeepReason, chance: f64) {
        self.nodes.push(node);
        match self
            .by_reason
            .iter_mut()
            .find(|(known, _)| *known == reason)
        {
            Some((_, sum)) => *sum += chance,
            None => self.by_reason.push((reason, chance)),
        }
    }

    fn total(&self) -> f64 {
        self.by_reason.iter().map(|(_, chance)| chance).sum()
    }

    fn into_failure(self) -> Failure<'a> {
        let likeliest = self.by_reason.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        Failure {
            reason: likeliest.map_or(KeepReason::NoBetter, |(reason, _)| *reason),
            bad_nodes: self.nodes,
        }
    }
}

/// What a move comes to if it ends on some node.
#[derive(Clone, Copy, PartialEq)]
enum Rating {
    Helps,
    Fails(KeepReason),
    /// Another strategy objects, but the pod must leave its node. A second prediction settles it.
    Disputed,
}

/// Rates the destinations of one move in one state.
struct Rater<'m, 'a> {
    scales: &'m Scales<'m, 'a>,
    mover: &'m Mover<'m, 'a>,
    own: Option<Judge<'m, 'a>>,
    others: OnceCell<Vec<Opinion<'m, 'a>>>,
    suitability: Suitability<'a>,
    rules: OnceCell<Vec<Standing>>,
}

impl<'m, 'a> Rater<'m, 'a> {
    fn new(scales: &'m Scales<'m, 'a>, mover: &'m Mover<'m, 'a>) -> Self {
        Self {
            scales,
            mover,
            own: scales.goals.judge(scales.request.strategy, mover),
            others: OnceCell::new(),
            suitability: Suitability::new(&mover.state.index, scales.request.pod),
            rules: OnceCell::new(),
        }
    }

    /// Whether the hard rules that hold now still would, once the pod has gone and its
    /// replacement runs on this node.
    fn keeps_hard_rules(&self, node: NodeRef<'a>) -> bool {
        let MoveRequest {
            pod,
            method,
            is_drained,
            ..
        } = self.scales.request;
        // The scheduler still counts a released pod, so it may pick a zone that needs that pod.
        if method == Method::Surge && self.mover.fit().broken_rule(node).is_some() {
            return false;
        }
        let state = self.mover.state;
        let rules = self.rules.get_or_init(|| {
            let mut rules = Vec::new();
            if !is_drained {
                rules.push(Standing::hard_spreads(state, pod));
                if !breaks_own_rule(state, pod) {
                    rules.push(Standing::followers(state, pod));
                }
            }
            rules
        });
        rules.iter().all(|rule| rule.holds_on(node))
    }

    fn rate(&self, node: NodeRef<'a>) -> Rating {
        let Scales {
            request,
            goals,
            context,
        } = self.scales;
        let mover = self.mover;
        let state = mover.state;
        if node == request.from {
            return Rating::Fails(KeepReason::ComesBack);
        }
        match self
            .own
            .as_ref()
            .map_or(Place::NoBetter, |judge| judge(node))
        {
            Place::Unwanted => return Rating::Fails(KeepReason::EvictedAgain),
            Place::NoBetter if mover.loses_redundancy_on(node) => {
                return Rating::Fails(KeepReason::LosesRedundancy);
            }
            Place::NoBetter => return Rating::Fails(KeepReason::NoBetter),
            Place::Better => {}
        }
        if request.pinned_to.is_some_and(|wanted| wanted != node) {
            return Rating::Fails(KeepReason::NoBetter);
        }
        let can_stay = LazyCell::new(|| mover.fit().admits(request.from));
        if state.closed_nodes().contains(node) || (node.is_due_for_removal() && *can_stay) {
            return Rating::Fails(KeepReason::DestinationClosed);
        }
        let is_awaited = state.has_any(Presence::Expected) || state.has_nominee(node);
        if is_awaited && !mover.fit().admits(node) {
            return Rating::Fails(KeepReason::RoomPromised);
        }
        match self.suitability.misfit(node) {
            Some(Misfit::Processor) if request.may_try_processor => {}
            Some(misfit) => return Rating::Fails(KeepReason::Unsuitable(misfit)),
            None => {}
        }
        if !self.keeps_hard_rules(node) {
            return Rating::Fails(KeepReason::BreaksRule);
        }

        let others = self
            .others
            .get_or_init(|| goals.opinions(context, mover, Some(request.strategy)));
        if !others.iter().any(|opinion| opinion.objects(mover, node)) {
            Rating::Helps
        } else if *can_stay {
            Rating::Fails(KeepReason::EvictedAgain)
        } else {
            Rating::Disputed
        }
    }
}

impl<'a> Scales<'_, 'a> {
    /// On a large cluster most moves that fail can be seen to in a glimpse. Steering needs every
    /// bad node, so it takes none.
    pub(super) fn weigh(
        &self,
        simulation: &mut Simulation<'a>,
    ) -> Result<Forecast<'a>, Failure<'a>> {
        let scheduler = simulation.state().index.scheduler;
        let takes_glimpse = self.context.snapshot.nodes().len() >= GLIMPSE_FROM_NODES
            && !self.request.may_steer
            && scheduler.knows(&self.request.pod);
        if !takes_glimpse {
            return self.weigh_to(Extent::Whole, simulation);
        }
        let result = self.weigh_after_glimpses(simulation);
        simulation.glimpses.record(result.is_ok());
        result
    }

    fn weigh_after_glimpses(
        &self,
        simulation: &mut Simulation<'a>,
    ) -> Result<Forecast<'a>, Failure<'a>> {
        for extent in simulation.glimpses.extents() {
            self.weigh_to(extent, simulation)?;
        }
        let whole = self.weigh_to(Extent::Whole, simulation);
        if let Err(failure) = &whole {
            let filter = PodFilter::new(simulation.state(), self.request.pod, Moment::Now);
            simulation.glimpses = Glimpses::after_failure(&filter, &failure.bad_nodes);
        }
        whole
    }

    fn weigh_to(
        &self,
        extent: Extent,
        simulation: &mut Simulation<'a>,
    ) -> Result<Forecast<'a>, Failure<'a>> {
        let pod = self.request.pod;
        let has_scores = simulation.state().index.scheduler.knows(&pod);
        let grace = simulation.grace_of(&pod);
        let outranked = simulation.outranked_by(&pod);
        let states = simulation.states_mut();
        let weight = 1.0 / states.len() as f64;
        let mut risks = Risks::default();
        let mut placements = Vec::new();
        for state in states {
            let before = state.checkpoint();
            for (nominated, node) in &outranked {
                state.withdraw(*nominated, *node);
            }
            let mut placement = match self.request.method {
                Method::Evict => PlacementOdds::evicted_to(extent, state, pod, grace),
                Method::Surge => PlacementOdds::surged(extent, state, pod),
            };
            state.rollback(before);
            // If the replacement fits nowhere in even one state, the pod stays: it could be left Pending.
            if placement.odds.is_empty() {
                return Err(Failure {
                    reason: KeepReason::FitsNowhere,
                    bad_nodes: Vec::new(),
                });
            }
            let ratings = self.rate_all(state, &placement.odds);
            let can_help = ratings.contains(&Rating::Helps);
            // For an unknown scheduler, it is enough that a better node passes the filters.
            for (rating, (node, chance)) in ratings.iter().zip(&placement.odds) {
                if let Rating::Fails(reason) = rating
                    && (has_scores || !can_help || self.would_do_harm(*reason))
                {
                    risks.add(*node, *reason, chance * weight);
                }
            }
            let mut reasons = risks.by_reason.iter();
            if risks.total() > self.accepted_risk() + 1e-9
                || reasons.any(|(reason, _)| self.would_do_harm(*reason))
            {
                return Err(risks.into_failure());
            }
            if placements.is_empty() && can_help {
                // Strategies and plans see the first state, so there the move goes as intended.
                let rated = placement.odds.into_iter().zip(ratings);
                let helping = rated.filter(|(_, rating)| *rating == Rating::Helps);
                placement.odds = helping.map(|(odds, _)| odds).collect();
            }
            placements.push(placement);
        }
        let chance = has_scores.then(|| 1.0 - risks.total());
        Ok(Forecast::new(placements, chance))
    }

    /// No chance of this is accepted. A surge that lands badly is undone, but an evicted pod
    /// would be down for good.
    fn would_do_harm(&self, reason: KeepReason) -> bool {
        self.request.method == Method::Evict && matches!(reason, KeepReason::Unsuitable(_))
    }

    /// Where ties are not random, one bad node among a hundred that tie may win every time.
    fn accepted_risk(&self) -> f64 {
        if self.context.snapshot.minor >= Some(ORDERED_TIES_SINCE) {
            0.0
        } else {
            1.0 - NEEDED_CHANCE
        }
    }

    /// Rates each destination, and settles the disputed ones.
    fn rate_all(
        &self,
        state: &mut ClusterState<'a>,
        destinations: &[(NodeRef<'a>, f64)],
    ) -> Vec<Rating> {
        let mut ratings = Vec::with_capacity(destinations.len());
        let mut disputed = Vec::new();
        {
            let mover = self.mover(state);
            let rater = Rater::new(self, &mover);
            for &(node, chance) in destinations {
                let rating = rater.rate(node);
                if rating == Rating::Disputed {
                    disputed.push((node, chance));
                }
                ratings.push(rating);
            }
        }
        if disputed.is_empty() {
            return ratings;
        }
        let blocked = self.evicted_again_from(state, &disputed);
        for (rating, (node, _)) in ratings.iter_mut().zip(destinations) {
            if blocked.contains(&node.id) {
                *rating = Rating::Fails(KeepReason::EvictedAgain);
            } else if *rating == Rating::Disputed {
                *rating = Rating::Helps;
            }
        }
        ratings
    }

    /// The ids of the disputed nodes from which another strategy would really move the pod on.
    fn evicted_again_from(
        &self,
        state: &mut ClusterState<'a>,
        disputed: &[(NodeRef<'a>, f64)],
    ) -> HashSet<u32> {
        let second_moves = second_moves(state, self.request.pod, disputed);
        let mover = self.mover(state);
        let mut blocked = HashSet::default();
        for opinion in self
            .goals
            .opinions(self.context, &mover, Some(self.request.strategy))
        {
            for second in second_moves
                .iter()
                .filter(|second| opinion.would_move(&second.odds))
            {
                let unwanted = second
                    .from
                    .iter()
                    .filter(|node| opinion.objects(&mover, **node));
                blocked.extend(unwanted.map(|node| node.id));
            }
        }
        blocked
    }

    /// Whether the pod fits on any node at which the move may help.
    pub(super) fn has_good_destination(&self, state: &ClusterState<'a>) -> bool {
        let mover = self.mover(state);
        let rater = Rater::new(self, &mover);
        let mut options = mover.options();
        options.any(|node| !matches!(rater.rate(node), Rating::Fails(_)))
    }

    /// Every node on which the replacement would count as well placed, likely or not.
    pub fn good_destinations(
        &self,
        state: &ClusterState<'a>,
        forecast: &Forecast<'a>,
    ) -> Destinations {
        if !forecast.is_placed() {
            return Destinations::None;
        }
        let mover = self.mover(state);
        let rater = Rater::new(self, &mover);
        let likely: HashSet<_> = forecast.destinations().map(|node| node.id).collect();
        let is_bad = |node: &NodeRef<'a>| match rater.rate(*node) {
            // The forecast has such a node only if a drain is trying another processor.
            Rating::Fails(KeepReason::Unsuitable(Misfit::Processor)) => !likely.contains(&node.id),
            rating => matches!(rating, Rating::Fails(_)),
        };
        let (bad, mut good): (Vec<_>, Vec<_>) = self.context.snapshot.nodes().partition(is_bad);
        let names =
            |nodes: &[NodeRef<'_>]| nodes.iter().map(|node| node.name().to_owned()).collect();
        let most = Destinations::MOST_IN_A_MARK;
        if good.len() > most && bad.len() <= most {
            return Destinations::AllBut(names(&bad));
        }
        // A mark may cut the list, so the nodes that the scheduler may choose come first.
        good.sort_by_key(|node| !likely.contains(&node.id));
        Destinations::Only(names(&good))
    }

    fn mover<'m>(&self, state: &'m ClusterState<'a>) -> Mover<'m, 'a> {
        Mover::new(state, self.request.pod, self.request.from)
    }
}
