//! The strategy's arguments.

use crate::{
    cluster::Spread,
    strategy::{
        args::{lists, unknown_entries},
        prelude::*,
    },
};

const HARD: &str = "DoNotSchedule";
const SOFT: &str = "ScheduleAnyway";

/// Evicts the fewest pods that bring each topology spread constraint within its maxSkew.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TopologySpread {
    #[serde(flatten)]
    pub(super) selection: Selection,
    /// The kinds to enforce: DoNotSchedule, which is the default, and ScheduleAnyway.
    constraints: Vec<String>,
    /// A pod goes only if it fits in an emptier domain. The default is true, unless
    /// evictWhenNoNodeFits is set.
    pub(super) topology_balance_node_fit: Option<bool>,
}

impl Plugin for TopologySpread {
    const NAME: &str = "RemovePodsViolatingTopologySpreadConstraint";
    const POINT: ExtensionPoint = ExtensionPoint::Balance;

    fn check(&self, findings: &mut Findings) {
        self.selection.check(findings);
        for (at, complaint) in unknown_entries(&self.constraints, &[HARD, SOFT]) {
            findings.error(&["constraints", &at], complaint);
        }
    }
}

impl TopologySpread {
    /// The kinds to enforce, in words.
    pub(super) fn kinds(&self) -> String {
        if self.constraints.is_empty() {
            HARD.into()
        } else {
            self.constraints.join(" or ")
        }
    }

    /// The pod's constraints that are of a kind to enforce.
    pub(super) fn enforced<'p>(&self, pod: &'p Pod) -> impl Iterator<Item = &'p Spread> {
        pod.template.pod_rules.spread.iter().filter(|spread| {
            if self.constraints.is_empty() {
                return spread.hard;
            }
            lists(&self.constraints, if spread.hard { HARD } else { SOFT })
        })
    }
}
