//! Claims, volumes and storage classes, as far as they tie a pod to some nodes.

use super::{Millis, NodeTerm, Text};

/// A PersistentVolumeClaim.
#[derive(Debug, PartialEq)]
pub(crate) struct Claim {
    pub storage_class: Option<Text>,
    pub volume: Option<Text>,
    /// `ReadWriteOncePod`: no replacement can be placed while the pod exists.
    pub exclusive: bool,
    /// Neither `ReadWriteMany` nor `ReadOnlyMany`, so two nodes cannot mount it at once.
    pub single_node: bool,
    /// Only the pods that still use it keep it, and its data, from being deleted.
    pub terminating: bool,
}

/// Where a PersistentVolume can be mounted.
#[derive(Debug, PartialEq)]
pub(crate) struct Volume {
    /// `None` is every node.
    pub affinity: Option<Box<[NodeTerm]>>,
    /// From the zone and region labels that older volumes have instead: key and allowed values.
    pub zones: Vec<(Text, Vec<Text>)>,
    /// Its CSI driver, and a fingerprint of its handle.
    pub csi: Option<(Text, u64)>,
}

/// A driver that a CSINode lists.
#[derive(Debug, PartialEq)]
pub(crate) struct CsiDriver {
    pub name: Text,
    /// How many volumes it can attach to the node. `None` is any number.
    pub limit: Option<usize>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct VolumeAttachment {
    pub node: Text,
    pub volume: Text,
}

impl Volume {
    /// The old and the new name of the zone label, then of the region label.
    pub const ZONE_LABELS: [[&str; 2]; 2] = [
        [
            "failure-domain.beta.kubernetes.io/zone",
            "topology.kubernetes.io/zone",
        ],
        [
            "failure-domain.beta.kubernetes.io/region",
            "topology.kubernetes.io/region",
        ],
    ];

    /// Whether only some nodes can mount it.
    pub fn has_topology(&self) -> bool {
        self.affinity.is_some() || !self.zones.is_empty()
    }
}

/// A generic ephemeral volume of a pod. Its claim is named `<pod>-<volume>` and goes with the pod,
/// so a replacement gets a new volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EphemeralVolume {
    pub name: Text,
    /// `None` is the default class.
    pub storage_class: Option<Text>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct StorageClass {
    /// Where a new volume of the class can be: its `allowedTopologies`.
    pub new_volume: Volume,
    pub provisioning: Provisioning,
    /// The CSI driver of its volumes.
    pub driver: Text,
    pub is_default: bool,
    pub created: Option<Millis>,
}

/// When a class makes a volume for a new claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provisioning {
    /// Once the scheduler has picked a node.
    WaitForFirstConsumer,
    /// Before the pod is scheduled, in a zone that the provisioner picks.
    Immediate,
    /// Never: the claim needs a free volume that exists already, as with local disks.
    Static,
}

impl StorageClass {
    /// Whether `allowedTopologies` leaves the provisioner no choice, as with one zone.
    pub fn allows_one_domain(&self) -> bool {
        let Some([term]) = self.new_volume.affinity.as_deref() else {
            return false;
        };
        term.labels
            .0
            .iter()
            .all(|requirement| requirement.values.len() == 1)
    }
}
