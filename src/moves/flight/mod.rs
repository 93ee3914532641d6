//! One move in flight, as a state machine. Here it is shown its workload; `writes` has what it sends.

mod writes;

use std::{sync::Arc, time::Duration};

use super::{
    Ended, Event, MoveInfo, MoveResult,
    waiting::DRAIN_PATIENCE,
    workload::{WorkloadView, is_available},
    write::{Target, Write},
};
use crate::{
    cluster::{
        Millis, Owner, Pod, Text, annotation,
        marks::{
            Baseline, Destinations, PodChange, PodMark, Release, ReplicaSetRef, TEMPLATE_HASH,
        },
        millis,
    },
    cycle::{Answer, Method, MoveSettings, PlannedMove, Start, Urgency, opts_out},
};

/// A move that has not made its first write by then, as under a rate limit, is judged again.
const JUDGEMENT_LASTS: Millis = 1000;
/// A surged replacement that the scheduler cannot place gets this long for room to turn up.
const UNSCHEDULABLE_PATIENCE: Millis = 10_000;
/// After a plain eviction, how long other moves wait for a replacement that does not come, and
/// how long one that got no clear answer may take to show.
const STALL_PATIENCE: Millis = 10_000;
/// How long a recovered move may take to evict its pod.
const RECOVERY_TIMEOUT: Millis = 10_000;

/// How long a recovered surge may wait for its replacement. No cycle runs meanwhile.
const RECOVERY_PATIENCE: Millis = 20_000;
/// How long a drain waits for a replacement that may be Ready only once it leads.
const LEADER_PATIENCE: Millis = 20_000;
/// How long a ReplicaSet may take to delete a withdrawn replacement.
pub(super) const DELETION_PATIENCE: Millis = 3000;
/// The first wait after an eviction was put off. It doubles up to the second.
const FIRST_RETRY: Millis = 250;
const LONGEST_RETRY: Millis = 5000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// Its first write, the release or the eviction, is due.
    Starting,
    /// The release was accepted or got no answer, and the watch does not show it yet.
    Releasing,
    /// The pod is released, and waits for its replacement.
    Surging(Stall),
    /// The replacement is Ready. Both pods serve until then, so that Services can take it up.
    HandingOver(Millis),
    /// The replacement is Ready, and the eviction is due.
    Evicting,
    /// The replacement may be Ready only once the pod has gone, and the eviction is due.
    SteppingDown,
    /// The surged pod is evicted, and the watch does not show that yet.
    Leaving,
    /// The pod was evicted first, and its replacement is awaited.
    Arriving(Stall),
    /// The replacement is to be withdrawn, and then the pod given back to its ReplicaSet.
    Undoing(MoveResult),
    /// The pod is back, since this time. The ReplicaSet is about to delete the replacement.
    Undone(MoveResult, Millis),
    Over(MoveResult),
    /// Nothing was changed, and the move can wait for its turn again.
    NotStarted,
    /// The same, but admission has refused the release, so the pod is to be evicted first.
    NotReleased,
}

/// What holds a replacement up, and since when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stall {
    None,
    Unschedulable(Millis),
    /// It runs, and is not Ready.
    Unready(Millis),
    /// The evicted pod has gone, and no replacement has a node.
    Unreplaced(Millis),
    /// That has lasted so long that other moves no longer wait for it.
    GivenUp,
}

/// What a move was told when it started.
#[derive(Clone)]
struct Terms {
    manager: Text,
    good_destinations: Destinations,
    grace_period: Option<i64>,
    downtime: bool,
    handover: Millis,
    may_migrate: bool,
    urgency: Urgency,
}

/// The workload as it was just before the first write.
#[derive(Clone, Default)]
struct Before {
    pods: Baseline,
    deployment: Option<Owner>,
    namespace_had_opted_out: bool,
}

/// The last request that did not go through.
#[derive(Clone)]
struct Setback {
    answer: Answer,
    retry_at: Millis,
    wait: Millis,
}

#[derive(Clone)]
pub(super) struct Flight {
    pub info: Arc<MoveInfo>,
    pub method: Method,
    pub expected_on: Option<Text>,
    /// It was found by its mark, and waits for its replacement only until then.
    recovered_until: Option<Millis>,
    phase: Phase,
    terms: Terms,
    before: Before,
    began: Millis,
    deadline: Millis,
    /// The pod as the watch last showed it; `None` once it has gone.
    pod: Option<Arc<Pod>>,
    replacement: Option<Arc<Pod>>,
    /// The ReplicaSet that has taken the name of the pod's own, which was deleted in mid-move.
    successor: Option<ReplicaSetRef>,
    setback: Option<Setback>,
    /// What the kubelet has said against a replacement.
    complaint: Option<String>,
}

/// What is to become of a flight.
pub(super) enum Status {
    InFlight,
    NotStarted,
    Ended(Ended),
}

impl Flight {
    pub fn start(
        planned: &PlannedMove,
        start: Start,
        manager: &Text,
        grace_period: Option<i64>,
        now: Millis,
    ) -> Self {
        let terms = Terms {
            manager: manager.clone(),
            good_destinations: start.good_destinations,
            grace_period,
            downtime: start.downtime,
            handover: millis(start.handover),
            may_migrate: start.may_migrate,
            urgency: planned.settings.urgency,
        };
        Self {
            method: start.method,
            expected_on: start.expected_on,
            deadline: now.saturating_add(millis(planned.settings.timeout)),
            ..Self::new(MoveInfo::of(planned), terms, now)
        }
    }

    /// Takes up a surge that another run has left, and whose mark `expires` then.
    pub fn recover(
        pod: &Arc<Pod>,
        release: Release,
        expires: Millis,
        manager: &Text,
        now: Millis,
    ) -> Self {
        let info = MoveInfo {
            pod: Arc::clone(pod),
            strategy: release.strategy,
            profile: release.profile,
            reason: "an earlier run began its move".into(),
        };
        let terms = Terms {
            manager: manager.clone(),
            good_destinations: release.to,
            grace_period: release.grace_period,
            downtime: false,
            handover: millis(MoveSettings::default().handover),
            may_migrate: false,
            urgency: Urgency::Policy,
        };
        let waits_until = expires.clamp(now, now + RECOVERY_PATIENCE);
        Self {
            recovered_until: Some(waits_until),
            deadline: waits_until + RECOVERY_TIMEOUT,
            phase: Phase::Surging(Stall::None),
            before: Before {
                pods: release.before,
                ..Before::default()
            },
            ..Self::new(Arc::new(info), terms, now)
        }
    }

    fn new(info: Arc<MoveInfo>, terms: Terms, now: Millis) -> Self {
        Self {
            pod: Some(Arc::clone(&info.pod)),
            info,
            method: Method::Surge,
            expected_on: None,
            recovered_until: None,
            phase: Phase::Starting,
            terms,
            before: Before::default(),
            began: now,
            deadline: now,
            replacement: None,
            successor: None,
            setback: None,
            complaint: None,
        }
    }

    fn is_drain(&self) -> bool {
        self.terms.urgency != Urgency::Policy
    }

    fn is_recovered(&self) -> bool {
        self.recovered_until.is_some()
    }

    /// When it has something to do that no watch will announce, if that is a matter of moments.
    pub fn next_deadline(&self) -> Option<Millis> {
        match self.phase {
            Phase::HandingOver(until) => Some(until),
            _ => Some(self.setback.as_ref()?.retry_at),
        }
    }

    pub fn replacement(&self) -> Option<&Arc<Pod>> {
        self.replacement.as_ref()
    }

    /// The scheduler has yet to choose a node for its replacement.
    pub fn awaits_binding(&self) -> bool {
        let is_bound = self
            .replacement
            .as_ref()
            .is_some_and(|pod| pod.node_name.is_some());
        let goes_on = match self.phase {
            Phase::Starting | Phase::Releasing | Phase::Surging(_) => true,
            Phase::Arriving(stall) => stall != Stall::GivenUp,
            _ => false,
        };
        goes_on && !is_bound && self.terms.good_destinations != Destinations::None
    }

    /// Its pod is evicted, or will be with its next write.
    pub fn is_evicting(&self) -> bool {
        let evicts_first = self.phase == Phase::Starting && self.method == Method::Evict;
        evicts_first
            || matches!(
                self.phase,
                Phase::Evicting | Phase::SteppingDown | Phase::Leaving | Phase::Arriving(_)
            )
    }

    pub fn is_being_undone(&self) -> bool {
        matches!(self.phase, Phase::Undoing(_) | Phase::Undone(..))
    }

    pub fn could_not_release(&self) -> bool {
        self.phase == Phase::NotReleased
    }

    pub fn is_starting(&self) -> bool {
        self.phase == Phase::Starting
    }

    /// Undoes the move as far as that is possible.
    pub fn undo(&mut self) {
        self.phase = match self.phase {
            Phase::Starting => Phase::NotStarted,
            Phase::Releasing
            | Phase::Surging(_)
            | Phase::HandingOver(_)
            | Phase::Evicting
            | Phase::SteppingDown => Phase::Undoing(MoveResult::Interrupted),
            Phase::Arriving(_) => Phase::Over(MoveResult::Interrupted),
            later => later,
        };
    }

    /// The same, except that a recovered move is still finished if its replacement is Ready now.
    pub fn interrupt(&mut self) {
        match &mut self.recovered_until {
            Some(until) => {
                *until = Millis::MIN;
                self.deadline = self.deadline.min(self.began + RECOVERY_TIMEOUT);
            }
            None => self.undo(),
        }
    }

    /// Takes in what the watches show. `is_unconfirmed` says that they may not show the last write
    /// to the pod yet.
    pub fn observe(
        &mut self,
        view: &WorkloadView<'_>,
        is_unconfirmed: bool,
        now: Millis,
    ) -> Status {
        self.pod = view.pod(&self.info.pod.uid).cloned();
        if self.phase != Phase::Starting {
            self.find_replacement(view);
        }
        self.phase = match self.phase {
            Phase::Starting => self.while_starting(view, now),
            Phase::Releasing | Phase::Undoing(_) if is_unconfirmed => self.phase,
            Phase::Releasing if !self.is_marked() => Phase::NotStarted,
            Phase::Releasing
            | Phase::Surging(_)
            | Phase::HandingOver(_)
            | Phase::Evicting
            | Phase::SteppingDown => self.while_surging(view, now),
            Phase::Leaving if self.is_going() || now >= self.deadline => {
                Phase::Over(MoveResult::Arrived)
            }
            Phase::Arriving(stall) => self.while_arriving(stall, view, now),
            Phase::Undoing(result) if self.is_going() || !self.is_marked() => {
                Phase::Undone(result, now)
            }
            Phase::Undone(result, since)
                if !self.is_withdrawn() || now - since >= DELETION_PATIENCE =>
            {
                Phase::Over(result)
            }
            unchanged => unchanged,
        };
        if matches!(self.phase, Phase::Undoing(_)) {
            self.successor = self
                .pod
                .as_ref()
                .and_then(|pod| view.successor_of_replica_set(pod));
        }
        match self.phase {
            Phase::NotStarted | Phase::NotReleased => Status::NotStarted,
            // A drain waits for a budget for as long as it takes, but no mark may outlive its expiry.
            Phase::Over(MoveResult::Refused)
                if self.is_drain() && matches!(self.refusal(), Some(Answer::PutOff(_))) =>
            {
                Status::NotStarted
            }
            Phase::Over(result) => Status::Ended(Ended {
                info: Arc::clone(&self.info),
                method: self.method,
                result,
                to: self
                    .replacement
                    .as_ref()
                    .and_then(|pod| pod.node_name.clone()),
                took: Duration::from_millis(u64::try_from(now - self.began).unwrap_or(0)),
                freed_node: None,
                error: self.why(result),
            }),
            _ => Status::InFlight,
        }
    }

    fn find_replacement(&mut self, view: &WorkloadView<'_>) {
        let known = self.replacement.as_ref().and_then(|pod| view.pod(&pod.uid));
        let still_runs = known.filter(|pod| pod.is_live() && !pod.is_terminating());
        // Once the pod is back, a new one can only be somebody else's.
        let looks_on = !matches!(self.phase, Phase::Undone(..));
        let found = still_runs.or_else(|| view.new_pod(&self.before.pods).filter(|_| looks_on));
        self.replacement = found.cloned();
        if let Some(reason) = self.replacement.as_ref().and_then(|pod| pod.waits_for()) {
            self.complaint = Some(format!("its container waits with {reason}"));
        }
    }

    /// Whether a kubelet has refused a replacement. Its controller would make one after another.
    fn is_rejected(&mut self, view: &WorkloadView<'_>) -> bool {
        let Some(pod) = view.rejected_pod(&self.before.pods) else {
            return false;
        };
        let node = pod.node_name.as_deref().unwrap_or_default();
        let reason = pod.reason.as_deref().unwrap_or_default();
        self.complaint = Some(format!("{node} says {reason}"));
        true
    }

    fn why(&self, result: MoveResult) -> Option<String> {
        match result {
            MoveResult::Arrived => None,
            MoveResult::NotReady | MoveResult::Rejected => self.complaint.clone(),
            _ => Some(self.setback.as_ref()?.answer.error()?.into()),
        }
    }

    fn while_starting(&mut self, view: &WorkloadView<'_>, now: Millis) -> Phase {
        let is_as_judged = self
            .pod
            .as_ref()
            .is_some_and(|pod| pod.has_spec_of(&self.info.pod));
        if self.is_going() || !is_as_judged || now - self.began > JUDGEMENT_LASTS {
            return Phase::NotStarted;
        }
        self.before = Before {
            pods: view.baseline(self.pod.as_ref().unwrap_or(&self.info.pod)),
            deployment: view
                .replica_set(&self.info.pod)
                .and_then(|set| set.deployment.clone()),
            namespace_had_opted_out: view.namespace_opts_out(&self.info.pod),
        };
        Phase::Starting
    }

    fn while_surging(&mut self, view: &WorkloadView<'_>, now: Millis) -> Phase {
        if self.is_going() && self.phase == Phase::SteppingDown {
            self.method = Method::Evict;
            return Phase::Arriving(Stall::None);
        }
        if self.is_going() {
            // Someone else has removed the pod, or an eviction that got no answer went through.
            let has_arrived = self.replacement_is_available(now) && self.misplacement().is_none();
            let result = if has_arrived {
                MoveResult::Arrived
            } else {
                MoveResult::Changed
            };
            return Phase::Over(result);
        }
        if !self.is_marked() {
            return Phase::Undone(MoveResult::Interrupted, now);
        }
        if self.pod_has_changed(view, now) || view.has_changed(&self.info.pod, &self.before.pods) {
            return Phase::Undoing(MoveResult::Changed);
        }
        if self.is_rejected(view) {
            return Phase::Undoing(MoveResult::Rejected);
        }
        if let Some(result) = self.misplacement() {
            return Phase::Undoing(result);
        }
        // A pod that tolerates the cordon may come back to the node that is being drained.
        let may_return = self.terms.good_destinations == Destinations::None;
        if self
            .replacement
            .as_ref()
            .is_some_and(|pod| view.is_on_doomed_node(pod, may_return))
        {
            return Phase::Undoing(MoveResult::NodeLost);
        }

        // An unready pod adds nothing, and a drain cannot wait for a sibling that may never be Ready.
        let serves = self.pod.as_ref().is_some_and(|pod| pod.ready);
        let replica_set = view.replica_set(&self.info.pod);
        let wanted = match replica_set.filter(|_| serves && !self.is_drain()) {
            Some(set) => set.replicas,
            None => self.before.pods.ready,
        };
        let has_waited = |pod: &Arc<Pod>| self.is_drain() && is_available(pod, DRAIN_PATIENCE, now);
        let keeps_its_pods = view.ready_without(&self.info.pod.uid) >= wanted
            || self.replacement.as_ref().is_some_and(has_waited);
        if self.replacement_is_available(now) && keeps_its_pods {
            return match self.phase {
                Phase::HandingOver(until) if now < until => self.phase,
                Phase::Releasing | Phase::Surging(_) if self.needs_handover(now) => {
                    Phase::HandingOver(now.saturating_add(self.terms.handover))
                }
                _ => self.unless_refused(Phase::Evicting, now),
            };
        }
        if self.recovered_until.is_some_and(|until| now >= until) {
            return Phase::Undoing(MoveResult::Abandoned);
        }

        let stall = self.stall_of_surge(now);
        let may_step_down = self.is_drain() && view.may_all_be_down(&self.info.pod);
        match stall {
            Stall::Unready(since)
                if may_step_down && (now - since >= LEADER_PATIENCE || now >= self.deadline) =>
            {
                return self.unless_refused(Phase::SteppingDown, now);
            }
            // With no destination foreseen, it waits for an autoscaler to add one.
            Stall::Unschedulable(since) if !may_return && now - since >= UNSCHEDULABLE_PATIENCE => {
                return Phase::Undoing(MoveResult::Unschedulable);
            }
            _ => {}
        }
        let cannot_create = replica_set.is_some_and(|set| set.cannot_create);
        if (cannot_create && self.replacement.is_none()) || now >= self.deadline {
            return Phase::Undoing(self.why_not_arrived());
        }
        Phase::Surging(stall)
    }

    /// The replacement of a recovered move may have served for long.
    fn needs_handover(&self, now: Millis) -> bool {
        let has_served = |pod: &Arc<Pod>| is_available(pod, self.terms.handover, now);
        self.terms.handover > 0
            && !(self.is_recovered() && self.replacement.as_ref().is_some_and(has_served))
    }

    /// Gives the eviction up once it has been refused for too long. The last try gets its time.
    fn unless_refused(&self, phase: Phase, now: Millis) -> Phase {
        match &self.setback {
            Some(setback) if now >= self.deadline.max(setback.retry_at) => {
                Phase::Undoing(MoveResult::Refused)
            }
            _ => phase,
        }
    }

    fn stall_of_surge(&self, now: Millis) -> Stall {
        let Some(replacement) = &self.replacement else {
            return Stall::None;
        };
        let runs = replacement.phase == crate::cluster::Phase::Running
            && replacement.waits_for().is_none();
        match self.phase {
            Phase::Surging(stall @ Stall::Unschedulable(_)) if replacement.is_unschedulable() => {
                stall
            }
            _ if replacement.is_unschedulable() => Stall::Unschedulable(now),
            _ if !runs || replacement.ready => Stall::None,
            Phase::Surging(stall @ Stall::Unready(_)) => stall,
            Phase::SteppingDown => Stall::Unready(now - LEADER_PATIENCE),
            _ => Stall::Unready(now),
        }
    }

    fn while_arriving(&mut self, stall: Stall, view: &WorkloadView<'_>, now: Millis) -> Phase {
        // The pod of a virtual machine that has migrated stays, as Succeeded.
        let has_left = self.is_going() || self.pod.as_ref().is_some_and(|pod| !pod.is_live());
        if let Some(setback) = self.setback.as_ref().filter(|_| !has_left) {
            // The eviction got no clear answer, as when a webhook is down.
            return if now - setback.retry_at < STALL_PATIENCE {
                Phase::Arriving(stall)
            } else if self.is_drain() {
                Phase::NotStarted
            } else {
                Phase::Over(MoveResult::Refused)
            };
        }
        self.setback = None;
        if self.terms.good_destinations == Destinations::None && has_left {
            return Phase::Over(MoveResult::Arrived);
        }
        if let Some(result) = self.misplacement() {
            return Phase::Over(result);
        }
        // A Job's pod can finish before it is seen Ready.
        let has_finished = self
            .replacement
            .as_ref()
            .is_some_and(|pod| pod.phase == crate::cluster::Phase::Succeeded);
        if has_left && (self.replacement_is_available(now) || has_finished) {
            return Phase::Over(MoveResult::Arrived);
        }
        if self.is_rejected(view) {
            return Phase::Over(MoveResult::Rejected);
        }
        if now >= self.deadline {
            return Phase::Over(self.why_not_arrived());
        }

        let is_unreplaced = self.pod.is_none() && self.awaits_binding();
        let stall = match stall {
            Stall::None if is_unreplaced => Stall::Unreplaced(now),
            Stall::Unreplaced(since) if is_unreplaced && now - since >= STALL_PATIENCE => {
                Stall::GivenUp
            }
            unchanged => unchanged,
        };
        let had_replica_set = self.before.pods.replicas > 0;
        let expects_none = stall == Stall::GivenUp && self.replacement.is_none() && had_replica_set;
        if expects_none && view.has_changed(&self.info.pod, &self.before.pods) {
            return Phase::Over(MoveResult::Changed);
        }
        Phase::Arriving(stall)
    }

    fn is_going(&self) -> bool {
        self.pod.as_ref().is_none_or(|pod| pod.is_terminating())
    }

    fn is_marked(&self) -> bool {
        self.own_mark().is_some()
    }

    fn own_mark(&self) -> Option<PodMark> {
        let mark = self.pod.as_ref()?.mark()?.ok()?;
        (self.is_recovered() || *mark.manager == *self.terms.manager).then_some(mark)
    }

    fn is_withdrawn(&self) -> bool {
        self.replacement
            .as_ref()
            .is_some_and(|pod| pod.has_annotation(annotation::MOVE))
    }

    /// A team may opt out in mid-move, or another controller adopt the pod.
    fn pod_has_changed(&self, view: &WorkloadView<'_>, now: Millis) -> bool {
        let Some(pod) = &self.pod else { return false };
        let is_not_ours =
            |(key, _): &(&str, &str)| ![annotation::MOVE, annotation::DELETION_COST].contains(key);
        let annotations = pod.annotations.iter().filter(is_not_ours);
        // Whether an opt-out came before a recovered move or during it is not known, so the pod stays.
        let has_opted_out = (self.is_recovered() && opts_out(pod, now))
            || (!self.before.namespace_had_opted_out && view.namespace_opts_out(pod));
        has_opted_out
            || !pod.is_live()
            || pod
                .owners()
                .iter()
                .any(|owner| owner.controller && owner.kind() != "Deployment")
            || !annotations.eq(self.info.pod.annotations.iter().filter(is_not_ours))
    }

    fn misplacement(&self) -> Option<MoveResult> {
        if self.is_withdrawn() {
            // An earlier run had begun to undo the move, or `reseat cleanup` is undoing it now.
            return Some(if self.is_recovered() {
                MoveResult::Abandoned
            } else {
                MoveResult::Interrupted
            });
        }
        let node = self.replacement.as_ref()?.node_name.as_deref()?;
        let is_good = self.terms.good_destinations == Destinations::None
            || self.terms.good_destinations.contains(node);
        (!is_good).then_some(MoveResult::Misplaced)
    }

    fn replacement_is_available(&self, now: Millis) -> bool {
        let replacement = self.replacement.as_ref();
        replacement.is_some_and(|pod| is_available(pod, self.before.pods.min_ready_millis, now))
    }

    fn why_not_arrived(&self) -> MoveResult {
        match &self.replacement {
            None => MoveResult::NotCreated,
            Some(pod) if pod.node_name.is_none() => MoveResult::Unschedulable,
            Some(_) => MoveResult::NotReady,
        }
    }
}
