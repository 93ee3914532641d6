//! From scores to the chance of each node, allowing for ties and for the scheduler's sample.
//!
//! The scheduler takes the next `sample` feasible nodes from wherever it last stopped, and picks at
//! random among the best of them. We cut the ring of nodes into blocks, and start at each.

use super::{PodFilter, ranking::Ranking};
use crate::cluster::NodeRef;

/// How many starting points of the scheduler's sample are tried.
const STARTS: usize = 40;

/// Nodes, each with its chance.
pub(super) type Odds<'a> = Vec<(NodeRef<'a>, f64)>;

/// A run of feasible nodes in the scheduler's order.
#[derive(Clone, Default)]
struct Block {
    /// `None` until it is scored.
    best_score: Option<i64>,
    /// The ids of the nodes that have that score.
    best: Vec<u32>,
    /// Of each of those.
    chance: f64,
}

fn sample_blocks(filter: &PodFilter<'_, '_>) -> Vec<Block> {
    let mut ranking = Ranking::of(filter);
    let feasible = ranking.ids.len();
    if feasible == 0 {
        return Vec::new();
    }
    let sample = filter.attempt.sample_size();
    let starts = if feasible <= sample { 1 } else { STARTS };
    let blocks_per_sample = ((starts * sample + feasible / 2) / feasible).clamp(1, starts);

    let mut blocks = vec![Block::default(); starts];
    for start in 0..starts {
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
        }
    }
    blocks
}

pub(super) fn odds<'a>(filter: &PodFilter<'_, 'a>) -> Odds<'a> {
    let blocks = sample_blocks(filter);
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
