//! Turns the published data into nodes, and pods that run on them.

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use anyhow::{Context, ensure};
use flate2::read::GzDecoder;
use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use serde::Deserialize;

pub const GPU: &str = "example.com/gpu";

/// Millicores, MiB, GPUs and pods.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub cpu: i64,
    pub memory: i64,
    pub gpus: i64,
    pub pods: i64,
}

impl Size {
    pub fn holds(self, other: Self) -> bool {
        self.cpu >= other.cpu
            && self.memory >= other.memory
            && self.gpus >= other.gpus
            && self.pods >= other.pods
    }

    pub fn take(&mut self, other: Self) {
        self.cpu -= other.cpu;
        self.memory -= other.memory;
        self.gpus -= other.gpus;
        self.pods -= other.pods;
    }
}

/// The resource that runs out first.
#[derive(Clone, Copy)]
pub enum Scarce {
    Cpu,
    Gpu,
}

impl Scarce {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => GPU,
        }
    }

    pub fn of(self, size: Size) -> i64 {
        match self {
            Self::Cpu => size.cpu,
            Self::Gpu => size.gpus,
        }
    }
}

pub struct Node {
    pub name: String,
    pub size: Size,
    pub hourly: f64,
}

/// A made-up price for the size. Half of the nodes pay it, and the others are reserved or spot.
fn draw_price(size: Size, random: &mut StdRng) -> f64 {
    let list_price =
        0.04 * size.cpu as f64 / 1000.0 + 0.005 * size.memory as f64 / 1024.0 + size.gpus as f64;
    list_price * [1.0, 1.0, 0.6, 0.3][random.random_range(0..4)]
}

pub struct Workload {
    pub name: String,
    pub size: Size,
    /// The node of each replica.
    pub on: Vec<String>,
}

pub struct Trace {
    pub title: String,
    pub nodes: Vec<Node>,
    pub workloads: Vec<Workload>,
    pub scarce: Scarce,
    /// No plan can keep less of the scarce resource.
    pub lower_bound: i64,
}

impl Trace {
    /// No plan can cost less: the cheapest room for the lower bound, with a fraction of the last node.
    pub fn least_cost(&self) -> f64 {
        let room = |node: &Node| self.scarce.of(node.size) as f64;
        let mut nodes = Vec::from_iter(&self.nodes);
        nodes.sort_by(|a, b| (a.hourly / room(a)).total_cmp(&(b.hourly / room(b))));
        let mut needed = self.lower_bound as f64;
        let mut cost = 0.0;
        for node in nodes {
            let taken = room(node).min(needed);
            cost += node.hourly * taken / room(node);
            needed -= taken;
        }
        cost
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Microservices {
    machine_list: Vec<Machine>,
    service_list: Vec<Service>,
}

/// Amounts are fractions of the whole cluster.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Machine {
    #[serde(rename = "TotalCPU")]
    total_cpu: f64,
    total_mem: f64,
    initial_deploying_containers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Service {
    service: String,
    #[serde(rename = "RequestCPU")]
    request_cpu: f64,
    request_mem: f64,
    container_list: Vec<String>,
}

fn unzip(path: &Path) -> anyhow::Result<String> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| GzDecoder::new(file).read_to_string(&mut text))
        .with_context(|| format!("read {}", path.display()))?;
    Ok(text)
}

/// The average machine is taken to have 64 cores and 256 GiB.
pub fn services(data: &Path, machines: usize, share: f64, seed: u64) -> anyhow::Result<Trace> {
    ensure!(
        share > 0.0 && share <= 1.0,
        "--share must be above 0, and at most 1"
    );
    ensure!(machines >= 2, "--machines must be at least 2");
    let published: Microservices = serde_json::from_str(&unzip(&data.join("M3.json.gz"))?)?;
    let all = published.machine_list.len() as f64;
    let size = |cpu: f64, memory: f64, pods| Size {
        cpu: (cpu * all * 64_000.0) as i64,
        memory: ((memory * all * 256.0 * 1024.0) as i64).max(1),
        gpus: 0,
        pods,
    };

    let mut nodes = Vec::new();
    let mut prices = StdRng::seed_from_u64(seed);
    let mut hosts = HashMap::new();
    for (number, machine) in published.machine_list.iter().take(machines).enumerate() {
        let name = format!("m{number}");
        for container in &machine.initial_deploying_containers {
            hosts.insert(container, name.clone());
        }
        let size = size(machine.total_cpu, machine.total_mem, 110);
        let hourly = draw_price(size, &mut prices);
        nodes.push(Node { name, size, hourly });
    }

    let mut random = StdRng::seed_from_u64(seed);
    let mut workloads = Vec::new();
    let mut requested = 0;
    for service in &published.service_list {
        let containers = service.container_list.iter();
        let mut on: Vec<_> = containers
            .filter_map(|name| hosts.get(name).cloned())
            .collect();
        on.shuffle(&mut random);
        on.truncate((share * on.len() as f64).ceil() as usize);
        if !on.is_empty() {
            let size = size(service.request_cpu, service.request_mem, 1);
            requested += size.cpu * on.len() as i64;
            let name = service.service.to_lowercase();
            workloads.push(Workload { name, size, on });
        }
    }
    let pods: usize = workloads.iter().map(|workload| workload.on.len()).sum();
    Ok(Trace {
        title: format!("{pods} microservice pods on {} machines", nodes.len()),
        nodes,
        workloads,
        scarce: Scarce::Cpu,
        lower_bound: requested,
    })
}

/// The trace's commonest node, and its small pods. The data has no placement, so each pod goes to
/// the node with the most free CPU, much as the default scheduler would put it.
pub fn gpus(data: &Path, count: usize, load: f64, seed: u64) -> anyhow::Result<Trace> {
    ensure!(
        load > 0.0 && load <= 1.0,
        "--load must be above 0, and at most 1"
    );
    ensure!(count >= 2, "--nodes must be at least 2");
    let node_size = Size {
        cpu: 96_000,
        memory: 384 * 1024,
        gpus: 8,
        pods: 110,
    };
    let shapes = small_gpu_pods(&unzip(&data.join("openb_pod_list_default.csv.gz"))?)?;

    let mut random = StdRng::seed_from_u64(seed);
    let mut free = vec![node_size; count];
    let mut workloads = Vec::new();
    let mut requested = 0;
    while (requested as f64) < load * (8 * count) as f64 {
        let size = *shapes
            .choose(&mut random)
            .context("the trace has no small pod")?;
        let possible = (0..count).filter(|node| free[*node].holds(size));
        let node = possible.max_by_key(|node| free[*node].cpu);
        let node = node.context("the pods do not fit; lower --load")?;
        free[node].take(size);
        requested += size.gpus;
        workloads.push(Workload {
            name: format!("job{}", workloads.len()),
            size,
            on: vec![format!("g{node}")],
        });
    }
    let nodes = (0..count).map(|number| Node {
        name: format!("g{number}"),
        size: node_size,
        hourly: draw_price(node_size, &mut random),
    });
    Ok(Trace {
        title: format!("{} GPU pods on {count} nodes", workloads.len()),
        nodes: nodes.collect(),
        workloads,
        scarce: Scarce::Gpu,
        lower_bound: (requested + 7) / 8 * 8,
    })
}

/// Those of one or two GPUs that take at most a quarter of a node's CPU and memory.
fn small_gpu_pods(csv: &str) -> anyhow::Result<Vec<Size>> {
    let mut lines = csv.lines();
    let header = lines.next().unwrap_or_default();
    let mut shapes = Vec::new();
    for line in lines {
        let cells: HashMap<_, _> = header.split(',').zip(line.split(',')).collect();
        let number = |column| {
            let cell = cells.get(column).and_then(|cell| cell.parse().ok());
            cell.with_context(|| format!("no number for {column} in {line:?}"))
        };
        let size = Size {
            cpu: number("cpu_milli")?,
            memory: number("memory_mib")?,
            gpus: number("num_gpu")?,
            pods: 1,
        };
        if (1..=2).contains(&size.gpus) && size.cpu <= 24_000 && size.memory <= 96 * 1024 {
            shapes.push(size);
        }
    }
    Ok(shapes)
}
