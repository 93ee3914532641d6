//! A node or a pod together with its number in a snapshot.

use std::{fmt, ops::Deref};

use super::{Node, Pod};

/// A node of the cluster that a cycle works on.
#[derive(Clone, Copy, Debug)]
pub struct NodeRef<'a> {
    pub(super) node: &'a Node,
    pub(crate) id: u32,
}

impl<'a> NodeRef<'a> {
    pub(crate) fn index(self) -> usize {
        self.id as usize
    }

    /// The node, for as long as the cycle lasts.
    pub fn get(self) -> &'a Node {
        self.node
    }
}

impl Deref for NodeRef<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.node
    }
}

impl PartialEq for NodeRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for NodeRef<'_> {}

/// A pod of the cluster that a cycle works on.
#[derive(Clone, Copy, Debug)]
pub struct PodRef<'a> {
    pub(super) pod: &'a Pod,
    pub(super) node: Option<NodeRef<'a>>,
    pub(crate) id: u32,
    pub(crate) cohort: u32,
}

impl<'a> PodRef<'a> {
    /// The node that the pod is bound to.
    pub fn node(self) -> Option<NodeRef<'a>> {
        self.node
    }

    /// Whether it is Ready, and on a node that is up. A pod's condition outlasts its node.
    pub(crate) fn serves(self) -> bool {
        self.ready && !self.is_terminating() && self.node.is_some_and(|node| node.ready)
    }

    /// The pod, for as long as the cycle lasts.
    pub fn get(self) -> &'a Pod {
        self.pod
    }
}

impl Deref for PodRef<'_> {
    type Target = Pod;

    fn deref(&self) -> &Pod {
        self.pod
    }
}

impl fmt::Display for PodRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pod.fmt(f)
    }
}
