//! The scheduler's queue: the order in which Pending pods get a node, and which of them never can.

mod loss;
mod order;
mod preemption;
mod prospects;
mod runs;

pub(crate) use loss::{Stranded, lose, place_again};
pub(crate) use order::{Alike, alike, pending_pods, work_through};
pub(crate) use prospects::{Prospect, Prospects, is_left_though_it_fits};
pub(crate) use runs::{Likeliest, likeliest};
