//! What the daemon takes from the machine, besides the network: the time, chance and threads.
//!
//! In unit tests all three follow the runtime's paused clock, so that a run of the simulated world
//! can be replayed exactly.

#[cfg(not(test))]
mod real;
#[cfg(test)]
mod simulated;

#[cfg(not(test))]
pub(crate) use real::{now, random_between, run_blocking, wait_for};
#[cfg(test)]
pub(crate) use simulated::{now, random_between, run_blocking, start_clock, wait_for};
