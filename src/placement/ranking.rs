//! The feasible nodes for a pod, and their scores.
//!
//! This runs for every pod that a strategy picks, so it does little for each node. The filters
//! combine as sets, the resource scores are computed only for the nodes that could be the best, and
//! then cached, and the other scores are computed for one node of each [class](super::classes).

use std::{cell::RefMut, hint::select_unpredictable, ops::Range, rc::Rc};

use super::{
    PodFilter,
    attempt::Attempt,
    classes::NodeClasses,
    filters::node_resources_fit,
    node_set::NodeSet,
    rounded_size,
    scores::{RelativeScores, ResourceScores},
    state::ScoredNodes,
};
use crate::cluster::Demand;

const HIGHEST: u32 = ScoredNodes::UNKNOWN - 1;

pub(super) struct Ranking<'r, 'a> {
    /// Of the feasible nodes, in the scheduler's order.
    pub ids: Rc<Vec<u32>>,
    attempt: &'r Attempt<'r, 'a>,
    plugins: ResourceScores<'a>,
    /// The pod's own node. The shared caches count the pod as still on it, so its score is among
    /// the cached ones only for as long as this lasts.
    own_id: Option<u32>,
    cached: RefMut<'r, ScoredNodes>,
    /// The same for all pods of this one's [rounded size](rounded_size).
    ceilings: RefMut<'r, ScoredNodes>,
    classes: NodeClasses,
    /// The sum of the relative scores.
    by_class: Vec<i64>,
}

impl<'r, 'a> Ranking<'r, 'a> {
    pub fn of(filter: &'r PodFilter<'r, 'a>) -> Self {
        let attempt = &filter.attempt;
        let has_room =
            |node, load: &Demand| node_resources_fit::shortage(attempt, node, load).is_none();
        let size = (
            attempt.template.asked.clone(),
            attempt.template.scored_as,
            std::ptr::from_ref(attempt.profile),
            attempt.moment,
        );
        let loads = attempt.state.loads(attempt.moment);
        let ceilings = rounded_size::nodes_for(attempt);
        let mut cached = attempt.state.resource_scores(
            size,
            || ceilings.with_room.clone(),
            |node| has_room(node, &loads[node.index()]),
        );
        let mut with_room = cached.with_room.clone();
        if let Some(own) = attempt.pod.node() {
            with_room.set(own, has_room(own, attempt.load(own)));
            cached.scores[own.index()] = ScoredNodes::UNKNOWN;
        }

        let feasible = filter.feasible_among(&with_room);
        let ids = attempt.index.order().of(&feasible);
        let (classes, by_class) = relative_scores(attempt, &feasible);
        Self {
            ids,
            attempt,
            plugins: ResourceScores::new(attempt),
            own_id: attempt.pod.node().map(|node| node.id),
            cached,
            ceilings,
            classes,
            by_class,
        }
    }

    /// The score of one of the [`ids`](Self::ids). Those that are the same for all nodes are left
    /// out of the sum. An unknown scheduler gives every node the same.
    pub fn score(&mut self, id: u32) -> i64 {
        if !self.attempt.index.scheduler.knows(&self.attempt.pod) {
            return 0;
        }
        self.relative_score(id) + self.resource_score(id)
    }

    /// The highest [`score`](Self::score) in a run of the [`ids`](Self::ids), and those that have it.
    pub fn best(&mut self, positions: Range<usize>) -> (i64, Vec<u32>) {
        let all_ids = Rc::clone(&self.ids);
        let ids = &all_ids[positions];
        if !self.attempt.index.scheduler.knows(&self.attempt.pod) {
            return (0, ids.to_vec());
        }
        if self.cached.are_kept {
            self.best_of_all(ids)
        } else {
            self.best_of_the_promising(ids)
        }
    }

    /// Most of the scores are known, so one quick pass usually settles it.
    fn best_of_all(&mut self, ids: &[u32]) -> (i64, Vec<u32>) {
        let mut best_score = i64::MIN;
        let mut first_best = 0;
        let mut ties = 0;
        let mut highest_cached = 0;
        let cached = &*self.cached.scores;
        for &id in ids {
            let resource_score = cached[id as usize];
            let score = self.by_class[self.classes.of(id)] + i64::from(resource_score);
            // With no branch, which would often be mispredicted.
            let is_better = score > best_score;
            ties = select_unpredictable(is_better, 1, ties + usize::from(score == best_score));
            first_best = select_unpredictable(is_better, id, first_best);
            best_score = best_score.max(score);
            highest_cached = highest_cached.max(resource_score);
        }
        if highest_cached == ScoredNodes::UNKNOWN {
            for &id in ids {
                self.resource_score(id);
            }
            return self.best_of_all(ids);
        }
        if ties == 1 {
            return (best_score, vec![first_best]);
        }
        let mut best = Vec::with_capacity(ties);
        best.extend(ids.iter().filter(|id| {
            self.relative_score(**id) + i64::from(cached[**id as usize]) == best_score
        }));
        (best_score, best)
    }

    /// Passes over each node whose ceiling is below a score that another has.
    fn best_of_the_promising(&mut self, ids: &[u32]) -> (i64, Vec<u32>) {
        let ceilings = Vec::from_iter(ids.iter().map(|id| self.ceiling(*id)));
        // Beginning with a high score lets more nodes be passed over.
        let Some(likeliest) = (0..ids.len()).max_by_key(|at| ceilings[*at]) else {
            return (i64::MIN, Vec::new());
        };
        let mut best_score = self.score(ids[likeliest]);
        let mut best = Vec::new();
        for (&id, ceiling) in ids.iter().zip(ceilings) {
            if ceiling < best_score {
                continue;
            }
            let score = self.relative_score(id) + self.resource_score(id);
            if score > best_score {
                best_score = score;
                best.clear();
            }
            if score == best_score {
                best.push(id);
            }
        }
        (best_score, best)
    }

    #[inline(always)]
    fn relative_score(&self, id: u32) -> i64 {
        self.by_class[self.classes.of(id)]
    }

    #[inline(always)]
    fn resource_score(&mut self, id: u32) -> i64 {
        if self.cached.scores[id as usize] == ScoredNodes::UNKNOWN {
            let node = self.attempt.index.snapshot.node(id);
            let total = self
                .plugins
                .total(self.attempt.load(node), &node.allocatable);
            self.cached.scores[id as usize] = (total as u32).min(HIGHEST);
        }
        i64::from(self.cached.scores[id as usize])
    }

    /// The node's [`score`](Self::score) is no higher.
    #[inline(always)]
    fn ceiling(&mut self, id: u32) -> i64 {
        if Some(id) == self.own_id {
            return self.score(id);
        }
        let ceiling = match self.ceilings.scores[id as usize] {
            ScoredNodes::UNKNOWN => self.compute_ceiling(id),
            known => known,
        };
        self.relative_score(id) + i64::from(ceiling)
    }

    #[cold]
    fn compute_ceiling(&mut self, id: u32) -> u32 {
        let node = self.attempt.index.snapshot.node(id);
        let ceiling = self
            .plugins
            .ceiling(self.attempt.load(node), &node.allocatable);
        let ceiling = ceiling.map_or(HIGHEST, |total| (total as u32).min(HIGHEST));
        self.ceilings.scores[id as usize] = ceiling;
        ceiling
    }
}

impl Drop for Ranking<'_, '_> {
    fn drop(&mut self) {
        if let Some(id) = self.own_id {
            self.cached.scores[id as usize] = ScoredNodes::UNKNOWN;
        }
    }
}

/// The classes, and the sum of the relative scores for each.
fn relative_scores(attempt: &Attempt<'_, '_>, feasible: &NodeSet) -> (NodeClasses, Vec<i64>) {
    let snapshot = attempt.index.snapshot;
    let plugins = RelativeScores::new(attempt);
    let classes = NodeClasses::new(&plugins.differences(), snapshot.nodes().len());
    let ids = classes.examples(feasible, |_| true);
    let examples = Vec::from_iter(ids.into_iter().map(|id| snapshot.node(id)));

    let mut by_class = vec![0; classes.count()];
    for (node, total) in examples.iter().zip(plugins.totals(&examples, feasible)) {
        by_class[classes.of(node.id)] = total;
    }
    (classes, by_class)
}
