//! Finds the underused nodes, and takes their pods off them.

use super::{
    args::HighUtilization,
    emptying::{Source, empty_together},
    goal::Packed,
};
use crate::{
    strategies::utilization::{self, Receivers, Thresholds, Usage, emptiest, fullest, pods_to_try},
    strategy::prelude::*,
    text::count,
};

const MUST_BE_KEPT: &str = "annotated scale-down-disabled or do-not-disrupt \
                            (see podProtections.defaultDisabled: [DoNotDisrupt])";

/// The nodes in scope, by how they stand against the thresholds.
#[derive(Default)]
struct Classes<'u, 'a> {
    underused: Vec<&'u Usage<'a>>,
    /// Not underused, and not cordoned.
    receivers: Vec<&'u Usage<'a>>,
}

impl Strategy for HighUtilization {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        warn_if_scheduler_spreads(cycle);
        let nodes: Vec<_> = cycle
            .nodes()
            .map(|node| Usage::requested(cycle, node))
            .collect();
        let classes = self.classify(cycle, &nodes);
        let headcount = format!(
            "{} of {} underused",
            classes.underused.len(),
            count(nodes.len(), "node")
        );
        if let Some(obstacle) = self.obstacle(&nodes, &classes) {
            let why = format!("{headcount}; {obstacle}");
            for usage in classes.underused {
                cycle.rate(usage.node, format_args!("nothing moves: {why}"));
            }
            cycle.nothing_picked(why);
            return Ok(());
        }

        let (mut sources, kept): (Vec<_>, Vec<_>) = classes
            .underused
            .into_iter()
            .partition(|usage| cycle.may_empty(usage.node));
        for usage in &kept {
            cycle.rate(
                usage.node,
                format_args!("not to be emptied: it is {MUST_BE_KEPT}"),
            );
        }
        cycle.nothing_picked(match kept.first() {
            Some(usage) => format!("{headcount}; {} is {MUST_BE_KEPT}", usage.node.name()),
            None => {
                format!("{headcount}; they have no pod that must move and that the arguments allow")
            }
        });

        let tracked = utilization::tracked(&self.thresholds);
        let mut receivers = Receivers::new(&classes.receivers, &tracked, &Thresholds::new());
        sources.sort_by_key(|usage| usage.sort_key(&tracked));
        if !cycle.predicts() {
            for usage in sources {
                self.thin_out(cycle, usage, &mut receivers);
            }
        } else if let Some(name) = receivers.exhausted() {
            cycle.nothing_picked(format_args!(
                "{headcount}; the other nodes have no room for more {name}"
            ));
        } else {
            // The prediction goes by each node's own room, so the pooled room is not counted down.
            if cycle.steers() {
                let all: Vec<_> = sources
                    .iter()
                    .map(|usage| Source::new(self, cycle, usage.node))
                    .collect();
                if empty_together(cycle, &all) {
                    return Ok(());
                }
            }
            for usage in sources {
                Source::new(self, cycle, usage.node).empty(cycle);
            }
        }
        Ok(())
    }

    fn goal<'a>(&'a self, cycle: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(Packed::new(self, cycle)))
    }
}

impl HighUtilization {
    fn classify<'u, 'a>(&self, cycle: &mut Cycle<'a>, nodes: &'u [Usage<'a>]) -> Classes<'u, 'a> {
        let mut classes = Classes::default();
        for usage in nodes {
            let figures = usage.against(&self.thresholds, "threshold");
            if cycle.predicts() && usage.node.is_virtual() {
                cycle.rate(usage.node, "not underused: it is a virtual node");
            } else if cycle.predicts()
                && usage.node.is_control_plane()
                && !usage.exceeds(&self.thresholds)
            {
                cycle.rate(usage.node, "not underused: it is part of the control plane");
            } else if usage.exceeds(&self.thresholds) {
                cycle.rate(usage.node, format_args!("not underused: {figures}"));
                if !usage.node.cordoned {
                    classes.receivers.push(usage);
                }
            } else if cycle.predicts() && !usage.is_rated_by(&self.thresholds) {
                // Upstream takes a node with no GPU for one whose GPUs are idle, and empties it.
                cycle.rate(usage.node, format_args!("not underused: {figures}"));
            } else {
                cycle.rate(usage.node, format_args!("underused: {figures}"));
                classes.underused.push(usage);
            }
        }
        classes
    }

    /// What stops the strategy before it looks at any pod, if anything does.
    fn obstacle(&self, nodes: &[Usage<'_>], classes: &Classes<'_, '_>) -> Option<String> {
        if classes.underused.is_empty() {
            Some(emptiest(nodes, &self.thresholds))
        } else if classes.receivers.is_empty() {
            let fullest = fullest(nodes, &self.thresholds, "threshold");
            Some(format!(
                "no schedulable node is above the thresholds to take their pods: {fullest}"
            ))
        } else if classes.underused.len() as i64 <= self.number_of_nodes {
            Some(format!(
                "numberOfNodes asks for more than {}",
                self.number_of_nodes
            ))
        } else {
            None
        }
    }

    /// Upstream's way: evicts every pod that may go, until the receivers' pooled room is used up.
    fn thin_out<'a>(
        &self,
        cycle: &mut Cycle<'a>,
        usage: &Usage<'a>,
        receivers: &mut Receivers<'a>,
    ) {
        let reason = self.reason(usage);
        for pod in pods_to_try(cycle, usage.node) {
            if !self.covers(&pod) {
                cycle.pass_over(pod, "evictableNamespaces or evictionModes leaves it out");
            } else if !receivers.have_room() || !receivers.tolerated_by(&pod) {
                cycle.keep(pod, &reason, KeepReason::NoSuitableNode);
            } else if cycle.evict(pod, &reason).is_evicted() {
                receivers.take(utilization::requests(cycle, &pod));
            }
        }
    }
}

fn warn_if_scheduler_spreads(cycle: &mut Cycle<'_>) {
    if cycle.predicts() && !cycle.steers() && cycle.state().index.scheduler.spreads() {
        cycle.warn(
            "the scheduler is taken to spread pods, so packing will rarely help; \
             if yours packs, give its configuration with --scheduler-config",
        );
    }
}
