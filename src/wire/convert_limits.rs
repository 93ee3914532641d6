//! The conversion of what limits pods by number: attach limits, quotas and a Job's retries.

use std::sync::Arc;

use super::types as wire;
use crate::cluster::{
    CsiDriver, EvictionCost, Interner, Job, Measure, Object, Quota, QuotaLimit, QuotaScope,
    Requirement, Selector, VolumeAttachment, quantity,
};

pub(super) fn csi_drivers(shared: &mut Interner, spec: &wire::CsiNodeSpec) -> Object {
    let mut drivers = Vec::new();
    for driver in &spec.drivers {
        let count = driver.allocatable.count;
        drivers.push(CsiDriver {
            name: shared.text(&driver.name),
            limit: count.map(|count| usize::try_from(count).unwrap_or(0)),
        });
    }
    Object::CsiDrivers(drivers.into())
}

pub(super) fn attachment(shared: &mut Interner, spec: &wire::AttachmentSpec) -> Object {
    Object::VolumeAttachment(Arc::new(VolumeAttachment {
        node: shared.text(&spec.node_name),
        volume: shared.text(&spec.source.persistent_volume_name),
    }))
}

pub(super) fn quota(shared: &mut Interner, quota: &wire::ResourceQuota) -> Object {
    // The API server enforces `status.hard`, and not the spec's.
    let mut limits = Vec::new();
    for (name, hard) in &quota.status.hard {
        let (measure, resource) = match &**name {
            "limits.cpu" => (Measure::CpuLimit, "cpu"),
            "limits.memory" => (Measure::MemoryLimit, "memory"),
            "count/pods" => (Measure::PodObjects, "pods"),
            // No pod requests the likes of `services`, so those limit nothing here.
            name => {
                let resource = name.strip_prefix("requests.").unwrap_or(name);
                (Measure::Request(shared.text(resource)), resource)
            }
        };
        let hard = quantity::amount(resource, &hard.text).unwrap_or(0);
        let used = quota.status.used.get(name);
        let used = used.and_then(|used| quantity::amount(resource, &used.text));
        // While the usage is unknown, the API server admits no pod.
        let free = used.map_or(0, |used| hard - used);
        limits.push(QuotaLimit {
            measure,
            hard,
            free,
        });
    }
    let mut scopes = Vec::new();
    for name in &quota.spec.scopes {
        scopes.extend(scope(shared, name, "Exists", &[]));
    }
    for term in &quota.spec.scope_selector.match_expressions {
        scopes.extend(scope(
            shared,
            &term.scope_name,
            &term.operator,
            &term.values,
        ));
    }
    Object::Quota(Arc::new(Quota {
        limits: limits.into(),
        scopes: scopes.into(),
    }))
}

/// `None` for a scope that has every replica in it, or that is not understood.
fn scope(
    shared: &mut Interner,
    name: &str,
    operator: &str,
    values: &[String],
) -> Option<QuotaScope> {
    match name {
        "BestEffort" => Some(QuotaScope::BestEffort),
        "NotBestEffort" => Some(QuotaScope::NotBestEffort),
        "CrossNamespacePodAffinity" => Some(QuotaScope::CrossNamespacePodAffinity),
        "Terminating" | "VolumeAttributesClass" => Some(QuotaScope::NoReplica),
        QuotaScope::CLASS => Some(QuotaScope::PriorityClass(Selector(vec![Requirement {
            key: shared.text(name),
            operator: operator.parse().ok()?,
            values: values.iter().map(|value| shared.text(value)).collect(),
        }]))),
        _ => None,
    }
}

pub(super) fn job(job: &wire::Job) -> Object {
    let wire::Job { spec, status, .. } = job;
    let default_limit = if spec.backoff_limit_per_index.is_some() {
        i32::MAX
    } else {
        6
    };
    let uncounted = status.uncounted_terminated_pods.failed.len() as i64;
    let failures = i64::from(status.failed) + i64::from(status.terminating) + uncounted;
    Object::Job(Arc::new(Job {
        failures_left: i64::from(spec.backoff_limit.unwrap_or(default_limit)) - failures,
        backoff_limit_per_index: spec.backoff_limit_per_index.map(i64::from),
        eviction: eviction_cost(&spec.pod_failure_policy.rules),
    }))
}

/// The first rule that matches decides. An evicted pod has the condition `DisruptionTarget` for
/// sure, and may have the exit code of SIGKILL or SIGTERM.
fn eviction_cost(rules: &[wire::FailureRule]) -> EvictionCost {
    let mut worst = EvictionCost::Ignored;
    for rule in rules {
        let cost = match &*rule.action {
            "Ignore" => EvictionCost::Ignored,
            "Count" => EvictionCost::Counted,
            _ => EvictionCost::Fatal,
        };
        let is_on_disruption = rule.on_pod_conditions.iter().any(|condition| {
            condition.r#type == "DisruptionTarget" && matches!(&*condition.status, "" | "True")
        });
        if is_on_disruption {
            return worst.max(cost);
        }
        if let Some(codes) = &rule.on_exit_codes {
            let matches = |code: &i32| codes.values.contains(code) == (codes.operator == "In");
            if [137, 143].iter().any(matches) {
                worst = worst.max(cost);
            }
        }
    }
    worst.max(EvictionCost::Counted)
}
