//! The resource filter and scores of every node, kept for pods that request the same.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Moment;
use crate::{
    cluster::{Demand, NodeRef},
    placement::{Index, NodeSet, Profile},
};

/// Further sizes take turns in one spare entry, which has no scores.
const MOST_SIZES: usize = 64;
/// Past either limit the cache starts afresh, so that it follows the sizes that are asked for now.
const MOST_MISSES: usize = 1 << 15;
const MOST_CHANGES: usize = 1 << 20;

/// All that the scores depend on besides the nodes.
pub(crate) type Size = (Demand, [i64; 2], *const Profile, Moment);

/// How the nodes take a pod of one size.
#[derive(Default)]
pub(crate) struct ScoredNodes {
    pub with_room: NodeSet,
    /// `None` if too many other sizes have theirs kept.
    pub scores: Option<Scores>,
}

/// The weighted resource scores of all nodes.
pub(crate) struct Scores {
    pub by_node: Vec<u32>,
    /// Sorted: each node's score, and its position in the scheduler's order.
    pub highest_first: Vec<(Reverse<u32>, u32)>,
}

impl Scores {
    fn new<'a>(index: &Index<'a>, sizing: &impl Sizing<'a>) -> Self {
        let by_node = Vec::from_iter(index.snapshot.nodes().map(|node| sizing.score(node)));
        let in_order = index.order().ids.iter();
        let scores = in_order.map(|id| Reverse(by_node[*id as usize]));
        let mut highest_first = Vec::from_iter(scores.zip(0..));
        highest_first.sort_unstable();
        Self {
            by_node,
            highest_first,
        }
    }

    fn set(&mut self, index: &Index<'_>, node: NodeRef<'_>, score: u32) {
        let before = std::mem::replace(&mut self.by_node[node.index()], score);
        if before == score {
            return;
        }
        let position = index.order().position(node.id);
        let sorted = &mut self.highest_first;
        let find = |score| sorted.partition_point(|other| *other < (Reverse(score), position));
        let (from, to) = (find(before), find(score));
        sorted[from] = (Reverse(score), position);
        if from < to {
            sorted[from..to].rotate_left(1);
        } else {
            sorted[to..=from].rotate_right(1);
        }
    }
}

/// How to work out an entry.
pub(crate) trait Sizing<'a> {
    fn size(&self) -> Size;

    /// All that [`has_room`](Self::has_room) holds for. It is asked for each size that is not kept.
    fn nodes_with_room(&self) -> NodeSet;

    fn has_room(&self, node: NodeRef<'a>) -> bool;

    fn score(&self, node: NodeRef<'a>) -> u32;
}

#[derive(Default)]
struct Entry {
    nodes: ScoredNodes,
    /// How many of the cache's `changed_nodes` it reflects. `None` if it is yet to be worked out.
    changes_seen: Option<usize>,
}

#[derive(Default)]
pub(super) struct ResourceScoreCache {
    by_size: HashMap<Size, Entry>,
    spare: Entry,
    size_in_spare: Option<Size>,
    misses: usize,
    changed_nodes: Vec<u32>,
}

impl ResourceScoreCache {
    pub fn invalidate(&mut self, node: NodeRef<'_>) {
        if self.changed_nodes.len() >= MOST_CHANGES {
            *self = Self::default();
        }
        self.changed_nodes.push(node.id);
    }

    /// Only the nodes that have changed since the last call are looked at again.
    pub fn get<'a>(&mut self, index: &Index<'a>, sizing: &impl Sizing<'a>) -> &mut ScoredNodes {
        let snapshot = index.snapshot;
        if self.misses > MOST_MISSES {
            *self = Self::default();
        }
        let size = sizing.size();
        let is_kept = self.by_size.len() < MOST_SIZES || self.by_size.contains_key(&size);
        let entry = if is_kept {
            self.by_size.entry(size).or_default()
        } else {
            if self.size_in_spare.as_ref() != Some(&size) {
                self.size_in_spare = Some(size);
                self.spare.changes_seen = None;
                self.misses += 1;
            }
            &mut self.spare
        };
        let nodes = &mut entry.nodes;
        let changed = entry.changes_seen.map(|seen| &self.changed_nodes[seen..]);
        // To re-sort one node costs several times its share of sorting them all.
        match changed.filter(|changed| changed.len() <= snapshot.nodes().len() / 4) {
            Some(changed) => {
                // A change and its undoing often follow each other.
                for same_node in changed.chunk_by(|a, b| a == b) {
                    nodes.update(index, snapshot.node(same_node[0]), sizing);
                }
            }
            None if is_kept => {
                nodes.with_room = NodeSet::of(snapshot, |node| sizing.has_room(node));
                nodes.scores = Some(Scores::new(index, sizing));
            }
            None => nodes.with_room = sizing.nodes_with_room(),
        }
        entry.changes_seen = Some(self.changed_nodes.len());
        nodes
    }
}

impl ScoredNodes {
    fn update<'a>(&mut self, index: &Index<'a>, node: NodeRef<'a>, sizing: &impl Sizing<'a>) {
        self.with_room.set(node, sizing.has_room(node));
        if let Some(scores) = &mut self.scores {
            scores.set(index, node, sizing.score(node));
        }
    }
}
