//! The sentences that the table, the HTML page and `simulate` share.

use crate::{
    analysis::{Ending, Eviction, Plan},
    text::{count, first_few},
};

pub(super) const DRY_RUN_TITLE: &str = "Profiles with dryRun would also evict";

pub(super) const NOT_SURGED_TITLE: &str = "Evicted before the replacement starts";
pub(super) const HINTS_TITLE: &str = "What the policy's moves could do";

/// The verb above the pods that go. With `moves`, restarts and clean-ups are still evictions.
pub(super) fn going_title(evictions: &[Eviction]) -> &'static str {
    let moves = count_moves(evictions);
    if moves == 0 {
        "Evict"
    } else if moves == evictions.len() {
        "Move"
    } else {
        "Move or evict"
    }
}

/// How many go through the queue of moves.
pub(super) fn count_moves(evictions: &[Eviction]) -> usize {
    let moves = evictions.iter().filter(|eviction| eviction.how.is_some());
    moves.count()
}

/// Such as `surge, steered past node-a`.
pub(crate) fn how(eviction: &Eviction) -> String {
    match &eviction.how {
        None => "evict".into(),
        Some(how) if how.steered_past.is_empty() => how.method.into(),
        Some(how) => format!(
            "{}, steered past {}",
            how.method,
            first_few(&how.steered_past)
        ),
    }
}

/// The heading above the strategies that picked no pod.
pub(super) fn idle_title(plan: &Plan) -> &'static str {
    if plan.ending.is_some() {
        "Picked no pod in cycle 1"
    } else {
        "Picked no pod"
    }
}

/// Why the pod goes, with a mark if that means downtime.
pub(crate) fn why(eviction: &Eviction) -> String {
    let mark = if eviction.downtime { " [downtime]" } else { "" };
    format!("{}{mark}", eviction.pick.reason)
}

/// What the plan frees, and what that saves if there are prices.
pub(super) fn saving(plan: &Plan) -> Option<String> {
    let freed = plan.freed;
    if freed.nodes == 0 || plan.fills_a_node {
        return None;
    }
    let nodes = count(freed.nodes, "node");
    let mut text = match freed.hourly_cost.filter(|cost| !cost.is_zero()) {
        Some(cost) => format!("It saves {} a month by freeing {nodes}", cost.monthly()),
        None => format!("It frees {nodes}"),
    };
    if let [only] = &plan.consolidation[..]
        && only.report.freeable.nodes > freed.nodes
        && plan.ending != Some(Ending::Settles)
    {
        let settled = only.report.freeable;
        let nodes = count(settled.nodes, "node");
        text += &match settled.hourly_cost {
            Some(cost) => format!(", and {} with {nodes} once settled", cost.monthly()),
            None => format!(", and {nodes} once settled"),
        };
    }
    Some(text + ".")
}

/// The whole plan in one line.
pub(crate) fn summary(plan: &Plan) -> String {
    if let Some(why) = &plan.skipped {
        return format!("The cycle would be skipped: {why}.");
    }
    let moved = count_moves(&plan.evictions);
    let evicted = plan.evictions.len() - moved;
    let going = if !plan.has_moves {
        format!("{} to evict", count(evicted, "pod"))
    } else if evicted == 0 {
        format!("{} to move", count(moved, "pod"))
    } else {
        format!("{} to move, {evicted} to evict", count(moved, "pod"))
    };
    let mut counts = format!("{going}, {} kept.", plan.kept.len());
    let outages = plan.evictions.iter().filter(|eviction| eviction.downtime);
    let outages = outages.count();
    if outages > 0 {
        let evictions = count(outages, "eviction");
        counts += &format!(" {evictions} with downtime: the workload has no other Ready pod.");
    }
    if let Some(saving) = saving(plan) {
        counts += &format!(" {saving}");
    }
    let ending = match plan.ending {
        None => return counts,
        Some(Ending::Settles) => "settles",
        Some(Ending::Loops) => "loops: pods come back to where they were",
        Some(Ending::Unsettled) => "has not settled yet",
    };
    let by_cycle: Vec<_> = plan.cycles.iter().map(usize::to_string).collect();
    let by_cycle = by_cycle.join(", ");
    format!("{counts} The policy {ending}; evictions by cycle: {by_cycle}.")
}
