//! A seeded cluster of any size, with a common mix of workloads, and the policy to run on it.

use std::iter;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use crate::{
    heavy,
    lab::{
        objects::{self, HOST, Object, REQUIRED, ZONE},
        policy::Policy,
    },
};

const NAMESPACES: usize = 200;
/// Nodes take turns among this many zones.
pub const ZONES: usize = 3;

/// The strategies and arguments that upstream's chart installs, with `nodeFit` on.
pub fn chart_policy() -> Policy {
    let protections =
        json!({"defaultDisabled": ["PodsWithLocalStorage"], "extraEnabled": ["PodsWithPVC"]});
    let restarts = json!({"podRestartThreshold": 100, "includingInitContainers": true});
    let percent = |all| json!({"cpu": all, "memory": all, "pods": all});
    let utilization = json!({"thresholds": percent(20), "targetThresholds": percent(50)});
    Policy::new()
        .evictor(json!({"nodeFit": true, "podProtections": protections}))
        .deschedule("RemovePodsHavingTooManyRestarts", restarts)
        .deschedule("RemovePodsViolatingNodeTaints", json!({}))
        .deschedule(
            "RemovePodsViolatingNodeAffinity",
            json!({"nodeAffinityType": [REQUIRED]}),
        )
        .deschedule("RemovePodsViolatingInterPodAntiAffinity", json!({}))
        .balance("RemoveDuplicates", json!({}))
        .balance("RemovePodsViolatingTopologySpreadConstraint", json!({}))
        .balance("LowNodeUtilization", utilization)
}

/// What this project's chart installs.
pub fn default_policy() -> &'static str {
    include_str!("../../charts/reseat/values.yaml")
}

pub fn node_name(index: usize) -> String {
    format!("node-{index:05}")
}

/// A plain node, in the zone whose turn it is.
pub fn zoned_node(index: usize) -> Object {
    objects::node(&node_name(index)).label(ZONE, &format!("zone-{}", index % ZONES))
}

/// A node of 32 cores and 128 GiB.
pub fn large_node(index: usize) -> Object {
    heavy::node(
        zoned_node(index)
            .offers("cpu", "32")
            .offers("memory", "128Gi"),
    )
}

/// Whether the policy finds anything to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Every pod is well placed.
    Tidy,
    /// 3% of the nodes are new and empty, a few are tainted, and 2% of the pods are misplaced.
    Drifted,
}

/// The size of the cluster.
#[derive(Clone, Copy, clap::Args)]
pub struct Fleet {
    /// How many nodes
    #[arg(long, default_value_t = 1000, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(30..))]
    pub nodes: usize,
    /// How many pods
    #[arg(long, default_value_t = 30_000)]
    pub pods: usize,
    /// The same seed gives the same cluster
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

impl Fleet {
    /// Its objects, made as they are asked for.
    pub fn objects(self, shape: Shape) -> impl Iterator<Item = Object> {
        let drifted = shape == Shape::Drifted;
        let namespaces = (0..NAMESPACES).map(|index| objects::namespace(&namespace(index)));
        let nodes = (0..self.nodes).map(move |index| {
            let node = large_node(index).label("pool", pool(index));
            if drifted && index % 200 == 11 {
                node.taint("maintenance", "NoSchedule")
            } else {
                node
            }
        });
        let mut workloads = Workloads {
            rng: StdRng::seed_from_u64(self.seed),
            drifted,
            nodes: self.nodes * if drifted { 97 } else { 100 } / 100,
            pods_left: self.pods,
            made: 0,
            turn: 0,
            next_in_zone: std::array::from_fn(|zone| zone),
        };
        let workloads = iter::from_fn(move || workloads.next()).flatten();
        namespaces.chain(nodes).chain(workloads)
    }

    pub fn title(self) -> String {
        format!("{} nodes, {} pods", self.nodes, self.pods)
    }
}

fn namespace(index: usize) -> String {
    format!("team-{}", index % NAMESPACES)
}

fn pool(node: usize) -> &'static str {
    if node.is_multiple_of(10) {
        "batch"
    } else {
        "general"
    }
}

struct Workloads {
    rng: StdRng,
    drifted: bool,
    /// How many nodes take pods.
    nodes: usize,
    pods_left: usize,
    made: usize,
    turn: usize,
    next_in_zone: [usize; ZONES],
}

impl Workloads {
    /// The next ReplicaSet and its pods.
    fn next(&mut self) -> Option<Vec<Object>> {
        let wanted = self.pick(&[1, 1, 2, 2, 3, 3, 3, 6, 9, 12, 30, 90]);
        let replicas = wanted.min(self.nodes / 2).min(self.pods_left);
        self.pods_left -= replicas;
        self.made += 1;
        let (app, namespace) = (format!("app-{}", self.made), namespace(self.made));
        let cpu = self.pick(&["100m", "250m", "500m", "1"]);
        let memory = self.pick(&["256Mi", "512Mi", "1Gi", "4Gi"]);
        let rule = self.rng.random_range(0..100);

        let mut previous = 0;
        let mut pods = Vec::new();
        for replica in 0..replicas {
            let pod = objects::pod(&namespace, &format!("{app}-5d8f-{replica:05}"))
                .replica_of(&app)
                .requests("cpu", cpu)
                .requests("memory", memory);
            let (pod, general_only) = match rule {
                0..25 => (pod.spread_over(ZONE), false),
                25..35 => (pod.alone_in(HOST), false),
                35..50 => (pod.needs_node("pool", "general"), true),
                _ => (pod, false),
            };
            let mut node = self.next_node(general_only);
            if self.drifted && self.rng.random_bool(0.02) {
                let anywhere = self.rng.random_range(0..self.nodes);
                node = if replica == 0 {
                    anywhere
                } else {
                    self.pick(&[previous, anywhere])
                };
            }
            previous = node;
            let crashes = self.drifted && self.rng.random_bool(0.001);
            pods.push(heavy::pod(
                pod.on(&node_name(node)),
                if crashes { 150 } else { 0 },
            ));
        }
        pods.push(objects::replica_set(pods.first()?, replicas));
        Some(pods)
    }

    /// Zones take turns, and so do the nodes of each. That satisfies every rule.
    fn next_node(&mut self, general_only: bool) -> usize {
        self.turn += 1;
        let zone = self.turn % ZONES;
        loop {
            let node = self.next_in_zone[zone];
            self.next_in_zone[zone] = if node + ZONES < self.nodes {
                node + ZONES
            } else {
                zone
            };
            if !general_only || pool(node) == "general" {
                return node;
            }
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).expect("a choice")
    }
}
