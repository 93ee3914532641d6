//! Takes each zone away in turn, and asks whether the others have room for its pods.

use std::{cmp::Reverse, collections::BTreeMap};

use foldhash::{HashMap, HashSet};

use super::finding::{Cure, Finding, Rule};
use crate::{
    cluster::{NodeRef, PodRef},
    placement::{
        ClusterState, Conflicts, FilterFailure, Moment, PodFilter, Presence, can_mount,
        queue::{Alike, alike, likeliest},
    },
    text::count,
};

/// Up to this many pods times nodes, the pods are scheduled as `reseat simulate` does it. Beyond,
/// each takes the next node that passes the filters, which costs a few nodes and not all.
const MOST_TO_SCORE: usize = 1_000_000;
/// Packing stops once so many pods lack room.
const ENOUGH_EVIDENCE: usize = 100;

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
    let snapshot = state.index.snapshot;
    let is_small = snapshot.pods().len() * snapshot.nodes().len() <= MOST_TO_SCORE;
    for (zone, nodes) in zones {
        let before = state.checkpoint();
        let mut pods = Vec::new();
        for node in nodes {
            let running = snapshot.pods_on(*node);
            pods.extend(running.filter(|pod| state.presence(*pod) == Some(Presence::Running)));
            state.remove_node(*node);
        }
        pods.retain(|pod| {
            let (namespace, _, name) = pod.workload();
            pod.gets_scheduled_replacement() && !cannot_restart.contains(&(namespace, name))
        });
        drop_those_tied_to_volumes(state, &mut pods);

        let mut shortage = Shortage::default();
        if is_small {
            for pod in likeliest(state, &[pods]).run.pending {
                shortage.record(state, pod);
            }
        } else {
            pack(state, pods, &mut shortage);
        }
        let is_cut_short = !is_small && shortage.pods >= ENOUGH_EVIDENCE;
        findings.extend(shortage.finding(zone, is_cut_short));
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

/// Deals the pods round the nodes, the largest first.
fn pack<'a>(state: &mut ClusterState<'a>, mut pods: Vec<PodRef<'a>>, shortage: &mut Shortage<'a>) {
    let mut nodes: Vec<_> = state.index.nodes_in_order().collect();
    nodes.retain(|node| state.present_nodes().contains(*node));
    pods.sort_by_cached_key(|pod| {
        let requests = &pod.template.asked.requests;
        (Reverse((requests.cpu, requests.memory)), pod.cohort)
    });
    let mut next = 0;
    for pod in pods {
        if shortage.pods >= ENOUGH_EVIDENCE {
            return;
        }
        let mut found = None;
        if !shortage.lacking.contains_key(&alike(pod)) {
            let filter = PodFilter::new(state, pod, Moment::Later);
            let mut positions = (next..nodes.len()).chain(0..next);
            found = positions.find(|position| filter.admits(nodes[*position]));
        }
        if let Some(position) = found {
            state.add_pod(pod, nodes[position], Presence::Running);
            next = position + 1;
        } else {
            shortage.record(state, pod);
        }
    }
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
