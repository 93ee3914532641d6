//! Evicts through the Eviction API, after a last look at whether that is still right.

use std::{sync::Arc, time::Duration};

use tokio::{runtime::Handle, time::Instant};

use super::{cache::Cache, eviction::Eviction, guard::Guard, refresh_schedule::RefreshSchedule};
use crate::{
    client::Client,
    cluster::{Kind, Millis, Object, Pod, annotation},
    cycle::{
        Batch, CycleInput, EvictionRequest, EvictionResult, Evictor, KeepReason, LastLook,
        StopReason, ledger::Cooldown,
    },
};

/// Keeps cooldowns where the next leader will find them.
pub(crate) trait CooldownStore: Send {
    fn store(&mut self, cooldown: &Cooldown) -> Result<(), StopReason>;
    /// The eviction did not happen after all.
    fn withdraw(&mut self, cooldown: &Cooldown);
}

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
    pub runtime: Handle,
    pub client: Client,
    pub cache: Arc<Cache>,
    /// The cache's [`change_count`](Cache::change_count) from before the cycle's snapshot.
    pub change_count: u64,
    pub guard: Guard,
    pub is_paused: Box<dyn FnMut() -> bool + Send>,
    pub cooldowns: Box<dyn CooldownStore>,
    pub queue: Box<dyn MoveQueue>,
}

pub(crate) struct LiveEvictor<'a> {
    link: ClusterLink,
    cycle: CycleInput<'a>,
    last_look: LastLook<'a>,
    schedule: RefreshSchedule,
}

impl<'a> LiveEvictor<'a> {
    pub fn new(link: ClusterLink, cycle: CycleInput<'a>) -> Self {
        Self {
            cycle,
            last_look: LastLook::new(cycle),
            schedule: RefreshSchedule::new(link.change_count),
            link,
        }
    }

    /// All that comes before the request. The error is why it must not be sent.
    fn prepare(&mut self, request: &EvictionRequest<'_>) -> Result<(), EvictionResult> {
        if !self.link.queue.admit_eviction(&request.pod) {
            return Err(EvictionResult::Kept(KeepReason::WorkloadMoving));
        }
        if let Some(cooldown) = &request.cooldown {
            // Storing the cooldown takes a request, which a pod that must stay does not need.
            self.look_again(request)?;
            self.link
                .cooldowns
                .store(cooldown)
                .map_err(EvictionResult::Halted)?;
        }
        // Waiting for the rate limit can take long, so the last look comes after it.
        let ClusterLink {
            runtime,
            guard,
            client,
            ..
        } = &self.link;
        let turn = runtime.block_on(guard.bound(Duration::ZERO, client.take_turn()));
        turn.map_err(EvictionResult::Halted)?;
        self.look_again(request)
    }

    fn send(&self, request: &EvictionRequest<'_>) -> EvictionResult {
        let eviction = Eviction {
            pod: &request.pod,
            profile: &request.strategy.profile_name,
            strategy: request.strategy.name,
            reason: request.reason.to_string(),
            grace_period: self.cycle.policy.grace_period,
            may_migrate: self.cycle.migrations
                && request.pod.has_annotation(annotation::REQUEST_EVICT_ONLY),
        };
        let ClusterLink {
            runtime,
            guard,
            client,
            ..
        } = &self.link;
        self.link.cache.changes().expect_eviction(&request.pod);
        // Polled from this thread, each step of the call would cross to the runtime's and back.
        let call = runtime.spawn(eviction.send(client, guard));
        let result = runtime
            .block_on(call)
            .unwrap_or_else(|error| EvictionResult::Unknown(error.to_string()));
        if result != EvictionResult::Evicted {
            self.link.cache.changes().doubt_eviction(&request.pod);
        }
        result
    }

    fn look_again(&mut self, request: &EvictionRequest<'_>) -> Result<(), EvictionResult> {
        if let Some(stop) = self.halted() {
            return Err(EvictionResult::Halted(stop));
        }
        if (self.link.is_paused)() {
            return Err(EvictionResult::Halted(StopReason::Paused));
        }
        if self.schedule.is_due(self.link.cache.change_count()) {
            self.refresh(request).map_err(EvictionResult::Halted)?;
        }
        self.last_look
            .check(request)
            .map_err(EvictionResult::Kept)?;
        let now = chrono::Utc::now().timestamp_millis();
        if request.not_after.is_none_or(|closing| closing <= now) {
            return Err(EvictionResult::Kept(KeepReason::OutsideWindow));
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
        let now = chrono::Utc::now().timestamp_millis();
        self.last_look.refresh(snapshot, now, request.ledger)?;
        self.schedule.record_refresh(began, change_count);
        Ok(())
    }

    /// Compares the pod, its node and its destination with what the watches show this instant.
    fn check_unchanged(&self, request: &EvictionRequest<'_>) -> Result<(), EvictionResult> {
        let store = self.link.cache.store();
        let pod = request.pod.get();
        let key = (pod.template.namespace.clone(), pod.name.clone());
        match store.get(Kind::Pod, &key) {
            None => return Err(EvictionResult::Gone),
            Some(Object::Pod(current)) if current.is_like(pod) => {}
            Some(_) => return Err(EvictionResult::Changed),
        }
        // A restart does not depend on where the replacement lands.
        let destination = request.destination.filter(|_| request.is_move);
        for node in destination.into_iter().chain([request.node]) {
            match store.get(Kind::Node, &("".into(), node.name.clone())) {
                Some(Object::Node(current)) if current.is_like(&node) => {}
                _ => return Err(EvictionResult::Changed),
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
    fn evict(&mut self, request: &EvictionRequest<'_>) -> EvictionResult {
        if self.cycle.dry_run {
            return EvictionResult::Evicted;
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
        if let Some(cooldown) = &request.cooldown {
            self.link.cooldowns.withdraw(cooldown);
        }
        if matches!(result, EvictionResult::Gone | EvictionResult::Changed) {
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
        Some(chrono::Utc::now().timestamp_millis())
    }
}
