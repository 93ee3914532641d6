//! Decodes one object and converts it to the model.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

use super::{
    convert_devices as devices, convert_karpenter as karpenter, convert_limits as limits,
    convert_objects as objects, convert_pod, convert_rules as rules, convert_traffic as traffic,
    types as wire,
};
use crate::cluster::{Interner, Key, Kind, Labels, NodeRules, Object, Spread, annotation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Protobuf,
    Json,
}

impl Encoding {
    pub fn decode<T: prost::Message + Default + DeserializeOwned>(self, bytes: &[u8]) -> Result<T> {
        match self {
            Self::Protobuf => Ok(T::decode(bytes)?),
            Self::Json => from_json(bytes),
        }
    }
}

pub(super) fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // Tracking the path costs time, so it is done only to explain a failure.
    serde_json::from_slice(bytes).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(bytes)).map_err(
            |error| {
                let cause = error.inner().to_string();
                anyhow!(
                    "{}: {}",
                    error.path(),
                    cause
                        .rsplit_once(" at line ")
                        .map_or(&*cause, |split| split.0)
                )
            },
        )
    })
}

/// One converted object.
pub(crate) struct Item {
    pub key: Key,
    pub version: String,
    pub object: Object,
}

/// Converts objects, sharing what they have in common.
#[derive(Default)]
pub(crate) struct Converter {
    shared: Interner,
    /// The pod annotations to keep, besides the built-in ones.
    annotations: BTreeSet<String>,
    size_after_sweep: usize,
}

impl Converter {
    pub fn new(annotations: BTreeSet<String>) -> Self {
        Self {
            annotations,
            ..Self::default()
        }
    }

    /// Whether some decision reads this annotation.
    pub(super) fn keeps(&self, kind: Kind, key: &str) -> bool {
        match kind {
            Kind::Pod => annotation::ON_PODS.contains(&key) || self.annotations.contains(key),
            Kind::Node => annotation::ON_NODES.contains(&key),
            Kind::Namespace => annotation::ON_NAMESPACES.contains(&key),
            Kind::StorageClass => annotation::ON_STORAGE_CLASSES.contains(&key),
            _ => false,
        }
    }

    fn kept_annotations(&mut self, kind: Kind, metadata: &wire::Meta) -> Labels {
        let all = metadata.annotations.iter();
        let kept: Vec<_> = all.filter(|(key, _)| self.keeps(kind, key)).collect();
        self.shared.labels(kept)
    }

    /// Frees what only deleted objects used.
    pub fn sweep(&mut self) {
        self.shared.sweep();
        self.size_after_sweep = self.shared.len();
    }

    /// Sweeps once the pools have grown by an eighth, so that the cost for each object is constant.
    pub fn sweep_if_due(&mut self) {
        if self.shared.len() > self.size_after_sweep * 9 / 8 + 256 {
            self.sweep();
        }
    }

    pub fn item(&mut self, kind: Kind, encoding: Encoding, bytes: &[u8]) -> Result<Item> {
        let shared = &mut self.shared;
        let (object, metadata) = match kind {
            Kind::Pod => return self.pod(encoding, bytes),
            Kind::Node => {
                let node: wire::Node = encoding.decode(bytes)?;
                let annotations = self.kept_annotations(kind, &node.metadata);
                (
                    objects::node(&mut self.shared, &node, annotations),
                    node.metadata,
                )
            }
            Kind::Namespace => {
                let wire::Plain { metadata } = encoding.decode(bytes)?;
                (objects::namespace(shared, &metadata), metadata)
            }
            Kind::PodDisruptionBudget => {
                let budget: wire::Budget = encoding.decode(bytes)?;
                (objects::budget(shared, &budget), budget.metadata)
            }
            Kind::PriorityClass => {
                let wire::PriorityClass { metadata, value } = encoding.decode(bytes)?;
                (Object::PriorityClass(value), metadata)
            }
            Kind::PersistentVolumeClaim => {
                let claim: wire::Claim = encoding.decode(bytes)?;
                (objects::claim(shared, &claim), claim.metadata)
            }
            Kind::PersistentVolume => {
                let volume: wire::PersistentVolume = encoding.decode(bytes)?;
                (objects::volume(shared, &volume), volume.metadata)
            }
            Kind::StorageClass => {
                let class: wire::StorageClass = encoding.decode(bytes)?;
                (objects::storage_class(shared, &class), class.metadata)
            }
            Kind::CsiNode => {
                let node: wire::CsiNode = encoding.decode(bytes)?;
                (limits::csi_drivers(shared, &node.spec), node.metadata)
            }
            Kind::VolumeAttachment => {
                let attachment: wire::VolumeAttachment = encoding.decode(bytes)?;
                (
                    limits::attachment(shared, &attachment.spec),
                    attachment.metadata,
                )
            }
            Kind::ResourceClaim => {
                let claim: wire::ResourceClaim = encoding.decode(bytes)?;
                (devices::claim(shared, &claim), claim.metadata)
            }
            Kind::ResourceClaimTemplate => {
                let template: wire::ResourceClaimTemplate = encoding.decode(bytes)?;
                (devices::template(shared, &template), template.metadata)
            }
            Kind::ResourceSlice => {
                let slice: wire::ResourceSlice = encoding.decode(bytes)?;
                (devices::slice(shared, &slice.spec), slice.metadata)
            }
            Kind::DeviceClass => {
                let class: wire::DeviceClass = encoding.decode(bytes)?;
                (devices::class(shared, &class), class.metadata)
            }
            Kind::ResourceQuota => {
                let quota: wire::ResourceQuota = encoding.decode(bytes)?;
                (limits::quota(shared, &quota), quota.metadata)
            }
            Kind::Job => {
                let job: wire::Job = encoding.decode(bytes)?;
                (limits::job(&job), job.metadata)
            }
            Kind::NetworkPolicy => {
                let policy: wire::NetworkPolicy = encoding.decode(bytes)?;
                (traffic::network_policy(shared, &policy), policy.metadata)
            }
            Kind::MutatingWebhookConfiguration => {
                let wire::MutatingWebhooks { metadata, webhooks } = encoding.decode(bytes)?;
                let webhooks = webhooks.into_iter().map(wire::Webhook::from);
                (traffic::webhooks(shared, webhooks), metadata)
            }
            Kind::ValidatingWebhookConfiguration => {
                let wire::ValidatingWebhooks { metadata, webhooks } = encoding.decode(bytes)?;
                (traffic::webhooks(shared, webhooks), metadata)
            }
            Kind::NodeClaim => {
                let claim: wire::NodeClaim = encoding.decode(bytes)?;
                (karpenter::node_claim(shared, &claim.status), claim.metadata)
            }
            Kind::NodePool => {
                let pool: wire::NodePool = encoding.decode(bytes)?;
                (karpenter::node_pool(shared, &pool.spec), pool.metadata)
            }
            Kind::Service => {
                let wire::Service { metadata, spec } = encoding.decode(bytes)?;
                let selector = rules::equalities(shared, &spec.selector);
                (Object::Service(Arc::new(selector)), metadata)
            }
            Kind::ReplicaSet => {
                let wire::ReplicaSet {
                    metadata,
                    spec,
                    status,
                } = encoding.decode(bytes)?;
                (
                    objects::controller(shared, &metadata, spec, &status.conditions),
                    metadata,
                )
            }
            Kind::StatefulSet => {
                let wire::StatefulSet { metadata, spec } = encoding.decode(bytes)?;
                (objects::controller(shared, &metadata, spec, &[]), metadata)
            }
            Kind::ReplicationController => {
                let wire::ReplicationController {
                    metadata,
                    spec,
                    status,
                } = encoding.decode(bytes)?;
                (
                    objects::controller(shared, &metadata, spec.into(), &status.conditions),
                    metadata,
                )
            }
            Kind::Deployment => {
                let deployment: wire::Deployment = encoding.decode(bytes)?;
                (
                    objects::deployment(shared, &deployment),
                    deployment.metadata,
                )
            }
        };
        Ok(Item {
            key: (self.shared.text(&metadata.namespace), metadata.name.into()),
            version: metadata.resource_version,
            object,
        })
    }

    fn pod(&mut self, encoding: Encoding, bytes: &[u8]) -> Result<Item> {
        let (pod, parse_error) = match encoding.decode::<wire::Pod>(bytes) {
            Ok(pod) => (pod, None),
            // Failing here would fail the whole list of pods. A bare pod still takes its room.
            Err(error) => match encoding.decode::<wire::BarePod>(bytes) {
                Ok(bare) => (bare.into(), Some(error.to_string())),
                Err(_) => return Err(error),
            },
        };
        let annotations = self.kept_annotations(Kind::Pod, &pod.metadata);
        let model = convert_pod::pod(&mut self.shared, &pod, annotations, parse_error);
        Ok(Item {
            key: (model.template.namespace.clone(), model.name.clone()),
            version: pod.metadata.resource_version,
            object: Object::Pod(Arc::new(model)),
        })
    }

    /// For the `addedAffinity` of a scheduler profile.
    pub fn node_rules(
        &mut self,
        selector: &wire::Pairs,
        affinity: &wire::NodeAffinity,
    ) -> Result<NodeRules, String> {
        rules::node_rules(&mut self.shared, selector, affinity)
    }

    /// For the `defaultConstraints` of a scheduler profile.
    pub fn spread(
        &mut self,
        constraint: &wire::SpreadConstraint,
        labels: &wire::Pairs,
    ) -> Result<Spread, String> {
        rules::spread(&mut self.shared, constraint, labels)
    }
}
