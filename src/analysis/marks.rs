//! The marks of moves that a cluster holds: the data of `reseat cleanup`.

use crate::cluster::{
    Millis, Store,
    marks::{NodeState, PodChange},
};

/// A mark on a pod or a node.
pub(crate) struct FoundMark {
    /// `pod NAMESPACE/NAME` or `node NAME`.
    pub object: String,
    /// `None` if the mark does not say.
    pub manager: Option<String>,
    /// `None` if there is no mark that can be read.
    pub expires: Option<Millis>,
    /// What it records, or why it cannot be read.
    pub meaning: String,
    pub is_readable: bool,
}

impl FoundMark {
    fn readable(
        object: String,
        manager: Option<String>,
        expires: Option<Millis>,
        meaning: &str,
    ) -> Self {
        Self {
            object,
            manager,
            expires,
            meaning: meaning.into(),
            is_readable: true,
        }
    }

    fn unreadable(object: String, error: impl ToString) -> Self {
        Self {
            object,
            manager: None,
            expires: None,
            meaning: error.to_string(),
            is_readable: false,
        }
    }
}

/// With `only_manager`, the marks that name another manager are left out. So are those of
/// terminating pods, which go with them.
pub(crate) fn find_marks(store: &Store, only_manager: Option<&str>) -> Vec<FoundMark> {
    let mut found = Vec::new();
    for pod in store.pods().filter(|pod| !pod.is_terminating()) {
        let Some(mark) = pod.mark() else { continue };
        let object = format!("pod {pod}");
        found.push(match mark {
            Ok(mark) => {
                let meaning = match mark.change {
                    PodChange::Released(_) => "released from its ReplicaSet",
                    PodChange::Withdrawn { .. } => "withdrawn as a replacement",
                };
                FoundMark::readable(
                    object,
                    Some(mark.manager.clone()),
                    Some(mark.expires()),
                    meaning,
                )
            }
            Err(error) => FoundMark::unreadable(object, error),
        });
    }
    for node in store.nodes() {
        let object = format!("node {}", node.name());
        match node.mark() {
            Some(Ok(mark)) => {
                let meaning = match mark.change.state {
                    NodeState::Steering => "tainted to steer a replacement",
                    NodeState::Emptying => "tainted while it is emptied",
                    NodeState::Empty { .. } => "tainted to stay empty",
                    NodeState::Resting => "not to be emptied for now",
                };
                found.push(FoundMark::readable(
                    object,
                    Some(mark.manager.clone()),
                    Some(mark.expires()),
                    meaning,
                ));
            }
            Some(Err(error)) => found.push(FoundMark::unreadable(object, error)),
            None if node.own_taint.is_some() => {
                found.push(FoundMark::readable(
                    object,
                    None,
                    None,
                    "tainted, with no mark",
                ));
            }
            None => {}
        }
    }
    if let Some(wanted) = only_manager {
        found.retain(|mark| mark.manager.as_deref().is_none_or(|name| name == wanted));
    }
    found
}
