//! Which pods each node has before and after a simulation. Only the HTML page needs it.

use std::collections::{BTreeMap, HashSet};

use super::report::Simulation;
use crate::{
    analysis::{
        layout::{Journey, NodeFate, NodeLayout, is_running, journeys},
        shares::Shares,
    },
    cluster::{NodeRef, PodRef, Snapshot},
};

type NodesByName<'a> = BTreeMap<&'a str, NodeLayout<'a>>;

/// `after` is the cluster as the changes leave it. The moves of a policy's plan are added to that.
pub(crate) fn lay_out<'a>(
    simulation: &Simulation,
    before: &'a Snapshot,
    after: &'a Snapshot,
) -> Vec<NodeLayout<'a>> {
    let mut nodes = empty_nodes(simulation, before, after);
    let planned = match &simulation.plan {
        Some(plan) => journeys(after, &plan.evictions),
        None => BTreeMap::new(),
    };
    let mut down = HashSet::new();
    for workload in &simulation.down {
        down.insert((&*workload.namespace, &*workload.kind, &*workload.workload));
    }
    let is_down = |pod: PodRef<'a>| down.contains(&pod.get().workload());

    // The IDs of the pods of `before` that are still there, or have a replacement.
    let mut accounted_for = HashSet::new();
    for pod in after.pods().filter(|pod| is_running(*pod)) {
        let original = original_of(simulation, before, pod);
        accounted_for.extend(original.map(|original| original.id));
        let planned = planned.get(&pod.id);
        let is_in_place = match original {
            Some(original) => original.uid == pod.uid && original.node_name == pod.node_name,
            // An added node brings its DaemonSet pods with it.
            None => !pod.occupies_its_node(),
        };
        if is_in_place && planned.is_none() {
            if let Some(node) = layout_of(&mut nodes, pod.node()) {
                node.staying.push(pod);
            }
            continue;
        }
        let journey = Journey {
            pod: original.unwrap_or(pod),
            from: original.and_then(PodRef::node),
            to: planned.map_or(pod.node(), |planned| planned.to),
            downtime: is_down(pod) || planned.is_some_and(|planned| planned.downtime),
        };
        add_journey(&mut nodes, journey);
    }
    for pod in before.pods() {
        if is_running(pod) && !accounted_for.contains(&pod.id) {
            let journey = Journey {
                pod,
                from: pod.node(),
                to: None,
                downtime: is_down(pod),
            };
            add_journey(&mut nodes, journey);
        }
    }
    nodes.into_values().collect()
}

/// Every node that exists before or after, with its fate and shares but no pods yet.
fn empty_nodes<'a>(
    simulation: &Simulation,
    before: &'a Snapshot,
    after: &'a Snapshot,
) -> NodesByName<'a> {
    let mut nodes = NodesByName::new();
    for node in before.nodes() {
        let layout = NodeLayout::new(node, Shares::of(before, node), Shares::default());
        nodes.insert(node.get().name(), layout);
    }
    for node in after.nodes() {
        let added = NodeLayout::new(node, Shares::default(), Shares::default());
        let layout = nodes.entry(node.get().name()).or_insert(added);
        layout.after = Shares::of(after, node);
    }
    for change in simulation.plan.iter().flat_map(|plan| &plan.nodes) {
        if let Some(layout) = nodes.get_mut(change.name.as_str()) {
            layout.after = change.after;
        }
    }
    let fates = [
        (&simulation.lost, NodeFate::Lost),
        (&simulation.drained, NodeFate::Drained),
        (&simulation.added, NodeFate::Added),
    ];
    for (names, fate) in fates {
        for name in names {
            if let Some(layout) = nodes.get_mut(name.as_str()) {
                layout.fate = Some(fate);
            }
        }
    }
    nodes
}

/// The pod of `before` that this one is, or replaces. `None` for an added replica.
fn original_of<'a>(
    simulation: &Simulation,
    before: &'a Snapshot,
    pod: PodRef<'_>,
) -> Option<PodRef<'a>> {
    let key = (pod.template.namespace.clone(), pod.name.clone());
    if let Some((namespace, name)) = simulation.originals.get(&key) {
        return before.pod_named(namespace, name);
    }
    let namesake = before.pod_named(pod.namespace(), pod.name());
    namesake.filter(|namesake| namesake.uid == pod.uid)
}

fn layout_of<'n, 'a>(
    nodes: &'n mut NodesByName<'a>,
    node: Option<NodeRef<'a>>,
) -> Option<&'n mut NodeLayout<'a>> {
    nodes.get_mut(node?.get().name())
}

fn add_journey<'a>(nodes: &mut NodesByName<'a>, journey: Journey<'a>) {
    if let Some(from) = layout_of(nodes, journey.from) {
        from.leaving.push(journey);
    }
    if let Some(to) = layout_of(nodes, journey.to) {
        to.arriving.push(journey);
    }
}
