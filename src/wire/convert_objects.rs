//! The conversion of every kind but pods.

use std::sync::Arc;

use super::{
    convert_pod::owner,
    convert_rules::{effect, node_terms, selector},
    demand::{resources, template_requests},
    types::{self as wire, IntOrString, Time},
};
use crate::cluster::{
    BudgetOperator, BudgetRule, Claim, Controller, Deployment, DisruptionBudget, Effect, Interner,
    Labels, Namespace, Node, NodeTerm, Object, Operator, Owner, Provisioning, Requirement,
    Selector, StorageClass, Taint, Text, Volume, annotation, fingerprint, image_id,
};

pub(super) fn node(shared: &mut Interner, node: &wire::Node, annotations: Labels) -> Object {
    let wire::Node {
        metadata,
        spec,
        status,
    } = node;
    let mut taints = Vec::new();
    for taint in &spec.taints {
        taints.push(Taint {
            key: shared.text(&taint.key),
            value: shared.text(&taint.value),
            // As NoExecute, an unknown effect keeps pods off the node and no strategy evicts for it.
            effect: effect(&taint.effect).unwrap_or(Effect::NoExecute),
        });
    }
    let own_taint = taints
        .iter()
        .position(|taint| *taint.key == *Taint::AVOID && !taint.is_hard());
    if let Some(position) = own_taint {
        taints.remove(position);
    }
    let mut images = Vec::new();
    for image in &status.images {
        for name in &image.names {
            images.push((image_id(name), image.size_bytes.clamp(0, 1 << 50)));
        }
    }
    images.sort_unstable();
    let amounts = if status.allocatable.is_empty() {
        &status.capacity
    } else {
        &status.allocatable
    };
    let mut parse_error = None;
    let allocatable = resources(amounts, &mut parse_error);
    let mut conditions = status.conditions.iter();
    let outage =
        conditions.find(|condition| condition.r#type == "Ready" && condition.status != "True");

    Object::Node(Arc::new(Node {
        name: shared.text(&metadata.name),
        labels: shared.labels(&metadata.labels),
        annotations,
        created: Time::millis(metadata.creation_timestamp),
        resource_version: metadata.resource_version.as_str().into(),
        taints: taints.into(),
        own_taint,
        has_annotations: !metadata.annotations.is_empty(),
        cordoned: spec.unschedulable,
        // A node whose size cannot be read is left alone, like one that is down.
        ready: outage.is_none() && parse_error.is_none(),
        down_since: outage.and_then(|outage| Time::millis(outage.last_transition_time)),
        allocatable,
        images: images.into(),
        kubelet_minor: minor_version(&status.node_info.kubelet_version),
    }))
}

/// 34 for `v1.34.3-eks`.
pub(crate) fn minor_version(version: &str) -> Option<u32> {
    version.split('.').nth(1)?.parse().ok()
}

pub(super) fn namespace(shared: &mut Interner, metadata: &wire::Meta) -> Object {
    let evict = metadata.annotations.get(annotation::EVICT);
    Object::Namespace(Arc::new(Namespace {
        labels: Arc::new(shared.labels(&metadata.labels)),
        opts_out: evict.is_some_and(|value| annotation::is_denial(value)),
        window: metadata
            .annotations
            .get(annotation::WINDOW)
            .map(|text| text.as_str().into()),
    }))
}

pub(super) fn budget(shared: &mut Interner, budget: &wire::Budget) -> Object {
    let wire::Budget {
        metadata,
        spec,
        status,
    } = budget;
    let none_may_go = spec
        .max_unavailable
        .as_ref()
        .is_some_and(IntOrString::is_zero);
    let all_must_stay = spec.min_available.as_ref().and_then(IntOrString::percent) == Some(100);
    Object::DisruptionBudget(Arc::new(DisruptionBudget {
        name: metadata.name.as_str().into(),
        // A selector that cannot be read is taken to cover every pod.
        selector: spec
            .selector
            .as_ref()
            .map(|given| selector(shared, given).unwrap_or_default()),
        allowed: status.disruptions_allowed,
        healthy: status.current_healthy,
        desired_healthy: status.desired_healthy,
        expected: status.expected_pods,
        rule: budget_rule(spec),
        forbids_all: none_may_go || all_must_stay,
        lagging: status.observed_generation < metadata.generation,
        always_allow_unhealthy: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        fails_to_sync: status
            .conditions
            .iter()
            .any(|condition| condition.reason == "SyncFailed"),
        operator: budget_operator(shared, budget),
    }))
}

/// Known operators are told by the labels that their budgets select, since not all own them.
fn budget_operator(shared: &mut Interner, budget: &wire::Budget) -> Option<BudgetOperator> {
    let selects = |prefix: &str| {
        let mut keys = budget
            .spec
            .selector
            .iter()
            .flat_map(|selector| selector.match_labels.keys());
        keys.any(|key| key.starts_with(prefix))
    };
    let known = [
        ("longhorn.io/", BudgetOperator::Longhorn),
        ("cnpg.io/instanceRole", BudgetOperator::CloudNativePg),
        ("strimzi.io/", BudgetOperator::Strimzi),
        ("kubevirt.io/created-by", BudgetOperator::KubeVirt),
    ];
    if let Some((_, operator)) = known.into_iter().find(|(prefix, _)| selects(prefix)) {
        return Some(operator);
    }
    match budget.metadata.owner_references.first() {
        Some(owner) if owner.api_version.starts_with("postgresql.cnpg.io/") => {
            Some(BudgetOperator::CloudNativePg)
        }
        Some(owner) => Some(BudgetOperator::Other(shared.text(&owner.kind))),
        None => {
            let manager = budget.metadata.labels.get("app.kubernetes.io/managed-by")?;
            manager
                .contains("operator")
                .then(|| BudgetOperator::Other(shared.text(manager)))
        }
    }
}

fn budget_rule(spec: &wire::BudgetSpec) -> Option<BudgetRule> {
    let percent = |limit: &IntOrString| u8::try_from(limit.percent()?).ok();
    if let Some(limit) = &spec.max_unavailable {
        return match limit.number() {
            Some(pods) => Some(BudgetRule::MaxUnavailable(pods)),
            None => percent(limit).map(BudgetRule::MaxUnavailablePercent),
        };
    }
    let limit = spec.min_available.as_ref()?;
    match limit.number() {
        Some(pods) => Some(BudgetRule::MinAvailable(pods)),
        None => percent(limit).map(BudgetRule::MinAvailablePercent),
    }
}

pub(super) fn claim(shared: &mut Interner, claim: &wire::Claim) -> Object {
    let spec = &claim.spec;
    let has_mode = |mode: &str| spec.access_modes.iter().any(|listed| listed == mode);
    Object::Claim(Arc::new(Claim {
        storage_class: shared.optional(&spec.storage_class_name),
        volume: shared.optional(&spec.volume_name),
        exclusive: has_mode("ReadWriteOncePod"),
        single_node: !has_mode("ReadWriteMany") && !has_mode("ReadOnlyMany"),
        terminating: Time::millis(claim.metadata.deletion_timestamp).is_some(),
    }))
}

pub(super) fn volume(shared: &mut Interner, volume: &wire::PersistentVolume) -> Object {
    let mut zones = Vec::new();
    for key in Volume::ZONE_LABELS.into_iter().flatten() {
        // A regional disk lists its zones as `a__b`.
        if let Some(list) = volume.metadata.labels.get(key) {
            let values = list
                .split("__")
                .map(|zone| shared.text(zone.trim()))
                .collect();
            zones.push((shared.text(key), values));
        }
    }
    // Terms that cannot be read reach no node.
    let required = volume.spec.node_affinity.required.as_ref();
    let affinity = required.map(|terms| node_terms(shared, terms).unwrap_or_default());
    Object::Volume(Arc::new(Volume {
        affinity,
        zones,
        csi: csi_volume(shared, volume),
    }))
}

/// The scheduler counts an in-tree disk against the CSI driver that has taken over its plugin.
fn csi_volume(shared: &mut Interner, volume: &wire::PersistentVolume) -> Option<(Text, u64)> {
    let source = &volume.spec.source;
    if let Some(csi) = &source.csi {
        return Some((shared.text(&csi.driver), fingerprint(&csi.volume_handle)));
    }
    let in_tree = [
        (&source.aws_elastic_block_store, "kubernetes.io/aws-ebs"),
        (&source.azure_disk, "kubernetes.io/azure-disk"),
        (&source.cinder, "kubernetes.io/cinder"),
        (&source.gce_persistent_disk, "kubernetes.io/gce-pd"),
        (&source.portworx_volume, "kubernetes.io/portworx-volume"),
    ];
    let (_, plugin) = in_tree.into_iter().find(|(disk, _)| disk.is_some())?;
    Some((
        shared.text(csi_driver(plugin)),
        fingerprint(&volume.metadata.name),
    ))
}

fn csi_driver(provisioner: &str) -> &str {
    match provisioner {
        "kubernetes.io/aws-ebs" => "ebs.csi.aws.com",
        "kubernetes.io/azure-disk" => "disk.csi.azure.com",
        "kubernetes.io/cinder" => "cinder.csi.openstack.org",
        "kubernetes.io/gce-pd" => "pd.csi.storage.gke.io",
        "kubernetes.io/portworx-volume" => "pxd.portworx.com",
        driver => driver,
    }
}

pub(super) fn storage_class(shared: &mut Interner, class: &wire::StorageClass) -> Object {
    let mut terms = Vec::new();
    for term in &class.allowed_topologies {
        let mut labels = Selector::default();
        for expression in &term.match_label_expressions {
            labels.0.push(Requirement {
                key: shared.text(&expression.key),
                operator: Operator::In,
                values: expression
                    .values
                    .iter()
                    .map(|value| shared.text(value))
                    .collect(),
            });
        }
        terms.push(NodeTerm {
            labels,
            name: Selector::default(),
        });
    }
    let provisioning = if class.provisioner == "kubernetes.io/no-provisioner" {
        Provisioning::Static
    } else if class.volume_binding_mode == "WaitForFirstConsumer" {
        Provisioning::WaitForFirstConsumer
    } else {
        Provisioning::Immediate
    };
    let is_true = |key: &&str| {
        class
            .metadata
            .annotations
            .get(*key)
            .is_some_and(|value| value == "true")
    };
    Object::StorageClass(Arc::new(StorageClass {
        new_volume: Volume {
            affinity: (!terms.is_empty()).then(|| terms.into()),
            zones: Vec::new(),
            csi: None,
        },
        provisioning,
        driver: shared.text(csi_driver(&class.provisioner)),
        is_default: annotation::ON_STORAGE_CLASSES.iter().any(is_true),
        created: Time::millis(class.metadata.creation_timestamp),
    }))
}

pub(super) fn controller(
    shared: &mut Interner,
    metadata: &wire::Meta,
    spec: wire::SetSpec,
    conditions: &[wire::Condition],
) -> Object {
    let deployment = metadata
        .owner_references
        .iter()
        .find(|reference| reference.controller && reference.kind == "Deployment")
        .map(|reference| owner(shared, reference))
        .filter(Owner::is_builtin);
    let replicas = spec.replicas.unwrap_or(1);
    let priority_class = shared.optional(&spec.template.spec.priority_class_name);
    let requests = (replicas > 0).then(|| template_requests(shared, spec.template.spec));
    Object::Controller(Arc::new(Controller {
        uid: shared.text(&metadata.uid),
        selector: selector(shared, &spec.selector).unwrap_or_default(),
        replicas,
        requests: requests.map(|requests| shared.template_requests.share(requests)),
        priority_class,
        is_parallel: spec.pod_management_policy == "Parallel",
        first_ordinal: spec.ordinals.start,
        deployment,
        terminating: Time::millis(metadata.deletion_timestamp).is_some(),
        cannot_create: conditions.iter().any(|condition| {
            condition.r#type == "ReplicaFailure"
                && condition.status == "True"
                && condition.reason != "FailedDelete"
        }),
    }))
}

/// A ReplicationController differs from a ReplicaSet only in the form of its selector.
impl From<wire::ReplicationSpec> for wire::SetSpec {
    fn from(spec: wire::ReplicationSpec) -> Self {
        Self {
            replicas: spec.replicas,
            selector: wire::LabelSelector {
                match_labels: spec.selector,
                match_expressions: Vec::new(),
            },
            template: spec.template,
            ..Self::default()
        }
    }
}

pub(super) fn deployment(shared: &mut Interner, deployment: &wire::Deployment) -> Object {
    let wire::Deployment {
        metadata,
        spec,
        status,
    } = deployment;
    let max_unavailable = spec.strategy.rolling_update.max_unavailable.as_ref();
    // An absent maxSurge means 25%.
    let max_surge = spec.strategy.rolling_update.max_surge.as_ref();
    Object::Deployment(Arc::new(Deployment {
        uid: shared.text(&metadata.uid),
        replicas: spec.replicas.unwrap_or(1),
        may_surge: spec.strategy.r#type != "Recreate"
            && !max_surge.is_some_and(IntOrString::is_zero),
        may_all_be_down: max_unavailable
            .is_some_and(|most| covers_all(most, spec.replicas.unwrap_or(1))),
        min_ready: i64::from(spec.min_ready_seconds.max(0)) * 1000,
        rolling: status.updated_replicas < status.replicas,
        lagging: status.observed_generation < metadata.generation,
        terminating: Time::millis(metadata.deletion_timestamp).is_some(),
    }))
}

/// Whether a `maxUnavailable` lets every replica be down. A percentage is rounded down.
fn covers_all(most: &IntOrString, replicas: i32) -> bool {
    most.number().is_some_and(|most| most >= replicas)
        || most.percent().is_some_and(|most| most >= 100)
}
