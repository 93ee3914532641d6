//! RemovePodsViolatingNodeTaints.

use crate::{
    cluster::{Effect, Node, Taint},
    strategy::{args::narrow, prelude::*},
};

/// Evicts pods that do not tolerate a NoSchedule taint of their node.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeTaints {
    #[serde(flatten)]
    selection: Selection,
    /// PreferNoSchedule taints count too.
    include_prefer_no_schedule: bool,
    /// Taints to ignore, each as `key` or `key=value`.
    excluded_taints: Vec<String>,
    /// The only taints that count. An empty list includes none; without the list, all count.
    included_taints: Option<Vec<String>>,
}

impl Plugin for NodeTaints {
    const NAME: &str = "RemovePodsViolatingNodeTaints";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;

    fn check(&self, findings: &mut Findings) {
        self.selection.check(findings);
        let included = self.included_taints.as_deref().unwrap_or_default();
        if !included.is_empty() && !self.excluded_taints.is_empty() {
            findings.error(
                &["includedTaints"],
                "set includedTaints or excludedTaints, not both",
            );
        }
    }
}

impl NodeTaints {
    /// Whether the arguments make the strategy evict for this taint.
    fn counts(&self, taint: &Taint) -> bool {
        let effect_counts = match taint.effect {
            Effect::NoSchedule => true,
            Effect::PreferNoSchedule => self.include_prefer_no_schedule,
            // Kubernetes itself evicts for these.
            Effect::NoExecute => false,
        };
        let is_in = |list: &[String]| list.iter().any(|entry| names(entry, taint));
        effect_counts
            && self.included_taints.as_deref().is_none_or(is_in)
            && !is_in(&self.excluded_taints)
    }

    /// The node's first taint that counts and that the pod does not tolerate.
    fn violated<'n>(&self, pod: &Pod, node: &'n Node) -> Option<&'n Taint> {
        let mut taints = node.taints.iter();
        taints.find(|taint| self.counts(taint) && !taint.is_tolerated(&pod.template.tolerations))
    }

    fn violated_in_place<'a>(&self, pod: PodRef<'a>) -> Option<&'a Taint> {
        self.violated(&pod, pod.node()?.get())
    }
}

/// Whether an entry, `key` or `key=value`, names the taint. As upstream has it, `key=` names none.
fn names(entry: &str, taint: &Taint) -> bool {
    match entry.split_once('=') {
        Some((key, value)) => *taint.key == *key && *taint.value == *value && !value.is_empty(),
        None => *taint.key == *entry,
    }
}

impl Strategy for NodeTaints {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let mut pods = self.selection.live_pods(cycle);
        let predicate = "are on a node with a taint that counts and that they do not tolerate";
        self.selection.nothing_picked(cycle, pods.len(), predicate);
        narrow(
            cycle,
            &mut pods,
            |pod| self.violated_in_place(pod).is_some(),
            "it tolerates every taint of its node that counts",
        );
        cycle.order_for_moving(&mut pods);
        for pod in pods {
            if let Some(taint) = self.violated_in_place(pod) {
                cycle.evict(pod, format_args!("it does not tolerate the taint {taint}"));
            }
        }
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(self))
    }
}

/// Any node is better that has no taint for which the pod would be evicted again.
impl<'a> Goal<'a> for NodeTaints {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = mover.pod();
        if !self.selection.has(&pod) {
            return None;
        }
        Some(Box::new(move |node| {
            if self.violated(&pod, &node).is_some() {
                Place::Unwanted
            } else {
                Place::Better
            }
        }))
    }
}
