//! Keeps the ledger, the last cycle's summary and the history in a ConfigMap.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Pause, history::History, permitted};
use crate::{
    client::{Client, Reply, Request, escape},
    cluster::Millis,
    cycle::{Ledger, Summary},
};

const KEY: &str = "state.json";
const HISTORY_KEY: &str = "history.json";
const VERSION: u64 = 1;
/// Half of what a ConfigMap holds.
const LARGEST: usize = 512 << 10;
const LARGEST_FOREIGN_HISTORY: usize = 500 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct State {
    pub last_cycle: Option<LastCycle>,
    pub ledger: Ledger,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastCycle {
    pub started: Millis,
    pub result: String,
    pub summary: Summary,
    /// Earlier releases did not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<CycleTiming>,
}

/// All in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CycleTiming {
    pub duration: Millis,
    /// That of the last tick. `None` for a single run, like `next_due`.
    pub drift: Option<Millis>,
    /// The latest time for the next tick.
    pub next_due: Option<Millis>,
    /// Since the start of the cycle before.
    pub gap: Option<Millis>,
    pub is_extra: bool,
}

#[derive(Serialize)]
struct Versioned<'a> {
    version: u64,
    #[serde(flatten)]
    state: &'a State,
}

impl State {
    fn parse(text: &str) -> Result<Self, String> {
        let damaged = |error| format!("it is damaged: {error}");
        let value: Value = serde_json::from_str(text).map_err(damaged)?;
        match value["version"].as_u64() {
            Some(VERSION) => serde_json::from_value(value).map_err(damaged),
            Some(newer @ 2..) => Err(format!(
                "it has format version {newer}, and this release knows only {VERSION}"
            )),
            _ => Err("it is damaged: it has no format version".into()),
        }
    }

    /// Sheds entries of its own copy until the text fits.
    fn text(&self) -> serde_json::Result<String> {
        let mut state = std::borrow::Cow::Borrowed(self);
        loop {
            let text = serde_json::to_string(&Versioned {
                version: VERSION,
                state: &state,
            })?;
            if text.len() <= LARGEST || !state.to_mut().ledger.shed() {
                return Ok(text);
            }
        }
    }
}

pub(crate) struct StateStore {
    client: Client,
    namespace: String,
    name: String,
    /// The ledger as it was last read or written. What differs from it in the ConfigMap is another
    /// writer's change.
    base: Ledger,
    /// Why what is stored cannot be used. It is then left as it is.
    pub problem: Option<String>,
    /// As it was last read.
    pub pause: Option<Pause>,
    /// As it was last read.
    pub history: Result<History, UnreadableHistory>,
}

/// It is written back as it is, so that a rollback does not erase a newer release's records.
pub(crate) struct UnreadableHistory {
    pub problem: String,
    text: String,
}

/// People clear a key by emptying it. No release writes a history that leaves the state no room.
fn is_worth_keeping(history: &str) -> bool {
    !history.trim().is_empty() && history.len() <= LARGEST_FOREIGN_HISTORY
}

impl StateStore {
    pub fn new(client: Client, (namespace, name): (String, String)) -> Self {
        Self {
            client,
            namespace,
            name,
            base: Ledger::default(),
            problem: None,
            pause: None,
            history: Ok(History::default()),
        }
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Merges what is stored into `state`. Returns the ConfigMap's version, if it exists.
    pub async fn load(&mut self, state: &mut State) -> Result<Option<String>> {
        let reply = self.send(Request::get(&self.path()), "get").await?;
        if reply.status == 404 {
            self.pause = None;
            self.base = Ledger::default();
            self.problem = None;
            self.history = Ok(History::default());
            return Ok(None);
        }
        let map: Value = reply.json()?;
        self.pause = Pause::of(&map);
        self.problem = None;
        let history = map["data"][HISTORY_KEY].as_str();
        self.history = match history.filter(|text| is_worth_keeping(text)) {
            Some(text) => History::parse(text).map_err(|problem| UnreadableHistory {
                problem,
                text: text.into(),
            }),
            None => Ok(History::default()),
        };
        // The chart creates the ConfigMap empty. That must not erase the entries that we hold.
        match map["data"][KEY].as_str().map(State::parse) {
            None => self.base = Ledger::default(),
            Some(Err(problem)) => {
                self.base = Ledger::default();
                self.problem = Some(problem);
            }
            Some(Ok(stored)) => {
                state.ledger.merge(&self.base, &stored.ledger);
                let started = |cycle: &Option<LastCycle>| cycle.as_ref().map(|cycle| cycle.started);
                if started(&stored.last_cycle) >= started(&state.last_cycle) {
                    state.last_cycle = stored.last_cycle;
                }
                self.base = stored.ledger;
            }
        }
        let version = map["metadata"]["resourceVersion"].as_str();
        Ok(Some(
            version.context("the ConfigMap has no version")?.into(),
        ))
    }

    /// Apply alone would let two writers of one name overwrite each other, so each write names the
    /// version that it has merged. `unsaved` is added to the stored history.
    pub async fn save(&mut self, state: &mut State, unsaved: &[Entry]) -> Result<()> {
        for _ in 0..10 {
            let mut map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": self.namespace, "name": self.name}});
            let version = self.load(state).await?;
            if self.problem.is_some() {
                return Ok(());
            }
            let Some(version) = version else {
                // Create it empty, and fill it in the next round. A 409 means that it exists now.
                let create = Request::create(&configmaps_path(&self.namespace), map);
                let reply = self.send(create, "create").await?;
                if reply.status != 409 {
                    reply.json::<Value>()?;
                }
                continue;
            };
            let text = state.text()?;
            map["metadata"]["resourceVersion"] = version.into();
            map["data"] = json!({KEY: text});
            if let Some(history) = self.history_text(unsaved)? {
                map["data"][HISTORY_KEY] = history.into();
            }
            let apply = Request::apply(&self.path(), map).query("force", "true");
            let reply = self.send(apply, "patch").await?;
            if reply.status != 409 {
                reply.json::<Value>()?;
                self.base = State::parse(&text).unwrap_or_default().ledger;
                return Ok(());
            }
        }
        bail!("another writer keeps getting there first")
    }

    /// `None` if there is no record to store.
    fn history_text(&self, unsaved: &[Entry]) -> serde_json::Result<Option<String>> {
        let mut history = match &self.history {
            Ok(history) => history.clone(),
            Err(unreadable) => {
                if !unsaved.is_empty() {
                    tracing::warn!(
                        configmap = self.name(),
                        error = unreadable.problem.as_str(),
                        "Cannot add to the stored history; remove the key history.json to start afresh"
                    );
                }
                return Ok(Some(unreadable.text.clone()));
            }
        };
        history.extend(unsaved);
        if history.records().is_empty() {
            return Ok(None);
        }
        history.text().map(Some)
    }

    async fn send(&self, request: Request, verb: &'static str) -> Result<Reply> {
        let request = request.deadline(Duration::from_secs(10));
        let reply = self.client.send(request).await?;
        Ok(permitted(reply, verb, "configmaps")?)
    }

    fn path(&self) -> String {
        configmap_path(&self.namespace, &self.name)
    }
}

fn configmaps_path(namespace: &str) -> String {
    format!("/api/v1/namespaces/{}/configmaps", escape(namespace))
}

pub(super) fn configmap_path(namespace: &str, name: &str) -> String {
    format!("{}/{}", configmaps_path(namespace), escape(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cycle::ledger::BackOff;

    /// Every later release must read this whole.
    const VERSION_1: &str = r#"{"version":1,
        "lastCycle":{"started":1000,"result":"success",
            "summary":{"evicted":2,"unknown":1,"onTrial":3,"kept":{"pdb":4},"failedStrategies":1}},
        "ledger":{"refusals":{"uid-1":{"until":9000,"count":2}},"evicted":{"uid-2":8000},
            "migrations":{"uid-3":{"since":500,"confirmed":true}},"cooldowns":{"shop/Deployment/web":7000},
            "backOffs":{"shop/Deployment/api":{"until":6000,"count":1}},
            "followed":{"shop/Deployment/web":{"moves":[{"at":900,"from":"a","strategy":"RemoveDuplicates","profile":"main"}],"known":[7,8]}}}}"#;

    #[test]
    fn version_1_opens_whole() {
        let written = State::parse(VERSION_1).unwrap().text().unwrap();
        assert_eq!(written, VERSION_1.split_whitespace().collect::<String>());
    }

    #[test]
    fn damaged_and_newer_states_are_refused() {
        assert!(
            State::parse(r#"{"version":2,"ledger":[]}"#)
                .unwrap_err()
                .contains("format version 2")
        );
        for text in ["", "{", "[]", "{}", r#"{"version":1,"ledger":7}"#] {
            assert!(
                State::parse(text).unwrap_err().contains("damaged"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_large_ledger_is_cut_to_size_and_keeps_its_cooldowns() {
        let mut state = State::parse(VERSION_1).unwrap();
        state
            .ledger
            .refusals
            .extend((0..50_000).map(|n| (format!("{n:036}"), BackOff { until: n, count: 1 })));
        let text = state.text().unwrap();
        let stored = State::parse(&text).unwrap().ledger;
        assert!(text.len() <= LARGEST);
        assert_eq!(stored.cooldowns, state.ledger.cooldowns);
        assert!(stored.refusals.contains_key(&format!("{:036}", 49_999)));
    }
}
