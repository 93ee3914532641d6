//! Checks a v1alpha2 document and builds its rules.

use serde_json::Value;

use super::{
    conflicts,
    conform::{Validator, drop_type_keys},
    format::DeschedulerPolicy,
    guard_rails, moves, node_selector,
    profiles::{self, Profiles},
    providers::{self, Providers},
    schema::Schemas,
};
use crate::{
    cycle::{Breaker, CompiledPolicy, Limits, Rules},
    strategy::{Findings, Gate, Registry, Severity},
};

#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub compiled: CompiledPolicy,
    pub providers: Providers,
    pub failure_events: bool,
}

/// The result is only good if no error was added to `findings`.
pub(super) fn policy(
    mut document: Value,
    registry: &Registry,
    gate: &Gate,
    findings: &mut Findings,
) -> Option<Policy> {
    let schemas = Schemas::new(registry);
    drop_type_keys(&mut document);
    // Upstream ignores an unknown key outside `args`, so such a policy must still start.
    let validator = Validator::new(&schemas.policy, Severity::Warning);
    validator.conform(&mut document, &schemas, findings);
    let file: DeschedulerPolicy = findings.read(&document)?;

    let mut profiles = profiles::build(&file.profiles, registry, &schemas, findings);
    for (written, profile) in file.profiles.iter().zip(&mut profiles.profiles) {
        profile.allow_downtime = written.allow_downtime.unwrap_or(file.allow_downtime);
    }
    moves::apply(&file, &mut profiles.profiles, findings);
    let providers = providers::read(&file, findings);
    conflicts::check(&file, &profiles, &providers, findings);
    Some(Policy {
        compiled: compile(&file, profiles, gate, findings),
        providers,
        failure_events: file.eviction_failure_event_notification,
    })
}

fn compile(
    file: &DeschedulerPolicy,
    built: Profiles,
    gate: &Gate,
    findings: &mut Findings,
) -> CompiledPolicy {
    if file.grace_period_seconds.is_some_and(|seconds| seconds < 0) {
        findings.warn(
            &["gracePeriodSeconds"],
            "is negative, which the API server takes for 1",
        );
    }
    let node_selector = node_selector::parse(&file.node_selector, findings);
    node_selector::check_overlap(&node_selector, &built.profiles, findings);

    let mut listed = built.listed;
    let enables_any = !listed.is_empty();
    listed.retain(|entry| gate.admits(entry.strategy.name));
    if enables_any && listed.is_empty() {
        let message = "--strategies leaves none of their strategies, so nothing will be evicted";
        findings.warn(&["profiles"], message);
    }
    // The sort is stable: every profile's `deschedule` in order, then every profile's `balance`.
    listed.sort_by_key(|entry| entry.point);

    let mut policy = CompiledPolicy::new(Rules {
        node_selector,
        selects_unready_nodes: false,
        limits: Limits {
            total: file.max_no_of_pods_to_evict_total,
            per_node: file.max_no_of_pods_to_evict_per_node,
            per_namespace: file.max_no_of_pods_to_evict_per_namespace,
        },
        grace_period: file.grace_period_seconds,
        paused: file.paused,
        always_request_eviction: file.always_request_eviction,
        min_ready_nodes: file.min_ready_nodes,
        evict_when_no_node_fits: file.evict_when_no_node_fits,
        max_unavailable: guard_rails::max_unavailable(&file.workload_budget, findings),
        cooldown: guard_rails::cooldown(&file.workload_budget, findings),
        breaker: Breaker {
            not_ready_nodes: file.circuit_breaker.max_not_ready_nodes_percent,
            pending_pods: file.circuit_breaker.max_pending_pods_percent,
        },
        profiles: built.profiles,
        strategies: Vec::new(),
    });
    for (position, entry) in listed.into_iter().enumerate() {
        policy.insert(position, entry.strategy, entry.implementation);
    }
    policy
}
