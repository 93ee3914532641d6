//! The resource filter and scores of every node, kept for pods that request the same.

use foldhash::HashMap;

use super::Moment;
use crate::{
    cluster::{Demand, NodeRef},
    placement::{Index, NodeSet, Profile},
};

/// Further sizes take turns in one spare entry.
const MOST_SIZES: usize = 64;
/// Past either limit the cache starts afresh, so that it follows the sizes that are asked for now.
const MOST_MISSES: usize = 8192;
const MOST_CHANGES: usize = 1 << 20;

/// All that the scores depend on besides the nodes.
pub(super) type Size = (Demand, [i64; 2], *const Profile, Moment);

/// How the nodes take a pod of one size.
#[derive(Default)]
pub(crate) struct ScoredNodes {
    pub with_room: NodeSet,
    /// By node, the weighted resource scores; [`Self::UNKNOWN`] until someone needs them.
    pub scores: Vec<u32>,
    /// The scores are kept for later pods of this size.
    pub are_kept: bool,
}

impl ScoredNodes {
    /// Higher than any score, so that a search for the best comes upon it.
    pub const UNKNOWN: u32 = u32::MAX;
}

#[derive(Default)]
struct Entry {
    nodes: ScoredNodes,
    /// How many of the cache's `changed_nodes` the scores reflect.
    changes_seen: usize,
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

    /// Only the nodes that have changed since the last call are looked at again. For a new size,
    /// the nodes that are `sure_of_room` are not looked at.
    pub fn get<'a>(
        &mut self,
        index: &Index<'a>,
        size: Size,
        sure_of_room: impl FnOnce() -> NodeSet,
        has_room: impl Fn(NodeRef<'a>) -> bool,
    ) -> &mut ScoredNodes {
        let snapshot = index.snapshot;
        if self.misses > MOST_MISSES {
            *self = Self::default();
        }
        let entry = if self.by_size.len() < MOST_SIZES || self.by_size.contains_key(&size) {
            let entry = self.by_size.entry(size).or_default();
            entry.nodes.are_kept = true;
            entry
        } else {
            if self.size_in_spare.as_ref() != Some(&size) {
                self.size_in_spare = Some(size);
                self.spare.nodes.scores.clear();
                self.misses += 1;
            }
            &mut self.spare
        };
        let changed = &self.changed_nodes[entry.changes_seen..];
        let known = entry.nodes.scores.len();
        if known == 0 || changed.len() > known {
            entry.nodes.with_room = sure_of_room();
            let doubtful = index.all_nodes.without(&entry.nodes.with_room);
            for node in doubtful.ids().map(|id| snapshot.node(id)) {
                entry.nodes.with_room.set(node, has_room(node));
            }
            entry.nodes.scores.clear();
            entry
                .nodes
                .scores
                .resize(snapshot.nodes().len(), ScoredNodes::UNKNOWN);
        } else {
            for id in changed {
                let node = snapshot.node(*id);
                entry.nodes.with_room.set(node, has_room(node));
                entry.nodes.scores[node.index()] = ScoredNodes::UNKNOWN;
            }
        }
        entry.changes_seen = self.changed_nodes.len();
        &mut entry.nodes
    }
}
