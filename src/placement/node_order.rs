//! The order in which the scheduler walks the nodes: one of each zone in turn.
//!
//! Within a zone it goes by when it first saw them, which we cannot know, so we go by name.

use std::{cell::RefCell, collections::VecDeque, ops::Range};

use foldhash::HashMap;

use super::node_set::NodeSet;
use crate::cluster::{Snapshot, Volume};

/// Three zones can be combined in seven ways.
const MOST_KNOWN: usize = 8;
/// A set is put in order by mending a known one that differs in no more nodes than this.
const FEW: u32 = 128;

pub(super) struct NodeOrder {
    pub ids: Vec<u32>,
    /// By node, its position in `ids`.
    positions: Vec<u32>,
    /// The last few sets that were put in order, each with a bit for each position. Most pods'
    /// feasible nodes are nearly one of these, such as those of some zones.
    known: RefCell<VecDeque<(NodeSet, Vec<u64>)>>,
}

/// Some nodes, in that order.
pub(super) struct Ordered {
    /// For each 64 positions, a bit for each that is taken, and how many earlier ones are.
    words: Vec<(u64, u32)>,
    pub len: u32,
}

impl Ordered {
    /// How many of the nodes come before a position.
    #[inline]
    pub fn rank(&self, position: u32) -> u32 {
        let (taken, earlier) = self.words[position as usize / 64];
        let lower_bits = (1 << (position % 64)) - 1;
        earlier + (taken & lower_bits).count_ones()
    }

    /// The nodes of some ranks lie within these positions.
    pub fn positions_around(&self, ranks: Range<u32>) -> Range<u32> {
        let words_until = |rank| self.words.partition_point(|(_, earlier)| *earlier <= rank) as u32;
        words_until(ranks.start).saturating_sub(1) * 64..words_until(ranks.end) * 64
    }
}

impl NodeOrder {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut zone_sizes = HashMap::<_, u32>::default();
        let mut ranked = Vec::with_capacity(snapshot.nodes().len());
        for node in snapshot.nodes() {
            let label = |key| node.get().labels.get(key);
            let zone = Volume::ZONE_LABELS.map(|[old, new]| label(old).or(label(new)));
            let size = zone_sizes.entry(zone).or_default();
            *size += 1;
            ranked.push((*size, node.id));
        }
        ranked.sort_unstable();
        let ids = Vec::from_iter(ranked.into_iter().map(|(_, id)| id));
        let mut positions = vec![0; ids.len()];
        for (position, id) in ids.iter().enumerate() {
            positions[*id as usize] = position as u32;
        }
        Self {
            ids,
            positions,
            known: RefCell::default(),
        }
    }

    pub fn position(&self, id: u32) -> u32 {
        self.positions[id as usize]
    }

    pub fn of(&self, nodes: &NodeSet) -> Ordered {
        let mut known = self.known.borrow_mut();
        let is_near = |(other, _): &(NodeSet, _)| other.differs_in_at_most(nodes, FEW);
        let near = known.iter().position(is_near);
        let count = self.ids.len();
        let none = || (NodeSet::empty(count), vec![0; count.div_ceil(64)]);
        let (mut other, mut taken) = near.and_then(|at| known.remove(at)).unwrap_or_else(none);
        other.ids_that_differ(nodes).for_each(|id| {
            let position = self.position(id) as usize;
            taken[position / 64] ^= 1 << (position % 64);
        });
        other.clone_from(nodes);

        let mut words = Vec::with_capacity(taken.len());
        let mut len = 0;
        for word in &taken {
            words.push((*word, len));
            len += word.count_ones();
        }
        known.push_front((other, taken));
        known.truncate(MOST_KNOWN);
        Ordered { words, len }
    }
}
