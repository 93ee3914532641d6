//! ConsolidateNodes.
//!
//! | Step | File |
//! |---|---|
//! | Which pods hold up a node that an autoscaler wants gone? | `holdups` |
//! | Which nodes could be emptied, and what pins the others? | `survey`, `pending`, `pin` |
//! | Which set of them fits on the rest, by bin packing? | `selection`, `repacking` |
//! | Would the scheduler really place those pods? If not, choose again | `planner` |
//! | Is there still room for a node to fail? | `spare` |
//! | How much is freed, and how much could be at best? | `report`, `bound` |

mod args;
mod bound;
mod choice;
mod goal;
mod holdups;
mod pending;
mod pin;
mod planner;
mod repacking;
mod report;
mod selection;
mod spare;
mod strategy;
mod survey;

pub(super) use args::Consolidate;
