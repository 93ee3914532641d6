//! A plan for the terminal.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use super::{
    consolidation,
    summary::{
        DRY_RUN_TITLE, HINTS_TITLE, NOT_SURGED_TITLE, count_moves, going_title, how, idle_title,
        summary, why,
    },
};
use crate::{
    analysis::{Eviction, NodeChange, Pick, Plan, whole_percent},
    cli::output::{FAINT, heading, paint, table},
    text::{count, inert},
};

const PODS_PER_REASON: usize = 5;
const MOST_NODES: usize = 30;

pub(super) fn write(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    let has_cycles = plan.ending.is_some();
    write_evictions(
        out,
        going_title(&plan.evictions),
        &plan.evictions,
        has_cycles,
    )?;
    write_evictions(out, DRY_RUN_TITLE, &plan.on_trial, has_cycles)?;
    write_groups(out, NOT_SURGED_TITLE, &plan.not_surged())?;
    write_kept(out, plan)?;
    write_groups(out, HINTS_TITLE, &plan.hints())?;
    write_idle(out, plan)?;
    for entry in &plan.consolidation {
        consolidation::write(out, entry)?;
    }
    if plan.nodes.iter().any(|node| node.before != node.after) {
        write_nodes(out, &plan.nodes)?;
        writeln!(out)?;
    }
    heading(out, summary(plan))
}

/// One table for each cycle.
fn write_evictions(
    out: &mut dyn Write,
    title: &str,
    evictions: &[Eviction],
    has_cycles: bool,
) -> io::Result<()> {
    for of_cycle in evictions.chunk_by(|a, b| a.cycle == b.cycle) {
        let mut title = format!("{title} {}", count(of_cycle.len(), "pod"));
        if has_cycles {
            title += &format!(" in cycle {}", of_cycle[0].cycle);
        }
        heading(out, title)?;
        if count_moves(evictions) == 0 {
            let header = ["POD", "FROM", "TO", "STRATEGY", "WHY"];
            table(out, header, of_cycle.iter().map(eviction_row))?;
        } else {
            let header = ["POD", "FROM", "TO", "HOW", "STRATEGY", "WHY"];
            table(out, header, of_cycle.iter().map(move_row))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn eviction_row(eviction: &Eviction) -> [String; 5] {
    let pick = &eviction.pick;
    [
        pick.name(),
        pick.node.to_string(),
        eviction.lands_on.as_deref().unwrap_or("-").into(),
        pick.strategy.into(),
        why(eviction),
    ]
}

fn move_row(eviction: &Eviction) -> [String; 6] {
    let [pod, from, to, strategy, why] = eviction_row(eviction);
    [pod, from, to, how(eviction), strategy, why]
}

fn write_kept(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    if plan.kept.is_empty() {
        return Ok(());
    }
    heading(out, format_args!("Keep {}", count(plan.kept.len(), "pod")))?;
    for (kept, picks) in plan.kept_by_reason() {
        write_group(out, &kept.to_string(), &picks)?;
    }
    writeln!(out)
}

fn write_groups(
    out: &mut dyn Write,
    title: &str,
    groups: &BTreeMap<&str, Vec<&Pick>>,
) -> io::Result<()> {
    if groups.is_empty() {
        return Ok(());
    }
    heading(out, title)?;
    for (sentence, picks) in groups {
        write_group(out, sentence, picks)?;
    }
    writeln!(out)
}

/// A sentence, and the first few pods of which it is true.
fn write_group(out: &mut dyn Write, sentence: &str, picks: &[&Pick]) -> io::Result<()> {
    writeln!(out, "  {sentence}")?;
    for pick in picks.iter().take(PODS_PER_REASON) {
        let place = inert(format_args!("{} on {}", pick.name(), pick.node));
        let strategy = paint(FAINT, format_args!("({})", pick.strategy));
        writeln!(out, "    {place} {strategy}")?;
    }
    write_hidden(out, "    ", picks.len().saturating_sub(PODS_PER_REASON))
}

fn write_idle(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    if plan.picked_nothing.is_empty() {
        return Ok(());
    }
    heading(out, idle_title(plan))?;
    let rows = plan.picked_nothing.iter().map(|idle| {
        [
            idle.strategy.into(),
            idle.profile.clone(),
            idle.reason.clone(),
        ]
    });
    table(out, ["STRATEGY", "PROFILE", "WHY"], rows)?;
    writeln!(out)
}

/// Of many nodes, those that change most.
fn write_nodes(out: &mut dyn Write, all: &[NodeChange]) -> io::Result<()> {
    let change = |node: &NodeChange| {
        (node.after.cpu - node.before.cpu).abs() + (node.after.memory - node.before.memory).abs()
    };
    let mut shown: Vec<_> = all.iter().collect();
    shown.sort_by(|a, b| change(b).total_cmp(&change(a)));
    shown.truncate(MOST_NODES);
    shown.sort_by_key(|node| &node.name);

    heading(out, "Requests by node")?;
    let header = [
        "NODE",
        "CPU BEFORE",
        "CPU AFTER",
        "MEMORY BEFORE",
        "MEMORY AFTER",
    ];
    table(out, header, shown.iter().copied().map(node_row))?;
    write_hidden(out, "  ", all.len() - shown.len())
}

fn node_row(node: &NodeChange) -> [String; 5] {
    [
        node.name.clone(),
        bar(node.before.cpu),
        bar(node.after.cpu),
        bar(node.before.memory),
        bar(node.after.memory),
    ]
}

fn bar(percent: f64) -> String {
    let tenths = (percent / 10.0).round().clamp(0.0, 10.0) as usize;
    let full = "█".repeat(tenths);
    let empty = "░".repeat(10 - tenths);
    format!("{full}{empty} {:3}%", whole_percent(percent))
}

fn write_hidden(out: &mut dyn Write, indent: &str, hidden: usize) -> io::Result<()> {
    if hidden > 0 {
        let note = paint(FAINT, format_args!("and {hidden} more; -o json lists all"));
        writeln!(out, "{indent}{note}")?;
    }
    Ok(())
}
