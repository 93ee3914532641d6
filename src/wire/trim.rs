//! Objects as `reseat snapshot` writes them.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Converter, Encoding, types as wire};
use crate::cluster::{Kind, fingerprint};

impl Converter {
    /// The object as JSON, with only the fields that decisions read.
    pub fn trimmed(&self, kind: Kind, encoding: Encoding, bytes: &[u8]) -> Result<Value> {
        let fields = match kind {
            Kind::Pod => reencode::<wire::Pod>(encoding, bytes)
                .or_else(|_| reencode::<wire::BarePod>(encoding, bytes)),
            Kind::Node => reencode::<wire::Node>(encoding, bytes),
            Kind::Namespace => reencode::<wire::Plain>(encoding, bytes),
            Kind::PodDisruptionBudget => reencode::<wire::Budget>(encoding, bytes),
            Kind::PriorityClass => reencode::<wire::PriorityClass>(encoding, bytes),
            Kind::PersistentVolumeClaim => reencode::<wire::Claim>(encoding, bytes),
            Kind::PersistentVolume => reencode::<wire::PersistentVolume>(encoding, bytes),
            Kind::StorageClass => reencode::<wire::StorageClass>(encoding, bytes),
            Kind::CsiNode => reencode::<wire::CsiNode>(encoding, bytes),
            Kind::VolumeAttachment => reencode::<wire::VolumeAttachment>(encoding, bytes),
            Kind::ResourceClaim => reencode::<wire::ResourceClaim>(encoding, bytes),
            Kind::ResourceClaimTemplate => reencode::<wire::ResourceClaimTemplate>(encoding, bytes),
            Kind::ResourceSlice => reencode::<wire::ResourceSlice>(encoding, bytes),
            Kind::DeviceClass => reencode::<wire::DeviceClass>(encoding, bytes),
            Kind::ResourceQuota => reencode::<wire::ResourceQuota>(encoding, bytes),
            Kind::Job => reencode::<wire::Job>(encoding, bytes),
            Kind::NetworkPolicy => reencode::<wire::NetworkPolicy>(encoding, bytes),
            Kind::MutatingWebhookConfiguration => {
                reencode::<wire::MutatingWebhooks>(encoding, bytes)
            }
            Kind::ValidatingWebhookConfiguration => {
                reencode::<wire::ValidatingWebhooks>(encoding, bytes)
            }
            Kind::NodeClaim => reencode::<wire::NodeClaim>(encoding, bytes),
            Kind::NodePool => reencode::<wire::NodePool>(encoding, bytes),
            Kind::Service => reencode::<wire::Service>(encoding, bytes),
            Kind::ReplicaSet => reencode::<wire::ReplicaSet>(encoding, bytes),
            Kind::StatefulSet => reencode::<wire::StatefulSet>(encoding, bytes),
            Kind::Deployment => reencode::<wire::Deployment>(encoding, bytes),
            Kind::ReplicationController => reencode::<wire::ReplicationController>(encoding, bytes),
        }?;
        let mut object = serde_json::json!({"apiVersion": kind.api_version(), "kind": kind.name()});
        for (name, value) in fields.as_object().into_iter().flatten() {
            object[name] = value.clone();
        }
        if let Some(metadata) = object["metadata"].as_object_mut() {
            self.trim_metadata(kind, metadata);
        }
        // A handle can name a cloud account, and only whether two are equal matters.
        if let Some(Value::String(handle)) = object.pointer_mut("/spec/csi/volumeHandle") {
            *handle = format!("{:x}", fingerprint(handle));
        }
        Ok(object)
    }

    fn trim_metadata(&self, kind: Kind, metadata: &mut Map<String, Value>) {
        metadata.shift_remove("resourceVersion");
        let labels_are_read = matches!(
            kind,
            Kind::Pod | Kind::Node | Kind::Namespace | Kind::PersistentVolume
        );
        if !labels_are_read {
            metadata.shift_remove("labels");
        }
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.retain(|key, _| self.keeps(kind, key));
            if annotations.is_empty() {
                metadata.shift_remove("annotations");
            }
        }
    }
}

/// Decoding drops every field that `T` lacks.
fn reencode<T: prost::Message + Default + DeserializeOwned + Serialize>(
    encoding: Encoding,
    bytes: &[u8],
) -> Result<Value> {
    Ok(serde_json::to_value(encoding.decode::<T>(bytes)?)?)
}
