//! A cluster at one moment, numbered for fast look-up.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use foldhash::{HashMap, HashSet};

use super::{
    Buckets, Claim, Controller, Deployment, DeviceObjects, DisruptionBudget, EphemeralVolume, Job,
    Key, Kind, Labels, Node, NodePool, NodeRef, Object, Pod, PodRef, Provisioning, Quota, Selector,
    SelectorIndex, StorageClass, Store, Template, Text, Volume, VolumeAttachment,
    budget::BudgetOperator,
    marks::TEMPLATE_HASH,
    objects::{HashSelector, PodWebhook},
    storage::CsiDriver,
};
use crate::cluster::annotation;

/// Nodes are sorted by name, and pods by namespace and name.
#[derive(Default)]
pub(crate) struct Snapshot {
    nodes: Vec<Arc<Node>>,
    pods: Vec<PodEntry>,
    pods_by_node: Vec<Vec<u32>>,
    /// The pods of each cohort. A cohort is the pods with the same template and labels, such as the
    /// replicas of one ReplicaSet, so a selector needs testing on only one of them.
    cohorts: Buckets,
    no_labels: Labels,
    known: BTreeSet<Kind>,
    is_live: bool,
    pub namespaces: HashMap<Text, Arc<Labels>>,
    opted_out_namespaces: HashSet<Text>,
    namespace_windows: HashMap<Text, Text>,
    /// By namespace, then by name.
    deployments: HashMap<Text, HashMap<Text, Arc<Deployment>>>,
    /// By namespace.
    budgets: HashMap<Text, SelectorIndex<Arc<DisruptionBudget>>>,
    /// By namespace.
    services: HashMap<Text, SelectorIndex<Arc<Selector>>>,
    pub priority_classes: HashMap<Text, i32>,
    claims: HashMap<Key, Arc<Claim>>,
    volumes: HashMap<Text, Arc<Volume>>,
    storage_classes: HashMap<Text, Arc<StorageClass>>,
    /// By node.
    csi_drivers: HashMap<Text, Arc<[CsiDriver]>>,
    hash_selectors: Vec<Arc<[HashSelector]>>,
    /// Each with the selector of its Service.
    webhooks: Vec<(PodWebhook, Arc<Selector>)>,
    pub attachments: Vec<Arc<VolumeAttachment>>,
    pub devices: DeviceObjects,
    /// By namespace.
    quotas: HashMap<Text, Vec<Arc<Quota>>>,
    jobs: HashMap<Key, Arc<Job>>,
    pub node_pools: HashMap<Text, Arc<NodePool>>,
    /// The names of the nodes whose NodeClaims have the condition `Drifted`.
    pub drifted_nodes: HashSet<Text>,
    /// By cohort, for the few whose replacements will have another size.
    grown_templates: OnceLock<HashMap<u32, Arc<Template>>>,
    controllers: HashMap<(Kind, Key), Arc<Controller>>,
    /// By namespace: the ReplicaSets and ReplicationControllers of no Deployment.
    bare_controllers: HashMap<Text, Vec<Arc<Controller>>>,
    /// The minor version of the scheduler, as far as it can be told.
    pub minor: Option<u32>,
}

struct PodEntry {
    pod: Arc<Pod>,
    node: Option<u32>,
    cohort: u32,
}

impl Snapshot {
    pub fn new(store: &Store) -> Self {
        let mut snapshot = Self {
            known: store.tables.keys().copied().collect(),
            is_live: store.is_live,
            ..Self::default()
        };
        let mut budgets = HashMap::<Text, Vec<_>>::default();
        let mut services = HashMap::<Text, Vec<_>>::default();
        for (kind, table) in &store.tables {
            for (key, object) in table {
                let (namespace, name) = key;
                match object.clone() {
                    Object::Node(node) => snapshot.nodes.push(node),
                    Object::Pod(pod) => snapshot.pods.push(PodEntry {
                        pod,
                        node: None,
                        cohort: 0,
                    }),
                    Object::DisruptionBudget(budget) => {
                        budgets.entry(namespace.clone()).or_default().push(budget);
                    }
                    Object::Service(selector) => {
                        services
                            .entry(namespace.clone())
                            .or_default()
                            .push(selector);
                    }
                    Object::Namespace(object) => {
                        snapshot
                            .namespaces
                            .insert(name.clone(), Arc::clone(&object.labels));
                        if let Some(window) = &object.window {
                            snapshot
                                .namespace_windows
                                .insert(name.clone(), window.clone());
                        }
                        if object.opts_out {
                            snapshot.opted_out_namespaces.insert(name.clone());
                        }
                    }
                    Object::Deployment(deployment) => {
                        let by_name = snapshot.deployments.entry(namespace.clone()).or_default();
                        by_name.insert(name.clone(), deployment);
                    }
                    Object::PriorityClass(value) => {
                        snapshot.priority_classes.insert(name.clone(), value);
                    }
                    Object::Claim(claim) => {
                        snapshot.claims.insert(key.clone(), claim);
                    }
                    Object::Volume(volume) => {
                        snapshot.volumes.insert(name.clone(), volume);
                    }
                    Object::StorageClass(class) => {
                        snapshot.storage_classes.insert(name.clone(), class);
                    }
                    Object::CsiDrivers(drivers) => {
                        snapshot.csi_drivers.insert(name.clone(), drivers);
                    }
                    Object::HashSelectors(selectors) => {
                        if !selectors.is_empty() {
                            snapshot.hash_selectors.push(selectors);
                        }
                    }
                    Object::Webhooks(webhooks) => {
                        for webhook in webhooks.iter() {
                            let service = store.get(Kind::Service, &webhook.service);
                            if let Some(Object::Service(selector)) = service {
                                snapshot
                                    .webhooks
                                    .push((webhook.clone(), Arc::clone(selector)));
                            }
                        }
                    }
                    Object::VolumeAttachment(attachment) => snapshot.attachments.push(attachment),
                    Object::ResourceClaim(claim) => {
                        snapshot.devices.claims.insert(key.clone(), claim);
                    }
                    Object::ResourceClaimTemplate(spec) => {
                        snapshot.devices.templates.insert(key.clone(), spec);
                    }
                    Object::ResourceSlice(slice) => snapshot.devices.slices.push(slice),
                    Object::DeviceClass(class) => {
                        snapshot.devices.classes.insert(name.clone(), class);
                    }
                    Object::Quota(quota) => {
                        snapshot
                            .quotas
                            .entry(namespace.clone())
                            .or_default()
                            .push(quota);
                    }
                    Object::DriftedNode(node) => snapshot.drifted_nodes.extend(node),
                    Object::NodePool(pool) => {
                        snapshot.node_pools.insert(name.clone(), pool);
                    }
                    Object::Job(job) => {
                        snapshot.jobs.insert(key.clone(), job);
                    }
                    Object::Controller(controller) => {
                        snapshot
                            .controllers
                            .insert((*kind, key.clone()), controller);
                    }
                }
            }
        }
        for (namespace, all) in budgets {
            let index = SelectorIndex::new(all, |budget| budget.selector.as_ref());
            snapshot.budgets.insert(namespace, index);
        }
        for (namespace, all) in services {
            let index = SelectorIndex::new(all, |selector| Some(selector));
            snapshot.services.insert(namespace, index);
        }
        for ((kind, (namespace, _)), controller) in &snapshot.controllers {
            if *kind != Kind::StatefulSet && controller.deployment.is_none() {
                let bare = snapshot
                    .bare_controllers
                    .entry(namespace.clone())
                    .or_default();
                bare.push(Arc::clone(controller));
            }
        }
        let kubelet_minors = snapshot.nodes.iter().filter_map(|node| node.kubelet_minor);
        snapshot.minor = store.minor.or(kubelet_minors.max());
        snapshot.index_pods();
        snapshot
    }

    /// Finds each pod's node and cohort.
    fn index_pods(&mut self) {
        let node_ids: HashMap<&str, u32> =
            self.nodes.iter().map(|node| node.name()).zip(0..).collect();
        let mut cohort_ids = HashMap::default();
        self.pods_by_node = vec![Vec::new(); self.nodes.len()];
        for (entry, id) in self.pods.iter_mut().zip(0..) {
            let pod = &entry.pod;
            if let Some(name) = &pod.node_name
                && let Some(&node) = node_ids.get(&**name)
            {
                entry.node = Some(node);
                self.pods_by_node[node as usize].push(id);
            }
            // Both are interned, so equal values have equal addresses.
            let key = (Arc::as_ptr(&pod.template), Arc::as_ptr(&pod.labels));
            let next = cohort_ids.len() as u32;
            entry.cohort = *cohort_ids.entry(key).or_insert(next);
        }
        let cohort_of = Vec::from_iter(self.pods.iter().map(|entry| entry.cohort));
        self.cohorts = Buckets::new(&cohort_of);
    }

    pub fn node(&self, id: u32) -> NodeRef<'_> {
        NodeRef {
            node: &self.nodes[id as usize],
            id,
        }
    }

    pub fn node_named(&self, name: &str) -> Option<NodeRef<'_>> {
        self.nodes
            .binary_search_by(|node| node.name().cmp(name))
            .ok()
            .map(|id| self.node(id as u32))
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeRef<'_>> {
        (0..self.nodes.len() as u32).map(|id| self.node(id))
    }

    pub fn pod(&self, id: u32) -> PodRef<'_> {
        let PodEntry { pod, node, cohort } = &self.pods[id as usize];
        PodRef {
            pod,
            node: node.map(|node| self.node(node)),
            id,
            cohort: *cohort,
        }
    }

    pub fn pod_named(&self, namespace: &str, name: &str) -> Option<PodRef<'_>> {
        let found = self.pods.binary_search_by(|entry| {
            (entry.pod.namespace(), entry.pod.name()).cmp(&(namespace, name))
        });
        found.ok().map(|id| self.pod(id as u32))
    }

    /// The pod of this snapshot that has another's name and UID.
    pub fn same_pod(&self, other: &Pod) -> Option<PodRef<'_>> {
        self.pod_named(other.namespace(), other.name())
            .filter(|pod| pod.uid == other.uid)
    }

    /// The pod, to keep beyond this snapshot.
    pub fn shared_pod(&self, pod: PodRef<'_>) -> Arc<Pod> {
        Arc::clone(&self.pods[pod.id as usize].pod)
    }

    pub fn shared_node(&self, node: NodeRef<'_>) -> Arc<Node> {
        Arc::clone(&self.nodes[node.index()])
    }

    /// Whether a ReplicaSet or ReplicationController of no Deployment selects the pod. It would adopt
    /// the pod as soon as that had no controller.
    pub fn has_bare_controller_for(&self, pod: &Pod) -> bool {
        let selectors = self.bare_controllers.get(pod.namespace());
        selectors.is_some_and(|all| {
            all.iter()
                .any(|controller| controller.selector.matches(&pod.labels))
        })
    }

    pub fn pods(&self) -> impl ExactSizeIterator<Item = PodRef<'_>> {
        (0..self.pods.len() as u32).map(|id| self.pod(id))
    }

    pub fn pods_on(&self, node: NodeRef<'_>) -> impl Iterator<Item = PodRef<'_>> + use<'_> {
        self.pods_by_node[node.index()]
            .iter()
            .map(|id| self.pod(*id))
    }

    pub fn pods_in(&self, namespace: &str) -> impl Iterator<Item = PodRef<'_>> + use<'_> {
        let start = self
            .pods
            .partition_point(|entry| entry.pod.namespace() < namespace);
        let end = self
            .pods
            .partition_point(|entry| entry.pod.namespace() <= namespace);
        (start as u32..end as u32).map(|id| self.pod(id))
    }

    pub fn members(&self, cohort: u32) -> impl ExactSizeIterator<Item = PodRef<'_>> {
        self.cohorts.get(cohort).iter().map(|id| self.pod(*id))
    }

    /// The pod that stands for a cohort.
    pub fn example(&self, cohort: u32) -> PodRef<'_> {
        self.pod(self.cohorts.get(cohort)[0])
    }

    /// One pod of each cohort.
    pub fn examples(&self) -> impl ExactSizeIterator<Item = PodRef<'_>> {
        (0..self.cohorts.count() as u32).map(|cohort| self.example(cohort))
    }

    /// Whether objects of this kind were read. If not, their absence says nothing.
    pub fn knows(&self, kind: Kind) -> bool {
        self.known.contains(&kind)
    }

    /// Whether it was read from an API server.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Whether the API server would not list a kind that the policy reads.
    pub fn is_forbidden(&self, kind: Kind) -> bool {
        self.is_live && !self.knows(kind)
    }

    /// Whether the namespace's evict annotation asks for its pods to be kept.
    pub fn namespace_opts_out(&self, name: &str) -> bool {
        self.opted_out_namespaces.contains(name)
    }

    /// The `reseat/window` annotations of the pod and of its namespace.
    pub fn windows_of<'s>(&'s self, pod: &'s Pod) -> impl Iterator<Item = &'s str> {
        let of_namespace = self
            .namespace_windows
            .get(pod.namespace())
            .map(|text| &**text);
        pod.annotations
            .get(annotation::WINDOW)
            .into_iter()
            .chain(of_namespace)
    }

    pub fn deployment(&self, namespace: &str, name: &str) -> Option<&Deployment> {
        let deployment = self.deployments.get(namespace)?.get(name)?;
        Some(deployment)
    }

    /// Whether a Service, a disruption budget or a NetworkPolicy would treat the pod otherwise if
    /// it lost its `pod-template-hash`.
    pub fn selects_by_hash(&self, pod: &Pod) -> bool {
        let budgets = self
            .budgets_of(pod)
            .filter_map(|budget| budget.selector.as_ref());
        let mut selectors = self.services_of(pod).chain(budgets);
        if selectors.any(|selector| selector.mentions(TEMPLATE_HASH)) {
            return true;
        }
        let mut of_policies = self.hash_selectors.iter().flat_map(|all| all.iter());
        of_policies.any(
            |HashSelector {
                 namespace,
                 selector,
             }| {
                namespace
                    .as_deref()
                    .is_none_or(|name| name == pod.namespace())
                    && selector.matches(&pod.labels)
                        != selector.matches_without(&pod.labels, TEMPLATE_HASH)
            },
        )
    }

    pub fn is_behind_a_service(&self, pod: &Pod) -> bool {
        self.services_of(pod).next().is_some()
    }

    /// The selectors of the Services through which the pod serves a webhook that must admit its
    /// own replacement.
    pub fn webhooks_served_by<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Selector> {
        // If the namespace's labels cannot be seen, it may be any webhook's.
        let namespace = self.namespaces.get(pod.namespace());
        let served = self.webhooks.iter().filter(move |(webhook, service)| {
            *webhook.service.0 == *pod.namespace()
                && !service.is_empty()
                && service.matches(&pod.labels)
                && webhook.pods.matches(&pod.labels)
                && namespace.is_none_or(|labels| webhook.namespaces.matches(labels))
        });
        served.map(|(_, service)| &**service)
    }

    /// If namespaces are not watched, only one with pods is known to exist.
    pub fn has_namespace(&self, name: &str) -> bool {
        let has_pods = self
            .pods
            .binary_search_by(|entry| entry.pod.namespace().cmp(name))
            .is_ok();
        self.namespaces.contains_key(name) || !self.knows(Kind::Namespace) && has_pods
    }

    pub fn namespace_labels(&self, name: &str) -> &Labels {
        self.namespaces
            .get(name)
            .map_or(&self.no_labels, |labels| labels)
    }

    /// The pod's claims; `None` for one that is not known.
    pub fn claims_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = Option<&'a Claim>> {
        pod.claims.iter().map(|name| self.claim(pod, name.clone()))
    }

    fn claim(&self, pod: &Pod, name: Text) -> Option<&Claim> {
        let claim = self.claims.get(&(pod.template.namespace.clone(), name))?;
        Some(claim)
    }

    /// Whether the scheduler turns the pod away before it looks at any node, because a claim is
    /// missing, is being deleted, or should have been bound by now.
    pub fn waits_for_claim(&self, pod: &Pod) -> bool {
        let binds_on_placement = |claim: &Claim| match &claim.storage_class {
            Some(name) => match self.storage_classes.get(name) {
                Some(class) => class.provisioning != Provisioning::Immediate,
                // If the classes cannot be seen, the pod may well be waiting for room.
                None => self.is_forbidden(Kind::StorageClass),
            },
            None => false,
        };
        self.claims_of(pod).any(|claim| match claim {
            Some(claim) => {
                claim.terminating || (claim.volume.is_none() && !binds_on_placement(claim))
            }
            None => self.knows(Kind::PersistentVolumeClaim),
        })
    }

    /// The claim that was made for one of the pod's generic ephemeral volumes.
    pub fn ephemeral_claim(&self, pod: &Pod, volume: &EphemeralVolume) -> Option<&Claim> {
        self.claim(pod, format!("{}-{}", pod.name, volume.name).into())
    }

    pub fn csi_drivers_of(&self, node: NodeRef<'_>) -> &[CsiDriver] {
        self.csi_drivers
            .get(node.name())
            .map_or(&[], |drivers| drivers)
    }

    pub fn volume(&self, name: &str) -> Option<&Volume> {
        let volume = self.volumes.get(name)?;
        Some(volume)
    }

    pub fn bound_volume(&self, claim: &Claim) -> Option<&Volume> {
        self.volume(claim.volume.as_ref()?)
    }

    /// With no name, the default class.
    pub fn storage_class(&self, name: Option<&Text>) -> Option<&StorageClass> {
        let class = match name {
            Some(name) => self.storage_classes.get(name)?,
            None => self.default_storage_class()?,
        };
        Some(class)
    }

    /// The volumes of the pod's claims; `None` for one that is not known or not bound.
    pub fn bound_volumes_of<'a>(
        &'a self,
        pod: &'a Pod,
    ) -> impl Iterator<Item = Option<&'a Volume>> {
        self.claims_of(pod).map(|claim| self.bound_volume(claim?))
    }

    /// The volumes that the pod's replacement will mount: those of its claims, and new ones for
    /// its ephemeral volumes. `None` for one whose place cannot be told.
    pub fn volumes_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = Option<&'a Volume>> {
        let ephemeral = pod.template.details.ephemeral_volumes.iter();
        let new_volumes = ephemeral.map(|volume| self.new_volume(pod, volume));
        self.bound_volumes_of(pod).chain(new_volumes)
    }

    fn new_volume(&self, pod: &Pod, volume: &EphemeralVolume) -> Option<&Volume> {
        let class = self.storage_class(volume.storage_class.as_ref())?;
        let is_predictable = match class.provisioning {
            Provisioning::WaitForFirstConsumer => true,
            // The provisioner picks a zone, and the pod has to follow. The old volume shows
            // whether the class has zones at all.
            Provisioning::Immediate => {
                let old_claim = self.ephemeral_claim(pod, volume);
                let old_volume = old_claim.and_then(|claim| self.bound_volume(claim));
                class.allows_one_domain() || !old_volume.unwrap_or(&class.new_volume).has_topology()
            }
            Provisioning::Static => false,
        };
        is_predictable.then_some(&class.new_volume)
    }

    /// Of several defaults the API server takes the newest, then the first by name.
    fn default_storage_class(&self) -> Option<&Arc<StorageClass>> {
        let defaults = self
            .storage_classes
            .iter()
            .filter(|(_, class)| class.is_default);
        let (_, class) =
            defaults.max_by_key(|(name, class)| (class.created, std::cmp::Reverse(*name)))?;
        Some(class)
    }

    /// The template of the pod that will be scheduled: a bound pod's replacement, or a Pending pod
    /// itself. See [`Template::grown_to`].
    pub fn replacement<'a>(&'a self, pod: PodRef<'a>) -> &'a Arc<Template> {
        let grown_templates = self.grown_templates.get_or_init(|| {
            let mut all = HashMap::default();
            for example in self.examples() {
                if let Some(controller) = self.controller_of(&example)
                    && let Some(requests) = &controller.requests
                    && let Some(grown) = example.template.grown_to(requests)
                {
                    all.insert(example.cohort, Arc::new(grown));
                }
            }
            all
        });
        match grown_templates.get(&pod.cohort) {
            Some(grown) if pod.node_name.is_some() => grown,
            _ => &pod.get().template,
        }
    }

    /// The pod's ReplicaSet, StatefulSet or ReplicationController, if it is known.
    pub fn controller_of(&self, pod: &Pod) -> Option<&Controller> {
        let owner = pod.controller().filter(|owner| owner.is_builtin())?;
        let key = (pod.template.namespace.clone(), owner.name.clone());
        self.controllers
            .get(&(Kind::named(&owner.kind)?, key))
            .map(|controller| &**controller)
    }

    pub fn job_of(&self, pod: &Pod) -> Option<&Job> {
        let owner = pod
            .controller()
            .filter(|owner| owner.kind() == "Job" && owner.is_builtin())?;
        let job = self
            .jobs
            .get(&(pod.template.namespace.clone(), owner.name.clone()))?;
        Some(job)
    }

    pub fn quotas_in(&self, namespace: &str) -> &[Arc<Quota>] {
        self.quotas.get(namespace).map_or(&[], Vec::as_slice)
    }

    pub fn budgets_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a DisruptionBudget> {
        let index = self.budgets.get(pod.namespace());
        index
            .into_iter()
            .flat_map(|index| index.matching(&pod.labels))
            .map(|budget| &**budget)
    }

    /// Whether the budget's operator gets the pod out of the way by itself, once it sees the cordon
    /// or the eviction request.
    pub fn operator_lifts(&self, budget: &DisruptionBudget, pod: &Pod) -> bool {
        match budget.operator {
            _ if budget.fails_to_sync => false,
            Some(BudgetOperator::CloudNativePg) => self.pods_in(pod.namespace()).any(|other| {
                other.controller() == pod.controller()
                    && other.node_name != pod.node_name
                    && other.ready
            }),
            Some(BudgetOperator::Longhorn | BudgetOperator::Strimzi | BudgetOperator::KubeVirt) => {
                true
            }
            Some(BudgetOperator::Other(_)) | None => false,
        }
    }

    /// The selectors of the Services that select the pod.
    pub fn services_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Selector> {
        let index = self.services.get(pod.namespace());
        index
            .into_iter()
            .flat_map(|index| index.matching(&pod.labels))
            .map(|selector| &**selector)
    }
}
