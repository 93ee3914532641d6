//! How much capacity does consolidation free, and for how many moves? It runs on published
//! clusters, with the real scheduler and controllers.
//!
//! `cargo bench --profile dist --bench cost -- DATA services`, where DATA is the folder that docs/performance.md
//! describes.

#[path = "../../tests/lab/mod.rs"]
mod lab;
#[path = "../scale/table.rs"]
mod table;

mod baseline;
mod site;
mod traces;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use clap::{CommandFactory, Parser, Subcommand};
use lab::{
    policy::{Policy, PolicyFile},
    program::{Program, UNTHROTTLED, under_test},
};
use serde_json::{Value, json};
use site::Site;
use traces::Trace;

use crate::{
    lab::{objects::HOST, process::Scratch, program::path_flag},
    traces::Node,
};

const MOST_CYCLES: usize = 4;
const CYCLE_LIMIT: Duration = Duration::from_secs(1800);

/// Measures consolidation on real clusters. KUBEBUILDER_ASSETS names the Kubernetes programs.
#[derive(Parser)]
#[command(name = "cost", bin_name = "cargo bench --profile dist --bench cost --")]
struct Cli {
    /// The folder with the published data
    data: Option<PathBuf>,
    #[command(subcommand)]
    cluster: Option<Cluster>,
    /// Upstream's binary, to run its HighNodeUtilization on the same cluster
    #[arg(long, global = true, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// Seeds the draw of the pods
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,
    /// Cargo passes this to every benchmark.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Cluster {
    /// The microservice cluster as it stood, after each service has scaled down
    Services {
        /// How many of its 96 machines to take
        #[arg(long, default_value_t = 96)]
        machines: usize,
        /// The share of each service's replicas that is left
        #[arg(long, default_value_t = 0.5)]
        share: f64,
    },
    /// Nodes of eight GPUs, with jobs of one or two spread over them
    Gpus {
        /// How many nodes
        #[arg(long, default_value_t = 40)]
        nodes: usize,
        /// The share of the GPUs that is requested
        #[arg(long, default_value_t = 0.5)]
        load: f64,
    },
}

/// What a contender did.
struct Effort {
    moves: usize,
    /// A dry run on the first cluster, from the program's start to its exit.
    planning: Option<Duration>,
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    let (Some(data), Some(cluster)) = (&cli.data, &cli.cluster) else {
        println!("{}", Cli::command().render_help());
        return Ok(());
    };
    let trace = match *cluster {
        Cluster::Services { machines, share } => traces::services(data, machines, share, cli.seed)?,
        Cluster::Gpus { nodes, load } => traces::gpus(data, nodes, load, cli.seed)?,
    };

    let consolidate = Policy::new()
        .balance("ConsolidateNodes", json!({"maxNodes": "100%"}))
        .set("moves", json!({"steer": true, "maxInFlight": 50}))
        // The pods are of bare ReplicaSets, so a sole replica cannot be surged.
        .set("allowDowntime", true);
    let files = Scratch::new();
    let entry =
        |node: &Node| json!({"selector": format!("{HOST}={}", node.name), "hourly": node.hourly});
    let prices = Value::from_iter(trace.nodes.iter().map(entry));
    let prices = path_flag("prices", &files.write("prices.json", prices));
    let mut rows = vec![
        measure("reseat", &trace, &[], |site| {
            run_until_settled(&under_test(), site, &consolidate, &[])
        }),
        measure("reseat, with prices", &trace, &[], |site| {
            run_until_settled(&under_test(), site, &consolidate, &[&prices])
        }),
        measure("Baseline", &trace, &[], |site| Effort {
            moves: baseline::run(site, &trace),
            planning: None,
        }),
    ];
    if let Some(peer) = &cli.peer {
        let thresholds = json!({"thresholds": {trace.scarce.name(): 50}});
        let policy = Policy::new().balance("HighNodeUtilization", thresholds);
        let run = |site: &Site| run_until_settled(peer, site, &policy, &[]);
        let scoring = json!({"scoringStrategy": {"type": "MostAllocated"}});
        let packing = json!({"pluginConfig": [{"name": "NodeResourcesFit", "args": scoring}]});
        rows.push(measure("Peer", &trace, &[], run));
        rows.push(measure("Peer, MostAllocated", &trace, &[packing], run));
    }
    let header = [
        "Program",
        "Nodes in use",
        "Kept over the bound",
        "Cost over the bound",
        "Moves",
        "Moves a freed node",
        "Planning",
    ];
    table::print(&trace.title, header, &rows);
    Ok(())
}

/// One row, from a control plane of its own.
fn measure(
    label: &str,
    trace: &Trace,
    scheduler_profiles: &[Value],
    contender: impl FnOnce(&Site) -> Effort,
) -> [String; 7] {
    let site = Site::start(trace, scheduler_profiles);
    let before = site.pods_by_node().len();
    let effort = contender(&site);
    let in_use = site.pods_by_node();
    let kept = trace
        .nodes
        .iter()
        .filter(|node| in_use.contains_key(&node.name));
    let cost: f64 = kept.clone().map(|node| node.hourly).sum();
    let kept: i64 = kept.map(|node| trace.scarce.of(node.size)).sum();
    let excess = 100.0 * (kept as f64 / trace.lower_bound as f64 - 1.0);
    let per_node = match before.saturating_sub(in_use.len()) {
        0 => "none freed".into(),
        freed => format!("{:.1}", effort.moves as f64 / freed as f64),
    };
    let planning = effort
        .planning
        .map(|time| format!("{:.1} s", time.as_secs_f64()));
    [
        label.into(),
        format!("{before} to {}", in_use.len()),
        format!("{excess:.1}%"),
        format!("{:.1}%", 100.0 * (cost / trace.least_cost() - 1.0)),
        effort.moves.to_string(),
        per_node,
        planning.unwrap_or_default(),
    ]
}

/// Single runs, as a CronJob makes them, until one moves nothing.
fn run_until_settled(binary: &Path, site: &Site, policy: &Policy, always: &[&str]) -> Effort {
    let policy = PolicyFile::new(policy);
    let run = |flags: &[&str]| {
        let program = Program::new(binary, &site.plane.kubeconfig(), &policy.path());
        let mut run = program
            .flags(UNTHROTTLED)
            .flags(always)
            .flags(flags)
            .start();
        let status = run.wait_at_most(CYCLE_LIMIT);
        assert!(status.success(), "the program ended with {status}");
    };
    let started = Instant::now();
    run(&["--dry-run"]);
    let planning = Some(started.elapsed());

    let mut moves = 0;
    for _ in 0..MOST_CYCLES {
        let before = site.pod_names();
        run(&[]);
        site.settle();
        let moved = before.difference(&site.pod_names()).count();
        if moved == 0 {
            break;
        }
        moves += moved;
    }
    Effort { moves, planning }
}
