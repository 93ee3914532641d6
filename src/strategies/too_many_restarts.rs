//! RemovePodsHavingTooManyRestarts.

use std::{cmp::Reverse, fmt};

use crate::strategy::{
    args::{lists, unknown_entries},
    prelude::*,
};

/// Evicts pods whose containers have restarted too often.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct TooManyRestarts {
    #[serde(flatten)]
    selection: Selection,
    /// Required. A pod goes when its containers' restarts add up to this.
    pod_restart_threshold: i32,
    /// Init containers count too.
    including_init_containers: bool,
    /// Only pods in one of these states: Running, CrashLoopBackOff.
    states: Vec<String>,
}

impl Plugin for TooManyRestarts {
    const NAME: &str = "RemovePodsHavingTooManyRestarts";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;

    fn check(&self, findings: &mut Findings) {
        self.selection.check(findings);
        if self.pod_restart_threshold < 1 {
            findings.error(
                &["podRestartThreshold"],
                "is required, and must be at least 1",
            );
        }
        for (at, complaint) in unknown_entries(&self.states, &["Running", "CrashLoopBackOff"]) {
            findings.error(&["states", &at], complaint);
        }
    }
}

impl TooManyRestarts {
    fn restarts(&self, pod: &Pod) -> i64 {
        let containers = pod.states(self.including_init_containers);
        containers.map(|state| i64::from(state.restarts)).sum()
    }

    fn figures(&self, pod: &Pod) -> impl fmt::Display {
        let restarts = self.restarts(pod);
        let threshold = self.pod_restart_threshold;
        fmt::from_fn(move |f| {
            write!(
                f,
                "it has restarted {restarts} times, and the threshold is {threshold}"
            )
        })
    }

    /// What the pods that it picks have in common, and how near the worst pod is.
    fn predicate(&self, pods: &[PodRef<'_>]) -> String {
        let threshold = self.pod_restart_threshold;
        let mut predicate = format!("have restarted at least {threshold} times");
        if !self.states.is_empty() {
            predicate += " and are in a listed state";
        }
        if let Some(most) = pods.iter().map(|pod| self.restarts(pod)).max() {
            predicate += &format!("; the most restarts of one pod is {most}");
        }
        predicate
    }

    /// `states` can name the pod's phase, or the reason for which a container is waiting.
    fn is_in_state(&self, pod: &Pod) -> bool {
        let waiting = pod
            .states(self.including_init_containers)
            .filter(|state| state.exit_code.is_none());
        let mut states = waiting
            .filter_map(|state| state.reason.as_deref())
            .chain([pod.phase.name()]);
        self.states.is_empty() || states.any(|state| lists(&self.states, state))
    }
}

impl Strategy for TooManyRestarts {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let pods = self.selection.pods(cycle);
        self.selection
            .nothing_picked(cycle, pods.len(), self.predicate(&pods));
        let mut picked = Vec::new();
        for &pod in &pods {
            if self.restarts(&pod) < i64::from(self.pod_restart_threshold) {
                cycle.pass_over(pod, self.figures(&pod));
            } else if !self.is_in_state(&pod) {
                cycle.pass_over(pod, "it is in none of the listed states");
            } else {
                picked.push(pod);
            }
        }
        // Upstream's order, which decides who goes under a limit: by node, most restarts first.
        picked.sort_by_key(|pod| (pod.node().map(|node| node.id), Reverse(self.restarts(pod))));
        for pod in picked {
            cycle.evict(pod, self.figures(&pod));
        }
        Ok(())
    }
}
