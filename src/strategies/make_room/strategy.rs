//! Takes the Pending pods in the scheduler's order, and makes room for each that it can.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{
    args::MakeRoom,
    search::{Room, Search},
};
use crate::{
    cycle::{GroupMove, Kept, MoveGroup},
    strategy::prelude::*,
    text::count,
};

impl Strategy for MakeRoom {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        if !cycle.predicts() {
            return Err("it cannot work with prediction off".into());
        }
        let pending = self.pending_pods(cycle);
        if pending.is_empty() {
            cycle.nothing_picked("no pod has been unschedulable for minPendingAge");
            return Ok(());
        }

        let mut search = Search::new(cycle, self);
        let mut first_failure = None;
        // What cannot help one replica cannot help the next.
        let mut hopeless = HashSet::default();
        for &pod in &pending {
            if search.is_exhausted() {
                break;
            }
            if hopeless.contains(&(pod.cohort, &pod.get().claims)) {
                continue;
            }
            let room = check_needs_room(cycle, pod).and_then(|()| search.find_room(cycle, pod));
            if let Err(why) = room.and_then(|room| make_room(cycle, pod, room)) {
                hopeless.insert((pod.cohort, &pod.get().claims));
                cycle.pass_over(pod, format_args!("no move is made for it: it {why}"));
                first_failure.get_or_insert(format!("{pod} {why}"));
            }
        }
        if let Some(why) = first_failure {
            let pending = count(pending.len(), "Pending pod");
            cycle.nothing_picked(format_args!("no move helps {pending}; {why}"));
        }
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(Elsewhere))
    }
}

impl MakeRoom {
    /// Highest priority first, then the oldest.
    fn pending_pods<'a>(&self, cycle: &Cycle<'a>) -> Vec<PodRef<'a>> {
        let is_due = |pod: &PodRef<'a>| {
            let waited = pod
                .unschedulable_since()
                .and_then(|since| cycle.since(since));
            waited.unwrap_or_default() >= self.min_pending_age.0
        };
        let pods = cycle.state().index.snapshot.pods();
        let mut pending: Vec<_> = pods
            .filter(|pod| pod.awaits_a_node() && pod.is_unschedulable() && is_due(pod))
            .collect();
        pending.sort_by_key(|pod| (Reverse(pod.priority()), pod.created));
        pending
    }
}

/// Room helps only if the lack of it is all that keeps the pod Pending.
fn check_needs_room<'a>(cycle: &Cycle<'a>, pod: PodRef<'a>) -> Result<(), String> {
    let index = &cycle.state().index;
    let mut volumes = index.snapshot.volumes_of(&pod);
    if !index.scheduler.knows(&pod) {
        Err("has a scheduler that reseat does not know (see --scheduler-config)".into())
    } else if pod.template.resource_claims || volumes.any(|volume| volume.is_none()) {
        Err("has a resource claim or an unbound volume, so room may not be what it lacks".into())
    } else if !cycle.is_left_without_room(pod) {
        Err("has room already, or will once the pods that are leaving have gone".into())
    } else {
        Ok(())
    }
}

fn make_room<'a>(cycle: &mut Cycle<'a>, pending: PodRef<'a>, room: Room<'a>) -> Result<(), String> {
    let moves = room.steps.iter().map(|step| GroupMove {
        pod: step.pod,
        pinned_to: step.pinned_to,
        reason: format!("its room lets the Pending pod {pending} start"),
    });
    let group = MoveGroup {
        moves: moves.collect(),
        closed: vec![room.node],
        is_ordered: true,
        keep_empty_for: None,
        makes_room_for: Some(pending),
    };
    cycle
        .move_group(group)
        .map_err(|(pod, why)| format!("needs the room of {pod}, which stays: {}", Kept(why)))
}

/// Any other node will do.
struct Elsewhere;

impl<'a> Goal<'a> for Elsewhere {
    fn judge<'m>(&'m self, _: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        Some(Box::new(|_| Place::Better))
    }
}
