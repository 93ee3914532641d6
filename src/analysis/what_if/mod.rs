//! The what-if cluster, which `simulate`, `check` and `plan --cycles` change as its controllers would.

mod budgets;
mod needs;
mod node_copy;
mod refusals;
mod scenario;
mod unread;

pub(super) use budgets::recount_budgets;
pub(crate) use needs::placement_needs;
pub(super) use node_copy::{add_copy, is_transient, shape_of};
pub(super) use refusals::why_no_node_fits;
pub(super) use scenario::{Origin, Scenario, is_still_wanted, ordinal, replacement_name};
pub(crate) use scenario::{Placed, WorkloadName};
pub(crate) use unread::{unread_for_policy, unread_warnings};
