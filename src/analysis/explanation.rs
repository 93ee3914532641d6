//! The data of `reseat explain`. Its fields are the keys of the JSON output.

use serde::Serialize;

use super::{
    moving::{Hint, How},
    shares::Shares,
    verdict::Verdict,
    workload::WorkloadSummary,
};

#[derive(Default, Serialize)]
pub(crate) struct Explanation {
    /// `None` when a node or a workload is explained.
    pub pod: Option<String>,
    pub node: Option<String>,
    pub workload: Option<WorkloadSummary>,
    /// In words, if the node is not ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outage: Option<String>,
    /// Of the node.
    pub requests: Option<Shares>,
    /// Why the cycle would not run.
    pub skipped: Option<String>,
    pub strategies: Vec<Turn>,
    pub placement: Option<Placement>,
    /// The pod has not been given a node.
    #[serde(skip)]
    pub is_pending: bool,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// What one strategy made of the pod or the node.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Turn {
    pub strategy: &'static str,
    pub profile: String,
    /// What it found of the node.
    pub findings: Vec<String>,
    /// Why it does not pick the pod.
    pub passed_over: Vec<String>,
    /// What would keep the pod if it did.
    pub protection: Option<Verdict>,
    pub picks: Vec<TurnPick>,
    pub error: Option<String>,
}

impl Turn {
    /// Whether some picked pod would really go.
    pub fn evicts(&self) -> bool {
        let mut picks = self.picks.iter();
        picks.any(|pick| pick.kept.is_none() && !pick.on_trial)
    }
}

/// A pod that the strategy picked, and what the cycle decided.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TurnPick {
    pub pod: String,
    pub reason: String,
    /// `None` if the pod goes.
    pub kept: Option<Verdict>,
    pub lands_on: Option<String>,
    /// The profile has `dryRun`.
    pub on_trial: bool,
    /// The pod goes, and is the last Ready one of its workload.
    pub downtime: bool,
    /// `None` unless it is a move under a policy with `moves`.
    pub how: Option<How>,
    /// What would let it move, or spare it its downtime.
    pub hint: Option<Hint>,
}

/// How the scheduler sees the pod's replacement, before any eviction.
#[derive(Serialize)]
pub(crate) struct Placement {
    /// The nodes that tie for the highest score.
    pub best: Vec<String>,
    pub nodes: Vec<Rating>,
}

/// A node's score, or the filter that it fails.
#[derive(Serialize)]
pub(crate) struct Rating {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}
