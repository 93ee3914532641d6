//! The ring of feasible nodes, cut into blocks. One sample of the scheduler starts at each.

use std::ops::Range;

use super::{node_order::Ordered, node_set::ids_in};

/// How many blocks there are, if the scheduler does not score every feasible node.
pub(super) const MOST_BLOCKS: usize = 40;

/// Some blocks, or the samples that start at them: a bit each.
#[derive(Clone, Copy)]
pub(super) struct BlockSet(u64);

impl BlockSet {
    /// The blocks in a range.
    pub fn of(blocks: Range<usize>) -> Self {
        Self(((1 << blocks.len()) - 1) << blocks.start)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn contains(self, block: usize) -> bool {
        self.0 & (1 << block) != 0
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// In rising order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        ids_in(0, self.0).map(|block| block as usize)
    }
}

pub(super) struct Blocks {
    feasible: Ordered,
    pub count: usize,
    pub per_sample: usize,
    /// 2^63 over the number of feasible nodes, rounded up. It spares a division for each node.
    reciprocal: u64,
}

impl Blocks {
    /// `None` if no node is feasible.
    pub fn new(feasible: Ordered, sample: usize) -> Option<Self> {
        let nodes = feasible.len as usize;
        if nodes == 0 {
            return None;
        }
        let count = if nodes <= sample { 1 } else { MOST_BLOCKS };
        Some(Self {
            feasible,
            count,
            per_sample: ((count * sample + nodes / 2) / nodes).clamp(1, count),
            reciprocal: u64::div_ceil(1 << 63, nodes as u64),
        })
    }

    pub fn all(&self) -> BlockSet {
        BlockSet::of(0..self.count)
    }

    /// The block of the feasible node at a position in the scheduler's order.
    #[inline]
    pub fn at(&self, position: u32) -> usize {
        let rank = u64::from(self.feasible.rank(position));
        let scaled = (rank + 1) * self.count as u64 - 1;
        ((u128::from(scaled) * u128::from(self.reciprocal)) >> 63) as usize
    }

    /// The nodes of some blocks lie within these positions.
    pub fn positions_around(&self, blocks: Range<usize>) -> Range<u32> {
        let first_rank = |block| (block * self.feasible.len as usize / self.count) as u32;
        self.feasible
            .positions_around(first_rank(blocks.start)..first_rank(blocks.end))
    }

    pub fn filter(&self, passes: impl Fn(usize) -> bool) -> BlockSet {
        let mut bits = 0;
        for block in (0..self.count).rev() {
            bits = bits << 1 | u64::from(passes(block));
        }
        BlockSet(bits)
    }

    /// The blocks that one sample takes.
    pub fn in_sample(&self, start: usize) -> BlockSet {
        self.wrap(u128::from(BlockSet::of(0..self.per_sample).0) << start)
    }

    /// The blocks that some samples take.
    pub fn in_samples(&self, starts: BlockSet) -> BlockSet {
        // Each step doubles the run of bits after each start.
        let mut bits = u128::from(starts.0);
        let mut run = 1;
        while run < self.per_sample {
            let step = run.min(self.per_sample - run);
            bits |= bits << step;
            run += step;
        }
        self.wrap(bits)
    }

    /// The samples that take one of some blocks.
    pub fn samples_with(&self, blocks: BlockSet) -> BlockSet {
        // Turning the ring nearly once round is the same as turning it back a little.
        let turn = self.count + 1 - self.per_sample;
        let earliest_starts = self.wrap(u128::from(blocks.0) << turn);
        self.in_samples(earliest_starts)
    }

    /// Bits past the last block stand for the first blocks again.
    fn wrap(&self, bits: u128) -> BlockSet {
        BlockSet((bits | bits >> self.count) as u64).and(self.all())
    }
}
