//! Finds what is wrong with where a workload's pods run.

use super::{finding::Rule, workload::Workload};
use crate::{
    analysis::{
        layout::zone_of,
        what_if::{is_transient, why_no_node_fits},
    },
    cluster::{NodeRef, PodRef, Taint},
    placement::{ClusterState, Conflicts, FilterFailure, Moment, PodFilter},
    text::{clip, count},
};

pub(super) struct Fault<'a> {
    pub rule: Rule,
    pub workload: Workload<'a>,
    /// A pod that shows it.
    pub pod: PodRef<'a>,
    pub message: String,
}

impl Fault<'_> {
    /// Whether it says why a workload of several replicas hangs on one node.
    pub fn outranks_sole_replica(&self) -> bool {
        matches!(
            self.rule,
            Rule::CannotRestart | Rule::OneNode | Rule::SoleReplica
        )
    }
}

/// One fault for each cause.
pub(super) fn faults_of<'a>(
    state: &ClusterState<'a>,
    workload: &Workload<'a>,
    has_several_zones: bool,
) -> Vec<Fault<'a>> {
    if !workload.is_service() {
        return Vec::new();
    }
    let mut faults = Vec::new();
    let mut add = |rule, pod, message| {
        faults.push(Fault {
            rule,
            workload: workload.clone(),
            pod,
            message,
        });
    };
    let mut explains_crowding = false;
    match survey(state, workload) {
        Survey::Sound => {}
        Survey::CannotRestart(pod) => {
            let why = why_no_node_fits(state, pod, Moment::Settled);
            add(
                Rule::CannotRestart,
                pod,
                format!("{}: {why}", place_of(pod)),
            );
        }
        Survey::Broken(pod, breach) => {
            explains_crowding = breach.is_among_replicas(pod);
            let message = format!("{} {}", place_of(pod), breach.describe());
            add(Rule::BrokenRule, pod, message);
        }
    }
    if !explains_crowding && let Some((rule, message)) = crowding(workload, has_several_zones) {
        add(rule, workload.pods[0], message);
    }
    if !faults.iter().any(Fault::outranks_sole_replica)
        && let Some((pod, message)) = stuck_second_replica(state, workload)
    {
        faults.push(Fault {
            rule: Rule::SoleReplica,
            workload: workload.clone(),
            pod,
            message,
        });
    }
    faults
}

/// A workload that wants several replicas has one Ready, and another fits on no node.
fn stuck_second_replica<'a>(
    state: &ClusterState<'a>,
    workload: &Workload<'a>,
) -> Option<(PodRef<'a>, String)> {
    let node = workload
        .last_ready?
        .node()
        .filter(|node| !node.is_virtual())?;
    let pending = workload.pending?;
    if workload.replicas < 2 || !is_readable(state, pending) {
        return None;
    }
    let filter = PodFilter::new(state, pending, Moment::Settled);
    if filter.admitted().next().is_some() {
        return None;
    }
    let message = format!(
        "it is down if {} fails, since {} is Pending: {}",
        node.name(),
        pending.name(),
        why_no_node_fits(state, pending, Moment::Settled)
    );
    Some((pending, message))
}

/// Counts the pods that some rule passes over, or whose requests may be counted wrongly.
pub(super) fn unchecked_warning(state: &ClusterState<'_>) -> Option<String> {
    let mut doubts = Vec::new();
    for pod in state.index.snapshot.pods().filter(|pod| pod.is_live()) {
        if let Some(error) = &pod.template.parse_error {
            doubts.push((pod, clip(error)));
        } else if let Some(node) = &pod.node_name
            && pod.occupies_its_node()
        {
            if pod.node().is_none() {
                doubts.push((pod, format!("its node {node} is missing")));
            } else if state.index.device_doubt(pod).is_some() {
                doubts.push((pod, "its devices cannot be counted".into()));
            }
        }
    }
    let (example, why) = doubts.first()?;
    let pods = count(doubts.len(), "pod");
    Some(format!(
        "{pods} cannot be fully checked, such as {example} ({why})"
    ))
}

fn is_readable<'a>(state: &ClusterState<'a>, pod: PodRef<'a>) -> bool {
    pod.template.parse_error.is_none() && state.index.device_doubt(pod).is_none()
}

fn place_of(pod: PodRef<'_>) -> String {
    let node = pod.node_name.as_deref().unwrap_or_default();
    format!("{} on {node}", pod.name())
}

fn crowding(workload: &Workload<'_>, has_several_zones: bool) -> Option<(Rule, String)> {
    if !workload.is_replicated() || workload.replicas < 2 || workload.pods.len() < 2 {
        return None;
    }
    let first = workload.pods[0].node().filter(|node| !node.is_virtual())?;
    let nodes = || workload.pods.iter().filter_map(|pod| pod.node());
    let pods = || count(workload.pods.len(), "pod");
    if nodes().all(|node| node == first) {
        return Some((Rule::OneNode, format!("{} on {}", pods(), first.name())));
    }
    let zone = zone_of(first)?;
    if has_several_zones && nodes().all(|node| zone_of(node) == Some(zone)) {
        return Some((Rule::OneZone, format!("{} in {zone}", pods())));
    }
    None
}

enum Survey<'a> {
    Sound,
    Broken(PodRef<'a>, Breach<'a>),
    CannotRestart(PodRef<'a>),
}

fn survey<'a>(state: &ClusterState<'a>, workload: &Workload<'a>) -> Survey<'a> {
    let mut survey = Survey::Sound;
    for &pod in &workload.pods {
        let Some(node) = pod.node() else { continue };
        // A virtual node is made for its pod, and another would be made for the replacement.
        if node.is_virtual() || !is_readable(state, pod) {
            continue;
        }
        // Nearly every pod would fit on its own node again, which settles both questions.
        let filter = PodFilter::new(state, pod, Moment::Settled);
        if filter.admits(node) {
            continue;
        }
        let mut nodes = state.index.nodes_in_order();
        if pod.gets_replacement() && !nodes.any(|other| filter.admits(other)) {
            return Survey::CannotRestart(pod);
        }
        if matches!(survey, Survey::Sound)
            && let Some(breach) = Breach::of(state, pod, node)
            && !(workload.is_rolling && breach.passes_with_a_rollout())
        {
            survey = Survey::Broken(pod, breach);
        }
    }
    survey
}

/// A required rule of a pod that does not hold where the pod runs.
#[derive(Clone, Copy)]
pub(super) enum Breach<'a> {
    Taint(&'a Taint),
    NodeAffinity,
    OtherPods(FilterFailure<'a>),
}

impl<'a> Breach<'a> {
    pub fn of(state: &ClusterState<'a>, pod: PodRef<'a>, node: NodeRef<'a>) -> Option<Self> {
        let template = &pod.get().template;
        // A cordon or memory pressure keeps new pods out, and says nothing against the running ones.
        let taint = node.get().taints.iter().find(|taint| {
            taint.is_hard() && !is_transient(taint) && !taint.is_tolerated(&template.tolerations)
        });
        if let Some(taint) = taint {
            return Some(Self::Taint(taint));
        }
        if !template.node_rules.admits(&node) {
            return Some(Self::NodeAffinity);
        }
        let broken = Conflicts::new(state, pod).broken_rule(node);
        broken.map(Self::OtherPods)
    }

    /// The pods of two revisions are spread unevenly until the old ones have gone.
    fn passes_with_a_rollout(self) -> bool {
        matches!(self, Self::OtherPods(FilterFailure::Skew(_)))
    }

    /// Whether the rule is the one that should have kept the replicas apart.
    fn is_among_replicas(self, pod: PodRef<'_>) -> bool {
        let selector = match self {
            Self::OtherPods(FilterFailure::Skew(spread)) => spread.selector.as_ref(),
            Self::OtherPods(FilterFailure::AntiAffinity(term)) => term.selector.as_ref(),
            _ => None,
        };
        selector.is_some_and(|selector| selector.matches(&pod.labels))
    }

    fn describe(self) -> String {
        match self {
            Self::Taint(taint) => format!("does not tolerate {taint}"),
            Self::NodeAffinity => "breaks its node selector or affinity".into(),
            Self::OtherPods(FilterFailure::Skew(spread)) => format!(
                "breaks its spread over {} (maxSkew {})",
                spread.topology_key, spread.max_skew
            ),
            Self::OtherPods(failure) => format!("breaks a rule: {failure}"),
        }
    }
}
