//! The fields of the Kubernetes API that decisions read, with their protobuf tags.
//!
//! `reseat snapshot` writes exactly these, so add nothing that could hold a secret.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use super::scalars::{IntOrString, Quantity, Time};
use super::scalars::{is_default, nullable};

pub(crate) type Pairs = BTreeMap<String, String>;
pub(crate) type Amounts = BTreeMap<String, Quantity>;
type DeviceAttributes = BTreeMap<String, DeviceAttribute>;
type DeviceCapacities = BTreeMap<String, DeviceCapacity>;

macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($(#[$($attribute:tt)*])* $field:ident: $kind:ident $(<$inner:ident>)?,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message, Deserialize, Serialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct $name {$(
            $(#[$($attribute)*])*
            #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
            pub $field: $kind $(<$inner>)?,
        )*}
    )*};
}

/// The source is nested in protobuf and inline in JSON.
#[derive(Clone, PartialEq, prost::Message, Deserialize, Serialize)]
pub(crate) struct Volume {
    #[prost(string, tag = 1)]
    #[serde(default)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    #[serde(flatten)]
    pub source: VolumeSource,
}

/// The same goes for the source of a PersistentVolume.
#[derive(Clone, PartialEq, prost::Message, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeSpec {
    #[prost(message, required, tag = 2)]
    #[serde(flatten)]
    pub source: PersistentSource,
    #[prost(message, required, tag = 9)]
    #[serde(deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub node_affinity: VolumeAffinity,
}

/// And for what a webhook's rule applies to.
#[derive(Clone, PartialEq, prost::Message, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct WebhookRule {
    #[prost(string, repeated, tag = 1)]
    #[serde(deserialize_with = "nullable")]
    pub operations: Vec<String>,
    #[prost(message, required, tag = 2)]
    #[serde(flatten)]
    pub targets: RuleTargets,
}

messages! {
    Empty {}
    Meta {
        #[prost(string, tag = 1)] name: String,
        #[prost(string, tag = 3)] namespace: String,
        #[prost(string, tag = 5)] uid: String,
        #[prost(string, tag = 6)] resource_version: String,
        #[prost(int64, tag = 7)] generation: i64,
        #[prost(message, optional, tag = 8)] creation_timestamp: Option<Time>,
        #[prost(message, optional, tag = 9)] deletion_timestamp: Option<Time>,
        #[prost(btree_map = "string, string", tag = 11)] labels: Pairs,
        #[prost(btree_map = "string, string", tag = 12)] annotations: Pairs,
        #[prost(message, repeated, tag = 13)] owner_references: Vec<OwnerReference>,
    }
    OwnerReference {
        #[prost(string, tag = 5)] api_version: String,
        #[prost(string, tag = 1)] kind: String,
        #[prost(string, tag = 3)] name: String,
        #[prost(string, tag = 4)] uid: String,
        #[prost(bool, tag = 6)] controller: bool,
    }
    LabelSelector {
        #[prost(btree_map = "string, string", tag = 1)] match_labels: Pairs,
        #[prost(message, repeated, tag = 2)] match_expressions: Vec<Expression>,
    }
    Expression {
        #[prost(string, tag = 1)] key: String,
        #[prost(string, tag = 2)] operator: String,
        #[prost(string, repeated, tag = 3)] values: Vec<String>,
    }
    Pod {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: PodSpec,
        #[prost(message, required, tag = 3)] status: PodStatus,
    }
    PodSpec {
        #[prost(message, repeated, tag = 1)] volumes: Vec<Volume>,
        #[prost(message, repeated, tag = 2)] containers: Vec<Container>,
        #[prost(string, tag = 3)] restart_policy: String,
        #[prost(int64, optional, tag = 4)] termination_grace_period_seconds: Option<i64>,
        #[prost(btree_map = "string, string", tag = 7)] node_selector: Pairs,
        #[prost(string, tag = 10)] node_name: String,
        #[prost(message, required, tag = 18)] affinity: Affinity,
        #[prost(string, tag = 19)] scheduler_name: String,
        #[prost(message, repeated, tag = 20)] init_containers: Vec<Container>,
        #[prost(message, repeated, tag = 22)] tolerations: Vec<Toleration>,
        #[prost(int32, optional, tag = 25)] priority: Option<i32>,
        #[prost(btree_map = "string, message", tag = 32)] overhead: Amounts,
        #[prost(message, repeated, tag = 33)] topology_spread_constraints: Vec<SpreadConstraint>,
        #[prost(message, required, tag = 36)] os: Named,
        #[prost(message, repeated, tag = 38)] scheduling_gates: Vec<Named>,
        #[prost(message, repeated, tag = 39)] resource_claims: Vec<PodResourceClaim>,
        #[prost(message, required, tag = 40)] resources: Requirements,
    }
    Named {
        #[prost(string, tag = 1)] name: String,
    }
    PodResourceClaim {
        #[prost(string, tag = 1)] name: String,
        #[prost(string, tag = 3)] resource_claim_name: String,
        #[prost(string, tag = 4)] resource_claim_template_name: String,
    }
    Container {
        #[prost(string, tag = 1)] name: String,
        #[prost(string, tag = 2)] image: String,
        #[prost(message, repeated, tag = 6)] ports: Vec<Port>,
        #[prost(message, required, tag = 8)] resources: Requirements,
        #[prost(message, optional, tag = 11)] readiness_probe: Option<Empty>,
        #[prost(message, optional, tag = 22)] startup_probe: Option<Empty>,
        #[prost(string, tag = 24)] restart_policy: String,
    }
    Port {
        #[prost(int32, tag = 2)] host_port: i32,
        #[prost(int32, tag = 3)] container_port: i32,
        #[prost(string, tag = 4)] protocol: String,
        #[serde(rename = "hostIP")] #[prost(string, tag = 5)] host_ip: String,
    }
    Requirements {
        #[prost(btree_map = "string, message", tag = 1)] limits: Amounts,
        #[prost(btree_map = "string, message", tag = 2)] requests: Amounts,
    }
    VolumeSource {
        #[prost(message, optional, tag = 1)] host_path: Option<Empty>,
        #[prost(message, optional, tag = 2)] empty_dir: Option<EmptyDir>,
        #[prost(message, optional, tag = 10)] persistent_volume_claim: Option<ClaimSource>,
        #[prost(message, optional, tag = 28)] csi: Option<InlineCsiSource>,
        #[prost(message, optional, tag = 29)] ephemeral: Option<EphemeralSource>,
    }
    InlineCsiSource {
        #[prost(string, tag = 1)] driver: String,
    }
    EmptyDir {
        #[prost(string, tag = 1)] medium: String,
    }
    EphemeralSource {
        #[prost(message, required, tag = 1)] volume_claim_template: ClaimTemplate,
    }
    ClaimTemplate {
        #[prost(message, required, tag = 2)] spec: ClaimTemplateSpec,
    }
    ClaimTemplateSpec {
        #[prost(string, optional, tag = 5)] storage_class_name: Option<String>,
    }
    ClaimSource {
        #[prost(string, tag = 1)] claim_name: String,
    }
    Toleration {
        #[prost(string, tag = 1)] key: String,
        #[prost(string, tag = 2)] operator: String,
        #[prost(string, tag = 3)] value: String,
        #[prost(string, tag = 4)] effect: String,
    }
    Affinity {
        #[prost(message, required, tag = 1)] node_affinity: NodeAffinity,
        #[prost(message, required, tag = 2)] pod_affinity: PodAffinity,
        #[prost(message, required, tag = 3)] pod_anti_affinity: PodAffinity,
    }
    NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        #[prost(message, optional, tag = 1)] required: Option<NodeSelector>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        #[prost(message, repeated, tag = 2)] preferred: Vec<Preference>,
    }
    NodeSelector {
        #[prost(message, repeated, tag = 1)] node_selector_terms: Vec<NodeTerm>,
    }
    NodeTerm {
        #[prost(message, repeated, tag = 1)] match_expressions: Vec<Expression>,
        #[prost(message, repeated, tag = 2)] match_fields: Vec<Expression>,
    }
    Preference {
        #[prost(int32, tag = 1)] weight: i32,
        #[prost(message, required, tag = 2)] preference: NodeTerm,
    }
    PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        #[prost(message, repeated, tag = 1)] required: Vec<PodTerm>,
        #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
        #[prost(message, repeated, tag = 2)] preferred: Vec<WeightedPodTerm>,
    }
    PodTerm {
        #[prost(message, optional, tag = 1)] label_selector: Option<LabelSelector>,
        #[prost(string, repeated, tag = 2)] namespaces: Vec<String>,
        #[prost(string, tag = 3)] topology_key: String,
        #[prost(message, optional, tag = 4)] namespace_selector: Option<LabelSelector>,
    }
    WeightedPodTerm {
        #[prost(int32, tag = 1)] weight: i32,
        #[prost(message, required, tag = 2)] pod_affinity_term: PodTerm,
    }
    SpreadConstraint {
        #[prost(int32, tag = 1)] max_skew: i32,
        #[prost(string, tag = 2)] topology_key: String,
        #[prost(string, tag = 3)] when_unsatisfiable: String,
        #[prost(message, optional, tag = 4)] label_selector: Option<LabelSelector>,
        #[prost(int32, tag = 5)] min_domains: i32,
        #[prost(string, tag = 6)] node_affinity_policy: String,
        #[prost(string, tag = 7)] node_taints_policy: String,
        #[prost(string, repeated, tag = 8)] match_label_keys: Vec<String>,
    }
    PodStatus {
        #[prost(string, tag = 1)] phase: String,
        #[prost(message, repeated, tag = 2)] conditions: Vec<PodCondition>,
        #[prost(string, tag = 4)] reason: String,
        #[prost(message, optional, tag = 7)] start_time: Option<Time>,
        #[prost(message, repeated, tag = 8)] container_statuses: Vec<ContainerStatus>,
        #[prost(string, tag = 9)] qos_class: String,
        #[prost(message, repeated, tag = 10)] init_container_statuses: Vec<ContainerStatus>,
        #[prost(string, tag = 11)] nominated_node_name: String,
        #[prost(message, repeated, tag = 13)] ephemeral_container_statuses: Vec<ContainerStatus>,
        #[prost(string, tag = 14)] resize: String,
        #[prost(message, optional, tag = 18)] extended_resource_claim_status: Option<Empty>,
        #[prost(btree_map = "string, message", tag = 19)] allocated_resources: Amounts,
        #[prost(message, optional, tag = 20)] resources: Option<Requirements>,
    }
    PodCondition {
        #[prost(string, tag = 1)] r#type: String,
        #[prost(string, tag = 2)] status: String,
        #[prost(message, optional, tag = 4)] last_transition_time: Option<Time>,
        #[prost(string, tag = 5)] reason: String,
    }
    ContainerStatus {
        #[prost(string, tag = 1)] name: String,
        #[prost(message, required, tag = 2)] state: ContainerState,
        #[prost(int32, tag = 5)] restart_count: i32,
        #[prost(btree_map = "string, message", tag = 10)] allocated_resources: Amounts,
        #[prost(message, optional, tag = 11)] resources: Option<Requirements>,
    }
    ContainerState {
        #[prost(message, optional, tag = 1)] waiting: Option<Waiting>,
        #[prost(message, optional, tag = 3)] terminated: Option<Terminated>,
    }
    Waiting {
        #[prost(string, tag = 1)] reason: String,
    }
    Terminated {
        #[prost(int32, tag = 1)] exit_code: i32,
        #[prost(string, tag = 3)] reason: String,
        #[prost(message, optional, tag = 6)] finished_at: Option<Time>,
    }
    /// A pod with only what says how much room it takes, for when the rest cannot be decoded.
    BarePod {
        #[prost(message, required, tag = 1)] metadata: BareMeta,
        #[prost(message, required, tag = 2)] spec: BareSpec,
        #[prost(message, required, tag = 3)] status: BareStatus,
    }
    BareMeta {
        #[prost(string, tag = 1)] name: String,
        #[prost(string, tag = 3)] namespace: String,
        #[prost(string, tag = 5)] uid: String,
        #[prost(string, tag = 6)] resource_version: String,
    }
    BareSpec {
        #[prost(message, repeated, tag = 2)] containers: Vec<BareContainer>,
        #[prost(string, tag = 10)] node_name: String,
    }
    BareContainer {
        #[prost(message, required, tag = 8)] resources: Requirements,
    }
    BareStatus {
        #[prost(string, tag = 1)] phase: String,
    }
    Node {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: NodeSpec,
        #[prost(message, required, tag = 3)] status: NodeStatus,
    }
    NodeSpec {
        #[prost(bool, tag = 4)] unschedulable: bool,
        #[prost(message, repeated, tag = 5)] taints: Vec<Taint>,
    }
    Taint {
        #[prost(string, tag = 1)] key: String,
        #[prost(string, tag = 2)] value: String,
        #[prost(string, tag = 3)] effect: String,
    }
    NodeStatus {
        #[prost(btree_map = "string, message", tag = 1)] capacity: Amounts,
        #[prost(btree_map = "string, message", tag = 2)] allocatable: Amounts,
        #[prost(message, repeated, tag = 4)] conditions: Vec<NodeCondition>,
        #[prost(message, required, tag = 7)] node_info: NodeInfo,
        #[prost(message, repeated, tag = 8)] images: Vec<Image>,
    }
    NodeCondition {
        #[prost(string, tag = 1)] r#type: String,
        #[prost(string, tag = 2)] status: String,
        #[prost(message, optional, tag = 4)] last_transition_time: Option<Time>,
    }
    /// A condition of a controller.
    Condition {
        #[prost(string, tag = 1)] r#type: String,
        #[prost(string, tag = 2)] status: String,
        #[prost(string, tag = 4)] reason: String,
    }
    NodeInfo {
        #[prost(string, tag = 7)] kubelet_version: String,
    }
    Image {
        #[prost(string, repeated, tag = 1)] names: Vec<String>,
        #[prost(int64, tag = 2)] size_bytes: i64,
    }
    /// A Namespace, or the bookmark of any kind.
    Plain {
        #[prost(message, required, tag = 1)] metadata: Meta,
    }
    Budget {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: BudgetSpec,
        #[prost(message, required, tag = 3)] status: BudgetStatus,
    }
    BudgetSpec {
        #[prost(message, optional, tag = 1)] min_available: Option<IntOrString>,
        #[prost(message, optional, tag = 2)] selector: Option<LabelSelector>,
        #[prost(message, optional, tag = 3)] max_unavailable: Option<IntOrString>,
        #[prost(string, tag = 4)] unhealthy_pod_eviction_policy: String,
    }
    BudgetStatus {
        #[prost(int64, tag = 1)] observed_generation: i64,
        #[prost(int32, tag = 3)] disruptions_allowed: i32,
        #[prost(int32, tag = 4)] current_healthy: i32,
        #[prost(int32, tag = 5)] desired_healthy: i32,
        #[prost(int32, tag = 6)] expected_pods: i32,
        #[prost(message, repeated, tag = 7)] conditions: Vec<BudgetCondition>,
    }
    BudgetCondition {
        #[prost(string, tag = 5)] reason: String,
    }
    PriorityClass {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(int32, tag = 2)] value: i32,
    }
    Claim {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: ClaimSpec,
    }
    ClaimSpec {
        #[prost(string, repeated, tag = 1)] access_modes: Vec<String>,
        #[prost(string, tag = 3)] volume_name: String,
        #[prost(string, tag = 5)] storage_class_name: String,
    }
    PersistentVolume {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: VolumeSpec,
    }
    PersistentSource {
        #[prost(message, optional, tag = 1)] gce_persistent_disk: Option<Empty>,
        #[prost(message, optional, tag = 2)] aws_elastic_block_store: Option<Empty>,
        #[prost(message, optional, tag = 8)] cinder: Option<Empty>,
        #[prost(message, optional, tag = 16)] azure_disk: Option<Empty>,
        #[prost(message, optional, tag = 18)] portworx_volume: Option<Empty>,
        #[prost(message, optional, tag = 22)] csi: Option<CsiSource>,
    }
    CsiSource {
        #[prost(string, tag = 1)] driver: String,
        #[prost(string, tag = 2)] volume_handle: String,
    }
    VolumeAffinity {
        #[prost(message, optional, tag = 1)] required: Option<NodeSelector>,
    }
    StorageClass {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(string, tag = 2)] provisioner: String,
        #[prost(string, tag = 7)] volume_binding_mode: String,
        #[prost(message, repeated, tag = 8)] allowed_topologies: Vec<TopologyTerm>,
    }
    TopologyTerm {
        #[prost(message, repeated, tag = 1)] match_label_expressions: Vec<TopologyExpression>,
    }
    TopologyExpression {
        #[prost(string, tag = 1)] key: String,
        #[prost(string, repeated, tag = 2)] values: Vec<String>,
    }
    Service {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: ServiceSpec,
    }
    ServiceSpec {
        #[prost(btree_map = "string, string", tag = 2)] selector: Pairs,
    }
    ReplicaSet {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: SetSpec,
        #[prost(message, required, tag = 3)] status: ReplicaStatus,
    }
    ReplicaStatus {
        #[prost(message, repeated, tag = 6)] conditions: Vec<Condition>,
    }
    StatefulSet {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: SetSpec,
    }
    SetSpec {
        #[prost(int32, optional, tag = 1)] replicas: Option<i32>,
        #[prost(message, required, tag = 2)] selector: LabelSelector,
        #[prost(message, required, tag = 3)] template: PodTemplate,
        #[prost(string, tag = 6)] pod_management_policy: String,
        #[prost(message, required, tag = 11)] ordinals: Ordinals,
    }
    Ordinals {
        #[prost(int32, tag = 1)] start: i32,
    }
    /// Only what says how much room a new pod takes, and of which quota.
    PodTemplate {
        #[prost(message, required, tag = 2)] spec: TemplateSpec,
    }
    TemplateSpec {
        #[prost(message, repeated, tag = 2)] containers: Vec<TemplateContainer>,
        #[prost(message, repeated, tag = 20)] init_containers: Vec<TemplateContainer>,
        #[prost(string, tag = 24)] priority_class_name: String,
        #[prost(message, required, tag = 40)] resources: Requirements,
    }
    TemplateContainer {
        #[prost(string, tag = 1)] name: String,
        #[prost(message, required, tag = 8)] resources: Requirements,
        #[prost(string, tag = 24)] restart_policy: String,
    }
    ReplicationController {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: ReplicationSpec,
        #[prost(message, required, tag = 3)] status: ReplicaStatus,
    }
    ReplicationSpec {
        #[prost(int32, optional, tag = 1)] replicas: Option<i32>,
        #[prost(btree_map = "string, string", tag = 2)] selector: Pairs,
        #[prost(message, required, tag = 3)] template: PodTemplate,
    }
    Deployment {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: DeploymentSpec,
        #[prost(message, required, tag = 3)] status: DeploymentStatus,
    }
    DeploymentSpec {
        #[prost(int32, optional, tag = 1)] replicas: Option<i32>,
        #[prost(message, required, tag = 4)] strategy: DeploymentStrategy,
        #[prost(int32, tag = 5)] min_ready_seconds: i32,
    }
    DeploymentStrategy {
        #[prost(string, tag = 1)] r#type: String,
        #[prost(message, required, tag = 2)] rolling_update: RollingUpdate,
    }
    RollingUpdate {
        #[prost(message, optional, tag = 1)] max_unavailable: Option<IntOrString>,
        #[prost(message, optional, tag = 2)] max_surge: Option<IntOrString>,
    }
    DeploymentStatus {
        #[prost(int64, tag = 1)] observed_generation: i64,
        #[prost(int32, tag = 2)] replicas: i32,
        #[prost(int32, tag = 3)] updated_replicas: i32,
    }
    CsiNode {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: CsiNodeSpec,
    }
    CsiNodeSpec {
        #[prost(message, repeated, tag = 1)] drivers: Vec<CsiNodeDriver>,
    }
    CsiNodeDriver {
        #[prost(string, tag = 1)] name: String,
        #[prost(message, required, tag = 4)] allocatable: VolumeCount,
    }
    VolumeCount {
        #[prost(int32, optional, tag = 1)] count: Option<i32>,
    }
    VolumeAttachment {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: AttachmentSpec,
    }
    AttachmentSpec {
        #[prost(message, required, tag = 2)] source: AttachmentSource,
        #[prost(string, tag = 3)] node_name: String,
    }
    AttachmentSource {
        #[prost(string, tag = 1)] persistent_volume_name: String,
    }
    ResourceClaim {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: ResourceClaimSpec,
        #[prost(message, required, tag = 3)] status: ResourceClaimStatus,
    }
    ResourceClaimSpec {
        #[prost(message, required, tag = 1)] devices: DeviceClaim,
    }
    DeviceClaim {
        #[prost(message, repeated, tag = 1)] requests: Vec<DeviceRequest>,
        #[prost(message, repeated, tag = 2)] constraints: Vec<Empty>,
    }
    DeviceRequest {
        #[prost(string, tag = 1)] name: String,
        #[prost(message, required, tag = 2)] exactly: ExactRequest,
    }
    ExactRequest {
        #[prost(string, tag = 1)] device_class_name: String,
        #[prost(message, repeated, tag = 2)] selectors: Vec<DeviceSelector>,
        #[prost(string, tag = 3)] allocation_mode: String,
        #[prost(int64, tag = 4)] count: i64,
        #[prost(bool, tag = 5)] admin_access: bool,
        #[prost(message, optional, tag = 7)] capacity: Option<Empty>,
    }
    DeviceSelector {
        #[prost(message, required, tag = 1)] cel: CelSelector,
    }
    CelSelector {
        #[prost(string, tag = 1)] expression: String,
    }
    ResourceClaimStatus {
        #[prost(message, optional, tag = 1)] allocation: Option<Allocation>,
    }
    Allocation {
        #[prost(message, required, tag = 1)] devices: AllocatedDevices,
        #[prost(message, optional, tag = 3)] node_selector: Option<NodeSelector>,
    }
    AllocatedDevices {
        #[prost(message, repeated, tag = 1)] results: Vec<AllocatedDevice>,
    }
    AllocatedDevice {
        #[prost(string, tag = 1)] request: String,
        #[prost(string, tag = 2)] driver: String,
        #[prost(string, tag = 3)] pool: String,
        #[prost(string, tag = 4)] device: String,
        #[prost(bool, tag = 5)] admin_access: bool,
    }
    ResourceClaimTemplate {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: ResourceClaimTemplateSpec,
    }
    ResourceClaimTemplateSpec {
        #[prost(message, required, tag = 2)] spec: ResourceClaimSpec,
    }
    DeviceClass {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: DeviceClassSpec,
    }
    DeviceClassSpec {
        #[prost(message, repeated, tag = 1)] selectors: Vec<DeviceSelector>,
        #[prost(string, tag = 4)] extended_resource_name: String,
    }
    ResourceSlice {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: SliceSpec,
    }
    SliceSpec {
        #[prost(string, tag = 1)] driver: String,
        #[prost(message, required, tag = 2)] pool: DevicePool,
        #[prost(string, tag = 3)] node_name: String,
        #[prost(message, repeated, tag = 6)] devices: Vec<Device>,
    }
    DevicePool {
        #[prost(string, tag = 1)] name: String,
        #[prost(int64, tag = 2)] generation: i64,
        #[prost(int64, tag = 3)] resource_slice_count: i64,
    }
    Device {
        #[prost(string, tag = 1)] name: String,
        #[prost(btree_map = "string, message", tag = 2)] attributes: DeviceAttributes,
        #[prost(btree_map = "string, message", tag = 3)] capacity: DeviceCapacities,
        #[prost(message, repeated, tag = 4)] consumes_counters: Vec<Empty>,
        #[prost(message, repeated, tag = 8)] taints: Vec<Empty>,
        #[prost(string, repeated, tag = 10)] binding_conditions: Vec<String>,
        #[prost(bool, tag = 12)] allow_multiple_allocations: bool,
    }
    DeviceAttribute {
        #[prost(int64, optional, tag = 2)] int: Option<i64>,
        #[prost(bool, optional, tag = 3)] bool: Option<bool>,
        #[prost(string, optional, tag = 4)] string: Option<String>,
        #[prost(string, optional, tag = 5)] version: Option<String>,
        #[prost(int64, repeated, tag = 6)] ints: Vec<i64>,
        #[prost(bool, repeated, tag = 7)] bools: Vec<bool>,
        #[prost(string, repeated, tag = 8)] strings: Vec<String>,
        #[prost(string, repeated, tag = 9)] versions: Vec<String>,
    }
    DeviceCapacity {
        #[prost(message, required, tag = 1)] value: Quantity,
    }
    ResourceQuota {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: QuotaSpec,
        #[prost(message, required, tag = 3)] status: QuotaStatus,
    }
    QuotaSpec {
        #[prost(string, repeated, tag = 2)] scopes: Vec<String>,
        #[prost(message, required, tag = 3)] scope_selector: ScopeSelector,
    }
    ScopeSelector {
        #[prost(message, repeated, tag = 1)] match_expressions: Vec<ScopeExpression>,
    }
    ScopeExpression {
        #[prost(string, tag = 1)] scope_name: String,
        #[prost(string, tag = 2)] operator: String,
        #[prost(string, repeated, tag = 3)] values: Vec<String>,
    }
    QuotaStatus {
        #[prost(btree_map = "string, message", tag = 1)] hard: Amounts,
        #[prost(btree_map = "string, message", tag = 2)] used: Amounts,
    }
    Job {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: JobSpec,
        #[prost(message, required, tag = 3)] status: JobStatus,
    }
    JobSpec {
        #[prost(int32, optional, tag = 7)] backoff_limit: Option<i32>,
        #[prost(message, required, tag = 11)] pod_failure_policy: FailurePolicy,
        #[prost(int32, optional, tag = 12)] backoff_limit_per_index: Option<i32>,
    }
    FailurePolicy {
        #[prost(message, repeated, tag = 1)] rules: Vec<FailureRule>,
    }
    FailureRule {
        #[prost(string, tag = 1)] action: String,
        #[prost(message, optional, tag = 2)] on_exit_codes: Option<ExitCodes>,
        #[prost(message, repeated, tag = 3)] on_pod_conditions: Vec<Condition>,
    }
    ExitCodes {
        #[prost(string, tag = 2)] operator: String,
        #[prost(int32, repeated, tag = 3)] values: Vec<i32>,
    }
    JobStatus {
        #[prost(int32, tag = 6)] failed: i32,
        #[prost(message, required, tag = 8)] uncounted_terminated_pods: UncountedPods,
        #[prost(int32, tag = 11)] terminating: i32,
    }
    UncountedPods {
        #[prost(string, repeated, tag = 2)] failed: Vec<String>,
    }
    NetworkPolicy {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: NetworkPolicySpec,
    }
    NetworkPolicySpec {
        #[prost(message, required, tag = 1)] pod_selector: LabelSelector,
        #[prost(message, repeated, tag = 2)] ingress: Vec<Ingress>,
        #[prost(message, repeated, tag = 3)] egress: Vec<Egress>,
    }
    Ingress {
        #[prost(message, repeated, tag = 2)] from: Vec<Peer>,
    }
    Egress {
        #[prost(message, repeated, tag = 2)] to: Vec<Peer>,
    }
    Peer {
        #[prost(message, required, tag = 1)] pod_selector: LabelSelector,
        #[prost(message, optional, tag = 2)] namespace_selector: Option<Empty>,
    }

    ValidatingWebhooks {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, repeated, tag = 2)] webhooks: Vec<Webhook>,
    }
    Webhook {
        #[prost(message, required, tag = 2)] client_config: WebhookClient,
        #[prost(message, repeated, tag = 3)] rules: Vec<WebhookRule>,
        #[prost(string, tag = 4)] failure_policy: String,
        #[prost(message, required, tag = 5)] namespace_selector: LabelSelector,
        #[prost(message, required, tag = 10)] object_selector: LabelSelector,
    }
    MutatingWebhooks {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, repeated, tag = 2)] webhooks: Vec<MutatingWebhook>,
    }
    /// It differs from a validating one in the last tag.
    MutatingWebhook {
        #[prost(message, required, tag = 2)] client_config: WebhookClient,
        #[prost(message, repeated, tag = 3)] rules: Vec<WebhookRule>,
        #[prost(string, tag = 4)] failure_policy: String,
        #[prost(message, required, tag = 5)] namespace_selector: LabelSelector,
        #[prost(message, required, tag = 11)] object_selector: LabelSelector,
    }
    WebhookClient {
        #[prost(message, optional, tag = 1)] service: Option<ServiceReference>,
    }
    ServiceReference {
        #[prost(string, tag = 1)] namespace: String,
        #[prost(string, tag = 2)] name: String,
    }
    RuleTargets {
        #[prost(string, repeated, tag = 1)] api_groups: Vec<String>,
        #[prost(string, repeated, tag = 3)] resources: Vec<String>,
        #[prost(string, tag = 4)] scope: String,
    }

    /// A custom resource is served only as JSON, so the tags of this kind and the next are made up.
    NodeClaim {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] status: NodeClaimStatus,
    }
    NodeClaimStatus {
        #[prost(string, tag = 1)] node_name: String,
        #[prost(message, repeated, tag = 2)] conditions: Vec<Condition>,
    }
    NodePool {
        #[prost(message, required, tag = 1)] metadata: Meta,
        #[prost(message, required, tag = 2)] spec: NodePoolSpec,
    }
    NodePoolSpec {
        #[prost(int64, optional, tag = 1)] replicas: Option<i64>,
        #[prost(message, required, tag = 2)] disruption: PoolDisruption,
    }
    PoolDisruption {
        #[prost(string, tag = 1)] consolidate_after: String,
        #[prost(string, tag = 2)] consolidation_policy: String,
        #[prost(message, repeated, tag = 3)] budgets: Vec<PoolBudget>,
    }
    PoolBudget {
        #[prost(string, repeated, tag = 1)] reasons: Vec<String>,
        #[prost(string, tag = 2)] nodes: String,
        #[prost(string, tag = 3)] schedule: String,
        #[prost(string, tag = 4)] duration: String,
    }

    ListMeta {
        #[prost(string, tag = 2)] resource_version: String,
        #[prost(string, tag = 3)] r#continue: String,
    }
    Status {
        #[prost(string, tag = 3)] message: String,
        #[prost(string, tag = 4)] reason: String,
        #[prost(message, required, tag = 5)] details: StatusDetails,
        #[prost(int32, tag = 6)] code: i32,
    }
    StatusDetails {
        #[prost(message, repeated, tag = 4)] causes: Vec<StatusCause>,
    }
    StatusCause {
        #[prost(string, tag = 1)] reason: String,
        #[prost(string, tag = 2)] message: String,
    }
}
