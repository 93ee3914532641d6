use std::{fmt, num::NonZero, sync::Arc};

use super::{
    Labels, Millis, Owner, Template, Text, annotation,
    marks::{PodMark, TEMPLATE_HASH, UnreadableMark},
};

/// What decisions read of a pod. It displays as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub(crate) name: Text,
    pub(crate) uid: Box<str>,
    /// The `resourceVersion`, as the precondition for marking the pod; 0 if it is not known.
    pub(crate) version: u64,
    pub(crate) node_name: Option<Text>,
    /// Where the scheduler is making room for a Pending pod.
    pub(crate) nominated: Option<Text>,
    pub(crate) labels: Arc<Labels>,
    pub(crate) annotations: Arc<Labels>,
    pub(crate) template: Arc<Template>,
    pub(crate) claims: Box<[Text]>,
    pub(crate) created: Option<Millis>,
    pub(crate) started: PackedTime,
    /// When a terminating pod's grace period ends.
    pub(crate) deletion: Option<Millis>,
    pub(crate) phase: Phase,
    pub(crate) ready: bool,
    pub(crate) reason: Option<Text>,
    pub(crate) conditions: Box<[Condition]>,
    /// Only those that have restarted or are not running.
    pub(crate) containers: Box<[ContainerState]>,
}

impl Pod {
    /// The pod's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The pod's namespace.
    pub fn namespace(&self) -> &str {
        &self.template.namespace
    }

    /// The pod's labels.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// The annotations that reseat itself reads, and those that some enabled strategy declares in
    /// its [`Reads`](crate::strategy::Reads). No others are kept.
    pub fn annotations(&self) -> &Labels {
        &self.annotations
    }

    /// The pod's owner references.
    pub fn owners(&self) -> &[Owner] {
        &self.template.owners
    }

    /// The images of its containers, sorted. Init containers are left out.
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.template.images.iter().map(|image| &**image)
    }

    /// The pod's priority, if it has one.
    pub fn priority(&self) -> Option<i32> {
        self.template.details.priority
    }

    /// What the pod takes of a resource as the scheduler counts it: millicores for `cpu`, else
    /// whole units.
    pub fn request(&self, resource: &str) -> i64 {
        self.template.held().requests.get(resource)
    }

    /// The pod's phase.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Whether the pod has neither succeeded nor failed.
    pub fn is_live(&self) -> bool {
        !matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Whether its Ready condition is true.
    pub fn is_ready(&self) -> bool {
        self.ready
    }

    /// Whether its deletion has begun.
    pub fn is_terminating(&self) -> bool {
        self.deletion.is_some()
    }

    /// The API server asks no budget before it evicts a pod that is not running.
    pub(crate) fn is_subject_to_budgets(&self) -> bool {
        self.is_live() && self.phase != Phase::Pending
    }

    pub(crate) fn has_annotation(&self, key: &str) -> bool {
        self.annotations.get(key).is_some()
    }

    /// A mirror or static pod, which the kubelet runs whatever the API server says.
    pub(crate) fn is_static(&self) -> bool {
        self.has_annotation(annotation::MIRROR)
            || self
                .annotations
                .get(annotation::SOURCE)
                .is_some_and(|source| source != "api")
    }

    /// A surge has taken it from its ReplicaSet.
    pub(crate) fn is_released(&self) -> bool {
        self.has_annotation(annotation::MOVE) && self.labels.get(TEMPLATE_HASH).is_none()
    }

    /// `None` if it has no mark.
    pub(crate) fn mark(&self) -> Option<Result<PodMark, UnreadableMark>> {
        self.annotations.get(annotation::MOVE).map(PodMark::parse)
    }

    /// Whether two versions of a pod differ in nothing that a decision reads.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        *self
            == Self {
                version: self.version,
                ..other.clone()
            }
    }

    /// The same, but its status may differ.
    pub(crate) fn has_spec_of(&self, other: &Self) -> bool {
        self.template == other.template
            && self.labels == other.labels
            && self.annotations == other.annotations
    }

    /// Its own evict annotation lifts the protections.
    pub(crate) fn asks_for_eviction(&self) -> bool {
        let value = self.annotations.get(annotation::EVICT);
        value.is_some_and(|value| !annotation::is_denial(value))
    }

    /// Whether some owner makes a new pod when this one is evicted.
    pub(crate) fn gets_replacement(&self) -> bool {
        !self.owners().is_empty() && !self.is_static()
    }

    /// The same, and the scheduler chooses the new pod's node. A DaemonSet's pod has only one.
    pub(crate) fn gets_scheduled_replacement(&self) -> bool {
        self.gets_replacement() && !self.is_owned_by("DaemonSet")
    }

    /// Whether the pod must leave before its node counts as empty.
    pub(crate) fn occupies_its_node(&self) -> bool {
        self.is_live()
            && !self.is_terminating()
            && !self.is_static()
            && !self.is_owned_by("DaemonSet")
    }

    /// By kind alone, in any API group, as upstream's rules go.
    pub(crate) fn is_owned_by(&self, kind: &str) -> bool {
        self.owner_of_kind(kind).is_some()
    }

    /// Whether Kubernetes' own controller of this kind manages the pod. OpenKruise's
    /// `StatefulSet`, for example, is another controller under the same kind.
    pub(crate) fn has_builtin_controller(&self, kind: &str) -> bool {
        self.owners()
            .iter()
            .any(|owner| owner.controller && *owner.kind == *kind && owner.is_builtin())
    }

    /// In any letter case. A Deployment counts as the owner of its ReplicaSets' pods, and a CronJob
    /// as that of its Jobs', which it names after the minute for which they were scheduled.
    pub(crate) fn has_owner_among(&self, kinds: &[String]) -> bool {
        let is_listed = |kind: &str| kinds.iter().any(|listed| listed.eq_ignore_ascii_case(kind));
        let is_scheduled = |job: &Owner| {
            let (_, minute) = job.name.rsplit_once('-').unwrap_or_default();
            minute.len() == 8 && minute.bytes().all(|digit| digit.is_ascii_digit())
        };
        self.owners().iter().any(|owner| is_listed(&owner.kind))
            || (is_listed("Deployment") && self.workload().1 == "Deployment")
            || (is_listed("CronJob") && self.owner_of_kind("Job").is_some_and(is_scheduled))
    }

    /// Whether it does a piece of work and ends, as a Job's pod, a CI runner or a workflow's step
    /// does. An eviction loses that work.
    pub(crate) fn runs_once(&self) -> bool {
        // These never restart either, but serve until their operator replaces them.
        let is_service = self.is_owned_by("VirtualMachineInstance")
            || self.labels.get("longhorn.io/component").is_some();
        let is_run_by_owner = self.template.details.can_finish && self.gets_replacement();
        self.is_owned_by("Job") || (is_run_by_owner && !is_service)
    }

    /// Whether its workload is down without it. A Ray cluster's pods may never restart, and serve too.
    pub(crate) fn is_service(&self) -> bool {
        !self.runs_once() || self.is_owned_by("RayCluster")
    }

    /// KubeVirt answers its eviction with a live migration, so nothing goes down.
    pub(crate) fn can_migrate(&self) -> bool {
        self.has_annotation(annotation::REQUEST_EVICT_ONLY)
    }

    /// Its group in a LeaderWorkerSet. If any pod of a group goes, all of them restart.
    pub(crate) fn restart_group(&self) -> Option<&str> {
        self.labels.get("leaderworkerset.sigs.k8s.io/group-index")
    }

    /// The number that ends the name of a StatefulSet's pod.
    pub(crate) fn ordinal(&self) -> Option<i32> {
        let (_, number) = self.name.rsplit_once('-')?;
        number.parse().ok()
    }

    /// When a finished pod ended: the last time that it shows, or else when it was created.
    pub(crate) fn ended(&self) -> Option<Millis> {
        let of_containers = self.containers.iter().map(|container| container.ended);
        let of_conditions = self.conditions.iter().map(|condition| condition.changed);
        let times = of_containers.chain(of_conditions).chain([self.started]);
        times.filter_map(PackedTime::get).chain(self.created).max()
    }

    /// The owner that is marked as the controller, or else the first. For a released pod it is the
    /// ReplicaSet that it came from, though its Deployment holds it meanwhile.
    pub(crate) fn controller(&self) -> Option<&Owner> {
        let owners = self.owners();
        if owners.len() > 1 && self.is_released() {
            return self.owner_of_kind("ReplicaSet").or(owners.first());
        }
        owners
            .iter()
            .find(|owner| owner.controller)
            .or(owners.first())
    }

    pub(crate) fn owner_of_kind(&self, kind: &str) -> Option<&Owner> {
        self.owners().iter().find(|owner| *owner.kind == *kind)
    }

    /// Whether the scheduler has tried this pod and found no node.
    pub(crate) fn is_unschedulable(&self) -> bool {
        self.node_name.is_none()
            && self
                .conditions
                .iter()
                .any(|c| &*c.kind == "PodScheduled" && &*c.reason == "Unschedulable")
    }

    /// Its kubelet has turned it away, and `reason` says why. No container of it has ever run.
    pub(crate) fn is_refused_by_kubelet(&self) -> bool {
        let has_run = self
            .containers
            .iter()
            .any(|container| container.ended.get().is_some());
        self.phase == Phase::Failed && self.reason.is_some() && !has_run
    }

    /// Why a container of it is not running, such as `ImagePullBackOff`.
    pub(crate) fn waits_for(&self) -> Option<&str> {
        let mut waiting = self
            .containers
            .iter()
            .filter(|container| container.exit_code.is_none());
        waiting.find_map(|container| container.reason.as_deref())
    }

    /// When the scheduler first refused it or, if that is not known, when it was created.
    pub(crate) fn unschedulable_since(&self) -> Option<Millis> {
        let mut conditions = self.conditions.iter();
        let scheduled = conditions.find(|condition| &*condition.kind == "PodScheduled");
        scheduled
            .and_then(|condition| condition.changed.get())
            .or(self.created)
    }

    /// Whether it is in the scheduler's queue.
    pub(crate) fn awaits_a_node(&self) -> bool {
        self.node_name.is_none() && self.is_live() && !self.is_terminating() && !self.template.gated
    }

    /// Namespace, kind and name of what a person would call the pod's workload. The ReplicaSets
    /// of a Deployment are one workload, and so are the StatefulSets of a LeaderWorkerSet. A Ray
    /// cluster's head is a workload of its own, since no worker can stand in for it.
    pub(crate) fn workload(&self) -> (&str, &str, &str) {
        let Some(owner) = self.controller() else {
            return (self.namespace(), "Pod", &self.name);
        };
        if *owner.kind == *"StatefulSet"
            && let Some(name) = self.labels.get("leaderworkerset.sigs.k8s.io/name")
        {
            return (self.namespace(), "LeaderWorkerSet", name);
        }
        if *owner.kind == *"RayCluster" && self.labels.get("ray.io/node-type") == Some("head") {
            return (self.namespace(), "RayHead", &owner.name);
        }
        // A Deployment names its ReplicaSets `<deployment>-<pod-template-hash>`. A released pod has
        // lost that label.
        let hash = if self.is_released() {
            owner.name.rsplit('-').next()
        } else {
            self.labels.get(TEMPLATE_HASH)
        };
        if &*owner.kind == "ReplicaSet"
            && let Some(hash) = hash
            && let Some(prefix) = owner.name.strip_suffix(hash)
            && let Some(deployment) = prefix.strip_suffix('-')
        {
            return (self.namespace(), "Deployment", deployment);
        }
        (self.namespace(), &owner.kind, &owner.name)
    }

    /// The states of the containers, and of the init containers if asked.
    pub(crate) fn states(&self, init: bool) -> impl Iterator<Item = &ContainerState> {
        self.containers
            .iter()
            .filter(move |c| c.kind == ContainerKind::Main || init && c.kind == ContainerKind::Init)
    }

    /// Sorts the pods that matter least first.
    pub(crate) fn importance(&self) -> impl Ord + use<> {
        (
            self.template.details.priority,
            self.template.qos,
            self.has_annotation(annotation::PREFER_NO_EVICTION),
        )
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace(), self.name)
    }
}

/// A pod's `status.phase`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Not all containers have started.
    Pending,
    /// Some container is running.
    Running,
    /// All containers have ended well.
    Succeeded,
    /// All containers have ended, and one failed.
    Failed,
    /// The node has not said.
    Unknown,
}

impl Phase {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::Running => "Running",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
            Self::Unknown => "Unknown",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Condition {
    pub state: Arc<ConditionState>,
    pub changed: PackedTime,
}

/// A condition without its time. Most pods have the same few, such as `Ready=True`, and share them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ConditionState {
    pub kind: Text,
    pub status: Text,
    pub reason: Text,
}

impl std::ops::Deref for Condition {
    type Target = ConditionState;

    fn deref(&self) -> &ConditionState {
        &self.state
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ContainerKind {
    Main,
    Init,
    Ephemeral,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ContainerState {
    pub kind: ContainerKind,
    pub restarts: i32,
    /// Why it waits or, if there is an exit code, why it ended.
    pub reason: Option<Text>,
    pub exit_code: Option<i32>,
    pub ended: PackedTime,
}

/// An optional time in 8 bytes instead of 16, which saves 80 bytes for each pod. The epoch itself
/// reads as no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PackedTime(Option<NonZero<Millis>>);

impl PackedTime {
    pub fn new(time: Option<Millis>) -> Self {
        Self(time.and_then(NonZero::new))
    }

    pub fn get(self) -> Option<Millis> {
        self.0.map(NonZero::get)
    }
}
