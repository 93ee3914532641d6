//! The question that a selection answers, and the form of its answer.

use super::survey::Survey;
use crate::{
    cluster::{NodeRef, PodRef},
    cycle::Trial,
    placement::packing::{Fit, Packer},
};

/// What becomes of a candidate.
#[derive(Clone, Copy)]
pub(super) enum Choice<'a> {
    Empty,
    /// It has the pod that found no room, if one pod was to blame.
    Keep(Option<PodRef<'a>>),
    /// It could be emptied, but this pod would then find no place if a node failed.
    Spare(PodRef<'a>),
}

impl Choice<'_> {
    pub fn empties(self) -> bool {
        matches!(self, Self::Empty)
    }
}

/// Which of the survey's candidates can be emptied together?
#[derive(Clone, Copy)]
pub(super) struct Problem<'p, 'a> {
    pub survey: &'p Survey<'a>,
    pub packer: Packer<'p>,
    /// Room is kept for one more pod like each of these.
    pub reserved: &'p [PodRef<'a>],
}

impl<'a> Problem<'_, 'a> {
    /// The nodes that stay and may take pods, the surest to stay first.
    pub fn receivers(&self, choices: &[Choice<'a>]) -> Vec<NodeRef<'a>> {
        let mut nodes = self.survey.anchors.clone();
        for (candidate, choice) in self.survey.candidates.iter().zip(choices).rev() {
            if !choice.empties() && candidate.node.takes_pods() {
                nodes.push(candidate.node);
            }
        }
        nodes
    }

    /// Takes the reserved room in the trial. Returns whether there was enough.
    pub fn reserve(&self, trial: &mut Trial<'_, 'a>, receivers: &[NodeRef<'a>], fit: Fit) -> bool {
        let mut has_room = true;
        for &pod in self.reserved {
            let nodes = receivers.iter().copied();
            match self.packer.choose(trial.state(), pod, nodes, fit) {
                Some(node) => trial.assume(pod, node),
                None => has_room = false,
            }
        }
        has_room
    }
}
