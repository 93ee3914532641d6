//! Keeps one kind current: lists it, watches it, and starts again after a failure.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use tokio::time::Instant;

use super::{
    forbidden::{Denials, Forbidden},
    list::{self, Declined, Freshness, LIST_PATIENCE},
    shared_view::{SharedView, SyncState},
};
use crate::{
    cluster::{Kind, Table},
    platform,
    wire::{
        frames,
        types::{Plain, Status},
    },
};

/// A quiet watch sends nothing, so only one that fails to end on time shows a dead connection.
/// That is noticed within the sum of these two.
const WATCH_LENGTH: Duration = Duration::from_secs(40);
const WATCH_SLACK: Duration = Duration::from_secs(10);
/// A watch that lasted this long worked, so the failure that ends it starts a new back-off.
const STABLE_AFTER: Duration = Duration::from_secs(3);
/// How often an optional kind that is forbidden, or not served, is tried again.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(300);
/// The wait after a 403 that may pass.
const DENIAL_RETRY: Duration = Duration::from_secs(1);

/// What to do after a failed list or watch.
enum Reaction {
    Retry {
        error: String,
        after: Duration,
    },
    /// Ask once more, when the server has shown that it is up.
    Confirm,
    DoWithout,
    GiveUp(Forbidden),
}

pub(super) struct Reflector {
    shared: Arc<SharedView>,
    kind: Kind,
    follow: bool,
    /// The newest version seen. No later list may be older.
    version: Option<String>,
    /// Since the last stable watch.
    failures: u32,
    failing_since: Option<Instant>,
    /// When the first watch after the latest list was accepted.
    watching_since: Option<Instant>,
    denials: Denials,
    /// A 403 for an optional kind has been followed by [`Reaction::Confirm`].
    asked_to_confirm: bool,
}

impl Reflector {
    /// Without `follow`, the kind is listed once and not watched.
    pub fn new(shared: Arc<SharedView>, kind: Kind, follow: bool) -> Self {
        Self {
            shared,
            kind,
            follow,
            version: None,
            failures: 0,
            failing_since: None,
            watching_since: None,
            denials: Denials::default(),
            asked_to_confirm: false,
        }
    }

    pub async fn run(mut self) {
        loop {
            let began = Instant::now();
            let Err(error) = self.list_and_watch().await else {
                return;
            };
            if let Some(since) = self.watching_since.take()
                && since.elapsed() >= STABLE_AFTER
            {
                self.failures = 0;
                self.failing_since = Some(Instant::now());
            }
            let is_not_served = list::is_not_served(self.kind, &error);
            match self.react(error) {
                Reaction::Retry { error, after } => {
                    self.report(error, began);
                    tokio::time::sleep(after).await;
                }
                Reaction::Confirm => self.required_kinds_synced().await,
                Reaction::DoWithout => {
                    // A cluster that does not serve the kind has no such objects.
                    self.shared
                        .replace_table(self.kind, is_not_served.then(Table::new));
                    self.set(SyncState::Settled);
                    // Later checks find the kind still missing at once, and stall no cycle.
                    self.denials = Denials::default();
                    self.asked_to_confirm = true;
                    tokio::time::sleep(ASK_AGAIN_AFTER).await;
                }
                Reaction::GiveUp(forbidden) => {
                    self.set(SyncState::Forbidden(forbidden));
                    if let Some(token) = self.shared.on_forbidden.get() {
                        token.cancel();
                    }
                    return;
                }
            }
        }
    }

    fn react(&mut self, error: anyhow::Error) -> Reaction {
        let is_required = self.shared.required.contains(&self.kind);
        if let Some(forbidden) = error.downcast_ref::<Forbidden>() {
            return self.react_to_403(forbidden, is_required);
        }
        self.denials.interrupted();
        if !is_required && status_of(&error) == Some(404) {
            return Reaction::DoWithout;
        }
        // From a quarter of a second, doubling up to 16 seconds.
        let back_off = Duration::from_millis(250 << self.failures.min(6));
        self.failures = self.failures.saturating_add(1);
        Reaction::Retry {
            error: format!("{error:#}"),
            after: back_off.mul_f64(platform::random_between(0.5, 1.0)),
        }
    }

    fn react_to_403(&mut self, forbidden: &Forbidden, is_required: bool) -> Reaction {
        // Upstream's role lacks several optional kinds. Waiting out the grace period for them
        // would delay every start under that role.
        if !is_required && !self.denials.was_allowed() {
            if self.asked_to_confirm {
                return Reaction::DoWithout;
            }
            self.asked_to_confirm = true;
            return Reaction::Confirm;
        }
        // A person waits for `plan` or a dry run, and can simply run it again.
        if self.follow && !self.denials.denied() {
            return Reaction::Retry {
                error: forbidden.unconfirmed(),
                after: DENIAL_RETRY,
            };
        }
        if is_required {
            Reaction::GiveUp(forbidden.clone())
        } else {
            Reaction::DoWithout
        }
    }

    /// Once nodes and pods can be read, the server has loaded its roles.
    async fn required_kinds_synced(&self) {
        let mut states = self.shared.states.subscribe();
        let synced = states.wait_for(|states| {
            self.shared.required.iter().all(|kind| {
                matches!(
                    states.get(kind),
                    Some(SyncState::Live(_) | SyncState::Settled)
                )
            })
        });
        // It fails only without a sender, and `self.shared` holds that.
        let _ = synced.await;
    }

    /// `began` is when the try that failed started.
    fn report(&mut self, error: String, began: Instant) {
        tracing::warn!(
            resource = self.kind.resource(),
            server = self.shared.client.server(),
            error,
            "List or watch failed"
        );
        (self.shared.on_error)(self.kind);
        let since = *self.failing_since.get_or_insert(began);
        self.set(SyncState::Broken { since, error });
    }

    fn set(&self, state: SyncState) {
        self.shared.states.send_modify(|states| {
            states.insert(self.kind, state);
        });
    }

    /// Events may have been lost with any failure, so each is followed by a new list.
    async fn list_and_watch(&mut self) -> Result<()> {
        let minor = async {
            if self.kind == Kind::Node
                && let Some(minor) = list::server_minor(&self.shared.client).await
            {
                self.shared.store.lock().minor = Some(minor);
            }
        };
        let (listed, ()) = tokio::join!(self.relist(), minor);
        self.version = Some(listed?);
        if !self.follow {
            self.set(SyncState::Settled);
            return Ok(());
        }
        loop {
            let began = Instant::now();
            let deadline = began + WATCH_LENGTH + WATCH_SLACK;
            tokio::time::timeout_at(deadline, self.watch(deadline))
                .await
                .context("the connection has gone silent")??;
            // Back off if a proxy ends every watch at once, or this would be a busy loop.
            ensure!(
                began.elapsed() >= Duration::from_secs(1),
                "the watch ended as soon as it began"
            );
        }
    }

    async fn relist(&self) -> Result<String> {
        if let Some(size) = self.shared.page_size {
            return self.list(Freshness::Current(size)).await;
        }
        let Some(version) = &self.version else {
            return self.list(Freshness::Any).await;
        };
        match self.list(Freshness::NotOlderThan(version)).await {
            // The server's cache may not have come as far as we have.
            Err(error) if matches!(status_of(&error), Some(400 | 410 | 422 | 504)) => {
                self.list(Freshness::Current(list::PAGE_SIZE)).await
            }
            listed => listed,
        }
    }

    async fn list(&self, freshness: Freshness<'_>) -> Result<String> {
        // Free the old objects first, or a relist would double the memory. Nothing reads them:
        // the kind is marked as broken until the new list is watched.
        let stale = self
            .shared
            .store
            .lock()
            .tables
            .get_mut(&self.kind)
            .map(std::mem::take);
        drop(stale);
        let mut objects = Vec::new();
        // A very large list may need longer than the first try allows.
        let patience = if self.failures > 6 {
            2 * LIST_PATIENCE
        } else {
            LIST_PATIENCE
        };
        let version = list::list(
            &self.shared.client,
            self.kind,
            freshness,
            patience,
            |encoding, bytes| {
                let item = self
                    .shared
                    .converter
                    .lock()
                    .item(self.kind, encoding, bytes)?;
                objects.push((item.key, item.object));
                Ok(())
            },
        );
        let version = version.await?;
        let table = Table::from_iter(objects);
        self.shared.replace_table(self.kind, Some(table));
        Ok(version)
    }

    async fn watch(&mut self, deadline: Instant) -> Result<()> {
        let request = list::request(self.kind)
            .query("watch", "true")
            .query("allowWatchBookmarks", "true")
            .query(
                "resourceVersion",
                self.version.as_deref().unwrap_or_default(),
            )
            .query("timeoutSeconds", &WATCH_LENGTH.as_secs().to_string())
            .deadline(WATCH_SLACK);
        let reply = self
            .shared
            .client
            .open(request, WATCH_LENGTH + WATCH_SLACK)
            .await?;
        let mut reply = list::accepted(reply, "watch", self.kind).await?;
        self.denials.allowed();
        self.watching_since.get_or_insert_with(Instant::now);
        self.set(SyncState::Live(deadline));
        while let Some((event, bytes)) = frames::event(&mut reply.body, reply.encoding).await? {
            self.version = Some(match &*event {
                "ADDED" | "MODIFIED" | "DELETED" => {
                    let mut converter = self.shared.converter.lock();
                    converter.sweep_if_due();
                    let item = converter.item(self.kind, reply.encoding, &bytes)?;
                    if event == "DELETED" {
                        self.shared.remove(self.kind, &item.key, &item.object);
                    } else {
                        self.shared.insert(self.kind, item.key, item.object);
                    }
                    item.version
                }
                "BOOKMARK" => {
                    reply
                        .encoding
                        .decode::<Plain>(&bytes)?
                        .metadata
                        .resource_version
                }
                "ERROR" => bail!("{}", reply.encoding.decode::<Status>(&bytes)?.message),
                other => bail!("unknown watch event {other:?}"),
            });
        }
        Ok(())
    }
}

/// The HTTP status, if the server answered.
fn status_of(error: &anyhow::Error) -> Option<u16> {
    Some(error.downcast_ref::<Declined>()?.status)
}
