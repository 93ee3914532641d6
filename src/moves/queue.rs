//! The state of the queue of moves, and the writes that it asks for.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashSet;

use super::{
    Claim, Event, Progress,
    flight::Flight,
    outbox::Outbox,
    waiting::{Ticket, WaitingMoves},
    write::{Target, Write},
};
use crate::{
    cluster::{Millis, Pod, Text, marks::PodMark},
    cycle::{Answer, Batch, KeepReason, QueueView, QueuedMove, Spent, workload_key},
};

/// How long the watch may take to show a cycle's eviction.
const WATCH_LAG: Millis = 30_000;

/// Time-outs and pauses are noticed within this long.
const LONGEST_WAIT: Millis = 500;

/// The taints that one move has asked for.
///
/// A taint affects every pod that is scheduled, so steering is done in rounds. The taints go on
/// only while no replacement awaits binding. Then the moves are judged with them in place, and
/// those that help start. The taints come off when the last of their replacements is bound.
#[derive(Clone)]
pub(super) struct Steering {
    pub(super) nodes: Vec<Text>,
    /// The UID of the pod that they are for.
    pub(super) pod: Box<str>,
    pub(super) length: Millis,
    /// Moves have started under them.
    pub(super) is_in_use: bool,
}

/// A withdrawn replacement that no move knows of. Its ReplicaSet may be about to delete it, and
/// would choose another pod if the mark came off too soon.
#[derive(Clone)]
pub(super) struct Stray {
    pub(super) pod: Arc<Pod>,
    pub(super) mark: PodMark,
    pub(super) due: Millis,
}

#[derive(Clone)]
pub(super) struct InFlight {
    pub(super) flight: Flight,
    /// `None` for a recovered move.
    pub(super) ticket: Option<Ticket>,
}

/// The taints that are on, or on their way.
#[derive(Clone, Default)]
pub(super) struct Taints {
    pub steering: Option<Steering>,
    /// The writes that nodes need.
    pub writes: Vec<Write>,
    /// Another run has taints on for a move of its own.
    pub others_are_steering: bool,
    /// No move is judged before then, because a taint has just changed.
    pub settled_at: Millis,
}

/// What the sweeps for marks have found.
#[derive(Clone, Default)]
pub(super) struct Swept {
    pub next_sweep: Option<Millis>,
    pub strays: Vec<Stray>,
    /// Kept-empty nodes that had pods.
    pub occupied: HashSet<Text>,
    pub overdue_marks: usize,
    /// The marks that have been reported as left.
    pub named: HashSet<Target>,
}

#[derive(Clone)]
pub(crate) struct Queue {
    pub(super) claim: Claim,
    pub(super) waiting: WaitingMoves,
    pub(super) in_flight: Vec<InFlight>,
    /// Evicted pods that may still be terminating.
    pub(super) leaving: Vec<Arc<Pod>>,
    /// The UIDs of pods that cycles have evicted themselves, until the watch must show that.
    pub(super) evicted_by_cycles: BTreeMap<String, Millis>,
    pub(super) taints: Taints,
    pub(super) swept: Swept,
    pub(super) outbox: Outbox,
    pub(super) events: Vec<Event>,
}

impl Queue {
    pub fn new(claim: Claim) -> Self {
        let mut queue = Self {
            claim,
            waiting: WaitingMoves::default(),
            in_flight: Vec::new(),
            leaving: Vec::new(),
            evicted_by_cycles: BTreeMap::new(),
            taints: Taints::default(),
            swept: Swept::default(),
            outbox: Outbox::default(),
            events: Vec::new(),
        };
        queue.request_sweep();
        queue
    }

    pub fn enqueue(&mut self, batch: Batch, now: Millis) {
        self.waiting.add(batch, now);
        self.waiting.next_dispatch = now;
    }

    /// A cycle is about to evict a pod itself, as for a restart. False if a move of the same
    /// workload is in flight: the two would spend the same budget.
    pub fn admit_eviction(&mut self, pod: &Pod, now: Millis) -> bool {
        if !pod.ready {
            return true;
        }
        let mut moving = self.in_flight.iter().map(|entry| &entry.flight.info.pod);
        if moving.any(|other| other.workload() == pod.workload()) {
            return false;
        }
        self.evicted_by_cycles.retain(|_, until| now < *until);
        self.evicted_by_cycles
            .insert(pod.uid.to_string(), now + WATCH_LAG);
        true
    }

    /// That eviction did not happen after all.
    pub fn forget_eviction(&mut self, pod: &Pod) {
        self.evicted_by_cycles.remove(&*pod.uid);
    }

    /// Has the next [`observe`](Self::observe) look for marks on every pod.
    pub fn request_sweep(&mut self) {
        self.swept.next_sweep = Some(Millis::MIN);
    }

    pub fn next_sweep(&self) -> Option<Millis> {
        self.swept.next_sweep
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn progress(&self) -> Progress {
        Progress {
            waiting: self.waiting.tickets.len(),
            in_flight: self.in_flight.len(),
            overdue_marks: self.swept.overdue_marks,
        }
    }

    pub fn has_moves(&self) -> bool {
        !self.waiting.tickets.is_empty() || !self.in_flight.is_empty()
    }

    /// Nothing is left to do, as of the last [`observe`](Self::observe).
    pub fn is_idle(&self) -> bool {
        let has_moves = self.has_moves() || !self.waiting.batches.is_empty();
        !has_moves && !self.has_writes() && self.swept.next_sweep != Some(Millis::MIN)
    }

    /// The pods and nodes that the queue may have marked, and has not finished with.
    pub fn unfinished(&self) -> Vec<String> {
        let pods = self
            .in_flight
            .iter()
            .map(|entry| Target::of_pod(&entry.flight.info.pod));
        let steered = self
            .taints
            .steering
            .iter()
            .flat_map(|steering| &steering.nodes);
        let nodes = steered
            .chain(self.waiting.closed_nodes())
            .cloned()
            .map(Target::Node);
        let strays = self
            .swept
            .strays
            .iter()
            .map(|stray| Target::of_pod(&stray.pod));
        let all = pods
            .chain(nodes)
            .chain(strays)
            .chain(self.taints.writes.iter().map(Write::target));
        all.map(|target| target.to_string()).collect()
    }

    /// Cancels the waiting moves, and leaves those in flight to finish.
    pub fn cancel_waiting(&mut self, reason: KeepReason) {
        self.waiting
            .cancel_where(|_| true, reason, &mut self.events);
    }

    /// Cancels the waiting moves, and undoes those that this queue has started.
    pub fn interrupt(&mut self, reason: KeepReason) {
        self.call_off_unstarted(reason);
        for entry in &mut self.in_flight {
            entry.flight.interrupt();
        }
    }

    /// Has the moves that have not made their first write wait for their turn again.
    pub fn judge_again(&mut self) {
        for entry in self
            .in_flight
            .extract_if(.., |entry| entry.flight.is_starting())
        {
            if let Some(ticket) = entry.ticket {
                self.waiting.put_back(ticket);
            }
        }
        self.waiting.next_dispatch = Millis::MIN;
    }

    /// Cancels every move that has not made its first write, and leaves the others to finish.
    pub fn call_off_unstarted(&mut self, reason: KeepReason) {
        self.judge_again();
        self.cancel_waiting(reason);
    }

    /// Takes the place of a copy whose moves have been judged, and keeps what cycles have added since.
    pub fn adopt(&mut self, mut judged: Self) {
        judged.waiting.catch_up_with(&mut self.waiting);
        judged.evicted_by_cycles = std::mem::take(&mut self.evicted_by_cycles);
        *self = judged;
    }

    /// Whether a move of this workload is about to make its first write.
    pub fn is_starting(&self, workload: &str) -> bool {
        let mut flights = self.in_flight.iter().map(|entry| &entry.flight);
        flights.any(|flight| flight.is_starting() && workload_key(&flight.info.pod) == workload)
    }

    /// Whether a move of this workload may still start.
    pub fn awaits_start_of(&self, workload: &str) -> bool {
        let mut waiting = self.waiting.tickets.iter();
        self.is_starting(workload)
            || waiting.any(|ticket| workload_key(&ticket.planned.pod) == workload)
    }

    /// Moves wait, and nothing would be left behind if they were dropped.
    pub fn is_stalled(&self) -> bool {
        self.has_moves() && self.in_flight.is_empty() && !self.has_writes()
    }

    /// A taint or a stray mark still needs a write, or the watches have yet to show one.
    fn has_writes(&self) -> bool {
        !self.taints.writes.is_empty()
            || !self.swept.strays.is_empty()
            || self.outbox.awaits_any()
            || self.taints.steering.is_some()
    }

    /// The next time at which there may be something to do, though no watch announces it.
    pub fn next_deadline(&self, now: Millis) -> Millis {
        let of_flights = self
            .in_flight
            .iter()
            .filter_map(|entry| entry.flight.next_deadline());
        let deadlines = of_flights.chain([self.waiting.next_dispatch, self.taints.settled_at]);
        deadlines
            .filter(|time| *time > now)
            .fold(now + LONGEST_WAIT, Millis::min)
    }

    /// The moves that a cycle must count as made.
    pub fn view(&self) -> QueueView {
        let mut view = self.view_of_flights();
        view.moves
            .extend(self.waiting.tickets.iter().map(|ticket| QueuedMove {
                pod: Arc::clone(&ticket.planned.pod),
                started: None,
                awaited_on: ticket.planned.to.clone(),
            }));
        view
    }

    pub(super) fn view_of_flights(&self) -> QueueView {
        let moves = self
            .in_flight
            .iter()
            .map(|InFlight { flight, .. }| QueuedMove {
                pod: Arc::clone(&flight.info.pod),
                started: Some(flight.method),
                awaited_on: flight
                    .expected_on
                    .clone()
                    .filter(|_| flight.awaits_binding() && flight.replacement().is_none()),
            });
        QueueView {
            moves: moves.collect(),
            spent: Spent::default(),
            closed: self.waiting.closed_nodes().cloned().collect(),
        }
    }

    pub(super) fn any_awaits_binding(&self) -> bool {
        self.in_flight
            .iter()
            .any(|entry| entry.flight.awaits_binding())
    }
}

/// Writing.
impl Queue {
    /// The next request to send, as of the last [`observe`](Self::observe).
    pub fn next_write(&self, now: Millis) -> Option<Write> {
        let is_refused = |target: &Target| self.outbox.is_refused(target);
        let of_flights = self
            .in_flight
            .iter()
            .filter_map(|entry| entry.flight.next_write(is_refused, now));
        let due = self.swept.strays.iter().filter(|stray| now >= stray.due);
        let of_strays = due.map(|stray| Write::UnmarkPod {
            pod: Arc::clone(&stray.pod),
            mark: stray.mark.clone(),
        });
        let mut writes = of_flights
            .chain(self.taints.writes.iter().cloned())
            .chain(of_strays);
        // A pod that may not be patched may still be evicted.
        let is_free =
            |write: &Write| matches!(write, Write::Evict { .. }) && is_refused(&write.target());
        writes.find(|write| is_free(write) || !self.outbox.holds(&write.target()))
    }

    /// The pod whose move this write begins, if it does.
    pub fn begins_move_of(&self, write: &Write) -> Option<Arc<Pod>> {
        let target = write.target();
        let flights = self.in_flight.iter().map(|entry| &entry.flight);
        let mut starting = flights.filter(|flight| flight.is_starting());
        let flight = starting.find(|flight| Target::of_pod(&flight.info.pod) == target)?;
        Some(Arc::clone(&flight.info.pod))
    }

    pub fn on_answer(&mut self, write: &Write, answer: &Answer, now: Millis) {
        self.outbox.record(write, answer, now);
        let target = write.target();
        for InFlight { flight, ticket } in &mut self.in_flight {
            if Target::of_pod(&flight.info.pod) != target {
                continue;
            }
            let mut events = flight.on_answer(write, answer, now);
            if let (Write::Evict { .. }, Some(ticket)) = (write, ticket)
                && ticket.last_answer.replace(answer.clone()).as_ref() == Some(answer)
            {
                events.clear();
            }
            self.events.append(&mut events);
        }

        let Answer::Refused(error) = answer else {
            return;
        };
        match write {
            Write::UnmarkPod { .. } => self.name_left_mark(target, error.clone()),
            Write::MarkNode { node, .. } => {
                if node.mark().is_some() || node.own_taint.is_some() {
                    self.name_left_mark(target, error.clone());
                }
                self.abandon_taint(&node.name);
            }
            Write::MarkPod { .. } | Write::Evict { .. } => {}
        }
    }

    pub(super) fn name_left_mark(&mut self, target: Target, why: String) {
        if self.swept.named.insert(target.clone()) {
            self.events.push(Event::MarkLeft {
                object: target.to_string(),
                why,
            });
        }
    }

    /// The node cannot be tainted, so the moves that count on that are off.
    fn abandon_taint(&mut self, node: &Text) {
        self.waiting
            .cancel_batches_of(node, KeepReason::CannotTaint, &mut self.events);
        if let Some(steering) = self
            .taints
            .steering
            .take_if(|steering| !steering.is_in_use && steering.nodes.contains(node))
        {
            let is_steered = |ticket: &Ticket| ticket.planned.pod.uid == steering.pod;
            self.waiting
                .cancel_where(is_steered, KeepReason::CannotTaint, &mut self.events);
        }
    }
}
