//! Arguments that several strategies take.

mod label_selector;
mod lists;
mod selection;
mod span;

pub(crate) use label_selector::LabelSelector;
pub(crate) use lists::{Names, PREFERRED, REQUIRED, lists, unknown_entries};
pub(crate) use selection::{Selection, narrow};
pub(crate) use span::Span;
