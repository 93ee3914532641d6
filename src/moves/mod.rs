//! Carries out the moves that cycles plan, across time.
//!
//! ```text
//! waiting its turn -> judged again -> steering -> surging -> evicting -> done
//!                           |             |          |           |
//!                           +------> undoing <-------+-----------+
//! ```
//!
//! The [`Queue`] does no I/O and reads no clock: it is shown what the watches show, and names the
//! next write. The [`Driver`] is the task that sends it. Recovery is the same code, started from
//! the marks on pods and nodes.

mod driver;
mod event;
mod flight;
mod observing;
mod outbox;
mod queue;
mod recovery;
mod requests;
mod starting;
mod taints;
#[cfg(test)]
mod tests;
mod waiting;
mod workload;
mod write;

pub(crate) use driver::{Docket, Driver, Host, SharedQueue, Until};
pub(crate) use event::{Ended, Event, MoveInfo, MoveResult, Progress};
pub(crate) use queue::Queue;
pub(crate) use recovery::Claim;
