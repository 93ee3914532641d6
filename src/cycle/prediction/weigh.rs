//! Adds up the chances of the destinations at which a move would not help.

use std::cell::Cell;

use foldhash::HashSet;

use super::{
    Forecast, Mover, Scales, Simulation,
    goals::NEEDED_CHANCE,
    rater::{Rater, Rating},
    second_move::{SLIGHT_CHANCE, second_moves},
};
use crate::{
    cluster::{Millis, NodeRef, PodRef, marks::Destinations},
    cycle::{KeepReason, Method},
    placement::{ClusterState, Cutoff, Misfit, PlacementOdds},
};

/// Below this many nodes, rating every destination costs little, and gives the likeliest reason.
const CUT_SHORT_FROM_NODES: usize = 1000;

/// From this minor version, the scheduler breaks a tie by the order of its list.
const ORDERED_TIES_SINCE: u32 = 35;

/// A move is too likely not to help.
pub(super) struct Failure<'a> {
    /// The likeliest way in which it would not, among the destinations that were rated.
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
        let states = simulation.states_mut();
        let weight = 1.0 / states.len() as f64;
        let may_cut_short = has_scores && states.len() == 1 && self.may_cut_short();
        let mut risks = Risks::default();
        let mut placements = Vec::new();
        for state in states {
            let mut placement = self.odds(state, grace, &outranked, may_cut_short)?;
            // If the replacement fits nowhere in even one state, the pod stays: it could be left Pending.
            if placement.odds.is_empty() {
                return Err(Failure {
                    reason: KeepReason::FitsNowhere,
                    bad_nodes: Vec::new(),
                });
            }
            let ratings = self.rate(state, &placement.odds, may_cut_short);
            let can_help = ratings.contains(&Some(Rating::Helps));
            // For an unknown scheduler, it is enough that a better node passes the filters.
            for (rating, (node, chance)) in ratings.iter().zip(&placement.odds) {
                if let Some(Rating::Fails(reason)) = rating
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
                let helping = rated.filter(|(_, rating)| *rating == Some(Rating::Helps));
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
        self.context.snapshot.nodes().len() >= CUT_SHORT_FROM_NODES
            && !self.request.may_steer
            && !self.request.is_drained
    }

    /// The scheduler ignores the `outranked` pods. If it `may_cut_short`, it fails as soon as a
    /// part of the odds has too much risk.
    fn odds(
        &self,
        state: &mut ClusterState<'a>,
        grace: Millis,
        outranked: &[(PodRef<'a>, NodeRef<'a>)],
        may_cut_short: bool,
    ) -> Result<PlacementOdds<'a>, Failure<'a>> {
        let before = state.checkpoint();
        for (nominated, node) in outranked {
            state.withdraw(*nominated, *node);
        }
        let failure = Cell::new(None);
        let is_enough = |part: &[(NodeRef<'a>, f64)]| {
            let found = self.sure_failure(state, part);
            let is_found = found.is_some();
            failure.set(found);
            is_found
        };
        let cutoff: Option<Cutoff<'_, 'a>> =
            (may_cut_short && outranked.is_empty()).then_some(&is_enough);
        let pod = self.request.pod;
        let placement = match self.request.method {
            Method::Evict => PlacementOdds::evicted_until(cutoff, state, pod, grace),
            Method::Surge => PlacementOdds::surged(cutoff, state, pod),
        };
        state.rollback(before);
        failure.take().map_or(Ok(placement), Err)
    }

    /// The failure that a part of the odds shows. It counts no dispute, since only the whole odds
    /// can settle one.
    fn sure_failure(
        &self,
        state: &ClusterState<'a>,
        part: &[(NodeRef<'a>, f64)],
    ) -> Option<Failure<'a>> {
        let mover = self.mover(state);
        let rater = Rater::new(self, &mover);
        let mut risks = Risks::default();
        for at in likeliest_first(part) {
            let (node, chance) = part[at];
            if let Rating::Fails(reason) = rater.rate(node) {
                risks.add(node, reason, chance);
                if self.is_too_risky(risks.total()) {
                    return Some(risks.into_failure());
                }
            }
        }
        None
    }

    /// A rating of each destination, with the disputes settled. If it `may_cut_short`, it stops
    /// once the move is too risky, whatever the rest would come to.
    fn rate(
        &self,
        state: &mut ClusterState<'a>,
        odds: &[(NodeRef<'a>, f64)],
        may_cut_short: bool,
    ) -> Vec<Option<Rating>> {
        let is_decided = |risk| may_cut_short && self.is_too_risky(risk);
        let mut ratings = vec![None; odds.len()];
        let mut risk = 0.0;
        let mut unrated = likeliest_first(odds).peekable();
        let mut unlikely_disputes = Vec::new();
        while !is_decided(risk) && unrated.peek().is_some() {
            let mut likely_disputes = Vec::new();
            {
                let mover = self.mover(state);
                let rater = Rater::new(self, &mover);
                let mut in_dispute = 0.0;
                while !is_decided(risk + in_dispute)
                    && let Some(at) = unrated.next()
                {
                    let (node, chance) = odds[at];
                    let rating = rater.rate(node);
                    ratings[at] = Some(rating);
                    match rating {
                        Rating::Helps => {}
                        Rating::Fails(_) => risk += chance,
                        Rating::Disputed if chance < SLIGHT_CHANCE => unlikely_disputes.push(at),
                        Rating::Disputed => {
                            likely_disputes.push(at);
                            in_dispute += chance;
                        }
                    }
                }
            }
            // A likely node has a second prediction of its own.
            for at in likely_disputes {
                if !is_decided(risk) {
                    risk += self.settle(state, odds, &mut ratings, &[at]);
                }
            }
        }
        // The unlikely ones share theirs.
        if !is_decided(risk) && !unlikely_disputes.is_empty() {
            unlikely_disputes.sort_unstable();
            self.settle(state, odds, &mut ratings, &unlikely_disputes);
        }
        ratings
    }

    /// Settles the disputes over the destinations at some positions. Returns the added risk.
    fn settle(
        &self,
        state: &mut ClusterState<'a>,
        odds: &[(NodeRef<'a>, f64)],
        ratings: &mut [Option<Rating>],
        positions: &[usize],
    ) -> f64 {
        let disputed = Vec::from_iter(positions.iter().map(|at| odds[*at]));
        let blocked = self.evicted_again_from(state, &disputed);
        let mut risk = 0.0;
        for (at, (node, chance)) in positions.iter().zip(disputed) {
            if blocked.contains(&node.id) {
                ratings[*at] = Some(Rating::Fails(KeepReason::EvictedAgain));
                risk += chance;
            } else {
                ratings[*at] = Some(Rating::Helps);
            }
        }
        risk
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

/// The positions in some odds. Neighbours mostly have the same chance, so runs of them are sorted.
fn likeliest_first(odds: &[(NodeRef<'_>, f64)]) -> impl Iterator<Item = usize> {
    let mut runs = Vec::with_capacity(odds.len());
    let mut start = 0;
    for run in odds.chunk_by(|a, b| a.1 == b.1) {
        runs.push((run[0].1, start..start + run.len()));
        start += run.len();
    }
    runs.sort_by(|a, b| b.0.total_cmp(&a.0));
    runs.into_iter().flat_map(|(_, positions)| positions)
}
