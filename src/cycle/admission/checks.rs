//! Everything that can keep a pod before the prediction is asked, as one ordered list.
//!
//! To add a check, write a function here, give it a [`KeepReason`], and put it in [`CHECKS`].
//! If it reads an annotation, list that in [`annotation::ON_PODS`]. A reason that a policy may
//! switch off by name is a protection, and goes in `protections.rs`.

use super::{Candidate, EvictionCounts, budgets, check_surge, quota, replacement};
use crate::{
    cluster::annotation,
    cycle::{
        KeepReason, Protection, Surge,
        planned::{Method, Urgency},
    },
    placement::{DeviceDoubt, Moment, PodFilter},
};

/// How long a check's "no" lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cycle) enum Holds {
    /// Until someone changes the pod, the cluster or the policy.
    ForGood,
    /// Until a later cycle. A queued move that meets it is cancelled.
    ForNow,
    /// Until the workload has come to rest, which no move of this cycle brings about. The pod is
    /// not queued, but a move that is queued already waits.
    UntilSteady,
    /// Until other pods of the workload are Ready again. With `moves`, the pod waits for that.
    UntilItsTurn,
}

/// Why the checks are made. It decides how those that do not hold for good are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "each reads as a question")]
pub(in crate::cycle) enum Question {
    /// Every check applies.
    MayGoNow,
    /// The same, but a drain has waited long enough for the workload to come to rest.
    MayGoAtLast,
    /// In this cycle or a later one. The cycle's earlier evictions only put the pod off, so it is
    /// checked as if it were the first.
    MayEverGo,
    /// It may wait for its turn, so those checks are left for then.
    MayQueue,
    /// It may wait for other moves of this cycle, but not for a budget that is spent already: the
    /// other pods of its node would move, and the node would still not be empty.
    MayJoinBatch,
}

/// Why a pod stays.
#[derive(Clone, Copy, Debug)]
pub(in crate::cycle) struct Refusal {
    pub reason: KeepReason,
    /// `None` if the prediction keeps it, and no check.
    pub holds: Option<Holds>,
}

impl Refusal {
    pub fn predicted(reason: KeepReason) -> Self {
        Self {
            reason,
            holds: None,
        }
    }
}

type Verdict = Result<(), KeepReason>;

/// What a check's "no" means to a drain, which must finish wherever `kubectl drain` does.
#[derive(Clone, Copy, PartialEq)]
enum InDrain {
    Blocks,
    BlocksUnlessForced,
    /// For as long as it takes, as kubectl waits for a disruption budget.
    Waits,
    /// Until [`Question::MayGoAtLast`].
    WaitsAWhile,
    Ignored,
}

type Check = (Holds, InDrain, fn(&Candidate<'_, '_>) -> Verdict);

/// The first that fails gives the reason that is reported.
#[rustfmt::skip]
const CHECKS: &[Check] = {
    use {Holds::*, InDrain::*};
    &[
        (ForGood,      Blocks,             node_in_scope),
        (ForGood,      Blocks,             check_protections),
        (ForGood,      Ignored,            spares_single_writer),
        (ForGood,      Ignored,            job_survives),
        (ForGood,      BlocksUnlessForced, replacement::claims_stay),
        (ForGood,      BlocksUnlessForced, replacement::volumes_come_free),
        (ForNow,       BlocksUnlessForced, replacement::controller_can_create),
        (ForNow,       Blocks,             not_being_moved),
        (ForGood,      Ignored,            can_move_as_required),
        (UntilSteady,  Waits,              no_rollout_under_way),
        (ForGood,      Ignored,            budgets::spares_sole_replica),
        (ForNow,       Ignored,            cluster_is_sound),
        (ForNow,       Ignored,            window_is_open),
        (ForNow,       Waits,              not_migrating),
        (ForNow,       Ignored,            within_limits),
        (ForNow,       Ignored,            retry_is_due),
        (ForNow,       Ignored,            long_cooldown_is_over),
        (UntilItsTurn, Ignored,            cooldown_is_over),
        (ForGood,      Ignored,            budgets::workload_budget_ever_allows),
        (UntilItsTurn, Ignored,            budgets::within_workload_budget),
        (ForGood,      Blocks,             budgets::has_one_disruption_budget),
        (ForGood,      Waits,              budgets::disruption_budget_ever_allows),
        (UntilItsTurn, Waits,              budgets::within_disruption_budget),
        (UntilItsTurn, WaitsAWhile,        budgets::within_half_of_workload),
        (UntilSteady,  WaitsAWhile,        budgets::spares_last_ready_pod),
        (UntilSteady,  Ignored,            budgets::surge_can_end),
        (UntilSteady,  WaitsAWhile,        replacement::earlier_pods_are_ready),
        (UntilSteady,  BlocksUnlessForced, replacement::webhooks_stay_up),
        (ForGood,      BlocksUnlessForced, quota::admits_replacement),
        (UntilItsTurn, Waits,              quota::has_room_now),
        (ForNow,       Ignored,            not_backed_off),
        (ForGood,      BlocksUnlessForced, can_be_predicted),
    ]
};

impl InDrain {
    /// `None` if the check does not apply.
    fn holds(self, urgency: Urgency, question: Question) -> Option<Holds> {
        match self {
            Self::Ignored => None,
            Self::BlocksUnlessForced if urgency == Urgency::ForcedDrain => None,
            Self::WaitsAWhile if question == Question::MayGoAtLast => None,
            Self::Blocks | Self::BlocksUnlessForced => Some(Holds::ForGood),
            Self::Waits | Self::WaitsAWhile => Some(Holds::UntilItsTurn),
        }
    }
}

/// Goes through the list.
pub(in crate::cycle) fn admit(
    candidate: &Candidate<'_, '_>,
    question: Question,
) -> Result<(), Refusal> {
    let no_evictions = EvictionCounts::default();
    let as_the_first = Candidate {
        counts: &no_evictions,
        ..*candidate
    };
    for &(holds, in_drain, check) in CHECKS {
        let holds = match candidate.urgency() {
            Urgency::Policy => Some(holds),
            urgency => in_drain.holds(urgency, question),
        };
        let Some(holds) = holds else { continue };
        let verdict = match (question, holds) {
            (Question::MayGoNow | Question::MayGoAtLast, _) | (_, Holds::ForGood) => {
                check(candidate)
            }
            (Question::MayQueue, Holds::UntilItsTurn) => continue,
            (Question::MayQueue | Question::MayJoinBatch, Holds::ForNow) => check(candidate),
            _ => check(&as_the_first),
        };
        verdict.map_err(|reason| Refusal {
            reason,
            holds: Some(holds),
        })?;
    }
    Ok(())
}

pub(in crate::cycle) fn node_in_scope(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.state.is_evicted(candidate.pod) {
        return Err(KeepReason::Protected(Protection::Terminating));
    }
    if !candidate.scope().has_node_of(candidate.pod) {
        return Err(KeepReason::OutOfScope);
    }
    Ok(())
}

/// All that the profile's DefaultEvictor says.
pub(in crate::cycle) fn check_protections(candidate: &Candidate<'_, '_>) -> Verdict {
    let pod = candidate.pod;
    let protections = &candidate.profile().protections;
    if let Some(protection) = candidate.protection() {
        return Err(KeepReason::Protected(protection));
    }
    if !protections.selects_namespace(&pod, candidate.context.snapshot) {
        return Err(KeepReason::Protected(Protection::Namespace));
    }
    if protections.node_fit {
        let filter = PodFilter::new(candidate.state, pod, Moment::Throughout);
        let nodes = &candidate.scope().fit_among;
        let fits_elsewhere = nodes
            .iter()
            .any(|node| Some(*node) != pod.node() && filter.admits(*node));
        if !fits_elsewhere {
            return Err(KeepReason::NodeFit);
        }
    }
    Ok(())
}

/// Lifting `JobPods` accepts that a pod's work is lost, but not that its whole Job fails.
fn job_survives(candidate: &Candidate<'_, '_>) -> Verdict {
    let pod = candidate.pod;
    if candidate.is_predicted_move()
        && let Some(job) = candidate.context.snapshot.job_of(&pod)
        && !pod.asks_for_eviction()
        && !job.survives_eviction(&pod, candidate.counts.in_workload_of(pod).live)
    {
        return Err(KeepReason::JobWouldFail);
    }
    Ok(())
}

/// Another run, such as `reseat drain`, has marked the pod.
fn not_being_moved(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.pod.has_annotation(annotation::MOVE) {
        return Err(KeepReason::Moving);
    }
    Ok(())
}

fn can_move_as_required(candidate: &Candidate<'_, '_>) -> Verdict {
    let Some(moves) = candidate.moves else {
        return Ok(());
    };
    if !candidate.context.predicts {
        return Err(KeepReason::MovesNeedPrediction);
    }
    if moves.surge == Surge::Required
        && let Err(obstacle) = check_surge(candidate.pod, candidate.context.snapshot)
        && !obstacle.will_pass()
    {
        return Err(KeepReason::CannotSurge(obstacle));
    }
    Ok(())
}

fn no_rollout_under_way(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.method == Method::Surge {
        check_surge(candidate.pod, candidate.context.snapshot).map_err(KeepReason::CannotSurge)?;
    }
    Ok(())
}

/// A pod with one disk is down while the disk moves, and is often a database.
fn spares_single_writer(candidate: &Candidate<'_, '_>) -> Verdict {
    let pod = candidate.pod;
    let mut claims = candidate.context.snapshot.claims_of(pod.get());
    if candidate.profile().protections.single_writer_claims
        && claims.any(|claim| claim.is_none_or(|claim| claim.single_node))
        && !pod.asks_for_eviction()
        && candidate.is_optional_move()
    {
        return Err(KeepReason::Protected(Protection::SingleWriterClaim));
    }
    Ok(())
}

fn cluster_is_sound(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.context.is_in_trouble && candidate.is_optional_move() {
        return Err(KeepReason::ClusterInTrouble);
    }
    Ok(())
}

fn window_is_open(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.scope().open_until.is_none() {
        return Err(KeepReason::OutsideWindow);
    }
    candidate.context.own_windows_close(candidate.pod)?;
    Ok(())
}

fn not_migrating(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.history.is_migrating(&candidate.pod) {
        return Err(KeepReason::Migrating);
    }
    Ok(())
}

fn within_limits(candidate: &Candidate<'_, '_>) -> Verdict {
    let Candidate { pod, counts, .. } = *candidate;
    let limits = candidate.policy().limits;
    let is_reached = |limit: Option<u64>, used: u64| limit.is_some_and(|limit| used >= limit);
    if is_reached(limits.total, counts.total()) {
        return Err(KeepReason::TotalLimit);
    }
    if is_reached(limits.per_node, counts.on_node_of(pod)) {
        return Err(KeepReason::NodeLimit);
    }
    if is_reached(limits.per_namespace, counts.in_namespace_of(pod)) {
        return Err(KeepReason::NamespaceLimit);
    }
    Ok(())
}

fn retry_is_due(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.history.awaits_retry(&candidate.pod) {
        return Err(KeepReason::RetryLater);
    }
    Ok(())
}

/// A move would give up waiting before such a cooldown ends.
fn long_cooldown_is_over(candidate: &Candidate<'_, '_>) -> Verdict {
    if let (Some(cooldown), Some(moves)) = (candidate.policy().cooldown, candidate.moves)
        && cooldown < moves.timeout
    {
        return Ok(());
    }
    cooldown_is_over(candidate)
}

fn cooldown_is_over(candidate: &Candidate<'_, '_>) -> Verdict {
    let pod = candidate.pod;
    if candidate.policy().cooldown.is_none() || !pod.is_live() {
        return Ok(());
    }
    // A dry run writes no ledger, so the cycle's own evictions are counted too.
    if candidate.counts.in_workload_of(pod).live > 0 || candidate.history.is_cooling_down(&pod) {
        return Err(KeepReason::Cooldown);
    }
    Ok(())
}

fn not_backed_off(candidate: &Candidate<'_, '_>) -> Verdict {
    if candidate.is_predicted_move() && candidate.history.is_backed_off(&candidate.pod) {
        return Err(KeepReason::BackedOff);
    }
    Ok(())
}

fn can_be_predicted(candidate: &Candidate<'_, '_>) -> Verdict {
    let pod = candidate.pod;
    if !candidate.is_predicted_move() || !pod.gets_scheduled_replacement() {
        return Ok(());
    }
    match candidate.state.index.device_doubt(pod) {
        Some(DeviceDoubt::Unseen) => return Err(KeepReason::UnseenDevices),
        Some(DeviceDoubt::Uncountable) => return Err(KeepReason::Devices),
        None => {}
    }
    let mut volumes = candidate.context.snapshot.volumes_of(&pod);
    if volumes.any(|volume| volume.is_none()) {
        return Err(KeepReason::UnseenVolume);
    }
    Ok(())
}
