//! Says what is freed, what could be, and what pins each node that stays.

use super::{bound, choice::Choice, pin::Pin, planner::Planner};
use crate::{
    cycle::{Capacity, Consolidation, PinnedNode},
    strategies::utilization::Thresholds,
    strategy::prelude::*,
    text::count,
};

/// The lower bound. It is taken before any pod moves.
pub(super) fn lower_bound<'a>(
    cycle: &Cycle<'a>,
    planner: &Planner<'_, 'a>,
    targets: &Thresholds,
) -> Capacity {
    let state = cycle.state();
    let survey = &planner.survey;
    let least = bound::candidates_to_keep(state, survey, targets);
    let pinned = survey.pinned.iter().map(|(node, _)| *node);
    let mut bound = Capacity::of(pinned, cycle.prices());
    bound.add(least.nodes, &least.resources);
    bound.hourly_cost = bound.hourly_cost.map(|pinned| pinned + least.cost);
    bound
}

/// `left_over` is why the nodes of the set that were not `emptied` stay.
pub(super) fn publish<'a>(
    cycle: &mut Cycle<'a>,
    planner: &Planner<'_, 'a>,
    emptied: &[NodeRef<'a>],
    left_over: Pin<'a>,
    lower_bound: Capacity,
) {
    let mut freeable = Vec::new();
    let mut pins = planner.survey.pinned.clone();
    for (candidate, choice) in planner.survey.candidates.iter().zip(&planner.choices) {
        let node = candidate.node;
        if choice.empties() {
            freeable.push(node);
        }
        match choice {
            Choice::Empty if emptied.contains(&node) => {}
            Choice::Empty => pins.push((node, left_over)),
            Choice::Keep(Some(pod)) => pins.push((node, planner.why_no_place(cycle, *pod))),
            Choice::Spare(pod) => pins.push((node, Pin::SpareFor(*pod))),
            Choice::Keep(None) => pins.push((node, Pin::Needed)),
        }
    }
    pins.sort_by_key(|(node, _)| node.id);

    let prices = cycle.prices();
    let in_use = pins.iter().map(|(node, _)| node).chain(emptied).copied();
    let mut report = Consolidation {
        in_use: Capacity::of(in_use, prices),
        freeable: Capacity::of(freeable, prices),
        freed: Capacity::of(emptied.iter().copied(), prices),
        lower_bound,
        ..Consolidation::default()
    };

    for node in emptied {
        cycle.rate(*node, "to be emptied");
        report.emptied.push(node.name().into());
    }
    report.emptied.sort();
    for (node, pin) in pins {
        cycle.rate(node, format_args!("not to be emptied: {pin}"));
        report.pinned.push(PinnedNode {
            node: node.name().into(),
            pod: pin.pod().map(|pod| pod.to_string()),
            reason: pin.label(),
            message: pin.to_string(),
            why_pod_stays: pin.why_pod_stays(),
        });
    }
    cycle.nothing_picked(why_idle(&report, left_over));
    cycle.report_consolidation(&report);
}

fn why_idle(report: &Consolidation, left_over: Pin<'_>) -> String {
    let in_use = count(report.in_use.nodes, "node");
    if matches!(left_over, Pin::SchedulerSpreads) {
        return format!(
            "{} of {in_use} in use could be freed, but the scheduler spreads pods; \
             set moves.steer, or give a packing scheduler's file with --scheduler-config",
            report.freeable.nodes
        );
    }
    let commonest = report.pins_by_reason().into_iter().next();
    match commonest.and_then(|nodes| nodes.first().copied()) {
        Some(pin) => format!(
            "0 of {in_use} in use can be freed; {}, for one: {}",
            pin.node, pin.message
        ),
        None => "no node is in use".into(),
    }
}
