//! A ResourceQuota, as far as it limits pods.

use super::{Labels, Pod, Qos, Selector, Template, Text};

#[derive(Debug, PartialEq)]
pub(crate) struct Quota {
    pub limits: Box<[QuotaLimit]>,
    /// It covers the pods that are in all of these.
    pub scopes: Box<[QuotaScope]>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct QuotaLimit {
    pub measure: Measure,
    pub hard: i64,
    /// `hard` less what its status says is used.
    pub free: i64,
}

/// What a quota adds up over its pods.
#[derive(Debug, PartialEq)]
pub(crate) enum Measure {
    /// `pods` is a request too, of one for each pod.
    Request(Text),
    /// `count/pods`, which unlike `pods` counts finished pods too.
    PodObjects,
    CpuLimit,
    MemoryLimit,
}

impl Measure {
    pub fn of(&self, template: &Template) -> i64 {
        let [cpu_limit, memory_limit] = template.limits;
        match self {
            Self::Request(resource) => template.asked.requests.get(resource),
            Self::PodObjects => 1,
            Self::CpuLimit => cpu_limit,
            Self::MemoryLimit => memory_limit,
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum QuotaScope {
    BestEffort,
    NotBestEffort,
    /// On the class's name, as if it were the value of a label [`QuotaScope::CLASS`].
    PriorityClass(Selector),
    CrossNamespacePodAffinity,
    /// Pods with a deadline, which no ReplicaSet makes, or volume claims.
    NoReplica,
}

impl QuotaScope {
    pub const CLASS: &str = "PriorityClass";
}

impl Quota {
    /// Whether it may cover a ReplicaSet's pod. `class` is the priority class in the pod template.
    pub fn covers(&self, pod: &Pod, class: Option<&Text>) -> bool {
        self.scopes.iter().all(|scope| match scope {
            QuotaScope::BestEffort => pod.template.qos == Qos::BestEffort,
            QuotaScope::NotBestEffort => pod.template.qos != Qos::BestEffort,
            QuotaScope::PriorityClass(selector) => {
                // A priority without a class in the template comes from the default class.
                let is_unknown = class.is_none() && pod.priority().unwrap_or(0) != 0;
                let label = class.map(|class| (Text::from(QuotaScope::CLASS), class.clone()));
                is_unknown || selector.matches(&Labels::new(label))
            }
            QuotaScope::CrossNamespacePodAffinity => looks_at_other_namespaces(pod),
            QuotaScope::NoReplica => false,
        })
    }
}

fn looks_at_other_namespaces(pod: &Pod) -> bool {
    let rules = &pod.template.pod_rules;
    let preferred = rules.preferred.iter().map(|(_, term)| term);
    let required = rules.affinity.iter().chain(&rules.anti_affinity);
    required.chain(preferred).any(|term| {
        let is_other = |namespace: &Text| *namespace != pod.template.namespace;
        term.namespace_selector.is_some() || term.namespaces.iter().any(is_other)
    })
}
