//! Turns a fault, and what was tried against it, into a finding.

use super::{
    faults::Fault,
    finding::{Cure, Finding, Rule},
    moves::Attempt,
};
use crate::{
    analysis::layout::ZONE_LABELS,
    cluster::{NodeRef, PodRef, Snapshot},
    cycle::Kept,
    text::count,
};

const RECIPE: &str = "--recipe fix-placement";

/// `node_to_copy` is for a pod with no place: a node whose copy would give it one.
pub(super) fn finding(
    snapshot: &Snapshot,
    fault: Fault<'_>,
    attempt: Attempt,
    node_to_copy: Option<NodeRef<'_>>,
) -> Finding {
    let rule = fault.rule;
    let (cure, advice) = match (attempt, node_to_copy) {
        (Attempt::Cured { pod, to, moves }, _) => {
            let pod = snapshot.pod(pod);
            let to = snapshot.node(to);
            (Cure::Move, move_advice(rule, pod, to.name(), moves))
        }
        (_, Some(node)) if node.ready => {
            (Cure::Capacity, format!("add a node like {}", node.name()))
        }
        (_, Some(node)) => {
            let advice = format!("bring {} back, or add a node like it", node.name());
            (Cure::Capacity, advice)
        }
        (Attempt::NoPlace { .. }, None) => (Cure::Spec, loosening_advice(rule).into()),
        (Attempt::NotChosen, None) => (Cure::Spec, tightening_advice(rule).into()),
        (Attempt::Kept { pod, reason }, None) => {
            let pod = snapshot.pod(pod);
            let advice = match pod.node() {
                Some(node) if !node.ready => format!(
                    "{} is not ready: bring it back, or delete it so that its pods are replaced",
                    node.name()
                ),
                _ => format!("let {} move: {}", pod.name(), Kept(reason)),
            };
            (Cure::Spec, advice)
        }
        (Attempt::SharedVolume, None) => {
            let advice = "give each replica its own volume: they share one that is ReadWriteOnce";
            (Cure::Spec, advice.into())
        }
    };
    Finding {
        pods: fault.workload.pods.iter().map(|pod| pod.id).collect(),
        ..Finding::new(rule, fault.workload.subject(), fault.message, cure, advice)
    }
}

fn move_advice(rule: Rule, pod: PodRef<'_>, to: &str, moves: usize) -> String {
    let name = pod.name();
    let mut spreads = pod.template.pod_rules.spread.iter();
    let spreads_over_zones = spreads.any(|spread| ZONE_LABELS.contains(&&*spread.topology_key));
    match rule {
        // No strategy spreads a workload over zones unless the workload asks for it.
        Rule::OneZone if !spreads_over_zones => {
            format!(
                "{name} can go to {to}; add a ScheduleAnyway spread over zones, and run {RECIPE}"
            )
        }
        Rule::OneNode | Rule::OneZone => format!("{name} can go to {to}; run {RECIPE}"),
        _ => format!("{} must go; run {RECIPE}", count(moves, "pod")),
    }
}

fn loosening_advice(rule: Rule) -> &'static str {
    match rule {
        Rule::OneNode => "loosen the selector, affinity or volume that allows no other node",
        Rule::OneZone => "loosen the selector, affinity or volume that allows no other zone",
        _ => {
            "change the pod's rules or requests: a new node like the present ones would not take it"
        }
    }
}

fn tightening_advice(rule: Rule) -> &'static str {
    match rule {
        Rule::OneNode => "require a spread over nodes: a moved pod might come back",
        Rule::OneZone => "require a spread over zones: a moved pod might stay in the zone",
        _ => "nothing, if the Pending pods are scheduled as expected",
    }
}
