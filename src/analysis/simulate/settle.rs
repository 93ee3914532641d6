//! Lets the scheduler place the Pending pods of a scenario.

use std::rc::Rc;

use foldhash::HashMap;

use super::{Simulation, report::Pending};
use crate::{
    analysis::what_if::{Origin, Scenario, WorkloadName, why_no_node_fits},
    cluster::{NodeRef, PodRef, Snapshot},
    placement::{
        ClusterState, FilterFailure, Index, Moment, PodFilter, Scheduler,
        queue::{Likeliest, likeliest},
    },
    text::count,
};

/// Binds the pods that fit, and reports the rest. The `lost` nodes leave the store.
pub(super) fn settle(
    scenario: &mut Scenario<'_>,
    report: &mut Simulation,
    scheduler: &Scheduler,
    lost: &[String],
) {
    let snapshot = Snapshot::new(scenario.store);
    let index = Rc::new(Index::new(&snapshot, scheduler));
    let mut state = ClusterState::new(index, scenario.now);
    let lost: Vec<_> = lost
        .iter()
        .filter_map(|name| snapshot.node_named(name))
        .collect();
    let waves = waves(scenario, &snapshot, &lost);

    let held_by_spread = held_while_nodes_linger(&mut state, &waves, &lost);
    for node in &lost {
        state.remove_node(*node);
        scenario.remove_node(node.name());
    }
    let outcome = likeliest(&mut state, &waves);

    report.pending.clear();
    let pending = outcome.run.pending_by_workload();
    for (workload, pods) in &pending {
        report.pending.push(Pending {
            workload: WorkloadName::named(*workload),
            pods: pods.len(),
            already_pending: 0,
            reason: why_no_node_fits(&state, pods[0], Moment::Later),
        });
    }
    for held in held_by_spread {
        let anyway = pending.get(&held.example.get().workload());
        let more = held.pods.saturating_sub(anyway.map_or(0, Vec::len));
        if more > 0 {
            report.warnings.push(held.warning(more));
        }
    }
    let unmodelled = unmodelled_warning(&state.index, &waves);
    for warning in chance_warning(&outcome).into_iter().chain(unmodelled) {
        // After a drain the scheduler runs a second time.
        if !report.warnings.contains(&warning) {
            report.warnings.push(warning);
        }
    }
    report
        .preempted
        .extend(outcome.run.preempted.iter().map(ToString::to_string));
    apply(scenario, &snapshot, &outcome);
}

/// The pods that were Pending already, then the replacements, then the added replicas.
fn waves<'a>(
    scenario: &mut Scenario<'_>,
    snapshot: &'a Snapshot,
    lost: &[NodeRef<'a>],
) -> [Vec<PodRef<'a>>; 3] {
    let mut waves: [Vec<_>; 3] = Default::default();
    for pod in snapshot.pods().filter(|pod| pod.awaits_a_node()) {
        // A DaemonSet's pod is made for one node, and is deleted with it.
        let rules = &pod.template.node_rules;
        if pod.is_owned_by("DaemonSet") && lost.iter().any(|node| rules.admits(node)) {
            scenario.remove_pod(&pod);
            continue;
        }
        let wave = match scenario.origin(&pod) {
            None => 0,
            Some(Origin::Replaces(_)) => 1,
            Some(Origin::ScaledUp) => 2,
        };
        waves[wave].push(pod);
    }
    waves
}

/// Pods of one workload that a hard spread constraint keeps Pending.
struct Held<'a> {
    example: PodRef<'a>,
    pods: usize,
    topology_key: &'a str,
}

impl Held<'_> {
    fn warning(&self, pods: usize) -> String {
        let (namespace, _, name) = self.example.workload();
        format!(
            "while the lost nodes linger as NotReady, the spread over {} holds {} of \
             {namespace}/{name} Pending; delete the nodes, or set nodeTaintsPolicy: Honor",
            self.topology_key,
            count(pods, "more pod"),
        )
    }
}

/// A NotReady node still makes its zone a domain, and that empty domain limits all the others.
fn held_while_nodes_linger<'a>(
    state: &mut ClusterState<'a>,
    waves: &[Vec<PodRef<'a>>],
    lost: &[NodeRef<'a>],
) -> Vec<Held<'a>> {
    let scheduler = state.index.scheduler;
    let must_spread = |pod: &PodRef<'a>| {
        let defaults = scheduler.profile(pod).default_spread.iter().flatten();
        let own = pod.template.pod_rules.spread.iter();
        own.chain(defaults).any(|spread| spread.hard)
    };
    if lost.is_empty() || !waves.iter().flatten().any(must_spread) {
        return Vec::new();
    }
    let before = state.checkpoint();
    let outcome = likeliest(state, waves);
    let mut held = Vec::new();
    for pods in outcome.run.pending_by_workload().into_values() {
        let filter = PodFilter::new(state, pods[0], Moment::Later);
        let mut nodes = state.index.snapshot.nodes();
        let broken = nodes.find_map(|node| match filter.refusal(node) {
            Some(FilterFailure::Skew(spread)) => Some(spread),
            _ => None,
        });
        if let Some(spread) = broken {
            held.push(Held {
                example: pods[0],
                pods: pods.len(),
                topology_key: &spread.topology_key,
            });
        }
    }
    state.rollback(before);
    held
}

fn chance_warning(outcome: &Likeliest<'_>) -> Option<String> {
    (outcome.share < 1.0).then(|| {
        format!(
            "which pods stay Pending depends on their order and on ties: {:.0}% of the tries \
             ended like this, and the worst left {} Pending",
            outcome.share * 100.0,
            count(outcome.worst_pending.len(), "pod"),
        )
    })
}

fn unmodelled_warning<'a>(index: &Index<'a>, waves: &[Vec<PodRef<'a>>]) -> Option<String> {
    let mut pods: Vec<_> = waves.iter().flatten().collect();
    pods.retain(|pod| {
        index.device_doubt(**pod).is_some()
            || pod.template.parse_error.is_some()
            || !index.scheduler.knows(pod)
            || index
                .snapshot
                .volumes_of(pod)
                .any(|volume| volume.is_none())
    });
    let (namespace, _, name) = pods.first()?.workload();
    Some(format!(
        "the answer may be wrong for {} with a device, a volume or a scheduler that reseat cannot \
         see, as in {namespace}/{name}",
        count(pods.len(), "pod")
    ))
}

fn apply(scenario: &mut Scenario<'_>, snapshot: &Snapshot, outcome: &Likeliest<'_>) {
    let run = &outcome.run;
    // In the queue, a preempted pod stood for its own replacement.
    let mut replacements = HashMap::default();
    for victim in &run.preempted {
        if let Some(replacement) = scenario.displace(snapshot, *victim) {
            replacements.insert(victim.id, replacement);
        }
    }
    for (pod, node) in &run.placed {
        let pod = replacements.get(&pod.id).unwrap_or(pod.get());
        scenario.bind(pod, node.name());
    }
}
