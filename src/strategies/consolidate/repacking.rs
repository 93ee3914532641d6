//! Improves a set by packing all its pods anew, the hardest first. That finds the last few nodes,
//! for which the gaps of the first pass were too small.

use super::{
    choice::{Choice, Problem},
    survey::{Candidate, free_room},
};
use crate::{
    cluster::{NodeRef, PodRef, Resources},
    cycle::Trial,
    placement::packing::{Fit, sort_hardest_first},
};

/// Repacking stops once it has tried a pod on a node this often, which takes about a second. With
/// no limit, 1,000 nodes with hard rules take over 40 s in place of 4. With no repacking, the
/// microservice trace frees up to 1.7% less CPU.
const MOST_PAIRS: usize = 50_000_000;
/// With no swaps, the microservice trace frees 0.7% less CPU.
const MOST_SWAPS_TRIED: usize = 10;
/// A large node may be swapped for this many small ones.
const MOST_KEPT_IN_A_SWAP: usize = 4;

/// Empties one more candidate, and keeps others in its place. Each is a position among the candidates.
#[derive(PartialEq)]
struct Change {
    emptied: usize,
    kept: Vec<usize>,
}

pub(super) struct Repacking<'r, 'a> {
    problem: Problem<'r, 'a>,
    pub choices: Vec<Choice<'a>>,
    /// What the nodes that stay will have left, all added up. Most changes fail on this alone.
    spare: Resources,
    pairs_left: usize,
}

impl<'r, 'a> Repacking<'r, 'a> {
    pub fn new(problem: Problem<'r, 'a>, trial: &Trial<'_, 'a>, choices: Vec<Choice<'a>>) -> Self {
        let mut spare = Resources::default();
        for node in &problem.survey.anchors {
            spare.add(&free_room(trial.state(), *node, problem.packer.targets));
        }
        for (candidate, choice) in problem.survey.candidates.iter().zip(&choices) {
            if !choice.empties() {
                spare.add(&candidate.usable);
            }
            spare.subtract(&candidate.demand);
        }
        for pod in problem.reserved {
            spare.subtract(&pod.template.asked.requests);
        }
        Self {
            problem,
            choices,
            spare,
            pairs_left: MOST_PAIRS,
        }
    }

    /// Tries to add each candidate that is kept.
    pub fn add_nodes(&mut self, trial: &mut Trial<'_, 'a>) {
        for position in 0..self.choices.len() {
            if !self.choices[position].empties() {
                self.try_change(
                    trial,
                    &Change {
                        emptied: position,
                        kept: Vec::new(),
                    },
                );
            }
        }
    }

    /// Where the spare room is less than any node that stays, a node can still be emptied in the place
    /// of others that are worth less.
    pub fn swap_nodes(&mut self, trial: &mut Trial<'_, 'a>) {
        let mut failed = Vec::new();
        while failed.len() < MOST_SWAPS_TRIED
            && self.pairs_left > 0
            && let Some(swap) = self.best_swap(&failed)
        {
            if self.try_change(trial, &swap) {
                self.add_nodes(trial);
            } else {
                failed.push(swap);
            }
        }
    }

    fn best_swap(&self, failed: &[Change]) -> Option<Change> {
        let (in_set, outside): (Vec<_>, Vec<_>) =
            (0..self.choices.len()).partition(|position| self.choices[*position].empties());
        let weights = self.problem.packer.weights;
        let values: Vec<_> = self
            .problem
            .survey
            .candidates
            .iter()
            .map(|candidate| candidate.value(weights))
            .collect();
        let mut best = None;
        let mut best_gain = 0;
        for &emptied in &outside {
            // Nodes of one type can differ by a few MiB, which is worth no extra move. A price is exact.
            let least_gain = if self.candidate(emptied).price.is_some() {
                0
            } else {
                values[emptied] / 11
            };
            let mut consider = |kept: &[usize]| {
                let gain = kept.iter().fold(values[emptied], |gain, kept| {
                    gain.saturating_sub(values[*kept])
                });
                if gain <= best_gain.max(least_gain) {
                    return;
                }
                let swap = Change {
                    emptied,
                    kept: kept.to_vec(),
                };
                if !failed.contains(&swap) && self.spare_after(&swap).is_some() {
                    best = Some(swap);
                    best_gain = gain;
                }
            };
            for &kept in in_set.iter().rev() {
                consider(&[kept]);
            }
            // The last of the set have the cheapest room.
            let cheaper = in_set
                .iter()
                .rev()
                .filter(|kept| values[**kept] < values[emptied]);
            let cheaper: Vec<_> = cheaper.copied().take(MOST_KEPT_IN_A_SWAP).collect();
            for count in 2..=cheaper.len() {
                consider(&cheaper[..count]);
            }
        }
        best
    }

    fn candidate(&self, position: usize) -> &'r Candidate<'a> {
        &self.problem.survey.candidates[position]
    }

    /// `None` if there would be too little.
    fn spare_after(&self, change: &Change) -> Option<Resources> {
        let mut spare = self.spare.clone();
        for &kept in &change.kept {
            spare.add(&self.candidate(kept).usable);
        }
        let lost = &self.candidate(change.emptied).usable;
        if !spare.covers(lost) {
            return None;
        }
        spare.subtract(lost);
        Some(spare)
    }

    /// Makes the change if the pods then still fit, and returns whether it did.
    fn try_change(&mut self, trial: &mut Trial<'_, 'a>, change: &Change) -> bool {
        if self.pairs_left == 0 {
            return false;
        }
        let Some(spare) = self.spare_after(change) else {
            return false;
        };
        let mut choices = self.choices.clone();
        choices[change.emptied] = Choice::Empty;
        for &kept in &change.kept {
            choices[kept] = Choice::Keep(None);
        }
        let receivers = self.problem.receivers(&choices);
        let mut pods = Vec::new();
        for (position, choice) in choices.iter().enumerate() {
            if choice.empties() {
                pods.extend(&self.candidate(position).pods);
            }
        }
        let fits = [Fit::Loosest, Fit::Tightest];
        let pairs = fits.len() * pods.len() * receivers.len();
        self.pairs_left = self.pairs_left.saturating_sub(pairs);
        if self.pairs_left == 0 {
            return false;
        }
        sort_hardest_first(&mut pods, trial.state(), self.problem.packer.weights);
        let packs = fits
            .into_iter()
            .any(|fit| self.packs(trial, &pods, &receivers, fit));
        if packs {
            self.choices = choices;
            self.spare = spare;
        }
        packs
    }

    fn packs(
        &self,
        trial: &mut Trial<'_, 'a>,
        pods: &[PodRef<'a>],
        receivers: &[NodeRef<'a>],
        fit: Fit,
    ) -> bool {
        let before = trial.checkpoint();
        let is_reserved = self.problem.reserve(trial, receivers, fit);
        let nodes = receivers.iter().copied();
        let packs = is_reserved && trial.pack(self.problem.packer, pods, nodes, fit).is_ok();
        trial.rollback(before);
        packs
    }
}
