//! The strategy's arguments, and their checks.

use serde_json::Value;

use crate::{
    strategies::utilization::{self, Thresholds},
    strategy::{
        args::{Names, Span},
        prelude::*,
    },
};

/// Frees nodes: chooses the set of nodes whose pods fit on the others, and empties them. It needs
/// moves.steer, or a scheduler that prefers full nodes.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Consolidate {
    /// How many nodes one cycle empties: a number, or a percentage of the selected nodes, which is
    /// rounded down to at least 1. The default is `10%`.
    #[schemars(with = "Value", extend("type" = ["integer", "string"]))]
    pub(super) max_nodes: MaxNodes,
    /// No move fills a node above these percentages of requests.
    pub(super) target_thresholds: Thresholds,
    /// A younger node is not emptied. The default is `10m`.
    pub(super) min_node_age: Span,
    /// How long an emptied node keeps its soft taint, so that an autoscaler can remove it. The
    /// default is `30m`.
    pub(super) keep_empty_for: Span,
    /// With false, it may put all replicas of a workload on one node, and give up a soft spread or
    /// anti-affinity. The default is true.
    pub(super) keep_redundancy: bool,
    /// Keeps room for so many nodes to fail. With 1, the loss of any one node strands no pod that
    /// would have found a place before. The default is 0.
    pub(super) spare_nodes: u16,
    /// A node with a pod of the namespaces under exclude is not emptied.
    pub(super) evictable_namespaces: Names,
}

impl Default for Consolidate {
    fn default() -> Self {
        Self {
            max_nodes: MaxNodes::Percent(10),
            target_thresholds: Thresholds::new(),
            min_node_age: Span::minutes(10),
            keep_empty_for: Span::minutes(30),
            keep_redundancy: true,
            spare_nodes: 0,
            evictable_namespaces: Names::default(),
        }
    }
}

impl Plugin for Consolidate {
    const NAME: &str = "ConsolidateNodes";
    const POINT: ExtensionPoint = ExtensionPoint::Balance;

    fn check(&self, findings: &mut Findings) {
        let targets = &self.target_thresholds;
        if !targets.is_empty() {
            utilization::check_thresholds(targets, "targetThresholds", findings);
        }
        for (name, hint) in utilization::impossible_resources(targets) {
            findings.warn(
                &["targetThresholds", name],
                format_args!("no node has such a resource, so it limits nothing{hint}"),
            );
        }
        utilization::check_namespaces(&self.evictable_namespaces, findings);
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum MaxNodes {
    Nodes(usize),
    Percent(usize),
}

impl MaxNodes {
    pub fn among(self, nodes: usize) -> usize {
        match self {
            Self::Nodes(most) => most,
            Self::Percent(percent) => (nodes * percent / 100).max(1),
        }
    }
}

impl TryFrom<Value> for MaxNodes {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        if let Some(nodes @ 1..) = written.as_u64() {
            return Ok(Self::Nodes(usize::try_from(nodes).unwrap_or(usize::MAX)));
        }
        if let Some(digits) = written.as_str().and_then(|text| text.strip_suffix('%'))
            && let Ok(percent @ 1..=100) = digits.parse()
        {
            return Ok(Self::Percent(percent));
        }
        Err(format!(
            "expected a number of nodes from 1, or a percentage from \"1%\" to \"100%\", found {written}"
        ))
    }
}
