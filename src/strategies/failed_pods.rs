//! RemoveFailedPods.

use std::time::Duration;

use crate::{
    cluster::Phase,
    strategy::{
        args::{Span, lists},
        prelude::*,
    },
    text::{count, duration},
};

const DEFAULT_MIN_AGE_SECONDS: u64 = 3600;

/// Removes pods in the Failed phase.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct FailedPods {
    #[serde(flatten)]
    selection: Selection,
    /// Only pods at least this old. The default is 3600.
    min_pod_lifetime_seconds: Option<u64>,
    /// Only pods that failed at least this long ago, such as `24h`.
    min_time_since_failure: Option<Span>,
    /// Pods with an owner of one of these kinds stay.
    exclude_owner_kinds: Vec<String>,
    /// Only pods that have, or have a container with, one of these reasons.
    reasons: Vec<String>,
    /// Only pods with a container that ended with one of these codes.
    exit_codes: Vec<i32>,
    /// Init containers count too.
    including_init_containers: bool,
}

impl Plugin for FailedPods {
    const NAME: &str = "RemoveFailedPods";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;

    fn check(&self, findings: &mut Findings) {
        self.selection.check(findings);
    }
}

impl FailedPods {
    /// Why the arguments leave the pod out, whatever its age.
    fn exemption(&self, pod: &Pod, cycle: &Cycle<'_>) -> Option<&'static str> {
        let containers = || pod.states(self.including_init_containers);
        let mut reasons = containers()
            .filter_map(|state| state.reason.as_deref())
            .chain(pod.reason.as_deref());
        let mut codes = containers().filter_map(|state| state.exit_code);
        let failed_for = pod
            .ended()
            .and_then(|time| cycle.since(time))
            .unwrap_or_default();
        if pod.phase != Phase::Failed {
            Some("it has not failed")
        } else if pod.has_owner_among(&self.exclude_owner_kinds) {
            Some("its owner's kind is excluded")
        } else if !self.reasons.is_empty() && !reasons.any(|reason| lists(&self.reasons, reason)) {
            Some("it has none of the listed reasons")
        } else if !self.exit_codes.is_empty() && !codes.any(|code| self.exit_codes.contains(&code))
        {
            Some("it has none of the listed exit codes")
        } else if self
            .min_time_since_failure
            .is_some_and(|least| failed_for < least.0)
        {
            Some("it failed too recently (see minTimeSinceFailure)")
        } else {
            None
        }
    }
}

impl Strategy for FailedPods {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let seconds = self.min_pod_lifetime_seconds;
        let min_age = Duration::from_secs(seconds.unwrap_or(DEFAULT_MIN_AGE_SECONDS));
        let pods = self.selection.pods(cycle);
        let failed = pods.iter().filter(|pod| pod.phase == Phase::Failed).count();
        if failed == 0 {
            self.selection
                .nothing_picked(cycle, pods.len(), "have failed");
        } else {
            cycle.nothing_picked(format_args!(
                "0 of {} are at least {} old and match the other arguments",
                count(failed, "failed pod"),
                duration::show(min_age)
            ));
        }
        for pod in pods {
            if let Some(why) = self.exemption(&pod, cycle) {
                cycle.pass_over(pod, why);
            } else if let Some(age) = cycle.age(pod)
                && age >= min_age
            {
                let age = duration::rough(age);
                cycle.evict(pod, format_args!("it has failed, and is {age} old"));
            } else {
                let min_age = duration::show(min_age);
                cycle.pass_over(pod, format_args!("it is less than {min_age} old"));
            }
        }
        Ok(())
    }
}
