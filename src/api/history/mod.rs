//! The latest evictions and moves, for people to look up. No decision reads them.
//!
//! They have a key of their own in the state ConfigMap, so that `state.json` stays as earlier
//! releases know it, and so that a damaged history cannot cost the ledger.

mod totals;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use totals::Archive;
pub(crate) use totals::Totals;

use crate::{
    cluster::{Cost, Pod},
    platform,
    text::clip,
};

const VERSION: u64 = 1;
const MOST_RECORDS: usize = 500;

/// With the 512 KiB of `state.json`, this leaves a third of the ConfigMap's 1 MiB free.
const LARGEST: usize = 160 << 10;

/// One eviction or move. Its fields are the stored keys, and those of the JSON output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub time: DateTime<Utc>,
    pub namespace: String,
    pub pod: String,
    pub uid: String,
    /// As `Kind/name`.
    pub workload: String,
    /// Only for a Deployment's pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica_set: Option<String>,
    pub node: String,
    pub strategy: String,
    pub profile: String,
    pub reason: String,
    pub action: Action,
    /// How it ended, as in the metrics: a queued move's `result`, or a plain eviction's `outcome`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// The node of the replacement, if it was seen to get one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// Its workload had no other Ready pod.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub downtime: bool,
    /// It was the last pod on a node that was to be emptied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub freed_node: bool,
    /// The price of that node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hourly_cost: Option<Cost>,
}

/// What was done to the pod.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Action {
    Evicted,
    /// Evicted once its replacement was Ready.
    Surged,
    /// KubeVirt began a migration.
    Migrating,
    /// The eviction got no clear answer.
    Unconfirmed,
    /// A move ended without an eviction that the API server had confirmed.
    GivenUp,
}

/// Something to add to the history.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entry {
    Record(Box<Record>),
    /// What a later cycle found of a plain eviction.
    Outcome {
        uid: String,
        result: &'static str,
        to: Option<String>,
        freed_node: bool,
        hourly_cost: Option<Cost>,
    },
}

impl Record {
    /// Something that happens now.
    pub fn new(pod: &Pod, action: Action, strategy: &str, profile: &str, reason: &str) -> Self {
        let (namespace, kind, name) = pod.workload();
        let replica_set = pod.controller().filter(|owner| owner.kind() != kind);
        Self {
            time: DateTime::from_timestamp_millis(platform::now()).unwrap_or_default(),
            namespace: namespace.into(),
            pod: pod.name().into(),
            uid: pod.uid.to_string(),
            workload: clip(format_args!("{kind}/{name}")),
            replica_set: replica_set.map(|owner| clip(owner.name())),
            node: pod.node_name.as_deref().unwrap_or_default().into(),
            strategy: strategy.into(),
            profile: clip(profile),
            reason: clip(reason),
            action,
            result: None,
            to: None,
            downtime: false,
            freed_node: false,
            hourly_cost: None,
        }
    }

    fn is_confirmed_eviction(&self) -> bool {
        matches!(
            self.action,
            Action::Evicted | Action::Surged | Action::Migrating
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct History {
    /// The oldest first.
    records: Vec<Record>,
    archive: Archive,
}

#[derive(Serialize, Deserialize)]
struct Stored<R> {
    version: u64,
    records: R,
    #[serde(default, skip_serializing_if = "Archive::is_empty")]
    archive: Archive,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

impl History {
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// By strategy. Records that have dropped out count by whole days.
    pub fn totals_since(&self, since: DateTime<Utc>) -> BTreeMap<&str, Totals> {
        let records = self.records.iter().filter(|record| record.time >= since);
        let mut by_strategy = Totals::by_strategy(records);
        let days = self
            .archive
            .days
            .range(since.date_naive()..)
            .filter(|_| Some(since) <= self.archive.until);
        for (strategy, totals) in days.flat_map(|(_, day)| day) {
            by_strategy
                .entry(strategy.as_str())
                .or_default()
                .add(*totals);
        }
        by_strategy
    }

    /// Adding entries twice, as after a write whose reply was lost, changes nothing.
    pub fn extend(&mut self, entries: &[Entry]) {
        let archived_until = self.archive.until;
        for entry in entries {
            match entry {
                Entry::Record(record) if Some(record.time) <= archived_until => {}
                Entry::Record(record) => self.add(Record::clone(record)),
                Entry::Outcome {
                    uid,
                    result,
                    to,
                    freed_node,
                    hourly_cost,
                } => {
                    if let Some(record) = self.records.iter_mut().rfind(|record| record.uid == *uid)
                    {
                        record.result = Some((*result).into());
                        record.to.clone_from(to);
                        record.freed_node = *freed_node;
                        record.hourly_cost = *hourly_cost;
                    }
                }
            }
        }
    }

    /// The end of a move completes the record of its eviction.
    fn add(&mut self, record: Record) {
        let same_move = self.records.iter_mut().find(|earlier| {
            let is_open = earlier.action == Action::Unconfirmed && earlier.result.is_none();
            earlier.uid == record.uid
                && (earlier.time == record.time || is_open || earlier.is_confirmed_eviction())
        });
        if let Some(earlier) = same_move {
            // Only the end of a move tells a surge from a plain eviction.
            if record.action == Action::Surged || earlier.action == Action::Unconfirmed {
                earlier.action = record.action;
            }
            if record.result.is_some() {
                earlier.result = record.result;
                earlier.to = record.to;
                earlier.freed_node = record.freed_node;
                earlier.hourly_cost = record.hourly_cost;
            }
            return;
        }
        let place = self
            .records
            .partition_point(|earlier| earlier.time <= record.time);
        self.records.insert(place, record);
        if self.records.len() > MOST_RECORDS {
            self.archive.add(&self.records.remove(0));
        }
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let damaged = |error: serde_json::Error| clip(format_args!("it is damaged: {error}"));
        // The version comes first, since a newer format may have other keys.
        let Versioned { version } = serde_json::from_str(text).map_err(damaged)?;
        if version != VERSION {
            return Err(format!(
                "it has format version {version}, and this release knows only {VERSION}"
            ));
        }
        let stored: Stored<Vec<Record>> = serde_json::from_str(text).map_err(damaged)?;
        let mut records = stored.records;
        records.sort_by_key(|record| record.time);
        records.drain(..records.len().saturating_sub(MOST_RECORDS));
        Ok(Self {
            records,
            archive: stored.archive,
        })
    }

    /// Archives the oldest records, as far as the size limit asks.
    pub(super) fn text(&self) -> serde_json::Result<String> {
        let mut stored = Stored {
            version: VERSION,
            records: &self.records[..],
            archive: self.archive.clone(),
        };
        loop {
            let text = serde_json::to_string(&stored)?;
            let mut excess = text.len().saturating_sub(LARGEST);
            if excess == 0 || stored.records.is_empty() {
                return Ok(text);
            }
            while excess > 0
                && let Some(oldest) = stored.records.split_off_first()
            {
                excess = excess.saturating_sub(serde_json::to_string(oldest)?.len());
                stored.archive.add(oldest);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every later release must read this whole.
    const STORED: &str = r#"{"version":1,"records":[
        {"time":"2026-01-15T22:00:00.250Z","namespace":"shop","pod":"web-5d-x","uid":"uid-1",
         "workload":"Deployment/web","replicaSet":"web-5d","node":"a","strategy":"RemoveDuplicates",
         "profile":"main","reason":"crowded","action":"surged","result":"arrived","to":"b"}]}"#;

    fn record(uid: &str, second: i64, action: Action) -> Record {
        Record {
            time: DateTime::from_timestamp(second, 0).unwrap(),
            uid: uid.into(),
            action,
            result: None,
            to: None,
            ..History::parse(STORED).unwrap().records.remove(0)
        }
    }

    fn ended(result: &str, record: Record) -> Record {
        Record {
            result: Some(result.into()),
            to: Some("b".into()),
            ..record
        }
    }

    #[test]
    fn version_1_opens_whole() {
        let written = History::parse(STORED).unwrap().text().unwrap();
        assert_eq!(written, STORED.split_whitespace().collect::<String>());
    }

    #[test]
    fn the_totals_add_up_what_the_freed_nodes_cost() {
        let freeing = |uid, second, hourly: f64| Record {
            freed_node: true,
            hourly_cost: Some(hourly.into()),
            ..ended("arrived", record(uid, second, Action::Surged))
        };
        let mut history = History::parse(STORED).unwrap();
        history
            .records
            .extend([freeing("uid-2", 2, 0.1), freeing("uid-3", 3, 0.2)]);
        let stored = History::parse(&history.text().unwrap()).unwrap();
        let totals = Totals::by_strategy(&stored.records);
        assert_eq!(totals["RemoveDuplicates"].hourly_cost, 0.3.into());
    }

    #[test]
    fn damaged_and_newer_histories_are_refused() {
        let newer = History::parse(r#"{"version":2,"entries":7}"#);
        assert!(newer.unwrap_err().contains("format version 2"));
        for text in ["", "{}", r#"{"version":1,"records":[{}]}"#] {
            let error = History::parse(text).unwrap_err();
            assert!(error.contains("damaged"), "{text}");
        }
    }

    #[test]
    fn a_move_has_one_record_for_each_try_however_often_it_is_added() {
        let undone = ended("not_ready", record("web", 1, Action::GivenUp));
        let evicted = record("web", 2, Action::Evicted);
        let end = ended("misplaced", record("web", 3, Action::GivenUp));
        let mut history = History::default();
        for _ in 0..2 {
            for record in [&undone, &evicted, &end] {
                history.add(record.clone());
            }
        }
        assert_eq!(history.records(), [undone, ended("misplaced", evicted)]);
    }

    #[test]
    fn the_end_of_a_surge_marks_its_eviction() {
        let mut history = History::default();
        history.add(record("web", 1, Action::Evicted));
        history.add(ended("arrived", record("web", 2, Action::Surged)));
        let expected = ended("arrived", record("web", 1, Action::Surged));
        assert_eq!(history.records(), [expected]);
    }

    #[test]
    fn totals_outlast_the_records_and_count_each_once() {
        const DAY: i64 = 86_400;
        let entry = |number: i64| {
            Entry::Record(Box::new(ended(
                "arrived",
                record(&number.to_string(), number * DAY / 100, Action::Surged),
            )))
        };
        let entries: Vec<_> = (0..700).map(entry).collect();
        let mut history = History::default();
        for _ in 0..2 {
            history.extend(&entries);
            history = History::parse(&history.text().unwrap()).unwrap();
        }
        let helped_since = |day| {
            history.totals_since(DateTime::from_timestamp(day * DAY, 0).unwrap())["RemoveDuplicates"].helped
        };
        assert_eq!([0, 1, 6].map(helped_since), [700, 600, 100]);
    }

    #[test]
    fn the_oldest_records_go_at_either_limit() {
        let mut history = History::default();
        for second in 0..600 {
            history.add(record(&second.to_string(), second, Action::Evicted));
        }
        let stored = History::parse(&history.text().unwrap()).unwrap();
        assert_eq!(stored.records.len(), 500);
        assert_eq!(stored.records[0].uid, "100");

        for record in &mut history.records {
            record.reason = "\u{1}".repeat(800);
        }
        let text = history.text().unwrap();
        assert!((LARGEST - 6000..=LARGEST).contains(&text.len()));
        let stored = History::parse(&text).unwrap();
        assert_eq!(stored.records.last().unwrap().uid, "599");
    }
}
