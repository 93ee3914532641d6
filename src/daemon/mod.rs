//! The descheduler as a process: election, watches, the loop, and a clean end.
//!
//! | Lives as long as | Parts |
//! |---|---|
//! | The process | `services` (settings, clients, metrics), `persistence` (the ledger), `pause`, `policy_file` |
//! | One term as leader | `term` (the policy in force and its watches), which `reload` updates; `mover`, `triggers` |
//! | One cycle | `decision` (the thread that decides), `reporter`, `ending` |
//!
//! `process` starts and ends everything, and `runner` is the loop of a replica that acts.

mod check_metrics;
mod clients;
mod decision;
mod ending;
mod gateway;
mod move_events;
mod move_reporter;
mod mover;
mod pause;
mod persistence;
mod policy_file;
mod process;
mod reload;
mod reporter;
mod runner;
mod services;
mod settings;
mod term;
mod triggers;
#[cfg(test)]
mod world;

pub(crate) use move_events::{EVENT_CONTROLLER, history_entry, kubernetes_events};
pub(crate) use policy_file::PolicyFile;
pub(crate) use process::run;
pub(crate) use reporter::cost_of_missing;
pub(crate) use settings::{Rate, Settings, Timing};
