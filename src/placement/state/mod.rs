//! The cluster as moves leave it, with checkpoint and rollback.

mod cluster_state;
mod presence;
mod score_cache;
mod tallies;
#[cfg(test)]
mod tests;

pub(crate) use cluster_state::{Checkpoint, ClusterState};
pub(crate) use presence::{Assignment, Moment, Presence};
pub(super) use score_cache::{ScoredNodes, Size, Sizing};
