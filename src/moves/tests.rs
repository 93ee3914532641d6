//! Which moves the queue starts. `daemon::world` follows them to their end.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Claim, Event, Queue};
use crate::{
    cluster::{Prices, Snapshot, Store},
    cycle::{Batch, CycleInput, Kept, Ledger},
    placement::Scheduler,
    policy,
    retry::MaxOf,
    strategy::{Gate, Registry},
    testing::*,
};

/// A queue, and the moves that a cycle has planned for it as one batch.
struct Desk {
    bench: Bench,
    queue: Queue,
    batch: Batch,
    store: Store,
}

fn retiring(apps: Vec<Item>) -> Vec<Item> {
    cluster![node("old").taint("NoSchedule"), node("b"), apps]
}

fn plain(name: &str, on: &str) -> Vec<Item> {
    deployed(name, on, |pod| pod)
}

impl Desk {
    fn new(moves: Value, items: &[Item]) -> Self {
        let mut bench =
            Bench::new(json!({"RemovePodsViolatingNodeTaints": {}})).set("moves", moves);
        bench.run(items);
        let moves = bench
            .batches
            .drain(..)
            .flat_map(|batch| batch.moves)
            .collect();
        let batch = Batch {
            moves,
            ..Batch::default()
        };
        Self {
            bench,
            queue: Queue::new(Claim::Own("reseat".into())),
            batch,
            store: contents(items).store,
        }
    }

    /// Returns how many moves are in flight, and why any were called off.
    fn dispatch(&mut self) -> (usize, Vec<&'static str>) {
        self.queue.enqueue(std::mem::take(&mut self.batch), NOW);
        self.queue.observe(&self.store, NOW);
        let read = policy::read(
            &self.bench.policy.0.to_string(),
            &Registry::default(),
            &Gate::default(),
        );
        let input = CycleInput {
            prices: Prices::NONE,
            snapshot: &Snapshot::new(&self.store),
            policy: &read.policy.unwrap().compiled,
            scheduler: &Scheduler::default(),
            now: NOW,
            prediction: true,
            dry_run: false,
            migrations: false,
            retry: &MaxOf::new(Vec::new()),
            usage: &HashMap::new(),
            queue: None,
        };
        self.queue.dispatch(input, Ledger::default(), || NOW);

        let cancelled = self
            .queue
            .take_events()
            .into_iter()
            .filter_map(|event| match event {
                Event::Cancelled { reason, .. } => Some(Kept(reason).label()),
                _ => None,
            });
        (self.queue.progress().in_flight, cancelled.collect())
    }
}

#[test]
fn a_move_is_judged_again_when_its_turn_comes() {
    for (position, reason) in [(0, "changed"), (1, "fits_nowhere")] {
        let mut items = retiring(plain("mail", "old"));
        let mut desk = Desk::new(json!({"surge": "Preferred"}), &items);
        items[position].0["spec"] = json!({"unschedulable": true});
        desk.store = contents(&items).store;
        assert_eq!(desk.dispatch(), (0, vec![reason]));
    }
}

#[test]
fn in_an_ordered_batch_each_replacement_is_bound_before_the_next_move_starts() {
    for (is_ordered, started_together) in [(false, 2), (true, 1)] {
        let items = retiring(cluster![plain("api", "old"), plain("web", "old")]);
        let mut desk = Desk::new(json!({"surge": "Required"}), &items);
        desk.batch.is_ordered = is_ordered;
        assert_eq!(desk.dispatch(), (started_together, vec![]));
    }
}

#[test]
fn a_cycles_own_eviction_and_a_move_never_spend_the_same_budget() {
    let mut desk = Desk::new(json!({"timeout": "10s"}), &retiring(plain("web", "old b")));
    let sibling = desk.store.pods().last().unwrap().clone();
    assert!(desk.queue.admit_eviction(&sibling, NOW));
    assert_eq!(desk.dispatch(), (0, vec![]));

    desk.queue.forget_eviction(&sibling);
    assert_eq!(desk.dispatch(), (1, vec![]));
    assert!(!desk.queue.admit_eviction(&sibling, NOW));
}

#[test]
fn no_room_is_made_for_a_pod_that_has_found_a_node() {
    let mut desk = Desk::new(
        json!({"steer": true}),
        &retiring(cluster![plain("mail", "old"), pod("big", "b")]),
    );
    desk.batch.is_ordered = true;
    desk.batch.makes_room_for = desk.store.pods().next().cloned().map(Into::into);
    assert_eq!(desk.dispatch(), (0, vec!["no_better"]));
}
