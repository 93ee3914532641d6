//! One pass over a cluster: strategies choose pods, and the cycle decides whether each may go.

mod budgets;
mod checks;
mod follow;
mod handle;
pub(crate) mod ledger;
mod opinion;
mod ports;
mod predict;
mod protections;
mod record;
mod rehearsal;
mod rules;
mod run;
mod strategy;
#[cfg(test)]
mod tests;
mod verdict;
mod veto;
mod window;
mod workloads;

pub use handle::Cycle;
pub(crate) use ledger::Ledger;
pub(crate) use ports::{Answer, Decision, DryRun, Evictor, FollowUp, Meter, Observer, Order};
pub(crate) use protections::{Protections, Threshold};
pub(crate) use rules::{Allowance, Breaker, Limits, Profile, Rules, Step};
pub(crate) use run::{Pass, Summary};
pub(crate) use strategy::{Gauge, Needs};
pub use strategy::{Goal, Judge, Mover, Place, Reads, Strategy, StrategyError};
pub(crate) use verdict::{Halt, Protection, Why};
pub use verdict::{Kept, Outcome};
pub(crate) use window::Window;
