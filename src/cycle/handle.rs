//! The strategy's handle on a cycle.

use std::{fmt::Display, rc::Rc, time::Duration};

use super::{
    Consolidation, KeepReason, MoveSettings, Obstacle, Outcome, Profile, Protection, Trial,
    UsageProvider,
    admission::{Question, check_protections},
    context::{Context, Scope},
    evacuation::{Evacuation, best_order},
    executor::Executor,
};
use crate::{
    cluster::{Millis, NodeRef, PodRef, Prices},
    placement::{ClusterState, Moment, NodeSet, PodFilter},
};

/// One pass over the cluster, as the running strategy sees it.
///
/// It shows the ready nodes that the profile selects and their pods, less those evicted so far.
/// All lists are in a fixed order, so the same cluster gives the same decisions.
pub struct Cycle<'a> {
    pub(super) executor: Executor<'a>,
}

impl<'a> Cycle<'a> {
    /// The nodes to work on, by name.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeRef<'a>> + use<'a> {
        let nodes = Rc::clone(&self.scope().nodes);
        (0..nodes.len()).map(move |position| nodes[position])
    }

    /// The pods of one node, in any phase, by namespace and name.
    pub fn pods_on(&self, node: NodeRef<'a>) -> Vec<PodRef<'a>> {
        let pods = self.context().snapshot.pods_on(node);
        pods.filter(|pod| !self.state().is_evicted(*pod)).collect()
    }

    /// The pods of all those nodes, in any phase, by namespace and name.
    pub fn pods(&self) -> Vec<PodRef<'a>> {
        let pods = self.context().snapshot.pods();
        pods.filter(|pod| self.scope().has_node_of(*pod) && !self.state().is_evicted(*pod))
            .collect()
    }

    /// How long before the cycle's start the pod was created, if that is known and in the past.
    pub fn age(&self, pod: PodRef<'a>) -> Option<Duration> {
        self.since(pod.created?)
    }

    /// Whether the profile's protections, `nodeFit` included, let the pod go. It has no side effect.
    pub fn is_evictable(&self, pod: PodRef<'a>) -> bool {
        self.check_protections(pod).is_ok()
    }

    /// Whether the scheduler's filters would let a pod like this one run on a node. A strategy
    /// that asks must declare [`Reads::placement`](super::Reads::placement). Each call prepares the
    /// filters anew, so leave a search of all nodes to a [`Goal`](super::Goal).
    pub fn fits(&self, pod: PodRef<'a>, node: NodeRef<'a>) -> bool {
        self.fit(pod).admits(node)
    }

    /// Says why the strategy does not pick a pod. Only `reseat explain` ever formats it.
    pub fn pass_over(&mut self, pod: PodRef<'a>, why: impl Display) {
        self.executor
            .tell(|observer, strategy| observer.passed_over(strategy, pod, &why));
    }

    /// Says in one line why the strategy picks no pod, for `reseat plan` and the log. It is shown
    /// only if the strategy ends with no pick, so it may be given in any case.
    pub fn nothing_picked(&mut self, why: impl Display) {
        self.executor.report.idle_because = Some(why.to_string());
    }

    /// Evicts the pod, unless a protection, a limit, a budget or the prediction keeps it.
    pub fn evict(&mut self, pod: PodRef<'a>, reason: impl Display) -> Outcome {
        self.executor.evict(pod, &reason)
    }

    fn context(&self) -> &Context<'a> {
        &self.executor.decider.context
    }

    fn profile(&self) -> &'a Profile {
        self.executor.profile()
    }

    fn scope(&self) -> &Scope<'a> {
        self.executor.scope()
    }
}

/// What only the built-in strategies use.
impl<'a> Cycle<'a> {
    /// Records that the strategy picked a pod but holds it back itself.
    pub(crate) fn keep(
        &mut self,
        pod: PodRef<'a>,
        reason: impl Display,
        why: KeepReason,
    ) -> Outcome {
        self.executor.report_kept(pod, &reason, why, None)
    }

    /// The profile's `moves`.
    pub(crate) fn moves(&self) -> Option<MoveSettings> {
        self.profile().moves
    }

    /// Whether the profile has `moves.steer`.
    pub(crate) fn steers(&self) -> bool {
        self.moves().is_some_and(|moves| moves.steer)
    }

    /// Whether a Pending pod, or one like it, fits on no node even after the moves so far.
    pub(crate) fn is_left_without_room(&self, pod: PodRef<'a>) -> bool {
        self.executor.decider.is_left_without_room(pod)
    }

    pub(crate) fn report_consolidation(&mut self, report: &Consolidation) {
        self.executor
            .tell(|observer, strategy| observer.consolidated(strategy, report));
    }

    /// Starts a trial of moves that must all be possible, as for [`evacuate`](Self::evacuate).
    pub(crate) fn trial(&mut self) -> Trial<'_, 'a> {
        self.executor.trial()
    }

    /// Starts a trial of moves that may each wait for a budget that is spent for now.
    pub(crate) fn trial_of_single_moves(&mut self) -> Trial<'_, 'a> {
        self.executor.trial_of(Question::MayQueue)
    }

    /// Moves all of the pods or, if some cannot move, none. The error has those, and is never
    /// empty. Without `moves` in the policy, a budget or a limit may leave some to later cycles.
    pub(crate) fn evacuate(
        &mut self,
        evacuation: &Evacuation<'_, 'a>,
    ) -> Result<(), Vec<Obstacle<'a>>> {
        self.executor.evacuate(evacuation)
    }

    /// Says what the strategy found of a node, for `reseat explain`.
    pub(crate) fn rate(&mut self, node: NodeRef<'a>, finding: impl Display) {
        self.executor
            .tell(|observer, strategy| observer.rated(strategy, node, &finding));
    }

    pub(crate) fn warn(&mut self, warning: impl Display) {
        self.executor
            .tell(|observer, strategy| observer.warned(strategy, &warning));
    }

    /// The protection that keeps a pod, without the namespace selector and `nodeFit`.
    pub(crate) fn protection(&self, pod: PodRef<'a>) -> Option<Protection> {
        self.executor.candidate(pod).protection()
    }

    pub(crate) fn check_protections(&self, pod: PodRef<'a>) -> Result<(), KeepReason> {
        check_protections(&self.executor.candidate(pod))
    }

    /// False if an autoscaler is told to keep the node, so that emptying it would gain nothing.
    /// Pods that ask for eviction overrule that, if all do.
    pub(crate) fn may_empty(&self, node: NodeRef<'a>) -> bool {
        let protections = &self.profile().protections;
        if !protections.do_not_disrupt || !node.must_be_kept() {
            return true;
        }
        let mut pods = self
            .pods_on(node)
            .into_iter()
            .filter(|pod| pod.occupies_its_node());
        pods.all(|pod| pod.asks_for_eviction())
    }

    /// Whether a pod may go although its replacement would fit on no node.
    pub(crate) fn may_evict_without_room(&self) -> bool {
        self.predicts() && self.context().policy.evict_when_no_node_fits
    }

    /// With prediction, puts pods that must all move into the order that lets the most of them.
    pub(crate) fn order_for_moving(&mut self, pods: &mut Vec<PodRef<'a>>) {
        if self.predicts() {
            best_order(&mut self.executor.trial_of(Question::MayEverGo), pods);
        }
    }

    pub(crate) fn state(&self) -> &ClusterState<'a> {
        self.executor.decider.state()
    }

    pub(crate) fn fit(&self, pod: PodRef<'a>) -> PodFilter<'_, 'a> {
        PodFilter::new(self.state(), pod, Moment::Throughout)
    }

    pub(crate) fn node_set(&self) -> Rc<NodeSet> {
        Rc::clone(&self.scope().set)
    }

    pub(crate) fn predicts(&self) -> bool {
        self.context().predicts
    }

    pub(crate) fn usage_provider(&self) -> &'a dyn UsageProvider {
        self.context().usage
    }

    pub(crate) fn prices(&self) -> &'a Prices {
        self.context().prices
    }

    /// When the cycle started.
    pub(crate) fn now(&self) -> Millis {
        self.context().now
    }

    /// How long before the cycle's start a time lies; `None` if it is later.
    pub(crate) fn since(&self, time: Millis) -> Option<Duration> {
        let elapsed = u64::try_from(self.context().now - time).ok()?;
        Some(Duration::from_millis(elapsed))
    }
}
