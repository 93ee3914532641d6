//! The volumes that each node has attached when a cycle starts, and how many it can have.

use crate::cluster::{Claim, EphemeralVolume, NodeRef, Pod, PodRef, Snapshot};

/// A volume that counts against a CSI driver's limit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Disk<'a> {
    pub driver: &'a str,
    /// `None` for a volume that is yet to be made, which differs from every other.
    pub handle: Option<u64>,
}

#[derive(Default)]
pub(super) struct NodeDisks<'a> {
    /// By driver. A driver that is not listed has no limit.
    pub limits: Vec<(&'a str, usize)>,
    pub of_pods: Vec<(PodRef<'a>, Disk<'a>)>,
    /// Still attached, though no pod on the node uses them.
    pub left_over: Vec<Disk<'a>>,
}

pub(super) struct Attachments<'a> {
    by_node: Vec<NodeDisks<'a>>,
}

impl<'a> Attachments<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut by_node = Vec::new();
        for node in snapshot.nodes() {
            let mut disks = NodeDisks::default();
            for driver in snapshot.csi_drivers_of(node) {
                disks
                    .limits
                    .extend(driver.limit.map(|limit| (&*driver.name, limit)));
            }
            if !disks.limits.is_empty() {
                for pod in snapshot.pods_on(node).filter(|pod| pod.is_live()) {
                    let held = held_by(snapshot, pod.get());
                    disks.of_pods.extend(held.map(|disk| (pod, disk)));
                }
            }
            by_node.push(disks);
        }
        for attachment in &snapshot.attachments {
            if let Some(node) = snapshot.node_named(&attachment.node)
                && let Some(disk) = of_volume(snapshot, &attachment.volume)
            {
                let disks = &mut by_node[node.index()];
                let is_used = disks.of_pods.iter().any(|(_, used)| *used == disk);
                if !is_used && !disks.left_over.contains(&disk) {
                    disks.left_over.push(disk);
                }
            }
        }
        Self { by_node }
    }

    pub fn on(&self, node: NodeRef<'_>) -> &NodeDisks<'a> {
        &self.by_node[node.index()]
    }
}

/// The disks of a new pod like this one: those of its claims, and new ephemeral ones.
pub(super) fn needed_by<'a>(
    snapshot: &'a Snapshot,
    pod: &'a Pod,
) -> impl Iterator<Item = Disk<'a>> {
    let ephemeral = pod.template.details.ephemeral_volumes.iter();
    let new = ephemeral.filter_map(move |volume| new_disk(snapshot, volume));
    of_claims(snapshot, pod).chain(new)
}

fn held_by<'a>(snapshot: &'a Snapshot, pod: &'a Pod) -> impl Iterator<Item = Disk<'a>> {
    let ephemeral = pod.template.details.ephemeral_volumes.iter();
    let held = ephemeral.filter_map(move |volume| match snapshot.ephemeral_claim(pod, volume) {
        Some(claim) => of_claim(snapshot, claim),
        None => new_disk(snapshot, volume),
    });
    of_claims(snapshot, pod).chain(held)
}

fn of_claims<'a>(snapshot: &'a Snapshot, pod: &'a Pod) -> impl Iterator<Item = Disk<'a>> {
    let claims = snapshot.claims_of(pod).flatten();
    claims.filter_map(move |claim| of_claim(snapshot, claim))
}

fn of_claim<'a>(snapshot: &'a Snapshot, claim: &Claim) -> Option<Disk<'a>> {
    if let Some(volume) = &claim.volume {
        return of_volume(snapshot, volume);
    }
    let class = snapshot.storage_class(Some(claim.storage_class.as_ref()?))?;
    Some(Disk {
        driver: &class.driver,
        handle: None,
    })
}

fn of_volume<'a>(snapshot: &'a Snapshot, name: &str) -> Option<Disk<'a>> {
    let (driver, handle) = snapshot.volume(name)?.csi.as_ref()?;
    Some(Disk {
        driver,
        handle: Some(*handle),
    })
}

fn new_disk<'a>(snapshot: &'a Snapshot, volume: &EphemeralVolume) -> Option<Disk<'a>> {
    let class = snapshot.storage_class(volume.storage_class.as_ref())?;
    Some(Disk {
        driver: &class.driver,
        handle: None,
    })
}
