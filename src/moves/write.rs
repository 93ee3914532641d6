//! The requests that a move can make.

use std::{fmt, sync::Arc};

use super::MoveInfo;
use crate::cluster::{
    Kind, Node, Object, Owner, Pod, Store, Text,
    marks::{NodeMark, PodMark},
};

/// Each but `Evict` carries the `resourceVersion` of the object that it names. So a write that was
/// decided on a stale view fails, and sending one twice does no harm.
#[derive(Clone, Debug)]
pub(crate) enum Write {
    /// Makes the change that the mark records, and adds the mark.
    MarkPod {
        pod: Arc<Pod>,
        mark: PodMark,
        /// The Deployment that controls a released pod meanwhile.
        keeper: Option<Owner>,
    },
    /// Takes back the change that the pod's mark records, and removes the mark.
    UnmarkPod { pod: Arc<Pod>, mark: PodMark },
    /// Sets or removes the mark, and the taint with it.
    MarkNode {
        node: Arc<Node>,
        mark: Option<NodeMark>,
    },
    Evict {
        info: Arc<MoveInfo>,
        grace_period: Option<i64>,
        may_migrate: bool,
    },
}

/// The object that a write changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Pod { namespace: Text, name: Text },
    Node(Text),
}

impl Target {
    pub fn of_pod(pod: &Pod) -> Self {
        Self::Pod {
            namespace: pod.template.namespace.clone(),
            name: pod.name.clone(),
        }
    }

    pub fn object<'s>(&self, store: &'s Store) -> Option<&'s Object> {
        match self {
            Self::Pod { namespace, name } => {
                store.get(Kind::Pod, &(namespace.clone(), name.clone()))
            }
            Self::Node(name) => store.get(Kind::Node, &("".into(), name.clone())),
        }
    }

    pub fn is_marked(&self, store: &Store) -> bool {
        match self.object(store) {
            Some(Object::Pod(pod)) => pod.mark().is_some(),
            Some(Object::Node(node)) => node.mark().is_some() || node.own_taint.is_some(),
            _ => false,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod { namespace, name } => write!(f, "pod {namespace}/{name}"),
            Self::Node(name) => write!(f, "node {name}"),
        }
    }
}

impl Write {
    pub fn target(&self) -> Target {
        match self {
            Self::MarkPod { pod, .. } | Self::UnmarkPod { pod, .. } => Target::of_pod(pod),
            Self::Evict { info, .. } => Target::of_pod(&info.pod),
            Self::MarkNode { node, .. } => Target::Node(node.name.clone()),
        }
    }

    /// The version that the object must still have.
    pub fn precondition(&self) -> Option<String> {
        match self {
            Self::MarkPod { pod, .. } | Self::UnmarkPod { pod, .. } => {
                Some(pod.version.to_string())
            }
            Self::MarkNode { node, .. } => Some(node.resource_version.to_string()),
            Self::Evict { .. } => None,
        }
    }
}
