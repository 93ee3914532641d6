//! What draining some nodes would take: which pods move and how, and what blocks it.

mod blockers;
mod options;
mod plan;
mod planner;
mod role;
mod strategy;
#[cfg(test)]
mod tests;

pub(crate) use blockers::wait_of;
pub(crate) use options::DrainOptions;
pub(crate) use plan::{DrainMove, DrainPlan, DrainedPod};
pub(crate) use planner::Drain;
pub(crate) use role::Role;
