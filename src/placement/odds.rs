//! Where a replacement may land, allowing for the pods that are leaving.

use super::{
    Assignment, ClusterState, Moment, OldPod, PodFilter, Presence,
    filters::FilterFailure,
    ranking::{Cutoff, Ranking, odds},
    sampling::Odds,
    scores::HOSTNAME,
};
use crate::cluster::{Millis, NodeRef, PodRef, Snapshot};

/// Where a pod's replacement, or a Pending pod, may land.
#[derive(Clone)]
pub(crate) struct PlacementOdds<'a> {
    /// Empty if the pod fits nowhere.
    pub odds: Odds<'a>,
    /// It lands only once terminating pods have gone.
    pub delayed: bool,
}

impl<'a> PlacementOdds<'a> {
    /// For a Pending pod, or for one that is evicted and may take `grace` to terminate.
    pub fn evicted(state: &ClusterState<'a>, pod: PodRef<'a>, grace: Millis) -> Self {
        Self::evicted_until(None, state, pod, grace)
    }

    /// The same, but the odds may stop at a cutoff.
    pub fn evicted_until(
        cutoff: Option<Cutoff<'_, 'a>>,
        state: &ClusterState<'a>,
        pod: PodRef<'a>,
        grace: Millis,
    ) -> Self {
        let is_bound = pod.node().is_some();
        if is_bound && (grace == 0 || replacement_waits(state.index.snapshot, pod)) {
            return Self::after_old_pod(cutoff, state, pod);
        }
        if !is_bound || !pod.is_owned_by("Job") {
            return Self::beside_old_pod(cutoff, state, pod, grace);
        }
        let at_once = Self::beside_old_pod(None, state, pod, grace);
        if at_once.odds.is_empty() {
            return at_once;
        }
        // A Job waits ten seconds or more, or until the pod has ended, so it may or may not be there.
        let afterwards = Self::after_old_pod(None, state, pod);
        if afterwards.odds.is_empty() {
            return afterwards;
        }
        Self {
            odds: either(at_once.odds, afterwards.odds),
            delayed: true,
        }
    }

    /// The replacement comes at once. If it fits nowhere, it is tried again as pods go.
    fn beside_old_pod(
        cutoff: Option<Cutoff<'_, 'a>>,
        state: &ClusterState<'a>,
        pod: PodRef<'a>,
        grace: Millis,
    ) -> Self {
        let at_once = odds(&PodFilter::new(state, pod, Moment::Now), cutoff);
        if !at_once.is_empty() {
            return Self {
                odds: at_once,
                delayed: false,
            };
        }
        // No replacement is left Pending for as long as a slow pod may take to end.
        let old_pod = match Presence::terminating_for(grace) {
            Presence::Stuck => OldPod::Terminating,
            _ => OldPod::Gone,
        };
        let later = PodFilter::with_old_pod(state, pod, Moment::Later, old_pod);
        Self {
            odds: odds(&later, cutoff),
            delayed: true,
        }
    }

    /// The replacement comes when the pod has gone. Other terminating pods may or may not have.
    fn after_old_pod(
        cutoff: Option<Cutoff<'_, 'a>>,
        state: &ClusterState<'a>,
        pod: PodRef<'a>,
    ) -> Self {
        let leaving = [Presence::Released, Presence::Terminating, Presence::Stuck];
        let others_are_going = leaving.into_iter().any(|presence| state.has_any(presence));
        // One of two cases cannot show the risk by itself.
        let cutoff = cutoff.filter(|_| !others_are_going);
        let mut all = odds(&PodFilter::new(state, pod, Moment::Later), cutoff);
        if others_are_going {
            let sooner = odds(&PodFilter::new(state, pod, Moment::Throughout), None);
            if !sooner.is_empty() {
                all = either(all, sooner);
            }
        }
        Self {
            odds: all,
            delayed: true,
        }
    }

    /// For a pod that runs on until its replacement is Ready.
    pub fn surged(
        cutoff: Option<Cutoff<'_, 'a>>,
        state: &ClusterState<'a>,
        pod: PodRef<'a>,
    ) -> Self {
        let filter = PodFilter::with_old_pod(state, pod, Moment::Now, OldPod::Released);
        Self {
            odds: odds(&filter, cutoff),
            delayed: false,
        }
    }

    /// For a second move, after the pod's replacement has landed on `node`.
    pub fn onward(state: &mut ClusterState<'a>, pod: PodRef<'a>, node: NodeRef<'a>) -> Self {
        let before = state.checkpoint();
        if pod.template.grace > 0 && !replacement_waits(state.index.snapshot, pod) {
            // The first replacement is still terminating there when the second is placed.
            state.add_pod(pod, node, Presence::Stuck);
        }
        let odds = Self::later(state, pod);
        state.rollback(before);
        odds
    }

    /// For the time when the pod and all other terminating pods have gone.
    pub fn later(state: &ClusterState<'a>, pod: PodRef<'a>) -> Self {
        Self {
            odds: odds(&PodFilter::new(state, pod, Moment::Later), None),
            delayed: false,
        }
    }

    /// The node at a point from 0 to 1 along the odds.
    pub fn draw(&self, point: f64) -> Option<Assignment<'a>> {
        let total: f64 = self.odds.iter().map(|(_, chance)| chance).sum();
        let mut left = point * total;
        let mut drawn = None;
        for (node, chance) in &self.odds {
            drawn = Some(*node);
            left -= chance;
            if left < 0.0 {
                break;
            }
        }
        Some(Assignment {
            node: drawn?,
            delayed: self.delayed,
        })
    }
}

/// The odds if each of two cases is as likely as the other.
fn either<'a>(mut first: Odds<'a>, second: Odds<'a>) -> Odds<'a> {
    first.extend(second);
    first.sort_by_key(|(node, _)| node.id);
    let mut merged = Vec::new();
    for same_node in first.chunk_by(|a, b| a.0 == b.0) {
        let chance = same_node.iter().map(|(_, chance)| chance / 2.0).sum();
        merged.push((same_node[0].0, chance));
    }
    merged
}

/// A node's domain, such as its zone, for each of the pod's affinity terms that is not by host.
pub(crate) fn affinity_domains<'a>(pod: PodRef<'a>, node: NodeRef<'a>) -> Vec<Option<&'a str>> {
    let rules = &pod.template.pod_rules;
    let preferred = rules.preferred.iter().map(|(_, term)| term);
    let terms = rules
        .affinity
        .iter()
        .chain(&rules.anti_affinity)
        .chain(preferred);
    terms
        .filter(|term| *term.topology_key != *HOSTNAME)
        .map(|term| node.get().labels.get(&term.topology_key))
        .collect()
}

/// Whether the replacement can be placed only after the pod has gone.
fn replacement_waits(snapshot: &Snapshot, pod: PodRef<'_>) -> bool {
    let has_exclusive_claim = snapshot
        .claims_of(&pod)
        .flatten()
        .any(|claim| claim.exclusive);
    pod.is_owned_by("StatefulSet") || has_exclusive_claim
}

/// The filters as the pod's replacement, or a Pending pod, meets them at its last try.
pub(crate) fn last_try<'v, 'a>(state: &'v ClusterState<'a>, pod: PodRef<'a>) -> PodFilter<'v, 'a> {
    let delayed =
        pod.node().is_some() && PlacementOdds::evicted(state, pod, pod.template.grace).delayed;
    let moment = if delayed { Moment::Later } else { Moment::Now };
    PodFilter::new(state, pod, moment)
}

/// Every node with its score for that try, or with the filter that it fails.
pub(crate) fn survey<'a>(
    state: &ClusterState<'a>,
    pod: PodRef<'a>,
) -> Vec<(NodeRef<'a>, Result<i64, FilterFailure<'a>>)> {
    let filter = last_try(state, pod);
    let mut all = Vec::new();
    for node in state.index.snapshot.nodes() {
        all.push((node, filter.refusal(node).map_or(Ok(0), Err)));
    }
    for (id, score) in Ranking::of(&filter).all_scores() {
        all[id as usize].1 = Ok(score);
    }
    all
}
