//! Judges a planned move again when its turn comes, on a new snapshot.

use super::{
    CycleInput, KeepReason, Ledger, Method, MoveSettings, NoSurge, PlannedMove, Surge,
    admission::{Holds, Question, Refusal},
    decider::{Approval, Decider, Pick},
};
use crate::cluster::{Kind, Pod, Text, marks::Destinations};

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
}

/// Runs the same checks and the same prediction as the cycle that planned the moves.
pub(crate) struct Dispatcher<'a>(Decider<'a>);

impl<'a> Dispatcher<'a> {
    /// `input.queue` must hold the moves in flight, and none that wait.
    pub fn new(input: &CycleInput<'a>, ledger: Ledger) -> Self {
        Self(input.decider(ledger))
    }

    /// While `others_are_moving`, a move that finds no room waits: they may be about to free some.
    pub fn judge(&mut self, planned: &PlannedMove, others_are_moving: bool) -> Ruling {
        let approval = match self.decide(planned) {
            Ok(approval) => approval,
            Err(refusal) => {
                let waits = match refusal.holds {
                    Some(holds) => matches!(holds, Holds::UntilItsTurn | Holds::UntilSteady),
                    None => others_are_moving,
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
        let ends_with_eviction = planned.settings.must_leave
            && approval.method == Method::Evict
            && !gets_ready_replacement(&approval.pick.pod);
        let good_destinations = if ends_with_eviction {
            Destinations::None
        } else {
            self.0.good_destinations(&approval)
        };
        Ruling::Start(Start {
            method: approval.method,
            expected_on: self.0.apply(&approval).map(|node| node.name.clone()),
            good_destinations,
            downtime: approval.downtime,
        })
    }

    /// The budget that the move would wait for if it were the first, with no prediction made.
    pub fn spent_budget(&self, planned: &PlannedMove) -> Option<KeepReason> {
        let context = &self.0.context;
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
        let reason = self.0.admit(&pick).err()?.reason;
        matches!(
            reason,
            KeepReason::Budget | KeepReason::HalfOfWorkload | KeepReason::LastReady
        )
        .then_some(reason)
    }

    fn decide(&mut self, planned: &PlannedMove) -> Result<Approval<'a>, Refusal> {
        let for_good = |reason| Refusal {
            reason,
            holds: Some(Holds::ForGood),
        };
        let snapshot = self.0.context.snapshot;
        let pod = snapshot
            .same_pod(&planned.pod)
            .ok_or(for_good(KeepReason::Gone))?;
        // The strategy is not asked again, so what it went by must not have changed.
        let is_same_node = planned.settings.must_leave
            || pod.node().is_some_and(|node| node.is_like(&planned.from));
        if !is_same_node || !pod.has_spec_of(&planned.pod) {
            return Err(for_good(KeepReason::Changed));
        }
        let strategy = self.0.context.policy.strategies.get(planned.position);
        let strategy = strategy
            .filter(|strategy| {
                strategy.name == planned.strategy && strategy.profile_name == planned.profile
            })
            .ok_or(for_good(KeepReason::Changed))?;

        // A move that was planned with no downtime never turns into a plain eviction.
        let mut settings = planned.settings;
        if planned.method == Method::Surge {
            settings.surge = Surge::Required;
        }
        let pick = Pick {
            strategy,
            pod,
            question: Question::MayGoNow,
            moves: Some(settings),
            pinned_to: None,
        };
        if planned.is_pinned
            && let Some(node) = planned
                .to
                .as_ref()
                .and_then(|name| snapshot.node_named(name))
            && let Ok(approval) = self.0.decide(&Pick {
                pinned_to: Some(node),
                ..pick
            })
        {
            return Ok(approval);
        }
        self.0.decide(&pick)
    }
}

/// Whether a drain can wait for the replacement. A Job with `backoffLimit: 0` makes none, an
/// operator may make none, and that of a crashing pod will crash too.
fn gets_ready_replacement(pod: &Pod) -> bool {
    let mut kinds = Kind::CONTROLLERS.iter();
    pod.ready && kinds.any(|kind| pod.has_builtin_controller(kind.name()))
}
