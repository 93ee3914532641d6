//! What a cycle needs from outside. It does no I/O and reads no clock itself.

use std::{collections::HashMap, fmt::Display};

use super::{
    Batch, Consolidation, EnabledStrategy, KeepReason, Kept, Ledger, Method, NoSurge, Outcome,
    StopReason,
    answer::Answer,
    ledger::{Cooldown, Move},
};
use crate::cluster::{Key, Millis, NodeRef, Pod, PodRef, Reading};

/// An eviction that has passed every check.
pub(crate) struct EvictionRequest<'o> {
    pub pod: PodRef<'o>,
    pub node: NodeRef<'o>,
    /// Where the replacement is expected.
    pub destination: Option<NodeRef<'o>>,
    /// The pod is to run elsewhere, and not just to restart.
    pub is_move: bool,
    pub strategy: &'o EnabledStrategy,
    pub reason: &'o dyn Display,
    /// When the profile's time window closes, or the pod's own.
    pub not_after: Option<Millis>,
    /// With the cycle's earlier evictions.
    pub ledger: &'o Ledger,
    /// It must be stored first, so that it holds even if the process is killed.
    pub cooldown: Option<Cooldown>,
}

pub(crate) trait Evictor {
    fn evict(&mut self, request: &EvictionRequest<'_>) -> Answer;

    /// Takes moves that are to be carried out over time. A dry run drops them.
    fn enqueue(&mut self, _batch: Batch) {}

    /// The ledger now tells of this pod's eviction. The cycle may never get to hand all of it back.
    fn remember(&mut self, _pod: &Pod, _ledger: &Ledger) {}

    /// Asked between strategies and before each prediction.
    fn halted(&mut self) -> Option<StopReason> {
        None
    }

    /// The time, for a cycle that really takes some.
    fn now(&self) -> Option<Millis> {
        None
    }
}

/// Accepts every request. The cycle has already consulted the disruption budgets.
pub(crate) struct DryRun;

impl Evictor for DryRun {
    fn evict(&mut self, _: &EvictionRequest<'_>) -> Answer {
        Answer::Done
    }
}

/// Measured usage. An error ends the strategy that asked.
pub(crate) trait UsageProvider {
    /// By node name.
    fn nodes(&self) -> Result<HashMap<String, Reading>, String>;

    fn pod(&self, pod: &Pod) -> Option<Reading>;

    /// A share from 0 to 1 for each node that has a sound sample.
    fn query(&self, query: &str) -> Result<HashMap<String, f64>, String>;
}

/// The readings in a snapshot file, by namespace (empty for a node) and name.
impl UsageProvider for HashMap<Key, Reading> {
    fn nodes(&self) -> Result<HashMap<String, Reading>, String> {
        let nodes = self
            .iter()
            .filter(|((namespace, _), _)| namespace.is_empty());
        let nodes: HashMap<_, _> = nodes
            .map(|((_, name), reading)| (name.to_string(), *reading))
            .collect();
        if nodes.is_empty() {
            Err("the snapshot has no NodeMetrics".into())
        } else {
            Ok(nodes)
        }
    }

    fn pod(&self, pod: &Pod) -> Option<Reading> {
        self.get(&(pod.template.namespace.clone(), pod.name.clone()))
            .copied()
    }

    fn query(&self, _: &str) -> Result<HashMap<String, f64>, String> {
        Err("a snapshot cannot answer a Prometheus query; plan against the live cluster".into())
    }
}

/// What became of a pod that a strategy picked.
pub(crate) struct Decision<'d> {
    pub pod: PodRef<'d>,
    pub strategy: &'d EnabledStrategy,
    pub reason: &'d dyn Display,
    pub outcome: Outcome,
    /// Only if the evictor was asked.
    pub answer: Option<&'d Answer>,
    /// The profile has `dryRun`, so nothing was sent.
    pub in_dry_run_profile: bool,
    /// The strategy has a goal, so it means to move the pod and not just to restart it.
    pub is_move: bool,
    /// Where the replacement is expected.
    pub lands: Option<NodeRef<'d>>,
    /// The chance that the move helps, where that was predicted.
    pub chance: Option<f64>,
    /// The pod goes, and its workload has no other Ready pod.
    pub downtime: bool,
    /// Only for a move that goes to the queue.
    pub how: Option<How<'d>>,
    /// What would let a kept pod move, or spare an evicted one its downtime.
    pub hint: Option<Hint>,
}

/// How a queued move is expected to go.
#[derive(Clone, Copy)]
pub(crate) struct How<'d> {
    pub method: Method,
    /// Why the pod is evicted first, though a surge is preferred.
    pub no_surge: Option<NoSurge>,
    /// Why the prediction is against it, if a drain moves it all the same.
    pub despite: Option<KeepReason>,
    /// The nodes that are soft-tainted for this move alone.
    pub steered_past: &'d [NodeRef<'d>],
}

/// What a move came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FollowUp {
    Helped,
    /// To the node that it left, or to one where a strategy would evict it.
    CameBack,
    Pending,
    /// No replacement was seen.
    Unknown,
}

impl FollowUp {
    pub const ALL: [Self; 4] = [Self::Helped, Self::CameBack, Self::Pending, Self::Unknown];

    pub fn label(self) -> &'static str {
        match self {
            Self::Helped => "helped",
            Self::CameBack => "came_back",
            Self::Pending => "pending",
            Self::Unknown => "unknown",
        }
    }
}

/// Somewhere to report.
pub(crate) trait Observer {
    fn decided(&mut self, decision: &Decision<'_>);

    fn strategy_began(&mut self, _strategy: &EnabledStrategy) {}

    fn strategy_ended(&mut self, _strategy: &EnabledStrategy, _error: Option<&str>) {}

    /// A strategy's goal has panicked after the strategy's own turn.
    fn goal_failed(&mut self, strategy: &EnabledStrategy, error: &str) {
        self.warned(strategy, &format_args!("its goal {error}"));
    }
    /// Why a strategy picked no pod at all, in one line.
    fn picked_nothing(&mut self, _strategy: &EnabledStrategy, _why: &str) {}
    /// Whether a [`Hint`] for this pod is worth a few more predictions.
    fn wants_hint(&mut self, _pod: PodRef<'_>) -> bool {
        false
    }
    /// The pod that is being explained.
    fn subject(&self) -> Option<u32> {
        None
    }

    /// What keeps that pod from the strategy that is about to run, if anything.
    fn screened(&mut self, _kept: Option<Kept>) {}

    /// Why a strategy did not pick a pod.
    fn passed_over(&mut self, _strategy: &EnabledStrategy, _pod: PodRef<'_>, _why: &dyn Display) {}

    /// What a strategy found of a node.
    fn rated(&mut self, _strategy: &EnabledStrategy, _node: NodeRef<'_>, _finding: &dyn Display) {}

    /// What ConsolidateNodes frees, and what pins the other nodes.
    fn consolidated(&mut self, _strategy: &EnabledStrategy, _report: &Consolidation) {}

    /// Something that the operator should hear of, once.
    fn warned(&mut self, _strategy: &EnabledStrategy, _warning: &dyn Display) {}

    /// `to` is the node of the replacement.
    fn followed(&mut self, _moved: &Move, _workload: &str, _result: FollowUp, _to: Option<&str>) {}
}

/// A setting under `moves` that the policy lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hint {
    /// With `moves` at all, the pod would wait for its turn.
    Queue,
    Surge,
    Steer,
    SurgeAndSteer,
}
