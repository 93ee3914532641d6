//! Takes each zone away in turn, and asks whether the others have room for its pods.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::finding::{Cure, Finding, Rule};
use crate::{
    cluster::{NodeRef, PodRef},
    placement::{
        ClusterState, Conflicts, FilterFailure, Moment, PodFilter, can_mount,
        queue::{Alike, alike, lose, place_again},
    },
    text::count,
};

/// The workloads in `cannot_restart` have a finding of their own, and are left out.
pub(super) fn zone_losses<'a>(
    state: &mut ClusterState<'a>,
    zones: &BTreeMap<&str, Vec<NodeRef<'a>>>,
    cannot_restart: &HashSet<(&str, &str)>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if zones.len() < 2 {
        return findings;
    }
    for (zone, nodes) in zones {
        let before = state.checkpoint();
        let mut pods = lose(state, nodes);
        pods.retain(|pod| {
            let (namespace, _, name) = pod.workload();
            pod.node_name.is_some() && !cannot_restart.contains(&(namespace, name))
        });
        drop_those_tied_to_volumes(state, &mut pods);

        let stranded = place_again(state, pods);
        let mut shortage = Shortage::default();
        for pod in stranded.likeliest {
            shortage.record(state, pod);
        }
        findings.extend(shortage.finding(zone, stranded.is_cut_short));
        state.rollback(before);
    }
    findings
}

/// Such pods stay Pending whatever the room. The volumes of one zone have equal rules, so that few
/// have to be tested against every node.
fn drop_those_tied_to_volumes<'a>(state: &ClusterState<'a>, pods: &mut Vec<PodRef<'a>>) {
    let snapshot = state.index.snapshot;
    let mut is_reachable = HashMap::default();
    pods.retain(|pod| {
        snapshot.volumes_of(pod.get()).flatten().all(|volume| {
            let rules = (&volume.affinity, &volume.zones);
            *is_reachable.entry(rules).or_insert_with(|| {
                let mut nodes = snapshot.nodes();
                nodes.any(|node| state.present_nodes().contains(node) && can_mount(&node, volume))
            })
        })
    });
}

/// The Pending pods that some node would take if it had more room.
#[derive(Default)]
struct Shortage<'a> {
    /// For each kind of Pending pod, the resource that it lacks, if that is all.
    lacking: HashMap<Alike<'a>, Option<&'a str>>,
    pods: usize,
    example: Option<(PodRef<'a>, &'a str)>,
}

impl<'a> Shortage<'a> {
    fn record(&mut self, state: &ClusterState<'a>, pod: PodRef<'a>) {
        let entry = self.lacking.entry(alike(pod));
        if let Some(resource) = *entry.or_insert_with(|| lacking_resource(state, pod)) {
            self.pods += 1;
            self.example.get_or_insert((pod, resource));
        }
    }

    fn finding(&self, zone: &str, is_cut_short: bool) -> Option<Finding> {
        let (pod, resource) = self.example?;
        let (namespace, _, name) = pod.workload();
        let message = format!(
            "{}{} would stay Pending, such as those of {namespace}/{name} for want of {}",
            if is_cut_short { "at least " } else { "" },
            count(self.pods, "pod"),
            if resource == "pods" {
                "pod slots"
            } else {
                resource
            },
        );
        let advice = "add nodes in other zones; reseat simulate --lose --add shows how many";
        Some(Finding::new(
            Rule::ZoneLoss,
            ("", zone),
            message,
            Cure::Capacity,
            advice,
        ))
    }
}

fn lacking_resource<'a>(state: &ClusterState<'a>, pod: PodRef<'a>) -> Option<&'a str> {
    let filter = PodFilter::new(state, pod, Moment::Later);
    let conflicts = Conflicts::new(state, pod);
    for node in state.index.snapshot.nodes() {
        // A node with no GPU at all is the wrong kind of node, and not a full one.
        if let Some(FilterFailure::Insufficient(resource)) = filter.refusal(node)
            && node.allocatable.covers(&pod.template.asked.requests)
            && conflicts.is_clear(node)
        {
            return Some(resource);
        }
    }
    None
}
