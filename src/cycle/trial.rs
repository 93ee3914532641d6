//! Tries moves on the simulated cluster, and takes them back.

use super::{
    EnabledStrategy, KeepReason,
    admission::Question,
    decider::{Approval, Checkpoint, Decider, Pick},
    planned::MoveSettings,
};
use crate::{
    cluster::{NodeRef, PodRef},
    placement::{
        ClusterState, Presence,
        packing::{Fit, Packer},
    },
};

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
    needs_certainty: bool,
}

/// A move that has been made in a trial.
pub(super) struct Step<'a> {
    pub approval: Approval<'a>,
    pub destination: Option<NodeRef<'a>>,
}

impl<'a> Step<'a> {
    pub fn pod(&self) -> PodRef<'a> {
        self.approval.pick.pod
    }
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
            needs_certainty: false,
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

    fn moves(&self) -> Option<MoveSettings> {
        self.decider.context.profile(self.strategy).moves
    }

    pub(super) fn queues(&self) -> bool {
        self.moves().is_some()
    }

    pub(super) fn steers(&self) -> bool {
        self.moves().is_some_and(|moves| moves.steer)
    }

    /// From now on a move must help in every simulated state. Hundreds of moves that count on each
    /// other cannot each take the risk that one move may.
    pub fn ask_for_certainty(&mut self) {
        self.needs_certainty = true;
    }

    /// No move may end on the node from now on. With `moves.steer`, it is tainted too.
    pub fn close(&mut self, node: NodeRef<'a>) {
        let steers = self.steers();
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

    /// Moves the pods where the packer would, with no check. Stops at the first that fits nowhere.
    pub fn pack(
        &mut self,
        packer: Packer<'_>,
        pods: &[PodRef<'a>],
        receivers: impl IntoIterator<Item = NodeRef<'a>> + Clone,
        fit: Fit,
    ) -> Result<(), PodRef<'a>> {
        for &pod in pods {
            if pod.gets_scheduled_replacement() {
                let node = packer.choose(self.state(), pod, receivers.clone(), fit);
                self.assume(pod, node.ok_or(pod)?);
            }
            self.remove(pod);
        }
        Ok(())
    }

    /// Moves a pod, and returns where its replacement is expected.
    pub fn try_move(&mut self, pod: PodRef<'a>) -> Result<Option<NodeRef<'a>>, KeepReason> {
        Ok(self.step(pod, None)?.destination)
    }

    /// With `pinned_to`, the move must end on that node.
    pub(super) fn step(
        &mut self,
        pod: PodRef<'a>,
        pinned_to: Option<NodeRef<'a>>,
    ) -> Result<Step<'a>, KeepReason> {
        let pick = Pick {
            pinned_to,
            ..self.decider.pick(self.strategy, pod, self.question)
        };
        let mut approval = self
            .decider
            .decide(&pick)
            .map_err(|refusal| refusal.reason)?;
        if self.needs_certainty
            && approval
                .forecast
                .chance
                .is_some_and(|chance| chance < CERTAIN)
        {
            return Err(KeepReason::NoBetter);
        }
        let destination = self.decider.apply(&approval);
        if let Some(node) = destination {
            approval.forecast.narrow_to(node);
        }
        Ok(Step {
            approval,
            destination,
        })
    }

    /// Moves all of the pods in this order, or none. The error is never empty.
    pub(super) fn move_all(
        &mut self,
        pods: &[PodRef<'a>],
    ) -> Result<Vec<Step<'a>>, Vec<Obstacle<'a>>> {
        let before = self.checkpoint();
        let mut steps = Vec::with_capacity(pods.len());
        let mut obstacles = Vec::new();
        for &pod in pods {
            match self.step(pod, None) {
                Ok(step) => steps.push(step),
                Err(why) => obstacles.push((pod, why)),
            }
        }
        if obstacles.is_empty() {
            return Ok(steps);
        }
        self.rollback(before);
        Err(obstacles)
    }

    /// The pods that would stay if all were moved in this order. It stops once it has found `most`.
    pub fn obstacles(&mut self, pods: &[PodRef<'a>], most: usize) -> Vec<Obstacle<'a>> {
        let before = self.checkpoint();
        let failures = pods
            .iter()
            .filter_map(|&pod| Some((pod, self.try_move(pod).err()?)));
        let found = failures.take(most).collect();
        self.rollback(before);
        found
    }
}
