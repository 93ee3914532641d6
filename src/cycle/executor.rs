//! Acts on the pods that strategies pick: asks the `Decider`, evicts or queues, and reports.

use std::fmt::Display;

use super::{
    Batch, Decision, EnabledStrategy, EvictionRequest, Evictor, How, KeepReason, Kept, Method,
    Observer, Obstacle, Outcome, PlannedMove, Profile, StopReason, Trial,
    admission::{Action, Candidate, Question},
    context::Scope,
    decider::{Approval, Decider, Pick},
    evacuation::Evacuation,
    hints::{could_be_rescued, find_hint},
    ports::Hint,
    report::Report,
    trial::Step,
    window::Window,
};
use crate::{
    cluster::{NodeRef, PodRef},
    cycle::answer::Answer,
};

pub(super) struct Executor<'a> {
    /// The one whose turn it is.
    pub strategy: &'a EnabledStrategy,
    pub decider: Decider<'a>,
    /// `None` if the cycle only checks another's decisions.
    pub evictor: Option<&'a mut dyn Evictor>,
    pub report: Report<'a>,
    /// What the profiles with `dryRun` have evicted on paper, each with its profile.
    pub on_paper: Vec<(usize, Approval<'a>)>,
}

impl<'a> Executor<'a> {
    /// It has no evictor or observer yet.
    pub fn new(strategy: &'a EnabledStrategy, decider: Decider<'a>) -> Self {
        Self {
            strategy,
            decider,
            evictor: None,
            report: Report::default(),
            on_paper: Vec::new(),
        }
    }

    /// Decides on one pod, and then evicts it, queues its move or reports why it stays.
    pub fn evict(&mut self, pod: PodRef<'a>, reason: &dyn Display) -> Outcome {
        if let Some(stop) = self.stop_reason() {
            return self.report_kept(pod, reason, KeepReason::Halted(stop), None);
        }
        let mut pick = self.decider.pick(self.strategy, pod, Question::MayGoNow);
        if pick.moves.is_some() {
            pick.question = Question::MayQueue;
        }
        match self.decider.decide(&pick) {
            Ok(approval) if pick.moves.is_some() => self.queue_one(approval, reason),
            Ok(approval) => self.evict_now(approval, reason),
            Err(refusal) => {
                let hint = if could_be_rescued(refusal.reason) {
                    self.hint(&pick, false)
                } else {
                    None
                };
                self.report_kept(pod, reason, refusal.reason, hint)
            }
        }
    }

    /// Tries all of the moves first, and makes none unless all pass. The error is never empty.
    pub fn evacuate(&mut self, evacuation: &Evacuation<'_, 'a>) -> Result<(), Vec<Obstacle<'a>>> {
        if let (Some(stop), Some(first)) = (self.stop_reason(), evacuation.pods.first()) {
            return Err(vec![(*first, KeepReason::Halted(stop))]);
        }
        let mut trial = self.trial();
        let arrivals_before = evacuation.arrivals(trial.state());
        let route = evacuation.rehearse(&mut trial)?;
        if let Some(pending) = evacuation.makes_room_for
            && evacuation.arrivals(trial.state()) == arrivals_before
        {
            return Err(vec![(pending, KeepReason::RoomPromised)]);
        }
        if !trial.queues() {
            drop(trial);
            self.evict_all(evacuation, &route.steps);
            return Ok(());
        }
        trial.keep();
        let mut moves = Vec::new();
        for step in route.steps {
            let reason = (evacuation.reason)(step.pod());
            moves.push(self.plan_move(step.approval, step.destination, &reason, None));
        }
        let snapshot = self.decider.context.snapshot;
        self.enqueue(Batch {
            moves,
            closed: evacuation
                .closed
                .iter()
                .map(|node| node.name.clone())
                .collect(),
            is_ordered: route.is_ordered,
            keep_empty_for: evacuation.keep_empty_for,
            makes_room_for: evacuation
                .makes_room_for
                .map(|pod| snapshot.shared_pod(pod)),
        });
        Ok(())
    }

    /// With no queue, a limit or a budget may leave some of the pods to later cycles.
    fn evict_all(&mut self, evacuation: &Evacuation<'_, 'a>, steps: &[Step<'a>]) {
        for node in evacuation.closed {
            self.decider.change_state(|state| state.close(*node));
        }
        let mut has_begun = false;
        let mut postponed = Vec::new();
        let mut failed_nodes = Vec::new();
        for step in steps {
            let pod = step.pod();
            let reason = (evacuation.reason)(pod);
            if failed_nodes.contains(&pod.node()) {
                self.report_kept(pod, &reason, KeepReason::CannotEmpty, None);
                continue;
            }
            match self.evict(pod, &reason) {
                Outcome::Evicted => has_begun = true,
                Outcome::Kept(Kept(why)) if why.means_gone() => {}
                Outcome::Kept(Kept(why)) if why.only_sets_the_pace() => postponed.push(step),
                // A webhook has refused, say. The node will not be freed, so spare its other pods.
                Outcome::Kept(_) => failed_nodes.push(pod.node()),
            }
        }
        // Or another node could start to empty, counting on the same room, and neither might finish.
        if has_begun {
            for step in postponed {
                self.decider.promise_room(step.pod(), step.destination);
            }
        }
    }

    fn queue_one(&mut self, approval: Approval<'a>, reason: &dyn Display) -> Outcome {
        let hint = self.downtime_hint(&approval);
        let destination = self.decider.apply(&approval);
        let planned = self.plan_move(approval, destination, reason, hint);
        self.enqueue(Batch {
            moves: vec![planned],
            ..Batch::default()
        });
        Outcome::Evicted
    }

    /// Reports a move that has been applied to the simulation, and turns it into a value.
    fn plan_move(
        &mut self,
        approval: Approval<'a>,
        destination: Option<NodeRef<'a>>,
        reason: &dyn Display,
        hint: Option<Hint>,
    ) -> PlannedMove {
        let pod = approval.pick.pod;
        self.report.decided(&Decision {
            lands: destination,
            chance: approval.forecast.chance,
            downtime: approval.downtime,
            how: Some(How {
                method: approval.method,
                no_surge: approval.no_surge,
                despite: approval.despite,
                steered_past: &approval.forecast.steered_past,
            }),
            hint,
            ..self.decision(pod, reason, Outcome::Evicted)
        });
        let snapshot = self.decider.context.snapshot;
        let planned = PlannedMove {
            pod: snapshot.shared_pod(pod),
            from: snapshot.shared_node(approval.node),
            to: destination.map(|node| node.name.clone()),
            is_pinned: approval.pick.pinned_to.is_some(),
            method: approval.method,
            position: self.strategy.position,
            strategy: self.strategy.name,
            profile: self.strategy.profile_name.clone(),
            reason: reason.to_string(),
            settings: approval.pick.moves.unwrap_or_default(),
        };
        if self.in_dry_run_profile() {
            self.on_paper.push((self.strategy.profile, approval));
        }
        planned
    }

    fn enqueue(&mut self, batch: Batch) {
        if !self.in_dry_run_profile()
            && let Some(evictor) = &mut self.evictor
        {
            evictor.enqueue(batch);
        }
    }

    fn hint(&mut self, pick: &Pick<'a>, needs_surge: bool) -> Option<Hint> {
        let is_wanted = self.decider.action(self.strategy) == Action::PredictedMove
            && self.report.observer.as_mut()?.wants_hint(pick.pod);
        if !is_wanted {
            return None;
        }
        find_hint(&mut self.decider, pick, needs_surge)
    }

    fn downtime_hint(&mut self, approval: &Approval<'a>) -> Option<Hint> {
        if !approval.downtime || approval.no_surge.is_some() {
            return None;
        }
        self.hint(&approval.pick, true)
    }

    pub fn report_kept(
        &mut self,
        pod: PodRef<'a>,
        reason: &dyn Display,
        why: KeepReason,
        hint: Option<Hint>,
    ) -> Outcome {
        if why == KeepReason::UnreadableWindow {
            self.warn_of_windows(pod);
        }
        // If a protection would have kept the pod anyway, that is the more useful thing to know.
        let protection = self.candidate(pod).protection();
        let outcome = Outcome::from(protection.map_or(why, KeepReason::Protected));
        self.report.decided(&Decision {
            hint,
            ..self.decision(pod, reason, outcome)
        });
        outcome
    }

    fn warn_of_windows(&mut self, pod: PodRef<'a>) {
        for text in self.decider.context.snapshot.windows_of(pod.get()) {
            if let Err(error) = Window::parse(text) {
                let warning = format!(
                    "reseat/window is {text:?} in the namespace {}: {error}",
                    pod.namespace()
                );
                self.tell(|observer, strategy| observer.warned(strategy, &warning));
            }
        }
    }

    fn evict_now(&mut self, approval: Approval<'a>, reason: &dyn Display) -> Outcome {
        let hint = self.downtime_hint(&approval);
        // The eviction is simulated first, because the evictor checks the destination too.
        let before = self.decider.checkpoint();
        let destination = self.decider.apply(&approval);
        let result = if self.in_dry_run_profile() {
            self.on_paper
                .push((self.strategy.profile, approval.clone()));
            Answer::Done
        } else {
            self.send(&approval, destination, reason)
        };
        if let Outcome::Kept(Kept(KeepReason::Halted(stop))) = result.outcome() {
            self.report.summary.halt.get_or_insert(stop);
        }
        let outcome = result.outcome();
        let is_evicted = outcome.is_evicted();
        if !is_evicted {
            self.decider.rollback(before);
        }
        self.report.decided(&Decision {
            answer: Some(&result),
            lands: destination.filter(|_| is_evicted),
            chance: approval.forecast.chance,
            downtime: approval.downtime && is_evicted,
            hint,
            ..self.decision(approval.pick.pod, reason, outcome)
        });
        outcome
    }

    /// Asks the evictor, and writes what came of it in the ledger.
    fn send(
        &mut self,
        approval: &Approval<'a>,
        destination: Option<NodeRef<'a>>,
        reason: &dyn Display,
    ) -> Answer {
        let is_move = self.decider.action(self.strategy) != Action::Remove;
        let own_windows_close = self
            .decider
            .context
            .own_windows_close(approval.pick.pod)
            .ok();
        let not_after = self.scope().open_until.min(own_windows_close);
        let Some(evictor) = &mut self.evictor else {
            return Answer::Done;
        };
        let history = &mut self.decider.history;
        let began = evictor.now().unwrap_or(self.decider.context.now);
        let result = evictor.evict(&EvictionRequest {
            pod: approval.pick.pod,
            node: approval.node,
            destination,
            is_move,
            strategy: self.strategy,
            reason,
            not_after,
            ledger: history.ledger(),
            cooldown: history.cooldown_for(&approval.pick.pod, began),
        });
        let ended = evictor.now().unwrap_or(began);
        history.record_eviction(&approval.pick.pod, &result, ended);
        if result == Answer::Done && is_move && approval.forecast.is_placed() {
            history.follow(
                approval.pick.pod,
                self.strategy,
                &self.decider.context.workloads,
                ended,
            );
        }
        evictor.remember(&approval.pick.pod, history.ledger());
        result
    }

    fn decision<'d>(
        &self,
        pod: PodRef<'d>,
        reason: &'d dyn Display,
        outcome: Outcome,
    ) -> Decision<'d>
    where
        'a: 'd,
    {
        Decision {
            pod,
            strategy: self.strategy,
            reason,
            outcome,
            answer: None,
            in_dry_run_profile: self.in_dry_run_profile(),
            is_move: self.decider.action(self.strategy) != Action::Remove,
            lands: None,
            chance: None,
            downtime: false,
            how: None,
            hint: None,
        }
    }

    /// Why the cycle must evict nothing more. The first reason stands for the rest of the cycle.
    pub fn stop_reason(&mut self) -> Option<StopReason> {
        let halt = &mut self.report.summary.halt;
        if halt.is_none() {
            *halt = self.evictor.as_mut()?.halted();
        }
        *halt
    }

    pub fn in_dry_run_profile(&self) -> bool {
        self.profile().dry_run
    }

    /// A trial that asks what [`evacuate`](Self::evacuate) will.
    pub fn trial(&mut self) -> Trial<'_, 'a> {
        let question = match self.profile().moves {
            Some(moves) if moves.is_drain() => Question::MayQueue,
            Some(_) => Question::MayJoinBatch,
            None => Question::MayEverGo,
        };
        self.trial_of(question)
    }

    pub fn trial_of(&mut self, question: Question) -> Trial<'_, 'a> {
        Trial::new(&mut self.decider, self.strategy, question)
    }

    pub fn candidate(&self, pod: PodRef<'a>) -> Candidate<'_, 'a> {
        let pick = self.decider.pick(self.strategy, pod, Question::MayGoNow);
        self.decider.candidate(&pick, Method::Evict)
    }

    /// Passes a message about the running strategy to the observer, if there is one.
    pub fn tell(&mut self, message: impl FnOnce(&mut dyn Observer, &'a EnabledStrategy)) {
        let strategy = self.strategy;
        self.report.tell(|observer| message(observer, strategy));
    }

    pub fn profile(&self) -> &'a Profile {
        self.decider.context.profile(self.strategy)
    }

    pub fn scope(&self) -> &Scope<'a> {
        self.decider.context.scope(self.strategy)
    }
}
