//! Decides whether a pod may go, and keeps count of those that have. It reports nothing and
//! calls nobody, so a cycle, a trial, the last look and the queue of moves can all use it.

use super::{
    EnabledStrategy, KeepReason, Method, MoveSettings, NoSurge, QueuedMove, Surge,
    admission::{
        Action, Candidate, Charge, EvictionCounts, Question, Refusal, admit, budget_charged_for,
        causes_downtime, check_surge,
    },
    context::Context,
    history::History,
    planned::{QueueView, Urgency},
    prediction::{
        Forecast, Goals, MoveRequest, Scales, Simulation, SimulationCheckpoint, predict_move,
        predict_restart,
    },
};
use crate::{
    cluster::{DisruptionBudget, NodeRef, PodRef, marks::Destinations},
    placement::{ClusterState, Misfit, Moment, PodFilter},
};

/// A pod that a strategy has picked, and how it may be moved.
#[derive(Clone, Copy)]
pub(super) struct Pick<'a> {
    pub strategy: &'a EnabledStrategy,
    pub pod: PodRef<'a>,
    pub question: Question,
    /// `None` if the pod is evicted at once.
    pub moves: Option<MoveSettings>,
    /// No other destination will do.
    pub pinned_to: Option<NodeRef<'a>>,
}

impl Pick<'_> {
    fn is_drain(&self) -> bool {
        self.moves.is_some_and(MoveSettings::is_drain)
    }

    /// Whether the pod goes although the prediction is against it. One that tolerates the cordon
    /// may come back, and kubectl evicts it all the same.
    fn goes_despite(&self, reason: KeepReason) -> bool {
        use KeepReason::{ComesBack, DestinationClosed, EvictedAgain};
        match self.moves.map(|moves| moves.urgency) {
            None | Some(Urgency::Policy) => false,
            Some(Urgency::Drain) => matches!(reason, ComesBack | DestinationClosed | EvictedAgain),
            Some(Urgency::ForcedDrain) => true,
        }
    }
}

/// A pod may go.
#[derive(Clone)]
pub(super) struct Approval<'a> {
    pub pick: Pick<'a>,
    pub node: NodeRef<'a>,
    pub method: Method,
    /// Why the pod is evicted first, though a surge is preferred.
    pub no_surge: Option<NoSurge>,
    pub forecast: Forecast<'a>,
    /// Why the prediction is against it, if a drain moves it all the same.
    pub despite: Option<KeepReason>,
    /// Its workload will have no Ready pod for a while.
    pub downtime: bool,
    budget: Option<&'a DisruptionBudget>,
}

#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    counts: usize,
    simulation: SimulationCheckpoint,
}

pub(super) struct Decider<'a> {
    pub context: Context<'a>,
    pub history: History<'a>,
    pub goals: Goals<'a>,
    counts: EvictionCounts<'a>,
    simulation: Simulation<'a>,
}

impl<'a> Decider<'a> {
    /// Starts from the snapshot, with what the ledger and the queue know and it does not show yet.
    pub fn new(
        context: Context<'a>,
        history: History<'a>,
        state: ClusterState<'a>,
        queue: Option<&'a QueueView>,
    ) -> Self {
        let snapshot = context.snapshot;
        let mut decider = Self {
            simulation: Simulation::new(state, context.policy.grace_period),
            context,
            history,
            goals: Goals::default(),
            counts: EvictionCounts::default(),
        };
        for pod in decider.history.evicted_but_not_shown() {
            decider.recall_eviction(pod, true);
        }
        // A background eviction counts against the limits for as long as it lasts.
        for pod in decider.history.migrating_pods() {
            decider.counts.charge(Charge {
                limits: true,
                ..Charge::nothing(pod)
            });
        }
        if decider.context.predicts {
            decider.simulation.assume_awaited_pods();
        }
        if let Some(queue) = queue {
            decider.counts.start_from(&queue.spent, snapshot);
            for node in queue
                .closed
                .iter()
                .filter_map(|name| snapshot.node_named(name))
            {
                decider.change_state(|state| state.close(node));
            }
            for queued in &queue.moves {
                decider.recall_move(queued);
            }
        }
        decider
    }

    fn recall_eviction(&mut self, pod: PodRef<'a>, unplaced: bool) {
        self.counts.charge(Charge {
            lost: true,
            unavailable: true,
            budget: budget_charged_for(self.context.snapshot, &self.counts, pod.get()),
            unplaced,
            ..Charge::nothing(pod)
        });
        self.simulation.evict(pod, &Forecast::unplaced());
    }

    fn recall_move(&mut self, queued: &QueuedMove) {
        let snapshot = self.context.snapshot;
        let Some(pod) = snapshot.same_pod(&queued.pod) else {
            return;
        };
        let lost = Charge {
            lost: true,
            ..Charge::nothing(pod)
        };
        match queued.started {
            None => {
                self.counts.charge(lost);
                self.simulation.complete(pod, &Forecast::unplaced());
            }
            Some(Method::Surge) => {
                self.counts.charge(lost);
                self.simulation.release(pod, &Forecast::unplaced());
            }
            Some(Method::Evict) if !pod.is_terminating() => self.recall_eviction(pod, false),
            Some(Method::Evict) if pod.is_owned_by("StatefulSet") => return,
            Some(Method::Evict) => {}
        }
        if let Some(node) = queued
            .awaited_on
            .as_ref()
            .and_then(|name| snapshot.node_named(name))
        {
            self.simulation.assume_on(pod, node);
        }
    }

    pub fn state(&self) -> &ClusterState<'a> {
        self.simulation.state()
    }

    pub fn is_left_without_room(&self, pod: PodRef<'a>) -> bool {
        self.simulation.is_left_without_room(pod)
    }

    /// Counts a pod against the limits and its workload's cooldown, and leaves it where it is.
    pub fn charge_limits(&mut self, pod: PodRef<'a>) {
        self.counts.charge(Charge {
            limits: true,
            lost: true,
            ..Charge::nothing(pod)
        });
    }

    /// Keeps room for the replacement of a pod that is to move later: on `wanted` if it still fits
    /// there, and else on the first node where it does.
    pub fn promise_room(&mut self, pod: PodRef<'a>, wanted: Option<NodeRef<'a>>) {
        let Some(wanted) = wanted else { return };
        let state = self.state();
        let filter = PodFilter::new(state, pod, Moment::Later);
        let is_open = |node: &NodeRef<'a>| {
            filter.admits(*node)
                && Some(*node) != pod.node()
                && !state.closed_nodes().contains(*node)
        };
        let place = Some(wanted)
            .filter(is_open)
            .or_else(|| filter.admitted().find(is_open));
        drop(filter);
        if let Some(node) = place {
            self.simulation.promise_room(pod, node);
        }
    }

    /// Makes the same change in each simulated state.
    pub fn change_state(&mut self, change: impl Fn(&mut ClusterState<'a>)) {
        self.simulation.change(change);
    }

    pub fn action(&self, strategy: &EnabledStrategy) -> Action {
        if !self.goals.moves_pods(strategy) {
            Action::Remove
        } else if self.context.predicts {
            Action::PredictedMove
        } else {
            Action::UnpredictedMove
        }
    }

    /// A pick as the policy would have it moved.
    pub fn pick(
        &self,
        strategy: &'a EnabledStrategy,
        pod: PodRef<'a>,
        question: Question,
    ) -> Pick<'a> {
        let is_move = self.action(strategy) != Action::Remove && pod.is_live();
        // No pod can be surged with prediction off, and `Preferred` alone then evicts as upstream does.
        let applies = |moves: &MoveSettings| self.context.predicts || !moves.only_prefers_surge();
        Pick {
            strategy,
            pod,
            question,
            moves: self
                .context
                .profile(strategy)
                .moves
                .filter(|moves| is_move && applies(moves)),
            pinned_to: None,
        }
    }

    pub fn candidate(&self, pick: &Pick<'a>, method: Method) -> Candidate<'_, 'a> {
        Candidate {
            pod: pick.pod,
            strategy: pick.strategy,
            action: self.action(pick.strategy),
            moves: pick.moves,
            method,
            context: &self.context,
            counts: &self.counts,
            history: &self.history,
            state: self.state(),
        }
    }

    /// Surge if the settings and the pod allow it; else evict, and why if a surge was wanted.
    fn first_method(&self, pick: &Pick<'a>) -> (Method, Option<NoSurge>) {
        if pick.moves.is_none_or(|moves| moves.surge == Surge::Never) {
            return (Method::Evict, None);
        }
        // The replacement of a crashing pod may never be Ready, and a drain must not wait for it.
        if !pick.pod.ready && pick.is_drain() {
            return (Method::Evict, None);
        }
        match check_surge(pick.pod, self.context.snapshot) {
            Ok(()) => (Method::Surge, None),
            // The checks make it wait.
            Err(obstacle) if obstacle.will_pass() && pick.question != Question::MayGoAtLast => {
                (Method::Surge, None)
            }
            Err(obstacle) => (Method::Evict, Some(obstacle)),
        }
    }

    /// Only the checks, which cost far less than a prediction.
    pub fn admit(&self, pick: &Pick<'a>) -> Result<(), Refusal> {
        let (method, _) = self.first_method(pick);
        admit(&self.candidate(pick, method), pick.question)
    }

    /// The checks, then the prediction. It changes nothing: see [`apply`](Self::apply).
    pub fn decide(&mut self, pick: &Pick<'a>) -> Result<Approval<'a>, Refusal> {
        let (mut method, mut no_surge) = self.first_method(pick);
        let mut admitted = admit(&self.candidate(pick, method), pick.question);
        if pick.question == Question::MayGoAtLast
            && admitted.is_err_and(|refusal| refusal.reason == KeepReason::QuotaInUse)
        {
            (method, no_surge) = (Method::Evict, Some(NoSurge::Quota));
            admitted = admit(&self.candidate(pick, method), pick.question);
        }
        admitted?;
        let mut predicted = self.predict(pick, method);
        if let Ok(forecast) = predicted {
            return self.approve(pick, method, no_surge, forecast);
        }
        if method == Method::Surge {
            // The pod itself may be what keeps its replacement from a good node.
            predicted = self.predict(pick, Method::Evict);
        }
        let evicted_first = match predicted {
            Ok(forecast) => forecast,
            Err(reason) if pick.goes_despite(reason) => {
                let approval = self.approve(pick, method, no_surge, Forecast::unplaced())?;
                return Ok(Approval {
                    despite: Some(reason),
                    ..approval
                });
            }
            Err(reason) => return Err(Refusal::predicted(reason)),
        };
        if pick
            .moves
            .is_some_and(|moves| moves.surge == Surge::Required)
        {
            return Err(Refusal::predicted(KeepReason::CannotSurge(NoSurge::NoRoom)));
        }
        admit(&self.candidate(pick, Method::Evict), pick.question)?;
        self.approve(pick, Method::Evict, Some(NoSurge::NoRoom), evicted_first)
    }

    fn approve(
        &self,
        pick: &Pick<'a>,
        method: Method,
        no_surge: Option<NoSurge>,
        forecast: Forecast<'a>,
    ) -> Result<Approval<'a>, Refusal> {
        let is_down = method == Method::Evict;
        let budget = budget_charged_for(self.context.snapshot, &self.counts, pick.pod.get());
        Ok(Approval {
            pick: *pick,
            node: pick
                .pod
                .node()
                .ok_or(Refusal::predicted(KeepReason::OutOfScope))?,
            method,
            no_surge,
            forecast,
            despite: None,
            downtime: is_down && causes_downtime(&self.candidate(pick, method)),
            budget: budget.filter(|_| is_down),
        })
    }

    fn predict(&mut self, pick: &Pick<'a>, method: Method) -> Result<Forecast<'a>, KeepReason> {
        let Pick { strategy, pod, .. } = *pick;
        if !self.context.predicts || !pod.is_live() {
            return Ok(Forecast::unplaced());
        }
        if self.action(strategy) == Action::Remove {
            return predict_restart(&self.simulation, pod);
        }
        let from = pod.node().ok_or(KeepReason::OutOfScope)?;
        let mut scales = Scales {
            request: move_request(pick, from, method),
            goals: &self.goals,
            context: &self.context,
        };
        let mut predicted = predict_move(&scales, &mut self.simulation);
        // If the image does not run there, the surge is undone and nothing is lost.
        if matches!(predicted, Err(KeepReason::Unsuitable(Misfit::Processor)))
            && scales.request.is_drained
            && method == Method::Surge
        {
            scales.request.may_try_processor = true;
            predicted = predict_move(&scales, &mut self.simulation);
        }
        let workload = self.context.workloads.of(pod);
        // A pod that moves only so that its node can be freed is never left Pending for that.
        let is_optional = self.state().closed_nodes().contains(from) && !pick.is_drain();
        let may_be_stranded = method == Method::Evict
            && !is_optional
            && self.context.policy.evicts_without_room(strategy);
        // A surge risks nothing, and a sibling with a disk of its own says nothing of this pod.
        let ignores_siblings =
            pick.is_drain() && (method == Method::Surge || !pod.claims.is_empty());
        match predicted {
            Ok(forecast) if ignores_siblings => Ok(forecast),
            // The scheduler has just failed to place a replica, whatever our model says.
            Ok(forecast)
                if forecast.is_placed()
                    && workload.is_some_and(|workload| workload.unschedulable) =>
            {
                Err(KeepReason::ReplicaPending)
            }
            Err(KeepReason::FitsNowhere) if may_be_stranded => {
                // One Pending pod is enough to make an autoscaler add a node.
                let awaits_a_node = workload.is_some_and(|workload| workload.lacks_a_bound_pod());
                if awaits_a_node || self.counts.in_workload_of(pod).unplaced > 0 {
                    return Err(KeepReason::ReplicaPending);
                }
                Ok(Forecast::unplaced())
            }
            verdict => verdict,
        }
    }

    /// The nodes on which an approved move's replacement would count as well placed.
    pub fn good_destinations(&self, approval: &Approval<'a>) -> Destinations {
        let unpinned = Pick {
            pinned_to: None,
            ..approval.pick
        };
        let scales = Scales {
            request: move_request(&unpinned, approval.node, approval.method),
            goals: &self.goals,
            context: &self.context,
        };
        scales.good_destinations(self.state(), &approval.forecast)
    }

    /// Counts the pod as gone. Returns where its replacement is expected.
    pub fn apply(&mut self, approval: &Approval<'a>) -> Option<NodeRef<'a>> {
        let Approval { pick, forecast, .. } = approval;
        // A queued move counts as finished: the queue checks the budgets when it starts the move.
        let is_queued = pick.moves.is_some()
            && !matches!(pick.question, Question::MayGoNow | Question::MayGoAtLast);
        let destination = if is_queued {
            self.simulation.complete(pick.pod, forecast)
        } else if approval.method == Method::Surge {
            self.simulation.release(pick.pod, forecast)
        } else {
            self.simulation.evict(pick.pod, forecast)
        };
        self.counts.charge(Charge {
            pod: pick.pod,
            // A queued move has been counted against the limits of the cycle that planned it.
            limits: pick.moves.is_none() || is_queued,
            lost: true,
            unavailable: !is_queued && approval.method == Method::Evict,
            budget: approval.budget.filter(|_| !is_queued),
            unplaced: destination.is_none(),
        });
        destination
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            counts: self.counts.checkpoint(),
            simulation: self.simulation.checkpoint(),
        }
    }

    /// Takes back every change since the checkpoint.
    pub fn rollback(&mut self, checkpoint: Checkpoint) {
        self.counts.rollback(checkpoint.counts);
        self.simulation.rollback(checkpoint.simulation);
    }
}

fn move_request<'a>(pick: &Pick<'a>, from: NodeRef<'a>, method: Method) -> MoveRequest<'a> {
    MoveRequest {
        strategy: pick.strategy,
        pod: pick.pod,
        from,
        method,
        may_steer: pick.moves.is_some_and(|moves| moves.steer),
        pinned_to: pick.pinned_to,
        is_drained: pick.is_drain(),
        may_try_processor: false,
    }
}
