//! Rules that pick pods.
//!
//! A rule is one type: it is its own arguments, as a [`Plugin`], and its own work, as a
//! [`Strategy`]. One that moves pods has a [`Goal`] too, so that it evicts only when the pod
//! will land somewhere better.
//!
//! ```no_run
#![doc = include_str!("../../examples/custom_strategy.rs")]
//! ```

pub(crate) mod args;
mod findings;
mod gate;
mod plugin;
pub(crate) mod prelude;
mod registry;

pub use findings::Findings;
pub(crate) use findings::{Finding, Severity};
pub(crate) use gate::Gate;
pub use plugin::{ExtensionPoint, Plugin};
pub use registry::Registry;
pub(crate) use registry::schema_of;

// The cycle runs strategies and asks their goals, so it defines these.
pub use crate::cycle::{
    Cycle, Goal, Judge, Kept, Mover, Outcome, Place, Reads, Strategy, StrategyError,
};
