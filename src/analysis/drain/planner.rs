//! Plans a drain by running one cycle of its built-in policy.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};

use super::{
    blockers,
    options::DrainOptions,
    plan::{Blocker, DrainMove, DrainPlan, DrainedPod},
    role::Role,
};
use crate::{
    analysis::{moving::How, verdict::Verdict},
    cluster::{Key, Millis, Pod, Reading, Snapshot, Store},
    cycle::{
        Batch, CompiledPolicy, CycleInput, Decision, Dispatcher, EnabledStrategy, EvictionRequest,
        EvictionResult, Evictor, KeepReason, Kept, Ledger, Observer, Outcome,
    },
    placement::Scheduler,
    retry::MaxOf,
};

/// A drain of some nodes. It changes nothing, and can be planned on any snapshot.
pub(crate) struct Drain {
    pub nodes: BTreeSet<String>,
    pub options: DrainOptions,
    policy: CompiledPolicy,
    scheduler: Scheduler,
    /// Empty, as is `usage`: the queue does its own retrying, and nothing is measured.
    retry: MaxOf,
    usage: HashMap<Key, Reading>,
}

impl Drain {
    pub fn new(nodes: BTreeSet<String>, options: DrainOptions, scheduler: Scheduler) -> Self {
        Self {
            policy: options.policy(&nodes),
            nodes,
            options,
            scheduler,
            retry: MaxOf::new(Vec::new()),
            usage: HashMap::new(),
        }
    }

    /// The pods that must go before the nodes count as drained.
    pub fn remaining<'s>(&'s self, store: &'s Store) -> impl Iterator<Item = &'s Pod> {
        let pods = store.pods();
        pods.filter(|pod| self.has(pod) && Role::of(pod) != Role::Stays)
    }

    /// For a cycle, or for judging its moves again when their turn comes.
    pub fn cycle_input<'a>(&'a self, snapshot: &'a Snapshot, now: Millis) -> CycleInput<'a> {
        CycleInput {
            snapshot,
            policy: &self.policy,
            scheduler: &self.scheduler,
            now,
            prediction: true,
            dry_run: true,
            migrations: false,
            retry: &self.retry,
            usage: &self.usage,
            queue: None,
        }
    }

    /// Takes the nodes for cordoned, whether they are yet or not.
    pub fn plan(&self, snapshot: &Snapshot, now: Millis) -> Result<DrainPlan> {
        let input = self.cycle_input(snapshot, now);
        let mut record = Record::of(input)?;
        let mut found = std::mem::take(&mut record.protected);
        if !found.is_empty() {
            // A protected pod may have no room either, or take that of another. The operator
            // should not have to pass --force to find out.
            let forced = DrainOptions {
                force: true,
                ..self.options
            };
            let policy = forced.policy(&self.nodes);
            record = Record::of(CycleInput {
                policy: &policy,
                ..input
            })?;
        }
        found.append(&mut record.stuck);
        record.mark_held_moves(input);

        let mut plan = DrainPlan {
            nodes: self.nodes.iter().cloned().collect(),
            blockers: found,
            moves: record.moves,
            batch: record.batch,
            ..DrainPlan::default()
        };
        for pod in snapshot.pods().filter(|pod| self.has(pod)) {
            plan.blockers
                .extend(blockers::for_lack_of_flags(&pod, &self.options));
            match Role::of(&pod) {
                Role::Stays => plan.staying.push(DrainedPod::of(&pod)),
                Role::Finished => plan.finished.push(DrainedPod::of(&pod)),
                Role::Terminating | Role::Marked => plan.awaited.push(DrainedPod::of(&pod)),
                Role::Moves => {}
            }
        }
        plan.blockers.sort_by_key(|blocker| blocker.pod.name());
        Ok(plan)
    }

    fn has(&self, pod: &Pod) -> bool {
        let node = pod.node_name.as_deref();
        node.is_some_and(|node| self.nodes.contains(node))
    }
}

/// What one cycle decided.
#[derive(Default)]
struct Record {
    moves: Vec<DrainMove>,
    /// The blockers that `--force` lifts.
    protected: Vec<Blocker>,
    /// All others.
    stuck: Vec<Blocker>,
    batch: Batch,
    error: Option<String>,
}

impl Record {
    fn of(input: CycleInput<'_>) -> Result<Self> {
        let mut record = Self::default();
        let mut collector = BatchCollector::default();
        let summary = input.run(&mut collector, &mut record, &mut Ledger::default());
        if let Some(halt) = summary.halt {
            let why = Kept(KeepReason::Halted(halt));
            bail!("cannot plan the drain: {}", why.sentence());
        }
        if let Some(error) = &record.error {
            bail!("cannot plan the drain: {error}");
        }
        record.batch = collector.0;
        Ok(record)
    }

    /// The cycle lets a move wait for its turn, so only the queue's own judge sees a spent budget.
    fn mark_held_moves(&mut self, input: CycleInput<'_>) {
        let dispatcher = Dispatcher::new(&input, Ledger::default());
        let mut reasons = HashMap::new();
        for planned in &self.batch.moves {
            if let Some(reason) = dispatcher.spent_budget(planned) {
                reasons.insert(planned.pod.to_string(), reason);
            }
        }
        for planned in &mut self.moves {
            let reason = reasons.get(&planned.pod.name());
            planned.held_by = reason.map(|reason| Verdict(Kept(*reason)));
        }
    }
}

impl Observer for Record {
    fn decided(&mut self, decision: &Decision<'_>) {
        if let Outcome::Kept(kept) = decision.outcome {
            let blocker = blockers::for_kept(&decision.pod, kept, &decision.reason.to_string());
            if blockers::yields_to_force(kept.0) {
                self.protected.push(blocker);
            } else {
                self.stuck.push(blocker);
            }
        } else if let Some(how) = How::of(decision) {
            self.moves.push(DrainMove {
                pod: DrainedPod::of(&decision.pod),
                lands_on: decision.lands.map(|node| node.name().into()),
                how,
                downtime: decision.downtime,
                held_by: None,
            });
        }
    }

    fn strategy_ended(&mut self, _: &EnabledStrategy, error: Option<&str>) {
        self.error = error.map(String::from);
    }
}

/// Keeps the one batch that the strategy makes.
#[derive(Default)]
struct BatchCollector(Batch);

impl Evictor for BatchCollector {
    fn evict(&mut self, _: &EvictionRequest<'_>) -> EvictionResult {
        EvictionResult::Refused("a drain moves pods only through the queue".into())
    }

    fn enqueue(&mut self, batch: Batch) {
        self.0 = batch;
    }
}
