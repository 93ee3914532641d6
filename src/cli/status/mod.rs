//! `reseat status`: what an install is doing, from its state ConfigMap and the marks on the cluster.

mod data;

use std::{io, time::Duration};

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::Args;

use self::data::{CycleStatus, MarkStatus, Status};
use super::{
    block_on,
    history::Format,
    install::{self, Install},
    output,
    page::Page,
};
use crate::{
    api::Cache,
    cli::progress::while_listing,
    cluster::{Kind, Millis},
    cycle::Needs,
    platform,
    text::{count, duration, inert},
};

/// Show whether reseat is paused, its last cycle, and the moves in flight
#[derive(Args)]
pub(super) struct Flags {
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    #[command(flatten)]
    install: Install,
}

pub(super) fn run(flags: &Flags) -> Result<()> {
    let status = block_on(async || {
        let client = flags.install.connection.connect().await?;
        let (stored, state) = install::load(client.clone(), &flags.install.state_configmap).await?;
        if let Some(problem) = &stored.problem {
            output::complain(
                "warning",
                format_args!("cannot use the state in {}: {problem}", stored.name()),
            );
        }
        let needs = Needs {
            required: [Kind::Node, Kind::Pod].into(),
            ..Needs::default()
        };
        let cache = Cache::start(&client, needs, false, drop);
        while_listing(cache.synced(false)).await?;
        Ok(Status::new(
            state,
            stored.pause,
            &cache.store(),
            platform::now(),
        ))
    })?;
    output::print(|out| match flags.output {
        Format::Json => output::json(out, &status),
        Format::Table => Ok(write(out, &status, platform::now())?),
    })
}

fn write(out: &mut dyn io::Write, status: &Status, now: Millis) -> io::Result<()> {
    let when = |time: DateTime<Utc>| relative(time, now);
    match &status.paused {
        None => writeln!(out, "Paused:      no")?,
        Some(pause) => {
            let since = pause
                .since
                .map(|since| format!(", set {}", when(since)))
                .unwrap_or_default();
            let end = pause.until.map_or("until `reseat resume`".into(), |until| {
                format!("ending {}", when(until))
            });
            let reason = if pause.reason.is_empty() {
                "no reason given"
            } else {
                &pause.reason
            };
            writeln!(out, "Paused:      yes{since}, {end}: {}", inert(reason))?;
        }
    }
    match &status.last_cycle {
        None => writeln!(out, "Last cycle:  none has run yet")?,
        Some(cycle) => {
            writeln!(
                out,
                "Last cycle:  {}, {}",
                when(cycle.started),
                inert(describe(cycle))
            )?;
            if let Some(due) = cycle.next_due {
                writeln!(out, "Next cycle:  due {}", when(due))?;
            }
        }
    }
    writeln!(out, "In flight:   {}", count(status.moves.len(), "surge"))?;

    let mut page = Page::Terminal(out);
    if status.is_overdue {
        page.warning(
            "no cycle has run for too long; see whether reseat's pod runs, and read its log",
        )?;
    }
    let moves = status.moves.iter().map(|moving| {
        let pod = format!("{}/{}", moving.namespace, moving.pod);
        [
            pod,
            moving.node.clone(),
            moving.strategy.clone(),
            moving.manager.clone(),
            when(moving.expires),
        ]
    });
    page.section(
        "Moves in flight",
        ["Pod", "From", "Strategy", "By", "Expires"],
        moves,
    )?;

    let header = ["Object", "Mark", "By", "Expires"];
    let row = |mark: &MarkStatus| {
        let manager = mark.manager.clone().unwrap_or_default();
        [
            mark.object.clone(),
            mark.meaning.clone(),
            manager,
            mark.expires.map(when).unwrap_or_default(),
        ]
    };
    page.section("Marked nodes", header, status.marked_nodes.iter().map(row))?;
    let backed_off = status
        .backed_off
        .iter()
        .map(|entry| [entry.workload.clone(), when(entry.until)]);
    page.section("Backed off", ["Workload", "Ends"], backed_off)?;
    page.section(
        "Expired marks, which `reseat cleanup` removes",
        header,
        status.expired_marks.iter().map(row),
    )
}

/// Such as `success: 0 evicted, 3 queued, 1 kept; took 12ms, drift 1ms`.
fn describe(cycle: &CycleStatus) -> String {
    let summary = &cycle.summary;
    let kind = if cycle.is_extra { "extra, " } else { "" };
    let kept = summary
        .kept
        .values()
        .fold(0, |sum: u64, pods| sum.saturating_add(*pods));
    let mut text = format!(
        "{kind}{}: {} evicted, {} queued, {kept} kept",
        cycle.result, summary.evicted, summary.queued
    );
    if let Some(took) = cycle.duration_millis {
        text += &format!("; took {}", duration::show(length(took)));
    }
    if let Some(drift) = cycle.drift_millis {
        text += &format!(", drift {}", duration::show(length(drift)));
    }
    text
}

/// Such as `3m ago` or `in 2h`.
fn relative(time: DateTime<Utc>, now: Millis) -> String {
    let ahead = time.timestamp_millis() - now;
    let rough = duration::rough(length(ahead));
    if ahead > 0 {
        format!("in {rough}")
    } else {
        format!("{rough} ago")
    }
}

fn length(millis: Millis) -> Duration {
    Duration::from_millis(millis.unsigned_abs())
}
