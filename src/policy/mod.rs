//! From a policy file to checked rules, with every error and warning placed in the file.
//!
//! `read` runs the steps in order: `locate` finds the policy in the file, `legacy` converts
//! v1alpha1, `conform` checks it against its schema, and `build` compiles it.

mod build;
mod conflicts;
mod conform;
#[cfg(test)]
mod conform_tests;
mod diagnostic;
mod evictor;
mod format;
mod guard_rails;
mod legacy;
mod locate;
mod moves;
mod node_selector;
pub(crate) mod prices;
mod profiles;
mod providers;
mod read;
mod recipes;
pub(crate) mod scheduler;
mod scheduler_file;
mod schema;
mod search;
mod source;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    build::Policy,
    diagnostic::Diagnostic,
    providers::{Prometheus, Providers, Token},
    read::{Report, convert, read, read_text},
    recipes::Recipe,
    schema::json_schema,
    source::Source,
};
