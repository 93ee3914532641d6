//! Surges the pods that hold up a node which an autoscaler wants gone. The autoscaler evicts first,
//! so it cannot get past a budget that needs every replica, and a surge can.

use crate::{
    cluster::{NodeRef, PodRef, Snapshot},
    cycle::{Cycle, Evacuation, Karpenter, opts_out},
    placement::NodeSet,
    strategy::args::Names,
};

const DRAINED: &str = "its budget holds up a node that an autoscaler is draining";
const DRIFTED: &str = "its budget holds up a drifted node";

/// The nodes that an autoscaler is draining, or is to replace.
pub(super) struct Doomed {
    pub nodes: NodeSet,
    /// Those of them that no pod holds up. A pod that moved there would do so.
    pub unheld: NodeSet,
}

impl Doomed {
    pub fn new(cycle: &Cycle<'_>) -> Self {
        let snapshot = cycle.state().index.snapshot;
        let karpenter = Karpenter::new(snapshot, cycle.now());
        let nodes = NodeSet::of(snapshot, |node| {
            node.is_being_drained() || karpenter.replaces(node)
        });
        let unheld = NodeSet::of(snapshot, |node| {
            nodes.contains(node) && holdups(cycle, node).is_empty()
        });
        Self { nodes, unheld }
    }
}

pub(super) fn surge_holdups<'a>(cycle: &mut Cycle<'a>, namespaces: &Names) {
    let doomed = Doomed::new(cycle);
    for node in cycle.nodes().filter(|node| doomed.nodes.contains(*node)) {
        let pods = holdups(cycle, node);
        if pods.iter().any(|pod| !namespaces.admits(pod.namespace())) {
            continue;
        }
        if node.is_being_drained() {
            for pod in pods {
                cycle.evict(pod, DRAINED);
            }
        } else if !pods.is_empty() && !stays_anyway(cycle, node) {
            // All or none, or two nodes that both stay could trade pods for ever.
            let evacuation = Evacuation::new(&pods, &[], &|_| DRIFTED.into());
            for (pod, why) in cycle.evacuate(&evacuation).err().unwrap_or_default() {
                cycle.keep(pod, DRIFTED, why);
            }
        }
    }
}

fn holdups<'a>(cycle: &Cycle<'a>, node: NodeRef<'a>) -> Vec<PodRef<'a>> {
    let snapshot = cycle.state().index.snapshot;
    let mut pods = cycle.pods_on(node);
    pods.retain(|pod| pod.occupies_its_node() && !pod.is_released() && is_held(snapshot, *pod));
    pods
}

fn is_held(snapshot: &Snapshot, pod: PodRef<'_>) -> bool {
    let mut budgets = snapshot.budgets_of(&pod);
    budgets.any(|budget| budget.never_allows() && budget.charges(&pod, 0))
}

/// Karpenter replaces no node with a pod that has opted out. And a node that takes the holdups of
/// another is where they wait for a new one.
fn stays_anyway<'a>(cycle: &Cycle<'a>, node: NodeRef<'a>) -> bool {
    let snapshot = cycle.state().index.snapshot;
    let mut arrivals = cycle.state().arrivals(node).iter();
    arrivals.any(|pod| is_held(snapshot, *pod))
        || cycle
            .pods_on(node)
            .iter()
            .any(|pod| pod.occupies_its_node() && opts_out(pod, cycle.now()))
}
