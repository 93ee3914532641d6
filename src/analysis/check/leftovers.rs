//! Finds what a dead node, or a run of reseat that died, has left behind.

use super::finding::{Cure, Finding, Rule};
use crate::{
    cluster::{Millis, Node, Snapshot, marks::PodChange},
    text::first_few,
};

pub(super) fn dead_nodes(snapshot: &Snapshot, now: Millis) -> Vec<Finding> {
    let mut findings = Vec::new();
    for node in snapshot.nodes().filter(|node| !node.ready) {
        let mut held: Vec<_> = snapshot.pods_on(node).collect();
        held.retain(|pod| pod.is_live() && !pod.is_static() && !pod.is_owned_by("DaemonSet"));
        if held.is_empty() {
            continue;
        }
        // These are the pods that stay down, so they are named first.
        held.sort_by_key(|pod| !pod.is_owned_by("StatefulSet"));
        let names: Vec<_> = held.iter().map(|pod| pod.to_string()).collect();
        let mut message = format!("{}, and holds {}", node.outage(now), first_few(&names));
        if held[0].is_owned_by("StatefulSet") {
            message += "; a StatefulSet replaces no pod until that has gone";
        }
        let advice = format!("bring it back; or {}", Node::HOW_TO_RELEASE_PODS);
        findings.push(Finding::new(
            Rule::DeadNode,
            ("", node.name()),
            message,
            Cure::Spec,
            advice,
        ));
    }
    findings
}

pub(super) fn expired_marks(snapshot: &Snapshot, now: Millis) -> Vec<Finding> {
    let advice = "run reseat cleanup";
    let mut findings = Vec::new();
    for pod in snapshot.pods().filter(|pod| !pod.is_terminating()) {
        if let Some(Ok(mark)) = pod.mark()
            && mark.expires() <= now
        {
            let message = match mark.change {
                PodChange::Released(_) => {
                    "it is out of its ReplicaSet, so it serves on through rollouts and scaling"
                }
                PodChange::Withdrawn { .. } => {
                    "it has the lowest deletion cost, so its ReplicaSet deletes it first"
                }
            };
            let subject = (pod.namespace(), pod.name());
            findings.push(Finding::new(
                Rule::ExpiredMark,
                subject,
                message,
                Cure::Spec,
                advice,
            ));
        }
    }
    for node in snapshot.nodes().filter(|node| node.own_taint.is_some()) {
        if let Some(Ok(mark)) = node.mark()
            && mark.expires() <= now
        {
            let message = "it still has the taint reseat/avoid, so the scheduler shuns it";
            findings.push(Finding::new(
                Rule::ExpiredMark,
                ("", node.name()),
                message,
                Cure::Spec,
                advice,
            ));
        }
    }
    findings
}
