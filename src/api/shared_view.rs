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
    pub fn replace_table(&self, kind: Kind, table: Option<Table>) {
        let mut store = self.store.lock();
        self.changes.lock().record_any();
        match table {
            Some(table) => store.tables.insert(kind, table),
            None => store.tables.remove(&kind),
        };
    }

    pub fn insert(&self, kind: Kind, key: Key, object: Object) {
        let mut store = self.store.lock();
        self.changes.lock().record(&object);
        store.tables.entry(kind).or_default().insert(key, object);
    }

    pub fn remove(&self, kind: Kind, key: &Key, last_state: &Object) {
        let mut store = self.store.lock();
        self.changes.lock().record(last_state);
        store.tables.entry(kind).or_default().remove(key);
    }
}
