//! A daemon on a cluster where nothing is wrong.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    fleet::{Fleet, Shape, default_policy, node_name},
    lab::{
        plane::ControlPlane,
        policy::PolicyFile,
        program::{Run, under_test},
    },
    measure, table,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fleet: Fleet,
    /// How many cycles to average
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    cycles: u32,
    /// How long to watch the idle daemon, which should span the renewal of its watches
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u64).range(1..))]
    idle_seconds: u64,
}

pub fn run(args: &Args) {
    let plane = ControlPlane::start();
    plane.store.load(args.fleet.objects(Shape::Tidy));
    let policy = PolicyFile::new(default_policy());
    let warmed = |interval| {
        let daemon = measure::program(&under_test(), &plane, &policy)
            .every(interval)
            .flag("--min-interval=10s")
            .start();
        measure::await_successes(&daemon, 1);
        daemon
    };

    let busy = warmed("1s");
    let (seconds_before, cycles_before) = cycle_totals(&busy);
    measure::await_cycles(&busy, args.cycles);
    let (seconds, cycles) = cycle_totals(&busy);
    let cycle_ms = 1000.0 * (seconds - seconds_before) / (cycles - cycles_before);
    assert_eq!(busy.evicted(), [""; 0], "there should be nothing to evict");
    drop(busy);

    let mut idle = warmed("24h");
    let (before, window) = (idle.usage(), Duration::from_secs(args.idle_seconds));
    sleep(window);
    let after = idle.usage();
    let answer = answer_to_cordon(&plane, &mut idle);
    let row = [
        format!("{cycle_ms:.1} ms"),
        format!(
            "{:.2}%",
            100.0 * (after.cpu - before.cpu).div_duration_f64(window)
        ),
        format!("{:.0} MiB", after.resident_mib),
        format!("{:.2} s", answer.as_secs_f64()),
    ];
    let header = [
        "Mean cycle",
        "Idle CPU, of one core",
        "Resident memory",
        "Cordon to first write",
    ];
    table::print(&args.fleet.title(), header, &[row]);
}

/// It includes the second for which a change settles.
fn answer_to_cordon(plane: &ControlPlane, daemon: &mut Run) -> Duration {
    let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
    let cordon = json!({"spec": {"unschedulable": true, "taints": [taint]}});
    plane
        .api
        .patch(&format!("/api/v1/nodes/{}", node_name(1)), &cordon);
    let cordoned = Instant::now();
    daemon.until("an eviction", |daemon| daemon.logged(&["Evicted pod"]));
    cordoned.elapsed()
}

/// The seconds spent in cycles so far, and their number.
fn cycle_totals(daemon: &Run) -> (f64, f64) {
    let metrics = daemon.metrics();
    let read = |name| metrics.find(name, &[]).expect("the metric of cycle time");
    (
        read("loop_duration_seconds_sum"),
        read("loop_duration_seconds_count"),
    )
}
