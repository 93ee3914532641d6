//! One pass over a cluster: strategies pick pods, and the cycle decides whether each may go.
//!
//! Strategies see the `Cycle` in `handle.rs`, which passes their picks to `Executor::evict` in
//! `executor.rs`. Start there. It asks the `Decider`, which owns three parts:
//!
//! | Part | Answers |
//! |---|---|
//! | `admission` | May this pod go? One ordered list of checks |
//! | `prediction` | Would the move help? |
//! | `history` | What did earlier cycles do, and how did it end? |

mod admission;
mod answer;
mod autoscalers;
mod compiled;
mod consolidation;
mod context;
mod decider;
mod dispatcher;
mod evacuation;
mod executor;
mod handle;
mod hints;
mod history;
mod input;
mod last_look;
mod panics;
mod planned;
mod policy;
mod ports;
mod prediction;
mod reads;
mod report;
mod run;
mod strategy;
#[cfg(test)]
mod tests;
mod trial;
mod verdict;
mod window;
mod workloads;

pub(crate) use admission::{Protections, Threshold, opts_out};
pub(crate) use answer::Answer;
pub(crate) use autoscalers::{Karpenter, consolidating_autoscalers};
pub(crate) use compiled::CompiledPolicy;
pub(crate) use consolidation::{Capacity, Consolidation, PinnedNode};
pub(crate) use dispatcher::{Dispatcher, Ruling, Start, Turn};
pub(crate) use evacuation::{Evacuation, try_evacuating};
pub use handle::Cycle;
pub(crate) use history::{Ledger, ledger, ledger::Cooldown};
pub(crate) use input::CycleInput;
pub(crate) use last_look::LastLook;
pub(crate) use planned::{
    Batch, Method, MoveSettings, PlannedMove, QueueView, QueuedMove, Spent, Surge, Urgency,
};
pub(crate) use policy::{Allowance, Breaker, EnabledStrategy, Limits, Profile, Rules};
pub(crate) use ports::{
    Decision, DryRun, EvictionRequest, Evictor, FollowUp, Hint, How, Observer, UsageProvider,
};
pub(crate) use prediction::MOST_STEERING_TAINTS;
pub use prediction::{Goal, Judge, Mover, Place};
pub use reads::Reads;
pub(crate) use reads::{Needs, UsageSource};
pub(crate) use report::Summary;
pub use strategy::{Strategy, StrategyError};
pub(crate) use trial::{Obstacle, Trial};
pub(crate) use verdict::{KeepReason, NoSurge, Protection, StopReason};
pub use verdict::{Kept, Outcome};
pub(crate) use window::{Window, parse_schedule, parse_zone};
pub(crate) use workloads::key as workload_key;
