//! The command line: flags, subcommands and what they print.

mod check;
mod cleanup;
mod cluster_flags;
mod cluster_source;
mod confirm;
mod demo;
mod drain;
mod explain;
mod flags;
mod history;
mod html;
mod inputs;
mod install;
mod output;
mod page;
mod pause;
mod plan;
mod policy_tools;
mod program;
mod progress;
mod recipes;
mod run;
mod run_flags;
mod runtime;
mod simulate;
mod snapshot;
mod snapshot_files;
mod status;
mod target;

pub use program::Descheduler;
use runtime::block_on;
