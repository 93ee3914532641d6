//! Chooses the nodes to empty, by bin packing. A node whose pods do not fit is passed over, so it
//! hides no better set behind it.

use std::collections::VecDeque;

use super::{
    choice::{Choice, Problem},
    repacking::Repacking,
};
use crate::{
    cluster::{NodeRef, PodRef},
    cycle::Trial,
    placement::{ClusterState, Moment, packing::Fit},
};

/// A choice for each of the survey's candidates. One cycle empties up to `most_nodes` of them.
/// The trial is left as it was.
pub(super) fn select<'a>(
    problem: Problem<'_, 'a>,
    trial: &mut Trial<'_, 'a>,
    most_nodes: usize,
) -> Vec<Choice<'a>> {
    let before = trial.checkpoint();
    let choices = node_by_node(problem, trial);
    trial.rollback(before);

    let mut repacking = Repacking::new(problem, trial, choices);
    repacking.add_nodes(trial);
    // Over several cycles, each might swap differently, and empty a node that another has filled.
    let size = repacking
        .choices
        .iter()
        .filter(|choice| choice.empties())
        .count();
    // With prices that risk is taken, since a wrong set is paid for every hour.
    let has_prices = problem
        .survey
        .candidates
        .iter()
        .any(|candidate| candidate.price.is_some());
    if has_prices || (size <= most_nodes && !problem.survey.follows_a_batch) {
        repacking.swap_nodes(trial);
    }
    repacking.choices
}

/// Empties the candidates from the best one on, and fills them from the worst one back, until
/// the two meet. Each pod is placed once, so this is quick on any cluster.
fn node_by_node<'a>(problem: Problem<'_, 'a>, trial: &mut Trial<'_, 'a>) -> Vec<Choice<'a>> {
    let mut choices = vec![Choice::Keep(None); problem.survey.candidates.len()];
    let mut receivers = VecDeque::from(problem.receivers(&choices));
    let candidates = &problem.survey.candidates;
    let arrivals = candidates
        .iter()
        .map(|candidate| trial.state().arrivals(candidate.node).len());
    let arrivals = Vec::from_iter(arrivals);
    problem.reserve(trial, receivers.make_contiguous(), Fit::First);
    let smallest = Smallest::of(problem.survey.movable_pods());

    for ((candidate, choice), earlier_arrivals) in candidates.iter().zip(&mut choices).zip(arrivals)
    {
        let node = candidate.node;
        if trial.state().arrivals(node).len() > earlier_arrivals {
            continue;
        }
        if let Some(position) = receivers.iter().rposition(|other| *other == node) {
            receivers.remove(position);
        }
        let before = trial.checkpoint();
        let nodes = receivers.iter().copied();
        match trial.pack(problem.packer, &candidate.pods, nodes, Fit::First) {
            Ok(()) => *choice = Choice::Empty,
            Err(pod) => {
                trial.rollback(before);
                *choice = Choice::Keep(Some(pod));
                if node.takes_pods() {
                    receivers.push_front(node);
                }
            }
        }
        // Or each later pod would be tried on thousands of full nodes first.
        let state = trial.state();
        receivers.retain(|node| smallest.may_fit(state, *node));
    }
    choices
}

/// The least that any of some pods requests.
struct Smallest {
    cpu: i64,
    memory: i64,
}

impl Smallest {
    fn of<'a>(pods: impl Iterator<Item = PodRef<'a>>) -> Self {
        let mut smallest = Self {
            cpu: i64::MAX,
            memory: i64::MAX,
        };
        for pod in pods {
            let asked = &pod.template.asked.requests;
            smallest.cpu = smallest.cpu.min(asked.cpu);
            smallest.memory = smallest.memory.min(asked.memory);
        }
        smallest
    }

    fn may_fit(&self, state: &ClusterState<'_>, node: NodeRef<'_>) -> bool {
        let requested = &state.loads(Moment::Later)[node.index()].requests;
        let allocatable = &node.allocatable;
        requested.pods < allocatable.pods
            && self.cpu <= allocatable.cpu.saturating_sub(requested.cpu)
            && self.memory <= allocatable.memory.saturating_sub(requested.memory)
    }
}
