//! What `simulate` and `check` share: new nodes, and the scheduling of many pods at once.

mod needs;
mod node_copy;
mod preemption;
mod queue;
mod refusals;
mod unread;

pub(crate) use needs::placement_needs;
pub(super) use node_copy::{add_copy, is_transient, shape_of};
pub(super) use queue::{Alike, Likeliest, alike, likeliest};
pub(super) use refusals::why_no_node_fits;
pub(crate) use unread::{unread_for_policy, unread_warnings};
