//! With prediction, a node loses pods only if all of them can go: a node that keeps one cannot be
//! removed, so the other evictions would gain nothing.

use super::args::HighUtilization;
use crate::{
    cycle::{Kept, Obstacle, Outcome},
    strategies::utilization::{Usage, pods_to_try},
    strategy::{args::narrow, prelude::*},
};

/// Each further node is tried together with all postponed pods. With more than this many, that
/// costs too much, so the node waits for a later cycle.
const MOST_POSTPONED: usize = 50;

/// Empties one node after another.
pub(super) struct Emptying<'s, 'a> {
    args: &'s HighUtilization,
    /// Pods that a limit or a budget has left on partly emptied nodes. They need room next cycle.
    postponed: Vec<PodRef<'a>>,
}

impl<'s, 'a> Emptying<'s, 'a> {
    pub fn new(args: &'s HighUtilization) -> Self {
        Self {
            args,
            postponed: Vec::new(),
        }
    }

    pub fn empty(&mut self, cycle: &mut Cycle<'a>, node: NodeRef<'a>) {
        let reason = self.args.reason(&Usage::requested(cycle, node));
        let mut pods = pods_to_move(self.args, cycle, node);
        if pods.is_empty() {
            return;
        }
        if !self.args.may_take_all(cycle, node, &pods) {
            keep_all(cycle, &pods, &reason, KeepReason::CannotEmpty);
        } else if let Err(obstacle) = cycle.order_for_emptying(&mut pods) {
            keep_with_obstacle(cycle, &pods, &reason, obstacle);
        } else if !self.leaves_room_for_postponed(cycle, &pods) {
            keep_all(cycle, &pods, &reason, KeepReason::RoomPromised);
        } else {
            self.evict_all(cycle, &pods, &reason);
        }
    }

    /// With a limit of one pod for each node, two nodes could each start to empty, both counting
    /// on the same room for their second pod. Then neither might ever finish.
    fn leaves_room_for_postponed(&self, cycle: &mut Cycle<'a>, pods: &[PodRef<'a>]) -> bool {
        if self.postponed.is_empty() {
            return true;
        }
        if self.postponed.len() > MOST_POSTPONED {
            return false;
        }
        let mut together = [&self.postponed, pods].concat();
        cycle.order_for_emptying(&mut together).is_ok()
    }

    fn evict_all(&mut self, cycle: &mut Cycle<'a>, pods: &[PodRef<'a>], reason: &str) {
        let mut has_begun = false;
        let mut postponed = Vec::new();
        for (at, &pod) in pods.iter().enumerate() {
            match cycle.evict(pod, reason) {
                Outcome::Evicted => has_begun = true,
                Outcome::Kept(Kept(why)) if why.means_gone() => {}
                Outcome::Kept(Kept(why)) if why.only_sets_the_pace() => postponed.push(pod),
                // A webhook has refused, say. The node will not be freed, so spare its other pods.
                Outcome::Kept(_) => {
                    keep_all(cycle, &pods[at + 1..], reason, KeepReason::CannotEmpty);
                    return;
                }
            }
        }
        if has_begun {
            self.postponed.extend(postponed);
        }
    }
}

/// The pods that must go for the node to be freed, least important first.
pub(super) fn pods_to_move<'a>(
    args: &HighUtilization,
    cycle: &mut Cycle<'a>,
    node: NodeRef<'a>,
) -> Vec<PodRef<'a>> {
    let mut pods = pods_to_try(cycle, node);
    narrow(
        cycle,
        &mut pods,
        |pod| pod.occupies_its_node() && args.mode_covers(&pod),
        "it does not have to move for its node to be freed",
    );
    pods
}

pub(super) fn keep_all<'a>(
    cycle: &mut Cycle<'a>,
    pods: &[PodRef<'a>],
    reason: &str,
    why: KeepReason,
) {
    for pod in pods {
        cycle.keep(*pod, reason, why);
    }
}

/// One pod stays for a reason of its own, and the others because of it.
pub(super) fn keep_with_obstacle<'a>(
    cycle: &mut Cycle<'a>,
    pods: &[PodRef<'a>],
    reason: &str,
    (stuck, why): Obstacle<'a>,
) {
    for &pod in pods {
        let why = if pod.id == stuck.id {
            why
        } else {
            KeepReason::CannotEmpty
        };
        cycle.keep(pod, reason, why);
    }
}
