//! Connects the queue of moves to a drain: judges its moves, reports them, and notes a failure.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::Result;

use super::progress::DrainProgress;
use crate::{
    analysis::{Drain, wait_of},
    api::{Cache, Entry},
    cli::output,
    client::{Client, EventQueue, Throttle},
    cluster::{Pod, Prices},
    cycle::{Answer, Batch, KeepReason, Kept, Ledger},
    daemon::{EVENT_CONTROLLER, history_entry, kubernetes_events},
    moves::{Docket, Ended, Event, Host, MoveInfo, MoveResult, Progress},
    platform,
    text::{count, duration},
};

const EVENT_QUEUE: usize = 4096;

pub(super) struct DrainHost<'d> {
    drain: &'d Drain,
    cache: Arc<Cache>,
    events: EventQueue,
    dropped_events: Arc<AtomicUsize>,
    /// The UIDs of the pods whose moves this drain has planned, until those end. The queue also
    /// reports on the moves that it has taken up from earlier runs.
    expected: HashSet<Box<str>>,
    pub progress: DrainProgress,
    /// Why each pod that cannot move stays, by its UID. The drain goes on with the others.
    pub failures: BTreeMap<Box<str>, String>,
    pub history: Vec<Entry>,
    /// What has been said of waits, each of which is met many times.
    said: HashSet<String>,
}

impl<'d> DrainHost<'d> {
    pub fn new(drain: &'d Drain, client: &Client, cache: Arc<Cache>) -> Result<Self> {
        let dropped_events = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&dropped_events);
        let events = EventQueue::start(
            client.with_throttle(Throttle::new(50.0, 100)),
            EVENT_CONTROLLER,
            EVENT_QUEUE,
            move || {
                counter.fetch_add(1, Ordering::Relaxed);
            },
        );
        Ok(Self {
            drain,
            cache,
            events,
            dropped_events,
            expected: HashSet::new(),
            progress: DrainProgress::new()?,
            failures: BTreeMap::new(),
            history: Vec::new(),
            said: HashSet::new(),
        })
    }

    /// These moves are about to be queued.
    pub fn expect(&mut self, batch: &Batch) {
        let uids = batch.moves.iter().map(|planned| planned.pod.uid.clone());
        self.expected.extend(uids);
        self.progress.add_moves(batch.moves.len());
    }

    pub fn is_queued(&self, pod: &Pod) -> bool {
        self.expected.contains(&pod.uid)
    }

    pub async fn finish(&self, patience: Duration) {
        self.progress.clear();
        self.events.flush(patience).await;
        let dropped = self.dropped_events.load(Ordering::Relaxed);
        if dropped > 0 {
            let events = count(dropped, "Event");
            output::complain(
                "warning",
                format_args!(
                    "{events} could not be written; that needs the permission to create events.events.k8s.io"
                ),
            );
        }
    }

    /// Whether the move was one of this drain's.
    fn settle(&mut self, info: &MoveInfo) -> bool {
        let is_ours = self.expected.remove(&info.pod.uid);
        if is_ours {
            self.progress.end_move();
        }
        is_ours
    }

    pub fn fail(&mut self, pod: &Pod, failure: String) {
        self.progress.say(&failure);
        self.failures.insert(pod.uid.clone(), failure);
    }

    pub fn say_once(&mut self, line: String) {
        if !self.said.contains(&line) {
            self.progress.say(&line);
            self.said.insert(line);
        }
    }

    fn on_wait(&mut self, pod: &Pod, reason: KeepReason) {
        let store = self.cache.store();
        let wait = wait_of(pod, reason, store.budgets_of(pod));
        drop(store);
        self.say_once(format!("{pod} waits: {}; {}", wait.message, wait.until));
    }

    fn on_answer(&mut self, pod: &Pod, answer: &Answer) {
        match answer {
            Answer::Done => self.progress.say(format_args!("{pod} evicted")),
            Answer::Migrating => self.say_once(format!("{pod} is being migrated")),
            _ if answer.is_over_budget() => self.on_wait(pod, KeepReason::Budget),
            _ => {
                if let Some(error) = answer.error() {
                    self.say_once(format!(
                        "{pod} cannot be evicted yet, and the drain keeps asking: {error}"
                    ));
                }
            }
        }
    }

    fn on_end(&mut self, ended: &Ended) {
        let pod = &ended.info.pod;
        let is_ours = self.settle(&ended.info);
        if ended.result == MoveResult::Arrived {
            if let Some(node) = &ended.to {
                let took = duration::show(ended.took);
                self.progress
                    .say(format_args!("{pod} moved to {node} in {took}"));
            }
            return;
        }
        if !is_ours {
            let result = ended.result.label();
            self.progress.say(format_args!(
                "{pod}: the move that an earlier run left has ended as {result}"
            ));
            return;
        }
        let mut line = format!(
            "the move of {pod} did not arrive: {}",
            ended.result.sentence()
        );
        if let Some(error) = &ended.error {
            line += &format!(" ({error})");
        }
        // It was evicted first, or its workload was deleted. Either way it is off the node.
        let has_left = self
            .cache
            .store()
            .current(pod)
            .is_none_or(|pod| pod.is_terminating() || !pod.is_live());
        // The next round plans it again.
        let may_pass = matches!(ended.result, MoveResult::Changed | MoveResult::NodeLost);
        if has_left {
            self.progress.say(format_args!("warning: {line}"));
        } else if may_pass {
            self.progress.say(line);
        } else if ended.result == MoveResult::Refused && !self.drain.options.force {
            self.fail(
                pod,
                format!("{line}; if the pod may not be patched, --force evicts it first"),
            );
        } else {
            self.fail(pod, line);
        }
    }

    fn on_cancel(&mut self, info: &MoveInfo, reason: KeepReason) {
        self.settle(info);
        // The next round plans these again, unless the drain is over by then.
        let is_harmless = matches!(
            reason,
            KeepReason::Changed
                | KeepReason::Moving
                | KeepReason::GroupFailed
                | KeepReason::Halted(_)
        );
        if !is_harmless && !reason.means_gone() {
            self.fail(
                &info.pod,
                format!("{} cannot move: {}", info.pod, Kept(reason).sentence()),
            );
        }
    }
}

impl Host for DrainHost<'_> {
    fn cache(&self) -> Arc<Cache> {
        Arc::clone(&self.cache)
    }

    /// It blocks only the main thread. The watches and the signals are served by the worker.
    async fn judge(&mut self, docket: Docket) -> Result<Option<Docket>> {
        let Ok(snapshot) = self.cache.snapshot() else {
            return Ok(None);
        };
        let input = self.drain.cycle_input(&snapshot, platform::now());
        Ok(Some(docket.judge(input, Ledger::default())))
    }

    async fn report(&mut self, events: Vec<Event>, progress: Progress) {
        for event in &events {
            let controller = event
                .info()
                .and_then(|info| self.cache.store().controller_of(&info.pod));
            for to_publish in kubernetes_events(event, controller.as_deref(), false) {
                self.events.publish(to_publish);
            }
            self.history.extend(history_entry(event, Prices::NONE));
            match event {
                Event::Surging { info, .. } => {
                    let pod = &info.pod;
                    self.progress
                        .say(format_args!("{pod} waits for its replacement to be Ready"));
                }
                Event::Answered { info, answer, .. } => self.on_answer(&info.pod, answer),
                Event::Waiting { info, reason } => self.on_wait(&info.pod, *reason),
                Event::SteppingDown { info } => self.progress.say(format_args!(
                    "{} goes first: its replacement runs but is not Ready, and its Deployment's maxUnavailable lets all of its pods be down",
                    info.pod
                )),
                Event::Ended(ended) => self.on_end(ended),
                Event::Cancelled { info, reason } => self.on_cancel(info, *reason),
                Event::MarkLeft { object, why } => {
                    self.progress
                        .say(format_args!("warning: the mark on {object} stays: {why}"));
                }
            }
        }
        self.progress.set_queue(progress);
    }
}
