//! The task that shows the queue what the watches show, and sends the writes that it names.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, bail};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{Claim, Event, Progress, Queue, requests::send, write::Write};
use crate::{
    api::{Cache, Denials, Gate, Guard, MoveQueue, Passage},
    cluster::{Millis, Pod},
    cycle::{
        Answer, Batch, Cooldown, CycleInput, KeepReason, Kept, Ledger, QueueView, StopReason,
        workload_key,
    },
    platform::now,
};

/// The shortest pause between two looks at the watches, so that a burst of changes costs one.
const PAUSE: Duration = Duration::from_millis(15);
/// On a large cluster a step takes longer, and the pause after it is this many times as long.
const SPACING: u32 = 2;
/// How long undoing may take after SIGTERM. A pod's default grace period is 30 seconds.
const UNDO_PATIENCE: Duration = Duration::from_secs(12);
/// How long a run that is to end by itself waits for broken watches, or for a failing patch.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(60);

const STALL_AFTER: Duration = Duration::from_secs(2);

/// The queue, as the cycles and the driver share it.
#[derive(Clone)]
pub(crate) struct SharedQueue {
    queue: Arc<Mutex<Queue>>,
    /// Counts the changes that void a judgement under way. It moves only under the queue's lock.
    revision: Arc<AtomicU64>,
    wake: Arc<Notify>,
}

impl SharedQueue {
    pub fn new(claim: Claim) -> Self {
        Self {
            queue: Arc::new(Mutex::new(Queue::new(claim))),
            revision: Arc::default(),
            wake: Arc::default(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock()
    }

    pub fn view(&self) -> QueueView {
        self.lock().view()
    }

    pub fn progress(&self) -> Progress {
        self.lock().progress()
    }

    /// Changes the queue, and has the driver look at it.
    pub fn change<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        let mut queue = self.lock();
        self.revision.fetch_add(1, Ordering::Relaxed);
        self.wake.notify_one();
        change(&mut queue)
    }
}

impl MoveQueue for SharedQueue {
    fn enqueue(&self, batch: Batch) {
        self.lock().enqueue(batch, now());
        self.wake.notify_one();
    }

    fn admit_eviction(&self, pod: &Pod) -> bool {
        let mut queue = self.lock();
        if pod.ready && queue.awaits_start_of(&workload_key(pod)) {
            self.revision.fetch_add(1, Ordering::Relaxed);
        }
        queue.admit_eviction(pod, now())
    }

    fn forget_eviction(&self, pod: &Pod) {
        self.lock().forget_eviction(pod);
    }
}

/// The waiting moves, to be judged. Judging can take seconds, so it is done on a copy of the queue,
/// and holds no lock that the runtime's thread could need.
pub(crate) struct Docket {
    queue: Queue,
    /// The workload whose stored cooldown is for one of these very moves.
    unspent_cooldown: Option<String>,
}

impl Docket {
    pub fn judge(mut self, input: CycleInput<'_>, mut ledger: Ledger) -> Self {
        if let Some(workload) = &self.unspent_cooldown {
            ledger.cooldowns.remove(workload);
        }
        self.queue.dispatch(input, ledger, now);
        self
    }
}

/// What a driver needs of the daemon, or of `reseat drain`.
pub(crate) trait Host {
    fn cache(&self) -> Arc<Cache>;

    /// Calls [`Docket::judge`] with a new snapshot and the policy in force. `None` if the cache has
    /// gone stale or the work must stop, which the driver sees for itself.
    async fn judge(&mut self, docket: Docket) -> Result<Option<Docket>>;

    /// Why the moves must be undone, apart from a stop.
    fn hold(&mut self) -> Option<StopReason> {
        None
    }

    /// The cooldown that a move of this pod would start now.
    fn cooldown_for(&self, _pod: &Pod) -> Option<Cooldown> {
        None
    }

    async fn report(&mut self, events: Vec<Event>, progress: Progress);
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    /// The queue has nothing left to do, or the stop.
    Idle,
    /// The same, or it has only moves that wait, and has had a moment to start them.
    Stalled,
    Stopped,
}

pub(crate) struct Driver<H> {
    pub host: H,
    pub queue: SharedQueue,
    /// `None` in a dry run, which only names the marks that it finds.
    pub gate: Option<Gate>,
    /// At the stop the moves are undone. If the lease is lost they are left to the next leader.
    pub guard: Guard,
}

/// What a step found to do.
enum Step {
    Write(Box<Write>),
    Dispatch,
    Wait,
    Idle,
    /// A watch is broken, so nothing may be done.
    Stale,
}

/// How the API server has answered in this run.
#[derive(Default)]
struct Answers {
    denials: Denials,
    /// Since then no write has gone through, and a patch has failed.
    failing_since: Option<Instant>,
    /// A cooldown could not be stored.
    has_lost_state: bool,
}

impl Answers {
    fn note(&mut self, write: &Write, answer: &Answer) {
        let is_patch = !matches!(write, Write::Evict { .. });
        match answer {
            Answer::NotProcessed(_) | Answer::Unknown(_) if is_patch => {
                self.failing_since.get_or_insert_with(Instant::now);
            }
            _ => self.failing_since = None,
        }
    }

    fn keep_failing(&self) -> bool {
        self.failing_since
            .is_some_and(|since| since.elapsed() > OUTAGE_PATIENCE)
    }
}

impl<H: Host> Driver<H> {
    /// An error names the marks that had to be left.
    pub async fn run(&mut self, until: Until) -> Result<()> {
        let started = Instant::now();
        let mut last_current = started;
        let mut undo_by = None;
        let mut answers = Answers::default();
        loop {
            if self
                .guard
                .lease_deadline
                .as_ref()
                .is_some_and(|lease| !lease.holds())
            {
                return Ok(());
            }
            if self.guard.stop.is_cancelled() {
                undo_by.get_or_insert(Instant::now() + UNDO_PATIENCE);
            }
            let began = Instant::now();
            let mut changes = self.host.cache().subscribe();
            let step = self.step(undo_by.is_some());
            self.report().await;
            if !matches!(step, Step::Stale) {
                last_current = began;
            }
            let is_late = undo_by.is_some_and(|deadline| began >= deadline);
            let is_cut_off = until != Until::Stopped && began - last_current > OUTAGE_PATIENCE;
            let is_ending = until != Until::Stopped || undo_by.is_some();
            match step {
                Step::Idle if undo_by.is_some() && !self.guard.stop.is_cancelled() => {
                    bail!("patches failed for {OUTAGE_PATIENCE:?}, so the moves were undone");
                }
                Step::Idle if until != Until::Stopped && answers.has_lost_state => {
                    bail!("{}", Kept(KeepReason::Halted(StopReason::StateUnavailable)));
                }
                Step::Idle if is_ending => return Ok(()),
                Step::Stale
                    if self.guard.stop.is_cancelled()
                        && self.queue.lock().unfinished().is_empty() =>
                {
                    return Ok(());
                }
                _ if is_late || is_cut_off => return self.give_up(),
                Step::Idle => self.sleep_until_needed().await,
                Step::Write(write) => {
                    self.write(&write, undo_by, &mut answers).await;
                    if until != Until::Stopped && answers.keep_failing() {
                        undo_by.get_or_insert(Instant::now() + UNDO_PATIENCE);
                    }
                }
                Step::Dispatch => self.dispatch().await,
                Step::Wait
                    if until == Until::Stalled
                        && undo_by.is_none()
                        && began - started > STALL_AFTER
                        && self.queue.lock().is_stalled() =>
                {
                    return Ok(());
                }
                Step::Wait | Step::Stale => {
                    tokio::time::sleep(PAUSE.max(began.elapsed() * SPACING)).await;
                    self.wait_for_news(&mut changes).await;
                }
            }
        }
    }

    async fn dispatch(&mut self) {
        let (queue, revision) = {
            let queue = self.queue.lock();
            (queue.clone(), self.queue.revision.load(Ordering::Relaxed))
        };
        let unspent_cooldown = self.gate.as_ref().and_then(Gate::unspent_cooldown).cloned();
        match self
            .host
            .judge(Docket {
                queue,
                unspent_cooldown,
            })
            .await
        {
            Ok(Some(judged)) => {
                let mut queue = self.queue.lock();
                if self.queue.revision.load(Ordering::Relaxed) == revision {
                    queue.adopt(judged.queue);
                    if let Some(gate) = &mut self.gate
                        && gate
                            .unspent_cooldown()
                            .is_some_and(|workload| !queue.is_starting(workload))
                    {
                        gate.turn_back();
                    }
                }
            }
            Ok(None) => {}
            Err(error) => {
                tracing::error!(
                    error = format!("{error:#}"),
                    "Cannot judge the waiting moves"
                );
                self.queue.lock().cancel_waiting(KeepReason::GoalFailed);
            }
        }
        tokio::task::yield_now().await;
    }

    async fn wait_for_news(&self, changes: &mut watch::Receiver<()>) {
        let deadline = self.queue.lock().next_deadline(now());
        tokio::select! {
            biased;
            _ = changes.changed() => {}
            () = self.queue.wake.notified() => {}
            () = sleep_until(deadline) => {}
        }
    }

    fn step(&mut self, is_stopping: bool) -> Step {
        let cache = self.host.cache();
        let mut queue = self.queue.lock();
        if is_stopping {
            queue.interrupt(KeepReason::Halted(StopReason::Stopping));
        } else if queue.has_moves()
            && let Some(reason) = self.host.hold()
        {
            queue.interrupt(KeepReason::Halted(reason));
        }
        // A table is empty while it is listed anew, so the check is made under the store's lock.
        let store = cache.store();
        if cache.check().is_err() {
            return Step::Stale;
        }
        let now = now();
        let Some(gate) = &mut self.gate else {
            queue.name_marks(&store, now);
            return Step::Idle;
        };
        queue.observe(&store, now);
        if gate
            .unspent_cooldown()
            .is_some_and(|workload| !queue.awaits_start_of(workload))
        {
            gate.turn_back();
        }
        if let Some(write) = queue.next_write(now) {
            Step::Write(Box::new(write))
        } else if queue.wants_dispatch(now) {
            Step::Dispatch
        } else if queue.is_idle() {
            Step::Idle
        } else {
            Step::Wait
        }
    }

    async fn report(&mut self) {
        let events = self.queue.lock().take_events();
        let progress = self.queue.lock().progress();
        self.host.report(events, progress).await;
    }

    async fn sleep_until_needed(&self) {
        let next_sweep = self.queue.lock().next_sweep();
        let sweep_is_due = async {
            match next_sweep {
                Some(due) => sleep_until(due).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.queue.wake.notified() => {}
            () = self.guard.stop.cancelled() => {}
            () = sweep_is_due => {}
        }
    }

    /// Bounds a request: by the stop until that has come, and then by the time left for undoing.
    fn request_guard(&self, undo_by: Option<Instant>) -> Guard {
        let stop = if undo_by.is_some() {
            CancellationToken::new()
        } else {
            self.guard.stop.clone()
        };
        Guard {
            stop,
            deadline: undo_by,
            ..self.guard.clone()
        }
    }

    /// Sends the write if the gate is open. Else it waits for the gate, and the write is chosen again.
    async fn write(&mut self, write: &Write, undo_by: Option<Instant>, answers: &mut Answers) {
        let guard = self.request_guard(undo_by);
        let Some(gate) = &mut self.gate else { return };
        let beginning = self.queue.lock().begins_move_of(write);
        let cooldown = beginning.and_then(|pod| self.host.cooldown_for(&pod));

        // After the stop there are few writes left, and little time for them.
        if undo_by.is_none() {
            match gate.approach(cooldown.as_ref(), &guard).await {
                Ok(Passage::Open) => {}
                Ok(Passage::TookToken) => return,
                Ok(Passage::StoredCooldown) => return self.queue.lock().judge_again(),
                Err(stop) => {
                    answers.has_lost_state |= stop == StopReason::StateUnavailable;
                    return self
                        .queue
                        .lock()
                        .call_off_unstarted(KeepReason::Halted(stop));
                }
            }
        }
        let answer = send(write, &gate.client, &guard, &mut answers.denials).await;
        gate.spend(cooldown.as_ref(), &answer);
        answers.note(write, &answer);
        self.queue.lock().on_answer(write, &answer, now());
    }

    fn give_up(&self) -> Result<()> {
        let mut unfinished = self.queue.lock().unfinished();
        if unfinished.is_empty() {
            bail!("the watches are broken, so the waiting moves were not made");
        }
        unfinished.sort();
        unfinished.dedup();
        bail!(
            "cannot finish or undo the moves of {}; the next run or `reseat cleanup` will",
            unfinished.join(", ")
        )
    }
}

async fn sleep_until(time: Millis) {
    let wait = u64::try_from(time.saturating_sub(now())).unwrap_or(0);
    tokio::time::sleep(Duration::from_millis(wait)).await;
}
