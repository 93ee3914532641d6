//! May this pod go? `checks.rs` has the one list that every caller goes through.

mod budgets;
mod candidate;
mod checks;
mod counts;
mod protections;
mod quota;
mod replacement;
mod surge;

pub(super) use budgets::{budget_charged_for, causes_downtime};
pub(super) use candidate::Candidate;
pub(super) use checks::{Holds, Question, Refusal, admit, check_protections, node_in_scope};
pub(super) use counts::{Charge, EvictionCounts};
pub(super) use protections::{Action, Facts};
pub(crate) use protections::{Protections, Threshold, opts_out};
pub(super) use surge::check_surge;
