//! ConsolidateNodes.
//!
//! | Step | File |
//! |---|---|
//! | Which nodes could be emptied, and what pins the others? | `survey`, `pending`, `pin` |
//! | Which set of them fits on the rest, by bin packing? | `selection`, `repacking` |
//! | Would the scheduler really place those pods? If not, choose again | `planner` |
//! | How much is freed, and how much could be at best? | `report`, `bound` |

mod args;
mod bound;
mod choice;
mod goal;
mod pending;
mod pin;
mod planner;
mod repacking;
mod report;
mod selection;
mod strategy;
mod survey;

pub(super) use args::Consolidate;
