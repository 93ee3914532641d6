//! Plans a drain by running one cycle of its built-in policy.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};

use super::{
    blockers,
    options::DrainOptions,
    plan::{Blocker, DrainMove, DrainPlan, DrainedPod, Wait},
    role::Role,
};
use crate::{
    analysis::{moving::How, verdict::Verdict},
    cluster::{Key, Millis, Pod, Prices, Reading, Snapshot, Store},
    cycle::{
        Answer, Batch, CompiledPolicy, CycleInput, Decision, Dispatcher, EnabledStrategy,
        EvictionRequest, Evictor, KeepReason, Kept, Ledger, Observer, Outcome,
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

    /// The same drain, with the pods of these UIDs ignored.
    pub fn without(&self, left_out: BTreeSet<Box<str>>) -> Self {
        let options = DrainOptions {
            left_out,
            ..self.options.clone()
        };
        Self::new(self.nodes.clone(), options, self.scheduler.clone())
    }

    /// The pods that must go before the nodes count as drained.
    pub fn remaining(&self, store: &Store, now: Millis) -> Vec<(Pod, Role)> {
        let pods = store.pods().filter(|pod| self.has(pod));
        let with_roles = pods.map(|pod| (pod.clone(), Role::of(pod, &self.options, now)));
        with_roles
            .filter(|(_, role)| !matches!(role, Role::Stays | Role::Ignored))
            .collect()
    }

    /// For a cycle, or for judging its moves again when their turn comes.
    pub fn cycle_input<'a>(&'a self, snapshot: &'a Snapshot, now: Millis) -> CycleInput<'a> {
        CycleInput {
            snapshot,
            policy: &self.policy,
            scheduler: &self.scheduler,
            prices: Prices::NONE,
            now,
            prediction: true,
            dry_run: true,
            migrations: true,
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
            let mut policy = self.policy.clone();
            for profile in &mut policy.rules.profiles {
                profile.protections.jobs = false;
                profile.protections.do_not_disrupt = false;
            }
            record = Record::of(CycleInput {
                policy: &policy,
                ..input
            })?;
        }
        found.append(&mut record.stuck);
        let waits = record.find_waits(input);

        let mut plan = DrainPlan {
            nodes: self.nodes.iter().cloned().collect(),
            blockers: found,
            waits,
            moves: record.moves,
            batch: record.batch,
            ..DrainPlan::default()
        };
        for pod in snapshot.pods().filter(|pod| self.has(pod)) {
            let role = Role::of(&pod, &self.options, now);
            plan.blockers
                .extend(blockers::for_lack_of_flags(&pod, role, &self.options));
            match role {
                Role::Stays => plan.staying.push(DrainedPod::of(&pod)),
                Role::Finished => plan.finished.push(DrainedPod::of(&pod)),
                Role::Terminating | Role::Marked | Role::Finishing => {
                    plan.awaited.push(DrainedPod::of(&pod))
                }
                Role::Ignored => plan.ignored.push(DrainedPod::of(&pod)),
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
    /// The pods that a protection keeps.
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
    fn find_waits(&mut self, input: CycleInput<'_>) -> Vec<Wait> {
        let mut waits = Vec::new();
        let dispatcher = Dispatcher::new(&input, Ledger::default());
        let mut reasons = HashMap::new();
        for planned in &self.batch.moves {
            if let Some(reason) = dispatcher.first_wait(planned) {
                waits.push(blockers::wait_of(
                    &planned.pod,
                    reason,
                    input.snapshot.budgets_of(&planned.pod),
                ));
                reasons.insert(planned.pod.to_string(), reason);
            }
        }
        for planned in &mut self.moves {
            let reason = reasons.get(&planned.pod.name());
            planned.held_by = reason.map(|reason| Verdict(Kept(*reason)));
        }
        waits
    }
}

impl Observer for Record {
    fn decided(&mut self, decision: &Decision<'_>) {
        if let Outcome::Kept(kept) = decision.outcome {
            let blocker = blockers::for_kept(&decision.pod, kept, &decision.reason.to_string());
            if blockers::is_protection(kept.0) {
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
                despite: decision
                    .how
                    .and_then(|how| how.despite)
                    .map(|reason| Verdict(Kept(reason))),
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
    fn evict(&mut self, _: &EvictionRequest<'_>) -> Answer {
        Answer::Refused("a drain moves pods only through the queue".into())
    }

    fn enqueue(&mut self, batch: Batch) {
        self.0 = batch;
    }
}
