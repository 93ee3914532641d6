//! What a policy would do to a cluster, as data. It renders nothing and knows no flags.

mod check;
mod drain;
mod explain;
mod explanation;
mod inputs;
mod journal;
mod layout;
mod marks;
mod moving;
mod plan;
mod play;
mod shares;
mod simulate;
mod verdict;
mod what_if;
mod workload;

pub(crate) use check::{Cure, Finding, Findings, Rule, Severity, check};
pub(crate) use drain::{Drain, DrainMove, DrainOptions, DrainPlan, DrainedPod, Role, wait_of};
pub(crate) use explain::{Subject, explain};
pub(crate) use explanation::{Explanation, Placement, Turn, TurnPick};
pub(crate) use inputs::Inputs;
pub(crate) use layout::{Journey, Layout, NodeFate, NodeLayout, WorkloadLayout, pool_of, zone_of};
pub(crate) use marks::{FoundMark, find_marks};
pub(crate) use moving::How;
pub(crate) use plan::{Ending, Eviction, NodeChange, Pick, Plan, ProfileConsolidation};
pub(crate) use play::play;
pub(crate) use shares::{Shares, whole_percent};
pub(crate) use simulate::{Addition, Changes, Scaling, Simulation, lay_out, simulate};
pub(crate) use verdict::Verdict;
pub(crate) use what_if::{Placed, placement_needs, unread_for_policy, unread_warnings};
pub(crate) use workload::Workload;
