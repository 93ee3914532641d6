//! The DefaultEvictor: which pods a profile leaves alone.

use std::time::Duration;

use crate::{
    cluster::{Kind, Millis, Phase, Pod, Selector, Snapshot, annotation, millis},
    cycle::{
        Needs, Protection, Reads,
        workloads::{self, Workloads},
    },
    text::duration,
};

const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// What a strategy wants of the pods that it picks. Some protections hold only against moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cycle) enum Action {
    /// To restart or remove them. The strategy has no goal.
    Remove,
    /// To have them run elsewhere, with `--prediction off`.
    UnpredictedMove,
    PredictedMove,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Threshold {
    Value(i32),
    Class(String),
}

/// Each switch is true where such pods are protected.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Protections {
    pub local_storage: bool,
    pub daemon_sets: bool,
    pub critical: bool,
    /// The exception: pods with no owner may go. No policy can set it; `reseat drain` does.
    pub allows_bare: bool,
    pub failed_bare: bool,
    pub jobs: bool,
    pub do_not_disrupt: bool,
    pub claims: bool,
    /// Narrows `claims`, unless empty.
    pub storage_classes: Vec<String>,
    /// Only against optional moves.
    pub single_writer_claims: bool,
    pub without_budget: bool,
    pub resource_claims: bool,
    pub annotated: bool,
    pub threshold: Option<Threshold>,
    pub labels: Selector,
    pub namespaces: Selector,
    pub min_replicas: u64,
    pub min_age: Option<Duration>,
    pub node_fit: bool,
    /// The nodes that `node_fit` tries; `None` if the selector did not parse, which leaves it none.
    pub fit_among: Option<Selector>,
}

/// What the protections read besides the pod.
#[derive(Clone, Copy)]
pub(in crate::cycle) struct Facts<'f, 'a> {
    pub snapshot: &'a Snapshot,
    pub workloads: &'f Workloads<'a>,
    pub now: Millis,
    /// `--prediction` is on.
    pub predicts: bool,
}

impl Protections {
    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        if self.node_fit {
            needs.add(Reads::default().placement().0);
        }
        if self.without_budget {
            needs.required.insert(Kind::PodDisruptionBudget);
        }
        if self.claims && !self.storage_classes.is_empty() {
            needs.required.insert(Kind::PersistentVolumeClaim);
        }
        if !self.namespaces.is_empty() {
            needs.required.insert(Kind::Namespace);
        }
        if self.do_not_disrupt {
            needs.optional.insert(Kind::Namespace);
        }
        if matches!(self.threshold, Some(Threshold::Class(_))) {
            needs.required.insert(Kind::PriorityClass);
        }
        needs
    }

    /// The first protection that keeps a pod.
    pub(in crate::cycle) fn keeping(
        &self,
        pod: &Pod,
        action: Action,
        facts: Facts<'_, '_>,
    ) -> Option<Protection> {
        if pod.template.parse_error.is_some() {
            return Some(Protection::Unreadable);
        }
        if pod.is_terminating() {
            return Some(Protection::Terminating);
        }
        if pod.asks_for_eviction() {
            return None;
        }
        self.by_owner(pod)
            .or_else(|| self.by_priority(pod, facts.snapshot))
            .or_else(|| self.by_storage(pod, facts))
            .or_else(|| self.by_settings(pod, facts))
            .or_else(|| self.by_opt_out(pod, action, facts))
            .or_else(|| self.by_restart_group(pod, action, facts))
            .or_else(|| self.by_job(pod, action))
            // Last, because callers take it to mean that nothing but time keeps the pod.
            .or_else(|| self.by_age(pod, facts.now))
    }

    pub(in crate::cycle) fn selects_namespace(&self, pod: &Pod, snapshot: &Snapshot) -> bool {
        if self.namespaces.is_empty() {
            return true;
        }
        let is_known = snapshot.namespaces.contains_key(pod.namespace());
        is_known
            && self
                .namespaces
                .matches(snapshot.namespace_labels(pod.namespace()))
    }

    fn by_owner(&self, pod: &Pod) -> Option<Protection> {
        let is_bare = pod.owners().is_empty() && !self.allows_bare;
        if pod.is_static() {
            Some(Protection::Static)
        } else if is_bare && pod.phase != Phase::Failed {
            Some(Protection::Bare)
        } else if is_bare && self.failed_bare {
            Some(Protection::FailedBare)
        } else if self.daemon_sets && pod.is_owned_by("DaemonSet") {
            Some(Protection::DaemonSet)
        } else {
            None
        }
    }

    fn by_priority(&self, pod: &Pod, snapshot: &Snapshot) -> Option<Protection> {
        if !self.critical {
            return None;
        }
        let priority = pod.priority()?;
        let threshold = match &self.threshold {
            None => CRITICAL_PRIORITY,
            Some(Threshold::Value(value)) => *value,
            // If the class has been deleted, every pod stays.
            Some(Threshold::Class(name)) => snapshot
                .priority_classes
                .get(&**name)
                .copied()
                .unwrap_or(i32::MIN),
        };
        if priority >= CRITICAL_PRIORITY {
            Some(Protection::Critical)
        } else if priority >= threshold {
            Some(Protection::Priority)
        } else {
            None
        }
    }

    fn by_storage(&self, pod: &Pod, facts: Facts<'_, '_>) -> Option<Protection> {
        let details = &pod.template.details;
        // Upstream knows neither the autoscaler's marks nor its exception for memory.
        let has_local_storage = if facts.predicts {
            details.local_data
        } else {
            details.local_storage
        };
        if self.local_storage && has_local_storage {
            Some(Protection::LocalStorage)
        } else if self.claims && self.has_protected_claim(pod, facts.snapshot) {
            Some(Protection::Claim)
        } else if self.resource_claims && !details.claim_sources.is_empty() {
            Some(Protection::ResourceClaim)
        } else {
            None
        }
    }

    /// A claim that is missing or has no class may be of a protected one.
    fn has_protected_claim(&self, pod: &Pod, snapshot: &Snapshot) -> bool {
        snapshot.claims_of(pod).any(|claim| {
            let Some(class) = claim.and_then(|claim| claim.storage_class.as_deref()) else {
                return true;
            };
            self.storage_classes.is_empty() || self.storage_classes.iter().any(|name| name == class)
        })
    }

    fn by_settings(&self, pod: &Pod, facts: Facts<'_, '_>) -> Option<Protection> {
        if self.without_budget && facts.snapshot.budgets_of(pod).next().is_none() {
            return Some(Protection::NoBudget);
        }
        if !self.labels.matches(&pod.labels) {
            return Some(Protection::Labels);
        }
        if self.annotated && pod.has_annotation(annotation::PREFER_NO_EVICTION) {
            return Some(Protection::Annotated);
        }
        if self.min_replicas > 1
            && let [owner] = pod.owners()
            && facts.workloads.live_replicas(owner) < self.min_replicas
        {
            return Some(Protection::FewReplicas);
        }
        None
    }

    fn by_opt_out(&self, pod: &Pod, action: Action, facts: Facts<'_, '_>) -> Option<Protection> {
        if !self.do_not_disrupt {
            return None;
        }
        if denies_eviction(pod) {
            Some(Protection::PodOptedOut)
        } else if facts.snapshot.namespace_opts_out(pod.namespace()) {
            Some(Protection::NamespaceOptedOut)
        } else if facts.snapshot.is_forbidden(Kind::Namespace) {
            Some(Protection::NamespaceUnseen)
        } else if action != Action::Remove && autoscalers_must_not_move(pod, facts.now) {
            Some(Protection::AutoscalerOptOut)
        } else {
            None
        }
    }

    /// The other pods of a LeaderWorkerSet's group would restart with it.
    fn by_restart_group(
        &self,
        pod: &Pod,
        action: Action,
        facts: Facts<'_, '_>,
    ) -> Option<Protection> {
        let group = pod.restart_group().filter(|_| facts.predicts)?;
        let workload = facts.workloads.with_key(&workloads::key(pod))?;
        let mut members = workload
            .pods
            .iter()
            .filter(|other| other.restart_group() == Some(group) && !other.asks_for_eviction());
        members.find_map(|other| {
            self.by_storage(other, facts)
                .or_else(|| self.by_opt_out(other, action, facts))
        })
    }

    /// The pod's work is lost, and a Job counts the eviction as one of its failures.
    fn by_job(&self, pod: &Pod, action: Action) -> Option<Protection> {
        let is_running_job = pod.is_live() && pod.runs_once();
        (self.jobs && action == Action::PredictedMove && is_running_job).then_some(Protection::Job)
    }

    fn by_age(&self, pod: &Pod, now: Millis) -> Option<Protection> {
        is_younger_than(pod, self.min_age?, now).then_some(Protection::Young)
    }
}

/// A pod that has not started is younger than any age.
fn is_younger_than(pod: &Pod, age: Duration, now: Millis) -> bool {
    pod.started
        .get()
        .is_none_or(|started| now - started < millis(age))
}

/// Whether the pod itself asks not to be moved, whatever a policy makes of that.
pub(crate) fn opts_out(pod: &Pod, now: Millis) -> bool {
    denies_eviction(pod) || autoscalers_must_not_move(pod, now)
}

fn denies_eviction(pod: &Pod) -> bool {
    pod.annotations
        .get(annotation::EVICT)
        .is_some_and(annotation::is_denial)
}

/// What Cluster Autoscaler, CAST AI and Karpenter make of their marks on a pod.
fn autoscalers_must_not_move(pod: &Pod, now: Millis) -> bool {
    if !pod.is_live() {
        return false;
    }
    if matches!(
        pod.annotations.get(annotation::SAFE_TO_EVICT),
        Some("false" | "on-completion")
    ) {
        return true;
    }
    let marks = [&pod.labels, &pod.annotations];
    if marks
        .iter()
        .any(|marks| marks.get(annotation::REMOVAL_DISABLED) == Some("true"))
    {
        return true;
    }
    match pod.annotations.get(annotation::DO_NOT_DISRUPT) {
        None => false,
        Some("true") => true,
        Some(text) => duration::parse(text)
            .is_ok_and(|span| !span.is_zero() && is_younger_than(pod, span, now)),
    }
}
