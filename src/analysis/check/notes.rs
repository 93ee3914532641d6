//! The findings that are worth knowing, and are no fault.

use super::{
    finding::{Cure, Finding, Rule},
    workload::Workload,
};
use crate::{
    cluster::{NodeRef, Resources, Snapshot},
    cycle::{Consolidation, consolidating_autoscalers},
    placement::{ClusterState, Moment},
    text::count,
};

/// The name of a finding that concerns no one object.
const CLUSTER: (&str, &str) = ("", "cluster");
/// A node with no more than this percentage left of some resource takes hardly any pod.
const EXHAUSTED_PERCENT: i64 = 5;

pub(super) fn sole_replica(snapshot: &Snapshot, workload: &Workload<'_>) -> Option<Finding> {
    // An operator decides how many such pods there are, as Longhorn runs one for each node.
    let mut budgets = snapshot.budgets_of(workload.pods[0].get());
    if !workload.is_replicated() || budgets.any(|budget| budget.operator.is_some()) {
        return None;
    }
    let node = workload.last_ready.unwrap_or(workload.pods[0]).node()?;
    let name = node.name();
    let (message, advice) = if workload.pods.len() == 1 && !node.ready {
        let advice = "bring the node back, or delete it so that the pod is replaced";
        (format!("it is down, since {name} is not ready"), advice)
    } else if workload.replicas == 1 {
        (
            format!("it is down if {name} fails"),
            "run a second replica",
        )
    } else if workload.replicas > 1 && workload.last_ready.is_some() {
        let replicas = workload.replicas;
        let message =
            format!("it is down if {name} fails, since only 1 of its {replicas} replicas is Ready");
        (message, "find out why the others are not Ready")
    } else {
        return None;
    };
    let subject = workload.subject();
    Some(Finding::new(
        Rule::SoleReplica,
        subject,
        message,
        Cure::Spec,
        advice,
    ))
}

pub(super) fn no_requests(workload: &Workload<'_>) -> Option<Finding> {
    let without_requests = workload.pods.iter().filter(|pod| {
        let requests = &pod.template.asked.requests;
        requests.cpu == 0 && requests.memory == 0 && pod.template.parse_error.is_none()
    });
    let pods = without_requests.count();
    if pods == 0 {
        return None;
    }
    let message = format!("the scheduler keeps no room for {}", count(pods, "pod"));
    let advice = "set resources.requests";
    let subject = workload.subject();
    Some(Finding::new(
        Rule::NoRequests,
        subject,
        message,
        Cure::Spec,
        advice,
    ))
}

pub(super) fn on_autoscalers(snapshot: &Snapshot) -> Vec<Finding> {
    let mut findings = Vec::new();
    for autoscaler in consolidating_autoscalers(snapshot, snapshot.nodes()) {
        let advice = format!(
            "with ConsolidateNodes, let it remove only empty nodes: {}",
            autoscaler.settings
        );
        findings.push(Finding::new(
            Rule::AutoscalerEvicts,
            ("", autoscaler.name),
            autoscaler.evidence,
            Cure::Spec,
            advice,
        ));
    }
    findings
}

pub(super) fn on_consolidation(report: &Consolidation, findings: &mut Vec<Finding>) {
    let spare = report.freeable;
    if spare.nodes > 0 {
        let mut message = format!(
            "{} of {} in use could be freed, with {}",
            spare.nodes,
            count(report.in_use.nodes, "node"),
            size(spare.millicores, spare.memory_bytes)
        );
        if let Some(cost) = spare.hourly_cost {
            message += &format!(", which would save {} a month", cost.monthly());
        }
        let advice = "run the recipe bin-packing, if you need no room for a zone's loss";
        findings.push(Finding::new(
            Rule::SpareNodes,
            CLUSTER,
            message,
            Cure::Move,
            advice,
        ));
    }
    for pinned in &report.pinned {
        // Any other pod is free to move, now or once its siblings are Ready.
        let (Some(pod), Some(why)) = (&pinned.pod, &pinned.why_pod_stays) else {
            continue;
        };
        let Some(subject) = pod.split_once('/') else {
            continue;
        };
        let message = format!("on {}: {why}", pinned.node);
        let advice = "let the pod move";
        findings.push(Finding::new(
            Rule::PinsNode,
            subject,
            message,
            Cure::Spec,
            advice,
        ));
    }
}

/// Of the nodes that take a pod with no tolerations.
pub(super) fn on_free_room(state: &ClusterState<'_>, findings: &mut Vec<Finding>) {
    let open = state.open_nodes(false);
    let mut rooms = Vec::new();
    for node in state.index.snapshot.nodes() {
        if open.contains(node)
            && !node.is_virtual()
            && !node.taints.iter().any(|taint| taint.is_hard())
        {
            let mut free = node.allocatable.clone();
            free.subtract(&state.loads(Moment::Settled)[node.index()].requests);
            free.clamp_at_zero();
            rooms.push((node, free));
        }
    }
    findings.extend(stranded(&rooms));
    findings.push(largest_pod(&rooms));
}

fn stranded(rooms: &[(NodeRef<'_>, Resources)]) -> Option<Finding> {
    let mut total = Resources::default();
    let mut nodes = 0;
    let mut example = None;
    for (node, free) in rooms {
        let is_exhausted = |name: &str| {
            free.get(name).saturating_mul(100 / EXHAUSTED_PERCENT) <= node.allocatable(name)
        };
        let Some(exhausted) = Resources::BASIC.into_iter().find(|name| is_exhausted(name)) else {
            continue;
        };
        if is_exhausted("cpu") && is_exhausted("memory") {
            continue;
        }
        total.add(free);
        nodes += 1;
        example = example.or(Some((node.name(), exhausted)));
    }
    let (node, exhausted) = example?;
    let message = format!(
        "{} are free on {} with another resource used up, as {exhausted} on {node}",
        size(total.cpu, total.memory),
        count(nodes, "node"),
    );
    let advice = "match the nodes' shape to the pods' requests";
    Some(Finding::new(
        Rule::StrandedCapacity,
        CLUSTER,
        message,
        Cure::Spec,
        advice,
    ))
}

fn largest_pod(rooms: &[(NodeRef<'_>, Resources)]) -> Finding {
    let with_a_slot = || rooms.iter().filter(|(_, free)| free.pods > 0);
    let by_cpu = with_a_slot().max_by_key(|(_, free)| (free.cpu, free.memory));
    let by_memory = with_a_slot().max_by_key(|(_, free)| (free.memory, free.cpu));
    let mut largest: Vec<_> = by_cpu.into_iter().chain(by_memory).collect();
    largest.dedup_by_key(|(node, _)| node.id);
    let mut places = Vec::new();
    for (node, free) in largest {
        places.push(format!(
            "{} on {}",
            size(free.cpu, free.memory),
            node.name()
        ));
    }
    let message = if places.is_empty() {
        "no node takes a pod that has no toleration".into()
    } else {
        places.join(", or ")
    };
    let advice = "add a node before you run a larger pod";
    Finding::new(Rule::LargestPod, CLUSTER, message, Cure::Capacity, advice)
}

/// Rounded down, so that a pod of the printed size fits.
fn size(millicores: i64, bytes: i64) -> String {
    let cores = (millicores / 10) as f64 / 100.0;
    let gibibytes = (bytes as f64 / f64::from(1 << 30) * 10.0).floor() / 10.0;
    format!("{cores} cpu and {gibibytes} GiB")
}
