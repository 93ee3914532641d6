//! The compact model of a cluster: the few fields that decisions read, shared between replicas.

pub(crate) mod annotation;
mod buckets;
mod budget;
mod demand;
mod devices;
mod intern;
mod job;
mod karpenter;
mod kind;
mod labels;
pub(crate) mod marks;
mod node;
mod objects;
mod owner;
mod pod;
mod prices;
pub(crate) mod quantity;
mod quota;
mod refs;
mod resources;
mod rules;
mod scalars;
mod selector;
mod selector_conflicts;
mod selector_index;
mod snapshot;
mod storage;
mod store;
mod template;

pub(crate) use buckets::Buckets;
pub(crate) use budget::{BudgetOperator, BudgetRule, DisruptionBudget};
pub(crate) use demand::{ContainerRequests, Demand, TemplateRequests};
pub(crate) use devices::{
    AllocatedDevice, ClaimSource, Device, DeviceAllocation, DeviceClass, DeviceObjects,
    DeviceRequest, DeviceRequests, ResourceClaim, ResourceSlice,
};
pub(crate) use intern::Interner;
pub(crate) use job::{EvictionCost, Job};
pub(crate) use karpenter::{Disruption, NodePool, PoolBudget};
pub(crate) use kind::Kind;
pub use labels::Labels;
pub use node::Node;
pub(crate) use node::{Effect, Taint, ToleratedValue, Toleration, image_id};
pub(crate) use objects::{
    Controller, Deployment, HashSelector, Namespace, Object, PodWebhook, Reading,
};
pub use owner::Owner;
pub(crate) use pod::{Condition, ConditionState, ContainerKind, ContainerState, PackedTime};
pub use pod::{Phase, Pod};
pub(crate) use prices::{Cost, Prices};
pub(crate) use quota::{Measure, Quota, QuotaLimit, QuotaScope};
pub use refs::{NodeRef, PodRef};
pub(crate) use resources::Resources;
pub(crate) use rules::{NodeRules, NodeTerm, PodRules, PodTerm, Spread};
pub(crate) use scalars::{Millis, Text, fingerprint, millis};
pub(crate) use selector::{Operator, Requirement, Selector};
pub(crate) use selector_index::{SelectorIndex, label_hash};
pub(crate) use snapshot::Snapshot;
pub(crate) use storage::{
    Claim, CsiDriver, EphemeralVolume, Provisioning, StorageClass, Volume, VolumeAttachment,
};
pub(crate) use store::{Key, Store, Table};
pub(crate) use template::{Details, HostPort, Qos, Template};
