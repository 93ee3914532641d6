//! Improves a set by packing all its pods anew, the hardest first. That finds the last few nodes,
//! for which the gaps of the first pass were too small.

use std::cmp::Reverse;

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
                self.try_change(trial, position, None);
            }
        }
    }

    /// Where the spare room is less than any node that stays, a larger node can still be emptied
    /// in the place of a smaller one.
    pub fn swap_nodes(&mut self, trial: &mut Trial<'_, 'a>) {
        let mut tried = Vec::new();
        while tried.len() < MOST_SWAPS_TRIED
            && let Some((emptied, kept)) = self.best_swap(&tried)
        {
            tried.push((emptied, kept));
            self.try_change(trial, emptied, Some(kept));
        }
    }

    /// The positions of a candidate to empty, and of one to keep instead.
    fn best_swap(&self, tried: &[(usize, usize)]) -> Option<(usize, usize)> {
        let (in_set, outside): (Vec<_>, Vec<_>) =
            (0..self.choices.len()).partition(|position| self.choices[*position].empties());
        let worth = |position| {
            let allocatable = &self.candidate(position).node.allocatable;
            self.problem.packer.weights.worth(allocatable)
        };
        let mut swaps = Vec::new();
        for &kept in in_set.iter().rev() {
            for &emptied in &outside {
                let gain = worth(emptied).saturating_sub(worth(kept));
                // Nodes of one type can differ by a few MiB, which is worth no extra move.
                let is_worth_it = gain > worth(kept) / 10;
                if is_worth_it
                    && !tried.contains(&(emptied, kept))
                    && self.spare_after(emptied, Some(kept)).is_some()
                {
                    swaps.push((Reverse(gain), emptied, Reverse(kept)));
                }
            }
        }
        let (_, emptied, Reverse(kept)) = swaps.into_iter().min()?;
        Some((emptied, kept))
    }

    fn candidate(&self, position: usize) -> &'r Candidate<'a> {
        &self.problem.survey.candidates[position]
    }

    /// `None` if there would be too little.
    fn spare_after(&self, emptied: usize, kept: Option<usize>) -> Option<Resources> {
        let mut spare = self.spare.clone();
        if let Some(kept) = kept {
            spare.add(&self.candidate(kept).usable);
        }
        let lost = &self.candidate(emptied).usable;
        if !spare.covers(lost) {
            return None;
        }
        spare.subtract(lost);
        Some(spare)
    }

    /// Empties one more candidate, and perhaps keeps another, if the pods then still fit.
    fn try_change(&mut self, trial: &mut Trial<'_, 'a>, emptied: usize, kept: Option<usize>) {
        if self.pairs_left == 0 {
            return;
        }
        let Some(spare) = self.spare_after(emptied, kept) else {
            return;
        };
        let mut choices = self.choices.clone();
        choices[emptied] = Choice::Empty;
        if let Some(kept) = kept {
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
            return;
        }
        sort_hardest_first(&mut pods, trial.state(), self.problem.packer.weights);
        if fits
            .into_iter()
            .any(|fit| self.packs(trial, &pods, &receivers, fit))
        {
            self.choices = choices;
            self.spare = spare;
        }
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
