//! The order in which the scheduler walks the nodes: one of each zone in turn.
//!
//! Within a zone it goes by when it first saw them, which we cannot know, so we go by name.

use std::{cell::RefCell, collections::VecDeque, rc::Rc};

use foldhash::HashMap;

use super::node_set::NodeSet;
use crate::cluster::{Snapshot, Volume};

/// Three zones can be combined in seven ways.
const MOST_KNOWN: usize = 8;
/// Sets that differ in no more nodes than this are told from each other by leaving nodes out.
const FEW: usize = 128;

pub(super) struct NodeOrder {
    pub ids: Vec<u32>,
    /// By node, its position in `ids`.
    positions: Vec<usize>,
    /// The last few sets that were put in order. Most pods' feasible nodes are one of these, such as
    /// those of some zones, less a few.
    known: RefCell<VecDeque<(NodeSet, Rc<Vec<u32>>)>>,
}

impl NodeOrder {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut zone_sizes = HashMap::<_, u32>::default();
        let mut ranked = Vec::with_capacity(snapshot.nodes().len());
        for node in snapshot.nodes() {
            let label = |key| node.get().labels.get(key);
            let zone = Volume::ZONE_LABELS.map(|[old, new]| label(old).or(label(new)));
            let size = zone_sizes.entry(zone).or_default();
            *size += 1;
            ranked.push((*size, node.id));
        }
        ranked.sort_unstable();
        let ids = Vec::from_iter(ranked.into_iter().map(|(_, id)| id));
        let mut positions = vec![0; ids.len()];
        for (position, id) in ids.iter().enumerate() {
            positions[*id as usize] = position;
        }
        Self {
            ids,
            positions,
            known: RefCell::default(),
        }
    }

    /// The ids of some nodes, in this order.
    pub fn of(&self, nodes: &NodeSet) -> Rc<Vec<u32>> {
        let mut known = self.known.borrow_mut();
        let is_near = |(other, _): &(NodeSet, _)| other.distance(nodes) <= FEW;
        let near = known
            .iter()
            .position(is_near)
            .and_then(|at| known.remove(at));
        let (all, ids) = match near {
            Some((all, ids)) if nodes.without(&all).len() == 0 => (all, ids),
            Some((most, _)) => self.in_order(most.or(nodes)),
            None => self.in_order(nodes.clone()),
        };
        let selected = self.without(&ids, &all.without(nodes));
        known.push_front((all, ids));
        known.truncate(MOST_KNOWN);
        selected
    }

    fn in_order(&self, nodes: NodeSet) -> (NodeSet, Rc<Vec<u32>>) {
        let ids = self
            .ids
            .iter()
            .copied()
            .filter(|id| nodes.contains_id(*id))
            .collect();
        (nodes, Rc::new(ids))
    }

    /// Copies the runs between the nodes that are left out.
    fn without(&self, ids: &Rc<Vec<u32>>, left_out: &NodeSet) -> Rc<Vec<u32>> {
        let position = |id: u32| self.positions[id as usize];
        let find = |wanted: u32| ids.partition_point(|id| position(*id) < position(wanted));
        let mut gaps = Vec::from_iter(left_out.ids().map(find));
        if gaps.is_empty() {
            return Rc::clone(ids);
        }
        gaps.sort_unstable();
        let mut selected = Vec::with_capacity(ids.len());
        let mut next = 0;
        for gap in gaps {
            selected.extend_from_slice(&ids[next..gap]);
            next = gap + 1;
        }
        selected.extend_from_slice(&ids[next..]);
        selected.into()
    }
}
