//! From scores to the chance of each node, allowing for ties and for the scheduler's sample.
//!
//! The scheduler takes the next `sample` feasible nodes from wherever it last stopped, and picks at
//! random among the best of them. We cut the ring of nodes into blocks, and start at each.

use std::ops::Range;

use super::{
    blocks::{BlockSet, Blocks, MOST_BLOCKS},
    node_order::NodeOrder,
    node_set::NodeSet,
};
use crate::cluster::{NodeRef, Snapshot};

/// A part of the odds has this many of the 40 samples. With fewer it is too seldom enough.
const SAMPLES_IN_A_PART: usize = 12;

/// Room for this many is made at once.
const USUAL_CONTENDERS: usize = 400;

/// Nodes, each with its chance.
pub(super) type Odds<'a> = Vec<(NodeRef<'a>, f64)>;

/// A node's position in the scheduler's order, and its block. As one number it is copied and
/// sorted several times faster.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Spot(u64);

impl Spot {
    fn new(position: u32, block: usize) -> Self {
        Self(u64::from(position) << 8 | block as u64)
    }

    fn position(self) -> u32 {
        (self.0 >> 8) as u32
    }

    fn block(self) -> usize {
        usize::from(self.0 as u8)
    }
}

/// The samples that the scheduler may take. Nodes are entered with their scores, in any order, and
/// one that can win no sample may be left out.
pub(super) struct Contest<'c> {
    order: &'c NodeOrder,
    blocks: &'c Blocks,
    samples: BlockSet,
    /// Their nodes lie within these positions.
    pub reach: Range<u32>,
    /// By block.
    best_scores: [i64; MOST_BLOCKS],
    spots: Vec<Spot>,
    /// One for each of the `spots`.
    scores: Vec<i64>,
}

impl<'c> Contest<'c> {
    /// Of every sample.
    pub fn whole(order: &'c NodeOrder, blocks: &'c Blocks) -> Self {
        Self {
            order,
            blocks,
            samples: blocks.all(),
            reach: 0..u32::MAX,
            best_scores: [i64::MIN; MOST_BLOCKS],
            spots: Vec::with_capacity(USUAL_CONTENDERS),
            scores: Vec::with_capacity(USUAL_CONTENDERS),
        }
    }

    /// Of the run of samples that has the fewest `avoided` nodes. Those are feasible, and given by
    /// their positions. `None` if such a run would go round the ring.
    pub fn part(
        order: &'c NodeOrder,
        blocks: &'c Blocks,
        avoided: impl Iterator<Item = u32>,
    ) -> Option<Self> {
        let span = SAMPLES_IN_A_PART + blocks.per_sample - 1;
        let last_start = blocks.count.checked_sub(span)?;
        let mut counts = [0; MOST_BLOCKS];
        for position in avoided {
            counts[blocks.at(position)] += 1;
        }
        let count_from = |start: &usize| counts[*start..start + span].iter().sum::<u32>();
        let start = (0..=last_start).min_by_key(count_from)?;
        Some(Self {
            samples: BlockSet::of(start..start + SAMPLES_IN_A_PART),
            reach: blocks.positions_around(start..start + span),
            ..Self::whole(order, blocks)
        })
    }

    /// Where a node with this score could still win a sample.
    pub fn blocks_open_to(&self, score: i64) -> BlockSet {
        let higher = self.blocks.filter(|block| self.best_scores[block] > score);
        let beaten = self.blocks.samples_with(higher);
        self.blocks.in_samples(self.samples.without(beaten))
    }

    /// Enters the nodes at some positions, if they are among `nodes` and in the `open` blocks.
    /// `nodes` must be feasible, and `score` takes an id.
    pub fn enter(
        &mut self,
        positions: impl Iterator<Item = u32>,
        nodes: &NodeSet,
        open: BlockSet,
        score: impl Fn(u32) -> i64,
    ) {
        let ids = &self.order.ids[..];
        let id = |spot: Spot| ids[spot.position() as usize];
        let spots = &mut self.spots;
        let first = spots.len();
        spots.extend(positions.map(|position| Spot::new(position, 0)));
        retain_from(spots, first, |_, spot| nodes.contains_id(id(spot)));
        for spot in &mut spots[first..] {
            *spot = Spot::new(spot.position(), self.blocks.at(spot.position()));
        }
        retain_from(spots, first, |_, spot| open.contains(spot.block()));
        self.scores.extend(spots[first..].iter().map(|spot| {
            let score = score(id(*spot));
            let best = &mut self.best_scores[spot.block()];
            *best = score.max(*best);
            score
        }));
    }

    /// In the scheduler's order.
    pub fn odds(mut self, snapshot: &Snapshot) -> Odds<'_> {
        let mut leaders = std::mem::take(&mut self.spots);
        retain_from(&mut leaders, 0, |at, spot| {
            self.scores[at] == self.best_scores[spot.block()]
        });
        let mut ties = [0; MOST_BLOCKS];
        for spot in &leaders {
            ties[spot.block()] += 1;
        }
        let chances = self.chances(&ties);
        retain_from(&mut leaders, 0, |_, spot| chances[spot.block()] > 0.0);
        leaders.sort_unstable();
        let with_chance = |spot: Spot| {
            let id = self.order.ids[spot.position() as usize];
            (snapshot.node(id), chances[spot.block()])
        };
        leaders.into_iter().map(with_chance).collect()
    }

    /// By block, the chance of each of its best nodes, given how many those are.
    fn chances(&self, ties: &[usize; MOST_BLOCKS]) -> [f64; MOST_BLOCKS] {
        let blocks = self.blocks;
        let mut chances = [0.0; MOST_BLOCKS];
        // Each score wins the samples that have it, and no higher one.
        let mut undecided = self.samples;
        loop {
            let in_play = blocks.in_samples(undecided).iter();
            let Some(highest) = in_play.map(|block| self.best_scores[block]).max() else {
                return chances;
            };
            let leaders = blocks.filter(|block| self.best_scores[block] == highest);
            let won = blocks.samples_with(leaders).and(undecided);
            for start in won.iter() {
                let winners = blocks.in_sample(start).and(leaders);
                let tied: usize = winners.iter().map(|block| ties[block]).sum();
                let chance = 1.0 / (blocks.count * tied) as f64;
                for block in winners.iter() {
                    chances[block] += chance;
                }
            }
            undecided = undecided.without(won);
        }
    }
}

/// As `Vec::retain` on the spots from `first` on, but with no branch, which would often be
/// mispredicted. `keep` also gets each one's index.
#[inline(always)]
fn retain_from(spots: &mut Vec<Spot>, first: usize, keep: impl Fn(usize, Spot) -> bool) {
    let all = &mut spots[..];
    let mut kept = first;
    for at in first..all.len() {
        let spot = all[at];
        all[kept] = spot;
        kept += usize::from(keep(at, spot));
    }
    spots.truncate(kept);
}
