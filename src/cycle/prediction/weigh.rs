//! Adds up the chances of the destinations at which a move would not help.

use std::{cell::RefCell, rc::Rc};

use foldhash::{HashMap, HashMapExt, HashSet};

use super::{
    Forecast, Mover, Scales, Simulation,
    goals::NEEDED_CHANCE,
    rater::{Rater, Rating},
    second_move::{SLIGHT_CHANCE, second_moves},
};
use crate::{
    cluster::{Millis, NodeRef, PodRef, marks::Destinations},
    cycle::{KeepReason, Method},
    placement::{ClusterState, Cutoff, LastRisks, Misfit, PlacementOdds, is_partial},
};

/// Below this many nodes, the whole odds cost little, and give the very likeliest reason.
const CUTOFF_FROM_NODES: usize = 1000;

/// Less than 1, so that a part of the odds is likely to be enough if a dispute or two end well.
const DISPUTED_BADNESS: f64 = 0.8;

/// Room for the ratings of this many nodes is made at once.
const USUAL_TIES: usize = 100;

/// From this minor version, the scheduler breaks a tie by the order of its list.
const ORDERED_TIES_SINCE: u32 = 35;

/// A move is too likely not to help.
pub(super) struct Failure<'a> {
    /// The likeliest way in which it would not, in the part of the odds that was worked out.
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

impl<'a> Scales<'_, 'a> {
    /// The forecast, if the chance that the move helps is high enough.
    pub(super) fn weigh(
        &self,
        simulation: &mut Simulation<'a>,
    ) -> Result<Forecast<'a>, Failure<'a>> {
        let pod = self.request.pod;
        let has_scores = simulation.state().index.scheduler.knows(&pod);
        let grace = simulation.grace_of(&pod);
        let outranked = simulation.outranked_by(&pod);
        let last_risks = Rc::clone(&simulation.last_risks);
        let states = simulation.states_mut();
        let weight = 1.0 / states.len() as f64;
        let may_cut_short =
            has_scores && states.len() == 1 && outranked.is_empty() && self.may_cut_short();
        let mut risks = Risks::default();
        let mut placements = Vec::new();
        for state in states {
            let quick = may_cut_short.then(|| self.rate_quickly(state, grace, &last_risks));
            let (mut placement, ratings) = match quick.flatten() {
                Some(rated) => rated,
                None => self.rate_whole(state, grace, &outranked),
            };
            // If the replacement fits nowhere in even one state, the pod stays: it could be left Pending.
            if placement.odds.is_empty() {
                return Err(Failure {
                    reason: KeepReason::FitsNowhere,
                    bad_nodes: Vec::new(),
                });
            }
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
            if self.is_too_risky(risks.total())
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

    fn is_too_risky(&self, risk: f64) -> bool {
        risk > self.accepted_risk() + 1e-9
    }

    /// Where ties are not random, one bad node among a hundred that tie may win every time.
    fn accepted_risk(&self) -> f64 {
        if self.context.snapshot.minor >= Some(ORDERED_TIES_SINCE) {
            0.0
        } else {
            1.0 - NEEDED_CHANCE
        }
    }

    /// Steering needs every bad node, and a drain acts on the reason.
    fn may_cut_short(&self) -> bool {
        self.context.snapshot.nodes().len() >= CUTOFF_FROM_NODES
            && !self.request.may_steer
            && !self.request.is_drained
    }

    fn odds(
        &self,
        cutoff: Option<&Cutoff<'_, 'a>>,
        state: &ClusterState<'a>,
        grace: Millis,
    ) -> PlacementOdds<'a> {
        let pod = self.request.pod;
        match self.request.method {
            Method::Evict => PlacementOdds::evicted_until(cutoff, state, pod, grace),
            Method::Surge => PlacementOdds::surged(cutoff, state, pod),
        }
    }

    /// The odds, and a rating of each destination. The scheduler ignores the `outranked` pods.
    fn rate_whole(
        &self,
        state: &mut ClusterState<'a>,
        grace: Millis,
        outranked: &[(PodRef<'a>, NodeRef<'a>)],
    ) -> (PlacementOdds<'a>, Vec<Rating>) {
        let before = state.checkpoint();
        for (nominated, node) in outranked {
            state.withdraw(*nominated, *node);
        }
        let placement = self.odds(None, state, grace);
        state.rollback(before);
        let mut ratings: Vec<_> = {
            let mover = self.mover(state);
            let rater = Rater::new(self, &mover);
            placement
                .odds
                .iter()
                .map(|(node, _)| rater.rate(*node))
                .collect()
        };
        let disputed = Vec::from_iter(disputes(&ratings));
        self.settle(state, &placement.odds, &mut ratings, &disputed);
        (placement, ratings)
    }

    /// The same, or a part of it that has too much risk. `None` if a part was not enough after all.
    fn rate_quickly(
        &self,
        state: &mut ClusterState<'a>,
        grace: Millis,
        last_risks: &LastRisks,
    ) -> Option<(PlacementOdds<'a>, Vec<Rating>)> {
        let (placement, mut ratings) = self.rate_until_too_risky(state, grace, last_risks);
        let is_partial = is_partial(&placement.odds);
        let fails = |ratings: &[Rating]| self.is_too_risky(sure_risk(&placement.odds, ratings));
        let chance = |at: &usize| placement.odds[*at].1;
        let (mut likely, unlikely): (Vec<_>, Vec<_>) =
            disputes(&ratings).partition(|at| chance(at) >= SLIGHT_CHANCE);
        likely.sort_by(|a, b| chance(a).total_cmp(&chance(b)));
        while !fails(&ratings)
            && let Some(likeliest) = likely.pop()
        {
            self.settle(state, &placement.odds, &mut ratings, &[likeliest]);
        }
        // Unlikely nodes share a second prediction, which takes the whole odds to choose.
        if !is_partial && !fails(&ratings) {
            self.settle(state, &placement.odds, &mut ratings, &unlikely);
        }
        (!is_partial || fails(&ratings)).then_some((placement, ratings))
    }

    /// Stops once a part of the odds seems to have too much risk, and settles no dispute.
    fn rate_until_too_risky(
        &self,
        state: &ClusterState<'a>,
        grace: Millis,
        last_risks: &LastRisks,
    ) -> (PlacementOdds<'a>, Vec<Rating>) {
        let mover = self.mover(state);
        let rater = Rater::new(self, &mover);
        let known = RefCell::new(HashMap::with_capacity(USUAL_TIES));
        let rate = |node: NodeRef<'a>| {
            *known
                .borrow_mut()
                .entry(node.id)
                .or_insert_with(|| rater.rate(node))
        };
        let cutoff = Cutoff {
            badness: &|node| match rate(node) {
                Rating::Fails(_) => 1.0,
                Rating::Disputed => DISPUTED_BADNESS,
                Rating::Helps => 0.0,
            },
            accepted_risk: self.accepted_risk(),
            last_risks,
        };
        let placement = self.odds(Some(&cutoff), state, grace);
        let ratings = placement.odds.iter().map(|(node, _)| rate(*node)).collect();
        (placement, ratings)
    }

    /// Settles the disputes over the destinations at some positions.
    fn settle(
        &self,
        state: &mut ClusterState<'a>,
        destinations: &[(NodeRef<'a>, f64)],
        ratings: &mut [Rating],
        positions: &[usize],
    ) {
        if positions.is_empty() {
            return;
        }
        let disputed = Vec::from_iter(positions.iter().map(|at| destinations[*at]));
        let blocked = self.evicted_again_from(state, &disputed);
        for (at, (node, _)) in positions.iter().zip(disputed) {
            ratings[*at] = if blocked.contains(&node.id) {
                Rating::Fails(KeepReason::EvictedAgain)
            } else {
                Rating::Helps
            };
        }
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
            for second in &second_moves {
                let unwanted = second
                    .from
                    .iter()
                    .filter(|node| opinion.objects(&mover, **node));
                let ids = Vec::from_iter(unwanted.map(|node| node.id));
                if !ids.is_empty() && opinion.would_move(&second.odds) {
                    blocked.extend(ids);
                }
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

/// The chance of the destinations that fail whatever comes of the disputes.
fn sure_risk(odds: &[(NodeRef<'_>, f64)], ratings: &[Rating]) -> f64 {
    let failing = odds
        .iter()
        .zip(ratings)
        .filter(|(_, rating)| matches!(rating, Rating::Fails(_)));
    failing.map(|((_, chance), _)| chance).sum()
}

/// The positions of the disputed ratings.
fn disputes(ratings: &[Rating]) -> impl Iterator<Item = usize> {
    (0..ratings.len()).filter(|at| ratings[*at] == Rating::Disputed)
}
