//! The conversion of Karpenter's objects.

use std::sync::Arc;

use super::types as wire;
use crate::{
    cluster::{Interner, NodePool, Object, PoolBudget},
    text::duration,
};

pub(super) fn node_claim(shared: &mut Interner, status: &wire::NodeClaimStatus) -> Object {
    let mut conditions = status.conditions.iter();
    let is_drifted =
        conditions.any(|condition| condition.r#type == "Drifted" && condition.status == "True");
    Object::DriftedNode(is_drifted.then(|| shared.text(&status.node_name)))
}

pub(super) fn node_pool(shared: &mut Interner, spec: &wire::NodePoolSpec) -> Object {
    let disruption = &spec.disruption;
    let budgets = disruption
        .budgets
        .iter()
        .map(|written| budget(shared, written));
    Object::NodePool(Arc::new(NodePool {
        is_static: spec.replicas.is_some(),
        never_consolidates: disruption.consolidate_after == "Never",
        removes_only_empty_nodes: disruption.consolidation_policy == "WhenEmpty",
        budgets: budgets.collect(),
    }))
}

/// As for Karpenter, one that cannot be read allows nothing.
fn budget(shared: &mut Interner, written: &wire::PoolBudget) -> PoolBudget {
    let length = duration::parse(&written.duration).ok();
    PoolBudget {
        reasons: written
            .reasons
            .iter()
            .map(|reason| shared.text(reason))
            .collect(),
        nodes: written.nodes.trim_end_matches('%').parse().unwrap_or(0),
        is_percent: written.nodes.ends_with('%'),
        window: length.map(|length| (shared.text(&written.schedule), length)),
    }
}
