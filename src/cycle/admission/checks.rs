//! Everything that can keep a pod before the prediction is asked, as one ordered list.
//!
//! To add a check, write a function here, give it a [`KeepReason`], and put it in [`CHECKS`].
//! If it reads an annotation, list that in [`annotation::ON_PODS`]. A reason that a policy may
//! switch off by name is a protection, and goes in `protections.rs`.

use super::{Candidate, EvictionCounts, budgets, check_surge, quota, replacement};
use crate::{
    cluster::annotation,
    cycle::{KeepReason, Protection, Surge, planned::Method},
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
    /// not queued, but a move that is queued already waits, and so does a drain.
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

struct Check {
    holds: Holds,
    verdict: fn(&Candidate<'_, '_>) -> Verdict,
}

const fn check(holds: Holds, verdict: fn(&Candidate<'_, '_>) -> Verdict) -> Check {
    Check { holds, verdict }
}

/// The first that fails gives the reason that is reported.
const CHECKS: &[Check] = &[
    check(Holds::ForGood, node_in_scope),
    check(Holds::ForGood, check_protections),
    check(Holds::ForGood, spares_single_writer),
    check(Holds::ForGood, job_survives),
    check(Holds::ForGood, replacement::claims_stay),
    check(Holds::ForGood, replacement::volumes_come_free),
    check(Holds::ForNow, replacement::controller_can_create),
    check(Holds::ForNow, not_being_moved),
    check(Holds::ForGood, can_move_as_required),
    check(Holds::UntilSteady, no_rollout_under_way),
    check(Holds::ForGood, budgets::spares_sole_replica),
    check(Holds::ForNow, cluster_is_sound),
    check(Holds::ForNow, window_is_open),
    check(Holds::ForNow, not_migrating),
    check(Holds::ForNow, within_limits),
    check(Holds::ForNow, retry_is_due),
    check(Holds::ForNow, long_cooldown_is_over),
    check(Holds::UntilItsTurn, cooldown_is_over),
    check(Holds::ForGood, budgets::workload_budget_ever_allows),
    check(Holds::UntilItsTurn, budgets::within_workload_budget),
    check(Holds::ForGood, budgets::disruption_budget_ever_allows),
    check(Holds::UntilItsTurn, budgets::within_disruption_budget),
    check(Holds::UntilItsTurn, budgets::within_half_of_workload),
    check(Holds::UntilSteady, budgets::spares_last_ready_pod),
    check(Holds::UntilSteady, budgets::surge_can_end),
    check(Holds::UntilSteady, replacement::earlier_pods_are_ready),
    check(Holds::UntilSteady, replacement::webhooks_stay_up),
    check(Holds::ForGood, quota::admits_replacement),
    check(Holds::UntilItsTurn, quota::has_room_now),
    check(Holds::ForNow, not_backed_off),
    check(Holds::ForGood, can_be_predicted),
];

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
    for check in CHECKS {
        let verdict = match (question, check.holds) {
            (Question::MayQueue, Holds::UntilItsTurn) => continue,
            (Question::MayQueue, Holds::UntilSteady) if candidate.must_leave() => continue,
            (Question::MayQueue, Holds::UntilSteady)
            | (Question::MayJoinBatch, Holds::UntilSteady | Holds::UntilItsTurn)
            | (Question::MayEverGo, Holds::ForNow | Holds::UntilSteady | Holds::UntilItsTurn) => {
                (check.verdict)(&as_the_first)
            }
            _ => (check.verdict)(candidate),
        };
        verdict.map_err(|reason| Refusal {
            reason,
            holds: Some(check.holds),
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
    // A drain gets this far only with --force, which asks for running Jobs to go.
    if candidate.is_predicted_move()
        && !candidate.must_leave()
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
