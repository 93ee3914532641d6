//! A pod's size, by which room and resource scores are cached.
//!
//! Where every pod has a size of its own, as under a vertical autoscaler, nothing that is cached by
//! size is used twice. But many pods share a rounded size, and what holds for that holds for each.

use super::{
    NodeSet,
    attempt::Attempt,
    filters::node_resources_fit::{is_short, shortage},
    scores::ResourceScores,
    state::{Size, Sizing},
};
use crate::cluster::{Demand, NodeRef};

pub(super) fn round_up(amount: i64) -> i64 {
    let power = amount.unsigned_abs().next_power_of_two();
    i64::try_from(power).unwrap_or(i64::MAX)
}

/// Just what the pod requests. The caches are shared, so they count the pod as still on its node.
pub(super) struct ExactSize<'s, 'a> {
    pub attempt: &'s Attempt<'s, 'a>,
    pub plugins: &'s ResourceScores<'a>,
}

impl<'s, 'a> ExactSize<'s, 'a> {
    pub fn rounded(&'s self) -> RoundedSize<'s, 'a> {
        let asked = &self.attempt.template.asked.requests;
        RoundedSize {
            exact: self,
            cpu: round_up(asked.cpu),
            memory: round_up(asked.memory),
        }
    }

    fn load(&self, node: NodeRef<'_>) -> &Demand {
        &self.attempt.state.loads(self.attempt.moment)[node.index()]
    }
}

impl<'a> Sizing<'a> for ExactSize<'_, 'a> {
    fn size(&self) -> Size {
        let Attempt {
            template,
            profile,
            moment,
            ..
        } = *self.attempt;
        (template.asked.clone(), template.scored_as, profile, moment)
    }

    /// Asks only the nodes that have no room for the rounded size.
    fn nodes_with_room(&self) -> NodeSet {
        let Attempt { state, index, .. } = *self.attempt;
        let mut nodes = state.score_ceilings(&self.rounded()).with_room.clone();
        let doubtful = index.all_nodes.without(&nodes);
        for node in doubtful.ids().map(|id| index.snapshot.node(id)) {
            nodes.set(node, self.has_room(node));
        }
        nodes
    }

    #[inline]
    fn has_room(&self, node: NodeRef<'a>) -> bool {
        shortage(self.attempt, node, self.load(node)).is_none()
    }

    fn score(&self, node: NodeRef<'a>) -> u32 {
        let total = self.plugins.total(self.load(node), &node.allocatable);
        u32::try_from(total).unwrap_or(u32::MAX)
    }
}

/// With cpu and memory rounded up to powers of two. A node has room if every pod of this size would
/// fit, and no such pod gets a higher score.
pub(super) struct RoundedSize<'s, 'a> {
    exact: &'s ExactSize<'s, 'a>,
    cpu: i64,
    memory: i64,
}

impl<'a> Sizing<'a> for RoundedSize<'_, 'a> {
    fn size(&self) -> Size {
        let Attempt {
            template,
            profile,
            moment,
            ..
        } = *self.exact.attempt;
        let mut rounded = Demand::default();
        rounded.requests.add(&template.asked.requests);
        rounded.requests.cpu = self.cpu;
        rounded.requests.memory = self.memory;
        (rounded, template.scored_as.map(round_up), profile, moment)
    }

    fn nodes_with_room(&self) -> NodeSet {
        NodeSet::of(self.exact.attempt.index.snapshot, |node| {
            self.has_room(node)
        })
    }

    fn has_room(&self, node: NodeRef<'a>) -> bool {
        let used = &self.exact.load(node).requests;
        self.exact.has_room(node)
            && !is_short(self.cpu, used.cpu, node.allocatable.cpu)
            && !is_short(self.memory, used.memory, node.allocatable.memory)
    }

    fn score(&self, node: NodeRef<'a>) -> u32 {
        let load = self.exact.load(node);
        let ceiling = self.exact.plugins.ceiling(load, &node.allocatable);
        ceiling
            .and_then(|total| u32::try_from(total).ok())
            .unwrap_or(u32::MAX)
    }
}
