//! An explanation for the terminal.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io::{self, Write},
};

use crate::{
    analysis::{Explanation, How, Placement, Shares, Turn, TurnPick, Verdict},
    cli::output::{FAINT, HEADING, heading, paint},
    text::{count, first_few, inert},
};

pub(super) fn write(out: &mut dyn Write, explanation: &Explanation) -> io::Result<()> {
    write_subject(out, explanation)?;
    if let Some(why) = &explanation.skipped {
        writeln!(out, "  The cycle would be skipped: {why}")?;
    }
    let is_about_pod = explanation.pod.is_some();
    let mut pod_is_gone = false;
    let example = explanation
        .workload
        .as_ref()
        .map(|workload| &*workload.example);
    for turn in &explanation.strategies {
        let profile = paint(FAINT, format_args!("(profile {:?})", turn.profile));
        writeln!(out, "\n{} {profile}", paint(HEADING, turn.strategy))?;
        if pod_is_gone {
            writeln!(out, "  An earlier strategy would evict it.")?;
            continue;
        }
        for line in turn_lines(turn, explanation, example) {
            writeln!(out, "  {}", inert(line))?;
        }
        pod_is_gone = is_about_pod && turn.evicts();
    }
    if let Some(placement) = &explanation.placement {
        write_placement(out, placement, example.unwrap_or("it"))?;
    }
    Ok(())
}

fn write_subject(out: &mut dyn Write, explanation: &Explanation) -> io::Result<()> {
    if let Some(workload) = &explanation.workload {
        let title = format!("{} {}/{}", workload.kind, workload.namespace, workload.name);
        heading(out, title)?;
        let pods = count(workload.pods.len(), "pod");
        return writeln!(out, "  {pods}: {}", first_few(&workload.pods));
    }
    match (&explanation.pod, &explanation.node) {
        (Some(pod), Some(node)) => heading(out, format_args!("Pod {pod} on {node}")),
        (Some(pod), None) if explanation.is_pending => {
            heading(out, format_args!("Pod {pod}, Pending"))
        }
        (Some(pod), None) => heading(out, format_args!("Pod {pod}, on no known node")),
        (None, node) => {
            let node = node.as_deref().unwrap_or_default();
            heading(out, format_args!("Node {node}"))?;
            if let Some(outage) = &explanation.outage {
                writeln!(
                    out,
                    "  Not ready: {outage}, so no strategy works on it and no pod moves to it"
                )?;
            }
            if let Some(Shares { cpu, memory, pods }) = explanation.requests {
                let shares = format!("cpu {cpu}%, memory {memory}%, pods {pods}%");
                writeln!(out, "  Requested: {shares}")?;
            }
            Ok(())
        }
    }
}

/// `example` names the pod that stands for a workload.
fn turn_lines(turn: &Turn, explanation: &Explanation, example: Option<&str>) -> Vec<String> {
    let is_about_pod = explanation.pod.is_some();
    let mut lines = Vec::new();
    for finding in &turn.findings {
        match example {
            Some(pod) => lines.push(format!("The node of {pod}: {finding}")),
            None => lines.push(format!("Node: {finding}")),
        }
    }
    if let Some(error) = &turn.error {
        lines.push(format!("Fails: {error}"));
    }
    for pick in &turn.picks {
        let pod = if is_about_pod { "it" } else { &pick.pod };
        lines.push(format!("Picks {pod}: {}", pick.reason));
        lines.push(format!("  {}", outcome(pick)));
        if let Some(how) = &pick.how {
            if !how.steered_past.is_empty() {
                let nodes = first_few(&how.steered_past);
                lines.push(format!("  The replacement is steered past {nodes}"));
            }
            if let Some(why) = how.no_surge {
                lines.push(format!("  It is evicted first: {why}"));
            }
        }
        if pick.downtime {
            lines.push("  That means downtime: its workload has no other Ready pod".into());
        }
        if let Some(hint) = &pick.hint {
            lines.push(format!("  Hint: {}", hint.message));
        }
    }
    if turn.picks.is_empty() {
        if example.is_some() {
            lines.push("Picks none of its pods.".into());
        }
        for why in &turn.passed_over {
            lines.push(format!("Does not pick {}: {why}", example.unwrap_or("it")));
        }
        if !is_about_pod && example.is_none() {
            lines.push("Picks no pod here.".into());
        } else if is_about_pod && turn.passed_over.is_empty() {
            lines.push("Does not pick it.".into());
        }
        // Every strategy would say that a Pending pod is on none of its nodes.
        if let Some(Verdict(kept)) = turn.protection
            && !explanation.is_pending
        {
            lines.push(format!(
                "{} would stay anyway: {kept}",
                example.unwrap_or("It")
            ));
        }
    }
    // A strategy that makes two passes over the pods can say the same thing twice.
    lines.dedup();
    lines
}

fn outcome(pick: &TurnPick) -> String {
    let is_surged = pick.how.as_ref().is_some_and(How::is_surge);
    let verb = if is_surged { "surged" } else { "evicted" };
    if let Some(Verdict(kept)) = pick.kept {
        format!("Kept: {kept}")
    } else if pick.on_trial {
        format!("Would be {verb}, but the profile has dryRun")
    } else if let Some(node) = &pick.lands_on {
        format!("Would be {verb}; its replacement is expected on {node}")
    } else {
        format!("Would be {verb}")
    }
}

fn write_placement(out: &mut dyn Write, placement: &Placement, pod: &str) -> io::Result<()> {
    let mut feasible = Vec::new();
    let mut by_refusal = BTreeMap::<_, Vec<_>>::new();
    for node in &placement.nodes {
        if let Some(score) = node.score {
            feasible.push((score, &node.name));
        }
        if let Some(why) = &node.refusal {
            by_refusal.entry(why).or_default().push(node.name.clone());
        }
    }
    feasible.sort_by_key(|(score, _)| Reverse(*score));
    let ranked: Vec<_> = feasible
        .iter()
        .map(|(score, name)| format!("{name} (score {score})"))
        .collect();

    writeln!(out)?;
    heading(
        out,
        format_args!("Where the scheduler could put a pod like {pod}"),
    )?;
    write!(out, "  Fits on {}", count(ranked.len(), "node"))?;
    if !ranked.is_empty() {
        write!(out, ": {}", first_few(&ranked))?;
    }
    writeln!(out)?;
    for (why, names) in &by_refusal {
        writeln!(out, "  Refused by {}: {}", first_few(names), inert(why))?;
    }
    Ok(())
}
