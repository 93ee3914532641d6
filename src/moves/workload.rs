//! What the watches show of the workload of a pod that is moving.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::cluster::{
    Controller, Deployment, Effect, Kind, Millis, Node, Object, Pod, Store, Taint, Text,
    marks::{Baseline, PodChange, ReplicaSetRef},
};

type WorkloadName<'p> = (&'p str, &'p str, &'p str);

/// The pods of some workloads, found in one pass over their namespaces.
pub(super) struct PodsByWorkload<'s>(HashMap<WorkloadName<'s>, Vec<&'s Arc<Pod>>>);

impl<'s> PodsByWorkload<'s> {
    pub fn of(examples: &'s [Arc<Pod>], store: &'s Store) -> Self {
        let mut pods: HashMap<_, Vec<_>> = examples
            .iter()
            .map(|pod| (pod.workload(), Vec::new()))
            .collect();
        let namespaces: HashSet<_> = examples.iter().map(|pod| &pod.template.namespace).collect();
        for namespace in namespaces {
            for pod in store.pods_in(namespace) {
                if let Some(members) = pods.get_mut(&pod.workload()) {
                    members.push(pod);
                }
            }
        }
        Self(pods)
    }

    pub fn beside(&self, pod: &'s Pod) -> &[&'s Arc<Pod>] {
        self.0.get(&pod.workload()).map_or(&[], Vec::as_slice)
    }
}

/// One move's view of its workload.
pub(super) struct WorkloadView<'v> {
    pub store: &'v Store,
    pub pods: &'v [&'v Arc<Pod>],
    /// The UIDs of the pods that other moves take for their replacements.
    pub claimed: HashSet<Box<str>>,
    /// The UIDs of the pods that other moves have evicted, or are about to.
    pub going: HashSet<Box<str>>,
}

impl<'v> WorkloadView<'v> {
    pub fn pod(&self, uid: &str) -> Option<&'v Arc<Pod>> {
        self.pods.iter().copied().find(|pod| *pod.uid == *uid)
    }

    /// The pods that have appeared since the baseline, and that no other move has claimed.
    fn new_pods(&self, before: &Baseline) -> impl Iterator<Item = &'v Arc<Pod>> {
        let is_new = move |pod: &Pod| {
            let created = pod.created.unwrap_or(0);
            created > before.newest
                || (created == before.newest
                    && before.newest_pods.iter().all(|uid| **uid != *pod.uid))
        };
        self.pods.iter().copied().filter(move |pod| {
            is_new(pod)
                && !pod.is_terminating()
                && !pod.is_released()
                && !self.claimed.contains(&pod.uid)
        })
    }

    /// The oldest of them. One that has failed has a successor.
    pub fn new_pod(&self, before: &Baseline) -> Option<&'v Arc<Pod>> {
        self.new_pods(before)
            .min_by_key(|pod| (!pod.is_live(), pod.created))
    }

    pub fn rejected_pod(&self, before: &Baseline) -> Option<&'v Arc<Pod>> {
        self.new_pods(before)
            .find(|pod| pod.is_refused_by_kubelet())
    }

    /// Whether a rollout of the pod's Deployment may stop all of its pods first.
    pub fn may_all_be_down(&self, pod: &Pod) -> bool {
        self.deployment(pod)
            .is_some_and(|deployment| deployment.may_all_be_down)
    }

    /// How many pods besides this one serve, and will go on doing so.
    pub fn ready_without(&self, uid: &str) -> i32 {
        let others = self
            .pods
            .iter()
            .filter(|pod| *pod.uid != *uid && !self.going.contains(&pod.uid));
        others
            .filter(|pod| is_serving(pod) && self.node_of(pod).is_some_and(|node| node.ready))
            .count() as i32
    }

    pub fn baseline(&self, pod: &Pod) -> Baseline {
        let created = |pod: &Pod| pod.created.unwrap_or(0);
        let newest = self.pods.iter().map(|pod| created(pod)).max().unwrap_or(0);
        let newest_pods = self.pods.iter().filter(|pod| created(pod) == newest);
        let replica_set = self.replica_set(pod);
        let replicas = replica_set.map_or(0, |set| set.replicas);
        let ready = self.ready_without(&pod.uid) + i32::from(is_serving(pod));
        Baseline {
            replicas,
            // Other surges may have added pods for the moment.
            ready: ready.min(replicas),
            min_ready_millis: self
                .deployment(pod)
                .map_or(0, |deployment| deployment.min_ready),
            newest,
            newest_pods: newest_pods.map(|pod| pod.uid.to_string()).collect(),
        }
    }

    pub fn replica_set(&self, pod: &Pod) -> Option<&'v Controller> {
        let owner = pod.controller()?;
        match self.store.get(Kind::ReplicaSet, &key(pod, &owner.name))? {
            Object::Controller(set) if set.uid == owner.uid => Some(set),
            _ => None,
        }
    }

    /// A Deployment makes a deleted ReplicaSet again, under the same name, if that is its revision.
    pub fn successor_of_replica_set(&self, released: &Pod) -> Option<ReplicaSetRef> {
        let PodChange::Released(release) = released.mark()?.ok()?.change else {
            return None;
        };
        let ReplicaSetRef { name, uid } = release.replica_set?;
        match self
            .store
            .get(Kind::ReplicaSet, &key(released, &name.as_str().into()))?
        {
            Object::Controller(set) if *set.uid != *uid => Some(ReplicaSetRef {
                name,
                uid: set.uid.to_string(),
            }),
            _ => None,
        }
    }

    fn deployment(&self, pod: &Pod) -> Option<&'v Deployment> {
        let owner = self.replica_set(pod)?.deployment.as_ref()?;
        match self.store.get(Kind::Deployment, &key(pod, &owner.name))? {
            Object::Deployment(deployment) if deployment.uid == owner.uid => Some(deployment),
            _ => None,
        }
    }

    /// Whether the workload was rolled out, scaled down or deleted. A released pod would outlive
    /// the first two. A run that only recovers may not watch these kinds, and then cannot tell.
    pub fn has_changed(&self, pod: &Pod, before: &Baseline) -> bool {
        let watches = |kind| self.store.tables.contains_key(&kind);
        let set_is_steady = self
            .replica_set(pod)
            .is_some_and(|set| !set.terminating && set.replicas >= before.replicas);
        let deployment_is_steady = self.deployment(pod).is_some_and(|deployment| {
            !deployment.terminating && !deployment.rolling && deployment.replicas >= before.replicas
        });
        watches(Kind::ReplicaSet)
            && (!set_is_steady || (watches(Kind::Deployment) && !deployment_is_steady))
    }

    /// Whether the pod's node is gone, down or being drained. Its Ready condition outlasts that.
    pub fn is_on_doomed_node(&self, pod: &Pod, despite_drain: bool) -> bool {
        let evicts = |taint: &Taint| {
            taint.effect == Effect::NoExecute && !taint.is_tolerated(&pod.template.tolerations)
        };
        let is_doomed = |node: &Node| {
            let is_lost = if despite_drain {
                !node.ready
            } else {
                node.is_losing_its_pods()
            };
            is_lost || node.taints.iter().any(evicts)
        };
        pod.node_name.is_some() && self.node_of(pod).is_none_or(is_doomed)
    }

    fn node_of(&self, pod: &Pod) -> Option<&'v Node> {
        match self
            .store
            .get(Kind::Node, &("".into(), pod.node_name.clone()?))?
        {
            Object::Node(node) => Some(node),
            _ => None,
        }
    }

    pub fn namespace_opts_out(&self, pod: &Pod) -> bool {
        let namespace = self.store.get(
            Kind::Namespace,
            &("".into(), pod.template.namespace.clone()),
        );
        matches!(namespace, Some(Object::Namespace(namespace)) if namespace.opts_out)
    }
}

fn key(pod: &Pod, name: &Text) -> (Text, Text) {
    (pod.template.namespace.clone(), name.clone())
}

fn is_serving(pod: &Pod) -> bool {
    pod.ready && !pod.is_terminating()
}

/// Ready, and for at least the Deployment's `minReadySeconds`.
pub(super) fn is_available(pod: &Pod, min_ready: Millis, now: Millis) -> bool {
    let condition = pod
        .conditions
        .iter()
        .find(|condition| *condition.kind == *"Ready");
    let since = condition.and_then(|condition| condition.changed.get());
    // The time has whole seconds, so the pod may have been Ready for up to a second less.
    let long_enough = min_ready == 0 || since.is_some_and(|since| now - since >= min_ready + 1000);
    is_serving(pod) && long_enough
}
