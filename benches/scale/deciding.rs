//! What deciding costs beside reading, on snapshot files. It needs no control plane.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use crate::{
    fleet::{Fleet, default_policy, node_name, zoned_node},
    lab::{
        objects::{self, HOST, Object, ZONE},
        policy::Policy,
        process::{Process, Scratch, Usage, isolated},
        program::{path_flag, under_test},
        wait,
    },
    table,
};

const RECIPES: [&str; 7] = [
    "fix-placement",
    "after-scale-up",
    "after-zone-returns",
    "bin-packing",
    "failed-pods",
    "guard-rails",
    "spot-nodes",
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fleet: Fleet,
    /// Only this cluster
    #[arg(long)]
    only: Option<Shape>,
}

/// In each, the pods lie at random, and the last tenth of the nodes is empty.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Shape {
    /// Deployments with a required spread over zones, and a required anti-affinity by host
    HardRules,
    /// Every node in use is overused, and no pod may go to the empty ones
    Stuck,
    /// Every pod is a workload of its own size, as under a vertical autoscaler
    Unlike,
}

pub fn run(args: &Args) {
    let files = Scratch::new();
    let idle = files.write(
        "idle",
        Policy::new().deschedule("RemoveFailedPods", json!({})),
    );
    let chart = files.write("chart", default_policy());
    let zone = format!("{ZONE}=zone-0");
    let mut commands = vec![
        (
            "The chart's policy".to_owned(),
            format!("plan -f {}", chart.display()),
        ),
        ("check".into(), "check".into()),
        (
            "simulate --lose a zone".into(),
            format!("simulate --lose {zone}"),
        ),
        (
            "simulate --drain a zone".into(),
            format!("simulate --drain {zone}"),
        ),
        (
            "drain --dry-run a zone".into(),
            format!("drain --dry-run -l {zone}"),
        ),
    ];
    commands.extend(RECIPES.map(|recipe| (recipe.into(), format!("plan --recipe {recipe}"))));

    for shape in [Shape::HardRules, Shape::Stuck, Shape::Unlike] {
        if args.only.is_some_and(|only| only != shape) {
            continue;
        }
        let snapshot = files.path("snapshot");
        write_snapshot(&snapshot, shape, args.fleet);
        let reading = measure(&format!("plan -f {}", idle.display()), &snapshot, &files);
        let row = |label: &str, usage: Usage| {
            [
                label.to_owned(),
                format!("{:.1} s", usage.cpu.as_secs_f64()),
                format!("{:.1}", usage.cpu.div_duration_f64(reading.cpu)),
                format!("{:.0} MiB", usage.peak_mib),
            ]
        };
        let mut rows = vec![row("Reading", reading)];
        for (label, command) in &commands {
            rows.push(row(label, measure(command, &snapshot, &files)));
        }
        let title = format!("{shape:?}: {}", args.fleet.title());
        table::print(
            &title,
            ["Command", "CPU", "Over reading", "Peak memory"],
            &rows,
        );
    }
}

fn measure(command: &str, snapshot: &Path, files: &Scratch) -> Usage {
    let mut program = isolated(under_test());
    program
        .args(command.split(' '))
        .arg(path_flag("snapshot", snapshot));
    let mut process = Process::spawn(&mut program, files.path("log"));
    let status = wait::poll(command, Duration::from_secs(3600), || process.poll());
    let is_answer = status.success() || process.log().contains("the drain cannot start");
    assert!(is_answer, "{command}: {}", process.tail());
    process.usage()
}

fn write_snapshot(path: &Path, shape: Shape, fleet: Fleet) {
    let mut file = BufWriter::new(File::create(path).expect("create the snapshot"));
    let mut write = |object: Object| writeln!(file, "{}", *object).expect("write the snapshot");
    let in_use = fleet.nodes * 9 / 10;
    for index in 0..fleet.nodes {
        let pool = if index < in_use { "old" } else { "new" };
        write(
            zoned_node(index)
                .label("pool", pool)
                .offers("cpu", "32")
                .offers("memory", "128Gi"),
        );
    }

    let mut random = StdRng::seed_from_u64(fleet.seed);
    let mut written = 0;
    while written < fleet.pods {
        let (sizes, millicores) = match shape {
            Shape::HardRules => (&[1, 2, 3, 3, 6, 9, 24][..], 100 * random.random_range(1..8)),
            Shape::Stuck => (&[2, 3, 6, 24][..], 100 * random.random_range(6..8)),
            Shape::Unlike => (&[1][..], random.random_range(100..1000)),
        };
        let replicas = *sizes.choose(&mut random).expect("a size");
        let deployment = format!("app-{written}");
        let template = objects::pod(&format!("team-{}", written % 97), "")
            .replica_of(&format!("{deployment}-5d8f"))
            .label("pod-template-hash", "5d8f")
            .requests("cpu", &format!("{millicores}m"))
            .requests(
                "memory",
                &format!("{}Mi", millicores * random.random_range(2..5)),
            );
        let template = match shape {
            Shape::HardRules => template.spread_over(ZONE).alone_in(HOST),
            Shape::Stuck => template.needs_node("pool", "old"),
            Shape::Unlike => template,
        };
        if shape == Shape::HardRules {
            owners(&template, &deployment, replicas)
                .into_iter()
                .for_each(&mut write);
        }
        for _ in 0..replicas.min(fleet.pods - written) {
            let name = format!("{deployment}-5d8f-{written}");
            let pod = template
                .clone()
                .set("/metadata/name", &*name)
                .set("/metadata/uid", name);
            write(pod.on(&node_name(random.random_range(0..in_use))));
            written += 1;
        }
    }
}

/// A Deployment at rest, so that its pods can be surged, and its ReplicaSet.
fn owners(pod: &Object, name: &str, replicas: usize) -> [Object; 2] {
    let namespace = pod["metadata"]["namespace"].as_str().expect("a namespace");
    let deployment = objects::object("apps/v1", "Deployment", namespace, name)
        .set("/spec/replicas", replicas)
        .set(
            "/status",
            json!({"replicas": replicas, "updatedReplicas": replicas}),
        );
    let uid = &deployment["metadata"]["uid"];
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": uid, "controller": true});
    let replica_set = objects::replica_set(pod, replicas).push("/metadata/ownerReferences", owner);
    [deployment, replica_set]
}
