//! The moves that wait for their turn, and the batches that they belong to.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use foldhash::HashMap;

use super::{Event, MoveInfo, taints::Wish};
use crate::{
    cluster::{Millis, Pod, Store, Text, marks::NodeState, millis},
    cycle::{Answer, Batch, KeepReason, PlannedMove},
};

pub(super) type BatchId = u64;

/// A planned move with its place in the queue. It keeps that while it is in flight.
#[derive(Clone)]
pub(super) struct Ticket {
    pub planned: Arc<PlannedMove>,
    pub batch: BatchId,
    /// Its position in the batch.
    position: usize,
    pub queued_at: Millis,
    /// Since then it has been held by the same thing, and no other pod of its workload has been moving.
    pub held_since: Millis,
    /// The API server has put its eviction off until then.
    pub not_before: Millis,
    /// What holds it back, for when it gives up.
    pub held_by: KeepReason,
    /// The answer to its last eviction. The same one again is not reported.
    pub last_answer: Option<Answer>,
}

/// How long a drain waits for a workload to come to rest, where no budget asks for that.
pub(super) const DRAIN_PATIENCE: Millis = 30_000;

impl Ticket {
    pub fn hold(&mut self, reason: KeepReason, now: Millis) {
        if reason != self.held_by {
            self.held_by = reason;
            self.held_since = now;
        }
    }

    /// Whether it gives up, given when a move last ended.
    pub fn has_waited_in_vain(&self, last_end: Millis, now: Millis) -> bool {
        let settings = self.planned.settings;
        let since = match self.held_by {
            _ if !settings.is_drain() => self.queued_at,
            KeepReason::Refused | KeepReason::RoomPromised => self.held_since,
            // A drain waits for all else, as kubectl does, or until it is overdue.
            _ => return false,
        };
        now - since.max(last_end) >= millis(settings.timeout)
    }

    /// Whether it is a drain's, and has waited long enough for its workload to come to rest.
    pub fn is_overdue(&self, now: Millis) -> bool {
        let settings = self.planned.settings;
        let patience = match self.held_by {
            KeepReason::CannotSurge(_) | KeepReason::QuotaInUse => millis(settings.timeout),
            KeepReason::HalfOfWorkload | KeepReason::LastReady | KeepReason::EarlierPodUnready => {
                DRAIN_PATIENCE
            }
            _ => return false,
        };
        settings.is_drain() && now - self.held_since >= patience
    }
}

/// A batch with closed nodes, or an order to keep.
#[derive(Clone)]
pub(super) struct OpenBatch {
    /// For each closed node, how many of the batch's pods have yet to leave it. `None` if the node
    /// never had any.
    closed: BTreeMap<Text, Option<usize>>,
    moves_left: usize,
    pub is_ordered: bool,
    /// Its nodes are tainted only once no replacement awaits binding, which that could misplace.
    pub is_active: bool,
    /// `None` without `steer`.
    taint_length: Option<Millis>,
    keep_empty_for: Option<Millis>,
    makes_room_for: Option<Arc<Pod>>,
}

#[derive(Clone, Default)]
pub(super) struct WaitingMoves {
    pub tickets: VecDeque<Ticket>,
    pub batches: BTreeMap<BatchId, OpenBatch>,
    next_id: BatchId,
    /// When they are judged next.
    pub next_dispatch: Millis,
    /// When a move last ended.
    pub last_end: Millis,
}

impl WaitingMoves {
    pub fn add(&mut self, batch: Batch, now: Millis) {
        let Some(settings) = batch.moves.first().map(|planned| planned.settings) else {
            return;
        };
        let id = self.next_id;
        self.next_id += 1;
        if batch.is_ordered || !batch.closed.is_empty() {
            let mut closed: BTreeMap<_, _> =
                batch.closed.into_iter().map(|node| (node, None)).collect();
            for planned in &batch.moves {
                if let Some(pods_left) = closed.get_mut(&planned.from.name) {
                    *pods_left.get_or_insert(0) += 1;
                }
            }
            let open = OpenBatch {
                closed,
                moves_left: batch.moves.len(),
                is_ordered: batch.is_ordered,
                is_active: false,
                makes_room_for: batch.makes_room_for,
                taint_length: settings.steer.then(|| millis(settings.timeout)),
                keep_empty_for: batch
                    .keep_empty_for
                    .map(millis)
                    .filter(|length| *length > 0),
            };
            self.batches.insert(id, open);
        }
        for (position, planned) in batch.moves.into_iter().enumerate() {
            let planned = Arc::new(planned);
            self.tickets.push_back(Ticket {
                planned,
                batch: id,
                position,
                queued_at: now,
                held_since: now,
                not_before: now,
                held_by: KeepReason::NoTurn,
                last_answer: None,
            });
        }
    }

    /// Takes over the batches that were added to `newer` after this was copied from it.
    pub fn catch_up_with(&mut self, newer: &mut Self) {
        self.tickets.extend(
            newer
                .tickets
                .drain(..)
                .filter(|ticket| ticket.batch >= self.next_id),
        );
        self.batches
            .append(&mut newer.batches.split_off(&self.next_id));
        if newer.next_id > self.next_id {
            self.next_dispatch = newer.next_dispatch;
        }
        self.next_id = newer.next_id;
    }

    /// Gives a move that did not start its old place.
    pub fn put_back(&mut self, ticket: Ticket) {
        let place = |ticket: &Ticket| (ticket.batch, ticket.position);
        let next = self
            .tickets
            .iter()
            .position(|other| place(other) > place(&ticket));
        self.tickets
            .insert(next.unwrap_or(self.tickets.len()), ticket);
    }

    /// Whether the ticket's batch is to empty its node, and has no other pod there.
    pub fn is_last_to_leave(&self, ticket: &Ticket) -> bool {
        let batch = self.batches.get(&ticket.batch);
        batch.is_some_and(|batch| batch.closed.get(&ticket.planned.from.name) == Some(&Some(1)))
    }

    /// The ticket's pod has left its node, by this move or otherwise.
    pub fn complete(&mut self, ticket: &Ticket) {
        let Some(batch) = self.batches.get_mut(&ticket.batch) else {
            return;
        };
        batch.moves_left -= 1;
        if let Some(Some(pods_left)) = batch.closed.get_mut(&ticket.planned.from.name) {
            *pods_left -= 1;
        }
    }

    /// The ticket's move has failed. If its node was being emptied, it no longer is. A drain
    /// still moves all that it can.
    pub fn fail(&mut self, ticket: &Ticket, events: &mut Vec<Event>) {
        let Some(batch) = self.batches.get_mut(&ticket.batch) else {
            return;
        };
        batch.moves_left -= 1;
        let node = &ticket.planned.from.name;
        if !ticket.planned.settings.is_drain() && batch.closed.remove(node).is_some() {
            let is_doomed =
                |other: &Ticket| other.batch == ticket.batch && other.planned.from.name == *node;
            self.cancel_where(is_doomed, KeepReason::GroupFailed, events);
        }
    }

    /// Cancels one move that has been taken off the queue.
    pub fn cancel(&mut self, ticket: &Ticket, reason: KeepReason, events: &mut Vec<Event>) {
        events.push(Event::Cancelled {
            info: MoveInfo::of(&ticket.planned),
            reason,
        });
        if reason.means_gone() {
            self.complete(ticket);
        } else {
            self.fail(ticket, events);
        }
    }

    pub fn cancel_where(
        &mut self,
        is_doomed: impl Fn(&Ticket) -> bool,
        reason: KeepReason,
        events: &mut Vec<Event>,
    ) {
        let tickets = std::mem::take(&mut self.tickets);
        let doomed: VecDeque<_>;
        (doomed, self.tickets) = tickets.into_iter().partition(is_doomed);
        for ticket in doomed {
            self.cancel(&ticket, reason, events);
        }
    }

    /// Cancels the waiting moves of every batch that needs this node tainted.
    pub fn cancel_batches_of(&mut self, node: &Text, reason: KeepReason, events: &mut Vec<Event>) {
        let mut doomed = Vec::new();
        for (id, batch) in &mut self.batches {
            if batch.closed.remove(node).is_some() {
                doomed.push(*id);
            }
        }
        self.cancel_where(|ticket| doomed.contains(&ticket.batch), reason, events);
    }

    /// Cancels the waiting moves that would make room for a pod that needs none any more.
    pub fn cancel_needless(&mut self, store: &Store, events: &mut Vec<Event>) {
        let mut needless = Vec::new();
        for (id, batch) in &self.batches {
            if let Some(pod) = &batch.makes_room_for
                && !store.current(pod).is_some_and(|pod| pod.awaits_a_node())
            {
                needless.push(*id);
            }
        }
        if !needless.is_empty() {
            let is_needless = |ticket: &Ticket| needless.contains(&ticket.batch);
            self.cancel_where(is_needless, KeepReason::NoBetter, events);
        }
    }

    /// Forgets the batches whose moves are all over. Their nodes must have been marked first.
    pub fn close_finished_batches(&mut self) -> bool {
        let before = self.batches.len();
        self.batches.retain(|_, batch| batch.moves_left > 0);
        self.batches.len() < before
    }

    pub fn closed_nodes(&self) -> impl Iterator<Item = &Text> {
        self.batches.values().flat_map(|batch| batch.closed.keys())
    }

    /// The taints that the batches need.
    pub fn wishes(&self) -> HashMap<&str, Wish> {
        let mut wishes = HashMap::default();
        for batch in self.batches.values().filter(|batch| batch.is_active) {
            let Some(length) = batch.taint_length else {
                continue;
            };
            for (node, pods_left) in &batch.closed {
                let wish = match (pods_left, batch.keep_empty_for) {
                    (Some(0), Some(length)) => Wish {
                        state: NodeState::Empty { rest: length },
                        length,
                    },
                    _ => Wish {
                        state: NodeState::Emptying,
                        length,
                    },
                };
                wishes.insert(&**node, wish);
            }
        }
        wishes
    }
}
