//! A pod's size with its cpu and memory rounded up to powers of two.
//!
//! Where every pod has a size of its own, as under a vertical autoscaler, nothing that is cached by
//! size is used twice. But many pods share a rounded size, and what holds for that holds for each.

use std::cell::RefMut;

use super::{attempt::Attempt, filters::node_resources_fit, state::ScoredNodes};
use crate::cluster::Demand;

pub(super) fn round_up(amount: i64) -> i64 {
    let power = amount.unsigned_abs().next_power_of_two();
    i64::try_from(power).unwrap_or(i64::MAX)
}

/// The nodes with room for any pod of this one's rounded size, and the ceilings of their scores.
pub(super) fn nodes_for<'v>(attempt: &Attempt<'v, '_>) -> RefMut<'v, ScoredNodes> {
    let mut rounded = Demand::default();
    rounded.requests.add(&attempt.template.asked.requests);
    let cpu = round_up(rounded.requests.cpu);
    let memory = round_up(rounded.requests.memory);
    rounded.requests.cpu = cpu;
    rounded.requests.memory = memory;

    let size = (
        rounded,
        attempt.template.scored_as.map(round_up),
        std::ptr::from_ref(attempt.profile),
        attempt.moment,
    );
    let loads = attempt.state.loads(attempt.moment);
    attempt.state.score_ceilings(size, |node| {
        let load = &loads[node.index()];
        node_resources_fit::shortage(attempt, node, load).is_none()
            && !node_resources_fit::is_short(cpu, load.requests.cpu, node.allocatable.cpu)
            && !node_resources_fit::is_short(memory, load.requests.memory, node.allocatable.memory)
    })
}
