//! Where would kube-scheduler put this pod? Filters, then scores, then the odds of each node.

mod filter;
mod groups;
mod index;
mod node_set;
mod odds;
mod profile;
mod resource_scores;
mod room;
mod score;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use filter::Fit;
pub(crate) use groups::Group;
pub(crate) use index::{Index, Topology};
pub(crate) use node_set::NodeSet;
pub(crate) use odds::{Outlook, reach, survey};
pub(crate) use profile::{Allocation, Plugin, Profile, Scheduler};
pub(crate) use view::{Counts, Landing, Moment, View};
