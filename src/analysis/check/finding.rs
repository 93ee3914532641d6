//! The data of `reseat check`. Its fields are the keys of the JSON output.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use crate::{cluster::Cost, cycle::Capacity};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Findings {
    pub nodes: usize,
    pub workloads: usize,
    /// Of all nodes, if there are prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_cost: Option<Cost>,
    /// What ConsolidateNodes could free.
    pub freeable: Option<Capacity>,
    /// By rule, then by namespace and name.
    pub findings: Vec<Finding>,
    /// What could not be checked, so that no finding does not read as no fault.
    pub unchecked: Vec<String>,
}

impl Findings {
    pub fn count(&self, severity: Severity) -> usize {
        let findings = self.findings.iter();
        findings.filter(|found| found.severity == severity).count()
    }

    pub fn warnings_with(&self, cure: Cure) -> usize {
        let findings = self.findings.iter();
        let warnings = findings.filter(|found| found.severity == Severity::Warning);
        warnings.filter(|found| found.cure == cure).count()
    }
}

#[derive(Serialize)]
pub(crate) struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// Empty for a finding on a node, a zone or the cluster.
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub message: Box<str>,
    pub cure: Cure,
    /// The recipe to run, or the change to make.
    pub advice: Cow<'static, str>,
    /// The IDs of the workload's running pods, for a fault of a workload.
    #[serde(skip)]
    pub(super) pods: Box<[u32]>,
}

impl Finding {
    /// False for a note that only informs, or is about an add-on that the cluster's provider manages.
    pub fn calls_for_action(&self) -> bool {
        let is_idle_note = self.rule == Rule::LargestPod || *self.namespace == *"kube-system";
        self.severity == Severity::Warning || !is_idle_note
    }

    pub(super) fn new(
        rule: Rule,
        (namespace, name): (&str, &str),
        message: impl Into<Box<str>>,
        cure: Cure,
        advice: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self {
            rule,
            severity: rule.severity(),
            namespace: namespace.into(),
            name: name.into(),
            message: message.into(),
            cure,
            advice: advice.into(),
            pods: Box::default(),
        }
    }
}

/// In the order of the report, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(
    clippy::enum_variant_names,
    reason = "`broken-rule` is its name in the report"
)]
pub(crate) enum Rule {
    DeadNode,
    ExpiredMark,
    CannotRestart,
    OneNode,
    OneZone,
    BrokenRule,
    BlocksDrain,
    UnreadableWindow,
    ZoneLoss,
    SoleReplica,
    AutoscalerEvicts,
    SpareNodes,
    PinsNode,
    StrandedCapacity,
    LargestPod,
    NoRequests,
}

impl Rule {
    pub const ALL: [Self; 16] = [
        Self::DeadNode,
        Self::ExpiredMark,
        Self::CannotRestart,
        Self::OneNode,
        Self::OneZone,
        Self::BrokenRule,
        Self::BlocksDrain,
        Self::UnreadableWindow,
        Self::ZoneLoss,
        Self::SoleReplica,
        Self::AutoscalerEvicts,
        Self::SpareNodes,
        Self::PinsNode,
        Self::StrandedCapacity,
        Self::LargestPod,
        Self::NoRequests,
    ];

    pub fn label(self) -> &'static str {
        self.words().0
    }

    pub fn title(self) -> &'static str {
        self.words().1
    }

    pub fn severity(self) -> Severity {
        if self <= Self::ZoneLoss {
            Severity::Warning
        } else {
            Severity::Note
        }
    }

    #[rustfmt::skip]
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::DeadNode => ("dead-node", "A node is down, and still holds pods"),
            Self::ExpiredMark => ("expired-mark", "A move was neither finished nor undone"),
            Self::UnreadableWindow => ("unreadable-window", "A reseat/window annotation cannot be read"),
            Self::CannotRestart => ("cannot-restart", "A pod's replacement would fit on no node"),
            Self::OneNode => ("one-node", "All replicas are on one node"),
            Self::OneZone => ("one-zone", "All replicas are in one zone"),
            Self::BrokenRule => ("broken-rule", "A required rule no longer holds"),
            Self::BlocksDrain => ("blocks-drain", "A disruption budget can never allow an eviction"),
            Self::ZoneLoss => ("zone-loss", "The other zones lack room for a zone's pods"),
            Self::SoleReplica => ("sole-replica", "A workload rests on one pod"),
            Self::AutoscalerEvicts => ("autoscaler-evicts", "An autoscaler consolidates by evicting pods"),
            Self::SpareNodes => ("spare-nodes", "Nodes could be freed"),
            Self::PinsNode => ("pins-node", "A pod keeps its node from being freed"),
            Self::StrandedCapacity => ("stranded-capacity", "Free capacity that no pod can use"),
            Self::LargestPod => ("largest-pod", "The largest pod that still fits"),
            Self::NoRequests => ("no-requests", "Pods request neither cpu nor memory"),
        }
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.label())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Warning,
    Note,
}

impl Severity {
    pub fn label(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cure {
    /// A move, steered if need be, is predicted to fix it.
    Move,
    /// More nodes like the present ones would.
    Capacity,
    /// Someone has to edit an object.
    Spec,
}

impl Cure {
    pub const ALL: [Self; 3] = [Self::Move, Self::Capacity, Self::Spec];

    pub fn label(self) -> &'static str {
        match self {
            Self::Move => "move",
            Self::Capacity => "capacity",
            Self::Spec => "spec",
        }
    }
}
