//! The part of a plan that says what ConsolidateNodes frees, and what pins the other nodes.

use std::io::{self, Write};

use crate::{
    analysis::ProfileConsolidation,
    cli::output::{FAINT, heading, paint, table},
    cycle::Capacity,
    text::{count, inert},
};

const NODES_PER_REASON: usize = 5;

pub(super) fn write(out: &mut dyn Write, entry: &ProfileConsolidation) -> io::Result<()> {
    let report = &entry.report;
    heading(out, title(entry))?;
    let header = ["CAPACITY", "NODES", "CPU", "MEMORY", "GPUS", "COST A MONTH"];
    table(out, header, rows(entry).into_iter())?;
    writeln!(out)?;

    if report.pinned.is_empty() {
        return Ok(());
    }
    heading(
        out,
        format_args!("Keep {}", count(report.pinned.len(), "node")),
    )?;
    for nodes in report.pins_by_reason() {
        for pinned in nodes.iter().take(NODES_PER_REASON) {
            let line = inert(format_args!("{}: {}", pinned.node, pinned.message));
            writeln!(out, "  {line}")?;
        }
        if let Some(next) = nodes.get(NODES_PER_REASON) {
            let hidden = nodes.len() - NODES_PER_REASON;
            let note = format!("and {hidden} more for {}; -o json lists all", next.reason);
            writeln!(out, "  {}", paint(FAINT, note))?;
        }
    }
    writeln!(out)
}

pub(super) fn title(entry: &ProfileConsolidation) -> String {
    let in_use = count(entry.report.in_use.nodes, "node");
    let mut title = format!("Free {} of {in_use} in use", entry.report.freed.nodes);
    if !entry.profile.is_empty() {
        title += &format!(" (profile {})", entry.profile);
    }
    title
}

pub(super) fn rows(entry: &ProfileConsolidation) -> [[String; 6]; 4] {
    let report = &entry.report;
    [
        row("In use", report.in_use),
        row("Freed in this cycle", report.freed),
        row("Freed once settled", report.freeable),
        row("Any plan must keep", report.lower_bound),
    ]
}

fn row(title: &str, capacity: Capacity) -> [String; 6] {
    const GIB: f64 = (1_u64 << 30) as f64;
    [
        title.into(),
        capacity.nodes.to_string(),
        format!("{:.1}", capacity.millicores as f64 / 1000.0),
        format!("{:.1} GiB", capacity.memory_bytes as f64 / GIB),
        capacity.gpus.to_string(),
        capacity
            .hourly_cost
            .map_or("-".into(), |cost| cost.monthly().to_string()),
    ]
}
