//! Takes the Pending pods in the scheduler's order, and makes room for each that it can.

use foldhash::HashSet;

use super::{args::MakeRoom, search::Search};
use crate::{
    cycle::Needs,
    placement::queue::{self, alike},
    strategy::prelude::*,
    text::count,
};

impl Strategy for MakeRoom {
    fn reads(&self) -> Reads {
        Reads(Needs {
            pending_for: Some(self.min_pending_age.0),
            ..Needs::default()
        })
    }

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
            if hopeless.contains(&alike(pod)) {
                continue;
            }
            let room = check_needs_room(cycle, pod).and_then(|()| search.make_room(cycle, pod));
            if let Err(why) = room {
                hopeless.insert(alike(pod));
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
    /// In the scheduler's order.
    fn pending_pods<'a>(&self, cycle: &Cycle<'a>) -> Vec<PodRef<'a>> {
        let is_due = |pod: &PodRef<'a>| {
            let waited = pod
                .unschedulable_since()
                .and_then(|since| cycle.since(since));
            waited.unwrap_or_default() >= self.min_pending_age.0
        };
        let mut pending = queue::pending_pods(cycle.state().index.snapshot);
        pending.retain(|pod| pod.is_unschedulable() && is_due(pod));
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

/// Any other node will do.
struct Elsewhere;

impl<'a> Goal<'a> for Elsewhere {
    fn judge<'m>(&'m self, _: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        Some(Box::new(|_| Place::Better))
    }
}
