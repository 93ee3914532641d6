//! The pods that are running, by workload.

use std::collections::BTreeMap;

use crate::cluster::{PodRef, Snapshot};

#[derive(Clone)]
pub(super) struct Workload<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// Bound to a node, and neither finished nor on their way out. Never empty.
    pub pods: Vec<PodRef<'a>>,
    /// Its only Ready pod, if it has just one.
    pub last_ready: Option<PodRef<'a>>,
    /// One of its pods that wait for a node, and for no preemption.
    pub pending: Option<PodRef<'a>>,
    /// How many pods it is meant to have. During a rollout it has more.
    pub replicas: usize,
    /// It has pods of several revisions.
    pub is_rolling: bool,
}

/// Makes each workload as it is asked for, since there can be one for each pod of the cluster.
pub(super) struct Workloads<'a> {
    snapshot: &'a Snapshot,
    /// Those of a workload are next to each other.
    pods: Vec<PodRef<'a>>,
}

fn sort_key<'a>(pod: &PodRef<'a>) -> (&'a str, &'a str, &'a str) {
    let (namespace, kind, name) = pod.get().workload();
    (namespace, name, kind)
}

impl<'a> Workloads<'a> {
    /// Static pods are left out: nothing in the cluster decides about them.
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut pods = Vec::from_iter(snapshot.pods());
        pods.retain(|pod| {
            pod.is_live() && !pod.is_terminating() && !pod.is_released() && !pod.is_static()
        });
        pods.sort_by_key(sort_key);
        Self { snapshot, pods }
    }

    /// By namespace and name.
    pub fn iter(&self) -> impl Iterator<Item = Workload<'a>> {
        let by_workload = self.pods.chunk_by(|a, b| sort_key(a) == sort_key(b));
        by_workload.filter_map(|pods| Workload::new(self.snapshot, pods.to_vec()))
    }
}

impl<'a> Workload<'a> {
    /// `None` if none of the pods has a node.
    fn new(snapshot: &'a Snapshot, mut pods: Vec<PodRef<'a>>) -> Option<Self> {
        let (namespace, name, kind) = sort_key(pods.first()?);
        let mut pods_by_revision = BTreeMap::<_, usize>::new();
        for pod in &pods {
            let owner = pod.get().controller().map(|owner| owner.name());
            *pods_by_revision.entry(owner).or_default() += 1;
        }
        let deployment = snapshot.deployment(namespace, name);
        let counted = pods_by_revision.values().max().copied();
        let wanted = match (kind, deployment, snapshot.controller_of(&pods[0])) {
            ("Deployment", Some(deployment), _) => usize::try_from(deployment.replicas).ok(),
            // It makes no pod while an earlier one is unready or terminating.
            ("StatefulSet", _, Some(set)) => usize::try_from(set.replicas).ok().max(counted),
            _ => counted,
        };
        let is_waiting = |pod: &PodRef<'a>| pod.awaits_a_node() && pod.nominated.is_none();
        let pending = pods.iter().copied().find(is_waiting);
        let mut ready = pods.iter().copied().filter(|pod| pod.ready);
        let last_ready = ready.next().filter(|_| ready.next().is_none());
        pods.retain(|pod| pod.node().is_some());
        if pods.is_empty() {
            return None;
        }
        Some(Self {
            namespace,
            name,
            pods,
            last_ready,
            pending,
            replicas: wanted.unwrap_or(0),
            is_rolling: pods_by_revision.len() > 1,
        })
    }

    pub fn subject(&self) -> (&'a str, &'a str) {
        (self.namespace, self.name)
    }

    /// Whether the scheduler chose its pods' nodes, and they are meant to go on running.
    pub fn is_service(&self) -> bool {
        let pod = self.pods[0];
        !pod.is_owned_by("DaemonSet") && !pod.runs_once()
    }

    /// The same, and an owner replaces them.
    pub fn is_replicated(&self) -> bool {
        self.is_service() && self.pods[0].gets_replacement()
    }
}
