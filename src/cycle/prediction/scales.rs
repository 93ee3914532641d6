//! One move to predict, and what judges it.

use super::Goals;
use crate::{
    cluster::{NodeRef, PodRef},
    cycle::{EnabledStrategy, Method, context::Context},
};

/// A move to predict.
#[derive(Clone, Copy)]
pub(in crate::cycle) struct MoveRequest<'a> {
    pub strategy: &'a EnabledStrategy,
    pub pod: PodRef<'a>,
    pub from: NodeRef<'a>,
    pub method: Method,
    pub may_steer: bool,
    /// No other destination will do.
    pub pinned_to: Option<NodeRef<'a>>,
    /// Its node is being drained.
    pub is_drained: bool,
    /// A processor that the workload has never run on will do.
    pub may_try_processor: bool,
}

/// One move, and what judges it.
pub(in crate::cycle) struct Scales<'s, 'a> {
    pub request: MoveRequest<'a>,
    pub goals: &'s Goals<'a>,
    pub context: &'s Context<'a>,
}
