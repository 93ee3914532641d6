//! RemoveDuplicates.

use std::{cell::OnceCell, cmp::Reverse, rc::Rc, sync::Arc};

use foldhash::HashSet;

use crate::{
    cycle::Kept,
    placement::{Differences, Group, Index, Moment, NodeSet},
    strategy::{args::Names, prelude::*},
    text::count,
};

/// Evicts replicas from nodes that hold more than their share of a workload.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Duplicates {
    /// The namespaces to work in.
    namespaces: Names,
    /// Pods with an owner of one of these kinds stay.
    exclude_owner_kinds: Vec<String>,
}

impl Plugin for Duplicates {
    const NAME: &str = "RemoveDuplicates";
    const POINT: ExtensionPoint = ExtensionPoint::Balance;

    fn check(&self, findings: &mut Findings) {
        self.namespaces.check("namespaces", findings);
    }
}

impl Duplicates {
    fn covers(&self, pod: &Pod) -> bool {
        !pod.owners().is_empty()
            && !pod.has_owner_among(&self.exclude_owner_kinds)
            && self.namespaces.admits(pod.namespace())
    }
}

impl Strategy for Duplicates {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let index = cycle.state().index.clone();
        // A workload is keyed by its first cohort, so that workloads come in a fixed order.
        let mut covered = Vec::new();
        for pod in cycle.pods() {
            if pod.is_live() && self.covers(&pod) {
                let workload = index.groups.duplicates_of(pod).first().copied();
                covered.push((workload, pod));
            } else {
                cycle.pass_over(pod, "it has finished, has no owner, or is excluded");
            }
        }
        covered.sort_unstable_by_key(|(workload, pod)| (*workload, pod.id));
        let workloads = covered.chunk_by(|a, b| a.0 == b.0);
        let examined = count(workloads.clone().count(), "workload");
        let mut with_duplicates = 0;
        for workload in workloads {
            let mut pods = Vec::from_iter(workload.iter().map(|(_, pod)| *pod));
            // Of equally important pods the youngest goes: it has the least warm state to lose.
            pods.sort_by_key(|pod| {
                let node = pod.node().map(|node| node.id);
                (node, pod.importance(), Reverse(pod.created))
            });
            if duplicates(&pods).next().is_some() {
                with_duplicates += 1;
                even_out(cycle, pods);
            } else {
                for pod in pods {
                    cycle.pass_over(pod, "no other pod of its workload is on its node");
                }
            }
        }
        let mut why = format!("{with_duplicates} of {examined} have two pods on one node");
        if with_duplicates > 0 {
            why += ", but no node has more than its fair share of the pods that may move";
        }
        cycle.nothing_picked(why);
        Ok(())
    }

    fn goal<'a>(&'a self, cycle: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(FairShare {
            strategy: self,
            scope: cycle.node_set(),
        }))
    }
}

/// Evens out one workload, whose pods are sorted by node.
///
/// A node's fair share is `ceil(pods / suitable nodes)`.
fn even_out<'a>(cycle: &mut Cycle<'a>, pods: Vec<PodRef<'a>>) {
    let pods = unprotected(cycle, pods);
    let Some(nodes) = nodes_to_share(cycle, &pods) else {
        for pod in pods {
            let why = "its workload has no duplicates that two nodes would suit";
            cycle.pass_over(pod, why);
        }
        return;
    };
    let workload = cycle.state().index.groups.duplicates_of(pods[0]);
    let arriving: usize = cycle
        .nodes()
        .map(|node| arrivals(cycle, &workload, node))
        .sum();
    let total = pods.len() + arriving;
    let share = total.div_ceil(nodes.len());

    for on_node in pods.chunk_by(same_node) {
        let mut count = on_node.len();
        if let Some(node) = on_node[0].node() {
            count += arrivals(cycle, &workload, node);
        }
        for pod in on_node {
            let figures = format_args!(
                "its node has {count} of its workload's {total} pods, and a fair share is {share}"
            );
            if count <= share {
                cycle.pass_over(*pod, figures);
            } else if cycle.evict(*pod, figures).is_evicted() {
                count -= 1;
            }
        }
    }
}

fn same_node(a: &PodRef<'_>, b: &PodRef<'_>) -> bool {
    a.node() == b.node()
}

/// Of pods sorted by node, those that share a node.
fn duplicates<'a>(pods: &[PodRef<'a>]) -> impl Iterator<Item = PodRef<'a>> {
    let crowded = pods.chunk_by(same_node).filter(|on_node| on_node.len() > 1);
    crowded.flatten().copied()
}

/// Upstream counts only the pods that it may evict.
fn unprotected<'a>(cycle: &mut Cycle<'a>, pods: Vec<PodRef<'a>>) -> Vec<PodRef<'a>> {
    let mut counted = Vec::new();
    for pod in pods {
        match cycle.check_protections(pod) {
            Ok(()) => counted.push(pod),
            Err(why) => {
                cycle.pass_over(pod, format_args!("it is not counted, since {}", Kept(why)));
            }
        }
    }
    counted
}

/// The nodes that suit some duplicate. `None` if no duplicate has a choice of nodes.
fn nodes_to_share<'a>(cycle: &Cycle<'a>, pods: &[PodRef<'a>]) -> Option<NodeSet> {
    let scope = cycle.node_set();
    let mut templates = HashSet::default();
    duplicates(pods)
        .filter(|pod| templates.insert(Arc::as_ptr(&pod.template)))
        .map(|pod| suitable_nodes(&cycle.state().index, pod, &scope))
        .filter(|nodes| nodes.len() > 1)
        .reduce(|all, more| all.or(&more))
}

/// The nodes whose taints and labels suit the pod, however full they are.
fn suitable_nodes<'a>(index: &Index<'a>, pod: PodRef<'a>, among: &NodeSet) -> NodeSet {
    index
        .tolerating(pod.get())
        .and(&index.admitting(&pod.get().template.node_rules))
        .and(among)
}

/// How many of the workload's pods are expected on the node, as after an earlier strategy's move.
fn arrivals<'a>(cycle: &Cycle<'a>, workload: &Group, node: NodeRef<'a>) -> usize {
    let expected = cycle.state().arrivals(node).iter();
    expected
        .filter(|pod| workload.binary_search(&pod.cohort).is_ok())
        .count()
}

/// A better node has fewer of the workload's pods. A node that already has its share is unwanted,
/// unless the pod fits on no emptier one.
struct FairShare<'a> {
    strategy: &'a Duplicates,
    scope: Rc<NodeSet>,
}

impl<'a> Goal<'a> for FairShare<'a> {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = mover.pod();
        if !self.strategy.covers(&pod) {
            return None;
        }
        let index = &mover.state.index;
        let siblings = mover.state.spread(
            &index.groups.duplicates_of(pod),
            &index.hosts,
            &index.all_nodes,
            Moment::Later,
            Some(pod),
        );
        let total = siblings.total() as usize + 1;
        let share = total.div_ceil(suitable_nodes(index, pod, &self.scope).len().max(1));
        let fewest = OnceCell::new();
        Some(Box::new(move |node| {
            let there = siblings.at(node);
            let find_fewest = || {
                let mut differences = Differences::default();
                differences.add_counts(&siblings);
                let options = mover.fit().one_of_each_kind(&differences).into_iter();
                options.filter_map(|node| siblings.at(node)).min()
            };
            let unwanted = there >= Some(share as i32) && there > *fewest.get_or_init(find_fewest);
            Place::rate(unwanted, there < siblings.at(mover.from()))
        }))
    }
}
