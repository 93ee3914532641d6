//! One object of any kind, and the kinds that are too small for a file of their own.

use std::sync::Arc;

use super::{
    AttachLimits, Claim, DeviceClass, DeviceRequests, Job, Labels, Millis, Node, Owner, Pod, Quota,
    ResourceClaim, ResourceSlice, Selector, StorageClass, TemplateRequests, Text, Volume,
    VolumeAttachment,
};

/// The model of one object. Its key is held by the table that holds it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Object {
    Node(Arc<Node>),
    Namespace(Arc<Namespace>),
    Pod(Arc<Pod>),
    DisruptionBudget(Arc<DisruptionBudget>),
    PriorityClass(i32),
    Claim(Arc<Claim>),
    Volume(Arc<Volume>),
    Service(Arc<Selector>),
    Controller(Arc<Controller>),
    Deployment(Arc<Deployment>),
    StorageClass(Arc<StorageClass>),
    AttachLimits(Arc<AttachLimits>),
    VolumeAttachment(Arc<VolumeAttachment>),
    ResourceClaim(Arc<ResourceClaim>),
    ResourceClaimTemplate(Arc<DeviceRequests>),
    ResourceSlice(Arc<ResourceSlice>),
    DeviceClass(Arc<DeviceClass>),
    Quota(Arc<Quota>),
    Job(Arc<Job>),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Namespace {
    pub labels: Arc<Labels>,
    /// Its evict annotation asks for all of its pods to be kept.
    pub opts_out: bool,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DisruptionBudget {
    pub name: Text,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub allowed: i32,
    pub healthy: i32,
    pub desired_healthy: i32,
    /// How many pods it covers, by its status.
    pub expected: i32,
    /// `None` if its spec sets no limit, or one that cannot be read.
    pub rule: Option<BudgetRule>,
    /// `maxUnavailable: 0` or `minAvailable: 100%`, which owners write to mean "never".
    pub forbids_all: bool,
    /// Its status is behind its spec.
    pub lagging: bool,
    pub always_allow_unhealthy: bool,
}

impl DisruptionBudget {
    /// Whether it would allow no eviction even with all of its pods healthy, as `minAvailable: 1`
    /// does for a sole replica.
    pub fn never_allows(&self) -> bool {
        let needs_every_pod = self.expected > 0 && self.desired_healthy >= self.expected;
        self.allowed <= 0 && !self.lagging && (self.forbids_all || needs_every_pod)
    }
}

/// The limit in a PodDisruptionBudget's spec.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BudgetRule {
    MinAvailable(i32),
    MinAvailablePercent(u8),
    MaxUnavailable(i32),
    MaxUnavailablePercent(u8),
}

impl BudgetRule {
    /// How many of so many pods must stay healthy. The disruption controller rounds both
    /// percentages up.
    pub fn desired_healthy(self, expected: i32) -> i32 {
        let share = |percent: u8| expected.saturating_mul(percent.into()).saturating_add(99) / 100;
        let desired = match self {
            Self::MinAvailable(pods) => pods,
            Self::MinAvailablePercent(percent) => share(percent),
            Self::MaxUnavailable(pods) => expected.saturating_sub(pods),
            Self::MaxUnavailablePercent(percent) => expected.saturating_sub(share(percent)),
        };
        desired.max(0)
    }
}

/// A ReplicaSet, StatefulSet or ReplicationController.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Controller {
    pub uid: Text,
    pub selector: Selector,
    pub replicas: i32,
    /// What its pod template requests. `None` at zero replicas, as for old revisions.
    pub requests: Option<Arc<TemplateRequests>>,
    /// The one that its pod template names.
    pub priority_class: Option<Text>,
    /// The Deployment that controls a ReplicaSet.
    pub deployment: Option<Owner>,
    pub terminating: bool,
    /// Its `ReplicaFailure` condition is true, as under a full ResourceQuota.
    pub cannot_create: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Deployment {
    pub uid: Text,
    pub replicas: i32,
    /// Its strategy allows a pod more than `replicas`: it is not `Recreate` or `maxSurge: 0`.
    pub may_surge: bool,
    /// How long a new pod must be Ready before it counts as available.
    pub min_ready: Millis,
    /// Some of its pods are of an older revision.
    pub rolling: bool,
    /// Its status is behind its spec.
    pub lagging: bool,
    pub terminating: bool,
}

/// What a node or a pod uses, by the metrics API.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reading {
    pub cpu: i64,
    pub memory: i64,
    pub taken: Millis,
}

impl Reading {
    /// An older reading counts as missing.
    pub const SHELF_LIFE: std::time::Duration = std::time::Duration::from_secs(300);
}
