//! The top of the page, and the order of its sections.

use std::io::{self, Write};

use super::{pods, savings, workloads};
use crate::{
    analysis::{Ending, Inputs, Layout, Plan},
    cli::{
        html::{Document, Figure, NodeMap, Tone},
        plan::summary::{
            DRY_RUN_TITLE, HINTS_TITLE, NOT_SURGED_TITLE, count_moves, going_title, idle_title,
            saving, summary,
        },
    },
    cluster::{Kind, Millis, Snapshot},
    text::count,
};

/// What a plan was made from. Playing uses up the inputs, so this is taken first.
pub(crate) struct Origin {
    pub snapshot: Snapshot,
    cluster: String,
    policy: String,
    strategies: Vec<&'static str>,
    prediction: bool,
    now: Millis,
}

impl Origin {
    pub fn new(inputs: &Inputs, cluster: String, policy: String) -> Self {
        let mut strategies = Vec::new();
        for strategy in &inputs.policy.compiled.strategies {
            if !strategies.contains(&strategy.name) {
                strategies.push(strategy.name);
            }
        }
        Self {
            snapshot: Snapshot::new(&inputs.store),
            cluster,
            policy,
            strategies,
            prediction: inputs.prediction,
            now: inputs.now,
        }
    }
}

/// With a namespace, `plan` is already narrowed to it. `layout` is of the whole plan.
pub(crate) fn write(
    out: &mut dyn Write,
    origin: &Origin,
    plan: &Plan,
    layout: &Layout<'_>,
    namespace: Option<&str>,
) -> io::Result<()> {
    let mut page = Document::new("plan");
    page.set_verdict(Tone::Plain, verdict(plan));
    add_facts(&mut page, origin, layout, namespace);
    if plan.ending.is_some() {
        let by_cycle = plan.cycles.iter().map(usize::to_string);
        page.add_fact("Pods by cycle", Vec::from_iter(by_cycle).join(", "));
    }
    add_figures(&mut page, plan, layout);
    for problem in plan.errors.iter().chain(&plan.warnings) {
        page.add_problem(problem);
    }
    // The warning on standard error does not travel with the page.
    if !origin.snapshot.knows(Kind::PodDisruptionBudget) {
        page.add_problem(
            "No PodDisruptionBudgets were read, so this plan may evict pods that one protects.",
        );
    }

    // The saving, then the risk, then the detail.
    page.add_section("savings", "Nodes to free", savings::section(plan));
    let not_surged = pods::groups(&plan.not_surged());
    page.add_section("not-surged", NOT_SURGED_TITLE, not_surged);
    let workloads = workloads::section(layout, namespace);
    page.add_section("workloads", "Workloads", workloads);
    let rows = pods::rows_by_pod(&plan.evictions);
    let map = NodeMap::new(&layout.nodes, rows, namespace);
    page.add_section("nodes", "Nodes", map.section());

    let going = count(plan.evictions.len(), "pod");
    let going = format!("{} {going}", going_title(&plan.evictions));
    let evictions = pods::evictions(plan, &plan.evictions, "eviction");
    page.add_section("evictions", going, evictions);
    let on_trial = pods::evictions(plan, &plan.on_trial, "trial");
    page.add_section("trial", DRY_RUN_TITLE, on_trial);
    let kept = format!("Keep {}", count(plan.kept.len(), "pod"));
    page.add_section("kept", kept, pods::kept(plan));
    page.add_section("hints", HINTS_TITLE, pods::groups(&plan.hints()));
    page.add_section("idle", idle_title(plan), pods::idle(plan));
    page.write(out)
}

/// For a reader who knows neither cycles nor strategies.
fn verdict(plan: &Plan) -> String {
    if plan.skipped.is_some() {
        return summary(plan);
    }
    let going = plan.evictions.len();
    let outages = plan.evictions.iter().filter(|pod| pod.downtime).count();
    let pods = count(going, "pod");
    let verb = going_title(&plan.evictions).to_lowercase();
    let risk = match outages {
        _ if going == 0 => "No pod would move.".into(),
        0 => format!("It would {verb} {pods}, and every workload keeps a Ready pod."),
        _ => format!("It would {verb} {pods}, {outages} with downtime."),
    };
    let looping = (plan.ending == Some(Ending::Loops))
        .then(|| "The policy loops: pods come back to where they were.".into());
    let sentences = saving(plan).into_iter().chain([risk]).chain(looping);
    Vec::from_iter(sentences).join(" ")
}

fn add_facts(page: &mut Document, origin: &Origin, layout: &Layout<'_>, namespace: Option<&str>) {
    let pods = count(layout.pods(), "pod");
    let nodes = count(layout.nodes.len(), "node");
    page.add_fact("Cluster", format!("{} ({nodes}, {pods})", origin.cluster));
    if let Some(namespace) = namespace {
        page.add_fact("Namespace", namespace);
    }
    page.add_time(origin.now);
    page.add_fact("Policy", &origin.policy);
    if !origin.prediction {
        page.add_fact("Prediction", "off");
    }
    if !origin.strategies.is_empty() {
        page.add_fact("Strategies", origin.strategies.join(", "));
    }
}

fn add_figures(page: &mut Document, plan: &Plan, layout: &Layout<'_>) {
    let freed = plan.freed;
    let tone = if freed.nodes > 0 {
        Tone::Good
    } else {
        Tone::Plain
    };
    if let Some(cost) = freed.hourly_cost.filter(|_| !plan.fills_a_node) {
        page.add_figure(Figure {
            number: cost.monthly().to_string(),
            label: "Saved a month",
            detail: "of 730 hours, once the freed nodes are removed".into(),
            tone,
        });
    }
    page.add_figure(Figure {
        number: freed.nodes.to_string(),
        label: "Nodes freed",
        detail: "only DaemonSet and static pods remain".into(),
        tone,
    });
    let going = plan.evictions.len();
    let hows = plan.evictions.iter().filter_map(|pod| pod.how.as_ref());
    let surged = hows.filter(|how| how.is_surge()).count();
    page.add_figure(Figure {
        number: going.to_string(),
        label: if plan.has_moves && count_moves(&plan.evictions) == going {
            "Moves"
        } else {
            "Evictions"
        },
        detail: if surged > 0 {
            format!("{surged} with the replacement started first")
        } else {
            format!("of {} in all", count(layout.pods(), "pod"))
        },
        tone: Tone::Plain,
    });

    let outages = plan.evictions.iter().filter(|pod| pod.downtime).count();
    page.add_figure(Figure {
        number: outages.to_string(),
        label: "With downtime",
        detail: "a workload loses its last Ready pod".into(),
        tone: if outages > 0 { Tone::Bad } else { Tone::Good },
    });

    page.add_figure(Figure {
        number: plan.kept.len().to_string(),
        label: "Pods kept",
        detail: "picked by a strategy, and held back".into(),
        tone: Tone::Plain,
    });
}
