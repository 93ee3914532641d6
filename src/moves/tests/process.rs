//! One run of reseat against the fake cluster, a step at a time and with no clock.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use super::fake_cluster::FakeCluster;
use crate::{
    cluster::{Millis, Snapshot, Store},
    cycle::{
        Batch, CompiledPolicy, CycleInput, EvictionRequest, EvictionResult, Evictor, Kept, Ledger,
    },
    moves::{Claim, Event, Queue, write::Write},
    placement::Scheduler,
    policy,
    retry::MaxOf,
    strategy::{Gate, Registry},
    testing::*,
};

/// How far the clock goes on in a round.
pub const ROUND: Millis = 200;

pub fn compile(plugins: Value, moves: Value) -> Arc<CompiledPolicy> {
    let text = Bench::new(plugins).set("moves", moves).policy.0.to_string();
    let read = policy::read(&text, &Registry::default(), &Gate::default());
    Arc::new(
        read.policy
            .unwrap_or_else(|| panic!("{:?}", read.diagnostics))
            .compiled,
    )
}

pub struct Process {
    pub queue: Queue,
    policy: Arc<CompiledPolicy>,
    /// What its watches show.
    pub store: Store,
    /// How each move has ended, as `pod:result`.
    pub results: Vec<String>,
    pub most_in_flight: usize,
}

#[derive(Default)]
struct Collected(Vec<Batch>);

impl Evictor for Collected {
    fn evict(&mut self, _: &EvictionRequest<'_>) -> EvictionResult {
        panic!("with moves, a cycle evicts nothing itself")
    }

    fn enqueue(&mut self, batch: Batch) {
        self.0.push(batch);
    }
}

impl Process {
    pub fn start(policy: &Arc<CompiledPolicy>, cluster: &FakeCluster) -> Self {
        Self::claiming(Claim::Own("reseat".into()), policy, cluster)
    }

    pub fn claiming(claim: Claim, policy: &Arc<CompiledPolicy>, cluster: &FakeCluster) -> Self {
        Self {
            queue: Queue::new(claim),
            policy: Arc::clone(policy),
            store: cluster.store.clone(),
            results: Vec::new(),
            most_in_flight: 0,
        }
    }

    fn with_input<T>(
        policy: &CompiledPolicy,
        store: &Store,
        now: Millis,
        work: impl FnOnce(CycleInput<'_>) -> T,
    ) -> T {
        work(CycleInput {
            snapshot: &Snapshot::new(store),
            policy,
            scheduler: &Scheduler::default(),
            now,
            prediction: true,
            dry_run: false,
            migrations: false,
            retry: &MaxOf::new(Vec::new()),
            usage: &HashMap::new(),
            queue: None,
        })
    }

    /// The batches that a cycle plans.
    pub fn plan(&self, now: Millis) -> Vec<Batch> {
        let mut collected = Collected::default();
        let queued = self.queue.view();
        Self::with_input(&self.policy, &self.store, now, |input| {
            let input = CycleInput {
                queue: Some(&queued),
                ..input
            };
            input.run(
                &mut collected,
                &mut Report::default(),
                &mut Ledger::default(),
            )
        });
        collected.0
    }

    pub fn cycle(&mut self, now: Millis) {
        for batch in self.plan(now) {
            self.queue.enqueue(batch, now);
        }
    }

    /// What the driver would send next.
    pub fn step(&mut self, now: Millis) -> Option<Write> {
        self.queue.observe(&self.store, now);
        if self.queue.next_write(now).is_none() && self.queue.wants_dispatch(now) {
            Self::with_input(&self.policy, &self.store, now, |input| {
                self.queue.dispatch(input, Ledger::default(), || now)
            });
            self.queue.observe(&self.store, now);
        }
        self.most_in_flight = self.most_in_flight.max(self.queue.progress().in_flight);
        for event in self.queue.take_events() {
            match event {
                Event::Ended(ended) => self.results.push(format!(
                    "{}:{}",
                    ended.info.pod.name(),
                    ended.result.label()
                )),
                Event::Cancelled { info, reason } => {
                    self.results
                        .push(format!("{}:{}", info.pod.name(), Kept(reason).label()))
                }
                Event::MarkLeft { object, .. } => self.results.push(format!("left {object}")),
                Event::Surging { .. } | Event::Evicted { .. } => {}
            }
        }
        self.queue.next_write(now)
    }

    /// Sends every write that is due, and then lets the cluster take a step.
    pub fn round(&mut self, cluster: &mut FakeCluster) {
        self.store = cluster.store.clone();
        while let Some(write) = self.step(cluster.now) {
            let reply = cluster.apply(&write);
            self.queue.on_reply(&write, &reply, cluster.now);
            self.store = cluster.store.clone();
        }
        cluster.tick();
        cluster.now += ROUND;
    }

    pub fn run_until(
        &mut self,
        cluster: &mut FakeCluster,
        is_done: impl Fn(&Self, &FakeCluster) -> bool,
    ) {
        for _ in 0..500 {
            self.round(cluster);
            if is_done(self, cluster) {
                return;
            }
        }
        panic!("no end after {:?} and {:?}", cluster.log, self.results);
    }

    /// Runs until the queue is idle, and the cluster has come to rest. Returns the results.
    pub fn finish(&mut self, cluster: &mut FakeCluster) -> String {
        self.run_until(cluster, |process, _| process.queue.is_idle());
        for _ in 0..6 {
            cluster.tick();
        }
        self.results.join(" ")
    }
}
