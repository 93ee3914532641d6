//! Fitting a set of pods onto other nodes, by their sizes and the scheduler's filters.

mod gaps;
mod order;
mod packer;
mod targets;
mod weights;

pub(crate) use gaps::could_strand_a_pod;
pub(crate) use order::{reach_of, sort_hardest_first};
pub(crate) use packer::{Fit, Packer};
pub(crate) use targets::{Thresholds, exceeds, percent, stays_within};
pub(crate) use weights::Weights;
