//! A new node like an existing one, as its node group would make it.

use std::{hash::Hash, sync::Arc};

use crate::cluster::{
    Kind, Labels, Millis, Node, NodeRef, Object, Pod, Snapshot, Store, Taint, Template, Text,
};

const HOSTNAME: &str = "kubernetes.io/hostname";

/// Whether a taint tells of a node's present state, such as a cordon, and not of its purpose.
pub(in crate::analysis) fn is_transient(taint: &Taint) -> bool {
    const PREFIXES: [&str; 5] = [
        "node.kubernetes.io/",
        "node.cloudprovider.kubernetes.io/",
        "ToBeDeletedByClusterAutoscaler",
        "DeletionCandidateOfClusterAutoscaler",
        "karpenter.sh/disrupted",
    ];
    PREFIXES.iter().any(|prefix| taint.key.starts_with(prefix))
}

/// CSI drivers for local disks repeat the node's name in a label of their own.
fn names_the_node(node: &Node, key: &str, value: &str) -> bool {
    key == HOSTNAME || (value == node.name() && key.ends_with("/node"))
}

/// Equal for nodes whose copies the scheduler cannot tell apart.
pub(in crate::analysis) fn shape_of(node: &Node) -> impl Eq + Hash {
    let labels = node.labels.iter();
    let labels: Vec<_> = labels
        .filter(|(key, value)| !names_the_node(node, key, value))
        .collect();
    let taints = node.taints.iter().filter(|taint| !is_transient(taint));
    let taints: Vec<_> = taints.map(Taint::to_string).collect();
    (labels, taints, &node.allocatable)
}

/// Adds a ready copy of a node of `snapshot`, with its DaemonSet and static pods. Returns its name.
pub(in crate::analysis) fn add_copy(
    store: &mut Store,
    snapshot: &Snapshot,
    original: NodeRef<'_>,
    number: usize,
    now: Millis,
) -> Text {
    let nodes = store.tables.entry(Kind::Node).or_default();
    let mut name: Text = format!("{}+{number}", original.name()).into();
    while nodes.contains_key(&("".into(), name.clone())) {
        name = format!("{name}'").into();
    }
    let node = copy(&original, name.clone(), now);
    nodes.insert(("".into(), name.clone()), Object::Node(Arc::new(node)));

    if let Some(csi_nodes) = store.tables.get_mut(&Kind::CsiNode)
        && let Some(limits) = csi_nodes.get(&("".into(), original.name.clone())).cloned()
    {
        csi_nodes.insert(("".into(), name.clone()), limits);
    }

    let pods = store.tables.entry(Kind::Pod).or_default();
    for pod in snapshot.pods_on(original) {
        if !pod.is_live() || pod.is_terminating() || pod.occupies_its_node() {
            continue;
        }
        let copy = Pod {
            name: format!("{}@{name}", pod.name).into(),
            uid: format!("{}@{name}", pod.uid).into(),
            node_name: Some(name.clone()),
            // A DaemonSet ties each pod to its node by name, which the copy would not meet.
            template: Arc::new(Template {
                node_rules: Arc::default(),
                ..Template::clone(&pod.template)
            }),
            ..pod.get().clone()
        };
        let key = (copy.template.namespace.clone(), copy.name.clone());
        pods.insert(key, Object::Pod(Arc::new(copy)));
    }
    name
}

fn copy(original: &Node, name: Text, now: Millis) -> Node {
    let mut labels = Vec::new();
    for (key, value) in original.labels.iter() {
        if names_the_node(original, key, value) {
            labels.push((key.into(), name.clone()));
        } else {
            labels.push((key.into(), value.into()));
        }
    }
    let taints = original.taints.iter().filter(|taint| !is_transient(taint));
    Node {
        name,
        labels: Labels::new(labels),
        annotations: Labels::default(),
        created: Some(now),
        taints: taints.cloned().collect(),
        own_taint: None,
        cordoned: false,
        ready: true,
        images: [].into(),
        ..original.clone()
    }
}
