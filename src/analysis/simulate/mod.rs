//! What would happen if nodes were lost, drained or added, or workloads scaled?
//!
//! `run` makes the changes in a stored cluster, lets the scheduler place the new pods, and reports.

mod budgets;
mod changes;
mod drain;
mod layout;
mod report;
mod run;
mod scale;
mod scenario;
mod settle;
#[cfg(test)]
mod tests;

pub(crate) use changes::{Addition, Changes, Scaling};
pub(crate) use layout::lay_out;
pub(crate) use report::{Placed, Simulation};
pub(crate) use run::simulate;
