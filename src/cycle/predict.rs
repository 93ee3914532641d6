//! Will a move help? Weighs the odds of each landing against the goals of every strategy.

use std::cell::OnceCell;

use foldhash::HashSet;
use rand::{SeedableRng, rngs::StdRng};

use super::{Judge, Mover, Place, Why};
use crate::{
    cluster::{NodeRef, PodRef},
    placement::{Landing, NodeSet, Outlook, View},
};

/// A pod goes if its move helps with at least this chance.
const NEEDED_CHANCE: f64 = 0.9;

/// The ways in which the cycle's earlier landings may have turned out.
///
/// The scheduler breaks ties at random, and a later move can depend on how it did. So each landing
/// is drawn anew in each of several worlds, and a move must help in nearly all of them. Strategies
/// see the first world. On a large cluster one landing matters less, and there are fewer worlds.
#[derive(Clone)]
pub(super) struct Worlds<'a> {
    first: View<'a>,
    /// Empty until some landing is in doubt.
    others: Vec<View<'a>>,
    /// Seeds the next draw, so that the same input gives the same decisions.
    draws: u64,
    /// Evictions have no grace period.
    at_once: bool,
}

/// A pod's outlook in each world.
pub(super) struct Forecast<'a> {
    outlooks: Vec<Outlook<'a>>,
    pub chance: Option<f64>,
}

impl Forecast<'_> {
    pub fn unplaced() -> Self {
        Self { outlooks: Vec::new(), chance: None }
    }

    pub fn is_placed(&self) -> bool {
        !self.outlooks.is_empty()
    }
}

/// One strategy's opinion of the places for one pod.
pub(super) struct Opinion<'m, 'a> {
    judge: Judge<'m, 'a>,
    /// The nodes that the strategy works on.
    scope: &'m NodeSet,
    has_refuge: OnceCell<bool>,
}

impl<'m, 'a> Opinion<'m, 'a> {
    pub fn new(judge: Judge<'m, 'a>, scope: &'m NodeSet) -> Self {
        Self { judge, scope, has_refuge: OnceCell::new() }
    }

    /// With nowhere better to send the pod, the strategy would leave it even where it is unwanted.
    pub fn objects(&self, mover: &Mover<'_, 'a>, node: NodeRef<'a>) -> bool {
        let is_refuge = |other| (self.judge)(other) != Place::Unwanted;
        self.scope.contains(node) && !is_refuge(node) && *self.has_refuge.get_or_init(|| mover.options().any(is_refuge))
    }
}

/// The goals that bear on a move.
pub(super) trait Panel<'a> {
    /// That of the strategy which asks for it.
    fn own<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>>;

    /// Those of the others that could evict this pod.
    fn others<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Vec<Opinion<'m, 'a>>;
}

impl<'a> Worlds<'a> {
    pub fn new(first: View<'a>, at_once: bool) -> Self {
        Self { first, others: Vec::new(), draws: 0, at_once }
    }

    pub fn view(&self) -> &View<'a> {
        &self.first
    }

    fn all(&self) -> impl Iterator<Item = &View<'a>> {
        std::iter::once(&self.first).chain(&self.others)
    }

    /// Where the pod would land, whether or not that helps.
    pub fn forecast(&self, pod: PodRef<'a>) -> Forecast<'a> {
        Forecast { outlooks: self.all().map(|view| Outlook::new(view, pod, self.at_once)).collect(), chance: None }
    }

    /// The forecast if the move is likely to help; else the likeliest way in which it would not.
    pub fn weigh(&self, pod: PodRef<'a>, from: NodeRef<'a>, panel: &dyn Panel<'a>) -> Result<Forecast<'a>, Why> {
        let worlds = (1 + self.others.len()) as f64;
        let mut outlooks = Vec::new();
        let mut failures = Vec::<(Why, f64)>::new();
        let mut risk = 0.0;
        for view in self.all() {
            let mut outlook = Outlook::new(view, pod, self.at_once);
            let faults = faults(&Mover::new(view, pod, from), &outlook, panel);
            let chances = outlook.odds.iter().map(|(_, chance)| *chance);
            let mut failed: Vec<_> =
                faults.iter().zip(chances).filter_map(|(why, chance)| Some(((*why)?, chance))).collect();
            if outlook.odds.is_empty() {
                failed.push((Why::FitsNowhere, 1.0));
            } else if !view.index.scheduler.knows(&pod) && faults.contains(&None) {
                // With no scores to go by, it is enough that a better node passes the filters.
                failed.clear();
            }
            for (why, chance) in failed {
                risk += chance / worlds;
                match failures.iter_mut().find(|(known, _)| *known == why) {
                    Some((_, sum)) => *sum += chance,
                    None => failures.push((why, chance)),
                }
            }
            if risk > 1.0 - NEEDED_CHANCE + 1e-9 {
                return Err(failures.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Why::NoBetter, |(why, _)| *why));
            }
            if outlooks.is_empty() && faults.contains(&None) {
                // The first world is the one that is shown, so there the move turns out as expected.
                outlook.odds = outlook
                    .odds
                    .into_iter()
                    .zip(faults)
                    .filter(|(_, why)| why.is_none())
                    .map(|(odds, _)| odds)
                    .collect();
            }
            outlooks.push(outlook);
        }
        Ok(Forecast { outlooks, chance: self.first.index.scheduler.knows(&pod).then_some(1.0 - risk) })
    }

    /// The pod leaves, and its replacement takes room. Returns where, in the first world.
    pub fn evict(&mut self, pod: PodRef<'a>, forecast: &Forecast<'a>) -> Option<NodeRef<'a>> {
        std::iter::once(&mut self.first).chain(&mut self.others).for_each(|view| view.evict(pod));
        self.land(pod, forecast)
    }

    fn land(&mut self, pod: PodRef<'a>, forecast: &Forecast<'a>) -> Option<NodeRef<'a>> {
        let shared = forecast.outlooks.first()?;
        if self.others.is_empty() && shared.odds.len() > 1 {
            let worlds = (1600 / self.first.index.snapshot.nodes().len()).clamp(1, 16);
            self.others.extend((1..worlds).map(|_| self.first.clone()));
        }
        self.draws += 1;
        let mut rng = StdRng::seed_from_u64(self.draws);
        let landing = shared.draw(&mut rng);
        landing.into_iter().for_each(|landing| self.first.land(pod, landing));
        for (view, at) in self.others.iter_mut().zip(1..) {
            let drawn = forecast.outlooks.get(at).unwrap_or(shared).draw(&mut rng);
            drawn.into_iter().for_each(|landing| view.land(pod, landing));
        }
        landing.map(|landing| landing.node)
    }

    /// Gives room to the pods that are on their way: Pending ones, highest priority first, and
    /// replacements that do not exist yet.
    pub fn seat_awaited(&mut self) {
        let snapshot = self.first.index.snapshot;
        let is_awaited = |pod: &PodRef<'a>| match pod.node_name {
            None => !pod.is_terminating() && !pod.template.gated,
            Some(_) => self.first.is_evicted(*pod) || pod.is_terminating() && pod.is_owned_by("StatefulSet"),
        };
        let mut awaited: Vec<_> = snapshot.pods().filter(|pod| pod.is_live()).filter(is_awaited).collect();
        awaited.sort_by_key(|pod| std::cmp::Reverse(pod.priority()));
        let mut hopeless = HashSet::default();
        for pod in awaited {
            if let Some(node) =
                pod.nominated.as_deref().and_then(|name| snapshot.node_named(name)).filter(|_| pod.node().is_none())
            {
                let landing = Landing { node, delayed: false };
                std::iter::once(&mut self.first).chain(&mut self.others).for_each(|view| view.land(pod, landing));
            } else if !hopeless.contains(&pod.cohort)
                && self.land(pod, &self.forecast(pod)).is_none()
                && pod.claims.is_empty()
            {
                hopeless.insert(pod.cohort);
            }
        }
    }
}

/// What is wrong with each of the landings, if anything.
fn faults<'m, 'a>(mover: &'m Mover<'m, 'a>, outlook: &Outlook<'a>, panel: &'m dyn Panel<'a>) -> Vec<Option<Why>> {
    let own = panel.own(mover);
    let others = OnceCell::new();
    let fault = |node: NodeRef<'a>| match own.as_ref().map_or(Place::NoBetter, |judge| judge(node)) {
        _ if node == mover.from() => Some(Why::ComesBack),
        Place::Unwanted => Some(Why::EvictedAgain),
        Place::NoBetter => Some(Why::NoBetter),
        Place::Better if mover.view.has_coming() && !mover.fit().admits(node) => Some(Why::RoomPromised),
        Place::Better => {
            let objects = |opinion: &Opinion<'m, 'a>| opinion.objects(mover, node);
            others.get_or_init(|| panel.others(mover)).iter().any(objects).then_some(Why::EvictedAgain)
        }
    };
    outlook.odds.iter().map(|(node, _)| fault(*node)).collect()
}
