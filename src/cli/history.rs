//! `reseat history`: the latest evictions and moves, from the state ConfigMap.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    time::Duration,
};

use anyhow::{Result, anyhow};
use chrono::{DateTime, Utc};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::{
    block_on,
    flags::{Connection, qualified_name},
    install::{self, DEFAULT_STATE, Install},
    output,
    target::Target,
};
use crate::{
    api::{Action, Entry, History, Record, Totals},
    client::Client,
    cluster::millis,
    cycle::FollowUp,
    moves::MoveResult,
    platform,
    text::duration,
};

const EXAMPLES: &str = "\
Examples:
  reseat history --since 7d
  reseat history node/worker-3
  reseat history -n shop deploy/web
  reseat history --state-configmap ops/reseat-state -o json";

/// Show the latest evictions and moves, and why they were made
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Flags {
    /// Show only this pod, workload or node: POD, NAMESPACE/POD, KIND/NAME, NAMESPACE/KIND/NAME or node/NAME
    subject: Option<String>,
    /// Show only this namespace [default: all]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Show only this much of the past, such as 12h or 7d
    #[arg(long, value_name = "DURATION", value_parser = duration::parse_with_days)]
    since: Option<Duration>,
    #[command(flatten)]
    install: Install,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
}

pub(super) fn run(flags: &Flags) -> Result<()> {
    let namespace = flags.namespace.as_deref();
    let targets = match &flags.subject {
        Some(subject) => Some(Target::readings(subject, namespace)?),
        None => None,
    };
    let history = read(&flags.install.connection, &flags.install.state_configmap)?;
    let since = flags
        .since
        .and_then(|length| DateTime::from_timestamp_millis(platform::now() - millis(length)));
    let since = since.unwrap_or(DateTime::<Utc>::MIN_UTC);

    let mut records = history.records().to_vec();
    records.retain(|record| record.time >= since);
    if let Some(targets) = &targets {
        records.retain(|record| targets.iter().any(|target| target.matches(record)));
    } else if let Some(namespace) = namespace {
        records.retain(|record| record.namespace == namespace);
    }
    // The daily totals do not tell namespaces or workloads apart.
    let totals = if targets.is_none() && namespace.is_none() {
        history.totals_since(since)
    } else {
        Totals::by_strategy(&records)
    };

    output::print(|out| {
        if let Format::Json = flags.output {
            return output::json(out, &json!({"records": records, "totals": totals}));
        }
        if records.is_empty() {
            writeln!(out, "{}", nothing_in(&history))?;
        } else {
            write_table(out, &records)?;
        }
        Ok(write_totals(out, &totals)?)
    })
}

fn write_totals(out: &mut dyn Write, totals: &BTreeMap<&str, Totals>) -> io::Result<()> {
    if totals.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    output::heading(out, "Totals")?;
    let header = [
        "STRATEGY",
        "PODS",
        "HELPED",
        "CAME BACK",
        "UNDONE",
        "DOWNTIME",
        "NODES FREED",
    ];
    let rows = totals.iter().map(|(strategy, totals)| {
        [
            strategy.to_string(),
            totals.moves.to_string(),
            totals.helped.to_string(),
            totals.came_back.to_string(),
            totals.undone.to_string(),
            totals.downtime.to_string(),
            nodes_freed(totals),
        ]
    });
    output::table(out, header, rows)
}

fn nodes_freed(totals: &Totals) -> String {
    let Totals {
        nodes_freed,
        hourly_cost,
        ..
    } = totals;
    if hourly_cost.is_zero() {
        return nodes_freed.to_string();
    }
    format!("{nodes_freed}, at {} a month", hourly_cost.monthly())
}

/// Adds a drain's moves. With no ConfigMap `named`, reseat may well not be installed, so a failure
/// is not worth a word.
pub(super) async fn add(client: &Client, named: Option<&(String, String)>, entries: &[Entry]) {
    let configmap = named
        .cloned()
        .or_else(|| qualified_name(DEFAULT_STATE).ok());
    let Some(configmap) = configmap.filter(|_| !entries.is_empty()) else {
        return;
    };
    let adding = async {
        let (mut store, mut state) = install::load(client.clone(), &configmap).await?;
        store.save(&mut state, entries).await
    };
    if let Err(error) = adding.await
        && named.is_some()
    {
        output::complain(
            "warning",
            format_args!("the moves are not in the history: {error:#}"),
        );
    }
}

pub(super) fn read(connection: &Connection, configmap: &(String, String)) -> Result<History> {
    block_on(async || {
        let (store, _) = install::load(connection.connect().await?, configmap).await?;
        let name = store.name();
        store.history.map_err(|history| {
            let remedy = "remove the key history.json to start afresh";
            anyhow!(
                "cannot use the history in {name}: {}; {remedy}",
                history.problem
            )
        })
    })
}

/// Says how far back the history goes, since an older eviction may have dropped out.
fn nothing_in(history: &History) -> String {
    match history.records().first() {
        Some(oldest) => format!(
            "No match in the history, which goes back to {}.",
            time(oldest)
        ),
        None => "The history is empty.".into(),
    }
}

pub(super) fn write_table(out: &mut dyn Write, records: &[Record]) -> io::Result<()> {
    let header = ["TIME", "POD", "WORKLOAD", "FROM", "WHAT", "STRATEGY", "WHY"];
    output::table(out, header, records.iter().map(row))
}

fn row(record: &Record) -> [String; 7] {
    [
        time(record),
        format!("{}/{}", record.namespace, record.pod),
        record.workload.clone(),
        record.node.clone(),
        what(record),
        record.strategy.clone(),
        record.reason.clone(),
    ]
}

fn time(record: &Record) -> String {
    record.time.format("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// Such as `surged to node-b`, or `given up (not_ready)`.
fn what(record: &Record) -> String {
    let mut what = String::from(match record.action {
        Action::Evicted => "evicted",
        Action::Surged => "surged",
        Action::Migrating => "migrating",
        Action::Unconfirmed => "unconfirmed",
        Action::GivenUp => "given up",
    });
    if let Some(node) = &record.to
        && record.action != Action::GivenUp
    {
        what += &format!(" to {node}");
    }
    if let Some(result) = &record.result
        && result != MoveResult::Arrived.label()
        && result != FollowUp::Helped.label()
    {
        what += &format!(" ({result})");
    }
    what
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_tells_how_each_move_ended_and_keeps_text_as_text() {
        let record = |action: &str, result: &str, reason: &str| {
            let record = json!({
                "time": "2026-01-15T22:00:00.250Z", "namespace": "shop", "pod": "web-1", "uid": "1",
                "workload": "Deployment/web", "node": "a", "strategy": "Spread", "profile": "main",
                "reason": reason, "action": action, "result": result, "to": "b",
            });
            serde_json::from_value::<Record>(record).unwrap()
        };
        let records = [
            record("surged", "arrived", "crowded"),
            record("evicted", "misplaced", "crowded"),
            record("givenUp", "not_ready", "\u{1b}[2J\nforged"),
        ];
        let mut out = Vec::new();
        write_table(&mut out, &records).unwrap();
        let text = String::from_utf8(out).unwrap();
        let start = "  2026-01-15T22:00:00Z  shop/web-1  Deployment/web  a     ";
        let rows: Vec<_> = text.lines().skip(1).collect();
        let expected = [
            "surged to b               Spread    crowded",
            "evicted to b (misplaced)  Spread    crowded",
            r"given up (not_ready)      Spread    \u{1b}[2J\nforged",
        ];
        assert_eq!(rows, expected.map(|rest| format!("{start}{rest}")));
    }
}
