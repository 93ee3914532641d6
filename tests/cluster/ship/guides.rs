//! Follows the guides as a reader would, one after another, on one cluster.
//!
//! Each command of a `sh` block must succeed. So must each `$ ` line of a `console` block, and print
//! what follows it. A `yaml` block that starts with a comment such as `# prices.yaml` is saved.

use std::{
    env, fs,
    os::unix::fs::symlink,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{release::Release, shop::Shop, source};
use crate::lab::{
    api::{array, name, text},
    helm,
    live::{LiveCluster, Workload},
    objects::{ZONE, node, selector},
    process::{Process, Scratch, tool},
    program::{Run, under_test},
    wait,
};

#[path = "../../../src/manual.rs"]
#[expect(dead_code, reason = "no part of a guide is marked as generated")]
mod pages;

const GUIDES: [&str; 6] = [
    "install",
    "rebalance",
    "drain",
    "cutting-cost",
    "application-teams",
    "incident",
];
const CORDON: &str = "node.kubernetes.io/unschedulable";
/// These show what the daemon has stored, which lags behind the cluster.
const READINGS: [&str; 2] = ["reseat status", "reseat history"];

#[test]
fn every_command_of_the_guides_works_and_prints_what_they_show() {
    let shop = Shop::of_its_own();
    let cluster = start_cluster(&shop);
    let mut reader = Reader::new(&shop);
    for guide in GUIDES {
        let path = format!("docs/{guide}.md");
        let page = pages::read(&path);
        let mut parts: Vec<_> = page.split("```").map(String::from).collect();
        for block in parts.iter_mut().skip(1).step_by(2) {
            *block = reader.follow(block);
        }
        pages::assert_current(&path, &parts.join("```"));
    }

    // kubectl evicts `web`, which has no budget. Only reseat moves `mail`.
    assert!(!cluster.witness.dipped().contains(&"mail".into()));
    assert_eq!(cluster.marked(), [""; 0]);
    assert!(reader.has_shown_the_cost);
}

/// Both replicas of `web` share a node, and the budget of `mail` allows no eviction.
fn start_cluster(shop: &Shop) -> LiveCluster {
    let api = &shop.plane.api;
    define_kind(shop, "karpenter.sh", "NodePool", "Cluster");
    define_kind(shop, "karpenter.sh", "NodeClaim", "Cluster");
    define_kind(
        shop,
        "monitoring.coreos.com",
        "ServiceMonitor",
        "Namespaced",
    );
    define_kind(
        shop,
        "monitoring.coreos.com",
        "PrometheusRule",
        "Namespaced",
    );
    // The test runs the release's program itself, so this keeps its pods from being made.
    let limits = json!([{"type": "Pod", "min": {"cpu": "1000"}}]);
    api.create(
        "/api/v1/namespaces/kube-system/limitranges",
        &json!({"metadata": {"name": "no-pods"}, "spec": {"limits": limits}}),
    );

    // They differ in size, so that the scheduler has no tie to break.
    let machines = [
        ("worker-1", "a", "standard-2", "1"),
        ("worker-2", "b", "standard-8", "8"),
        ("worker-3", "a", "standard-2", "2"),
    ];
    let nodes = machines.map(|(name, zone, kind, cpu)| {
        node(name)
            .label(ZONE, zone)
            .label("node.kubernetes.io/instance-type", kind)
            .label("karpenter.sh/nodepool", "default")
            .offers("cpu", cpu)
    });
    let workloads = [
        Workload::new("web", &["worker-1", "worker-1"]),
        Workload::new("mail", &["worker-3"]),
    ];
    let cluster = LiveCluster::start(&shop.plane, nodes, &workloads);
    let budgets = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets";
    let spec = json!({"minAvailable": 1, "selector": selector("mail")});
    api.create(
        budgets,
        &json!({"metadata": {"name": "mail"}, "spec": spec}),
    );
    wait::until("the budget's status", || {
        api.get(&format!("{budgets}/mail"))["status"]["currentHealthy"] == 1
    });
    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "default"}, "spec": {}});
    wait::until("a NodePool", || {
        api.try_call("POST", "/apis/karpenter.sh/v1/nodepools", Some(&pool))
            .is_ok()
    });
    cluster
}

fn define_kind(shop: &Shop, group: &str, kind: &str, scope: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": anything}});
    let definition = json!({
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]},
    });
    shop.plane.api.create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &definition,
    );
}

struct Reader<'s> {
    shop: &'s Shop,
    release: Release<'s>,
    /// What the release's pod would run.
    daemon: Option<Run>,
    /// Stands for the checkout.
    folder: Scratch,
    has_shown_the_cost: bool,
}

impl<'s> Reader<'s> {
    fn new(shop: &'s Shop) -> Self {
        let folder = Scratch::new();
        fs::create_dir(folder.path("bin")).expect("make a folder");
        let links = [
            (source("charts"), "charts"),
            (under_test(), "bin/reseat"),
            (tool("helm"), "bin/helm"),
            (tool("kubectl"), "bin/kubectl"),
        ];
        for (target, link) in links {
            symlink(target, folder.path(link)).expect("make a link");
        }
        Self {
            shop,
            release: Release::named(shop, "reseat", "kube-system"),
            daemon: None,
            folder,
            has_shown_the_cost: false,
        }
    }

    /// Returns the block as it should be.
    fn follow(&mut self, block: &str) -> String {
        let (language, body) = block.split_once('\n').expect("a line after the fence");
        match language {
            "yaml" => {
                let (comment, _) = body.split_once('\n').expect("a first line");
                self.folder
                    .write(comment.strip_prefix("# ").expect("a file name"), body);
            }
            "sh" => {
                for command in body.replace("\\\n", "").lines() {
                    self.run(command);
                }
            }
            "console" => {
                let mut transcript = format!("{language}\n");
                for exchange in format!("\n{}", body.trim_end()).split("\n$ ").skip(1) {
                    let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
                    transcript += &format!("$ {command}\n{}\n", self.output(command, shown));
                }
                return transcript;
            }
            _ => panic!("nothing checks a block of {language:?}"),
        }
        block.into()
    }

    /// What the guide shows, if the command prints that, and else what it does print.
    fn output(&mut self, command: &str, shown: &str) -> String {
        let began = Instant::now();
        loop {
            let printed = self.run(command);
            let printed = printed.trim_end();
            if printed == shown
                || (!command.contains("--demo") && outline(printed) == outline(shown))
            {
                return shown.into();
            }
            let may_lag = READINGS.iter().any(|reading| command.starts_with(reading));
            if !may_lag || began.elapsed() > Duration::from_secs(15) {
                eprintln!("$ {command}\n{printed}");
                return printed.into();
            }
        }
    }

    fn run(&mut self, command: &str) -> String {
        let mut shell = helm::with_own_home("bash", &self.folder);
        let path = env::var("PATH").unwrap_or_default();
        shell
            .args([
                "-eu",
                "-o",
                "pipefail",
                "-c",
                &format!("exec >&2; {command}"),
            ])
            .current_dir(self.folder.path("."))
            .env(
                "PATH",
                format!("{}:{path}", self.folder.path("bin").display()),
            )
            .env("KUBECONFIG", self.shop.plane.kubeconfig())
            .env("IMAGE", "example.com/reseat");
        let is_helm = command.starts_with("helm ");
        if is_helm {
            self.stop_daemon();
        }
        let mut process = Process::spawn(&mut shell, self.folder.path("output"));
        let status = wait::poll(command, 3 * wait::PATIENCE, || {
            if is_helm {
                self.release.run_jobs(|_| {});
            }
            if command.starts_with("kubectl drain") {
                self.taint_cordoned_nodes();
            }
            process.poll()
        });
        assert!(status.success(), "$ {command}\n{}", process.log());
        if command.starts_with("kubectl uncordon") {
            self.taint_cordoned_nodes();
        }
        if is_helm && !command.starts_with("helm uninstall") {
            self.start_daemon();
        }
        process.log()
    }

    fn start_daemon(&mut self) {
        let mut daemon = self.release.program().start();
        daemon.until("a cycle and its moves", |daemon| {
            let is_at_rest = |gauge| daemon.metrics().count(gauge, &[]) == 0.0;
            daemon.cycles() > 0 && is_at_rest("moves_waiting") && is_at_rest("moves_in_flight")
        });
        let cost = daemon
            .metrics()
            .find("consolidation_hourly_cost", &[("set", "in_use")]);
        self.has_shown_the_cost |= cost.is_some_and(|cost| cost > 0.0);
        self.daemon = Some(daemon);
    }

    fn stop_daemon(&mut self) {
        let Some(mut daemon) = self.daemon.take() else {
            return;
        };
        daemon.signal("TERM");
        assert!(daemon.wait().success());
        let refused = self.shop.proxy.calls(|call| call.status == Some(403));
        assert!(refused.is_empty(), "{refused:#?}");
    }

    /// The part of the node lifecycle controller, which would also take the nodes for dead.
    fn taint_cordoned_nodes(&self) {
        let api = &self.shop.plane.api;
        for node in api.list("/api/v1/nodes") {
            // It waits for kubectl to evict `web`, or the daemon might get there first.
            let mut web = api
                .live_pods()
                .into_iter()
                .filter(|pod| name(pod).starts_with("web"));
            let is_cordoned = node["spec"]["unschedulable"] == true
                && web.all(|pod| pod["spec"]["nodeName"] != name(&node));
            let mut taints = array(&node, "/spec/taints").to_vec();
            let is_cordon = |taint: &Value| taint["key"] == CORDON;
            if is_cordoned == taints.iter().any(is_cordon) {
                continue;
            }
            taints.retain(|taint| !is_cordon(taint));
            if is_cordoned {
                taints.push(json!({"key": CORDON, "effect": "NoSchedule"}));
            }
            let version = text(&node, "/metadata/resourceVersion");
            let patch =
                json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}});
            // After a conflict, the next look tries again.
            let _ = api.try_call(
                "PATCH",
                &format!("/api/v1/nodes/{}", name(&node)),
                Some(&patch),
            );
        }
    }
}

/// The words of a live output, without the times, the durations and the names of pods, which differ
/// from run to run.
fn outline(output: &str) -> Vec<&str> {
    let varies = |word: &str| {
        let has_digit = word.contains(|letter: char| letter.is_ascii_digit());
        has_digit && !word.starts_with("worker-") && word.parse::<u32>().is_err()
    };
    // A drain says this only if the pod is still there when it looks.
    let lines = output
        .lines()
        .filter(|line| !line.starts_with("Waiting for"));
    lines
        .flat_map(str::split_whitespace)
        .map(|word| if varies(word) { "*" } else { word })
        .collect()
}
