//! Sets of nodes that combine a word at a time.

use smallvec::SmallVec;

use crate::cluster::{NodeRef, Snapshot};

/// A set of a snapshot's nodes, a bit each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct NodeSet(Box<[u64]>);

/// Some nodes, as the words of a [`NodeSet`] that they touch, each with its position. One host
/// takes one word, and a zone at most as many as the whole set.
#[derive(Clone, Default)]
pub(super) struct SparseNodeSet(SmallVec<[(usize, u64); 1]>);

/// The position of a node's word, and its bit there.
#[inline]
fn place(id: u32) -> (usize, u64) {
    (id as usize / 64, 1 << (id % 64))
}

/// The ids that the bits of one word stand for.
#[inline]
pub(super) fn ids_in(position: usize, mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        if word == 0 {
            return None;
        }
        let lowest_bit = word.trailing_zeros();
        word &= word - 1;
        Some(position as u32 * 64 + lowest_bit)
    })
}

#[inline]
fn set_bits(word: &mut u64, bits: u64, are_set: bool) {
    if are_set {
        *word |= bits;
    } else {
        *word &= !bits;
    }
}

impl NodeSet {
    /// None of so many nodes.
    pub fn empty(nodes: usize) -> Self {
        Self(vec![0; nodes.div_ceil(64)].into())
    }

    pub fn of<'a>(snapshot: &'a Snapshot, mut holds: impl FnMut(NodeRef<'a>) -> bool) -> Self {
        let count = snapshot.nodes().len() as u32;
        let word = |first: u32| {
            let mut word = 0;
            for id in first..count.min(first + 64) {
                word |= u64::from(holds(snapshot.node(id))) << (id - first);
            }
            word
        };
        Self((0..count).step_by(64).map(word).collect())
    }

    #[inline]
    pub fn contains(&self, node: NodeRef<'_>) -> bool {
        self.contains_id(node.id)
    }

    #[inline]
    pub(super) fn contains_id(&self, id: u32) -> bool {
        let (position, bit) = place(id);
        self.0[position] & bit != 0
    }

    /// In rising order.
    #[inline]
    pub(super) fn ids(&self) -> impl Iterator<Item = u32> {
        let words = self.0.iter().enumerate();
        words.flat_map(|(position, word)| ids_in(position, *word))
    }

    /// Of the nodes that are in one set and not in the other.
    pub(super) fn ids_that_differ(&self, other: &Self) -> impl Iterator<Item = u32> {
        let words = self.0.iter().zip(&other.0).enumerate();
        words.flat_map(|(position, (a, b))| ids_in(position, a ^ b))
    }

    pub fn set(&mut self, node: NodeRef<'_>, is_member: bool) {
        let (position, bit) = place(node.id);
        set_bits(&mut self.0[position], bit, is_member);
    }

    pub(super) fn set_all(&mut self, nodes: &SparseNodeSet, are_members: bool) {
        let words = &mut *self.0;
        for (position, bits) in &nodes.0 {
            set_bits(&mut words[*position], *bits, are_members);
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.fill(0);
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    /// Whether some node is in both sets.
    pub(super) fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(a, b)| a & b != 0)
    }

    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a & !b == 0)
    }

    pub(super) fn differs_in_at_most(&self, other: &Self, most: u32) -> bool {
        let mut count = 0;
        self.0.iter().zip(&other.0).all(|(a, b)| {
            count += (a ^ b).count_ones();
            count <= most
        })
    }

    pub(super) fn intersect(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word &= other;
        }
    }

    pub(super) fn unite(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word |= other;
        }
    }

    pub(super) fn subtract(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word &= !other;
        }
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a & b).collect())
    }

    pub fn or(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a | b).collect())
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a & !b).collect())
    }
}

impl SparseNodeSet {
    /// Nodes must come in rising order.
    pub fn push(&mut self, node: NodeRef<'_>) {
        let (position, bit) = place(node.id);
        match self.0.last_mut() {
            Some((last, bits)) if *last == position => *bits |= bit,
            _ => self.0.push((position, bit)),
        }
    }

    pub fn meets(&self, nodes: &NodeSet) -> bool {
        let mut words = self.0.iter();
        words.any(|(position, bits)| nodes.0[*position] & bits != 0)
    }

    pub fn ids(&self) -> impl Iterator<Item = u32> {
        let words = self.0.iter();
        words.flat_map(|(position, word)| ids_in(*position, *word))
    }
}
