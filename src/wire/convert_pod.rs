//! The conversion of a pod.

use std::collections::BTreeSet;

use super::{
    convert_rules as rules,
    demand::{self, resources},
    types::{self as wire, Time},
};
use crate::cluster::{
    ClaimSource, Condition, ConditionState, ContainerKind, ContainerState, Details,
    EphemeralVolume, HostPort, Interner, Labels, Owner, PackedTime, Phase, Pod, Qos, Template,
    Text, annotation,
};

/// `parse_error` says why only a part of the pod could be decoded.
pub(super) fn pod(
    shared: &mut Interner,
    pod: &wire::Pod,
    annotations: Labels,
    parse_error: Option<String>,
) -> Pod {
    let wire::Pod {
        metadata,
        spec,
        status,
    } = pod;
    let labels = shared.labels(&metadata.labels);
    let template = template(shared, pod, parse_error);
    let claims = spec
        .volumes
        .iter()
        .filter_map(|volume| volume.source.persistent_volume_claim.as_ref());
    Pod {
        name: metadata.name.as_str().into(),
        uid: metadata.uid.as_str().into(),
        version: metadata.resource_version.parse().unwrap_or(0),
        node_name: shared.optional(&spec.node_name),
        nominated: shared.optional(&status.nominated_node_name),
        labels: shared.labels.share(labels),
        annotations: shared.labels.share(annotations),
        template: shared.templates.share(template),
        claims: claims
            .map(|claim| claim.claim_name.as_str().into())
            .collect(),
        created: Time::millis(metadata.creation_timestamp),
        started: PackedTime::new(Time::millis(status.start_time)),
        deletion: Time::millis(metadata.deletion_timestamp),
        phase: match &*status.phase {
            "Pending" | "" => Phase::Pending,
            "Running" => Phase::Running,
            "Succeeded" => Phase::Succeeded,
            "Failed" => Phase::Failed,
            _ => Phase::Unknown,
        },
        ready: status
            .conditions
            .iter()
            .any(|condition| condition.r#type == "Ready" && condition.status == "True"),
        reason: shared.optional(&status.reason),
        conditions: status
            .conditions
            .iter()
            .map(|given| condition(shared, given))
            .collect(),
        containers: container_states(shared, status),
    }
}

fn condition(shared: &mut Interner, condition: &wire::PodCondition) -> Condition {
    let state = ConditionState {
        kind: shared.text(&condition.r#type),
        status: shared.text(&condition.status),
        reason: shared.text(&condition.reason),
    };
    Condition {
        state: shared.conditions.share(state),
        changed: PackedTime::new(Time::millis(condition.last_transition_time)),
    }
}

/// Leaves out the containers that run and have never restarted, which is nearly all.
fn container_states(shared: &mut Interner, status: &wire::PodStatus) -> Box<[ContainerState]> {
    let lists = [
        (ContainerKind::Main, &status.container_statuses),
        (ContainerKind::Init, &status.init_container_statuses),
        (
            ContainerKind::Ephemeral,
            &status.ephemeral_container_statuses,
        ),
    ];
    let mut states = Vec::new();
    for (kind, list) in lists {
        for container in list {
            let (reason, exit_code) = match (&container.state.terminated, &container.state.waiting)
            {
                (Some(ended), _) => (shared.optional(&ended.reason), Some(ended.exit_code)),
                (None, Some(waiting)) => (shared.optional(&waiting.reason), None),
                (None, None) => (None, None),
            };
            let ended = container.state.terminated.as_ref();
            let ended = ended.and_then(|ended| Time::millis(ended.finished_at));
            let restarts = container.restart_count;
            if restarts > 0 || reason.is_some() || exit_code.is_some() {
                states.push(ContainerState {
                    kind,
                    restarts,
                    reason,
                    exit_code,
                    ended: PackedTime::new(ended),
                });
            }
        }
    }
    states.into()
}

fn template(shared: &mut Interner, pod: &wire::Pod, mut parse_error: Option<String>) -> Template {
    let wire::Pod {
        metadata,
        spec,
        status,
    } = pod;
    let namespace = or_default(&metadata.namespace, "default");
    let (asked, scored_as) = demand::of_pod(pod, &mut parse_error);
    let resizing = demand::held(pod, &mut parse_error).filter(|held| *held != asked);

    let node_rules = rules::node_rules(shared, &spec.node_selector, &spec.affinity.node_affinity);
    let node_rules = or_note(node_rules, &mut parse_error);
    let pod_rules = or_note(rules::pod_rules(shared, pod, namespace), &mut parse_error);
    let tolerations = or_note(
        rules::tolerations(shared, &spec.tolerations),
        &mut parse_error,
    );

    let mut named_resources = BTreeSet::new();
    for container in spec.containers.iter().chain(&spec.init_containers) {
        named_resources.extend(container.resources.requests.keys());
    }
    let has_one_part = demand::long_running(spec).count() == 1 && spec.overhead.is_empty();
    let containers = (!has_one_part).then(|| demand::by_container(shared, spec, status));
    let mut main_images = images(shared, &spec.containers);
    main_images.sort_unstable();
    let is_annotated = |key: &str| metadata.annotations.contains_key(key);
    let grace_seconds = spec.termination_grace_period_seconds.unwrap_or(30);
    let details = Details {
        priority: spec.priority,
        scheduler: shared.text(or_default(&spec.scheduler_name, "default-scheduler")),
        named_resources: named_resources
            .into_iter()
            .map(|name| shared.text(name))
            .collect(),
        init_images: images(shared, &spec.init_containers),
        ports: host_ports(shared, spec),
        ephemeral_volumes: ephemeral_volumes(shared, spec),
        inline_drivers: spec
            .volumes
            .iter()
            .filter_map(|volume| Some(shared.text(&volume.source.csi.as_ref()?.driver)))
            .collect(),
        claim_sources: claim_sources(shared, spec),
        local_storage: spec.volumes.iter().any(is_local),
        local_data: has_local_data(pod),
        empty_dir: spec
            .volumes
            .iter()
            .any(|volume| volume.source.empty_dir.is_some()),
        is_probed: spec.containers.iter().any(|container| {
            container.readiness_probe.is_some() || container.startup_probe.is_some()
        }),
        can_finish: matches!(&*spec.restart_policy, "Never" | "OnFailure"),
        system: shared.optional(&spec.os.name),
        is_autoscaled: is_annotated(annotation::VPA_UPDATES)
            || is_annotated(annotation::VPA_RESIZED),
    };
    Template {
        namespace: shared.text(namespace),
        owners: metadata
            .owner_references
            .iter()
            .map(|reference| owner(shared, reference))
            .collect(),
        qos: qos(pod),
        details: shared.details.share(details),
        asked,
        scored_as,
        limits: demand::limits(spec),
        resizing: resizing.map(Box::new),
        containers: containers.map(|containers| shared.containers.share(containers)),
        images: main_images,
        tolerations: shared.tolerations.share(tolerations),
        node_rules: shared.node_rules.share(node_rules),
        pod_rules: shared.pod_rules.share(pod_rules),
        resource_claims: !spec.resource_claims.is_empty()
            || status.extended_resource_claim_status.is_some(),
        gated: !spec.scheduling_gates.is_empty(),
        grace: grace_seconds.saturating_mul(1000),
        parse_error: parse_error.map(Into::into),
    }
}

fn is_local(volume: &wire::Volume) -> bool {
    volume.source.empty_dir.is_some() || volume.source.host_path.is_some()
}

/// Cluster Autoscaler's rule for the local storage that keeps a pod.
fn has_local_data(pod: &wire::Pod) -> bool {
    let annotated = |key: &str| pod.metadata.annotations.get(key).map_or("", String::as_str);
    if annotated(annotation::SAFE_TO_EVICT) == "true" {
        return false;
    }
    let is_safe = |volume: &wire::Volume| {
        let empty_dir = volume.source.empty_dir.as_ref();
        let mut listed = annotated(annotation::SAFE_VOLUMES)
            .split(',')
            .map(str::trim);
        empty_dir.is_some_and(|empty_dir| empty_dir.medium == "Memory")
            || listed.any(|name| !name.is_empty() && name == volume.name)
    };
    let mut volumes = pod.spec.volumes.iter();
    volumes.any(|volume| is_local(volume) && !is_safe(volume))
}

/// A hand-written snapshot lacks the defaults that the API server fills in.
fn or_default<'a>(text: &'a str, default: &'a str) -> &'a str {
    if text.is_empty() { default } else { text }
}

/// A rule that cannot be read counts as absent, and `parse_error` then keeps the pod in place.
fn or_note<T: Default>(rule: Result<T, String>, parse_error: &mut Option<String>) -> T {
    match rule {
        Ok(rule) => rule,
        Err(error) => {
            *parse_error = Some(error);
            T::default()
        }
    }
}

pub(super) fn owner(shared: &mut Interner, reference: &wire::OwnerReference) -> Owner {
    Owner {
        api_version: shared.text(&reference.api_version),
        kind: shared.text(&reference.kind),
        // The template that holds them is shared already.
        name: reference.name.as_str().into(),
        uid: reference.uid.as_str().into(),
        controller: reference.controller,
    }
}

fn images(shared: &mut Interner, containers: &[wire::Container]) -> Box<[Text]> {
    containers
        .iter()
        .map(|container| shared.text(&container.image))
        .collect()
}

fn host_ports(shared: &mut Interner, spec: &wire::PodSpec) -> Box<[HostPort]> {
    let mut ports = Vec::new();
    for port in demand::long_running(spec).flat_map(|container| &container.ports) {
        if port.host_port > 0 {
            ports.push(HostPort {
                port: port.host_port,
                protocol: shared.text(or_default(&port.protocol, "TCP")),
                address: shared
                    .optional(&port.host_ip)
                    .filter(|address| &**address != "0.0.0.0"),
            });
        }
    }
    ports.into()
}

fn ephemeral_volumes(shared: &mut Interner, spec: &wire::PodSpec) -> Box<[EphemeralVolume]> {
    let mut volumes = Vec::new();
    for volume in &spec.volumes {
        if let Some(source) = &volume.source.ephemeral {
            let class = source
                .volume_claim_template
                .spec
                .storage_class_name
                .as_deref();
            volumes.push(EphemeralVolume {
                name: shared.text(&volume.name),
                storage_class: class.map(|class| shared.text(class)),
            });
        }
    }
    volumes.into()
}

fn claim_sources(shared: &mut Interner, spec: &wire::PodSpec) -> Box<[ClaimSource]> {
    let mut sources = Vec::new();
    for claim in &spec.resource_claims {
        sources.push(match shared.optional(&claim.resource_claim_template_name) {
            Some(template) => ClaimSource::Template(template),
            None => ClaimSource::Claim(shared.text(&claim.resource_claim_name)),
        });
    }
    sources.into()
}

/// The class that the status gives, or else the one that the API server would give.
fn qos(pod: &wire::Pod) -> Qos {
    match &*pod.status.qos_class {
        "BestEffort" => return Qos::BestEffort,
        "Burstable" => return Qos::Burstable,
        "Guaranteed" => return Qos::Guaranteed,
        _ => {}
    }
    let mut sets_any = false;
    let mut all_at_limit = true;
    for container in pod.spec.containers.iter().chain(&pod.spec.init_containers) {
        let requests = resources(&container.resources.requests, &mut None);
        let limits = resources(&container.resources.limits, &mut None);
        for (request, limit) in [(requests.cpu, limits.cpu), (requests.memory, limits.memory)] {
            sets_any |= request > 0 || limit > 0;
            all_at_limit &= limit > 0 && request == limit;
        }
    }
    if !sets_any {
        Qos::BestEffort
    } else if all_at_limit {
        Qos::Guaranteed
    } else {
        Qos::Burstable
    }
}

impl From<wire::BarePod> for wire::Pod {
    fn from(bare: wire::BarePod) -> Self {
        let mut pod = Self::default();
        pod.metadata.name = bare.metadata.name;
        pod.metadata.namespace = bare.metadata.namespace;
        pod.metadata.uid = bare.metadata.uid;
        pod.metadata.resource_version = bare.metadata.resource_version;
        pod.spec.node_name = bare.spec.node_name;
        for container in bare.spec.containers {
            pod.spec.containers.push(wire::Container {
                resources: container.resources,
                ..Default::default()
            });
        }
        pod.status.phase = bare.status.phase;
        pod
    }
}
