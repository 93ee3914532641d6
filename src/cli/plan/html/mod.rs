//! A plan as one page.

mod page;
mod pods;
mod savings;
mod workloads;

pub(super) use page::{Origin, write};
