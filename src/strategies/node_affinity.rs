use std::cell::LazyCell;

use foldhash::HashMap;

use super::{
    args::{PREFERRED, REQUIRED, lists, unknown_entries},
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
            findings.error(&["nodeAffinityType"], format_args!("is required: list {REQUIRED}, {PREFERRED} or both"));
        }
        for (at, complaint) in unknown_entries(&self.node_affinity_type, &[REQUIRED, PREFERRED]) {
            findings.warn(&["nodeAffinityType", &at], format_args!("is ignored: {complaint}"));
        }
    }
}

fn is_misplaced(pod: &Pod, node: NodeRef<'_>) -> bool {
    let rules = &pod.template.node_rules;
    rules.required.is_some() && !rules.admits(&node)
}

fn required<'a>(cycle: &mut Cycle<'a>, pod: PodRef<'a>, node: NodeRef<'a>) {
    if !is_misplaced(&pod, node) {
        return cycle.pass_over(pod, "it has no required node affinity that its node fails");
    }
    let reason = "its node does not meet its required node affinity";
    let fit = cycle.fit(pod);
    if cycle.nodes().any(|other| fit.admits(other)) {
        cycle.evict(pod, reason);
    } else {
        cycle.keep(pod, reason, Why::NoSuitableNode);
    }
}

/// `highest` is the best sum of weights of any node for the pod.
fn preferred<'a>(cycle: &mut Cycle<'a>, pod: PodRef<'a>, node: NodeRef<'a>, highest: i64) {
    let rules = &pod.template.node_rules;
    let here = rules.preference(&node);
    if here >= highest {
        return cycle
            .pass_over(pod, format_args!("its node meets node preferences of weight {here}, and none meets more"));
    }
    let reason = format_args!("its node meets node preferences of weight {here}, and another {highest}");
    let fit = cycle.fit(pod);
    if cycle.nodes().any(|other| fit.admits(other) && rules.preference(&other) > here) {
        cycle.evict(pod, reason);
    } else {
        cycle.keep(pod, reason, Why::NoSuitableNode);
    }
}

impl Strategy for NodeAffinity {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let mut highest = HashMap::default();
        for kind in &self.node_affinity_type {
            for pod in self.selection.live_pods(cycle) {
                let (Some(node), rules) = (pod.node(), &pod.get().template.node_rules) else { continue };
                if kind == REQUIRED {
                    required(cycle, pod, node);
                } else if kind == PREFERRED {
                    let best = || cycle.nodes().map(|node| rules.preference(&node)).max().unwrap_or(0);
                    let best = *highest.entry(std::sync::Arc::as_ptr(rules)).or_insert_with(best);
                    preferred(cycle, pod, node, best);
                }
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

impl<'a> Goal<'a> for NodeAffinity {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = Some(mover.pod().get()).filter(|pod| self.selection.has(pod))?;
        let rules = &pod.template.node_rules;
        let by_requirement = lists(&self.node_affinity_type, REQUIRED);
        let by_preference = lists(&self.node_affinity_type, PREFERRED) && !rules.preferred.is_empty();
        let best = LazyCell::new(|| mover.options().map(|node| rules.preference(&node)).max().unwrap_or(0));
        Some(Box::new(move |node| {
            let misplaced = |node| by_requirement && is_misplaced(pod, node);
            let weight = |node: NodeRef<'_>| if by_preference { rules.preference(&node) } else { 0 };
            Place::rate(
                misplaced(node) || by_preference && weight(node) < *best,
                misplaced(mover.from()) || weight(node) > weight(mover.from()),
            )
        }))
    }
}
