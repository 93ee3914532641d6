//! Pods with names and labels that are never seen again, beside a steady cluster.

use crate::{
    fleet::{Fleet, Shape, default_policy, node_name},
    lab::{
        objects::{self, HOST, Object},
        plane::ControlPlane,
        policy::PolicyFile,
        process::Usage,
        program::{Run, under_test},
    },
    measure, table,
};

const NAMESPACE: &str = "churn";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fleet: Fleet,
    /// How many pods come and go in all
    #[arg(long, default_value_t = 500_000)]
    churned: usize,
    /// How many of them exist at a time
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u16).range(1..))]
    batch: u16,
}

pub fn run(args: &Args) {
    let plane = ControlPlane::start();
    plane.store.load(args.fleet.objects(Shape::Tidy));
    plane.store.load([objects::namespace(NAMESPACE)]);
    let policy = PolicyFile::new(default_policy());
    let program = measure::program(&under_test(), &plane, &policy);
    let mut daemon = program.every("500ms").start();
    let before = at_rest(&mut daemon);

    let batch = usize::from(args.batch);
    for first in (0..args.churned).step_by(batch) {
        let indexes = first..args.churned.min(first + batch);
        let pods: Vec<_> = indexes
            .map(|index| passer_by(index, args.fleet.nodes))
            .collect();
        plane.store.load(pods.clone());
        // A cycle sees each batch, so what cycles remember is measured too.
        measure::await_cycles(&daemon, 1);
        plane.store.remove_each(pods);
    }
    let after = at_rest(&mut daemon);

    let row = |name: &str, read: fn(Usage) -> f64| {
        let (before, after) = (read(before), read(after));
        let change = format!("{:+.1}%", 100.0 * (after / before - 1.0));
        [
            name.to_owned(),
            format!("{before:.1} MiB"),
            format!("{after:.1} MiB"),
            change,
        ]
    };
    let rows = [
        row("Resident", |usage| usage.resident_mib),
        row("Of that, anonymous", |usage| usage.anonymous_mib),
        row("Peak so far", |usage| usage.peak_mib),
    ];
    let title = format!(
        "{}, and {} pods that come and go",
        args.fleet.title(),
        args.churned
    );
    table::print(&title, ["Memory", "Before", "After", "Change"], &rows);
}

/// The allocator returns freed pages after a moment. Cycles go on, so one reading can catch
/// one in mid-work: this is the median of eleven.
fn at_rest(daemon: &mut Run) -> Usage {
    measure::await_cycles(daemon, 30);
    let mut readings: [Usage; 11] = std::array::from_fn(|_| {
        measure::await_cycles(daemon, 1);
        daemon.usage()
    });
    readings.sort_by(|a, b| a.resident_mib.total_cmp(&b.resident_mib));
    readings[readings.len() / 2]
}

/// A pod that shares no owner, label, image or rule with any other.
fn passer_by(index: usize, nodes: usize) -> Object {
    let job = format!("job-{index}");
    objects::pod(NAMESPACE, &format!("{job}-0"))
        .replica_of(&job)
        .label(&format!("example.com/{job}"), &format!("run-{index}"))
        .set("/spec/containers/0/image", format!("example.com/{job}:1"))
        .requests("cpu", "1m")
        .requests("memory", &(1_000_000 + index).to_string())
        .alone_in(HOST)
        .on(&node_name(index % nodes))
}
