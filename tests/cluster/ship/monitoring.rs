//! The dashboard and the alerts, on a real Prometheus that scrapes the real binary.

use std::{
    collections::BTreeSet,
    fs,
    sync::atomic::{AtomicBool, Ordering},
};

use serde_json::{Value, json};
use ureq::Agent;

use super::{
    free_port,
    shop::{Shop, intruder},
    source,
};
use crate::lab::{
    api::{array, text},
    objects::pod,
    policy::{Policy, PolicyFile},
    process::{Process, Scratch, isolated, tool},
    program::under_test,
    proxy::Action,
    wait::{self, PATIENCE},
};

const ALERTS: &str = "charts/reseat/files/alerts.yaml";
const DASHBOARD: &str = "charts/reseat/files/dashboard.json";
/// The panels that may rightly show nothing but zeros here. CPU time is counted in whole seconds.
const QUIET: [&str; 4] = ["Failed cycles", "Overdue marks", "Errors a minute", "CPU"];

#[test]
fn every_panel_has_data_and_every_alert_runs() {
    let (shop, files, port) = (Shop::open(), Scratch::new(), free_port());
    // The series of watch errors begins with the first one.
    let failed = AtomicBool::new(false);
    shop.proxy.rule(move |call| {
        let fails = call.is_watch() && !failed.swap(true, Ordering::Relaxed);
        if fails {
            Action::fail(500, "not now")
        } else {
            Action::Pass
        }
    });
    // The first two intruders get no replacement, so their moves stay in flight.
    let policy = Policy::new().deschedule("RemovePodsViolatingNodeTaints", json!({}));
    // With no steering it moves nothing, and only reports.
    let policy = policy.balance("ConsolidateNodes", json!({}));
    let policy = PolicyFile::new(policy.set("moves", json!({"timeout": "1h"})));
    let mut command = isolated(under_test());
    command
        .arg("--kubeconfig")
        .arg(shop.proxy.kubeconfig())
        .arg("--policy-config-file")
        .arg(policy.path())
        .arg("--prices")
        .arg(files.write("prices.yaml", "[{selector: '', hourly: 1}]"));
    command.args([
        "--descheduling-interval=300ms",
        "--bind-address=127.0.0.1",
        &format!("--secure-port={port}"),
    ]);
    let mut reseat = Process::spawn(&mut command, files.path("reseat.log"));
    let prometheus = Prometheus::scraping(port, &files);

    // A rate sees only what happens between scrapes, so these moves come after the first.
    prometheus.await_data("descheduler_pods_evicted_total > 0");
    for app in ["search", "web"] {
        shop.plane.store.load([intruder(app)]);
        wait::until("an eviction", || {
            reseat.assert_running();
            !shop.live().iter().any(|name| name == app)
        });
        shop.plane.store.load([pod("shop", &format!("{app}-next"))
            .replica_of(app)
            .on("free")]);
        prometheus.await_data("descheduler_moves_total > 0");
    }
    prometheus.await_data(r#"descheduler_eviction_outcomes_total{outcome="helped"} == 2"#);
    prometheus.await_data("descheduler_watch_errors_total");
    assert_eq!(
        prometheus.await_data("sum(descheduler_evictions_total)"),
        [4.0]
    );

    let dashboard = fs::read_to_string(source(DASHBOARD)).expect("read the dashboard");
    let alerts = fs::read_to_string(source(ALERTS)).expect("read the alerts");
    for metric in metric_names(&dashboard).union(&metric_names(&alerts)) {
        prometheus.await_data(metric);
    }

    let dashboard: Value = serde_json::from_str(&dashboard).expect("JSON");
    let panels: Vec<_> = array(&dashboard, "/panels")
        .iter()
        .filter(|panel| panel["type"] != "row")
        .collect();
    assert!(panels.len() > QUIET.len());
    for panel in panels {
        let title = text(panel, "/title");
        let mut shown = Vec::new();
        for target in array(panel, "/targets") {
            let query = text(target, "/expr").replace("$job", "reseat");
            let query = query
                .replace("$__range", "5m")
                .replace("$__rate_interval", "5m");
            shown.extend(prometheus.await_data(&query));
        }
        assert!(
            QUIET.contains(&title) || shown.iter().any(|value| *value > 0.0),
            "{title}: {shown:?}"
        );
    }

    let loaded = prometheus.get("rules", &[]).expect("the rules");
    let rules = array(&loaded, "/data/groups/0/rules");
    assert_eq!(rules.len(), alerts.matches("- alert:").count());
    // A busy machine can bring these about.
    let by_the_clock = [
        "ReseatNotRunning",
        "ReseatLoopStalled",
        "ReseatCyclesOverrun",
        "ReseatWatchFailing",
    ];
    for rule in rules {
        let (name, values) = (text(rule, "/name"), prometheus.values(text(rule, "/query")));
        assert!(
            values.is_empty() || by_the_clock.contains(&name),
            "{name} holds on a healthy program"
        );
    }

    let query = |alert| {
        text(
            rules
                .iter()
                .find(|rule| rule["name"] == alert)
                .expect("the alert"),
            "/query",
        )
    };
    policy.publish("profiles: 7");
    prometheus.await_data(query("ReseatPolicyRejected"));
    wait::until("it to count as running", || {
        prometheus.values(query("ReseatNotRunning")).is_empty()
    });
    drop(reseat);
    prometheus.await_data(query("ReseatNotRunning"));
}

/// The metrics that a text names.
fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words
        .filter(|word| word.starts_with("descheduler_") || word.starts_with("process_"))
        .collect()
}

struct Prometheus {
    agent: Agent,
    address: String,
    _process: Process,
}

impl Prometheus {
    /// Scrapes as the chart's ServiceMonitor does, and loads the alerts.
    fn scraping(port: u16, files: &Scratch) -> Self {
        let config = json!({
            "global": {"scrape_interval": "1s"},
            "rule_files": [source(ALERTS)],
            "scrape_configs": [{
                "job_name": "reseat",
                "scheme": "https",
                "honor_labels": true,
                "tls_config": {"insecure_skip_verify": true},
                "static_configs": [{"targets": [format!("127.0.0.1:{port}")]}],
            }],
        });
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = isolated(tool("prometheus"));
        command
            .arg("--config.file")
            .arg(files.write("prometheus.yaml", config));
        command
            .args(["--web.listen-address", &address])
            .arg("--storage.tsdb.path")
            .arg(files.path("data"));
        let mut process = Process::spawn(&mut command, files.path("prometheus.log"));
        let config = Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE));
        let agent = config.build().new_agent();
        wait::until("Prometheus", || {
            process.assert_running();
            agent
                .get(format!("http://{address}/-/ready"))
                .call()
                .is_ok_and(|reply| reply.status().is_success())
        });
        Self {
            agent,
            address,
            _process: process,
        }
    }

    fn get(&self, endpoint: &str, parameters: &[(&str, &str)]) -> Result<Value, ureq::Error> {
        let request = self
            .agent
            .get(format!("http://{}/api/v1/{endpoint}", self.address));
        request
            .query_pairs(parameters.iter().copied())
            .call()?
            .body_mut()
            .read_json()
    }

    /// The values of an instant query, which must run without error.
    #[track_caller]
    fn values(&self, query: &str) -> Vec<f64> {
        let reply = self.get("query", &[("query", query)]).expect("an answer");
        assert_eq!(reply["status"], "success", "{query}: {reply}");
        array(&reply, "/data/result")
            .iter()
            .map(|sample| text(sample, "/value/1").parse().expect("a number"))
            .collect()
    }

    /// Waits for a number, since a slow scrape blanks every series. An idle histogram gives NaN.
    #[track_caller]
    fn await_data(&self, query: &str) -> Vec<f64> {
        let has_number = |values: &Vec<f64>| values.iter().any(|value| value.is_finite());
        wait::poll(&format!("data from {query}"), PATIENCE, || {
            Some(self.values(query)).filter(has_number)
        })
    }
}
