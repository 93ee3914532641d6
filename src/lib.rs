//! A Kubernetes descheduler that evicts a pod only when the move will help.
//!
//! The library is for programs that add to it, or borrow from it:
//!
//! - [`Descheduler`] is the whole program. Give it a [`strategy::Registry`] with your own rules.
//! - [`strategy`] and [`cluster`] are what a rule is written with.
//! - [`cadence`], [`retry`] and [`client`] stand alone, and suit any controller.

mod analysis;
mod api;
pub mod cadence;
mod cli;
pub mod client;
pub mod cluster;
mod cycle;
mod daemon;
#[cfg(test)]
mod manual;
mod moves;
mod placement;
mod platform;
mod policy;
pub mod retry;
mod strategies;
pub mod strategy;
mod telemetry;
#[cfg(test)]
mod testing;
mod text;
mod wire;

pub use cli::Descheduler;
