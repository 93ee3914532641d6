//! Runs in which one seed decides everything. `RESEAT_SEEDS=7` replays one, with reseat's log, and
//! `RESEAT_SEEDS=1000..9000` runs others.

use std::{ops::Range, thread, time::Duration};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Process, World, cluster::*, controllers, promises, server::Fault, simulate};
use crate::{
    cluster::{Kind, Millis, annotation},
    platform::now,
    telemetry::logs,
    testing::{Bench, Item, budget, node},
};

const USUAL_SEEDS: Range<u64> = 0..200;
const NODES: [&str; 5] = ["a", "b", "c", "d", "e"];
const APPS: [&str; 3] = ["api", "mail", "web"];
const CHURN_LASTS: Duration = Duration::from_secs(60);
const INTERVAL: Duration = Duration::from_secs(20);
const COOLDOWN: Millis = 25_000;
/// With no write for this long, which is longer than any wait of a move, reseat has come to rest.
const QUIET: Millis = 65_000;

struct Run {
    rng: StdRng,
    world: World,
    policy: Value,
    min_interval: Option<Duration>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let world = World::new(random_cluster(&mut rng));
        let mut cluster = world.cluster();
        let policy = random_policy(&mut rng, &mut cluster.promises);
        cluster.kubelets = Kubelets::ReadyAfter(rng.random_range(500..12_000));
        for kind in [
            Kind::Pod,
            Kind::Node,
            Kind::ReplicaSet,
            Kind::Deployment,
            Kind::PodDisruptionBudget,
        ] {
            cluster
                .faults
                .lag
                .insert(kind, *[0, 0, 50, 400, 1500].choose(&mut rng).unwrap());
        }
        cluster.faults.state_write_takes =
            Duration::from_millis(*[0, 0, 300, 2000].choose(&mut rng).unwrap());
        drop(cluster);
        let min_interval = rng.random_bool(0.5).then_some(Duration::from_secs(2));
        Self {
            rng,
            world,
            policy,
            min_interval,
        }
    }

    fn start(&self) -> Process {
        self.world.start(&self.policy, |settings| {
            settings.interval = INTERVAL;
            settings.min_interval = self.min_interval;
        })
    }

    /// Returns the broken promises, and reseat's writes.
    async fn play(mut self) -> (Vec<String>, Vec<(Millis, String)>) {
        let mut process = self.start();
        let end = Instant::now() + CHURN_LASTS;
        while Instant::now() < end {
            sleep(Duration::from_millis(self.rng.random_range(100..5000))).await;
            match self.rng.random_range(0..20) {
                0 => process.kill.cancel(),
                1 => process.stop.cancel(),
                2..6 => self.add_fault(),
                6..11 => self.change_node(),
                _ => self.change_app(),
            }
            process = self.keep_running(process).await;
        }

        self.heal();
        let healed = now();
        let is_at_rest = |cluster: &Cluster| {
            now()
                - cluster
                    .log
                    .last()
                    .map_or(healed, |(time, _)| healed.max(*time))
                > QUIET
        };
        while !is_at_rest(&self.world.cluster()) {
            if now() - healed > 10 * QUIET {
                self.world
                    .cluster()
                    .promises
                    .broken
                    .push("the moves never stop".into());
                break;
            }
            sleep(Duration::from_secs(2)).await;
            process = self.keep_running(process).await;
        }
        let mut cluster = self.world.cluster();
        promises::check_rest(&mut cluster);
        (cluster.promises.broken.clone(), cluster.log.clone())
    }

    /// Starts reseat again if it has been stopped or killed, as a kubelet would.
    async fn keep_running(&mut self, mut process: Process) -> Process {
        if !process.stop.is_cancelled() && !process.kill.is_cancelled() {
            assert!(
                !process.task.is_finished(),
                "reseat has exited: {:?}",
                process.exit().await
            );
            return process;
        }
        let began = Instant::now();
        // It may have had to leave a mark, for the next run.
        let _ = process.exit().await;
        assert!(
            began.elapsed() < Duration::from_secs(30),
            "it outlives its grace period"
        );
        sleep(Duration::from_millis(self.rng.random_range(0..8000))).await;
        self.start()
    }

    fn add_fault(&mut self) {
        let mut cluster = self.world.cluster();
        let fault = match self.rng.random_range(0..8) {
            0 => return cluster.faults.watches_broken_at = now(),
            1 => return cluster.set_paused(true),
            2 => return cluster.set_paused(false),
            3 => Fault::LosesRequest,
            4 => Fault::LosesReply,
            5 => Fault::Answers(500),
            _ => Fault::Kills,
        };
        let writes_before = self.rng.random_range(0..4);
        cluster
            .faults
            .next_writes
            .extend([Fault::None].repeat(writes_before));
        cluster.faults.next_writes.push_back(fault);
    }

    /// The last node is left alone, so that there is always room for a surge.
    fn change_node(&mut self) {
        let mut cluster = self.world.cluster();
        let name = *NODES[..NODES.len() - 1].choose(&mut self.rng).unwrap();
        cluster.promises.disturbed_at.insert(String::new(), now());
        match self.rng.random_range(0..7) {
            0 => cluster.set(
                Kind::Node,
                name,
                "spec unschedulable",
                self.rng.random_bool(0.6),
            ),
            1 => cluster.set(
                Kind::Node,
                name,
                "status conditions",
                json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": time(now())}]),
            ),
            2 => cluster.set(Kind::Node, name, "status conditions", json!([])),
            other => set_retiring(&mut cluster, name, other > 3),
        }
    }

    fn change_app(&mut self) {
        let mut cluster = self.world.cluster();
        let app = *APPS.choose(&mut self.rng).unwrap();
        let pods: Vec<_> = cluster
            .pods_of(app)
            .map(|pod| name(pod).to_owned())
            .collect();
        let Some(pod) = pods.choose(&mut self.rng) else {
            return;
        };
        cluster.promises.disturbed_at.insert(app.into(), now());
        match self.rng.random_range(0..6) {
            0 => cluster.set(
                Kind::Deployment,
                app,
                "spec replicas",
                self.rng.random_range(1..5),
            ),
            1 => controllers::begin_rollout(&mut cluster, app),
            2 => cluster.terminate(pod),
            3 => cluster.set(
                Kind::Pod,
                pod,
                &format!("metadata annotations {}", annotation::DO_NOT_DISRUPT),
                "true",
            ),
            // It crashes, and its kubelet starts it again.
            4 => cluster.set(Kind::Pod, pod, "status", json!({"phase": "Pending"})),
            _ => cluster.set(
                Kind::Pod,
                pod,
                "status message",
                "a change that means nothing",
            ),
        }
    }

    fn heal(&self) {
        let mut cluster = self.world.cluster();
        cluster.set_paused(false);
        cluster.promises.disturbed_at.insert(String::new(), now());
        for name in NODES {
            cluster.set(Kind::Node, name, "status conditions", json!([]));
        }
    }
}

fn set_retiring(cluster: &mut Cluster, name: &str, is_retiring: bool) {
    let mut taints = list(&cluster.get(Kind::Node, name).unwrap()["spec"]["taints"]).to_vec();
    taints.retain(|taint| taint["key"] != "old");
    if is_retiring {
        taints.insert(0, json!({"key": "old", "effect": "NoSchedule"}));
    }
    cluster.set(Kind::Node, name, "spec taints", taints);
}

fn random_cluster(rng: &mut StdRng) -> Vec<Item> {
    let mut items = Vec::from(NODES.map(node));
    if rng.random_bool(0.7) {
        items[0] = node("a").taint("NoSchedule");
    }
    for name in APPS {
        let replicas = rng.random_range(1..4);
        let places: Vec<_> = (0..replicas)
            .map(|_| *["a", "a", "b", "c"].choose(rng).unwrap())
            .collect();
        items.extend(app(name, &places.join(" "), |pod| pod));
        if rng.random_bool(0.4) {
            items.push(budget(name, 1, replicas));
        }
        if rng.random_bool(0.5) {
            items.push(Item(json!({"kind": "Service", "metadata": {"namespace": "shop", "name": name}, "spec": {"selector": {"app": name}}})));
        }
    }
    items
}

fn random_policy(rng: &mut StdRng, promises: &mut promises::Promises) -> Value {
    let mut plugins = json!({"RemovePodsViolatingNodeTaints": {}});
    let surge = *[
        None,
        Some("Never"),
        Some("Preferred"),
        Some("Preferred"),
        Some("Required"),
    ]
    .choose(rng)
    .unwrap();
    let steers = surge.is_some() && rng.random_bool(0.6);
    if steers && rng.random_bool(0.5) {
        plugins["ConsolidateNodes"] = json!({"maxNodes": 2});
    } else if rng.random_bool(0.7) {
        plugins["RemoveDuplicates"] = json!({});
    }

    let mut policy = Bench::new(plugins).policy;
    if let Some(surge) = surge {
        policy = policy.set("moves", json!({"surge": surge, "steer": steers, "timeout": "30s", "maxInFlight": rng.random_range(1..5)}));
        promises.surges = surge != "Never";
    }
    if rng.random_bool(0.3) {
        policy = policy.set("workloadBudget cooldown", format!("{COOLDOWN}ms"));
        promises.cooldown = COOLDOWN;
    }
    policy.0
}

fn play(seed: u64) -> (Vec<String>, Vec<(Millis, String)>) {
    let played = std::panic::catch_unwind(|| simulate(async { Run::new(seed).play().await }));
    played.unwrap_or_else(|_| (vec!["it panicked".into()], Vec::new()))
}

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("RESEAT_SEEDS") else {
        return USUAL_SEEDS;
    };
    let number = |text: &str| text.parse().expect("RESEAT_SEEDS is N or FIRST..END");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn every_seed_keeps_the_promises() {
    let seeds = chosen_seeds();
    let is_replay = seeds.end == seeds.start + 1;
    if is_replay {
        logs::start(logs::Format::Text, 4, None);
    }
    let seeds = Mutex::new(seeds);
    let failures = Mutex::new(Vec::new());
    let next_seed = || seeds.lock().next();
    let work = || {
        while let Some(seed) = next_seed() {
            let (broken, writes) = play(seed);
            failures.lock().extend(
                broken
                    .first()
                    .map(|promise| format!("seed {seed}: {promise}")),
            );
            if is_replay {
                logs::flush(Duration::from_secs(1));
                for (when, write) in writes {
                    println!("{} {write}", time(when));
                }
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let failures = failures.into_inner();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_seed_replays_exactly() {
    let runs: Vec<_> = (0..8).map(play).collect();
    assert!(runs.iter().any(|(_, writes)| writes.len() > 10));
    assert_eq!(runs, (0..8).map(play).collect::<Vec<_>>());
}
