//! Runs one cycle without evicting, and collects all that concerns one pod, workload or node.

use std::{fmt::Display, rc::Rc};

use super::{
    explanation::{Explanation, Placement, Rating, Turn, TurnPick},
    inputs::Inputs,
    moving::{Hint, How, MOST_HINTS},
    shares::Shares,
    verdict::Verdict,
    workload::Workload,
};
use crate::{
    cluster::{NodeRef, PodRef, Snapshot},
    cycle::{Decision, DryRun, EnabledStrategy, Kept, Observer, Outcome},
    placement::{ClusterState, Index, survey},
};

/// What is being explained.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Pod(PodRef<'a>),
    Workload(Workload<'a>),
    Node(NodeRef<'a>),
}

impl<'a> Subject<'a> {
    fn pod(self) -> Option<PodRef<'a>> {
        match self {
            Self::Pod(pod) => Some(pod),
            Self::Workload(_) | Self::Node(_) => None,
        }
    }

    fn workload(self) -> Option<Workload<'a>> {
        match self {
            Self::Workload(workload) => Some(workload),
            Self::Pod(_) | Self::Node(_) => None,
        }
    }

    /// The pod itself, or the one that stands for the workload.
    fn example(self) -> Option<PodRef<'a>> {
        self.pod()
            .or(self.workload().map(|workload| workload.example))
    }

    /// The node itself, or the pod's.
    fn node(self) -> Option<NodeRef<'a>> {
        match self {
            Self::Pod(pod) => pod.node(),
            Self::Workload(_) => None,
            Self::Node(node) => Some(node),
        }
    }

    /// Whether this is the pod, its workload or its node.
    fn covers(self, other: PodRef<'_>) -> bool {
        match self {
            Self::Pod(pod) => pod.id == other.id,
            Self::Workload(workload) => workload.has(other),
            Self::Node(node) => other.node().is_some_and(|other| other.id == node.id),
        }
    }
}

/// `snapshot` is of the store in `inputs`, and holds the subject.
pub(crate) fn explain(inputs: &Inputs, snapshot: &Snapshot, subject: Subject<'_>) -> Explanation {
    let mut listener = Listener {
        subject,
        current: Turn::default(),
        finished: Vec::new(),
        warnings: Vec::new(),
        hints_asked: 0,
        example_has_gone: false,
    };
    let mut ledger = inputs.ledger.clone();
    let summary = inputs
        .cycle_input(snapshot)
        .run(&mut DryRun, &mut listener, &mut ledger);
    Explanation {
        pod: subject.pod().map(|pod| pod.to_string()),
        node: subject.node().map(|node| node.name().into()),
        workload: subject
            .workload()
            .map(|workload| workload.summary(snapshot)),
        outage: subject
            .node()
            .filter(|node| !node.ready)
            .map(|node| node.outage(inputs.now)),
        requests: subject.node().map(|node| Shares::of(snapshot, node)),
        skipped: summary.halt.map(|halt| inputs.why_skipped(snapshot, halt)),
        strategies: listener.finished,
        placement: subject
            .example()
            .map(|pod| placement(inputs, snapshot, pod)),
        is_pending: subject.pod().is_some_and(|pod| pod.node_name.is_none()),
        warnings: listener.warnings,
    }
}

fn placement(inputs: &Inputs, snapshot: &Snapshot, pod: PodRef<'_>) -> Placement {
    let index = Rc::new(Index::new(snapshot, &inputs.scheduler));
    let state = ClusterState::new(index, inputs.now);
    let mut nodes = Vec::new();
    for (node, result) in survey(&state, pod) {
        nodes.push(Rating {
            name: node.name().into(),
            score: result.as_ref().ok().copied(),
            refusal: result.err().map(|failure| failure.to_string()),
        });
    }
    let highest = nodes.iter().filter_map(|node| node.score).max();
    let best = nodes
        .iter()
        .filter(|node| node.score.is_some() && node.score == highest)
        .map(|node| node.name.clone())
        .collect();
    Placement { best, nodes }
}

struct Listener<'a> {
    subject: Subject<'a>,
    /// Of the strategy that is running.
    current: Turn,
    finished: Vec<Turn>,
    warnings: Vec<String>,
    hints_asked: usize,
    /// A strategy evicts the pod that stands for the workload, so later ones have nothing to say of it.
    example_has_gone: bool,
}

impl Observer for Listener<'_> {
    fn subject(&self) -> Option<u32> {
        self.subject.example().map(|pod| pod.id)
    }

    fn wants_hint(&mut self, pod: PodRef<'_>) -> bool {
        if !self.subject.covers(pod) {
            return false;
        }
        self.hints_asked += 1;
        self.subject.pod().is_some() || self.hints_asked <= MOST_HINTS
    }

    fn strategy_began(&mut self, strategy: &EnabledStrategy) {
        self.current = Turn {
            strategy: strategy.name,
            profile: strategy.profile_name.clone(),
            ..Turn::default()
        };
    }

    fn strategy_ended(&mut self, _: &EnabledStrategy, error: Option<&str>) {
        self.current.error = error.map(String::from);
        self.finished.push(std::mem::take(&mut self.current));
    }

    fn screened(&mut self, kept: Option<Kept>) {
        if !self.example_has_gone {
            self.current.protection = kept.map(Verdict);
        }
    }

    fn decided(&mut self, decision: &Decision<'_>) {
        if !self.subject.covers(decision.pod) {
            return;
        }
        if let Subject::Workload(workload) = self.subject
            && workload.example.id == decision.pod.id
        {
            self.example_has_gone |= decision.outcome.is_evicted() && !decision.in_dry_run_profile;
        }
        let kept = match decision.outcome {
            Outcome::Kept(kept) => Some(Verdict(kept)),
            Outcome::Evicted => None,
        };
        self.current.picks.push(TurnPick {
            pod: decision.pod.to_string(),
            reason: decision.reason.to_string(),
            kept,
            lands_on: decision.lands.map(|node| node.name().into()),
            on_trial: decision.in_dry_run_profile,
            downtime: decision.downtime,
            how: How::of(decision),
            hint: Hint::of(decision),
        });
    }

    fn passed_over(&mut self, _: &EnabledStrategy, pod: PodRef<'_>, why: &dyn Display) {
        if self.subject.example().is_some_and(|ours| ours.id == pod.id) {
            self.current.passed_over.push(why.to_string());
        }
    }

    fn rated(&mut self, _: &EnabledStrategy, node: NodeRef<'_>, finding: &dyn Display) {
        let example_node = self.subject.example().and_then(PodRef::node);
        if self.subject.node().or(example_node) == Some(node) {
            self.current.findings.push(finding.to_string());
        }
    }

    fn warned(&mut self, strategy: &EnabledStrategy, warning: &dyn Display) {
        self.warnings.push(format!("{}: {warning}", strategy.name));
    }
}
