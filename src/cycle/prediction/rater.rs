//! What a move comes to on each node where it may end.

use std::cell::{LazyCell, OnceCell};

use super::{Judge, MoveRequest, Mover, Place, Scales, goals::Opinion};
use crate::{
    cluster::NodeRef,
    cycle::{KeepReason, Method},
    placement::{Misfit, Presence, Standing, Suitability, breaks_own_rule},
};

/// What a move comes to if it ends on some node.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rating {
    Helps,
    Fails(KeepReason),
    /// Another strategy objects, but the pod must leave its node. A second prediction settles it.
    Disputed,
}

/// Rates the destinations of one move in one state.
pub(super) struct Rater<'m, 'a> {
    scales: &'m Scales<'m, 'a>,
    mover: &'m Mover<'m, 'a>,
    own: Option<Judge<'m, 'a>>,
    others: OnceCell<Vec<Opinion<'m, 'a>>>,
    suitability: Suitability<'a>,
    rules: OnceCell<Vec<Standing>>,
}

impl<'m, 'a> Rater<'m, 'a> {
    pub fn new(scales: &'m Scales<'m, 'a>, mover: &'m Mover<'m, 'a>) -> Self {
        Self {
            scales,
            mover,
            own: scales.goals.judge(scales.request.strategy, mover),
            others: OnceCell::new(),
            suitability: Suitability::new(&mover.state.index, scales.request.pod),
            rules: OnceCell::new(),
        }
    }

    /// Whether the hard rules that hold now still would, once the pod has gone and its
    /// replacement runs on this node.
    fn keeps_hard_rules(&self, node: NodeRef<'a>) -> bool {
        let MoveRequest {
            pod,
            method,
            is_drained,
            ..
        } = self.scales.request;
        // The scheduler still counts a released pod, so it may pick a zone that needs that pod.
        if method == Method::Surge && self.mover.fit().broken_rule(node).is_some() {
            return false;
        }
        let state = self.mover.state;
        let rules = self.rules.get_or_init(|| {
            let mut rules = Vec::new();
            if !is_drained {
                rules.push(Standing::hard_spreads(state, pod));
                let followers = Standing::followers(state, pod);
                if followers.has_tethers() && !breaks_own_rule(state, pod) {
                    rules.push(followers);
                }
            }
            rules
        });
        rules.iter().all(|rule| rule.holds_on(node))
    }

    pub fn rate(&self, node: NodeRef<'a>) -> Rating {
        let Scales {
            request,
            goals,
            context,
        } = self.scales;
        let mover = self.mover;
        let state = mover.state;
        if node == request.from {
            return Rating::Fails(KeepReason::ComesBack);
        }
        match self
            .own
            .as_ref()
            .map_or(Place::NoBetter, |judge| judge(node))
        {
            Place::Unwanted => return Rating::Fails(KeepReason::EvictedAgain),
            Place::NoBetter if mover.loses_redundancy_on(node) => {
                return Rating::Fails(KeepReason::LosesRedundancy);
            }
            Place::NoBetter => return Rating::Fails(KeepReason::NoBetter),
            Place::Better => {}
        }
        if request.pinned_to.is_some_and(|wanted| wanted != node) {
            return Rating::Fails(KeepReason::NoBetter);
        }
        let can_stay = LazyCell::new(|| mover.fit().admits(request.from));
        if state.closed_nodes().contains(node) || (node.is_due_for_removal() && *can_stay) {
            return Rating::Fails(KeepReason::DestinationClosed);
        }
        let is_awaited = state.has_any(Presence::Expected) || state.has_nominee(node);
        if is_awaited && !mover.fit().admits(node) {
            return Rating::Fails(KeepReason::RoomPromised);
        }
        match self.suitability.misfit(node) {
            Some(Misfit::Processor) if request.may_try_processor => {}
            Some(misfit) => return Rating::Fails(KeepReason::Unsuitable(misfit)),
            None => {}
        }
        if !self.keeps_hard_rules(node) {
            return Rating::Fails(KeepReason::BreaksRule);
        }

        let others = self
            .others
            .get_or_init(|| goals.opinions(context, mover, Some(request.strategy)));
        if !others.iter().any(|opinion| opinion.objects(mover, node)) {
            Rating::Helps
        } else if *can_stay {
            Rating::Fails(KeepReason::EvictedAgain)
        } else {
            Rating::Disputed
        }
    }
}
