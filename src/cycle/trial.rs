//! Tries moves on the simulated cluster, and takes them back.

use std::cmp::Reverse;

use super::{
    EnabledStrategy, KeepReason,
    admission::Question,
    decider::{Approval, Checkpoint, Decider, Pick},
};
use crate::{
    cluster::{NodeRef, PodRef},
    placement::{ClusterState, Moment, PodFilter, Presence},
};

/// With more pods than this, trying other orders costs more than it is likely to gain.
const MOST_TO_ORDER: usize = 200;

/// A chance this high is 1, but for rounding.
const CERTAIN: f64 = 1.0 - 1e-6;

/// A pod that would stay, and why.
pub(crate) type Obstacle<'a> = (PodRef<'a>, KeepReason);

/// Moves on paper, with every check and the prediction. Dropping it takes them all back.
pub(crate) struct Trial<'t, 'a> {
    decider: &'t mut Decider<'a>,
    strategy: &'a EnabledStrategy,
    question: Question,
    start: Checkpoint,
}

/// A point in a trial.
#[derive(Clone, Copy)]
pub(crate) struct TrialCheckpoint(Checkpoint);

impl Drop for Trial<'_, '_> {
    fn drop(&mut self) {
        self.decider.rollback(self.start);
    }
}

impl<'t, 'a> Trial<'t, 'a> {
    pub(super) fn new(
        decider: &'t mut Decider<'a>,
        strategy: &'a EnabledStrategy,
        question: Question,
    ) -> Self {
        Self {
            start: decider.checkpoint(),
            decider,
            strategy,
            question,
        }
    }

    /// Ends the trial, and leaves its moves in the simulation.
    pub fn keep(mut self) {
        self.start = self.decider.checkpoint();
    }

    pub fn state(&self) -> &ClusterState<'a> {
        self.decider.state()
    }

    pub fn checkpoint(&self) -> TrialCheckpoint {
        TrialCheckpoint(self.decider.checkpoint())
    }

    pub fn rollback(&mut self, checkpoint: TrialCheckpoint) {
        self.decider.rollback(checkpoint.0);
    }

    /// No move may end on the node from now on. With `moves.steer`, it is tainted too.
    pub fn close(&mut self, node: NodeRef<'a>) {
        let moves = self.decider.context.profile(self.strategy).moves;
        let steers = moves.is_some_and(|moves| moves.steer);
        self.decider.change_state(|state| {
            state.close(node);
            // A cordon does what the taint would.
            if steers && !state.is_cordoned(node) {
                state.set_tainted(node, true);
            }
        });
    }

    /// The scheduler takes the node for unschedulable from now on.
    pub fn cordon(&mut self, node: NodeRef<'a>) {
        self.decider.change_state(|state| state.cordon(node));
    }

    /// Only the checks, which cost far less than a move and do not depend on where pods land.
    pub fn admit(&self, pod: PodRef<'a>) -> Result<(), KeepReason> {
        let pick = self.decider.pick(self.strategy, pod, self.question);
        self.decider.admit(&pick).map_err(|refusal| refusal.reason)
    }

    /// Only the checks too, but each pod then counts against the limits for the next. If one
    /// fails, none counts.
    pub fn reserve_evictions(&mut self, pods: &[PodRef<'a>]) -> Result<(), Obstacle<'a>> {
        let before = self.checkpoint();
        for &pod in pods {
            let pick = self
                .decider
                .pick(self.strategy, pod, Question::MayJoinBatch);
            if let Err(refusal) = self.decider.admit(&pick) {
                self.rollback(before);
                return Err((pod, refusal.reason));
            }
            self.decider.charge_limits(pod);
        }
        Ok(())
    }

    /// The pod is gone, with no check and no replacement.
    pub fn remove(&mut self, pod: PodRef<'a>) {
        self.decider.change_state(|state| state.remove_pod(pod));
    }

    /// A new pod like this one runs on the node, with no check and no prediction.
    pub fn assume(&mut self, pod: PodRef<'a>, node: NodeRef<'a>) {
        self.decider
            .change_state(|state| state.add_pod(pod, node, Presence::Running));
    }

    /// As [`try_move`](Self::try_move), but the move must help in every simulated state. Hundreds
    /// of moves that count on each other cannot each take the risk that one move may.
    pub fn try_certain_move(
        &mut self,
        pod: PodRef<'a>,
        pinned_to: Option<NodeRef<'a>>,
    ) -> Result<(), KeepReason> {
        let before = self.checkpoint();
        let (approval, _) = self.approve(pod, pinned_to)?;
        if approval
            .forecast
            .chance
            .is_some_and(|chance| chance < CERTAIN)
        {
            self.rollback(before);
            return Err(KeepReason::NoBetter);
        }
        Ok(())
    }

    /// As [`obstacles`](Self::obstacles), for moves that must be certain.
    pub fn uncertain_moves(&mut self, pods: &[PodRef<'a>], most: usize) -> Vec<Obstacle<'a>> {
        self.failures(pods, most, |trial, pod| trial.try_certain_move(pod, None))
    }

    /// Moves a pod, and returns where its replacement is expected. With `pinned_to`, the move
    /// must end on that node.
    pub fn try_move(
        &mut self,
        pod: PodRef<'a>,
        pinned_to: Option<NodeRef<'a>>,
    ) -> Result<Option<NodeRef<'a>>, KeepReason> {
        let (_, destination) = self.approve(pod, pinned_to)?;
        Ok(destination)
    }

    pub(super) fn approve(
        &mut self,
        pod: PodRef<'a>,
        pinned_to: Option<NodeRef<'a>>,
    ) -> Result<(Approval<'a>, Option<NodeRef<'a>>), KeepReason> {
        let pick = Pick {
            pinned_to,
            ..self.decider.pick(self.strategy, pod, self.question)
        };
        let mut approval = self
            .decider
            .decide(&pick)
            .map_err(|refusal| refusal.reason)?;
        let destination = self.decider.apply(&approval);
        if let Some(node) = destination {
            approval.forecast.narrow_to(node);
        }
        Ok((approval, destination))
    }

    /// The pods that would stay if all were moved in this order. It stops once it has found `most`.
    pub fn obstacles(&mut self, pods: &[PodRef<'a>], most: usize) -> Vec<Obstacle<'a>> {
        self.failures(pods, most, |trial, pod| trial.try_move(pod, None).map(drop))
    }

    fn failures(
        &mut self,
        pods: &[PodRef<'a>],
        most: usize,
        try_move: impl Fn(&mut Self, PodRef<'a>) -> Result<(), KeepReason>,
    ) -> Vec<Obstacle<'a>> {
        let before = self.checkpoint();
        let mut found = Vec::new();
        for pod in pods {
            if found.len() >= most {
                break;
            }
            if let Err(why) = try_move(self, *pod) {
                found.push((*pod, why));
            }
        }
        self.rollback(before);
        found
    }

    /// Two orders that often succeed where another fails. A pod that fits anywhere can take the
    /// only place of one that does not, and a large pod can take the room of several small ones.
    fn other_orders(&self, pods: &[PodRef<'a>]) -> [Vec<PodRef<'a>>; 2] {
        let size = |pod: &PodRef<'a>| (pod.request("cpu"), pod.request("memory"));

        let mut hardest_first = pods.to_vec();
        hardest_first.sort_by_cached_key(|pod| {
            let filter = PodFilter::new(self.state(), *pod, Moment::Throughout);
            let nodes = self.decider.context.snapshot.nodes();
            let places = nodes.filter(|node| filter.admits(*node)).count();
            (places, Reverse(size(pod)))
        });

        let mut smallest_first = pods.to_vec();
        smallest_first.sort_by_key(size);
        [hardest_first, smallest_first]
    }

    /// With prediction, puts the pods into the order that lets the most of them move.
    pub fn order_for_moving(&mut self, pods: &mut Vec<PodRef<'a>>) {
        if !self.decider.context.predicts || !(2..=MOST_TO_ORDER).contains(&pods.len()) {
            return;
        }
        let mut fewest = self.obstacles(pods, usize::MAX).len();
        if fewest == 0 {
            return;
        }
        for order in self.other_orders(pods) {
            let staying = self.obstacles(&order, fewest).len();
            if staying < fewest {
                fewest = staying;
                *pods = order;
            }
        }
    }

    /// Moves all of the pods or none. They are left in the order in which they moved.
    pub fn empty(&mut self, pods: &mut Vec<PodRef<'a>>) -> Result<(), Obstacle<'a>> {
        self.order_for_emptying(pods)?;
        for pod in pods.iter() {
            self.try_move(*pod, None).map_err(|why| (*pod, why))?;
        }
        Ok(())
    }

    /// Puts the pods into an order in which all can move, or says which one cannot and why.
    pub fn order_for_emptying(&mut self, pods: &mut Vec<PodRef<'a>>) -> Result<(), Obstacle<'a>> {
        for pod in pods.iter() {
            self.admit(*pod).map_err(|why| (*pod, why))?;
        }
        let Some((stuck, why)) = self.obstacles(pods, 1).pop() else {
            return Ok(());
        };
        // If the first pod cannot go with all the room to itself, no other order will help.
        if stuck.id != pods[0].id {
            for order in self.other_orders(pods) {
                if self.obstacles(&order, 1).is_empty() {
                    *pods = order;
                    return Ok(());
                }
            }
        }
        Err((stuck, why))
    }
}
