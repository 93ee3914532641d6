//! Judges a planned move again when its turn comes, on a new snapshot.

use std::time::Duration;

use super::{
    CycleInput, KeepReason, Ledger, Method, MoveSettings, NoSurge, PlannedMove, Surge,
    admission::{Holds, Question, Refusal},
    decider::{Approval, Decider, Pick},
};
use crate::cluster::{Kind, Pod, Text, annotation, marks::Destinations};

/// What is to become of a waiting move.
#[derive(Debug, PartialEq)]
pub(crate) enum Ruling {
    /// It may start. The dispatcher now counts it as started.
    Start(Start),
    /// It may start once these nodes are tainted.
    Steer(Vec<Text>),
    /// A budget, or another move in flight, holds it back.
    Wait(KeepReason),
    Cancel(KeepReason),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Start {
    pub method: Method,
    pub expected_on: Option<Text>,
    pub good_destinations: Destinations,
    pub downtime: bool,
    /// See [`MoveSettings::handover`].
    pub handover: Duration,
    /// Whether a KubeVirt migration that the eviction starts is followed.
    pub may_migrate: bool,
}

/// How things stand when a move's turn comes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Turn {
    /// A move that finds no room then waits: the others may be about to free some.
    pub others_are_moving: bool,
    /// It is a drain's, and has waited long enough for its workload to come to rest.
    pub is_overdue: bool,
}

/// With no probe, a pod is Ready as soon as its process has started, and serves some time later.
const UNPROBED_HANDOVERS: u32 = 4;

/// Runs the same checks and the same prediction as the cycle that planned the moves.
pub(crate) struct Dispatcher<'a> {
    decider: Decider<'a>,
    /// The EvictionsInBackground feature gate.
    migrations: bool,
}

impl<'a> Dispatcher<'a> {
    /// `input.queue` must hold the moves in flight, and none that wait.
    pub fn new(input: &CycleInput<'a>, ledger: Ledger) -> Self {
        Self {
            decider: input.decider(ledger),
            migrations: input.migrations,
        }
    }

    pub fn judge(&mut self, planned: &PlannedMove, turn: Turn) -> Ruling {
        let Turn {
            others_are_moving,
            is_overdue,
        } = turn;
        let question = if is_overdue {
            Question::MayGoAtLast
        } else {
            Question::MayGoNow
        };
        let approval = match self.decide(planned, question) {
            Ok(approval) => approval,
            Err(refusal) => {
                let waits = match refusal.holds {
                    Some(holds) => matches!(holds, Holds::UntilItsTurn | Holds::UntilSteady),
                    None => {
                        others_are_moving
                            || (refusal.reason == KeepReason::RoomPromised
                                && planned.settings.is_drain())
                    }
                };
                return if waits {
                    Ruling::Wait(refusal.reason)
                } else {
                    Ruling::Cancel(refusal.reason)
                };
            }
        };
        if approval.no_surge == Some(NoSurge::NoRoom) && others_are_moving {
            return Ruling::Wait(KeepReason::CannotSurge(NoSurge::NoRoom));
        }
        let steered_past = &approval.forecast.steered_past;
        if !steered_past.is_empty() {
            return Ruling::Steer(steered_past.iter().map(|node| node.name.clone()).collect());
        }
        let ends_with_eviction = planned.settings.is_drain()
            && approval.method == Method::Evict
            && !gets_ready_replacement(&approval.pick.pod);
        let good_destinations = if ends_with_eviction {
            Destinations::None
        } else {
            self.decider.good_destinations(&approval)
        };
        Ruling::Start(Start {
            handover: self.handover(planned),
            may_migrate: self.migrations
                && planned.pod.has_annotation(annotation::REQUEST_EVICT_ONLY),
            method: approval.method,
            expected_on: self.decider.apply(&approval).map(|node| node.name.clone()),
            good_destinations,
            downtime: approval.downtime,
        })
    }

    /// Keeps room for a move that waits, so that those which start before it leave it a place.
    pub fn promise_room(&mut self, planned: &PlannedMove) {
        let snapshot = self.decider.context.snapshot;
        if let Some(pod) = snapshot.same_pod(&planned.pod) {
            let node = planned
                .to
                .as_ref()
                .and_then(|name| snapshot.node_named(name));
            self.decider.promise_room(pod, node);
        }
    }

    /// What the move would wait for if it were the first, with no prediction made.
    pub fn first_wait(&self, planned: &PlannedMove) -> Option<KeepReason> {
        let context = &self.decider.context;
        let surge = match planned.method {
            Method::Surge => Surge::Required,
            Method::Evict => Surge::Never,
        };
        let pick = Pick {
            strategy: context.policy.strategies.get(planned.position)?,
            pod: context.snapshot.same_pod(&planned.pod)?,
            question: Question::MayGoNow,
            moves: Some(MoveSettings {
                surge,
                ..planned.settings
            }),
            pinned_to: None,
        };
        // A drain keeps asking under such a budget, so no check holds the move.
        let mut budgets = context.snapshot.budgets_of(&planned.pod);
        if planned.method == Method::Evict
            && budgets.any(|budget| budget.never_allows() && budget.charges(&planned.pod, 0))
        {
            return Some(KeepReason::BudgetNeverAllows);
        }
        let refusal = self.decider.admit(&pick).err()?;
        (refusal.holds == Some(Holds::UntilItsTurn)).then_some(refusal.reason)
    }

    fn handover(&self, planned: &PlannedMove) -> Duration {
        if !self
            .decider
            .context
            .snapshot
            .is_behind_a_service(&planned.pod)
        {
            Duration::ZERO
        } else if planned.pod.template.details.is_probed {
            planned.settings.handover
        } else {
            planned.settings.handover.saturating_mul(UNPROBED_HANDOVERS)
        }
    }

    fn decide(
        &mut self,
        planned: &PlannedMove,
        question: Question,
    ) -> Result<Approval<'a>, Refusal> {
        let for_good = |reason| Refusal {
            reason,
            holds: Some(Holds::ForGood),
        };
        let snapshot = self.decider.context.snapshot;
        let pod = snapshot
            .same_pod(&planned.pod)
            .ok_or(for_good(KeepReason::Gone))?;
        // The strategy is not asked again, so what it went by must not have changed.
        let is_same_node = planned.settings.is_drain()
            || pod.node().is_some_and(|node| node.is_like(&planned.from));
        if !is_same_node || !pod.has_spec_of(&planned.pod) {
            return Err(for_good(KeepReason::Changed));
        }
        let strategy = self.decider.context.policy.strategies.get(planned.position);
        let strategy = strategy
            .filter(|strategy| {
                strategy.name == planned.strategy && strategy.profile_name == planned.profile
            })
            .ok_or(for_good(KeepReason::Changed))?;

        // A move that was planned with no downtime never turns into a plain eviction, but in a drain.
        let mut settings = planned.settings;
        if planned.method == Method::Surge && !settings.is_drain() {
            settings.surge = Surge::Required;
        }
        let pick = Pick {
            strategy,
            pod,
            question,
            moves: Some(settings),
            pinned_to: None,
        };
        if planned.is_pinned
            && let Some(node) = planned
                .to
                .as_ref()
                .and_then(|name| snapshot.node_named(name))
            && let Ok(approval) = self.decider.decide(&Pick {
                pinned_to: Some(node),
                ..pick
            })
        {
            return Ok(approval);
        }
        self.decider.decide(&pick)
    }
}

/// Whether a drain can wait for the replacement. A Job with `backoffLimit: 0` makes none, an
/// operator may make none, and that of a crashing pod will crash too.
fn gets_ready_replacement(pod: &Pod) -> bool {
    let mut kinds = Kind::CONTROLLERS.iter();
    pod.ready && kinds.any(|kind| pod.has_builtin_controller(kind.name()))
}
