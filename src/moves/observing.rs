//! Brings the queue up to date with what the watches show.

use std::sync::Arc;

use foldhash::HashSet;

use super::{
    Event, MoveResult,
    flight::{DELETION_PATIENCE, Flight, Status},
    queue::{InFlight, Queue, Stray},
    recovery::sweep,
    taints::{Wish, reconcile},
    workload::{PodsByWorkload, WorkloadView},
    write::{Target, Write},
};
use crate::{
    cluster::{
        Kind, Millis, Object, Pod, Store,
        marks::{NodeState, PodChange},
    },
    cycle::{Answer, KeepReason, Method, Surge},
    placement::Presence,
};

/// The scheduler's watch may show a taint a little later than ours does.
const TAINT_SETTLING: Millis = 100;
/// While some mark stays on the cluster, it is looked at again this often.
const SWEEP_PERIOD: Millis = 5000;
/// The wait after the API server has put off a plain eviction.
const RETRY_AFTER: Millis = 2000;

impl Queue {
    /// Brings every move up to date with what the watches show.
    pub fn observe(&mut self, store: &Store, now: Millis) {
        // A write that got no answer may have left a mark that no move knows of.
        if self.outbox.prune(store, now) && self.in_flight.is_empty() {
            self.request_sweep();
        }
        if self.swept.next_sweep.is_some_and(|due| now >= due) {
            self.recover(store, now);
        }
        self.observe_flights(store, now);
        self.leaving.retain(|pod| {
            store
                .current(pod)
                .is_some_and(|pod| is_about_to_go(pod, now))
        });
        self.evicted_by_cycles.retain(|_, until| now < *until);
        self.waiting.cancel_needless(store, &mut self.events);
        self.give_up_waiting(now);
        if !self.any_awaits_binding() {
            self.end_round_of_steering();
            for batch in self.waiting.batches.values_mut() {
                batch.is_active = true;
            }
        }

        self.taints.writes = self.reconcile_nodes(store, now);
        if !self.taints.writes.is_empty() {
            self.taints.settled_at = now + TAINT_SETTLING;
        } else if self.waiting.close_finished_batches() {
            self.taints.writes = self.reconcile_nodes(store, now);
        }
        self.follow_strays(store);
    }

    /// The taints stay only for a move that has yet to start under them.
    fn end_round_of_steering(&mut self) {
        let Some(steering) = &mut self.taints.steering else {
            return;
        };
        steering.is_in_use = false;
        let mut waiting = self.waiting.tickets.iter();
        if !waiting.any(|ticket| ticket.planned.pod.uid == steering.pod) {
            self.taints.steering = None;
        }
    }

    /// Takes up the marked pods that a sweep finds.
    fn recover(&mut self, store: &Store, now: Millis) {
        let found = sweep(store, &self.claim, now);
        self.swept.occupied = found.occupied;
        self.swept.overdue_marks = found.overdue;
        self.swept.next_sweep = found.has_more.then_some(now + SWEEP_PERIOD);
        self.swept.named.retain(|target| target.is_marked(store));
        for (target, why) in found.unreadable {
            self.name_left_mark(target, why);
        }
        for (pod, mark) in found.pods {
            let is_known = self
                .in_flight
                .iter()
                .any(|entry| entry.flight.info.pod.uid == pod.uid)
                || self
                    .swept
                    .strays
                    .iter()
                    .any(|stray| stray.pod.uid == pod.uid);
            if is_known || self.outbox.holds(&Target::of_pod(&pod)) {
                continue;
            }
            let PodChange::Released(release) = mark.change.clone() else {
                self.swept.strays.push(Stray {
                    pod,
                    mark,
                    due: now + DELETION_PATIENCE,
                });
                continue;
            };
            let mut flight = Flight::recover(&pod, release, mark.expires(), self.claim.name(), now);
            if self.claim.undoes_everything() {
                flight.undo();
            }
            self.in_flight.push(InFlight {
                flight,
                ticket: None,
            });
        }
    }

    /// Forgets the strays that have gone, lost their mark or been claimed by a move.
    fn follow_strays(&mut self, store: &Store) {
        self.swept.strays.retain_mut(|stray| {
            let Some(current) = store.current(&stray.pod) else {
                return false;
            };
            stray.pod = Arc::clone(current);
            let mut replacements = self
                .in_flight
                .iter()
                .filter_map(|entry| entry.flight.replacement());
            current.mark().is_some()
                && !current.is_terminating()
                && !replacements.any(|replacement| replacement.uid == current.uid)
                && !self.outbox.is_refused(&Target::of_pod(current))
        });
    }

    fn observe_flights(&mut self, store: &Store, now: Millis) {
        let examples: Vec<_> = self
            .in_flight
            .iter()
            .map(|entry| Arc::clone(&entry.flight.info.pod))
            .collect();
        let pods = PodsByWorkload::of(&examples, store);
        let mut position = 0;
        for example in &examples {
            let mut view = WorkloadView {
                store,
                pods: pods.beside(example),
                claimed: HashSet::default(),
                going: HashSet::default(),
            };
            for InFlight { flight, .. } in &self.in_flight {
                if flight.info.pod.uid == example.uid
                    || flight.info.pod.workload() != example.workload()
                {
                    continue;
                }
                view.claimed
                    .extend(flight.replacement().map(|pod| pod.uid.clone()));
                if flight.is_evicting() {
                    view.going.insert(flight.info.pod.uid.clone());
                }
            }
            // Another run, such as `reseat drain`, will evict the pods that it has released.
            for pod in view.pods {
                let is_ours = examples.iter().any(|ours| ours.uid == pod.uid);
                if pod.is_released() && !is_ours {
                    view.going.insert(pod.uid.clone());
                }
            }
            let flight = &mut self.in_flight[position].flight;
            let awaited_binding = flight.awaits_binding();
            let is_unconfirmed = self.outbox.holds(&Target::of_pod(example));
            let status = flight.observe(&view, is_unconfirmed, now);
            if awaited_binding && !flight.awaits_binding() {
                self.waiting.next_dispatch = now;
            }
            if matches!(status, Status::InFlight) {
                position += 1;
            } else {
                let entry = self.in_flight.remove(position);
                self.land(entry, status, store, now);
            }
        }
    }

    /// Deals with a move that is no longer in flight.
    fn land(&mut self, entry: InFlight, status: Status, store: &Store, now: Millis) {
        self.waiting.next_dispatch = now;
        let Status::Ended(mut ended) = status else {
            if let Some(mut ticket) = entry.ticket {
                if let Some(answer) = entry.flight.refusal() {
                    ticket.not_before = now + RETRY_AFTER;
                    let is_put_off = matches!(answer, Answer::PutOff(_));
                    ticket.hold(
                        if is_put_off {
                            KeepReason::Budget
                        } else {
                            KeepReason::Refused
                        },
                        now,
                    );
                    if entry.flight.method == Method::Surge {
                        self.request_sweep();
                    }
                }
                if entry.flight.could_not_release() {
                    Arc::make_mut(&mut ticket.planned).settings.surge = Surge::Never;
                }
                self.waiting.put_back(ticket);
            }
            return;
        };
        self.waiting.last_end = now;
        let has_arrived = ended.result == MoveResult::Arrived;
        if has_arrived {
            self.leaving.push(Arc::clone(&ended.info.pod));
        } else {
            // The ReplicaSet may have kept the withdrawn replacement, which then has a stray mark.
            self.request_sweep();
        }
        if let Some(ticket) = &entry.ticket {
            let has_freed_node = has_arrived
                && self.waiting.is_last_to_leave(ticket)
                && !has_pods(ended.info.from(), store);
            ended.freed_node = has_freed_node.then(|| Arc::clone(&ticket.planned.from));
        }
        self.events.push(Event::Ended(ended));
        match entry.ticket {
            Some(ticket) if has_arrived => self.waiting.complete(&ticket),
            Some(ticket) => self.waiting.fail(&ticket, &mut self.events),
            None => {}
        }
    }

    fn give_up_waiting(&mut self, now: Millis) {
        if !self.in_flight.is_empty() {
            return;
        }
        while let Some(position) = self
            .waiting
            .tickets
            .iter()
            .position(|ticket| ticket.has_waited_in_vain(self.waiting.last_end, now))
            && let Some(ticket) = self.waiting.tickets.remove(position)
        {
            self.waiting
                .cancel(&ticket, ticket.held_by, &mut self.events);
        }
    }

    fn reconcile_nodes(&mut self, store: &Store, now: Millis) -> Vec<Write> {
        let mut wishes = self.waiting.wishes();
        if let Some(steering) = &self.taints.steering {
            for node in &steering.nodes {
                wishes.entry(node).or_insert(Wish {
                    state: NodeState::Steering,
                    length: steering.length,
                });
            }
        }
        self.taints.others_are_steering = false;
        let mut writes = Vec::new();
        for (_, object) in store.objects(Kind::Node) {
            let Object::Node(node) = object else { continue };
            if let Some(Ok(mark)) = node.mark() {
                let is_current = mark.change.state == NodeState::Steering && now < mark.expires();
                self.taints.others_are_steering |=
                    is_current && mark.manager != self.claim.manager();
            }
            // A cordon does what a batch's taint would, and a drain must leave nothing but that.
            let is_needed = |wish: &Wish| {
                wish.state == NodeState::Steering || !node.cordoned || node.own_taint.is_some()
            };
            // A pod that came after the plan keeps the node in use, so it has not been freed.
            let is_true = |wish: &Wish| {
                let is_marked = node
                    .mark()
                    .is_some_and(|mark| mark.is_ok_and(|mark| mark.change.state == wish.state));
                !matches!(wish.state, NodeState::Empty { .. })
                    || is_marked
                    || !has_pods(node.name(), store)
            };
            let wish = wishes
                .get(node.name())
                .copied()
                .filter(is_needed)
                .filter(is_true);
            let write = reconcile(
                node,
                wish,
                &self.claim,
                self.swept.occupied.contains(&node.name),
                now,
            );
            writes.extend(write.filter(|write| !self.outbox.is_refused(&write.target())));
        }
        writes
    }

    /// For a run that may not write: names the marks that it would have taken up.
    pub fn name_marks(&mut self, store: &Store, now: Millis) {
        let found = sweep(store, &self.claim, now);
        self.swept.next_sweep = None;
        self.swept.named.retain(|target| target.is_marked(store));
        self.swept.overdue_marks = found.overdue;
        let pods = found.pods.iter().map(|(pod, _)| Target::of_pod(pod));
        let nodes: Vec<_> = self
            .reconcile_nodes(store, now)
            .iter()
            .map(Write::target)
            .collect();
        for target in pods.chain(nodes) {
            self.name_left_mark(target, "this is a dry run".into());
        }
        for (target, why) in found.unreadable {
            self.name_left_mark(target, why);
        }
    }
}

/// False for an evicted pod that may stay for long, as with a finalizer that nobody removes.
fn is_about_to_go(pod: &Pod, now: Millis) -> bool {
    pod.deletion
        .is_none_or(|deadline| Presence::terminating_for(deadline - now) != Presence::Stuck)
}

fn has_pods(node: &str, store: &Store) -> bool {
    store
        .pods()
        .any(|pod| pod.node_name.as_deref() == Some(node) && pod.occupies_its_node())
}
