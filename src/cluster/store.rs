use std::{collections::BTreeMap, sync::Arc};

use super::{Controller, DisruptionBudget, Kind, Node, Object, Pod, Text};

/// Namespace (empty for a kind that has none) and name.
pub(crate) type Key = (Text, Text);

/// The objects of one kind. The order makes decisions repeatable.
pub(crate) type Table = BTreeMap<Key, Object>;

/// All that is known of a cluster. A kind with no table is unknown, which is not the same as empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Store {
    pub tables: BTreeMap<Kind, Table>,
    /// The minor version of the control plane.
    pub minor: Option<u32>,
    /// It was read from an API server, so a kind that was asked for and has no table is forbidden.
    pub is_live: bool,
}

impl Store {
    pub fn objects(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Object)> {
        self.tables.get(&kind).into_iter().flatten()
    }

    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Object> {
        self.tables.get(&kind)?.get(key)
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.objects(Kind::Pod)
            .filter_map(|(_, object)| match object {
                Object::Pod(pod) => Some(&**pod),
                _ => None,
            })
    }

    pub fn pods_in<'s>(&'s self, namespace: &'s Text) -> impl Iterator<Item = &'s Arc<Pod>> {
        let first = (namespace.clone(), Text::from(""));
        let from_there = self.tables.get(&Kind::Pod).map(|pods| pods.range(first..));
        let within = from_there
            .into_iter()
            .flatten()
            .take_while(move |((found, _), _)| found == namespace);
        within.filter_map(|(_, object)| match object {
            Object::Pod(pod) => Some(pod),
            _ => None,
        })
    }

    /// The newest version of a pod. A pod that has only its name is another.
    pub fn current(&self, pod: &Pod) -> Option<&Arc<Pod>> {
        match self.get(
            Kind::Pod,
            &(pod.template.namespace.clone(), pod.name.clone()),
        )? {
            Object::Pod(current) if current.uid == pod.uid => Some(current),
            _ => None,
        }
    }

    /// Whether the cluster has nothing that objects of this kind could bear on, so that nobody
    /// needs to hear that they are missing.
    pub fn has_no_use_for(&self, kind: Kind) -> bool {
        match kind {
            Kind::CsiNode | Kind::VolumeAttachment => !self.objects(Kind::PersistentVolume).any(
                |(_, object)| matches!(object, Object::Volume(volume) if volume.csi.is_some()),
            ),
            Kind::NodeClaim | Kind::NodePool => self.nodes().all(|node| node.node_pool().is_none()),
            Kind::Job => !self.pods().any(|pod| pod.is_owned_by("Job")),
            _ => {
                Kind::DEVICES.contains(&kind)
                    && !self.pods().any(|pod| pod.template.resource_claims)
            }
        }
    }

    pub fn controller_of(&self, pod: &Pod) -> Option<Arc<Controller>> {
        let owner = pod.controller().filter(|owner| owner.is_builtin())?;
        let key = (pod.template.namespace.clone(), owner.name.clone());
        match self.get(Kind::named(&owner.kind)?, &key)? {
            Object::Controller(controller) => Some(Arc::clone(controller)),
            _ => None,
        }
    }

    /// It goes through every budget. A [`Snapshot`](super::Snapshot) has an index.
    pub fn budgets_of<'s>(&'s self, pod: &'s Pod) -> impl Iterator<Item = &'s DisruptionBudget> {
        self.objects(Kind::PodDisruptionBudget).filter_map(
            |((namespace, _), object)| match object {
                Object::DisruptionBudget(budget) if **namespace == *pod.namespace() => budget
                    .selector
                    .as_ref()?
                    .matches(&pod.labels)
                    .then_some(&**budget),
                _ => None,
            },
        )
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.objects(Kind::Node)
            .filter_map(|(_, object)| match object {
                Object::Node(node) => Some(&**node),
                _ => None,
            })
    }
}
