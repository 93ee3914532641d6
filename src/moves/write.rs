//! The requests that a move can make, and what can come of one.

use std::{fmt, sync::Arc};

use super::MoveInfo;
use crate::cluster::{
    Node, Owner, Pod, Text,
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

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reply {
    Done,
    /// The object has changed or gone. The watch will show how.
    Outdated,
    /// Nothing was done, but it may be later: a budget is spent, or the server is busy.
    NotNow(String),
    /// Nothing was done, and asking again will not help.
    Refused(String),
    /// It may have been done.
    Unknown(String),
}
