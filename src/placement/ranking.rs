//! The feasible nodes for a pod, and their scores.
//!
//! This runs for every pod that a strategy picks, so it looks at few nodes. The filters combine as
//! sets, the nodes are kept sorted by their resource scores, and the other scores are computed for
//! one node of each [class](super::classes).

use std::{cell::RefMut, cmp::Reverse, iter::once};

use super::{
    PodFilter,
    attempt::Attempt,
    blocks::Blocks,
    filters::node_resources_fit,
    node_set::NodeSet,
    sampling::{Contest, Odds},
    scores::{RelativeScores, ResourceScores},
    sizes::ExactSize,
    state::ScoredNodes,
};
use crate::cluster::NodeRef;

/// After this many nodes, the search looks whether it may stop.
const BATCH: usize = 64;

/// This many of the best nodes show where on the ring they crowd.
const SIGNS_OF_A_CROWD: usize = 64;

/// Says whether a part of the odds is enough to refuse a move. No node's chance in a part is more
/// than its whole one. The score caches are borrowed meanwhile, so it must not ask for odds itself.
pub(crate) type Cutoff<'c, 'a> = &'c dyn Fn(&[(NodeRef<'a>, f64)]) -> bool;

/// The chances add up to 1, unless no node is feasible, or the cutoff has accepted a part.
pub(super) fn odds<'a>(filter: &PodFilter<'_, 'a>, cutoff: Option<Cutoff<'_, 'a>>) -> Odds<'a> {
    let attempt = &filter.attempt;
    let ranking = Ranking::of(filter);
    let order = attempt.index.order();
    let Some(blocks) = Blocks::new(order.of(&ranking.feasible), attempt.sample_size()) else {
        return Vec::new();
    };
    if let Some(is_enough) = cutoff
        && let Some(part) = ranking.cheap_part(&blocks)
        && is_enough(&part)
    {
        return part;
    }
    ranking.odds(Contest::whole(order, &blocks))
}

pub(super) struct Ranking<'r, 'a> {
    feasible: NodeSet,
    attempt: &'r Attempt<'r, 'a>,
    /// An unknown scheduler gives every node the same score.
    has_scores: bool,
    plugins: ResourceScores<'a>,
    /// The pod's own node. The shared caches count the pod as still on it.
    own_id: Option<u32>,
    cached: RefMut<'r, ScoredNodes>,
    /// For the pod's rounded size. `None` if the scores for its exact size are cached.
    ceilings: Option<RefMut<'r, ScoredNodes>>,
    tiers: Vec<Tier>,
}

/// The feasible nodes whose relative scores have one sum.
struct Tier {
    score: i64,
    nodes: NodeSet,
}

impl<'r, 'a> Ranking<'r, 'a> {
    pub fn of(filter: &'r PodFilter<'r, 'a>) -> Self {
        let attempt = &filter.attempt;
        let plugins = ResourceScores::new(attempt);
        let size = ExactSize {
            attempt,
            plugins: &plugins,
        };
        let cached = attempt.state.resource_scores(&size);
        let ceilings = match cached.scores {
            Some(_) => None,
            None => Some(attempt.state.score_ceilings(&size.rounded())),
        };
        let mut with_room = cached.with_room.clone();
        if let Some(own) = attempt.pod.node() {
            let shortage = node_resources_fit::shortage(attempt, own, attempt.load(own));
            with_room.set(own, shortage.is_none());
        }
        let feasible = filter.feasible_among(&with_room);

        Self {
            tiers: tiers(attempt, &feasible),
            feasible,
            attempt,
            has_scores: attempt.index.scheduler.knows(&attempt.pod),
            plugins,
            own_id: attempt.pod.node().map(|node| node.id),
            cached,
            ceilings,
        }
    }

    /// The id and the score of each feasible node. Scores that are the same for all nodes are left
    /// out of the sum.
    pub fn all_scores(&self) -> impl Iterator<Item = (u32, i64)> {
        self.tiers.iter().flat_map(move |tier| {
            let ids = tier.nodes.ids();
            ids.map(move |id| (id, self.score(tier, id)))
        })
    }

    /// The odds of some samples that are far from the best nodes. `None` if the scores are cached.
    ///
    /// Where each node must be scored afresh, the hundreds that nearly tie for the best cost the
    /// most. A sample without them is also the likeliest to end on a bad node.
    fn cheap_part(&self, blocks: &Blocks) -> Option<Odds<'a>> {
        let order = self.attempt.index.order();
        let ceilings = self.ceilings.as_ref()?.scores.as_ref()?;
        let best = ceilings.highest_first.iter().map(|(_, position)| *position);
        let is_feasible = |position: &u32| self.feasible.contains_id(order.ids[*position as usize]);
        let part = Contest::part(
            order,
            blocks,
            best.filter(is_feasible).take(SIGNS_OF_A_CROWD),
        )?;
        Some(self.odds(part))
    }

    /// Enters every feasible node that could win a sample, and few others.
    fn odds(&self, mut contest: Contest<'_>) -> Odds<'a> {
        let order = self.attempt.index.order();
        let scores = &self.ceilings.as_ref().unwrap_or(&self.cached).scores;
        let anywhere = contest.blocks_open_to(i64::MAX);
        let reach = contest.reach.clone();
        for tier in &self.tiers {
            let score = |id| self.score(tier, id);
            let is_worth_a_search = self.has_scores && tier.nodes.len() > BATCH;
            let Some(scores) = scores.as_ref().filter(|_| is_worth_a_search) else {
                let positions = tier.nodes.ids().map(|id| order.position(id));
                contest.enter(positions, &tier.nodes, anywhere, score);
                continue;
            };
            let mut others = tier.nodes.clone();
            if let Some(own) = self.attempt.pod.node().filter(|own| others.contains(*own)) {
                contest.enter(once(order.position(own.id)), &tier.nodes, anywhere, score);
                others.set(own, false);
            }
            for batch in scores.highest_first.chunks(BATCH) {
                let (Reverse(ceiling), _) = batch[0];
                let open = contest.blocks_open_to(tier.score + i64::from(ceiling));
                if open.is_empty() {
                    break;
                }
                let positions = batch.iter().map(|(_, position)| *position);
                if self.ceilings.is_some() {
                    let near = positions.filter(|position| reach.contains(position));
                    contest.enter(near, &others, open, score);
                } else {
                    let score = |id| tier.score + i64::from(scores.by_node[id as usize]);
                    contest.enter(positions, &others, open, score);
                }
            }
        }
        contest.odds(self.attempt.index.snapshot)
    }

    #[inline(always)]
    fn score(&self, tier: &Tier, id: u32) -> i64 {
        if !self.has_scores {
            return 0;
        }
        tier.score + self.resource_score(id)
    }

    #[inline(always)]
    fn resource_score(&self, id: u32) -> i64 {
        if let Some(scores) = &self.cached.scores
            && Some(id) != self.own_id
        {
            return i64::from(scores.by_node[id as usize]);
        }
        let node = self.attempt.index.snapshot.node(id);
        self.plugins
            .total(self.attempt.load(node), &node.allocatable)
    }
}

/// The highest first.
fn tiers(attempt: &Attempt<'_, '_>, feasible: &NodeSet) -> Vec<Tier> {
    let snapshot = attempt.index.snapshot;
    let plugins = RelativeScores::new(attempt);
    let classes = plugins.differences().classes(feasible.clone());
    let first_ids = classes.iter().filter_map(|class| class.ids().next());
    let examples = Vec::from_iter(first_ids.map(|id| snapshot.node(id)));

    let mut tiers = Vec::<Tier>::new();
    for (nodes, score) in classes.into_iter().zip(plugins.totals(&examples, feasible)) {
        match tiers.iter_mut().find(|tier| tier.score == score) {
            Some(tier) => tier.nodes.unite(&nodes),
            None => tiers.push(Tier { score, nodes }),
        }
    }
    tiers.sort_unstable_by_key(|tier| Reverse(tier.score));
    tiers
}
