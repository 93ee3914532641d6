//! A PodDisruptionBudget, and what it allows.

use super::{Pod, scalars::Text, selector::Selector};

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DisruptionBudget {
    pub name: Text,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub allowed: i32,
    pub healthy: i32,
    pub desired_healthy: i32,
    /// How many pods it covers, by its status.
    pub expected: i32,
    /// `None` if its spec sets no limit, or one that cannot be read.
    pub rule: Option<BudgetRule>,
    /// `maxUnavailable: 0` or `minAvailable: 100%`, which owners write to mean "never".
    pub forbids_all: bool,
    /// Its status is behind its spec.
    pub lagging: bool,
    pub always_allow_unhealthy: bool,
    /// The disruption controller cannot count its pods, and so allows no eviction.
    pub fails_to_sync: bool,
    /// `None` if a person has written it.
    pub operator: Option<BudgetOperator>,
}

/// The operator that manages a budget. Such a budget guards data, and an edit would be overwritten.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum BudgetOperator {
    /// It lifts the budget once the node is cordoned and its volumes are detached.
    Longhorn,
    /// On a cordon it promotes another instance, if there is one.
    CloudNativePg,
    /// On an eviction request, its Drain Cleaner has the operator move the pod.
    Strimzi,
    /// On an eviction request, it migrates the virtual machine.
    KubeVirt,
    /// By the kind of the budget's owner, or by its label `managed-by`.
    Other(Text),
}

impl BudgetOperator {
    pub fn name(&self) -> &str {
        match self {
            Self::Longhorn => "Longhorn",
            Self::CloudNativePg => "CloudNativePG",
            Self::Strimzi => "Strimzi",
            Self::KubeVirt => "KubeVirt",
            Self::Other(kind) => kind,
        }
    }
}

impl DisruptionBudget {
    /// Whether it would allow no eviction even with all of its pods healthy, as `minAvailable: 1`
    /// does for a sole replica.
    pub fn never_allows(&self) -> bool {
        let needs_every_pod = self.expected > 0 && self.desired_healthy >= self.expected;
        self.fails_to_sync
            || (self.allowed <= 0 && !self.lagging && (self.forbids_all || needs_every_pod))
    }

    /// A surge's extra pod would get past `maxUnavailable: 0` too, but its owner means "never".
    pub fn never_allows_surge(&self) -> bool {
        self.forbids_all || (self.never_allows() && self.desired_healthy > self.expected)
    }

    /// Whether the API server would count the pod's eviction against it, after `spent` others.
    pub fn charges(&self, pod: &Pod, spent: i32) -> bool {
        let is_met = self.allows_surge(spent) && self.desired_healthy > 0;
        let is_free = !pod.ready && (self.always_allow_unhealthy || is_met);
        pod.is_subject_to_budgets() && !is_free
    }

    /// Whether it allows one more eviction that it charges.
    pub fn allows(&self, spent: i32) -> bool {
        spent < self.allowed
    }

    /// The replacement is Ready before the eviction, so a budget that is met now is met then.
    pub fn allows_surge(&self, spent: i32) -> bool {
        self.healthy.saturating_sub(spent) >= self.desired_healthy
    }

    /// Takes a new count of its pods, as the disruption controller would.
    pub fn recount(&mut self, healthy: i32, expected: i32) {
        // A status allows less than its surplus just after an eviction, or if its sync has failed.
        let withheld = self.surplus().saturating_sub(self.allowed).max(0);
        if expected != self.expected
            && let Some(rule) = self.rule
        {
            self.desired_healthy = rule.desired_healthy(expected);
        }
        self.healthy = healthy;
        self.expected = expected;
        self.allowed = (self.surplus() - withheld).max(0);
    }

    fn surplus(&self) -> i32 {
        self.healthy.saturating_sub(self.desired_healthy).max(0)
    }

    /// What ends a drain's wait for it.
    pub fn what_lifts_it(&self) -> String {
        match &self.operator {
            Some(BudgetOperator::CloudNativePg) if self.never_allows() => {
                "CloudNativePG lifts it by a switchover once it sees the cordon, if the cluster has another instance".into()
            }
            Some(operator) if self.never_allows() => {
                format!("{} lifts it once it sees the drain; leave the budget as it is", operator.name())
            }
            _ if self.never_allows() => format!("its owner must lift it: {}", self.cure()),
            _ => "it lifts once more of its pods are Ready".into(),
        }
    }

    /// What to do about a budget that never allows an eviction.
    pub fn cure(&self) -> String {
        match &self.operator {
            Some(BudgetOperator::CloudNativePg) => {
                "add an instance to the CloudNativePG cluster, so that the primary can switch over".into()
            }
            Some(operator) => format!(
                "{} manages this budget, so leave it as it is, and see that operator's manual on node maintenance",
                operator.name()
            ),
            None if self.fails_to_sync => {
                "give minAvailable as a number of pods, which needs no scale subresource; the budget's events have the cause".into()
            }
            None if self.forbids_all => "set maxUnavailable: 1".into(),
            None => "set maxUnavailable: 1, or run more replicas than minAvailable".into(),
        }
    }
}

/// The limit in a PodDisruptionBudget's spec.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BudgetRule {
    MinAvailable(i32),
    MinAvailablePercent(u8),
    MaxUnavailable(i32),
    MaxUnavailablePercent(u8),
}

impl BudgetRule {
    /// How many of so many pods must stay healthy. The disruption controller rounds both
    /// percentages up.
    pub fn desired_healthy(self, expected: i32) -> i32 {
        let share = |percent: u8| expected.saturating_mul(percent.into()).saturating_add(99) / 100;
        let desired = match self {
            Self::MinAvailable(pods) => pods,
            Self::MinAvailablePercent(percent) => share(percent),
            Self::MaxUnavailable(pods) => expected.saturating_sub(pods),
            Self::MaxUnavailablePercent(percent) => expected.saturating_sub(share(percent)),
        };
        desired.max(0)
    }
}
