//! What would happen if nodes were lost, drained or added, or workloads scaled?
//!
//! `run` makes the changes in a stored cluster, lets the scheduler place the new pods, and reports.

mod changes;
mod drain;
mod layout;
mod report;
mod run;
mod scale;
mod settle;
#[cfg(test)]
mod tests;

pub(crate) use changes::{Addition, Changes, Scaling};
pub(crate) use layout::lay_out;
pub(crate) use report::Simulation;
pub(crate) use run::simulate;
