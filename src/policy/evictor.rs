//! The arguments of DefaultEvictor.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::node_selector;
use crate::{
    cluster::Selector,
    cycle::{Protections, Threshold},
    strategy::{Findings, Severity, args::LabelSelector},
    text::duration,
};

pub(super) const NAME: &str = "DefaultEvictor";
const HIGHEST_THRESHOLD: i32 = 2_000_000_000;

/// Decides which pods a profile may evict.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DefaultEvictor {
    pod_protections: PodProtections,
    /// Pods at or above this priority stay. No effect once SystemCriticalPods is lifted.
    priority_threshold: PriorityThreshold,
    /// Only these pods may go.
    label_selector: LabelSelector,
    /// Only pods of these namespaces may go.
    namespace_label_selector: LabelSelector,
    /// A pod stays if its owner has fewer live pods than this.
    min_replicas: u64,
    /// A pod stays if it started more recently than this, such as `10m`.
    min_pod_age: Option<String>,
    /// With Mandatory, the prefer-no-eviction annotation protects a pod.
    no_eviction_policy: NoEvictionPolicy,
    /// If true, a pod goes only if it passes the scheduler's filters on some other node. False
    /// differs from leaving it out: the prediction then no longer keeps a pod that fits nowhere.
    pub node_fit: Option<bool>,
    /// The nodes that nodeFit tries, as a label selector.
    node_selector: String,
    /// The older way to lift PodsWithLocalStorage.
    evict_local_storage_pods: bool,
    /// The older way to lift DaemonSetPods.
    evict_daemon_set_pods: bool,
    /// The older way to lift SystemCriticalPods.
    evict_system_critical_pods: bool,
    /// The older way to lift FailedBarePods.
    evict_failed_bare_pods: bool,
    /// The older way to set PodsWithPVC.
    ignore_pvc_pods: bool,
    /// The older way to set PodsWithoutPDB.
    #[serde(rename = "ignorePodsWithoutPDB")]
    ignore_pods_without_pdb: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct PodProtections {
    /// Protections to lift.
    default_disabled: Vec<DefaultProtection>,
    /// Protections to add.
    extra_enabled: Vec<ExtraProtection>,
    config: Config,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum DefaultProtection {
    PodsWithLocalStorage,
    DaemonSetPods,
    SystemCriticalPods,
    FailedBarePods,
    JobPods,
    DoNotDisrupt,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum ExtraProtection {
    #[serde(rename = "PodsWithPVC")]
    Claims,
    #[serde(rename = "PodsWithReadWriteOnce")]
    SingleWriterClaims,
    #[serde(rename = "PodsWithoutPDB")]
    NoBudget,
    #[serde(rename = "PodsWithResourceClaims")]
    ResourceClaims,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    #[serde(rename = "PodsWithPVC")]
    claims: ClaimConfig,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ClaimConfig {
    /// Narrows PodsWithPVC to claims of these classes, and to those whose class is unknown.
    protected_storage_classes: Vec<StorageClass>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct StorageClass {
    name: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct PriorityThreshold {
    /// At most 2000000000, which is the default. Set this or name.
    value: Option<i32>,
    /// A PriorityClass, which must exist.
    name: String,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[schemars(extend("enum" = ["Preferred", "Mandatory", ""]))]
enum NoEvictionPolicy {
    #[default]
    #[serde(alias = "")]
    Preferred,
    Mandatory,
}

impl DefaultEvictor {
    pub fn protections(&self, findings: &mut Findings) -> Protections {
        self.check_lists(findings);
        let lifts = |protection| self.pod_protections.default_disabled.contains(&protection);
        let adds = |protection| self.pod_protections.extra_enabled.contains(&protection);
        let critical =
            !self.evict_system_critical_pods && !lifts(DefaultProtection::SystemCriticalPods);
        Protections {
            local_storage: !self.evict_local_storage_pods
                && !lifts(DefaultProtection::PodsWithLocalStorage),
            daemon_sets: !self.evict_daemon_set_pods && !lifts(DefaultProtection::DaemonSetPods),
            critical,
            allows_bare: false,
            failed_bare: !self.evict_failed_bare_pods && !lifts(DefaultProtection::FailedBarePods),
            jobs: !lifts(DefaultProtection::JobPods),
            do_not_disrupt: !lifts(DefaultProtection::DoNotDisrupt),
            claims: self.ignore_pvc_pods || adds(ExtraProtection::Claims),
            single_writer_claims: adds(ExtraProtection::SingleWriterClaims),
            storage_classes: self.storage_classes(findings),
            without_budget: self.ignore_pods_without_pdb || adds(ExtraProtection::NoBudget),
            resource_claims: adds(ExtraProtection::ResourceClaims),
            annotated: self.no_eviction_policy == NoEvictionPolicy::Mandatory,
            threshold: self.threshold(critical, findings),
            labels: self.label_selector.checked("labelSelector", findings),
            namespaces: self
                .namespace_label_selector
                .checked("namespaceLabelSelector", findings),
            min_replicas: self.min_replicas,
            min_age: self.min_age(findings),
            node_fit: self.node_fit == Some(true),
            fit_among: self.fit_among(findings),
        }
    }

    fn check_lists(&self, findings: &mut Findings) {
        let lifted = &self.pod_protections.default_disabled;
        let added = &self.pod_protections.extra_enabled;
        for (field, has_repeat) in [
            ("defaultDisabled", has_repeat(lifted)),
            ("extraEnabled", has_repeat(added)),
        ] {
            if has_repeat {
                findings.error(&["podProtections", field], "names a protection twice");
            }
        }
        // These two have no older switch, so a policy that uses the others must be able to lift them.
        let is_new = |protection: &DefaultProtection| {
            matches!(
                protection,
                DefaultProtection::JobPods | DefaultProtection::DoNotDisrupt
            )
        };
        if lifted.iter().all(is_new) && added.is_empty() {
            return;
        }
        let older_switches = [
            ("evictLocalStoragePods", self.evict_local_storage_pods),
            ("evictDaemonSetPods", self.evict_daemon_set_pods),
            ("evictSystemCriticalPods", self.evict_system_critical_pods),
            ("evictFailedBarePods", self.evict_failed_bare_pods),
            ("ignorePvcPods", self.ignore_pvc_pods),
            ("ignorePodsWithoutPDB", self.ignore_pods_without_pdb),
        ];
        for (field, is_set) in older_switches {
            if is_set {
                let message = "cannot stand beside podProtections; say it there instead";
                findings.error(&[field], message);
            }
        }
    }

    /// The list narrows `extraEnabled: [PodsWithPVC]`, but not the older `ignorePvcPods`.
    fn storage_classes(&self, findings: &mut Findings) -> Vec<String> {
        let protections = &self.pod_protections;
        if !protections.extra_enabled.contains(&ExtraProtection::Claims) {
            return Vec::new();
        }
        let classes = &protections.config.claims.protected_storage_classes;
        if classes.iter().any(|class| class.name.is_empty()) {
            let path = [
                "podProtections",
                "config",
                "PodsWithPVC",
                "protectedStorageClasses",
            ];
            findings.error(&path, "each entry needs a name");
        }
        classes.iter().map(|class| class.name.clone()).collect()
    }

    fn min_age(&self, findings: &mut Findings) -> Option<Duration> {
        match duration::parse_or_zero(self.min_pod_age.as_ref()?) {
            Ok(age) => Some(age),
            Err(problem) => {
                findings.error(&["minPodAge"], problem);
                None
            }
        }
    }

    /// Upstream starts with a selector here that does not parse, so it is only a warning.
    fn fit_among(&self, findings: &mut Findings) -> Option<Selector> {
        match self.node_selector.parse() {
            Ok(selector) => {
                node_selector::check_satisfiable(&selector, findings);
                Some(selector)
            }
            Err(problem) => {
                findings.warn(
                    &["nodeSelector"],
                    format_args!("{problem}, so nodeFit keeps every pod"),
                );
                None
            }
        }
    }

    fn threshold(&self, in_effect: bool, findings: &mut Findings) -> Option<Threshold> {
        let PriorityThreshold { value, name } = &self.priority_threshold;
        let threshold = match *value {
            None if name.is_empty() => return None,
            None => Threshold::Class(name.as_str().into()),
            Some(value) => {
                if !name.is_empty() {
                    findings.error(&["priorityThreshold"], "set value or name, not both");
                } else if value > HIGHEST_THRESHOLD {
                    findings.error(
                        &["priorityThreshold", "value"],
                        format_args!("is above the highest allowed, {HIGHEST_THRESHOLD}"),
                    );
                }
                Threshold::Value(value)
            }
        };
        if !in_effect {
            findings.add(
                Severity::Note,
                &["priorityThreshold"],
                "has no effect, since the SystemCriticalPods protection is lifted",
            );
        }
        Some(threshold)
    }
}

fn has_repeat<T: PartialEq>(list: &[T]) -> bool {
    (0..list.len()).any(|index| list[..index].contains(&list[index]))
}
