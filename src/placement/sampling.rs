//! From scores to the chance of each node, allowing for ties and for the scheduler's sample.
//!
//! The scheduler takes the next `sample` feasible nodes from wherever it last stopped, and picks at
//! random among the best of them. We cut the ring of nodes into blocks, and start at each.

use foldhash::HashSet;

use super::{PodFilter, ranking::Ranking};
use crate::cluster::NodeRef;

/// How many starting points of the scheduler's sample are tried.
pub(super) const STARTS: usize = 40;

/// Nodes, each with its chance.
pub(super) type Odds<'a> = Vec<(NodeRef<'a>, f64)>;

/// How much of the odds is worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// The chances add up to 1.
    Whole,
    /// Only a few starting points, which takes less scoring. No node's chance is more
    /// than its whole one, so a move that is too risky by these odds is too risky.
    Glimpse(Starts),
}

/// Some of the starting points, a bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Starts(pub(super) u64);

impl Starts {
    const ALL: Self = Self(u64::MAX);

    pub(super) fn with(self, start: usize) -> Self {
        Self(self.0 | 1 << start)
    }

    fn contains(self, start: usize) -> bool {
        self.0 >> start & 1 == 1
    }
}

/// A run of feasible nodes in the scheduler's order.
#[derive(Clone, Default)]
struct Block {
    /// `None` until it is scored.
    best_score: Option<i64>,
    /// The ids of the nodes that have that score.
    best: Vec<u32>,
    /// Of each of those.
    chance: f64,
    /// The starting points from which they win.
    wins_from: Starts,
}

/// The blocks, with the chances that some starting points give them.
fn sample_blocks(filter: &PodFilter<'_, '_>, wanted: Starts) -> Vec<Block> {
    let mut ranking = Ranking::of(filter);
    let feasible = ranking.ids.len();
    if feasible == 0 {
        return Vec::new();
    }
    let sample = filter.attempt.sample_size();
    let starts = if feasible <= sample { 1 } else { STARTS };
    let blocks_per_sample = ((starts * sample + feasible / 2) / feasible).clamp(1, starts);

    let mut blocks = vec![Block::default(); starts];
    for start in (0..starts).filter(|start| starts == 1 || wanted.contains(*start)) {
        let sampled = (start..start + blocks_per_sample).map(|block| block % starts);
        let mut best_score = None;
        for block in sampled.clone() {
            if blocks[block].best_score.is_none() {
                let positions = block * feasible / starts..(block + 1) * feasible / starts;
                let (score, best) = ranking.best(positions);
                blocks[block].best_score = Some(score);
                blocks[block].best = best;
            }
            best_score = best_score.max(blocks[block].best_score);
        }
        let winners =
            Vec::from_iter(sampled.filter(|block| blocks[*block].best_score == best_score));
        let ties: usize = winners.iter().map(|block| blocks[*block].best.len()).sum();
        for block in winners {
            blocks[block].chance += 1.0 / (starts * ties) as f64;
            blocks[block].wins_from = blocks[block].wins_from.with(start);
        }
    }
    blocks
}

pub(super) fn odds<'a>(filter: &PodFilter<'_, 'a>, extent: Extent) -> Odds<'a> {
    let blocks = match extent {
        Extent::Whole => sample_blocks(filter, Starts::ALL),
        Extent::Glimpse(starts) => sample_blocks(filter, starts),
    };
    let snapshot = filter.attempt.index.snapshot;
    let mut odds = Vec::new();
    for block in blocks.iter().filter(|block| block.chance > 0.0) {
        odds.extend(
            block
                .best
                .iter()
                .map(|id| (snapshot.node(*id), block.chance)),
        );
    }
    odds
}

/// For each starting point, the chance that the scheduler then picks one of some nodes.
pub(super) fn risk_by_start(filter: &PodFilter<'_, '_>, nodes: &[NodeRef<'_>]) -> [f64; STARTS] {
    let bad_ids = HashSet::from_iter(nodes.iter().map(|node| node.id));
    let blocks = sample_blocks(filter, Starts::ALL);
    let mut bad = [0; STARTS];
    let mut all = [0; STARTS];
    for block in &blocks {
        let bad_here = block.best.iter().filter(|id| bad_ids.contains(id)).count();
        for start in (0..STARTS).filter(|start| block.wins_from.contains(*start)) {
            bad[start] += bad_here;
            all[start] += block.best.len();
        }
    }
    std::array::from_fn(|start| bad[start] as f64 / all[start].max(1) as f64)
}
