//! What the scheduler does not check: whether a pod could start on the node that it is given.

use super::{attachments, index::Index};
use crate::cluster::{NodeRef, Pod, PodRef, Selector, Snapshot, ToleratedValue};

const SYSTEM: &str = "kubernetes.io/os";
const PROCESSOR: &str = "kubernetes.io/arch";

/// Why a pod may never start on a node that the scheduler would give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub(crate) enum Misfit {
    System,
    Driver,
    Processor,
}

/// What one pod needs of a node.
pub(crate) struct Suitability<'a> {
    snapshot: &'a Snapshot,
    /// Empty if any will do.
    systems: Vec<&'a str>,
    processors: Vec<&'a str>,
    drivers: Vec<&'a str>,
}

impl<'a> Suitability<'a> {
    pub fn new(index: &Index<'a>, pod: PodRef<'a>) -> Self {
        let systems = match &pod.get().template.details.system {
            Some(system) => vec![&**system],
            None => known_to_work(index, pod, SYSTEM),
        };
        Self {
            snapshot: index.snapshot,
            systems,
            processors: known_to_work(index, pod, PROCESSOR),
            drivers: drivers_in_use(index.snapshot, pod),
        }
    }

    /// The gravest first.
    #[inline]
    pub fn misfit(&self, node: NodeRef<'_>) -> Option<Misfit> {
        let is_unknown = |known: &[&str], key: &str| {
            !known.is_empty()
                && node
                    .labels
                    .get(key)
                    .is_some_and(|value| !known.contains(&value))
        };
        let is_missing = |driver: &&str| !has_driver(self.snapshot, node, driver);
        if is_unknown(&self.systems, SYSTEM) {
            Some(Misfit::System)
        } else if self.drivers.iter().any(is_missing) {
            Some(Misfit::Driver)
        } else if is_unknown(&self.processors, PROCESSOR) {
            Some(Misfit::Processor)
        } else {
            None
        }
    }
}

/// The values of a node label that the pod names, or that it or a Ready replica runs under.
/// Empty if all nodes have the same.
fn known_to_work<'a>(index: &Index<'a>, pod: PodRef<'a>, key: &'static str) -> Vec<&'a str> {
    if index.topology(key).size < 2 {
        return Vec::new();
    }
    let mut values = named_values(pod.get(), key);
    let replicas = index.groups.duplicates_of(pod);
    let replicas = replicas
        .iter()
        .flat_map(|cohort| index.snapshot.members(*cohort));
    let label = |pod: PodRef<'a>| pod.node()?.get().labels.get(key);
    values.extend(replicas.filter(|replica| replica.ready).filter_map(label));
    // The pod's own node may be the very reason why it is not Ready.
    if pod.ready || values.is_empty() {
        values.extend(label(pod));
    }
    values.sort_unstable();
    values.dedup();
    values
}

fn named_values<'a>(pod: &'a Pod, key: &str) -> Vec<&'a str> {
    let is_key = |written: &str| written.strip_prefix("beta.").unwrap_or(written) == key;
    let rules = &pod.template.node_rules;
    let required = rules.required.iter().flatten();
    let preferred = rules.preferred.iter().map(|(_, term)| term);
    let selectors = required.chain(preferred).map(|term| &term.labels);

    let mut values = Vec::new();
    for requirement in selectors
        .chain([&rules.selector])
        .flat_map(Selector::anchors)
    {
        if is_key(&requirement.key) {
            values.extend(requirement.values.iter().map(|value| &**value));
        }
    }
    // GKE taints its Arm nodes with the label's key.
    for toleration in pod.template.tolerations.iter() {
        if let ToleratedValue::Equal(value) = &toleration.value
            && is_key(&toleration.key)
        {
            values.push(value);
        }
    }
    values
}

/// The CSI drivers of the pod's volumes. One that its own node does not list is not needed, as
/// where the kubelet's built-in plugin still mounts the disk.
fn drivers_in_use<'a>(snapshot: &'a Snapshot, pod: PodRef<'a>) -> Vec<&'a str> {
    let Some(node) = pod.node() else {
        return Vec::new();
    };
    let drivers = attachments::needed_by(snapshot, pod.get()).map(|disk| disk.driver);
    let inline = pod.get().template.details.inline_drivers.iter();
    drivers
        .chain(inline.map(|driver| &**driver))
        .filter(|driver| has_driver(snapshot, node, driver))
        .collect()
}

fn has_driver(snapshot: &Snapshot, node: NodeRef<'_>, name: &str) -> bool {
    let drivers = snapshot.csi_drivers_of(node);
    drivers.iter().any(|driver| *driver.name == *name)
}
