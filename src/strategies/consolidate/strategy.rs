//! Plans, empties this cycle's nodes, and reports.

use super::{args::Consolidate, goal::InUse, pin::Pin, planner::Planner, report};
use crate::{
    cluster::marks::NodeState,
    placement::packing::{Packer, Weights},
    strategy::prelude::*,
};

impl Strategy for Consolidate {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        if !cycle.predicts() {
            return Err("it cannot work with prediction off".into());
        }
        // Two sets, chosen apart, could each count on the other's nodes to stay.
        if let Some(node) = cycle.nodes().find(|node| is_closed(cycle, *node)) {
            let name = node.name();
            cycle.nothing_picked(format_args!(
                "pods are still being moved off or past {name}"
            ));
            return Ok(());
        }

        let targets = &self.target_thresholds;
        let weights = Weights::new(cycle.state(), cycle.nodes());
        let packer = Packer {
            weights: &weights,
            targets,
            keeps_redundancy: self.keep_redundancy,
        };
        let mut planner = Planner::new(cycle, self, packer);
        let lower_bound = report::lower_bound(cycle, &planner, targets);
        if cycle.steers() || !cycle.state().index.scheduler.spreads() {
            let emptied = planner.carry_out(cycle);
            report::publish(cycle, &planner, &emptied, Pin::Later, lower_bound);
        } else {
            report::publish(cycle, &planner, &[], Pin::SchedulerSpreads, lower_bound);
        }
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(InUse {
            targets: &self.target_thresholds,
            keeps_redundancy: self.keep_redundancy,
        }))
    }
}

/// By a batch of this run, or of another that is still at work.
fn is_closed(cycle: &Cycle<'_>, node: NodeRef<'_>) -> bool {
    let is_marked = node.mark().and_then(Result::ok).is_some_and(|mark| {
        mark.change.state == NodeState::Emptying && cycle.since(mark.expires()).is_none()
    });
    is_marked || cycle.state().closed_nodes().contains(node)
}
