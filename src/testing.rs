//! Small clusters for unit tests, run through the real decoding, policy and cycle.

use std::{collections::HashMap, fmt::Display};

use serde_json::{Value, json};

use crate::{
    cluster::{Millis, PodRef, Prices, Snapshot},
    cycle::{
        Answer, Batch, Consolidation, CycleInput, Decision, EnabledStrategy, EvictionRequest,
        Evictor, FollowUp, Hint, LastLook, Ledger, Observer, Outcome, Summary, ledger::Move,
    },
    placement::Scheduler,
    policy,
    retry::Exponential,
    strategy::{Gate, Registry},
    wire::file::Contents,
};

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
/// Thursday, 1 January 2026, noon UTC.
pub const NOW: Millis = 1_767_268_800_000;
pub const MINUTE: Millis = 60_000;

pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

pub fn ago(minutes: i64) -> String {
    chrono::DateTime::from_timestamp_millis(NOW - minutes * MINUTE)
        .unwrap()
        .to_rfc3339()
}

/// A Kubernetes object under construction.
#[derive(Clone)]
pub struct Item(pub Value);

/// 4 CPUs and 16 GiB, in the zone that the first letter of its name gives.
pub fn node(name: &str) -> Item {
    Item(json!({
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, ZONE: &name[..1]}},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}},
    }))
}

pub fn nodes(names: &str) -> Vec<Item> {
    names.split(' ').map(node).collect()
}

/// A day-old, ready pod of 100m. Its ReplicaSet and its `app` label are its name up to the dash.
/// An empty node leaves it Pending.
pub fn pod(name: &str, on: &str) -> Item {
    let app = name.split('-').next().unwrap();
    let owner = json!({"kind": "ReplicaSet", "name": app, "uid": app, "controller": true});
    let ready = json!([{"type": "Ready", "status": if on.is_empty() { "False" } else { "True" }}]);
    Item(json!({
        "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "uid": name, "creationTimestamp": ago(1440), "labels": {"app": app}, "ownerReferences": [owner]},
        "spec": {"nodeName": on, "priority": 0, "containers": [{"name": "app", "image": app}]},
        "status": {"phase": if on.is_empty() { "Pending" } else { "Running" }, "startTime": ago(1440), "conditions": ready},
    }))
    .cpu(100)
}

/// `app-1`, `app-2` and so on, one on each of the nodes, each changed by `shape`.
pub fn replicas(app: &str, on: &str, shape: impl Fn(Item) -> Item) -> Vec<Item> {
    on.split(' ')
        .zip(1..)
        .map(|(on, number)| shape(pod(&format!("{app}-{number}"), on)))
        .collect()
}

/// The same as [`replicas`], with their ReplicaSet and its Deployment. The pods come first.
pub fn deployed(app: &str, on: &str, shape: impl Fn(Item) -> Item) -> Vec<Item> {
    let set_name = format!("{app}-v1");
    let mut items = replicas(app, on, |pod| {
        let pod = pod.set("metadata labels pod-template-hash", "v1");
        shape(pod.set("metadata ownerReferences 0 name", &*set_name))
    });
    let count = items.len();
    let owner = json!({"kind": "Deployment", "name": app, "uid": "deployment", "controller": true});
    items.push(Item(json!({
    "kind": "ReplicaSet",
    "metadata": {"namespace": "shop", "name": set_name, "uid": app, "ownerReferences": [owner]},
    "spec": {"replicas": count, "selector": {"matchLabels": {"app": app, "pod-template-hash": "v1"}}},
})));
    items.push(Item(json!({
        "kind": "Deployment",
        "metadata": {"namespace": "shop", "name": app, "uid": "deployment"},
        "spec": {"replicas": count},
        "status": {"replicas": count, "updatedReplicas": count},
    })));
    items
}

/// An object in the namespace `shop`.
pub fn object(kind: &str, name: &str) -> Item {
    Item(json!({"kind": kind, "metadata": {"namespace": "shop", "name": name}}))
}

/// Changes the objects of one kind.
pub fn with(items: Vec<Item>, kind: &str, path: &str, value: Value) -> Vec<Item> {
    let change = |item: Item| {
        if item.0["kind"] == kind {
            item.set(path, value.clone())
        } else {
            item
        }
    };
    items.into_iter().map(change).collect()
}

/// Takes room, and has no owner, so it stays.
pub fn ballast(on: &str, millicores: u32) -> Item {
    pod(&format!("ballast-{on}"), on)
        .cpu(millicores)
        .set("metadata ownerReferences", json!([]))
}

pub fn budget(app: &str, allowed: i32, healthy: i32) -> Item {
    Item(json!({
        "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "shop", "name": app},
        "spec": {"selector": {"matchLabels": {"app": app}}},
        "status": {"disruptionsAllowed": allowed, "currentHealthy": healthy, "desiredHealthy": healthy - allowed},
    }))
}

pub fn in_zone(zone: &str) -> Value {
    json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]})
}

pub fn term(app: &str, key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key})
}

impl Item {
    /// The path is keys and indexes, separated by spaces.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path
            .split(' ')
            .fold(&mut self.0, |at, step| match step.parse::<usize>() {
                Ok(index) => &mut at[index],
                Err(_) => &mut at[step],
            }) = value.into();
        self
    }

    /// With 4 MiB for each millicore, as nodes have.
    pub fn cpu(self, millicores: u32) -> Self {
        self.set(
            "spec containers 0 resources requests",
            json!({"cpu": format!("{millicores}m"), "memory": format!("{}Mi", 4 * millicores)}),
        )
    }

    pub fn taint(self, effect: &str) -> Self {
        self.set(
            "spec taints",
            json!([{"key": "old", "value": "yes", "effect": effect}]),
        )
    }

    pub fn owned_by(self, kind: &str) -> Self {
        self.set("metadata ownerReferences 0 kind", kind)
    }

    pub fn annotate(self, key: &str, value: &str) -> Self {
        self.set(
            &format!("metadata annotations descheduler.alpha.kubernetes.io/{key}"),
            value,
        )
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.set(&format!("metadata labels {key}"), value)
    }

    /// With another tool's annotation.
    pub fn marked(self, key: &str, value: &str) -> Self {
        self.set(&format!("metadata annotations {key}"), value)
    }

    /// For a node.
    pub fn down_for(self, minutes: i64) -> Self {
        let condition =
            json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": ago(minutes)});
        self.set("status conditions", json!([condition]))
    }

    pub fn terminating(self) -> Self {
        self.set("metadata deletionTimestamp", ago(-1))
    }

    /// The scheduler has found no node for it.
    pub fn unschedulable(self) -> Self {
        let refused = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        self.set("status conditions", json!([refused]))
    }

    pub fn unready(self) -> Self {
        self.set("status conditions 0 status", "False")
    }

    pub fn needs_zone(self, zone: &str) -> Self {
        self.set(
            &format!("spec affinity nodeAffinity {REQUIRED} nodeSelectorTerms"),
            json!([in_zone(zone)]),
        )
    }

    pub fn likes_zone(self, zone: &str) -> Self {
        self.set(
            &format!("spec affinity nodeAffinity {PREFERRED}"),
            json!([{"weight": 50, "preference": in_zone(zone)}]),
        )
    }

    pub fn avoids(self, app: &str, key: &str) -> Self {
        self.set(
            &format!("spec affinity podAntiAffinity {REQUIRED}"),
            json!([term(app, key)]),
        )
    }

    pub fn joins(self, app: &str, key: &str) -> Self {
        self.set(
            &format!("spec affinity podAffinity {REQUIRED}"),
            json!([term(app, key)]),
        )
    }

    /// `kind` is podAffinity or podAntiAffinity.
    pub fn prefers(self, kind: &str, app: &str) -> Self {
        self.set(
            &format!("spec affinity {kind} {PREFERRED}"),
            json!([{"weight": 100, "podAffinityTerm": term(app, HOST)}]),
        )
    }

    /// Over zones, with a skew of one.
    pub fn spread(self, when: &str) -> Self {
        let mut constraint = term(self.0["metadata"]["labels"]["app"].as_str().unwrap(), ZONE);
        constraint["maxSkew"] = 1.into();
        constraint["whenUnsatisfiable"] = when.into();
        self.set("spec topologySpreadConstraints", json!([constraint]))
    }

    pub fn host_port(self, port: u16) -> Self {
        self.set("spec containers 0 ports", json!([{"hostPort": port}]))
    }

    pub fn mounts(self, claim: &str) -> Self {
        self.set(
            "spec volumes",
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]),
        )
    }
}

/// A bound claim, and its volume in a zone.
pub fn zonal_claim(name: &str, zone: &str) -> Vec<Item> {
    let reach = json!({"required": {"nodeSelectorTerms": [in_zone(zone)]}});
    vec![
        Item(
            json!({"kind": "PersistentVolumeClaim", "metadata": {"namespace": "shop", "name": name}, "spec": {"volumeName": name, "storageClassName": "disk"}}),
        ),
        Item(
            json!({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": {"nodeAffinity": reach}}),
        ),
    ]
}

impl From<Item> for Vec<Item> {
    fn from(item: Item) -> Self {
        vec![item]
    }
}

/// Joins items and lists of items.
macro_rules! cluster {
    ($($part:expr),* $(,)?) => { [$(Vec::<$crate::testing::Item>::from($part)),*].concat() };
}
pub(crate) use cluster;

pub fn contents(items: &[Item]) -> Contents {
    let mut contents = Contents::default();
    contents
        .read(
            Value::from_iter(items.iter().map(|item| item.0.clone()))
                .to_string()
                .as_bytes(),
        )
        .unwrap();
    contents
}

pub fn scheduler(profile: Value) -> Scheduler {
    let text = json!({"kind": "KubeSchedulerConfiguration", "profiles": [profile]}).to_string();
    let (scheduler, diagnostics) = policy::scheduler::read(&text);
    scheduler.unwrap_or_else(|| panic!("{diagnostics:?}"))
}

pub fn packing_scheduler() -> Scheduler {
    scheduler(
        json!({"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}]}),
    )
}

/// Runs cycles of one policy, and keeps the ledger between them.
pub struct Bench {
    pub policy: Item,
    pub registry: Registry,
    pub prediction: bool,
    pub scheduler: Scheduler,
    pub prices: Prices,
    pub now: Millis,
    pub ledger: Ledger,
    /// By pod. The others are evicted.
    pub answers: HashMap<&'static str, Answer>,
    /// The cluster as the last look finds it.
    pub meanwhile: Option<Vec<Item>>,
    /// What the cycles have handed to the queue.
    pub batches: Vec<Batch>,
    retry: Exponential,
}

/// A profile that enables each of the plugins, given as name and arguments.
pub fn profile(plugins: Value) -> Value {
    let plugins = plugins.as_object().unwrap();
    let registry = Registry::default();
    let point = |name: &String| {
        registry
            .get(name)
            .map_or("deschedule", |entry| entry.point.key())
    };
    let enabled = |key: &str| {
        Vec::from_iter(
            plugins
                .keys()
                .filter(|name| *name != "DefaultEvictor" && point(name) == key),
        )
    };
    json!({
        "pluginConfig": Value::from_iter(plugins.iter().map(|(name, args)| json!({"name": name, "args": args}))),
        "plugins": {"deschedule": {"enabled": enabled("deschedule")}, "balance": {"enabled": enabled("balance")}},
    })
}

impl Bench {
    /// With prediction on.
    pub fn new(plugins: Value) -> Self {
        Self {
            policy: Item(
                json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile(plugins)]}),
            ),
            registry: Registry::default(),
            prediction: true,
            scheduler: Scheduler::default(),
            prices: Prices::default(),
            now: NOW,
            ledger: Ledger::default(),
            answers: HashMap::new(),
            meanwhile: None,
            batches: Vec::new(),
            retry: Exponential::new(
                std::time::Duration::from_secs(60),
                std::time::Duration::from_secs(3600),
            ),
        }
    }

    /// For a test of where pods go, whose pods are mostly sole replicas.
    pub fn allowing_downtime(plugins: Value) -> Self {
        Self::new(plugins).set("allowDowntime", true)
    }

    pub fn unpredicted(plugins: Value) -> Self {
        Self {
            prediction: false,
            ..Self::new(plugins)
        }
    }

    pub fn set(self, path: &str, value: impl Into<Value>) -> Self {
        Self {
            policy: self.policy.set(path, value),
            ..self
        }
    }

    pub fn run(&mut self, items: &[Item]) -> Report {
        let read = policy::read(&self.policy.0.to_string(), &self.registry, &Gate::default());
        let compiled = &read
            .policy
            .unwrap_or_else(|| panic!("{:?}", read.diagnostics))
            .compiled;
        let contents = contents(items);
        let mut report = Report::default();
        let snapshot = &Snapshot::new(&contents.store);
        let Self {
            prediction, now, ..
        } = *self;
        let scheduler = &self.scheduler;
        let retry = &self.retry;
        let usage = &contents.readings;
        let pass = CycleInput {
            snapshot,
            policy: compiled,
            scheduler,
            prices: &self.prices,
            now,
            prediction,
            dry_run: false,
            migrations: true,
            retry,
            usage,
            queue: None,
        };
        let mut evictor = ScriptedEvictor {
            answers: &self.answers,
            batches: &mut self.batches,
            last_look: LastLook::new(pass),
        };
        if let Some(items) = &self.meanwhile {
            let newer = Snapshot::new(&self::contents(items).store);
            evictor.last_look.refresh(newer, now, &self.ledger).unwrap();
        }
        report.summary = pass.run(&mut evictor, &mut report, &mut self.ledger);
        report
    }

    /// The pods that go, sorted and separated by spaces.
    pub fn evicts(mut self, items: &[Item]) -> String {
        self.run(items).evicted()
    }
}

struct ScriptedEvictor<'a> {
    answers: &'a HashMap<&'static str, Answer>,
    batches: &'a mut Vec<Batch>,
    last_look: LastLook<'a>,
}

impl Evictor for ScriptedEvictor<'_> {
    fn enqueue(&mut self, batch: Batch) {
        self.batches.push(batch);
    }

    fn evict(&mut self, request: &EvictionRequest<'_>) -> Answer {
        if let Err(reason) = self.last_look.check(request) {
            return Answer::Kept(reason);
        }
        let answer = self.answers.get(request.pod.name()).cloned();
        let answer = answer.unwrap_or(Answer::Done);
        if answer.outcome().is_evicted() {
            self.last_look.confirm();
        }
        answer
    }
}

#[derive(Default)]
pub struct Report {
    /// Pod, and where it lands.
    pub moves: Vec<(String, Option<String>)>,
    pub kept: Vec<(String, &'static str)>,
    /// Why each of those stays, in words.
    pub sentences: Vec<String>,
    pub downtime: Vec<String>,
    pub hints: Vec<Hint>,
    /// How each queued move is to go.
    queued: Vec<String>,
    /// Why each strategy that picked nothing did so.
    pub idle: Vec<String>,
    pub consolidation: Consolidation,
    pub followed: Vec<FollowUp>,
    pub problems: Vec<String>,
    pub summary: Summary,
}

impl Report {
    pub fn evicted(&self) -> String {
        let mut names: Vec<_> = self.moves.iter().map(|(pod, _)| pod.as_str()).collect();
        names.sort_unstable();
        names.join(" ")
    }

    /// `pod method node` for each queued move, with `past nodes` if it is steered.
    pub fn planned(&self) -> String {
        self.queued.join(", ")
    }

    /// `pod>node` for each move, then `pod:reason` for each pod that stays.
    pub fn story(&self) -> String {
        let moves = self
            .moves
            .iter()
            .map(|(pod, node)| format!("{pod}>{}", node.as_deref().unwrap_or("")));
        moves
            .chain(self.kept.iter().map(|(pod, why)| format!("{pod}:{why}")))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl Observer for Report {
    fn decided(&mut self, decision: &Decision<'_>) {
        let pod = decision.pod.name().to_owned();
        self.hints.extend(decision.hint);
        if let Some(how) = decision.how {
            let to = decision.lands.map_or("-", |node| node.get().name());
            let mut words = vec![&*pod, how.method.label(), to];
            if !how.steered_past.is_empty() {
                words.push("past");
                words.extend(how.steered_past.iter().map(|node| node.name()));
            }
            self.queued.push(words.join(" "));
        }
        if decision.downtime {
            self.downtime.push(pod.clone());
        }
        if let Outcome::Kept(kept) = decision.outcome {
            self.sentences.push(kept.to_string());
        }
        match decision.outcome {
            Outcome::Evicted if decision.in_dry_run_profile => self.kept.push((pod, "on_trial")),
            Outcome::Evicted => self
                .moves
                .push((pod, decision.lands.map(|node| node.name().into()))),
            Outcome::Kept(kept) => self.kept.push((pod, kept.label())),
        }
    }

    fn strategy_ended(&mut self, _: &EnabledStrategy, error: Option<&str>) {
        self.problems.extend(error.map(String::from));
    }

    fn warned(&mut self, _: &EnabledStrategy, warning: &dyn Display) {
        self.problems.push(warning.to_string());
    }

    fn wants_hint(&mut self, _: PodRef<'_>) -> bool {
        true
    }

    fn consolidated(&mut self, _: &EnabledStrategy, report: &Consolidation) {
        self.consolidation = report.clone();
    }

    fn picked_nothing(&mut self, _: &EnabledStrategy, why: &str) {
        self.idle.push(why.into());
    }

    fn followed(&mut self, _: &Move, _: &str, result: FollowUp, _: Option<&str>) {
        self.followed.push(result);
    }
}
