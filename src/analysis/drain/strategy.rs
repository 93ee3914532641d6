//! The strategy behind a drain. It is in no registry, so no policy can name it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use foldhash::{HashMap, HashSet};

use super::{DrainOptions, role::Role};
use crate::{
    cluster::{NodeRef, PodRef},
    cycle::{Cycle, Evacuation, Goal, Judge, KeepReason, Mover, Place, Strategy, StrategyError},
    placement::{ClusterState, NodeSet, affinity_domains, last_try, queue::alike},
    text::count,
};

/// Moves every pod off the nodes of these names, as one group.
///
/// A pod that cannot go is reported as kept, with what the other nodes hold against it as the
/// reason. The rest are planned all the same, so that one run shows the whole drain.
pub(super) struct EmptyNodes {
    pub nodes: BTreeSet<String>,
    pub options: DrainOptions,
}

impl Strategy for EmptyNodes {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let nodes: Vec<_> = cycle.nodes().filter(|node| self.drains(*node)).collect();
        let mut pods = Vec::new();
        for node in &nodes {
            pods.extend(cycle.pods_on(*node));
        }
        pods.retain(|pod| Role::of(pod, &self.options, cycle.now()) == Role::Moves);
        // Small pods fill the gaps that large ones leave.
        pods.sort_by_key(|pod| Reverse((pod.request("cpu"), pod.request("memory"))));

        let mut trial = cycle.trial();
        for node in &nodes {
            trial.cordon(*node);
        }
        trial.keep();

        let reason = |_| "its node is being drained".into();
        let mut stuck = Vec::new();
        while !pods.is_empty()
            && let Err(obstacles) = cycle.evacuate(&Evacuation::new(&pods, &nodes, &reason))
        {
            let ids: HashSet<_> = obstacles.iter().map(|(pod, _)| pod.id).collect();
            pods.retain(|pod| !ids.contains(&pod.id));
            stuck.extend(obstacles);
        }
        let others = NodeSet::of(cycle.state().index.snapshot, |node| !self.drains(node));
        let mut details = HashMap::default();
        for (pod, why) in stuck {
            let detail = match why {
                KeepReason::FitsNowhere => details
                    .entry((alike(pod), own_domains(pod)))
                    .or_insert_with(|| refusals(cycle.state(), &others, pod))
                    .as_str(),
                _ => "",
            };
            cycle.keep(pod, detail, why);
        }
        Ok(())
    }

    fn goal<'a>(&'a self, cycle: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        let drained = NodeSet::of(cycle.state().index.snapshot, |node| self.drains(node));
        Some(Box::new(AnyBut(drained)))
    }
}

struct AnyBut(NodeSet);

impl<'a> Goal<'a> for AnyBut {
    fn judge<'m>(&'m self, _: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        Some(Box::new(move |node| {
            Place::rate(self.0.contains(node), true)
        }))
    }
}

impl EmptyNodes {
    fn drains(&self, node: NodeRef<'_>) -> bool {
        self.nodes.contains(node.name())
    }
}

/// Why the other nodes refuse the pod, such as `2 nodes: it has too little free cpu`.
fn refusals<'a>(state: &ClusterState<'a>, others: &NodeSet, pod: PodRef<'a>) -> String {
    let mut nodes_by_failure = BTreeMap::<String, usize>::new();
    for (failure, nodes) in last_try(state, pod).count_refusals(others) {
        *nodes_by_failure.entry(failure.to_string()).or_default() += nodes;
    }
    let mut parts = Vec::new();
    for (failure, nodes) in nodes_by_failure {
        parts.push(format!("{}: {failure}", count(nodes, "node")));
    }
    parts.join("; ")
}

/// The domains that the pod leaves. Replicas that leave the same ones are refused alike.
fn own_domains(pod: PodRef<'_>) -> Vec<Option<&str>> {
    let Some(node) = pod.node() else {
        return Vec::new();
    };
    let mut domains = affinity_domains(pod, node);
    for spread in &pod.get().template.pod_rules.spread {
        domains.push(node.get().labels.get(&spread.topology_key));
    }
    domains
}
