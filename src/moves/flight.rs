//! One move in flight, as a state machine. It is shown its workload, and names its next write.

use std::{sync::Arc, time::Duration};

use super::{
    Ended, Event, MoveInfo, MoveResult,
    workload::{WorkloadView, is_available},
    write::{Reply, Target, Write},
};
use crate::{
    cluster::{
        Millis, Owner, Pod, Text, annotation,
        marks::{Baseline, Destinations, PodChange, PodMark, Release, TEMPLATE_HASH},
        millis,
    },
    cycle::{Method, PlannedMove, Start},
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
    Surging,
    /// The replacement is Ready, and the eviction is due.
    Evicting,
    /// The surged pod is evicted, and the watch does not show that yet.
    Leaving,
    /// The pod was evicted first, and its replacement is awaited.
    Arriving,
    /// The replacement is to be withdrawn, and then the pod given back to its ReplicaSet.
    Undoing(MoveResult),
    /// The pod is back, since this time. The ReplicaSet is about to delete the replacement.
    Undone(MoveResult, Millis),
    Over(MoveResult),
    /// Nothing was changed, and the move can wait for its turn again.
    NotStarted,
}

pub(super) struct Flight {
    pub info: Arc<MoveInfo>,
    pub method: Method,
    pub expected_on: Option<Text>,
    /// It was found by its mark. It is finished if it is ready to be, and else undone.
    pub is_recovered: bool,
    phase: Phase,
    manager: Text,
    good_destinations: Destinations,
    grace_period: Option<i64>,
    downtime: bool,
    began: Millis,
    deadline: Millis,
    /// The pod as the watch last showed it; `None` once it has gone.
    pod: Option<Arc<Pod>>,
    replacement: Option<Arc<Pod>>,
    before: Baseline,
    deployment: Option<Owner>,
    namespace_had_opted_out: bool,
    unschedulable_since: Option<Millis>,
    /// Since then the evicted pod has been gone, and no replacement has had a node.
    unreplaced_since: Option<Millis>,
    /// That has lasted so long that other moves no longer wait for it.
    is_stalled: bool,
    /// Any refusal of the eviction is tried again.
    retries_refusals: bool,
    retry_at: Millis,
    retry_wait: Millis,
    error: Option<String>,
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
        Self {
            method: start.method,
            expected_on: start.expected_on,
            good_destinations: start.good_destinations,
            downtime: start.downtime,
            grace_period,
            retries_refusals: planned.settings.must_leave,
            deadline: now.saturating_add(millis(planned.settings.timeout)),
            ..Self::new(MoveInfo::of(planned), manager, now)
        }
    }

    /// Takes up a surge that another run has left.
    pub fn recover(pod: &Arc<Pod>, release: Release, manager: &Text, now: Millis) -> Self {
        let info = MoveInfo {
            pod: Arc::clone(pod),
            strategy: release.strategy,
            profile: release.profile,
            reason: "an earlier run began its move".into(),
        };
        Self {
            is_recovered: true,
            phase: Phase::Surging,
            good_destinations: release.to,
            grace_period: release.grace_period,
            before: release.before,
            ..Self::new(Arc::new(info), manager, now)
        }
    }

    fn new(info: Arc<MoveInfo>, manager: &Text, now: Millis) -> Self {
        Self {
            pod: Some(Arc::clone(&info.pod)),
            info,
            method: Method::Surge,
            expected_on: None,
            is_recovered: false,
            phase: Phase::Starting,
            manager: manager.clone(),
            good_destinations: Destinations::None,
            grace_period: None,
            downtime: false,
            began: now,
            deadline: now + RECOVERY_TIMEOUT,
            replacement: None,
            before: Baseline::default(),
            deployment: None,
            namespace_had_opted_out: false,
            unschedulable_since: None,
            unreplaced_since: None,
            is_stalled: false,
            retries_refusals: false,
            retry_at: now,
            retry_wait: FIRST_RETRY,
            error: None,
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
        let goes_on = matches!(
            self.phase,
            Phase::Starting | Phase::Releasing | Phase::Surging | Phase::Arriving
        );
        goes_on && !is_bound && !self.is_stalled && self.good_destinations != Destinations::None
    }

    /// Its pod is evicted, or will be with its next write.
    pub fn is_evicting(&self) -> bool {
        let evicts_first = self.phase == Phase::Starting && self.method == Method::Evict;
        evicts_first
            || matches!(
                self.phase,
                Phase::Evicting | Phase::Leaving | Phase::Arriving
            )
    }

    pub fn is_being_undone(&self) -> bool {
        matches!(self.phase, Phase::Undoing(_) | Phase::Undone(..))
    }

    pub fn is_starting(&self) -> bool {
        self.phase == Phase::Starting
    }

    /// Undoes the move as far as that is possible.
    pub fn interrupt(&mut self) {
        self.phase = match self.phase {
            Phase::Starting => Phase::NotStarted,
            Phase::Releasing | Phase::Surging | Phase::Evicting => {
                Phase::Undoing(MoveResult::Interrupted)
            }
            Phase::Arriving => Phase::Over(MoveResult::Interrupted),
            later => later,
        };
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
            Phase::Releasing | Phase::Surging | Phase::Evicting => self.while_surging(view, now),
            Phase::Leaving if self.is_going() || now >= self.deadline => {
                Phase::Over(MoveResult::Arrived)
            }
            Phase::Arriving => self.while_arriving(view, now),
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
        match self.phase {
            Phase::NotStarted => Status::NotStarted,
            Phase::Over(result) => Status::Ended(Ended {
                info: Arc::clone(&self.info),
                method: self.method,
                result,
                to: self
                    .replacement
                    .as_ref()
                    .and_then(|pod| pod.node_name.clone()),
                took: Duration::from_millis(u64::try_from(now - self.began).unwrap_or(0)),
                error: self.error.take(),
            }),
            _ => Status::InFlight,
        }
    }

    fn find_replacement(&mut self, view: &WorkloadView<'_>) {
        let known = self.replacement.as_ref().and_then(|pod| view.pod(&pod.uid));
        let still_runs = known.filter(|pod| pod.is_live() && !pod.is_terminating());
        // Once the pod is back, a new one can only be somebody else's.
        let looks_on = !matches!(self.phase, Phase::Undone(..));
        let found = still_runs.or_else(|| view.new_pod(&self.before).filter(|_| looks_on));
        self.replacement = found.cloned();
    }

    fn while_starting(&mut self, view: &WorkloadView<'_>, now: Millis) -> Phase {
        let is_as_judged = self
            .pod
            .as_ref()
            .is_some_and(|pod| pod.has_spec_of(&self.info.pod));
        if self.is_going() || !is_as_judged || now - self.began > JUDGEMENT_LASTS {
            return Phase::NotStarted;
        }
        self.before = view.baseline(self.pod.as_ref().unwrap_or(&self.info.pod));
        self.deployment = view
            .replica_set(&self.info.pod)
            .and_then(|set| set.deployment.clone());
        self.namespace_had_opted_out = view.namespace_opts_out(&self.info.pod);
        Phase::Starting
    }

    fn while_surging(&mut self, view: &WorkloadView<'_>, now: Millis) -> Phase {
        if self.is_going() {
            // Someone else has removed the pod, or an eviction that got no answer went through.
            let has_arrived = self.replacement_is_available(now) && self.misplacement().is_none();
            if !has_arrived {
                return Phase::Over(MoveResult::Changed);
            }
            self.error = None;
            return Phase::Over(MoveResult::Arrived);
        }
        if !self.is_marked() {
            return Phase::Undone(MoveResult::Interrupted, now);
        }
        if self.pod_has_changed(view) || view.has_changed(&self.info.pod, &self.before) {
            return Phase::Undoing(MoveResult::Changed);
        }
        if let Some(result) = self.misplacement() {
            return Phase::Undoing(result);
        }
        if self
            .replacement
            .as_ref()
            .is_some_and(|pod| view.is_on_doomed_node(pod))
        {
            return Phase::Undoing(MoveResult::NodeLost);
        }
        // An unready pod adds nothing, and a drain cannot wait for a sibling that may never be Ready.
        let serves = self.pod.as_ref().is_some_and(|pod| pod.ready);
        let replica_set = view.replica_set(&self.info.pod);
        let wanted = match replica_set.filter(|_| serves && !self.retries_refusals) {
            Some(set) => set.replicas,
            None => self.before.ready,
        };
        let keeps_its_pods = view.ready_without(&self.info.pod.uid) >= wanted;
        if self.replacement_is_available(now) && keeps_its_pods {
            // The last try may still go through, so it gets its time.
            let is_over = now >= self.deadline.max(self.retry_at);
            return if self.error.is_some() && is_over {
                Phase::Undoing(MoveResult::Refused)
            } else {
                Phase::Evicting
            };
        }
        if self.is_recovered {
            return Phase::Undoing(MoveResult::Abandoned);
        }
        let cannot_create = replica_set.is_some_and(|set| set.cannot_create);
        if (cannot_create && self.replacement.is_none())
            || self.is_stuck_pending(now)
            || now >= self.deadline
        {
            return Phase::Undoing(self.why_not_arrived());
        }
        Phase::Surging
    }

    fn while_arriving(&mut self, view: &WorkloadView<'_>, now: Millis) -> Phase {
        if self.error.is_some() && !self.is_going() {
            // The eviction got no clear answer, as when a webhook is down.
            return if now - self.retry_at < STALL_PATIENCE {
                Phase::Arriving
            } else if self.retries_refusals {
                Phase::NotStarted
            } else {
                Phase::Over(MoveResult::Refused)
            };
        }
        self.error = None;
        if self.good_destinations == Destinations::None && self.is_going() {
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
        if self.is_going() && (self.replacement_is_available(now) || has_finished) {
            return Phase::Over(MoveResult::Arrived);
        }
        if now >= self.deadline {
            return Phase::Over(self.why_not_arrived());
        }
        if self.pod.is_none() && self.awaits_binding() {
            let since = *self.unreplaced_since.get_or_insert(now);
            self.is_stalled = now - since >= STALL_PATIENCE;
        }
        let had_replica_set = self.before.replicas > 0;
        let expects_none = self.is_stalled && self.replacement.is_none() && had_replica_set;
        if expects_none && view.has_changed(&self.info.pod, &self.before) {
            return Phase::Over(MoveResult::Changed);
        }
        Phase::Arriving
    }

    fn is_going(&self) -> bool {
        self.pod.as_ref().is_none_or(|pod| pod.is_terminating())
    }

    fn is_marked(&self) -> bool {
        self.own_mark().is_some()
    }

    fn own_mark(&self) -> Option<PodMark> {
        let mark = self.pod.as_ref()?.mark()?.ok()?;
        (self.is_recovered || *mark.manager == *self.manager).then_some(mark)
    }

    fn is_withdrawn(&self) -> bool {
        self.replacement
            .as_ref()
            .is_some_and(|pod| pod.has_annotation(annotation::MOVE))
    }

    /// A team may opt out in mid-move, or another controller adopt the pod.
    fn pod_has_changed(&self, view: &WorkloadView<'_>) -> bool {
        let Some(pod) = &self.pod else { return false };
        let is_not_ours =
            |(key, _): &(&str, &str)| ![annotation::MOVE, annotation::DELETION_COST].contains(key);
        let annotations = pod.annotations.iter().filter(is_not_ours);
        let has_opted_out =
            !self.is_recovered && !self.namespace_had_opted_out && view.namespace_opts_out(pod);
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
            // An earlier run had begun to undo the move.
            return Some(MoveResult::Abandoned);
        }
        let node = self.replacement.as_ref()?.node_name.as_deref()?;
        let is_good =
            self.good_destinations == Destinations::None || self.good_destinations.contains(node);
        (!is_good).then_some(MoveResult::Misplaced)
    }

    fn replacement_is_available(&self, now: Millis) -> bool {
        let replacement = self.replacement.as_ref();
        replacement.is_some_and(|pod| is_available(pod, self.before.min_ready_millis, now))
    }

    fn is_stuck_pending(&mut self, now: Millis) -> bool {
        if !self
            .replacement
            .as_ref()
            .is_some_and(|pod| pod.is_unschedulable())
        {
            self.unschedulable_since = None;
            return false;
        }
        now - *self.unschedulable_since.get_or_insert(now) >= UNSCHEDULABLE_PATIENCE
    }

    fn why_not_arrived(&self) -> MoveResult {
        match &self.replacement {
            None => MoveResult::NotCreated,
            Some(pod) if pod.node_name.is_none() => MoveResult::Unschedulable,
            Some(_) => MoveResult::NotReady,
        }
    }

    /// `is_refused` tells whether the API server has refused to let an object be marked.
    pub fn next_write(&self, is_refused: impl Fn(&Target) -> bool, now: Millis) -> Option<Write> {
        let pod = self.pod.as_ref()?;
        match (self.phase, self.method) {
            (Phase::Starting, Method::Surge) => Some(self.release(pod)),
            (Phase::Starting | Phase::Evicting, _) if now >= self.retry_at => Some(Write::Evict {
                info: Arc::clone(&self.info),
                grace_period: self.grace_period,
            }),
            (Phase::Undoing(_), _) => {
                let mark = self.own_mark()?;
                let withdrawal = self
                    .withdraw(now)
                    .filter(|write| !is_refused(&write.target()));
                withdrawal.or(Some(Write::UnmarkPod {
                    pod: Arc::clone(pod),
                    mark,
                }))
            }
            _ => None,
        }
    }

    fn release(&self, pod: &Arc<Pod>) -> Write {
        let release = Release {
            hash: pod.labels.get(TEMPLATE_HASH).unwrap_or_default().into(),
            strategy: self.info.strategy.clone(),
            profile: self.info.profile.clone(),
            before: self.before.clone(),
            to: self.good_destinations.shortened(),
            grace_period: self.grace_period,
        };
        Write::MarkPod {
            pod: Arc::clone(pod),
            keeper: self.deployment.clone(),
            mark: PodMark::new(&self.manager, self.deadline, PodChange::Released(release)),
        }
    }

    /// With the pod back, the ReplicaSet has one too many, and deletes one with no budget asked.
    /// The replacement may be Ready by then, so it must be made the ReplicaSet's choice.
    fn withdraw(&self, now: Millis) -> Option<Write> {
        let replacement = self.replacement.as_ref()?;
        if self.is_withdrawn() {
            return None;
        }
        let cost = replacement
            .annotations
            .get(annotation::DELETION_COST)
            .map(String::from);
        let mark = PodMark::new(
            &self.manager,
            now + RECOVERY_TIMEOUT,
            PodChange::Withdrawn { cost },
        );
        Some(Write::MarkPod {
            pod: Arc::clone(replacement),
            keeper: None,
            mark,
        })
    }

    /// Takes the reply to a write to the pod itself, and returns what there is to tell.
    pub fn on_reply(&mut self, write: &Write, reply: &Reply, now: Millis) -> Option<Event> {
        if let Reply::NotNow(error) | Reply::Refused(error) | Reply::Unknown(error) = reply {
            self.error = Some(error.clone());
        }
        match (write, reply) {
            (Write::Evict { .. }, _) => return self.on_eviction_reply(reply, now),
            (Write::MarkPod { .. }, Reply::Done | Reply::Unknown(_)) => {
                self.phase = Phase::Releasing;
                self.error = None;
            }
            (Write::MarkPod { .. } | Write::UnmarkPod { .. }, Reply::Refused(_)) => {
                self.phase = Phase::Over(MoveResult::Refused)
            }
            _ => {}
        }
        let has_released = matches!((write, reply), (Write::MarkPod { .. }, Reply::Done));
        has_released.then(|| Event::Surging {
            info: Arc::clone(&self.info),
            expected_on: self.expected_on.clone(),
        })
    }

    fn on_eviction_reply(&mut self, reply: &Reply, now: Millis) -> Option<Event> {
        let is_final = matches!(reply, Reply::Refused(_)) && !self.retries_refusals;
        self.phase = match (self.method, reply) {
            (Method::Surge, Reply::Done) => Phase::Leaving,
            (Method::Surge, _) if is_final => Phase::Undoing(MoveResult::Refused),
            (Method::Surge, _) => self.phase,
            (Method::Evict, Reply::Done | Reply::Unknown(_)) => Phase::Arriving,
            (Method::Evict, _) if is_final => Phase::Over(MoveResult::Refused),
            (Method::Evict, _) => Phase::NotStarted,
        };
        if *reply != Reply::Done {
            self.retry_at = now + self.retry_wait;
            self.retry_wait = (2 * self.retry_wait).min(LONGEST_RETRY);
            return None;
        }
        self.error = None;
        let bound_to = self
            .replacement
            .as_ref()
            .and_then(|pod| pod.node_name.clone());
        Some(Event::Evicted {
            info: Arc::clone(&self.info),
            to: bound_to.or(self.expected_on.clone()),
            downtime: self.downtime,
        })
    }

    /// Whether the API server has put off the last request.
    pub fn was_put_off(&self) -> bool {
        self.error.is_some()
    }
}
