//! A pod that a strategy has picked, with all that a check may read.

use super::{Action, EvictionCounts};
use crate::{
    cluster::PodRef,
    cycle::{
        EnabledStrategy, Method, MoveSettings, Profile, Protection, Rules,
        context::{Context, Scope},
        history::History,
        planned::Urgency,
        workloads::Workload,
    },
    placement::{ClusterState, breaks_own_rule},
};

#[derive(Clone, Copy)]
pub(in crate::cycle) struct Candidate<'c, 'a> {
    pub pod: PodRef<'a>,
    pub strategy: &'a EnabledStrategy,
    pub action: Action,
    /// `None` if the pod is evicted at once.
    pub moves: Option<MoveSettings>,
    pub method: Method,
    pub context: &'c Context<'a>,
    /// The cycle's evictions so far.
    pub counts: &'c EvictionCounts<'a>,
    pub history: &'c History<'a>,
    pub state: &'c ClusterState<'a>,
}

impl<'c, 'a> Candidate<'c, 'a> {
    pub fn policy(&self) -> &'a Rules {
        self.context.policy
    }

    pub fn profile(&self) -> &'a Profile {
        self.context.profile(self.strategy)
    }

    pub fn scope(&self) -> &'c Scope<'a> {
        self.context.scope(self.strategy)
    }

    /// `None` for a pod with no owner.
    pub fn workload(&self) -> Option<&'c Workload<'a>> {
        self.context.workloads.of(self.pod)
    }

    /// Whether the prediction decides on this pod: it is on, and a live pod is to be moved.
    pub fn is_predicted_move(&self) -> bool {
        self.action == Action::PredictedMove && self.pod.is_live()
    }

    /// Whether the prediction is on, and the scheduler is to place a new pod for this one.
    pub fn awaits_replacement(&self) -> bool {
        self.context.predicts && self.pod.is_live() && self.pod.gets_scheduled_replacement()
    }

    pub fn urgency(&self) -> Urgency {
        self.moves.map_or(Urgency::Policy, |moves| moves.urgency)
    }

    /// Whether the pod is on a node that is being drained.
    pub fn is_drained(&self) -> bool {
        self.urgency() != Urgency::Policy
    }

    /// Whether it is a predicted move of a pod that could as well stay. Ask this last: it can
    /// take counting other pods.
    pub fn is_optional_move(&self) -> bool {
        self.is_predicted_move() && !self.is_drained() && !breaks_own_rule(self.state, self.pod)
    }

    /// The protection that keeps the pod, without the namespace selector and `nodeFit`.
    pub fn protection(&self) -> Option<Protection> {
        let protections = &self.profile().protections;
        protections.keeping(&self.pod, self.action, self.context.facts())
    }
}
