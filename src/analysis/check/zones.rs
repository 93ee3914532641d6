//! The zones in which workloads can run.

use std::collections::BTreeMap;

use crate::{
    analysis::layout::zone_of,
    cluster::{NodeRef, Snapshot},
};

/// The nodes of each zone that has a ready worker. A control plane that spans three zones does not
/// make a cluster with workers in one of them multi-zone.
pub(super) fn zones(snapshot: &Snapshot) -> BTreeMap<&str, Vec<NodeRef<'_>>> {
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for node in snapshot.nodes().filter(|node| !node.is_virtual()) {
        if let Some(zone) = zone_of(node) {
            zones.entry(zone).or_default().push(node);
        }
    }
    zones.retain(|_, nodes| {
        nodes
            .iter()
            .any(|node| node.ready && !node.is_kept_for_control_plane())
    });
    zones
}
