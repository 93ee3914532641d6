//! RemovePodsViolatingNodeAffinity.

use std::{cell::LazyCell, sync::Arc};

use foldhash::HashMap;

use crate::strategy::{
    args::{PREFERRED, REQUIRED, lists, narrow, unknown_entries},
    prelude::*,
};

/// Evicts pods whose node no longer meets their node affinity, if they fit on one that does.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeAffinity {
    #[serde(flatten)]
    selection: Selection,
    /// Required: requiredDuringSchedulingIgnoredDuringExecution,
    /// preferredDuringSchedulingIgnoredDuringExecution or both.
    node_affinity_type: Vec<String>,
}

impl Plugin for NodeAffinity {
    const NAME: &str = "RemovePodsViolatingNodeAffinity";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;

    fn check(&self, findings: &mut Findings) {
        self.selection.check(findings);
        if self.node_affinity_type.is_empty() {
            findings.error(
                &["nodeAffinityType"],
                format_args!("is required: list {REQUIRED}, {PREFERRED} or both"),
            );
        }
        for (at, complaint) in unknown_entries(&self.node_affinity_type, &[REQUIRED, PREFERRED]) {
            findings.warn(
                &["nodeAffinityType", &at],
                format_args!("is ignored: {complaint}"),
            );
        }
    }
}

impl NodeAffinity {
    /// What the pods that it picks have in common.
    fn predicate(&self) -> &'static str {
        let by_requirement = lists(&self.node_affinity_type, REQUIRED);
        let by_preference = lists(&self.node_affinity_type, PREFERRED);
        match (by_requirement, by_preference) {
            (true, true) => "fail their required node affinity or prefer another node",
            (true, false) => "fail their required node affinity",
            (false, true) => "prefer another node",
            (false, false) => "are examined, since nodeAffinityType lists no known type",
        }
    }
}

impl Strategy for NodeAffinity {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        for kind in &self.node_affinity_type {
            let pods = self.selection.live_pods(cycle);
            self.selection
                .nothing_picked(cycle, pods.len(), self.predicate());
            match kind.as_str() {
                REQUIRED => enforce_required(cycle, pods),
                PREFERRED => enforce_preferred(cycle, pods),
                // `check` has warned of it.
                _ => {}
            }
        }
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(self))
    }

    fn reads(&self) -> Reads {
        Reads::default().placement()
    }
}

/// As upstream has it, a failed `nodeSelector` counts only if the pod has a required affinity too.
fn is_misplaced(pod: &Pod, node: NodeRef<'_>) -> bool {
    let rules = &pod.template.node_rules;
    rules.required.is_some() && !rules.admits(&node)
}

fn enforce_required<'a>(cycle: &mut Cycle<'a>, mut pods: Vec<PodRef<'a>>) {
    narrow(
        cycle,
        &mut pods,
        |pod| pod.node().is_some_and(|node| is_misplaced(&pod, node)),
        "it has no required node affinity that its node fails",
    );
    cycle.order_for_moving(&mut pods);
    let reason = "its node does not meet its required node affinity";
    for pod in pods {
        if cycle.may_evict_without_room() || fits_some_node(cycle, pod, |_| true) {
            cycle.evict(pod, reason);
        } else {
            cycle.keep(pod, reason, KeepReason::NoSuitableNode);
        }
    }
}

fn enforce_preferred<'a>(cycle: &mut Cycle<'a>, pods: Vec<PodRef<'a>>) {
    // Replicas share their rules, so all nodes are weighed once for each workload.
    let mut best_by_rules = HashMap::default();
    for pod in pods {
        let Some(node) = pod.node() else { continue };
        let rules = &pod.get().template.node_rules;
        let best = *best_by_rules.entry(Arc::as_ptr(rules)).or_insert_with(|| {
            let weights = cycle.nodes().map(|node| rules.preference(&node));
            weights.max().unwrap_or(0)
        });
        let here = rules.preference(&node);
        let figures = format_args!("its node meets node preferences of weight {here}");
        if here >= best {
            cycle.pass_over(pod, format_args!("{figures}, and none meets more"));
            continue;
        }
        let reason = format_args!("{figures}, and another {best}");
        if fits_some_node(cycle, pod, |other| rules.preference(&other) > here) {
            cycle.evict(pod, reason);
        } else {
            cycle.keep(pod, reason, KeepReason::NoSuitableNode);
        }
    }
}

fn fits_some_node<'a>(
    cycle: &Cycle<'a>,
    pod: PodRef<'a>,
    is_wanted: impl Fn(NodeRef<'a>) -> bool,
) -> bool {
    let filter = cycle.fit(pod);
    cycle
        .nodes()
        .any(|node| filter.admits(node) && is_wanted(node))
}

/// A better node meets the requirement that the pod's own fails, or more of its preferences. A
/// node is unwanted if the pod fits on another that meets still more.
impl<'a> Goal<'a> for NodeAffinity {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = mover.pod().get();
        if !self.selection.has(pod) {
            return None;
        }
        let rules = &pod.template.node_rules;
        let by_requirement = lists(&self.node_affinity_type, REQUIRED);
        let by_preference =
            lists(&self.node_affinity_type, PREFERRED) && !rules.preferred.is_empty();
        let best = LazyCell::new(|| {
            let weights = mover.options().map(|node| rules.preference(&node));
            weights.max().unwrap_or(0)
        });
        Some(Box::new(move |node| {
            let mut unwanted = by_requirement && is_misplaced(pod, node);
            let mut better = by_requirement && is_misplaced(pod, mover.from());
            if by_preference {
                let there = rules.preference(&node);
                unwanted = unwanted || there < *best;
                better = better || there > rules.preference(&mover.from());
            }
            Place::rate(unwanted, better)
        }))
    }
}
