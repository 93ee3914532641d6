//! Evicts through the Eviction API, after a last look at whether that is still right.

use std::sync::Arc;

use tokio::time::Instant;

use super::{
    Gate, LedgerStore, Passage, cache::Cache, eviction::Eviction, guard::Guard,
    refresh_schedule::RefreshSchedule,
};
use crate::{
    client::Client,
    cluster::{Kind, Millis, Object, Pod, annotation},
    cycle::{
        Answer, Batch, CycleInput, EvictionRequest, Evictor, KeepReason, LastLook, Ledger,
        StopReason,
    },
    platform,
};

/// The queue of moves, which runs beside the cycle.
pub(crate) trait MoveQueue: Send {
    fn enqueue(&self, batch: Batch);
    /// Has the queue count the pod as evicted. False if it is moving a pod of the same workload.
    fn admit_eviction(&self, pod: &Pod) -> bool;
    /// The eviction did not happen after all.
    fn forget_eviction(&self, pod: &Pod);
}

/// How a cycle's thread reaches the live cluster.
pub(crate) struct ClusterLink {
    pub client: Client,
    pub cache: Arc<Cache>,
    /// The cache's [`change_count`](Cache::change_count) from before the cycle's snapshot.
    pub change_count: u64,
    pub guard: Guard,
    pub is_paused: Box<dyn FnMut() -> bool + Send>,
    pub ledger: Arc<dyn LedgerStore>,
    pub queue: Box<dyn MoveQueue>,
}

pub(crate) struct LiveEvictor<'a> {
    link: ClusterLink,
    gate: Gate,
    cycle: CycleInput<'a>,
    last_look: LastLook<'a>,
    schedule: RefreshSchedule,
}

impl<'a> LiveEvictor<'a> {
    pub fn new(link: ClusterLink, cycle: CycleInput<'a>) -> Self {
        Self {
            cycle,
            gate: Gate::new(link.client.clone(), Some(Arc::clone(&link.ledger))),
            last_look: LastLook::new(cycle),
            schedule: RefreshSchedule::new(link.change_count),
            link,
        }
    }

    /// All that comes before the request. The error is why it must not be sent.
    fn prepare(&mut self, request: &EvictionRequest<'_>) -> Result<(), Answer> {
        if !self.link.queue.admit_eviction(&request.pod) {
            return Err(Answer::Kept(KeepReason::WorkloadMoving));
        }
        loop {
            self.look_again(request)?;
            let approach = self
                .gate
                .approach(request.cooldown.as_ref(), &self.link.guard);
            if platform::wait_for(approach).map_err(Answer::halted)? == Passage::Open {
                return Ok(());
            }
        }
    }

    fn send(&mut self, request: &EvictionRequest<'_>) -> Answer {
        let eviction = Eviction {
            pod: &request.pod,
            profile: &request.strategy.profile_name,
            strategy: request.strategy.name,
            reason: request.reason.to_string(),
            grace_period: self.cycle.policy.grace_period,
            may_migrate: self.cycle.migrations
                && request.pod.has_annotation(annotation::REQUEST_EVICT_ONLY),
        };
        self.link.cache.changes().expect_eviction(&request.pod);
        let result = platform::wait_for(eviction.send(&self.gate.client, &self.link.guard));
        self.gate.spend(request.cooldown.as_ref(), &result);
        if result != Answer::Done {
            self.link.cache.changes().doubt_eviction(&request.pod);
        }
        result
    }

    fn look_again(&mut self, request: &EvictionRequest<'_>) -> Result<(), Answer> {
        if let Some(stop) = self.halted() {
            return Err(Answer::halted(stop));
        }
        if (self.link.is_paused)() {
            return Err(Answer::halted(StopReason::Paused));
        }
        if self.schedule.is_due(self.link.cache.change_count()) {
            self.refresh(request).map_err(Answer::halted)?;
        }
        self.last_look.check(request).map_err(Answer::Kept)?;
        let now = platform::now();
        if request.not_after.is_none_or(|closing| closing <= now) {
            return Err(Answer::Kept(KeepReason::OutsideWindow));
        }
        self.check_unchanged(request)
    }

    fn refresh(&mut self, request: &EvictionRequest<'_>) -> Result<(), StopReason> {
        let began = Instant::now();
        let change_count = self.link.cache.change_count();
        let snapshot = self
            .link
            .cache
            .snapshot()
            .map_err(|_| StopReason::StaleView)?;
        let now = platform::now();
        self.last_look.refresh(snapshot, now, request.ledger)?;
        self.schedule.record_refresh(began, change_count);
        Ok(())
    }

    /// Compares the pod, its node and its destination with what the watches show this instant.
    fn check_unchanged(&self, request: &EvictionRequest<'_>) -> Result<(), Answer> {
        let store = self.link.cache.store();
        let pod = request.pod.get();
        let key = (pod.template.namespace.clone(), pod.name.clone());
        match store.get(Kind::Pod, &key) {
            None => return Err(Answer::Gone),
            Some(Object::Pod(current)) if current.is_like(pod) => {}
            Some(_) => return Err(Answer::Changed),
        }
        // A restart does not depend on where the replacement lands.
        let destination = request.destination.filter(|_| request.is_move);
        for node in destination.into_iter().chain([request.node]) {
            match store.get(Kind::Node, &("".into(), node.name.clone())) {
                Some(Object::Node(current)) if current.is_like(&node) => {}
                _ => return Err(Answer::Changed),
            }
        }
        Ok(())
    }
}

impl Drop for LiveEvictor<'_> {
    fn drop(&mut self) {
        self.link.cache.changes().end_cycle();
    }
}

impl Evictor for LiveEvictor<'_> {
    fn evict(&mut self, request: &EvictionRequest<'_>) -> Answer {
        if self.cycle.dry_run {
            return Answer::Done;
        }
        let result = match self.prepare(request) {
            Ok(()) => self.send(request),
            Err(obstacle) => obstacle,
        };
        if result.outcome().is_evicted() {
            self.last_look.confirm();
            return result;
        }
        self.link.queue.forget_eviction(&request.pod);
        self.gate.turn_back();
        if matches!(result, Answer::Gone | Answer::Changed) {
            // If web-1 has turned unready, web-2 must not be judged as if it were still Ready.
            self.schedule.skip_the_wait();
        }
        result
    }

    fn enqueue(&mut self, batch: Batch) {
        if !self.cycle.dry_run {
            self.link.queue.enqueue(batch);
            // The cycle counts these pods as gone, but they may wait or be cancelled.
            self.link.cache.changes().record_any();
            self.schedule.skip_the_wait();
        }
    }

    fn remember(&mut self, pod: &Pod, ledger: &Ledger) {
        if !self.cycle.dry_run {
            self.link.ledger.remember(pod, ledger);
        }
    }

    fn halted(&mut self) -> Option<StopReason> {
        if let Some(stop) = self.link.guard.check() {
            return Some(stop);
        }
        self.link
            .cache
            .check()
            .is_err()
            .then_some(StopReason::StaleView)
    }

    fn now(&self) -> Option<Millis> {
        Some(platform::now())
    }
}
