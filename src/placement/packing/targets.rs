//! How full a node is, against percentages of its resources.

use std::collections::BTreeMap;

use crate::cluster::NodeRef;

/// Percentages by resource name.
pub(crate) type Thresholds = BTreeMap<String, f64>;

/// `None` if the node has none of the resource.
pub(crate) fn percent(used: i64, total: i64) -> Option<f64> {
    (total > 0).then(|| used as f64 * 100.0 / total as f64)
}

/// Whether some resource is above its threshold, given each one's percentage.
pub(crate) fn exceeds(thresholds: &Thresholds, percent: impl Fn(&str) -> Option<f64>) -> bool {
    thresholds
        .iter()
        .any(|(name, threshold)| percent(name) > Some(*threshold))
}

/// Whether a node is at or below each target, given what it would have requested of a resource.
pub(crate) fn stays_within(
    targets: &Thresholds,
    node: NodeRef<'_>,
    requested: impl Fn(&str) -> i64,
) -> bool {
    !exceeds(targets, |name| {
        percent(requested(name), node.allocatable(name))
    })
}
