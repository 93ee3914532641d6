//! The verdict, and the tables behind it.

use std::io;

use crate::{
    analysis::{Changes, NodeLayout, Placed, Plan, Simulation, whole_percent},
    cli::{
        html::{Figure, Tone},
        page::Page,
        plan::summary::{how, summary, why},
    },
    text::{count, first_few},
};

/// A longer list of nodes in one cell or sentence is cut short.
const MOST_NAMES: usize = 4;

pub(super) fn write(
    page: &mut Page<'_>,
    changes: &Changes,
    simulation: &Simulation,
    nodes: &[NodeLayout<'_>],
) -> io::Result<()> {
    write_headline(page, changes, simulation)?;

    let pending = simulation.pending.iter().map(|pending| {
        let mut pods = pending.pods.to_string();
        if pending.already_pending > 0 {
            pods += &format!(" ({} already)", pending.already_pending);
        }
        [pending.workload.name(), pods, pending.reason.clone()]
    });
    page.section("Pending", ["Workload", "Pods", "No node fits"], pending)?;
    write_down(page, simulation)?;
    let blocked = simulation.blocked.iter();
    let blocked =
        blocked.map(|blocked| [&blocked.pod, &blocked.node, &blocked.reason].map(String::clone));
    page.section("Blocking the drain", ["Pod", "Node", "Why"], blocked)?;
    let preempted = simulation.preempted.iter().map(|pod| [pod.clone()]);
    page.section("Preempted", ["Pod"], preempted)?;
    let gone = simulation.gone.iter().map(|pod| [pod.clone()]);
    page.section("Gone: no owner replaces them", ["Pod"], gone)?;

    // The two tables below are of the changes alone, so their figures can differ from these.
    let heading = if simulation.plan.is_some() {
        "Nodes: after the changes and the policy's plan"
    } else {
        "Nodes"
    };
    page.draw_nodes(heading, nodes);
    let by_workload = simulation.placed.chunk_by(|a, b| a.workload == b.workload);
    let rows: Vec<_> = by_workload.map(placed_row).collect();
    page.section("Placed", ["Workload", "Pods", "On"], rows.into_iter())?;
    write_nodes(page, simulation)?;
    if let Some(plan) = &simulation.plan {
        write_plan(page, plan)?;
    }
    Ok(())
}

fn write_headline(
    page: &mut Page<'_>,
    changes: &Changes,
    simulation: &Simulation,
) -> io::Result<()> {
    let mut verdict = format!("{}: {}.", premise(changes, simulation), outcome(simulation));
    if let Some(cost) = simulation.hourly_cost
        && cost.before != cost.after
    {
        let (before, after) = (cost.before.monthly(), cost.after.monthly());
        verdict += &format!(" The nodes then cost {after} a month, in place of {before}.");
    }
    let mut warnings = Vec::from_iter(&simulation.warnings);
    if let (Some(policy), Some(plan)) = (&simulation.policy, &simulation.plan) {
        verdict += &format!(" Then {policy}: {}", summary(plan));
        warnings.extend(plan.errors.iter().chain(&plan.warnings));
        page.fact("Policy", policy);
    }
    let tone = if !simulation.is_harmless() || simulation.has_planned_downtime() {
        Tone::Bad
    } else if warnings.is_empty() {
        Tone::Good
    } else {
        Tone::Plain
    };
    page.verdict(tone, verdict)?;
    add_figures(page, simulation);
    for warning in warnings {
        page.warning(warning)?;
    }
    Ok(())
}

fn add_figures(page: &mut Page<'_>, simulation: &Simulation) {
    // With no budgets read, for example, a green "0 blocking the drain" would mislead.
    let no_harm = if simulation.warnings.is_empty() {
        Tone::Good
    } else {
        Tone::Plain
    };
    let harm = |number: usize, label: &'static str, detail: &str| Figure {
        number: number.to_string(),
        label,
        detail: detail.into(),
        tone: if number > 0 { Tone::Bad } else { no_harm },
    };
    let pending = simulation.newly_pending();
    page.figure(harm(pending, "Newly Pending", "pods that fit on no node"));
    let down = simulation.down.len();
    page.figure(harm(down, "Down", "workloads that lose every Ready pod"));
    if !simulation.drained.is_empty() {
        let blocked = simulation.blocked.len();
        page.figure(harm(
            blocked,
            "Blocking the drain",
            "pods that a budget keeps",
        ));
    }
    page.figure(Figure {
        number: simulation.placed.len().to_string(),
        label: "Placed",
        detail: "pods that are new, or Pending until now".into(),
        tone: Tone::Plain,
    });
    if let Some(plan) = &simulation.plan {
        let outages = plan.evictions.iter().filter(|eviction| eviction.downtime);
        let detail = format!(
            "of {} that the policy takes",
            count(plan.evictions.len(), "pod")
        );
        page.figure(harm(outages.count(), "With downtime", &detail));
    }
}

fn premise(changes: &Changes, simulation: &Simulation) -> String {
    // As the user wrote them, since a selector says more than the names of its nodes.
    let nodes = |given: &[String], names: &[String]| {
        if given.iter().all(|text| names.contains(text)) {
            first_few(names)
        } else {
            format!("{} ({})", first_few(given), count(names.len(), "node"))
        }
    };
    let mut parts = Vec::new();
    if !simulation.lost.is_empty() {
        parts.push(format!("{} lost", nodes(&changes.lose, &simulation.lost)));
    }
    if !simulation.drained.is_empty() {
        parts.push(format!(
            "{} drained",
            nodes(&changes.drain, &simulation.drained)
        ));
    }
    if !simulation.added.is_empty() {
        parts.push(format!("{} added", count(simulation.added.len(), "node")));
    }
    for scaling in &changes.scale {
        let replicas = count(scaling.replicas, "replica");
        parts.push(format!(
            "{}/{} at {replicas}",
            scaling.namespace, scaling.name
        ));
    }
    format!("With {}", parts.join(", "))
}

fn outcome(simulation: &Simulation) -> String {
    let newly = simulation.newly_pending();
    let all: usize = simulation.pending.iter().map(|pending| pending.pods).sum();
    let mut parts = Vec::new();
    if all == newly {
        parts.push(format!("{} Pending", count(newly, "pod")));
    } else {
        parts.push(format!(
            "{} Pending ({} already)",
            count(all, "pod"),
            all - newly
        ));
    }
    parts.push(format!("{} down", count(simulation.down.len(), "workload")));
    if !simulation.blocked.is_empty() {
        let pods = count(simulation.blocked.len(), "pod");
        parts.push(format!("the drain blocked by {pods}"));
    }
    parts.push(format!("{} placed", count(simulation.placed.len(), "pod")));
    parts.join(", ")
}

fn write_down(page: &mut Page<'_>, simulation: &Simulation) -> io::Result<()> {
    let rows = simulation.down.iter().map(|workload| {
        let placed = &simulation.placed;
        let comes_back = placed.binary_search_by(|placed| placed.workload.cmp(workload));
        let until = if comes_back.is_ok() {
            "until a new pod is Ready"
        } else {
            "no new pod runs"
        };
        [workload.name(), until.into()]
    });
    page.section(
        "Down: every Ready pod is lost",
        ["Workload", "How long"],
        rows,
    )
}

/// The pods are of one workload, and sorted by node.
fn placed_row(pods: &[Placed]) -> [String; 3] {
    let mut nodes = Vec::new();
    for on_node in pods.chunk_by(|a, b| a.node == b.node) {
        match on_node {
            [only] => nodes.push(only.node.clone()),
            _ => nodes.push(format!("{} ({})", on_node[0].node, on_node.len())),
        }
    }
    if nodes.len() > MOST_NAMES {
        let more = nodes.len() - MOST_NAMES;
        nodes.truncate(MOST_NAMES);
        nodes.push(format!("and {more} more"));
    }
    [
        pods[0].workload.name(),
        pods.len().to_string(),
        nodes.join(", "),
    ]
}

fn write_nodes(page: &mut Page<'_>, simulation: &Simulation) -> io::Result<()> {
    let mut nodes: Vec<_> = simulation.nodes.iter().collect();
    nodes.retain(|node| node.before != Some(node.after));
    nodes.sort_by(|a, b| {
        let fullness = b.after.cpu.max(b.after.memory);
        fullness.total_cmp(&a.after.cpu.max(a.after.memory))
    });
    let change = |before: Option<f64>, after: f64| match before {
        Some(before) => format!("{}% -> {}%", whole_percent(before), whole_percent(after)),
        None => format!("{}%", whole_percent(after)),
    };
    let rows = nodes.iter().map(|node| {
        [
            node.name.clone(),
            change(node.before.map(|shares| shares.cpu), node.after.cpu),
            change(node.before.map(|shares| shares.memory), node.after.memory),
        ]
    });
    let heading = "Requests: the nodes that change, the fullest first";
    page.section(heading, ["Node", "CPU", "Memory"], rows)
}

fn write_plan(page: &mut Page<'_>, plan: &Plan) -> io::Result<()> {
    let evictions = plan.evictions.iter().map(|eviction| {
        let pick = &eviction.pick;
        let to = eviction.lands_on.as_deref().unwrap_or("-");
        [
            pick.name(),
            pick.node.to_string(),
            to.into(),
            how(eviction),
            pick.strategy.into(),
            why(eviction),
        ]
    });
    let heading = format!(
        "Then the policy moves or evicts {}",
        count(plan.evictions.len(), "pod")
    );
    page.section(
        heading,
        ["Pod", "From", "To", "How", "Strategy", "Why"],
        evictions,
    )?;

    let kept = plan.kept.iter().map(|keep| {
        [
            keep.pick.name(),
            keep.pick.strategy.into(),
            keep.kept.0.to_string(),
        ]
    });
    let heading = format!("The policy keeps {}", count(plan.kept.len(), "pod"));
    page.section(heading, ["Pod", "Strategy", "Why"], kept)?;

    let idle = plan.picked_nothing.iter();
    let idle = idle.map(|idle| [idle.strategy.into(), idle.reason.to_string()]);
    page.section("These strategies pick no pod", ["Strategy", "Why"], idle)
}
