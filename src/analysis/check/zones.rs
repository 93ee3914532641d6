//! The zones in which workloads can run.

use std::collections::BTreeMap;

use crate::{
    analysis::layout::zone_of,
    cluster::{Node, NodeRef, Snapshot},
};

/// The nodes of each zone that has a ready worker. A control plane that spans three zones does not
/// make a cluster with workers in one of them multi-zone.
pub(super) fn zones(snapshot: &Snapshot) -> BTreeMap<&str, Vec<NodeRef<'_>>> {
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for node in snapshot.nodes() {
        if let Some(zone) = zone_of(node) {
            zones.entry(zone).or_default().push(node);
        }
    }
    zones.retain(|_, nodes| {
        nodes
            .iter()
            .any(|node| node.ready && !is_control_plane(node))
    });
    zones
}

fn is_control_plane(node: &Node) -> bool {
    const KEYS: [&str; 3] = [
        "node-role.kubernetes.io/control-plane",
        "node-role.kubernetes.io/master",
        "node-role.kubernetes.io/etcd",
    ];
    let mut taints = node.taints.iter();
    taints.any(|taint| taint.is_hard() && KEYS.contains(&&*taint.key))
}
