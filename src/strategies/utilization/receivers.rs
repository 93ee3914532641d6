//! The nodes that should take the evicted pods.

use super::usage::Usage;
use crate::{
    cluster::{NodeRef, Pod, Resources},
    placement::packing::Thresholds,
};

/// As upstream has it, their room is added up, as if they were one large node.
pub(crate) struct Receivers<'a> {
    nodes: Vec<NodeRef<'a>>,
    /// For each tracked resource.
    room: Vec<(String, i64)>,
}

impl<'a> Receivers<'a> {
    pub fn new(receivers: &[&Usage<'a>], tracked: &[&str], targets: &Thresholds) -> Self {
        let mut room = Vec::new();
        for name in tracked {
            let each = receivers.iter().map(|usage| usage.room(name, targets));
            room.push((name.to_string(), each.fold(0, i64::saturating_add)));
        }
        let nodes = receivers.iter().map(|usage| usage.node).collect();
        Self { nodes, room }
    }

    /// A tracked resource of which nothing is left.
    pub fn exhausted(&self) -> Option<&str> {
        let (name, _) = self.room.iter().find(|(_, room)| *room <= 0)?;
        Some(name)
    }

    pub fn have_room(&self) -> bool {
        self.exhausted().is_none()
    }

    pub fn take(&mut self, amounts: &Resources) {
        for (name, room) in &mut self.room {
            *room = room.saturating_sub(amounts.get(name));
        }
    }

    /// Whether the pod tolerates every taint of one of them. As upstream has it, PreferNoSchedule
    /// taints count too.
    pub fn tolerated_by(&self, pod: &Pod) -> bool {
        let tolerations = &pod.template.tolerations;
        let mut nodes = self.nodes.iter();
        nodes.any(|node| {
            node.taints
                .iter()
                .all(|taint| taint.is_tolerated(tolerations))
        })
    }
}
