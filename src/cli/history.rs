//! `reseat history`: the latest evictions and moves, from the state ConfigMap.

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueEnum};
use serde_json::json;

use super::{
    block_on,
    flags::{Connection, qualified_name},
    output,
    target::Target,
};
use crate::{
    api::{Action, History, Record, State, StateStore},
    moves::MoveResult,
};

const EXAMPLES: &str = "\
Examples:
  reseat history -n shop
  reseat history -n shop deploy/web
  reseat history --state-configmap ops/reseat-state -o json";

/// Show the latest evictions and moves, and why they were made
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Flags {
    /// Show only this pod or workload: POD, NAMESPACE/POD, KIND/NAME or NAMESPACE/KIND/NAME
    subject: Option<String>,
    /// Show only this namespace [default: all]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// The one that reseat runs with
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = qualified_name, default_value = "kube-system/reseat-state")]
    state_configmap: (String, String),
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

pub(super) fn run(flags: &Flags) -> Result<()> {
    let namespace = flags.namespace.as_deref();
    let targets = match &flags.subject {
        Some(subject) => Some(Target::readings(subject, namespace)?),
        None => None,
    };
    let history = read(&flags.connection, &flags.state_configmap)?;
    let mut records = history.records().to_vec();
    if let Some(targets) = targets {
        records.retain(|record| targets.iter().any(|target| target.matches(record)));
    } else if let Some(namespace) = namespace {
        records.retain(|record| record.namespace == namespace);
    }
    output::print(|out| match flags.output {
        Format::Json => output::json(out, &json!({"records": records})),
        Format::Table if records.is_empty() => Ok(writeln!(out, "{}", nothing_in(&history))?),
        Format::Table => Ok(write_table(out, &records)?),
    })
}

pub(super) fn read(connection: &Connection, configmap: &(String, String)) -> Result<History> {
    block_on(async || {
        let mut store = StateStore::new(connection.connect().await?, configmap.clone());
        let name = store.name();
        let loaded = store.load(&mut State::default()).await;
        let version = loaded.with_context(|| format!("reading the ConfigMap {name}"))?;
        version.with_context(|| {
            format!(
                "there is no ConfigMap {name}; give the --state-configmap that reseat runs with"
            )
        })?;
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
