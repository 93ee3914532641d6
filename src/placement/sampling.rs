//! From scores to the chance of each node, allowing for ties and for the scheduler's sample.
//!
//! The scheduler takes the next `sample` feasible nodes from wherever it last stopped, and picks at
//! random among the best of them. We cut the ring of nodes into blocks, and start at each.

use std::cell::RefCell;

use foldhash::HashMap;

use super::{PodFilter, attempt::Attempt, ranking::Ranking, rounded_size::round_up};
use crate::cluster::NodeRef;

/// How many starting points of the scheduler's sample are tried.
const STARTS: usize = 40;

/// This many take 3 MiB.
const MOST_LIKENESSES: usize = 4096;

/// Nodes, each with its chance.
pub(super) type Odds<'a> = Vec<(NodeRef<'a>, f64)>;

/// Ends the work on some odds once they show that a move is too risky. No node's chance is then
/// more than its whole one, so the verdict is the same.
pub(crate) struct Cutoff<'c, 'a> {
    /// How much of a node's chance counts as risk, from 0 to 1.
    pub badness: &'c dyn Fn(NodeRef<'a>) -> f64,
    pub accepted_risk: f64,
    pub last_risks: &'c LastRisks,
}

/// The risk that each starting point had when it was last tried. Once a cluster has no more room of
/// the right kind, a pick fails much as the last one like it did, so the riskiest are tried first.
#[derive(Default)]
pub(crate) struct LastRisks(RefCell<HashMap<Likeness, [f64; STARTS]>>);

/// Pods of about one size whose first feasible nodes are the same mostly have the same ring.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    size: [i64; 2],
    first_nodes: [Option<u32>; 3],
}

/// A run of feasible nodes in the scheduler's order.
#[derive(Clone, Default)]
struct Block {
    /// `None` until it is scored.
    best_score: Option<i64>,
    /// The ids of the nodes that have that score.
    best: Vec<u32>,
    /// Of those, added up; `None` until they are rated.
    badness: Option<f64>,
}

/// What the scheduler finds from one starting point.
#[derive(Clone, Copy)]
struct Sample {
    start: usize,
    best_score: Option<i64>,
    /// How many nodes have that score.
    ties: usize,
}

struct Ring<'r, 'a> {
    ranking: Ranking<'r, 'a>,
    /// One for each starting point.
    blocks: Vec<Block>,
    blocks_per_sample: usize,
}

impl<'r, 'a> Ring<'r, 'a> {
    /// `None` if no node is feasible.
    fn new(filter: &'r PodFilter<'r, 'a>) -> Option<Self> {
        let ranking = Ranking::of(filter);
        let feasible = ranking.ids.len();
        if feasible == 0 {
            return None;
        }
        let sample = filter.attempt.sample_size();
        let starts = if feasible <= sample { 1 } else { STARTS };
        Some(Self {
            ranking,
            blocks: vec![Block::default(); starts],
            blocks_per_sample: ((starts * sample + feasible / 2) / feasible).clamp(1, starts),
        })
    }

    fn blocks_from(&self, start: usize) -> impl Iterator<Item = usize> + use<> {
        let count = self.blocks.len();
        let wrap = move |at| if at < count { at } else { at - count };
        (start..start + self.blocks_per_sample).map(wrap)
    }

    fn sample(&mut self, start: usize) -> Sample {
        let feasible = self.ranking.ids.len();
        let count = self.blocks.len();
        let mut sample = Sample {
            start,
            best_score: None,
            ties: 0,
        };
        for at in self.blocks_from(start) {
            let block = &mut self.blocks[at];
            if block.best_score.is_none() {
                let (score, best) = self
                    .ranking
                    .best(at * feasible / count..(at + 1) * feasible / count);
                block.best_score = Some(score);
                block.best = best;
            }
            if block.best_score > sample.best_score {
                sample.best_score = block.best_score;
                sample.ties = 0;
            }
            if block.best_score == sample.best_score {
                sample.ties += block.best.len();
            }
        }
        sample
    }

    /// That the scheduler starts there and picks one given node of those that tie.
    fn chance_of_each(&self, sample: Sample) -> f64 {
        1.0 / (self.blocks.len() * sample.ties) as f64
    }

    /// That the scheduler starts there and picks a bad node.
    fn risk(&mut self, sample: Sample, badness: impl Fn(u32) -> f64) -> f64 {
        let mut total = 0.0;
        for at in self.blocks_from(sample.start) {
            let block = &mut self.blocks[at];
            if block.best_score == sample.best_score {
                let add_up = || block.best.iter().map(|id| badness(*id)).sum();
                total += *block.badness.get_or_insert_with(add_up);
            }
        }
        total * self.chance_of_each(sample)
    }

    /// The samples from all starting points, or as many as show too much risk.
    fn samples_until(&mut self, cutoff: &Cutoff<'_, 'a>, attempt: &Attempt<'_, 'a>) -> Vec<Sample> {
        let likeness = Likeness {
            size: attempt.template.scored_as.map(round_up),
            first_nodes: std::array::from_fn(|at| self.ranking.ids.get(at).copied()),
        };
        let mut all_risks = cutoff.last_risks.0.borrow_mut();
        if all_risks.len() >= MOST_LIKENESSES {
            all_risks.clear();
        }
        let last_risks = all_risks.entry(likeness).or_insert([0.0; STARTS]);
        let mut starts = Vec::from_iter(0..self.blocks.len());
        starts.sort_by(|a, b| last_risks[*b].total_cmp(&last_risks[*a]));
        let mut samples = Vec::with_capacity(starts.len());
        let mut risk = 0.0;
        for start in starts {
            let sample = self.sample(start);
            samples.push(sample);
            last_risks[start] = self.risk(sample, |id| {
                (cutoff.badness)(attempt.index.snapshot.node(id))
            });
            risk += last_risks[start];
            if risk > cutoff.accepted_risk + 1e-6 {
                break;
            }
        }
        // The sums of chances must not depend on the order, even in their last digit.
        samples.sort_unstable_by_key(|sample| sample.start);
        samples
    }
}

/// Whether a cutoff has left out some starting point.
pub(crate) fn is_partial(odds: &[(NodeRef<'_>, f64)]) -> bool {
    let total: f64 = odds.iter().map(|(_, chance)| chance).sum();
    !odds.is_empty() && total < 1.0 - 0.5 / STARTS as f64
}

/// The chances add up to 1, unless no node is feasible, or the cutoff is reached before the last
/// starting point.
pub(super) fn odds<'a>(filter: &PodFilter<'_, 'a>, cutoff: Option<&Cutoff<'_, 'a>>) -> Odds<'a> {
    let snapshot = filter.attempt.index.snapshot;
    let Some(mut ring) = Ring::new(filter) else {
        return Vec::new();
    };
    let samples = match cutoff {
        Some(cutoff) if ring.blocks.len() > 1 => ring.samples_until(cutoff, &filter.attempt),
        _ => (0..ring.blocks.len())
            .map(|start| ring.sample(start))
            .collect(),
    };

    let mut chances = [0.0; STARTS];
    for sample in samples {
        let chance = ring.chance_of_each(sample);
        for at in ring.blocks_from(sample.start) {
            if ring.blocks[at].best_score == sample.best_score {
                chances[at] += chance;
            }
        }
    }
    let mut odds = Vec::with_capacity(ring.blocks.iter().map(|block| block.best.len()).sum());
    for (block, chance) in ring.blocks.iter().zip(chances) {
        if chance > 0.0 {
            odds.extend(block.best.iter().map(|id| (snapshot.node(*id), chance)));
        }
    }
    odds
}
