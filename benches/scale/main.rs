//! Measures the program on large clusters, against a real control plane.
//!
//! Run one row at a time, such as `cargo bench --profile dist --bench scale -- one-shot --nodes 100 --pods 3000`.

#[path = "../../tests/lab/mod.rs"]
mod lab;

mod churn;
mod deciding;
mod fleet;
mod heavy;
mod measure;
mod one_shot;
mod sampling;
mod shapes;
mod surge;
mod table;
mod warm;

use clap::{CommandFactory, Parser, Subcommand};

/// Measures reseat on large clusters. KUBEBUILDER_ASSETS names the Kubernetes programs.
#[derive(Parser)]
#[command(
    name = "scale",
    bin_name = "cargo bench --profile dist --bench scale --"
)]
struct Cli {
    #[command(subcommand)]
    row: Option<Row>,
    /// Cargo passes this to every benchmark.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Row {
    /// Time and memory of one cycle, beside the protobuf floor and a peer
    OneShot(one_shot::Args),
    /// A daemon with nothing to evict: its cycle time, its CPU between cycles, and its answer to a cordon
    Warm(warm::Args),
    /// A daemon's memory before and after many pods come and go
    Churn(churn::Args),
    /// Dry runs on clusters whose shape defeats indexes
    Shapes(shapes::Args),
    /// What each command and recipe costs on snapshots that are hard to decide on
    Deciding(deciding::Args),
    /// The share of evictions that help, where the scheduler scores only a sample of the nodes
    Sampling(sampling::Args),
    /// The time and the API writes of surged moves, and whether any workload dips
    Surge(surge::Args),
}

fn main() {
    match Cli::parse().row {
        Some(Row::OneShot(args)) => one_shot::run(&args),
        Some(Row::Warm(args)) => warm::run(&args),
        Some(Row::Churn(args)) => churn::run(&args),
        Some(Row::Shapes(args)) => shapes::run(&args),
        Some(Row::Deciding(args)) => deciding::run(&args),
        Some(Row::Sampling(args)) => sampling::run(&args),
        Some(Row::Surge(args)) => surge::run(&args),
        // Each row takes minutes and gigabytes, so none runs unasked.
        None => println!("{}", Cli::command().render_help()),
    }
}
