//! PodLifeTime.

use std::{fmt, time::Duration};

use crate::{
    cluster::{Condition, ContainerKind},
    strategy::{
        args::{Names, lists, unknown_entries},
        prelude::*,
    },
    text::duration,
};

#[rustfmt::skip]
const STATES: [&str; 24] = [
    "Running", "Pending", "Succeeded", "Failed", "Unknown",
    "NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError",
    "PodInitializing", "ContainerCreating", "ImagePullBackOff", "CrashLoopBackOff", "CreateContainerConfigError",
    "ErrImagePull", "CreateContainerError", "InvalidImageName",
    "OOMKilled", "Error", "Completed", "DeadlineExceeded", "Evicted", "ContainerCannotRun", "StartError",
];

/// Evicts pods by age, state, condition or exit code, oldest first. A pod must meet every
/// argument that is given.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodLifeTime {
    #[serde(flatten)]
    selection: Selection,
    /// Only pods created more than this many seconds ago.
    max_pod_life_time_seconds: Option<u64>,
    /// Only pods with one of these as their phase, their reason or a container's reason.
    states: Vec<String>,
    /// Only pods with a condition that matches one of these.
    conditions: Vec<ConditionFilter>,
    /// Only pods with a container that ended with one of these codes.
    exit_codes: Vec<i32>,
    /// The kinds of owner to work on.
    owner_kinds: Names,
    /// Init containers count for states and exitCodes.
    including_init_containers: bool,
    /// Ephemeral containers count for states.
    including_ephemeral_containers: bool,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ConditionFilter {
    /// Such as Ready.
    r#type: String,
    /// True, False or Unknown.
    status: String,
    /// Such as PodCompleted.
    reason: String,
    /// The condition last changed at least this many seconds ago.
    min_time_since_last_transition_seconds: Option<u64>,
}

impl Plugin for PodLifeTime {
    const NAME: &str = "PodLifeTime";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;

    fn check(&self, findings: &mut Findings) {
        self.selection.check(findings);
        self.owner_kinds.check("ownerKinds", findings);
        for (at, complaint) in unknown_entries(&self.states, &STATES) {
            findings.error(&["states", &at], complaint);
        }
        for (at, filter) in self.conditions.iter().enumerate() {
            if *filter == ConditionFilter::default() {
                findings.error(
                    &["conditions", &at.to_string()],
                    "set type, status, reason or minTimeSinceLastTransitionSeconds",
                );
            }
        }
        if self.max_pod_life_time_seconds.is_none()
            && self.states.is_empty()
            && self.conditions.is_empty()
            && self.exit_codes.is_empty()
        {
            findings.error(
                &["maxPodLifeTimeSeconds"],
                "is required, unless states, conditions or exitCodes is set",
            );
        }
    }
}

impl ConditionFilter {
    fn matches(&self, condition: &Condition, cycle: &Cycle<'_>) -> bool {
        let is = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
        let unchanged_for = condition
            .changed
            .get()
            .and_then(|changed| cycle.since(changed));
        let settled = |seconds| unchanged_for >= Some(Duration::from_secs(seconds));
        is(&self.r#type, &condition.kind)
            && is(&self.status, &condition.status)
            && is(&self.reason, &condition.reason)
            && self
                .min_time_since_last_transition_seconds
                .is_none_or(settled)
    }
}

impl PodLifeTime {
    fn listed_state<'p>(&self, pod: &'p Pod) -> Option<&'p str> {
        let ephemeral = pod
            .containers
            .iter()
            .filter(|c| self.including_ephemeral_containers && c.kind == ContainerKind::Ephemeral);
        let reasons = pod
            .states(self.including_init_containers)
            .chain(ephemeral)
            .filter_map(|state| state.reason.as_deref());
        reasons
            .chain(pod.reason.as_deref())
            .chain([pod.phase.name()])
            .find(|state| lists(&self.states, state))
    }

    fn listed_code(&self, pod: &Pod) -> Option<i32> {
        pod.states(self.including_init_containers)
            .filter_map(|state| state.exit_code)
            .find(|code| self.exit_codes.contains(code))
    }

    fn listed_condition<'p>(&self, pod: &'p Pod, cycle: &Cycle<'_>) -> Option<&'p Condition> {
        pod.conditions.iter().find(|condition| {
            self.conditions
                .iter()
                .any(|filter| filter.matches(condition, cycle))
        })
    }

    /// Why the arguments leave the pod out, whatever its age.
    fn exemption(&self, pod: &Pod, cycle: &Cycle<'_>) -> Option<&'static str> {
        let Names { include, exclude } = &self.owner_kinds;
        let is_included = include.is_empty() || pod.has_owner_among(include);
        if !is_included || pod.has_owner_among(exclude) {
            Some("its owner's kind is left out by ownerKinds")
        } else if !self.states.is_empty() && self.listed_state(pod).is_none() {
            Some("it is in none of the listed states")
        } else if !self.conditions.is_empty() && self.listed_condition(pod, cycle).is_none() {
            Some("it has none of the listed conditions")
        } else if !self.exit_codes.is_empty() && self.listed_code(pod).is_none() {
            Some("it has none of the listed exit codes")
        } else {
            None
        }
    }

    /// What the pods that it picks have in common, and how near the oldest pod is.
    fn predicate<'a>(&self, cycle: &Cycle<'a>, pods: &[PodRef<'a>]) -> String {
        let Some(seconds) = self.max_pod_life_time_seconds else {
            return "match the listed states, conditions, exit codes and owners".into();
        };
        let limit = Duration::from_secs(seconds);
        let mut predicate = format!("are over {} old", duration::show(limit));
        match pods.iter().filter_map(|pod| cycle.age(*pod)).max() {
            Some(oldest) if oldest.as_secs() <= seconds => {
                predicate += &format!("; the oldest is {}", duration::rough(oldest));
            }
            Some(_) => predicate += " and match the other arguments",
            None => {}
        }
        predicate
    }

    fn age_and_limit(&self, age: Duration) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(f, "it is {} old", duration::rough(age))?;
            if let Some(seconds) = self.max_pod_life_time_seconds {
                let limit = duration::show(Duration::from_secs(seconds));
                write!(f, ", and the limit is {limit}")?;
            }
            Ok(())
        })
    }

    /// The pod's age, and each listed state, condition or exit code that it has.
    fn reason(&self, pod: &Pod, age: Duration, cycle: &Cycle<'_>) -> String {
        let mut reason = self.age_and_limit(age).to_string();
        if let Some(state) = self.listed_state(pod) {
            reason += &format!("; its state is {state}");
        }
        if let Some(condition) = self.listed_condition(pod, cycle) {
            reason += &format!("; {} is {}", condition.kind, condition.status);
        }
        if let Some(code) = self.listed_code(pod) {
            reason += &format!("; a container ended with {code}");
        }
        reason
    }
}

impl Strategy for PodLifeTime {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let mut pods = self.selection.pods(cycle);
        pods.sort_by_key(|pod| pod.created);
        let predicate = self.predicate(cycle, &pods);
        self.selection.nothing_picked(cycle, pods.len(), predicate);
        for pod in pods {
            let age = cycle.age(pod).unwrap_or_default();
            let limit = self.max_pod_life_time_seconds;
            if limit.is_some_and(|limit| age.as_secs() <= limit) {
                cycle.pass_over(pod, self.age_and_limit(age));
            } else if let Some(why) = self.exemption(&pod, cycle) {
                cycle.pass_over(pod, why);
            } else {
                let reason = self.reason(&pod, age, cycle);
                cycle.evict(pod, reason);
            }
        }
        Ok(())
    }
}
