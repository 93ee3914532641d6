//! Runs one cycle on paper, to learn which faults a move would cure and which nodes could be freed.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, bail};
use foldhash::HashSet;
use parking_lot::Mutex;

use super::{faults::Breach, finding::Rule};
use crate::{
    analysis::layout::zone_of,
    cluster::{Key, Millis, NodeRef, PodRef, Prices, Reading, Snapshot},
    cycle::{
        CompiledPolicy, Consolidation, Cycle, CycleInput, Decision, DryRun, EnabledStrategy, Goal,
        Judge, KeepReason, Ledger, Mover, Needs, Observer, Place, Strategy, StrategyError, Trial,
    },
    placement::{ClusterState, Moment, PodFilter, Presence, Scheduler, queue::alike},
    policy,
    retry::MaxOf,
    strategy::{Gate, Registry},
};

/// ConsolidateNodes chooses its whole set in any case, so emptying one node of it is enough.
const POLICY: &str = "
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
moves: {steer: true, surge: Preferred}
profiles:
  - name: check
    pluginConfig: [{name: ConsolidateNodes, args: {maxNodes: 1}}]
    plugins: {balance: {enabled: [ConsolidateNodes]}}
";

/// A crowded workload is cured by the move of any one pod. So many different ones are tried.
const MOST_TRIES: usize = 4;

/// A fault, by the IDs of its workload's pods, since a strategy cannot borrow the snapshot.
pub(super) struct Case {
    pub rule: Rule,
    pub pods: Vec<u32>,
}

/// What comes of trying to cure a fault by moves. The numbers are IDs of pods and nodes.
#[derive(Clone, Copy)]
pub(super) enum Attempt {
    Cured {
        pod: u32,
        to: u32,
        moves: usize,
    },
    /// The pod may go, but passes the filters of no node that would help.
    NoPlace {
        pod: u32,
    },
    /// It passes them, but the scheduler would choose another node.
    NotChosen,
    /// A protection or a budget keeps the pod.
    Kept {
        pod: u32,
        reason: KeepReason,
    },
    /// The replicas mount the same volume, which only one node can attach.
    SharedVolume,
}

/// Whether moving a pod from one node to another helps against a fault.
pub(super) fn helps(rule: Rule, from: NodeRef<'_>, to: NodeRef<'_>) -> bool {
    if rule == Rule::OneZone {
        zone_of(to).is_some_and(|zone| Some(zone) != zone_of(from))
    } else {
        to.name() != from.name()
    }
}

/// Returns an attempt for each case, and what ConsolidateNodes finds.
pub(super) fn try_moves(
    snapshot: &Snapshot,
    scheduler: &Scheduler,
    prices: &Prices,
    now: Millis,
    cases: Vec<Case>,
) -> Result<(Vec<Attempt>, Option<Consolidation>)> {
    let strategy = Arc::new(TryCures {
        cases,
        attempts: Mutex::default(),
    });
    let policy = policy_that_tries(Arc::clone(&strategy))?;
    let input = CycleInput {
        snapshot,
        policy: &policy,
        scheduler,
        prices,
        now,
        prediction: true,
        dry_run: true,
        migrations: false,
        retry: &MaxOf::new(Vec::new()),
        usage: &HashMap::<Key, Reading>::new(),
        queue: None,
    };
    let mut record = Record::default();
    input.run(&mut DryRun, &mut record, &mut Ledger::default());
    if let Some(error) = record.error {
        bail!("cannot predict the moves: {error}");
    }
    let attempts = std::mem::take(&mut *strategy.attempts.lock());
    Ok((attempts, record.consolidation))
}

fn policy_that_tries(strategy: Arc<TryCures>) -> Result<CompiledPolicy> {
    let read = policy::read(POLICY, &Registry::default(), &Gate::default());
    let policy = read.policy.context("the built-in policy is not valid")?;
    let mut compiled = policy.compiled;
    // The cycle must run on any cluster.
    compiled.rules.min_ready_nodes = Some(0);

    let first = EnabledStrategy {
        name: "Check",
        profile_name: "check".into(),
        profile: 0,
        position: 0,
        needs: Needs::default(),
        waives_fit: false,
    };

    compiled.insert(0, first, strategy);
    Ok(compiled)
}

#[derive(Default)]
struct Record {
    consolidation: Option<Consolidation>,
    error: Option<String>,
}

impl Observer for Record {
    fn decided(&mut self, _: &Decision<'_>) {}

    fn consolidated(&mut self, _: &EnabledStrategy, report: &Consolidation) {
        self.consolidation = Some(report.clone());
    }

    fn strategy_ended(&mut self, _: &EnabledStrategy, error: Option<&str>) {
        if let Some(error) = error {
            self.error = Some(error.into());
        }
    }
}

/// Tries each case by itself, and takes its moves back.
struct TryCures {
    cases: Vec<Case>,
    attempts: Mutex<Vec<Attempt>>,
}

impl Strategy for TryCures {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let snapshot = cycle.state().index.snapshot;
        let mut scratch = cycle.state().fork();
        let mut attempts = self.attempts.lock();
        for case in &self.cases {
            let pods: Vec<_> = case.pods.iter().map(|id| snapshot.pod(*id)).collect();
            let mut trial = cycle.trial_of_single_moves();
            if case.rule == Rule::BrokenRule {
                let before = scratch.checkpoint();
                attempts.push(mend_rules(&trial, &mut scratch, &pods));
                scratch.rollback(before);
            } else {
                attempts.push(spread_out(&mut trial, case.rule, &pods));
            }
        }
        cycle.nothing_picked("it only tries moves");
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        let mut rules = foldhash::HashMap::default();
        for case in self
            .cases
            .iter()
            .filter(|case| case.rule != Rule::BrokenRule)
        {
            rules.extend(case.pods.iter().map(|pod| (*pod, case.rule)));
        }
        Some(Box::new(Apart(rules)))
    }
}

/// The rule that each pod of a crowded workload offends, by the pod's ID.
struct Apart(foldhash::HashMap<u32, Rule>);

impl<'a> Goal<'a> for Apart {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let rule = *self.0.get(&mover.pod().id)?;
        let from = mover.from();
        Some(Box::new(move |node| {
            Place::rate(false, helps(rule, from, node))
        }))
    }
}

/// The first node that would help, and whose filters the pod passes.
fn first_place<'a>(state: &ClusterState<'a>, rule: Rule, pod: PodRef<'a>) -> Option<NodeRef<'a>> {
    let from = pod.node()?;
    let filter = PodFilter::new(state, pod, Moment::Settled);
    let mut nodes = state.index.nodes_in_order();
    nodes.find(|node| filter.admits(*node) && helps(rule, from, *node))
}

fn spread_out<'a>(trial: &mut Trial<'_, 'a>, rule: Rule, pods: &[PodRef<'a>]) -> Attempt {
    if rule == Rule::OneNode && share_a_volume(trial.state().index.snapshot, pods) {
        return Attempt::SharedVolume;
    }
    let mut kept = None;
    let mut no_place = None;
    let mut tried = HashSet::default();
    for &pod in pods {
        if let Err(reason) = trial.admit(pod) {
            kept = kept.or(Some(Attempt::Kept {
                pod: pod.id,
                reason,
            }));
            continue;
        }
        if tried.len() == MOST_TRIES || !tried.insert(alike(pod)) {
            continue;
        }
        if first_place(trial.state(), rule, pod).is_none() {
            no_place = no_place.or(Some(Attempt::NoPlace { pod: pod.id }));
        } else if let Ok(Some(to)) = trial.try_move(pod) {
            return Attempt::Cured {
                pod: pod.id,
                to: to.id,
                moves: 1,
            };
        }
    }
    let failure = if tried.is_empty() { kept } else { no_place };
    failure.unwrap_or(Attempt::NotChosen)
}

/// The scheduler does not check this. The moved pod would wait for ever for the volume to attach.
fn share_a_volume(snapshot: &Snapshot, pods: &[PodRef<'_>]) -> bool {
    let Some((first, others)) = pods.split_first() else {
        return false;
    };
    let mut claims = first.claims.iter().zip(snapshot.claims_of(first));
    claims.any(|(name, claim)| {
        claim.is_some_and(|claim| claim.single_node)
            && others.iter().all(|other| other.claims.contains(name))
    })
}

/// The scheduler enforces a required rule, so any node that passes the filters mends it, and no
/// scores are needed. Each move can mend the rule for other pods too.
fn mend_rules<'a>(
    trial: &Trial<'_, 'a>,
    state: &mut ClusterState<'a>,
    pods: &[PodRef<'a>],
) -> Attempt {
    let is_broken = |state: &ClusterState<'a>, pod: PodRef<'a>| {
        let node = pod.node();
        node.is_some_and(|node| Breach::of(state, pod, node).is_some())
    };
    let mut moved = Vec::new();
    let mut stuck = Vec::new();
    for &pod in pods {
        if !is_broken(state, pod) {
            continue;
        }
        if let Err(reason) = trial.admit(pod) {
            stuck.push((
                pod,
                Attempt::Kept {
                    pod: pod.id,
                    reason,
                },
            ));
        } else if let Some(node) = first_place(state, Rule::BrokenRule, pod) {
            state.remove_pod(pod);
            state.add_pod(pod, node, Presence::Running);
            moved.push((pod, node));
        } else {
            stuck.push((pod, Attempt::NoPlace { pod: pod.id }));
        }
    }
    if let Some((_, attempt)) = stuck.into_iter().find(|(pod, _)| is_broken(state, *pod)) {
        return attempt;
    }
    match moved.first() {
        Some((pod, node)) => Attempt::Cured {
            pod: pod.id,
            to: node.id,
            moves: moved.len(),
        },
        // The cycle expects a Pending pod to land, and that mends the rule.
        None => Attempt::NotChosen,
    }
}
