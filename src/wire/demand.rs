//! What a pod requests, by the scheduler's arithmetic.

use std::collections::HashMap;

use super::types::{
    Amounts, Container, ContainerStatus, Pod, PodSpec, PodStatus, Requirements, TemplateContainer,
    TemplateSpec,
};
use crate::cluster::{ContainerRequests, Demand, Interner, Resources, TemplateRequests, quantity};

/// What the scheduler assumes for scoring when a container has no request.
const ASSUMED_CPU: i64 = 100;
const ASSUMED_MEMORY: i64 = 200 << 20;

/// An amount that cannot be read is left out, and noted in `parse_error`.
pub(super) fn resources(amounts: &Amounts, parse_error: &mut Option<String>) -> Resources {
    let mut resources = Resources::default();
    for (name, amount) in amounts {
        match quantity::amount(name, &amount.text) {
            Some(amount) => *resources.slot(name) = amount,
            None => *parse_error = Some(format!("{:?} is not a quantity of {name}", amount.text)),
        }
    }
    resources
}

/// What the spec asks for, and the pod's [`scored_as`](crate::cluster::Template::scored_as). No
/// replacement gets a size that the kubelet has refused, so such a pod counts at the size it has.
pub(super) fn of_pod(pod: &Pod, parse_error: &mut Option<String>) -> (Demand, [i64; 2]) {
    if is_infeasible(&pod.status) {
        demand(&pod.spec, &pod.status, parse_error)
    } else {
        demand(&pod.spec, &PodStatus::default(), parse_error)
    }
}

/// What the pod holds: in mid-resize, the larger of its old and its new size. `None` if the
/// kubelet reports no sizes.
pub(super) fn held(pod: &Pod, parse_error: &mut Option<String>) -> Option<Demand> {
    let status = &pod.status;
    let mut containers = status
        .container_statuses
        .iter()
        .chain(&status.init_container_statuses);
    if status.resources.is_none() && containers.all(|container| container.resources.is_none()) {
        return None;
    }
    let (held, _) = demand(&pod.spec, status, parse_error);
    Some(held)
}

/// `(pod-level requests, or else the containers') + overhead`
fn demand(
    spec: &PodSpec,
    status: &PodStatus,
    parse_error: &mut Option<String>,
) -> (Demand, [i64; 2]) {
    let mut total = containers(spec, status, parse_error);
    let overhead = resources(&spec.overhead, parse_error);
    let scored_as = [
        total.scored_cpu.saturating_add(overhead.cpu),
        total.scored_memory.saturating_add(overhead.memory),
    ];
    let asked = &spec.resources.requests;
    if !asked.is_empty() {
        let reported = status
            .resources
            .as_ref()
            .map(|actual| [&actual.requests, &status.allocated_resources]);
        let pod_level = largest(asked, reported, is_infeasible(status), parse_error).requests;
        for name in asked.keys() {
            if name == "cpu" || name == "memory" || name.starts_with("hugepages-") {
                *total.requests.slot(name) = pod_level.get(name);
            }
        }
        // The assumed amounts now count only for a resource that nothing in the pod requests.
        if total.requests.cpu > 0 {
            total.scored_cpu = total.requests.cpu;
        }
        if total.requests.memory > 0 {
            total.scored_memory = total.requests.memory;
        }
    }
    total.add(&Demand {
        scored_cpu: overhead.cpu,
        scored_memory: overhead.memory,
        requests: overhead,
    });
    total.requests.pods = 1;
    (total, scored_as)
}

/// `max(containers + sidecars, each init container + the sidecars that start before it)`
fn containers(spec: &PodSpec, status: &PodStatus, parse_error: &mut Option<String>) -> Demand {
    let infeasible = is_infeasible(status);
    let mut demand_of = |container: &Container, status: Option<&ContainerStatus>| {
        let mut reported = None;
        if let Some(status) = status
            && let Some(actual) = &status.resources
        {
            reported = Some([&actual.requests, &status.allocated_resources]);
        }
        largest(
            &container.resources.requests,
            reported,
            infeasible,
            parse_error,
        )
    };

    // Each status is taken once, so that a damaged pod with 20,000 containers is not quadratic.
    let mut statuses = HashMap::new();
    for status in status
        .container_statuses
        .iter()
        .chain(&status.init_container_statuses)
    {
        statuses.insert(&status.name, status);
    }

    let mut total = Demand::default();
    let mut init_peak = Demand::default();
    for container in &spec.init_containers {
        if is_sidecar(container) {
            total.add(&demand_of(container, statuses.remove(&container.name)));
        } else {
            let mut beside_sidecars = demand_of(container, None);
            beside_sidecars.add(&total);
            init_peak.raise_to(&beside_sidecars);
        }
    }
    for container in &spec.containers {
        total.add(&demand_of(container, statuses.remove(&container.name)));
    }
    total.raise_to(&init_peak);
    total
}

/// The pod's cpu and memory limits, added up as its requests are.
pub(super) fn limits(spec: &PodSpec) -> [i64; 2] {
    ["cpu", "memory"].map(|resource| {
        let amount = |amounts: &Amounts| quantity::amount(resource, &amounts.get(resource)?.text);
        let limit = |container: &Container| amount(&container.resources.limits).unwrap_or(0);
        let mut total = 0_i64;
        let mut init_peak = 0_i64;
        for container in &spec.init_containers {
            let with_sidecars = total.saturating_add(limit(container));
            init_peak = init_peak.max(with_sidecars);
            if is_sidecar(container) {
                total = with_sidecars;
            }
        }
        for container in &spec.containers {
            total = total.saturating_add(limit(container));
        }
        match amount(&spec.resources.limits).unwrap_or(total.max(init_peak)) {
            0 => 0,
            total => total.saturating_add(amount(&spec.overhead).unwrap_or(0)),
        }
    })
}

/// Whether the kubelet has refused the size in the spec, so that the pod will never have it.
fn is_infeasible(status: &PodStatus) -> bool {
    let mut conditions = status.conditions.iter();
    // Before Kubernetes 1.33 it was a field.
    status.resize == "Infeasible"
        || conditions.any(|condition| {
            condition.r#type == "PodResizePending" && condition.reason == "Infeasible"
        })
}

/// The largest of what is asked for and of the actual and allocated amounts, if they are reported.
fn largest(
    asked: &Amounts,
    reported: Option<[&Amounts; 2]>,
    infeasible: bool,
    parse_error: &mut Option<String>,
) -> Demand {
    let lists: &[&Amounts] = match reported {
        Some([actual, allocated]) if infeasible => &[actual, allocated],
        Some([actual, allocated]) => &[asked, actual, allocated],
        None => &[asked],
    };
    let mut requests = Resources::default();
    for list in lists {
        requests.raise_to(&resources(list, parse_error));
    }
    let named = |name: &str| lists.iter().any(|list| list.contains_key(name));
    Demand {
        scored_cpu: if named("cpu") {
            requests.cpu
        } else {
            ASSUMED_CPU
        },
        scored_memory: if named("memory") {
            requests.memory
        } else {
            ASSUMED_MEMORY
        },
        requests,
    }
}

fn is_sidecar(init_container: &Container) -> bool {
    init_container.restart_policy == "Always"
}

/// The containers and the sidecars.
pub(super) fn long_running(spec: &PodSpec) -> impl Iterator<Item = &Container> {
    let sidecars = spec
        .init_containers
        .iter()
        .filter(|container| is_sidecar(container));
    spec.containers.iter().chain(sidecars)
}

pub(super) fn by_container(
    shared: &mut Interner,
    spec: &PodSpec,
    status: &PodStatus,
) -> Vec<ContainerRequests> {
    let mut actual = HashMap::new();
    if is_infeasible(status) {
        for container in status
            .container_statuses
            .iter()
            .chain(&status.init_container_statuses)
        {
            actual.extend(
                container
                    .resources
                    .as_ref()
                    .map(|sizes| (&container.name, sizes)),
            );
        }
    }
    let containers = long_running(spec).map(|container| {
        let sizes = actual
            .get(&container.name)
            .copied()
            .unwrap_or(&container.resources);
        (&*container.name, &sizes.requests)
    });
    let overhead = (!spec.overhead.is_empty()).then_some(("", &spec.overhead));
    let mut all = Vec::new();
    for (name, amounts) in containers.chain(overhead) {
        let Resources { cpu, memory, .. } = resources(amounts, &mut None);
        all.push(ContainerRequests {
            name: shared.text(name),
            cpu,
            memory,
        });
    }
    all
}

/// What a pod made from a controller's template requests. An amount that cannot be read is left out.
pub(super) fn template_requests(shared: &mut Interner, template: TemplateSpec) -> TemplateRequests {
    let mut spec = PodSpec {
        containers: template.containers.into_iter().map(defaulted).collect(),
        init_containers: template
            .init_containers
            .into_iter()
            .map(defaulted)
            .collect(),
        resources: template.resources,
        ..Default::default()
    };
    // A pod-level limit becomes the request only if no container has one.
    let containers = || spec.containers.iter().chain(&spec.init_containers);
    let limits = &mut spec.resources.limits;
    limits.retain(|name, _| {
        !containers().any(|container| container.resources.requests.contains_key(name))
    });
    request_limits(&mut spec.resources);

    let no_status = PodStatus::default();
    let (total, _) = demand(&spec, &no_status, &mut None);
    let mut total = total.requests;
    total.other.retain(|(_, amount)| *amount > 0);
    TemplateRequests {
        total,
        containers: by_container(shared, &spec, &no_status).into(),
    }
}

fn defaulted(mut container: TemplateContainer) -> Container {
    request_limits(&mut container.resources);
    Container {
        name: container.name,
        resources: container.resources,
        restart_policy: container.restart_policy,
        ..Default::default()
    }
}

/// The API server copies a limit to a missing request in a pod, but not in a template.
fn request_limits(resources: &mut Requirements) {
    for (name, limit) in std::mem::take(&mut resources.limits) {
        resources.requests.entry(name).or_insert(limit);
    }
}
