//! What the records add up to, which is kept for longer than they are.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

use super::{Action, Record};
use crate::cluster::Cost;

/// Each is for one day and strategy, and takes about 130 bytes.
const MOST_DAILY_TOTALS: usize = 400;

/// What the records of one strategy add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Totals {
    pub moves: u64,
    pub helped: u64,
    pub came_back: u64,
    pub undone: u64,
    pub downtime: u64,
    pub nodes_freed: u64,
    /// The prices of those nodes.
    #[serde(skip_serializing_if = "Cost::is_zero")]
    pub hourly_cost: Cost,
}

impl Totals {
    pub fn by_strategy<'r>(
        records: impl IntoIterator<Item = &'r Record>,
    ) -> BTreeMap<&'r str, Self> {
        let mut by_strategy = BTreeMap::<_, Self>::new();
        for record in records {
            by_strategy
                .entry(record.strategy.as_str())
                .or_default()
                .add(Self::of(record));
        }
        by_strategy
    }

    fn of(record: &Record) -> Self {
        let has_result = |results: [&str; 2]| {
            record
                .result
                .as_deref()
                .is_some_and(|result| results.contains(&result))
        };
        let is_undone = record.action == Action::GivenUp;
        Self {
            moves: 1,
            helped: has_result(["arrived", "helped"]).into(),
            came_back: (!is_undone && has_result(["misplaced", "came_back"])).into(),
            undone: is_undone.into(),
            downtime: record.downtime.into(),
            nodes_freed: record.freed_node.into(),
            hourly_cost: record.hourly_cost.unwrap_or_default(),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.moves = self.moves.saturating_add(other.moves);
        self.helped = self.helped.saturating_add(other.helped);
        self.came_back = self.came_back.saturating_add(other.came_back);
        self.undone = self.undone.saturating_add(other.undone);
        self.downtime = self.downtime.saturating_add(other.downtime);
        self.nodes_freed = self.nodes_freed.saturating_add(other.nodes_freed);
        self.hourly_cost = self.hourly_cost + other.hourly_cost;
    }
}

/// What is left of the records that have dropped out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Archive {
    /// The time of the newest of them.
    pub until: Option<DateTime<Utc>>,
    /// By day in UTC, and strategy.
    pub days: BTreeMap<NaiveDate, BTreeMap<String, Totals>>,
}

impl Archive {
    pub fn is_empty(&self) -> bool {
        self.days.is_empty()
    }

    pub fn add(&mut self, record: &Record) {
        self.until = self.until.max(Some(record.time));
        let day = self.days.entry(record.time.date_naive()).or_default();
        day.entry(record.strategy.clone())
            .or_default()
            .add(Totals::of(record));
        while self.days.values().map(BTreeMap::len).sum::<usize>() > MOST_DAILY_TOTALS {
            self.days.pop_first();
        }
    }
}
