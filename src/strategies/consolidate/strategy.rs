//! Plans, empties this cycle's nodes, and reports.

use super::{args::Consolidate, goal::InUse, pin::Pin, planner::Planner, report};
use crate::{
    cluster::{Kind, marks::NodeState},
    cycle::consolidating_autoscalers,
    placement::packing::{Packer, Weights},
    strategies::consolidate::holdups::{Doomed, surge_holdups},
    strategy::prelude::*,
};

impl Strategy for Consolidate {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        if !cycle.predicts() {
            return Err("it cannot work with prediction off".into());
        }
        warn_of_set_up(cycle);
        surge_holdups(cycle, &self.evictable_namespaces);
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

    fn goal<'a>(&'a self, cycle: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(InUse {
            targets: &self.target_thresholds,
            keeps_redundancy: self.keep_redundancy,
            doomed: Doomed::new(cycle),
        }))
    }

    fn reads(&self) -> Reads {
        let mut reads = Reads::default();
        reads.0.optional.extend(Kind::KARPENTER);
        reads
    }
}

fn warn_of_set_up(cycle: &mut Cycle<'_>) {
    let snapshot = cycle.state().index.snapshot;
    for autoscaler in consolidating_autoscalers(snapshot, cycle.nodes()) {
        cycle.warn(format_args!(
            "{} is consolidating too, and takes sole replicas down: {}; let it remove only empty nodes, with {}",
            autoscaler.name, autoscaler.evidence, autoscaler.settings
        ));
    }
    if let Some(warning) = cycle.prices().warning(cycle.nodes().map(NodeRef::get)) {
        cycle.warn(warning);
    }
}

/// By a batch of this run, or of another that is still at work.
fn is_closed(cycle: &Cycle<'_>, node: NodeRef<'_>) -> bool {
    let is_marked = node.mark().and_then(Result::ok).is_some_and(|mark| {
        mark.change.state == NodeState::Emptying && cycle.since(mark.expires()).is_none()
    });
    is_marked || cycle.state().closed_nodes().contains(node)
}
