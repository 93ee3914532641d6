//! The kinds that reseat reads, and their names in the API.

/// A kind of object that can be listed and watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Node,
    Namespace,
    Pod,
    PodDisruptionBudget,
    PriorityClass,
    PersistentVolumeClaim,
    PersistentVolume,
    Service,
    ReplicaSet,
    StatefulSet,
    ReplicationController,
    Deployment,
    StorageClass,
    CsiNode,
    VolumeAttachment,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
    DeviceClass,
    ResourceQuota,
    Job,
    NetworkPolicy,
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
    NodeClaim,
    NodePool,
}

impl Kind {
    pub const ALL: [Self; 26] = [
        Self::Node,
        Self::Namespace,
        Self::Pod,
        Self::PodDisruptionBudget,
        Self::PriorityClass,
        Self::PersistentVolumeClaim,
        Self::PersistentVolume,
        Self::Service,
        Self::ReplicaSet,
        Self::StatefulSet,
        Self::ReplicationController,
        Self::Deployment,
        Self::StorageClass,
        Self::CsiNode,
        Self::VolumeAttachment,
        Self::ResourceClaim,
        Self::ResourceClaimTemplate,
        Self::ResourceSlice,
        Self::DeviceClass,
        Self::ResourceQuota,
        Self::Job,
        Self::NetworkPolicy,
        Self::MutatingWebhookConfiguration,
        Self::ValidatingWebhookConfiguration,
        Self::NodeClaim,
        Self::NodePool,
    ];

    /// Custom resources, which only a cluster with Karpenter serves.
    pub const KARPENTER: [Self; 2] = [Self::NodeClaim, Self::NodePool];

    pub const WEBHOOKS: [Self; 2] = [
        Self::MutatingWebhookConfiguration,
        Self::ValidatingWebhookConfiguration,
    ];

    /// Those of dynamic resource allocation, which a cluster serves only from Kubernetes 1.34.
    pub const DEVICES: [Self; 4] = [
        Self::ResourceClaim,
        Self::ResourceClaimTemplate,
        Self::ResourceSlice,
        Self::DeviceClass,
    ];

    pub const CONTROLLERS: [Self; 3] = [
        Self::ReplicaSet,
        Self::StatefulSet,
        Self::ReplicationController,
    ];

    /// The kind, its `apiVersion`, and its resource in URLs and RBAC rules.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Node => ["Node", "v1", "nodes"],
            Self::Namespace => ["Namespace", "v1", "namespaces"],
            Self::Pod => ["Pod", "v1", "pods"],
            Self::PodDisruptionBudget => {
                ["PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"]
            }
            Self::PriorityClass => ["PriorityClass", "scheduling.k8s.io/v1", "priorityclasses"],
            Self::PersistentVolumeClaim => {
                ["PersistentVolumeClaim", "v1", "persistentvolumeclaims"]
            }
            Self::PersistentVolume => ["PersistentVolume", "v1", "persistentvolumes"],
            Self::Service => ["Service", "v1", "services"],
            Self::ReplicaSet => ["ReplicaSet", "apps/v1", "replicasets"],
            Self::Deployment => ["Deployment", "apps/v1", "deployments"],
            Self::StorageClass => ["StorageClass", "storage.k8s.io/v1", "storageclasses"],
            Self::CsiNode => ["CSINode", "storage.k8s.io/v1", "csinodes"],
            Self::VolumeAttachment => {
                ["VolumeAttachment", "storage.k8s.io/v1", "volumeattachments"]
            }
            Self::ResourceClaim => ["ResourceClaim", "resource.k8s.io/v1", "resourceclaims"],
            Self::ResourceClaimTemplate => [
                "ResourceClaimTemplate",
                "resource.k8s.io/v1",
                "resourceclaimtemplates",
            ],
            Self::ResourceSlice => ["ResourceSlice", "resource.k8s.io/v1", "resourceslices"],
            Self::DeviceClass => ["DeviceClass", "resource.k8s.io/v1", "deviceclasses"],
            Self::ResourceQuota => ["ResourceQuota", "v1", "resourcequotas"],
            Self::Job => ["Job", "batch/v1", "jobs"],
            Self::NetworkPolicy => ["NetworkPolicy", "networking.k8s.io/v1", "networkpolicies"],
            Self::MutatingWebhookConfiguration => [
                "MutatingWebhookConfiguration",
                "admissionregistration.k8s.io/v1",
                "mutatingwebhookconfigurations",
            ],
            Self::ValidatingWebhookConfiguration => [
                "ValidatingWebhookConfiguration",
                "admissionregistration.k8s.io/v1",
                "validatingwebhookconfigurations",
            ],
            Self::NodeClaim => ["NodeClaim", "karpenter.sh/v1", "nodeclaims"],
            Self::NodePool => ["NodePool", "karpenter.sh/v1", "nodepools"],
            Self::StatefulSet => ["StatefulSet", "apps/v1", "statefulsets"],
            Self::ReplicationController => {
                ["ReplicationController", "v1", "replicationcontrollers"]
            }
        }
    }

    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    pub fn api_version(self) -> &'static str {
        self.names()[1]
    }

    pub fn resource(self) -> &'static str {
        self.names()[2]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}
