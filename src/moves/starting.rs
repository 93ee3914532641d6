//! Decides which waiting move starts when.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashSet;

use super::{
    event::{Event, MoveInfo},
    flight::Flight,
    queue::{InFlight, Queue, Steering},
    waiting::Ticket,
    write::Target,
};
use crate::{
    cluster::{Millis, Text, millis},
    cycle::{
        CycleInput, Dispatcher, KeepReason, Ledger, MOST_STEERING_TAINTS, PlannedMove, Ruling, Turn,
    },
};

/// With nothing else happening, waiting moves are judged again this often.
const DISPATCH_PERIOD: Millis = 500;
/// A dispatch ends this long after it has started a move, so that the move's judgement is fresh.
const DISPATCH_SLICE: Millis = 200;

impl Queue {
    /// Whether it is time to judge the waiting moves.
    pub fn wants_dispatch(&self, now: Millis) -> bool {
        let has_slot =
            |ticket: &Ticket| self.in_flight.len() < ticket.planned.settings.max_in_flight;
        let taints_allow = match &self.taints.steering {
            Some(steering) => !steering.is_in_use,
            None => !self.taints.others_are_steering,
        };

        let batches_are_active = self.waiting.batches.values().all(|batch| batch.is_active);
        now >= self.waiting.next_dispatch.max(self.taints.settled_at)
            && taints_allow
            && self.taints.writes.is_empty()
            && batches_are_active
            && self.waiting.tickets.iter().any(has_slot)
    }

    /// Judges the waiting moves in order, and starts those that may. `clock` gives the time, since
    /// judging can take a while.
    pub fn dispatch(
        &mut self,
        input: CycleInput<'_>,
        mut ledger: Ledger,
        clock: impl Fn() -> Millis,
    ) {
        if let Some(stop) = input.reason_to_skip() {
            self.cancel_waiting(KeepReason::Halted(stop));
            return;
        }
        ledger.evicted.extend(self.evicted_by_cycles.clone());
        let flights = self.view_of_flights();
        let mut dispatcher = Dispatcher::new(
            &CycleInput {
                queue: Some(&flights),
                ..input
            },
            ledger,
        );
        let mut still_waiting = VecDeque::new();
        let mut cancelled = Vec::new();
        let mut blocked_batches = HashSet::default();
        let mut asks_for_taints = false;
        let mut first_start = None;
        let mut is_cut_short = false;
        // Those of a drain that wait. A later move may start first, but must leave them their room.
        let mut passed_over: Vec<Arc<PlannedMove>> = Vec::new();
        while let Some(mut ticket) = self.waiting.tickets.pop_front() {
            if first_start.is_some_and(|start| clock() - start > DISPATCH_SLICE) {
                is_cut_short = true;
                still_waiting.push_back(ticket);
                break;
            }
            let mut moving = self.in_flight.iter().map(|entry| &entry.flight.info.pod);
            if moving.any(|pod| pod.workload() == ticket.planned.pod.workload()) {
                ticket.held_since = input.now;
            }
            let ruling =
                if blocked_batches.contains(&ticket.batch) || !self.has_turn(&ticket, input.now) {
                    Ruling::Wait(ticket.held_by)
                } else {
                    for planned in passed_over.drain(..) {
                        dispatcher.promise_room(&planned);
                    }
                    let turn = Turn {
                        others_are_moving: self.others_are_moving(),
                        is_overdue: ticket.is_overdue(input.now),
                    };
                    dispatcher.judge(&ticket.planned, turn)
                };
            match ruling {
                Ruling::Start(start) => {
                    first_start.get_or_insert_with(&clock);
                    let flight = Flight::start(
                        &ticket.planned,
                        start,
                        self.claim.name(),
                        input.policy.grace_period,
                        clock(),
                    );
                    self.in_flight.push(InFlight {
                        flight,
                        ticket: Some(ticket),
                    });
                    if let Some(steering) = &mut self.taints.steering {
                        steering.is_in_use = true;
                    }
                }
                Ruling::Cancel(reason) => {
                    cancelled.push((ticket, reason));
                    // The rest of its batch may go with it, so nothing more starts in this round.
                    if !reason.means_gone()
                        && cancelled
                            .iter()
                            .any(|(ticket, _)| self.waiting.batches.contains_key(&ticket.batch))
                    {
                        break;
                    }
                }
                Ruling::Wait(reason) => {
                    if ticket.planned.settings.is_drain() {
                        passed_over.push(Arc::clone(&ticket.planned));
                        if reason != ticket.held_by {
                            self.events.push(Event::Waiting {
                                info: MoveInfo::of(&ticket.planned),
                                reason,
                            });
                        }
                    } else if self
                        .waiting
                        .batches
                        .get(&ticket.batch)
                        .is_some_and(|batch| batch.is_ordered)
                    {
                        blocked_batches.insert(ticket.batch);
                    }
                    ticket.hold(reason, input.now);
                    still_waiting.push_back(ticket);
                }
                Ruling::Steer(nodes) => {
                    match self.steer(&ticket, nodes) {
                        Ok(is_asked) => {
                            asks_for_taints = is_asked;
                            // It goes first in the next round, and nothing starts before it.
                            still_waiting.push_front(ticket);
                        }
                        Err(reason) => cancelled.push((ticket, reason)),
                    }
                    break;
                }
            }
        }
        still_waiting.append(&mut self.waiting.tickets);
        self.waiting.tickets = still_waiting;
        let is_eventful = asks_for_taints || is_cut_short || !cancelled.is_empty();
        self.waiting.next_dispatch = clock() + if is_eventful { 0 } else { DISPATCH_PERIOD };
        for (ticket, reason) in cancelled {
            self.waiting.cancel(&ticket, reason, &mut self.events);
        }
        if !asks_for_taints {
            self.taints.steering.take_if(|steering| !steering.is_in_use);
        }
    }

    fn has_turn(&self, ticket: &Ticket, now: Millis) -> bool {
        let planned = &ticket.planned;
        // New pods of a workload cannot be told apart, so each is bound, or deleted again, before
        // the next is started.
        let is_ahead = |InFlight { flight, .. }: &InFlight| {
            let is_unsettled = flight.awaits_binding() || flight.is_being_undone();
            flight.info.pod.uid == planned.pod.uid
                || (is_unsettled && flight.info.pod.workload() == planned.pod.workload())
        };
        // The scheduler takes pods as they come, so in an ordered batch each is bound before the
        // next is started too.
        let batch = self.waiting.batches.get(&ticket.batch);
        let is_ordered = batch.is_some_and(|batch| batch.is_ordered);
        let is_ahead_in_batch = |entry: &InFlight| {
            let other = entry.ticket.as_ref();
            entry.flight.awaits_binding() && other.is_some_and(|other| other.batch == ticket.batch)
        };
        let is_behind_steered = self
            .taints
            .steering
            .as_ref()
            .is_some_and(|steering| !steering.is_in_use && steering.pod != planned.pod.uid);
        now >= ticket.not_before
            && self.in_flight.len() < planned.settings.max_in_flight
            && !is_behind_steered
            && !self.in_flight.iter().any(is_ahead)
            && !(is_ordered && self.in_flight.iter().any(is_ahead_in_batch))
    }

    fn others_are_moving(&self) -> bool {
        !self.in_flight.is_empty() || !self.leaving.is_empty()
    }

    /// Asks for the taints that a move needs. False if that must wait for other replacements.
    fn steer(&mut self, ticket: &Ticket, nodes: Vec<Text>) -> Result<bool, KeepReason> {
        if self.any_awaits_binding()
            || self
                .taints
                .steering
                .as_ref()
                .is_some_and(|steering| steering.is_in_use)
        {
            return Ok(false);
        }
        let steering = self.taints.steering.get_or_insert_with(|| Steering {
            nodes: Vec::new(),
            pod: ticket.planned.pod.uid.clone(),
            length: millis(ticket.planned.settings.timeout),
            is_in_use: false,
        });
        // A node that it has asked for already could not be tainted, as with a mark it cannot read.
        let is_futile = |node: &Text| {
            steering.nodes.contains(node) || self.outbox.is_refused(&Target::Node(node.clone()))
        };
        if nodes.iter().any(is_futile) || steering.nodes.len() + nodes.len() > MOST_STEERING_TAINTS
        {
            return Err(KeepReason::CannotTaint);
        }
        steering.nodes.extend(nodes);
        Ok(true)
    }
}
