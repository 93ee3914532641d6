//! Where would kube-scheduler put this pod? Filters, then scores, then the odds of each node.

mod attachments;
mod attempt;
mod blocks;
mod classes;
mod conflicts;
mod device_selectors;
mod devices;
mod filters;
mod groups;
mod index;
mod memo;
mod node_order;
mod node_set;
mod odds;
pub(crate) mod packing;
mod pod_filter;
mod profile;
pub(crate) mod queue;
mod ranking;
mod relations;
mod sampling;
mod scores;
mod sizes;
mod standing;
mod state;
mod suitability;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_of_shortcuts;
mod topology;

pub(crate) use attempt::OldPod;
pub(crate) use classes::Differences;
pub(crate) use conflicts::{Conflicts, can_mount};
pub(crate) use devices::DeviceDoubt;
pub(crate) use filters::FilterFailure;
pub(crate) use groups::Group;
pub(crate) use index::Index;
pub(crate) use node_set::NodeSet;
pub(crate) use odds::{PlacementOdds, affinity_domains, last_try, survey};
pub(crate) use pod_filter::PodFilter;
pub(crate) use profile::{Allocation, Plugin, Profile, Scheduler};
pub(crate) use ranking::Cutoff;
pub(crate) use standing::{Standing, breaks_own_rule};
pub(crate) use state::{Assignment, Checkpoint, ClusterState, Moment, Presence};
pub(crate) use suitability::{Misfit, Suitability};
pub(crate) use topology::{Counts, Topology};
