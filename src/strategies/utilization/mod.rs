//! What LowNodeUtilization and HighNodeUtilization share.

mod nearest;
mod receivers;
mod thresholds;
mod usage;

pub(super) use nearest::{emptiest, fullest};
pub(super) use receivers::Receivers;
pub(super) use thresholds::{
    check_namespaces, check_resource_names, check_thresholds, impossible_resources, tracked,
};
pub(super) use usage::{Usage, pods_to_try, requests};

pub(super) use crate::placement::packing::{Thresholds, exceeds, percent};
