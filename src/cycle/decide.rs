//! The strategy's handle on a cycle, and the checks between its choice and an eviction.

use std::{fmt::Display, rc::Rc};

use foldhash::HashSet;

use super::{
    Answer, Decision, Evictor, Goal, Halt, Kept, Ledger, Meter, Observer, Order, Outcome, Profile, Protection, Rules,
    Step, Summary, Why,
    budgets::Spent,
    ledger::{MINUTE, Migration, Move, mark},
    predict::{Forecast, Worlds},
    workloads::{self, Name, Workloads},
};
use crate::{
    cluster::{Budget, Millis, NodeRef, PodRef, Snapshot, millis},
    placement::{Fit, Moment, NodeSet, View},
    retry::RateLimiter,
};

/// What a profile works on.
pub(super) struct Scope<'a> {
    pub nodes: Rc<[NodeRef<'a>]>,
    pub set: Rc<NodeSet>,
    /// Where `nodeFit` looks.
    pub fit_among: Vec<NodeRef<'a>>,
    /// When its time window closes: `None` if it is shut.
    pub open_until: Option<Millis>,
}

/// What evictions change. A profile on trial works on a copy.
#[derive(Clone)]
pub(super) struct Progress<'a> {
    pub worlds: Worlds<'a>,
    pub spent: Spent<'a>,
    /// Workloads that have lost a pod in this cycle.
    pub touched: HashSet<Name<'a>>,
    /// Those of them whose replacement has nowhere to go.
    pub stranded: HashSet<Name<'a>>,
}

/// One pass over the cluster, as the running strategy sees it.
///
/// It shows the ready nodes that the profile selects and their pods, less those evicted so far.
/// All lists are in a fixed order, so the same cluster gives the same decisions.
pub struct Cycle<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) rules: &'a Rules,
    pub(super) now: Millis,
    pub(super) prediction: bool,
    pub(super) dry_run: bool,
    pub(super) retry: &'a dyn RateLimiter,
    pub(super) meter: &'a dyn Meter,
    pub(super) evictor: &'a mut dyn Evictor,
    pub(super) observer: &'a mut dyn Observer,
    pub(super) ledger: &'a mut Ledger,
    pub(super) workloads: Workloads<'a>,
    /// By profile.
    pub(super) scopes: Vec<Scope<'a>>,
    /// By step.
    pub(super) goals: Vec<Option<Box<dyn Goal<'a> + 'a>>>,
    pub(super) step: usize,
    pub(super) progress: Progress<'a>,
    pub(super) migrating: HashSet<u32>,
    pub(super) summary: Summary,
}

impl<'a> Cycle<'a> {
    /// The nodes to work on, by name.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeRef<'a>> + use<'a> {
        let nodes = Rc::clone(&self.scope().nodes);
        (0..nodes.len()).map(move |at| nodes[at])
    }

    /// The pods of one node, in any phase, by namespace and name.
    pub fn pods_on(&self, node: NodeRef<'a>) -> Vec<PodRef<'a>> {
        self.snapshot.pods_on(node).filter(|pod| !self.view().is_evicted(*pod)).collect()
    }

    /// The pods of all those nodes, in any phase, by namespace and name.
    pub fn pods(&self) -> Vec<PodRef<'a>> {
        self.snapshot.pods().filter(|pod| self.seat(*pod).is_ok()).collect()
    }

    /// How long before the cycle's start the pod was created, if that is known and in the past.
    pub fn age(&self, pod: PodRef<'a>) -> Option<std::time::Duration> {
        self.since(pod.created?)
    }

    /// Whether the profile's protections, `nodeFit` included, let the pod go. It has no side effect.
    pub fn is_evictable(&self, pod: PodRef<'a>) -> bool {
        self.screen(pod).is_ok()
    }

    /// Whether the scheduler's filters would let a pod like this one run on a node. A strategy
    /// that asks must declare [`Reads::placement`](super::Reads::placement).
    pub fn fits(&self, pod: PodRef<'a>, node: NodeRef<'a>) -> bool {
        self.fit(pod).admits(node)
    }

    /// Says why the strategy does not pick a pod. Only `reseat explain` ever formats it.
    pub fn pass_over(&mut self, pod: PodRef<'a>, why: impl Display) {
        self.observer.passed_over(&self.rules.steps[self.step], pod, &why);
    }

    /// Evicts the pod, unless a protection, a limit, a budget or the prediction keeps it.
    pub fn evict(&mut self, pod: PodRef<'a>, reason: impl Display) -> Outcome {
        let (node, budget, forecast) = match self.clear(pod) {
            Ok(cleared) => cleared,
            Err(why) => return self.keep(pod, reason, why),
        };
        let (step, on_trial) = (self.current(), self.profile().dry_run);
        let order = Order { pod, node, step, reason: &reason, not_after: self.scope().open_until };
        let answer = if on_trial { Answer::Evicted } else { self.evictor.evict(&order) };
        let outcome = match answer {
            Answer::Evicted | Answer::Migrating | Answer::Unknown(_) => Outcome::Evicted,
            Answer::Refused(_) => Why::Refused.into(),
            Answer::Gone => Why::Gone.into(),
            Answer::Changed => Why::Changed.into(),
            Answer::TooLate => Why::OutsideWindow.into(),
            Answer::Halted(halt) => self.halt(halt).into(),
        };
        if !on_trial && !self.dry_run {
            self.remember(pod, node, &answer, &forecast);
        }
        let lands = outcome.is_evicted().then(|| self.account(pod, budget, &forecast)).flatten();
        let (reason, answer, chance) = (&reason, Some(&answer), forecast.chance);
        self.report(&Decision {
            pod,
            step,
            reason,
            outcome,
            answer,
            on_trial,
            is_move: self.goals[self.step].is_some(),
            lands,
            chance,
        })
    }

    /// Records that the strategy picked a pod but holds it back itself. A protection that would
    /// have kept it anyway says more, so that is reported instead.
    pub(crate) fn keep(&mut self, pod: PodRef<'a>, reason: impl Display, why: Why) -> Outcome {
        let outcome = self.protection(pod).map_or(why, Why::Protected).into();
        let (step, on_trial) = (self.current(), self.profile().dry_run);
        self.report(&Decision {
            pod,
            step,
            reason: &reason,
            outcome,
            answer: None,
            on_trial,
            is_move: self.goals[self.step].is_some(),
            lands: None,
            chance: None,
        })
    }

    /// Says what the strategy found of a node, for `reseat explain`.
    pub(crate) fn rate(&mut self, node: NodeRef<'a>, finding: impl Display) {
        self.observer.rated(&self.rules.steps[self.step], node, &finding);
    }

    pub(crate) fn warn(&mut self, warning: impl Display) {
        self.observer.warned(&self.rules.steps[self.step], &warning);
    }

    pub(crate) fn view(&self) -> &View<'a> {
        self.progress.worlds.view()
    }

    pub(crate) fn fit(&self, pod: PodRef<'a>) -> Fit<'_, 'a> {
        Fit::new(self.view(), pod, Moment::Throughout)
    }

    pub(crate) fn node_set(&self) -> Rc<NodeSet> {
        Rc::clone(&self.scope().set)
    }

    pub(crate) fn predicts(&self) -> bool {
        self.prediction
    }

    pub(crate) fn meter(&self) -> &'a dyn Meter {
        self.meter
    }

    pub(crate) fn since(&self, time: Millis) -> Option<std::time::Duration> {
        u64::try_from(self.now - time).ok().map(std::time::Duration::from_millis)
    }

    /// What the evictor's filter says, without the late checks.
    pub(crate) fn protection(&self, pod: PodRef<'a>) -> Option<Protection> {
        self.profile().protections.keeping(&pod, self.snapshot, &self.workloads, self.now)
    }

    /// The filter and the late checks.
    pub(crate) fn screen(&self, pod: PodRef<'a>) -> Result<(), Why> {
        let protections = &self.profile().protections;
        if let Some(protection) = self.protection(pod) {
            return Err(Why::Protected(protection));
        }
        if !protections.selects_namespace(&pod, self.snapshot) {
            return Err(Why::Protected(Protection::Namespace));
        }
        if protections.node_fit {
            let fit = self.fit(pod);
            let mut others = self.scope().fit_among.iter().filter(|node| Some(**node) != pod.node());
            return others.any(|node| fit.admits(*node)).then_some(()).ok_or(Why::NodeFit);
        }
        Ok(())
    }

    pub(super) fn current(&self) -> &'a Step {
        &self.rules.steps[self.step]
    }

    pub(super) fn profile(&self) -> &'a Profile {
        &self.rules.profiles[self.current().profile]
    }

    fn scope(&self) -> &Scope<'a> {
        &self.scopes[self.current().profile]
    }

    pub(super) fn seat(&self, pod: PodRef<'a>) -> Result<NodeRef<'a>, Why> {
        match pod.node().filter(|node| self.scope().set.contains(*node)) {
            _ if self.view().is_evicted(pod) => Err(Why::Protected(Protection::Terminating)),
            Some(node) => Ok(node),
            None => Err(Why::OutOfScope),
        }
    }

    pub(super) fn halt(&mut self, halt: Halt) -> Why {
        Why::Halted(*self.summary.halt.get_or_insert(halt))
    }

    /// Every check, cheapest first.
    fn clear(&mut self, pod: PodRef<'a>) -> Result<(NodeRef<'a>, Option<&'a Budget>, Forecast<'a>), Why> {
        if let Some(halt) = self.summary.halt.or_else(|| self.evictor.halted()) {
            return Err(self.halt(halt));
        }
        let node = self.seat(pod)?;
        self.screen(pod)?;
        self.scope().open_until.ok_or(Why::OutsideWindow)?;
        if self.migrating.contains(&pod.id) {
            return Err(Why::Migrating);
        }
        let Progress { worlds, spent, touched, .. } = &self.progress;
        spent.check_limits(self.rules.limits, pod)?;
        if self.ledger.refusals.get(&*pod.uid).is_some_and(|refusal| self.now < refusal.until) {
            return Err(Why::RetryLater);
        }
        if self.rules.cooldown.is_some()
            && pod.is_live()
            && (touched.contains(&pod.get().workload()) || self.ledger.cooldowns.contains_key(&workloads::key(&pod)))
        {
            return Err(Why::Cooldown);
        }
        spent.check_workload(self.rules.max_unavailable, &self.workloads, pod)?;
        let budget = spent.check_disruption(self.snapshot, pod)?;
        Ok((node, budget, self.predict(worlds, pod, node)?))
    }

    pub(super) fn predict(&self, worlds: &Worlds<'a>, pod: PodRef<'a>, node: NodeRef<'a>) -> Result<Forecast<'a>, Why> {
        if !self.prediction || !pod.is_live() {
            return Ok(Forecast::unplaced());
        }
        if self.goals[self.step].is_none() {
            return Ok(if pod.owners().is_empty() { Forecast::unplaced() } else { worlds.forecast(pod) });
        }
        let is_held = |back_off: &super::ledger::Refusal| self.now < back_off.until;
        if !self.ledger.back_offs.is_empty() && self.ledger.back_offs.get(&workloads::key(&pod)).is_some_and(is_held) {
            return Err(Why::BackedOff);
        }
        if pod.is_owned_by("DaemonSet") {
            // Its controller puts it straight back, unless the node no longer suits it.
            let index = &worlds.view().index;
            let suits = index.tolerating(pod.get()).contains(node) && pod.template.node_rules.admits(&node);
            return if suits { Err(Why::ComesBack) } else { Ok(Forecast::unplaced()) };
        }
        if pod.template.resource_claims {
            return Err(Why::Devices);
        }
        if self.snapshot.volumes_of(&pod).any(|volume| volume.is_none()) {
            return Err(Why::UnseenVolume);
        }
        let name = pod.get().workload();
        let workload = self.workloads.named(name);
        match worlds.weigh(pod, node, self) {
            // The scheduler's own word on a replica outweighs our model.
            Ok(_) if workload.is_some_and(|workload| workload.unschedulable) => Err(Why::ReplicaPending),
            Err(Why::FitsNowhere) if self.rules.evict_when_no_node_fits || self.current().waives_fit => {
                let waiting = workload
                    .is_some_and(|workload| workload.unbound || workload.wanted > workload.pods.len() as u64)
                    || self.progress.stranded.contains(&name);
                if waiting { Err(Why::ReplicaPending) } else { Ok(Forecast::unplaced()) }
            }
            verdict => verdict,
        }
    }

    fn account(&mut self, pod: PodRef<'a>, budget: Option<&'a Budget>, forecast: &Forecast<'a>) -> Option<NodeRef<'a>> {
        let Progress { worlds, spent, touched, stranded } = &mut self.progress;
        spent.charge_limits(pod);
        spent.charge_budgets(pod, budget);
        let lands = worlds.evict(pod, forecast);
        if pod.is_live() {
            touched.insert(pod.get().workload());
            stranded.extend(lands.is_none().then(|| pod.get().workload()));
        }
        lands
    }

    fn remember(&mut self, pod: PodRef<'a>, node: NodeRef<'a>, answer: &Answer, forecast: &Forecast<'a>) {
        let (uid, now) = (&*pod.uid, self.evictor.now().unwrap_or(self.now));
        match answer {
            Answer::Refused(_) => return self.ledger.refuse(uid, now, self.retry),
            Answer::Unknown(_) => self.ledger.refuse(uid, now, self.retry),
            Answer::Migrating => {
                self.ledger.migrations.insert(uid.into(), Migration { since: now, confirmed: false });
            }
            Answer::Evicted => {
                self.ledger.evicted.insert(uid.into(), now + 2 * MINUTE);
                self.ledger.refusals.remove(uid);
                self.retry.forget(uid);
            }
            _ => return,
        }
        if let Some(cooldown) = self.rules.cooldown.filter(|_| pod.is_live()) {
            self.ledger.cooldowns.insert(workloads::key(&pod), now.saturating_add(millis(cooldown)));
        }
        let was_moved = *answer == Answer::Evicted && forecast.is_placed() && self.goals[self.step].is_some();
        if was_moved && let Some(workload) = self.workloads.named(pod.get().workload()) {
            let Step { name, profile_name, .. } = self.current();
            let followed = self.ledger.followed.entry(workloads::key(&pod)).or_default();
            if followed.moves.is_empty() {
                followed.known.extend(workload.pods.iter().map(|pod| mark(&pod.uid)));
            }
            followed.moves.push(Move {
                at: now,
                from: node.name().into(),
                strategy: (*name).into(),
                profile: profile_name.clone(),
            });
        }
    }

    fn report(&mut self, decision: &Decision<'_>) -> Outcome {
        match (decision.outcome, decision.answer) {
            (Outcome::Kept(kept), _) => *self.summary.kept.entry(Kept::label(kept).into()).or_default() += 1,
            (Outcome::Evicted, Some(Answer::Unknown(_))) => self.summary.unknown += 1,
            (Outcome::Evicted, _) if decision.on_trial => self.summary.on_trial += 1,
            (Outcome::Evicted, _) => self.summary.evicted += 1,
        }
        self.observer.decided(decision);
        decision.outcome
    }
}
