//! A stored cluster, changed as its controllers would change it.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use crate::cluster::{
    Effect, Key, Kind, Millis, Node, NodeRef, Object, PackedTime, Phase, Pod, PodRef, Snapshot,
    Store, Taint, Text, fingerprint,
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct WorkloadName {
    pub namespace: String,
    pub workload: String,
    pub kind: String,
}

impl WorkloadName {
    pub(in crate::analysis) fn named((namespace, kind, name): (&str, &str, &str)) -> Self {
        Self {
            namespace: namespace.into(),
            workload: name.into(),
            kind: kind.into(),
        }
    }

    /// `namespace/name`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.namespace, self.workload)
    }
}

/// A new pod, or one that was Pending, and its node.
#[derive(Serialize)]
pub(crate) struct Placed {
    #[serde(flatten)]
    pub workload: WorkloadName,
    /// The node of the pod that it replaces.
    pub from: Option<String>,
    pub node: String,
}

/// Why a pod that the cluster did not have is in the scheduler's queue.
pub(in crate::analysis) enum Origin {
    /// It replaces a pod of this node.
    Replaces(Option<Text>),
    ScaledUp,
}

pub(in crate::analysis) struct Scenario<'s> {
    pub store: &'s mut Store,
    pub now: Millis,
    pub placed: Vec<Placed>,
    /// The pods that have gone with no owner to replace them, as `namespace/name`.
    pub gone: Vec<String>,
    /// For each replacement, the first pod of its line: `web-1` for `web-1''`.
    pub originals: HashMap<Key, Key>,
    origins: HashMap<Key, Origin>,
}

pub(in crate::analysis) fn replacement_name(name: &str) -> String {
    format!("{name}'")
}

fn key_of(pod: &Pod) -> Key {
    (pod.template.namespace.clone(), pod.name.clone())
}

/// The number that ends the name of a StatefulSet's pod.
pub(in crate::analysis) fn ordinal(pod: &Pod) -> Option<usize> {
    let (_, number) = pod.name.trim_end_matches('\'').rsplit_once('-')?;
    number.parse().ok()
}

impl<'s> Scenario<'s> {
    pub fn new(store: &'s mut Store, now: Millis) -> Self {
        Self {
            store,
            now,
            placed: Vec::new(),
            gone: Vec::new(),
            originals: HashMap::default(),
            origins: HashMap::default(),
        }
    }

    pub fn origin(&self, pod: &Pod) -> Option<&Origin> {
        self.origins.get(&key_of(pod))
    }

    /// The node stops answering and its pods go. It stays in the store until [`Self::remove_node`],
    /// as it does in a cluster until someone deletes it.
    pub fn fail(&mut self, snapshot: &Snapshot, node: NodeRef<'_>) {
        let mut failed = with_taint(&node, "node.kubernetes.io/unreachable");
        failed.ready = false;
        self.put_node(failed);
        for pod in snapshot.pods_on(node) {
            self.displace(snapshot, pod);
        }
    }

    pub fn cordon(&mut self, node: &Node) {
        let mut cordoned = with_taint(node, "node.kubernetes.io/unschedulable");
        cordoned.cordoned = true;
        self.put_node(cordoned);
    }

    pub fn remove_node(&mut self, name: &str) {
        let nodes = self.store.tables.entry(Kind::Node).or_default();
        nodes.remove(&("".into(), name.into()));
    }

    fn put_node(&mut self, node: Node) {
        let nodes = self.store.tables.entry(Kind::Node).or_default();
        nodes.insert(("".into(), node.name.clone()), Object::Node(Arc::new(node)));
    }

    /// Removes a pod. Returns its Pending replacement, if its owner makes one.
    pub fn displace(&mut self, snapshot: &Snapshot, pod: PodRef<'_>) -> Option<Pod> {
        self.remove_pod(&pod);
        if !is_still_wanted(snapshot, pod) {
            return None;
        }
        if !pod.gets_scheduled_replacement() {
            if pod.occupies_its_node() {
                self.gone.push(pod.to_string());
            }
            return None;
        }
        let replacement = self.pending_copy(snapshot, pod, replacement_name(&pod.name));
        let origin = Origin::Replaces(pod.node_name.clone());
        let replacement = self.create(replacement, origin);
        let originals = &mut self.originals;
        let original = originals.remove(&key_of(&pod));
        originals.insert(
            key_of(&replacement),
            original.unwrap_or_else(|| key_of(&pod)),
        );
        Some(replacement)
    }

    /// A new pod from the same template, not yet in the store.
    pub fn pending_copy(&self, snapshot: &Snapshot, pod: PodRef<'_>, name: String) -> Pod {
        Pod {
            uid: format!("{:x}", fingerprint(&format!("{}/{name}", pod.uid))).into(),
            name: name.into(),
            template: Arc::clone(snapshot.replacement(pod)),
            node_name: None,
            nominated: None,
            created: Some(self.now),
            started: PackedTime::new(None),
            deletion: None,
            phase: Phase::Pending,
            ready: false,
            reason: None,
            conditions: [].into(),
            containers: [].into(),
            ..pod.get().clone()
        }
    }

    /// Returns the pod as it is stored.
    pub fn create(&mut self, mut pod: Pod, origin: Origin) -> Pod {
        while self.store.get(Kind::Pod, &key_of(&pod)).is_some() {
            pod.name = replacement_name(&pod.name).into();
        }
        self.origins.insert(key_of(&pod), origin);
        self.put_pod(pod.clone());
        pod
    }

    /// A Pending pod starts on a node.
    pub fn bind(&mut self, pod: &Pod, node: &str) {
        let from = match self.origin(pod) {
            Some(Origin::Replaces(from)) => from.as_deref().map(String::from),
            Some(Origin::ScaledUp) | None => None,
        };
        self.placed.push(Placed {
            workload: WorkloadName::named(pod.workload()),
            from,
            node: node.into(),
        });
        self.put_pod(Pod {
            node_name: Some(node.into()),
            nominated: None,
            started: PackedTime::new(Some(self.now)),
            phase: Phase::Running,
            ready: true,
            conditions: [].into(),
            ..pod.clone()
        });
    }

    pub fn remove_pod(&mut self, pod: &Pod) {
        let pods = self.store.tables.entry(Kind::Pod).or_default();
        pods.remove(&key_of(pod));
    }

    fn put_pod(&mut self, pod: Pod) {
        let pods = self.store.tables.entry(Kind::Pod).or_default();
        pods.insert(key_of(&pod), Object::Pod(Arc::new(pod)));
    }
}

fn with_taint(node: &Node, key: &str) -> Node {
    let mut taints = node.taints.to_vec();
    taints.push(Taint {
        key: key.into(),
        value: "".into(),
        effect: Effect::NoSchedule,
    });
    Node {
        taints: taints.into(),
        ..node.clone()
    }
}

/// A ReplicaSet has already replaced a pod that is terminating or surged. A StatefulSet waits until
/// the pod has gone, and then replaces it unless it is scaling down.
pub(in crate::analysis) fn is_still_wanted(snapshot: &Snapshot, pod: PodRef<'_>) -> bool {
    if !pod.is_live() || pod.is_released() {
        return false;
    }
    if !pod.is_terminating() {
        return true;
    }
    let is_surplus = snapshot.controller_of(&pod).is_some_and(|controller| {
        ordinal(&pod).is_some_and(|ordinal| ordinal as i64 >= i64::from(controller.replicas))
    });
    pod.is_owned_by("StatefulSet") && !is_surplus
}
