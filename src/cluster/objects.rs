//! One object of any kind, and the kinds that are too small for a file of their own.

use std::sync::Arc;

use super::{
    Claim, DeviceClass, DeviceRequests, Job, Labels, Millis, Node, NodePool, Owner, Pod, Quota,
    ResourceClaim, ResourceSlice, Selector, StorageClass, TemplateRequests, Text, Volume,
    VolumeAttachment, budget::DisruptionBudget, storage::CsiDriver, store::Key,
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
    CsiDrivers(Arc<[CsiDriver]>),
    VolumeAttachment(Arc<VolumeAttachment>),
    ResourceClaim(Arc<ResourceClaim>),
    ResourceClaimTemplate(Arc<DeviceRequests>),
    ResourceSlice(Arc<ResourceSlice>),
    DeviceClass(Arc<DeviceClass>),
    Quota(Arc<Quota>),
    Job(Arc<Job>),
    /// Of a NetworkPolicy.
    HashSelectors(Arc<[HashSelector]>),
    /// Of a mutating or a validating configuration.
    Webhooks(Arc<[PodWebhook]>),
    /// Of a NodeClaim: its node, if Karpenter wants to replace that.
    DriftedNode(Option<Text>),
    NodePool(Arc<NodePool>),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Namespace {
    pub labels: Arc<Labels>,
    /// Its evict annotation asks for all of its pods to be kept.
    pub opts_out: bool,
    /// Its annotation `reseat/window`.
    pub window: Option<Text>,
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
    /// A StatefulSet makes its pods in parallel, and not each after the one before is Ready.
    pub is_parallel: bool,
    /// The number of a StatefulSet's first pod.
    pub first_ordinal: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Deployment {
    pub uid: Text,
    pub replicas: i32,
    /// Its strategy allows a pod more than `replicas`: it is not `Recreate` or `maxSurge: 0`.
    pub may_surge: bool,
    /// Its `maxUnavailable` lets a rollout stop all of its pods first.
    pub may_all_be_down: bool,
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

/// A NetworkPolicy's selector of pods that names `pod-template-hash`, which a surge removes.
#[derive(Debug, PartialEq)]
pub(crate) struct HashSelector {
    /// `None` if the pods may be in any namespace.
    pub namespace: Option<Text>,
    pub selector: Selector,
}

/// An admission webhook that runs in the cluster, sees new pods, and refuses them while it is down.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PodWebhook {
    pub service: Key,
    pub namespaces: Selector,
    pub pods: Selector,
}
