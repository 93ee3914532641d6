//! A drain's plan for the terminal.

use std::io::{self, Write};

use crate::{
    analysis::{DrainMove, DrainPlan, DrainedPod, Verdict},
    cli::output::{heading, table},
    text::{count, first_few, inert},
};

pub(super) fn write(out: &mut dyn Write, plan: &DrainPlan) -> io::Result<()> {
    let (surged, evicted): (Vec<&DrainMove>, Vec<&DrainMove>) = plan
        .moves
        .iter()
        .partition(|planned| planned.how.is_surge());
    if !surged.is_empty() {
        let pods = count(surged.len(), "pod");
        heading(
            out,
            format_args!("Surge {pods}, each evicted once its replacement is Ready"),
        )?;
        table(
            out,
            ["POD", "FROM", "TO"],
            surged.iter().map(|planned| route(planned)),
        )?;
        writeln!(out)?;
    }
    if !evicted.is_empty() {
        let pods = count(evicted.len(), "pod");
        heading(
            out,
            format_args!("Evict {pods}, before any replacement is Ready"),
        )?;
        let rows = evicted.iter().map(|planned| {
            let [pod, from, to] = route(planned);
            [pod, from, to, why_not_surged(planned)]
        });
        table(out, ["POD", "FROM", "TO", "WHY"], rows)?;
        writeln!(out)?;
    }
    write_pods(out, "Remove", "finished", &plan.finished)?;
    write_pods(
        out,
        "Wait for",
        "terminating, finishing or being moved",
        &plan.awaited,
    )?;
    write_pods(out, "Leave", "DaemonSet or static", &plan.staying)?;
    write_pods(out, "Ignore", "left out by a flag", &plan.ignored)?;
    write_doubts(out, plan)?;
    write_waits(out, plan)?;
    write_blockers(out, plan)?;

    let mut summary = format!(
        "Draining {}: {} to move, {} of them evicted first; {}.",
        first_few(&plan.nodes),
        count(plan.moves.len(), "pod"),
        evicted.len(),
        count(plan.blockers.len(), "blocker"),
    );
    if !plan.waits.is_empty() {
        summary += &format!(" {} must wait first.", count(plan.waits.len(), "pod"));
    }
    if !plan.ignored.is_empty() {
        summary += &format!(" {} will stay.", count(plan.ignored.len(), "ignored pod"));
    }
    heading(out, summary)
}

/// How one pod moves, in a few words.
pub(super) fn describe(planned: &DrainMove) -> String {
    if planned.how.is_surge() {
        return "it is surged".into();
    }
    format!("it is evicted first; {}", why_not_surged(planned))
}

fn route(planned: &DrainMove) -> [String; 3] {
    let to = planned.lands_on.as_deref().unwrap_or("-");
    [planned.pod.name(), planned.pod.node.clone(), to.into()]
}

fn why_not_surged(planned: &DrainMove) -> String {
    if planned.lands_on.is_none() && planned.despite.is_none() {
        return "nothing will replace it".into();
    }
    let why = planned
        .how
        .no_surge
        .unwrap_or("it is not Ready, so a surge would gain nothing");
    let mark = if planned.downtime { " [downtime]" } else { "" };
    format!("{why}{mark}")
}

fn write_pods(out: &mut dyn Write, verb: &str, kind: &str, pods: &[DrainedPod]) -> io::Result<()> {
    if pods.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = pods.iter().map(DrainedPod::name).collect();
    heading(
        out,
        format_args!("{verb} {} ({kind})", count(pods.len(), "pod")),
    )?;
    writeln!(out, "  {}\n", first_few(&names))
}

fn write_doubts(out: &mut dyn Write, plan: &DrainPlan) -> io::Result<()> {
    let mut rows = Vec::new();
    for planned in &plan.moves {
        if let Some(Verdict(kept)) = planned.despite {
            rows.push([planned.pod.name(), kept.sentence().into()]);
        }
    }
    if rows.is_empty() {
        return Ok(());
    }
    heading(
        out,
        "These go, though the replacement may not get another node",
    )?;
    table(out, ["POD", "WHY"], rows.into_iter())?;
    writeln!(out)
}

fn write_waits(out: &mut dyn Write, plan: &DrainPlan) -> io::Result<()> {
    if plan.waits.is_empty() {
        return Ok(());
    }
    heading(out, "These must wait their turn")?;
    for wait in &plan.waits {
        let line = format!("{} on {}: {}", wait.pod.name(), wait.pod.node, wait.message);
        writeln!(out, "  {}\n    Until: {}", inert(line), inert(&wait.until))?;
    }
    writeln!(out)
}

fn write_blockers(out: &mut dyn Write, plan: &DrainPlan) -> io::Result<()> {
    if plan.blockers.is_empty() {
        return Ok(());
    }
    heading(out, "Blocked by")?;
    for blocker in &plan.blockers {
        let pod = &blocker.pod;
        let line = format!("{} on {}: {}", pod.name(), pod.node, blocker.message);
        writeln!(out, "  {}\n    Cure: {}", inert(line), blocker.cure)?;
    }
    writeln!(out)
}
