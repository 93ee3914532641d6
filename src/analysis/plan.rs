//! The data of `reseat plan`. Its fields are the keys of the JSON output.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use super::{
    moving::{Hint, How},
    shares::Shares,
    verdict::Verdict,
};
use crate::{
    cluster::Text,
    cycle::{Capacity, Consolidation, Kept},
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Plan {
    pub evictions: Vec<Eviction>,
    /// What the profiles with `dryRun` would add in the first cycle.
    pub on_trial: Vec<Eviction>,
    /// Picked in the first cycle, and evicted in none.
    pub kept: Vec<Keep>,
    /// The strategies that picked no pod in the first cycle.
    pub picked_nothing: Vec<IdleStrategy>,
    /// What ConsolidateNodes found in the first cycle, for each profile that enables it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub consolidation: Vec<ProfileConsolidation>,
    pub nodes: Vec<NodeChange>,
    /// The nodes that the listed pods leave empty, and that could then be removed.
    pub freed: Capacity,
    /// They also fill a node that was empty, so what they free is no saving.
    #[serde(skip)]
    pub fills_a_node: bool,
    /// How many pods go in each cycle.
    pub cycles: Vec<usize>,
    /// Only if more than one cycle was asked for.
    pub ending: Option<Ending>,
    /// Why the first cycle would not run.
    pub skipped: Option<String>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
    /// The policy has `moves`.
    #[serde(skip)]
    pub has_moves: bool,
}

impl Plan {
    /// Drops the pods of other namespaces from the lists. The counts by cycle and the nodes'
    /// figures remain those of the whole cluster.
    pub fn narrow_to(&mut self, namespace: &str) {
        let is_inside = |pick: &Pick| &*pick.namespace == namespace;
        self.evictions.retain(|eviction| is_inside(&eviction.pick));
        self.on_trial.retain(|eviction| is_inside(&eviction.pick));
        self.kept.retain(|keep| is_inside(&keep.pick));
    }

    /// The kept pods by reason, the commonest reason first.
    pub fn kept_by_reason(&self) -> Vec<(Kept, Vec<&Pick>)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for keep in &self.kept {
            groups.entry(keep.kept.0).or_default().push(&keep.pick);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, picks)| Reverse(picks.len()));
        groups
    }

    /// The pods that are evicted first though a surge is preferred, by the reason for that.
    pub fn not_surged(&self) -> BTreeMap<&str, Vec<&Pick>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for eviction in self.evictions.iter().chain(&self.on_trial) {
            if let Some(why) = eviction.how.as_ref().and_then(|how| how.no_surge) {
                groups.entry(why).or_default().push(&eviction.pick);
            }
        }
        groups
    }

    /// The pods that a setting under `moves` would help, by the hint's message.
    pub fn hints(&self) -> BTreeMap<&str, Vec<&Pick>> {
        let evictions = self.evictions.iter().chain(&self.on_trial);
        let evicted = evictions.map(|eviction| (&eviction.hint, &eviction.pick));
        let kept = self.kept.iter().map(|keep| (&keep.hint, &keep.pick));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (hint, pick) in evicted.chain(kept) {
            if let Some(hint) = hint {
                groups.entry(hint.message.as_str()).or_default().push(pick);
            }
        }
        groups
    }
}

/// A pod that a strategy picked. A plan can hold every pod of a cluster, so its text is shared.
#[derive(Serialize)]
pub(crate) struct Pick {
    pub namespace: Text,
    pub pod: Text,
    pub node: Text,
    pub strategy: &'static str,
    pub profile: Text,
    /// Why the strategy picked it.
    pub reason: Text,
}

impl Pick {
    /// `namespace/pod`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.namespace, self.pod)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Eviction {
    #[serde(flatten)]
    pub pick: Pick,
    /// Counted from 1.
    pub cycle: usize,
    /// `None` if there will be no replacement, or it fits nowhere.
    pub lands_on: Option<String>,
    /// The chance that the move helps, where that was predicted.
    pub chance: Option<f64>,
    /// The pod is the last Ready one of its workload.
    pub downtime: bool,
    /// `None` unless it is a move under a policy with `moves`.
    pub how: Option<How>,
    /// What would spare it its downtime.
    pub hint: Option<Hint>,
}

#[derive(Serialize)]
pub(crate) struct IdleStrategy {
    pub strategy: &'static str,
    pub profile: String,
    /// Why it picked no pod, in one line.
    pub reason: String,
}

#[derive(Serialize)]
pub(crate) struct ProfileConsolidation {
    pub profile: String,
    #[serde(flatten)]
    pub report: Consolidation,
}

#[derive(Serialize)]
pub(crate) struct Keep {
    #[serde(flatten)]
    pub pick: Pick,
    pub kept: Verdict,
    /// What would let it move.
    pub hint: Option<Hint>,
}

#[derive(Serialize)]
pub(crate) struct NodeChange {
    pub name: String,
    pub before: Shares,
    pub after: Shares,
}

/// How a plan of several cycles ends.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Ending {
    /// A cycle evicted nothing, and nothing was only waiting for its time.
    Settles,
    /// After some moves, each node had the same pods as at an earlier time.
    Loops,
    /// Neither happened in the cycles that were played.
    Unsettled,
}
