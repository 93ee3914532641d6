//! Holds the ledger and the last cycle's summary, and keeps the state ConfigMap in step with them.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{pause::PauseSwitch, services::Services};
use crate::{
    api::{Denials, Entry, Forbidden, Guard, LastCycle, LedgerStore, State, StateStore},
    cluster::{Millis, Pod},
    cycle::{KeepReason, Kept, Ledger, StopReason, ledger::Cooldown},
    telemetry::Metrics,
};

/// How long a read or write may go on after SIGTERM.
const STOP_GRACE: Duration = Duration::from_secs(1);

/// The entries for the history that are kept while the ConfigMap cannot be written.
const MOST_UNSAVED: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub(super) enum SyncError {
    #[error(transparent)]
    Forbidden(Forbidden),
    /// The cause has been logged and counted. A later try may work.
    #[error("cannot {verb} the state ConfigMap {configmap}")]
    Unavailable {
        verb: &'static str,
        configmap: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Load,
    Save,
}

/// Several tasks can share it: each works on a copy of the ledger, and commits what it changed.
pub(super) struct Persistence {
    state: Mutex<State>,
    /// What the next save adds to the stored history.
    unsaved: Mutex<Vec<Entry>>,
    pause: Arc<PauseSwitch>,
    /// The ConfigMap may hold a cooldown for an eviction that did not happen.
    has_withdrawn: AtomicBool,
    /// `None` without `--state-configmap`. The state is then lost when the process ends.
    store: Option<tokio::sync::Mutex<StateStore>>,
    metrics: Arc<Metrics>,
    /// Only a daemon has a later cycle in which to see whether a 403 has passed.
    is_daemon: bool,
    load_denials: Mutex<Denials>,
    save_denials: Mutex<Denials>,
}

impl Persistence {
    pub fn new(services: &Services) -> Self {
        let name = services.settings.state.clone();
        let store = name.map(|name| StateStore::new(services.clients.state.clone(), name));
        Self {
            state: Mutex::default(),
            unsaved: Mutex::default(),
            pause: Arc::clone(&services.pause),
            has_withdrawn: AtomicBool::new(false),
            store: store.map(tokio::sync::Mutex::new),
            metrics: Arc::clone(&services.metrics),
            is_daemon: services.settings.is_daemon(),
            load_denials: Mutex::default(),
            save_denials: Mutex::default(),
        }
    }

    pub fn ledger(&self) -> Ledger {
        self.state.lock().ledger.clone()
    }

    /// Takes in what a caller changed in its copy, and keeps what others committed meanwhile.
    pub fn commit(&self, before: &Ledger, after: &Ledger) {
        self.state.lock().ledger.merge(before, after);
    }

    pub fn change_ledger(&self, change: impl FnOnce(&mut Ledger)) {
        change(&mut self.state.lock().ledger);
    }

    /// When the last cycle started, in this process or in the one that wrote the ConfigMap.
    pub fn last_start(&self) -> Option<Millis> {
        Some(self.state.lock().last_cycle.as_ref()?.started)
    }

    pub fn record_cycle(&self, cycle: LastCycle) {
        self.state.lock().last_cycle = Some(cycle);
    }

    /// Without a ConfigMap nobody could read the history, so none is kept.
    pub fn add_to_history(&self, entry: Entry) {
        let mut unsaved = self.unsaved.lock();
        if self.store.is_some() && unsaved.len() < MOST_UNSAVED {
            unsaved.push(entry);
        }
    }

    pub fn has_unsaved(&self) -> bool {
        self.has_withdrawn.load(Ordering::Relaxed) || !self.unsaved.lock().is_empty()
    }

    /// Merges in what the ConfigMap holds.
    pub async fn load(&self, guard: &Guard) -> Result<(), SyncError> {
        self.sync(Direction::Load, guard).await
    }

    /// Merges in what the ConfigMap holds, and writes the result back.
    pub async fn save(&self, guard: &Guard) -> Result<(), SyncError> {
        self.has_withdrawn.store(false, Ordering::Relaxed);
        self.sync(Direction::Save, guard).await
    }

    async fn sync(&self, direction: Direction, guard: &Guard) -> Result<(), SyncError> {
        let Some(store) = &self.store else {
            return Ok(());
        };
        let mut store = store.lock().await;
        let known_problem = store.problem.clone();
        let before = self.state.lock().clone();
        let mut after = before.clone();
        let unsaved = self.unsaved.lock().clone();
        let requests = async {
            match direction {
                Direction::Load => store.load(&mut after).await.map(drop),
                Direction::Save => store.save(&mut after, &unsaved).await,
            }
        };
        let began = Instant::now();
        let result = guard.bound(STOP_GRACE, requests).await;
        if matches!(result, Ok(Ok(()))) {
            self.pause.set(store.pause.clone(), began);
        }
        if direction == Direction::Save && matches!(result, Ok(Ok(()))) {
            self.unsaved.lock().drain(..unsaved.len());
        }
        // Also after a failure: a save may have read another writer's entries before it failed.
        self.commit(&before.ledger, &after.ledger);
        if let Some(stored) = after.last_cycle
            && self.last_start() < Some(stored.started)
        {
            self.record_cycle(stored);
        }

        let mut denials = match direction {
            Direction::Load => self.load_denials.lock(),
            Direction::Save => self.save_denials.lock(),
        };
        let error = match result {
            Ok(Ok(())) => {
                denials.allowed();
                None
            }
            Ok(Err(error)) => match error.downcast::<Forbidden>() {
                Ok(forbidden) if !self.is_daemon || denials.denied() => {
                    return Err(SyncError::Forbidden(forbidden));
                }
                Ok(forbidden) => Some(forbidden.unconfirmed()),
                Err(error) => {
                    denials.interrupted();
                    Some(format!("{error:#}"))
                }
            },
            Err(stop) => Some(Kept(KeepReason::Halted(stop)).to_string()),
        };
        let configmap = store.name();
        if let Some(error) = &store.problem
            && store.problem != known_problem
        {
            tracing::error!(
                configmap,
                error,
                "Cannot use the stored state; leaving it as it is, and going on without"
            );
        }
        // A cycle loads and then saves. Count a damaged ConfigMap only once for the two.
        let is_damaged = store.problem.is_some() || store.history.is_err();
        if error.is_some() || (direction == Direction::Load && is_damaged) {
            self.metrics.state_errors.inc();
        }
        let Some(error) = error else {
            return Ok(());
        };
        let verb = match direction {
            Direction::Load => "read",
            Direction::Save => "write",
        };
        tracing::error!(configmap, error, "Cannot {verb} the state");
        Err(SyncError::Unavailable { verb, configmap })
    }
}

impl LedgerStore for Persistence {
    fn store_cooldown<'s>(
        &'s self,
        cooldown: &'s Cooldown,
        guard: &'s Guard,
    ) -> Pin<Box<dyn Future<Output = Result<bool, StopReason>> + 's>> {
        Box::pin(async move {
            self.confirm_cooldown(cooldown);
            let saved = self.save(guard).await;
            saved.map_err(|_| guard.check().unwrap_or(StopReason::StateUnavailable))?;
            Ok(self.store.is_some())
        })
    }

    fn confirm_cooldown(&self, cooldown: &Cooldown) {
        self.change_ledger(|ledger| ledger.start_cooldown(cooldown.clone()));
    }

    fn withdraw_cooldown(&self, cooldown: &Cooldown) {
        let cooldowns = &mut self.state.lock().ledger.cooldowns;
        if cooldowns.get(&cooldown.workload) == Some(&cooldown.until) {
            cooldowns.remove(&cooldown.workload);
            self.has_withdrawn.store(true, Ordering::Relaxed);
        }
    }

    fn remember(&self, pod: &Pod, ledger: &Ledger) {
        self.change_ledger(|ours| ours.copy_entries_of(pod, ledger));
    }
}
