//! What is wrong with the placement of a cluster's pods, and what would cure it?
//!
//! | Step | File |
//! |---|---|
//! | Which workloads are crowded, break a rule or cannot restart? | `faults` |
//! | Would a move cure that? Would a new node? | `moves`, `new_nodes`, `cure` |
//! | The other warnings | `budgets`, `leftovers`, `zone_loss` |
//! | The notes | `notes` |

mod budgets;
mod cure;
mod faults;
mod finding;
mod layout;
mod leftovers;
mod moves;
mod new_nodes;
mod notes;
mod run;
#[cfg(test)]
mod tests;
mod windows;
mod workload;
mod zone_loss;
mod zones;

pub(crate) use finding::{Cure, Finding, Findings, Rule, Severity};
pub(crate) use run::check;
