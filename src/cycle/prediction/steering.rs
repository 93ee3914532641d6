//! Finds the few nodes to soft-taint so that a move lands where it helps.

use foldhash::HashSet;

use super::{Forecast, Scales, Simulation};
use crate::{
    cluster::{NodeRef, Taint},
    cycle::KeepReason,
};

/// Karpenter takes an unknown soft taint for a hard one, and may launch a node because of it. So
/// one move taints no more nodes than this. Nodes that a batch closes do not count.
pub(crate) const MOST_STEERING_TAINTS: usize = 20;

/// Taints the nodes at which the move would fail, weighs it again, and so on until it helps.
/// `None` if it never does. The simulation is left as it was.
pub(super) fn steer<'a>(
    scales: &Scales<'_, 'a>,
    simulation: &mut Simulation<'a>,
    mut bad_nodes: Vec<NodeRef<'a>>,
) -> Option<Forecast<'a>> {
    let pod = scales.request.pod;
    let state = simulation.state();
    let heeds_taints = state.index.scheduler.knows(&pod)
        && !Taint::avoid().is_tolerated(&pod.template.tolerations);
    let untainted = bad_nodes
        .iter()
        .filter(|node| !state.tainted_nodes().contains(**node));
    let ids = HashSet::from_iter(untainted.map(|node| node.id));
    if !heeds_taints || ids.len() > MOST_STEERING_TAINTS || !scales.has_good_destination(state) {
        return None;
    }

    let before = simulation.checkpoint();
    let mut tainted = Vec::new();
    let forecast = loop {
        let already = tainted.len();
        for node in bad_nodes {
            if !simulation.state().tainted_nodes().contains(node) {
                simulation.change(|state| state.set_tainted(node, true));
                tainted.push(node);
            }
        }
        // With no new taint, the pod's preferences outweigh those that the bad nodes have.
        if tainted.len() == already || tainted.len() > MOST_STEERING_TAINTS {
            break None;
        }
        match scales.weigh(simulation) {
            Ok(forecast) => break Some(forecast),
            Err(failure) if failure.reason == KeepReason::FitsNowhere => break None,
            Err(failure) => bad_nodes = failure.bad_nodes,
        }
    };
    simulation.rollback(before);

    tainted.sort_by_key(|node| node.id);
    forecast.map(|forecast| forecast.steered_past(tainted))
}
