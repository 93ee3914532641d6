//! What the reflectors write and the cache reads: the objects, and how current each kind is.

use std::{collections::BTreeMap, sync::OnceLock};

use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{changes::Changes, forbidden::Forbidden};
use crate::{
    client::Client,
    cluster::{Key, Kind, Object, Store, Table},
    wire::Converter,
};

#[derive(Clone, Debug)]
pub(super) enum SyncState {
    Syncing,
    /// Watched, and current until this time unless the watch breaks first.
    Live(Instant),
    /// Listed once and not watched, or optional and done without.
    Settled,
    Broken {
        since: Instant,
        error: String,
    },
    Forbidden(Forbidden),
}

pub(super) struct SharedView {
    pub client: Client,
    pub store: Mutex<Store>,
    pub changes: Mutex<Changes>,
    /// Signalled with each change to the store.
    pub changed: watch::Sender<()>,
    /// See [`Needs::own_pod`](crate::cycle::Needs::own_pod).
    pub own_pod: Option<String>,
    pub page_size: Option<u32>,
    pub converter: Mutex<Converter>,
    pub states: watch::Sender<BTreeMap<Kind, SyncState>>,
    /// The kinds without which no cycle can run.
    pub required: Vec<Kind>,
    pub on_error: Box<dyn Fn(Kind) + Send + Sync>,
    pub on_forbidden: OnceLock<CancellationToken>,
}

/// The store stays locked from the counting of a change until it is written. So whoever reads the
/// count and then takes a snapshot sees every change that was counted.
impl SharedView {
    /// With `None`, the kind is not known any more.
    pub fn replace_table(&self, kind: Kind, mut table: Option<Table>) {
        if let Some(table) = table.as_mut().filter(|_| self.own_pod.is_some()) {
            table.retain(|_, object| !self.is_own_pod(object));
        }
        let mut store = self.store.lock();
        self.changes.lock().record_any();
        match table {
            Some(table) => store.tables.insert(kind, table),
            None => store.tables.remove(&kind),
        };
        self.changed.send_replace(());
    }

    pub fn insert(&self, kind: Kind, key: Key, object: Object) {
        if self.is_own_pod(&object) {
            return;
        }
        let mut store = self.store.lock();
        self.changes.lock().record(&object);
        store.tables.entry(kind).or_default().insert(key, object);
        self.changed.send_replace(());
    }

    pub fn remove(&self, kind: Kind, key: &Key, last_state: &Object) {
        let mut store = self.store.lock();
        self.changes.lock().record(last_state);
        store.tables.entry(kind).or_default().remove(key);
        self.changed.send_replace(());
    }

    fn is_own_pod(&self, object: &Object) -> bool {
        matches!(object, Object::Pod(pod) if self.own_pod.as_deref() == Some(pod.name()) && pod.is_owned_by("Job"))
    }
}
