//! Does to a stored cluster what the controllers and the scheduler do after an eviction.

use std::sync::Arc;

use crate::cluster::{Kind, Millis, Object, PackedTime, Phase, Pod, Store, Text, fingerprint};

/// Removes the pod. If its owner would replace it, adds a copy named with a `'` that runs on
/// `lands_on`, or is Pending if that is `None`.
pub(super) fn replace(store: &mut Store, pod: Pod, lands_on: Option<&str>, now: Millis) {
    let pods = store.tables.entry(Kind::Pod).or_default();
    let namespace = pod.template.namespace.clone();
    pods.remove(&(namespace.clone(), pod.name.clone()));

    // A DaemonSet makes no pod for a node that no longer suits it.
    let is_unwanted_daemon = pod.is_owned_by("DaemonSet") && lands_on.is_none();
    if !pod.is_live() || pod.owners().is_empty() || is_unwanted_daemon {
        return;
    }
    let name: Text = replacement_name(&pod.name).into();
    let replacement = Pod {
        name: name.clone(),
        uid: format!("{:x}", fingerprint(&format!("{}/{pod}", pod.uid))).into(),
        phase: if lands_on.is_some() {
            Phase::Running
        } else {
            Phase::Pending
        },
        ready: lands_on.is_some(),
        node_name: lands_on.map(Text::from),
        created: Some(now),
        started: PackedTime::new(Some(now)),
        reason: None,
        conditions: [].into(),
        containers: [].into(),
        ..pod
    };
    pods.insert((namespace, name), Object::Pod(Arc::new(replacement)));
}

pub(super) fn replacement_name(name: &str) -> String {
    format!("{name}'")
}
