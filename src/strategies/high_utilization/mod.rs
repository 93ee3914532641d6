//! HighNodeUtilization.

mod args;
mod emptying;
mod goal;
mod strategy;

pub(super) use args::HighUtilization;
