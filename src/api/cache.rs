//! The live view of the cluster: a list and a watch for each kind that the policy reads.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::watch, task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    changes::Changes,
    forbidden::Forbidden,
    reflector::Reflector,
    shared_view::{SharedView, SyncState},
};
use crate::{
    client::Client,
    cluster::{Kind, Snapshot, Store},
    cycle::Needs,
    wire::Converter,
};

/// A caller that cannot wait for ever gives up on a kind that has failed for this long.
const GIVE_UP_AFTER: Duration = Duration::from_secs(24);

/// Why the view cannot be trusted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CacheError {
    #[error("{0}")]
    Stale(String),
    #[error(transparent)]
    Forbidden(Forbidden),
}

/// Dropping it ends the watches.
pub(crate) struct Cache {
    shared: Arc<SharedView>,
    pub needs: Needs,
    _tasks: JoinSet<()>,
}

impl Cache {
    /// Without `follow`, each kind is listed once and not watched.
    pub fn start(
        client: &Client,
        needs: Needs,
        follow: bool,
        on_error: impl Fn(Kind) + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::new(SharedView {
            client: client.clone(),
            store: Mutex::new(Store {
                is_live: true,
                ..Store::default()
            }),
            changes: Mutex::default(),
            changed: watch::Sender::new(()),
            own_pod: needs.own_pod.clone(),
            page_size: needs.page_size,
            converter: Mutex::new(Converter::new(needs.annotations.clone())),
            required: needs.required.iter().copied().collect(),
            states: watch::Sender::new(
                needs
                    .kinds()
                    .map(|kind| (kind, SyncState::Syncing))
                    .collect(),
            ),
            on_error: Box::new(on_error),
            on_forbidden: OnceLock::new(),
        });
        let mut tasks = JoinSet::new();
        for kind in needs.kinds() {
            tasks.spawn(Reflector::new(Arc::clone(&shared), kind, follow).run());
        }
        Self {
            shared,
            needs,
            _tasks: tasks,
        }
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.shared.store.lock()
    }

    pub(super) fn changes(&self) -> MutexGuard<'_, Changes> {
        self.shared.changes.lock()
    }

    /// A snapshot that is taken after this call is current for as long as the count stays the same.
    pub fn change_count(&self) -> u64 {
        self.changes().count()
    }

    /// Tells of the changes to the store that come after this call.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.shared.changed.subscribe()
    }

    /// Cancels the token once a permission that cannot be done without is found missing.
    pub fn cancel_when_forbidden(&self, token: CancellationToken) {
        let _ = self.shared.on_forbidden.set(token);
    }

    /// Reports the worst problem: a missing permission, else a failure, else a wait.
    pub fn check(&self) -> Result<(), CacheError> {
        let server = self.shared.client.server();
        let mut failure = None;
        let mut wait = None;
        for (kind, state) in self.shared.states.borrow().iter() {
            let resource = kind.resource();
            match state {
                SyncState::Forbidden(forbidden) => {
                    return Err(CacheError::Forbidden(forbidden.clone()));
                }
                SyncState::Broken { error, .. } => {
                    failure.get_or_insert_with(|| {
                        format!("cannot list or watch {resource} at {server}: {error}")
                    });
                }
                SyncState::Live(until) if Instant::now() >= *until => {
                    wait.get_or_insert_with(|| {
                        format!("the watch of {resource} at {server} has gone silent")
                    });
                }
                SyncState::Syncing => {
                    wait.get_or_insert_with(|| {
                        format!("{resource} are still being listed at {server}")
                    });
                }
                SyncState::Live(_) | SyncState::Settled => {}
            }
        }
        match failure.or(wait) {
            Some(why) => Err(CacheError::Stale(why)),
            None => Ok(()),
        }
    }

    /// Waits until the view is current. A missing permission ends the wait, and so does a lasting
    /// failure unless `patient`.
    pub async fn synced(&self, patient: bool) -> Result<(), CacheError> {
        let is_lasting = |state: &SyncState| match state {
            SyncState::Broken { since, .. } => since.elapsed() >= GIVE_UP_AFTER,
            _ => false,
        };
        let mut changes = self.shared.states.subscribe();
        loop {
            let give_up = !patient && changes.borrow_and_update().values().any(is_lasting);
            match self.check() {
                Err(CacheError::Stale(_)) if !give_up => {}
                verdict => return verdict,
            }
            // A failure becomes a lasting one with no change of state, hence the timeout.
            let _ = tokio::time::timeout(Duration::from_millis(250), changes.changed()).await;
        }
    }

    /// The cluster for one cycle. A table is empty while it is listed anew, so the check is made
    /// under the store's lock.
    pub fn snapshot(&self) -> Result<Snapshot, CacheError> {
        self.shared.converter.lock().sweep();
        let store = self.store();
        self.check().map(|()| Snapshot::new(&store))
    }

    /// The kinds that are done without, because they are forbidden, and that could matter.
    pub fn missing(&self) -> Vec<Kind> {
        let store = self.store();
        self.needs
            .kinds()
            .filter(|kind| !store.tables.contains_key(kind) && !store.has_no_use_for(*kind))
            .collect()
    }
}
