//! The pages of `plan`, `simulate` and `check`, as headless Chromium reads them.

use std::{os::unix::fs::MetadataExt, process::Command};

use serde_json::{Value, json};

use crate::{
    objects::{list, node, pod, snapshot, tainted, taints_policy, with},
    program::{Folder, reseat},
};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// Added to the page, to report what the browser made of it.
const PROBE: &str = r##"<script>
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const texts = (selector, root) => all(selector, root).map(found => found.textContent.trim());
const rows = selector => all(selector + " tbody tr").map(row => texts("td", row));
const target = link => document.getElementById(link.getAttribute("href").slice(1));
const report = {
  facts: texts("dd"),
  figures: texts(".figure b").map(Number),
  groups: texts(".group > summary"),
  cards: all(".node").map(card => texts("h3 b, .pod", card)),
  cpu: all(".node").map(card => texts(".usage span", card)[2]),
  badges: all(".node").map(card => texts("h3 .badge", card).join(" ")),
  freed: texts(".node.freed h3 b"),
  tiles: all(".tile").length,
  signs: texts(".tile").join(""),
  evicted: texts("#evictions td:first-child"),
  linked: all(".pod[href]").map(link => texts("td", target(link))[0]),
  workloads: rows("#workloads"),
  kept: texts("#kept summary"),
  notes: texts(".note").join("\n"),
  overflows: document.documentElement.scrollWidth > innerWidth,
  brokenLinks: all("[href]").filter(link => !target(link)).length,
  active: all("script, [src], [onerror]").length - 1,
};
document.documentElement.textContent = "REPORT" + encodeURIComponent(JSON.stringify(report)) + "REPORT";
</script>"##;

fn render(page: &str) -> Value {
    // The page's own policy would stop the probe, and hide a script that a name had slipped in.
    assert!(page.contains(POLICY));
    let page = page.replace(POLICY, "");
    let folder = Folder::new().file("plan.html", format!("{page}{PROBE}"));
    let is_root = folder.path("").metadata().unwrap().uid() == 0;
    let output = Command::new("chromium")
        .args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
        ])
        .args(["--disable-component-update", "--disable-sync", "--dump-dom"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!(
            "--user-data-dir={}",
            folder.path("profile").display()
        ))
        .arg(format!("file://{}", folder.path("plan.html").display()))
        .output()
        .expect("chromium is not on PATH; tests/run installs it");
    let dom = String::from_utf8_lossy(&output.stdout);
    let report = dom
        .split("REPORT")
        .nth(1)
        .unwrap_or_else(|| panic!("{output:#?}"));
    let json = percent_encoding::percent_decode_str(report).decode_utf8_lossy();
    serde_json::from_str(&json).unwrap_or_else(|error| panic!("{error}: {dom}"))
}

/// The page for the taint strategy on a cluster.
fn page(cluster: impl IntoIterator<Item = Value>, flags: &str) -> String {
    let files = "--policy-config-file ./policy.yaml --snapshot ./cluster";
    Folder::new()
        .file("policy.yaml", taints_policy())
        .file("cluster", snapshot(cluster))
        .run(format!("plan -o html {files} {flags}").trim())
        .ok()
}

fn labelled(node: Value, zone: &str, pool: &str) -> Value {
    let labels = json!({"topology.kubernetes.io/zone": zone, "karpenter.sh/nodepool": pool});
    with(node, json!({"metadata": {"labels": labels}}))
}

#[test]
fn the_page_draws_each_move_on_both_nodes_and_by_workload() {
    let daemon_set = json!([{"kind": "DaemonSet", "name": "logs", "uid": "logs"}]);
    let daemon = json!({"metadata": {"ownerReferences": daemon_set}});
    let cluster = [
        labelled(tainted(node("old")), "east", "spot"),
        labelled(node("new"), "west", "main"),
        pod("api-1", "old", 400),
        pod("web-1", "old", 1000),
        pod("web-2", "new", 1000),
        with(pod("logs-1", "old", 400), daemon),
    ];
    let report = render(&page(cluster, ""));

    let facts = [
        "cluster (2 nodes, 4 pods)",
        "2026-01-15 22:00 UTC",
        "policy.yaml",
        "RemovePodsViolatingNodeTaints",
    ];
    assert_eq!(report["facts"], json!(facts));
    assert_eq!(report["figures"], json!([1, 2, 1, 1]));
    let groups = [
        "east · pool spot 1 node, 2 pods leaving, 0 arriving",
        "west · pool main 1 node, 0 pods leaving, 2 arriving",
    ];
    assert_eq!(report["groups"], json!(groups));
    let cards = [
        ["old", "↑ downtime: api-1", "↑ web-1", "logs-1"],
        ["new", "↓ api-1", "↓ web-1", "web-2"],
    ];
    assert_eq!(report["cards"], json!(cards));
    assert_eq!(report["cpu"], json!(["45% → 10%", "25% → 60%"]));
    assert_eq!(report["freed"], json!(["old"]));
    assert_eq!(report["linked"][1], "shop/web-1");
    let web = [
        "shop/webReplicaSet",
        "2",
        "1",
        "0",
        "east: 1 → 0west: 1 → 2",
        "new: 1 → 2old: 1 → 0",
    ];
    assert_eq!(report["workloads"][1], json!(web));
    assert!(report["kept"][0].as_str().unwrap().contains("DaemonSet"));
    assert_eq!(report["brokenLinks"], 0);
}

#[test]
fn a_pod_that_moves_in_several_cycles_is_drawn_once_leaving_and_once_arriving() {
    let command = "plan --demo --cycles 10 --prediction off";
    let plan = reseat(&format!("{command} -o json")).json();
    let names = crate::program::pods(&plan, "evictions");
    let originals = names.iter().filter(|name| !name.ends_with('\'')).count();
    assert!(originals < names.len());

    let page = reseat(&format!("{command} -o html")).ok();
    let drawn = |class: &str| page.matches(&format!("<a class=\"pod {class}")).count();
    let evictions = plan["evictions"].as_array().unwrap();
    let stranded = evictions.iter().filter(|pod| pod["landsOn"].is_null());
    assert_eq!(drawn("leaving"), originals);
    assert_eq!(drawn("arriving"), originals - stranded.count());
}

#[test]
fn one_namespaces_page_names_no_pod_of_another() {
    let elsewhere = |pod| with(pod, json!({"metadata": {"namespace": "payroll"}}));
    let cluster = [
        tainted(node("old")),
        node("new"),
        pod("web-1", "old", 1000),
        elsewhere(pod("salary-1", "old", 1000)),
        elsewhere(pod("salary-2", "new", 1000)),
    ];
    let page = page(cluster, "-n shop");
    assert!(page.contains("shop/web-1 leaves for new"));
    assert!(page.contains("A pod of another namespace leaves for new"));
    assert!(!page.contains("payroll") && !page.contains("salary"));
}

#[test]
fn the_page_warns_if_no_budgets_were_read() {
    const WARNING: &str = "No PodDisruptionBudgets were read";
    let cluster = [node("a"), node("b"), pod("web-1", "a", 100)];
    let without = Folder::new()
        .file("policy.yaml", taints_policy())
        .file("cluster", list(cluster.clone()).to_string())
        .run("plan -o html --policy-config-file policy.yaml --snapshot cluster");
    assert!(without.stdout.contains(WARNING), "{}", without.stderr);
    assert!(!page(cluster, "").contains(WARNING));
}

#[test]
fn a_large_cluster_gets_a_tile_for_each_node_and_says_what_it_leaves_out() {
    let mut cluster = Vec::new();
    for number in 0..210 {
        let old = format!("old-{number}");
        cluster.extend([tainted(node(&old)), node(&format!("new-{number}"))]);
        for app in ["a", "b", "c", "d", "e"] {
            cluster.push(pod(&format!("{app}{number}-1"), &old, 100));
        }
    }
    let report = render(&page(cluster, ""));
    let length = |key: &str| report[key].as_array().unwrap().len();

    assert_eq!(report["figures"], json!([210, 1050, 1050, 0]));
    assert_eq!(report["tiles"], 420);
    assert_eq!(report["signs"].as_str().unwrap().matches('✓').count(), 210);
    assert_eq!(length("cards"), 200);
    assert_eq!(length("evicted"), 1000);
    assert_eq!(length("workloads"), 500);
    let notes = report["notes"].as_str().unwrap();
    for words in ["here 200 of", "first 1000 of 1050", "first 500 of 1050"] {
        assert!(notes.contains(words), "{notes}");
    }
    assert_eq!(report["brokenLinks"], 0);
    assert_eq!(report["overflows"], false);
}

#[test]
fn markup_in_a_name_stays_text() {
    let name = r#""></b><img src=x onerror="document.body.remove()"><script>document.body.remove()</script>&lt;"#;
    let cluster = [
        labelled(tainted(node(name)), name, name),
        node("new"),
        pod(&format!("{name}-\u{202e}"), name, 1000),
    ];
    let report = render(&page(cluster, ""));

    let pod = format!("{name}-\\u{{202e}}");
    let cards = json!([
        ["new", format!("↓ {pod}")],
        [name, format!("↑ downtime: {pod}")]
    ]);
    assert_eq!(report["cards"], cards);
    let group = report["groups"][1].as_str().unwrap();
    assert!(group.starts_with(&format!("{name} · pool {name}")));
    assert_eq!(report["evicted"], json!([format!("shop/{pod} downtime")]));
    assert_eq!(
        report["workloads"][0][0],
        format!("shop/{name} downtimeReplicaSet")
    );
    assert_eq!(report["active"], 0);
    assert_eq!(report["overflows"], false);
}

fn simulation_page(cluster: impl IntoIterator<Item = Value>, flags: &str) -> String {
    Folder::new()
        .file("policy.yaml", taints_policy())
        .file("cluster", snapshot(cluster))
        .run(&format!("simulate -o html --snapshot cluster {flags}"))
        .ok()
}

#[test]
fn a_simulation_marks_the_nodes_that_change_and_each_pod_that_moves() {
    let cluster = [
        labelled(node("a"), "east", "main"),
        labelled(node("b"), "east", "main"),
        labelled(node("full"), "west", "main"),
        labelled(tainted(node("old")), "west", "main"),
        pod("api-1", "a", 1000),
        pod("web-1", "b", 1000),
        pod("big-1", "full", 4000),
        pod("mail-1", "old", 1000),
    ];
    let flags = "--lose a --drain b --add full=1 -f policy.yaml";
    let report = render(&simulation_page(cluster, flags));

    assert_eq!(report["facts"][2], "policy.yaml");
    assert_eq!(report["figures"], json!([0, 2, 0, 2, 1]));
    let groups = [
        "east · pool main 2 nodes, 1 lost, 1 drained, 2 pods leaving, 0 arriving",
        "west · pool main 3 nodes, 1 added, 1 pod leaving, 3 arriving",
    ];
    assert_eq!(report["groups"], json!(groups));
    let cards = json!([
        ["a", "↑ downtime: api-1"],
        ["b", "↑ downtime: web-1"],
        ["full+1", "↓ api-1", "↓ mail-1", "↓ web-1"],
        ["old", "↑ downtime: mail-1"],
        ["full", "big-1"],
    ]);
    assert_eq!(report["cards"], cards);
    let badges = ["× lost", "− drained", "+ added", "✓ freed tainted", ""];
    assert_eq!(report["badges"], json!(badges));
    assert_eq!(report["cpu"][2], "0% → 75%");
    assert_eq!(report["brokenLinks"], 0);
}

#[test]
fn a_large_simulation_gets_a_marked_tile_for_each_node() {
    let mut cluster = Vec::new();
    for number in 0..300 {
        let name = format!("node-{number}");
        let zone = ["east", "west", "north"][number % 3];
        cluster.push(labelled(node(&name), zone, "main"));
        cluster.push(pod(&format!("web-{number}"), &name, 100));
    }
    let flags = "--lose topology.kubernetes.io/zone=east --add node-1=5";
    let report = render(&simulation_page(cluster, flags));

    assert_eq!(report["tiles"], 305);
    let signs = report["signs"].as_str().unwrap();
    assert_eq!(signs.matches('×').count(), 100);
    assert_eq!(signs.matches('+').count(), 5);
    assert_eq!(report["brokenLinks"], 0);
    assert_eq!(report["overflows"], false);
}

fn check_page(cluster: impl IntoIterator<Item = Value>) -> String {
    Folder::new()
        .file("cluster", snapshot(cluster))
        .run("check -o html --snapshot cluster")
        .ok()
}

#[test]
fn a_check_marks_the_pods_of_the_workloads_with_a_warning() {
    let cluster = [
        node("a"),
        node("b"),
        pod("api-1", "a", 1000),
        pod("api-2", "b", 1000),
        pod("web-1", "b", 100),
        pod("web-2", "b", 100),
    ];
    let report = render(&check_page(cluster));

    assert_eq!(report["figures"], json!([1, 1, 0, 0]));
    let cards = json!([
        ["b", "! web-1: one-node", "! web-2: one-node", "api-2"],
        ["a", "api-1"],
    ]);
    assert_eq!(report["cards"], cards);
    assert_eq!(report["cpu"], json!(["30%", "25%"]));
    assert_eq!(report["brokenLinks"], 0);
}

#[test]
fn a_large_check_draws_only_the_nodes_with_a_warning() {
    let mut cluster = vec![pod("web-1", "node-7", 100), pod("web-2", "node-7", 100)];
    cluster.extend((0..300).map(|number| node(&format!("node-{number}"))));
    let report = render(&check_page(cluster));

    assert_eq!(report["tiles"], 300);
    assert_eq!(report["signs"], "!");
    assert_eq!(report["cards"].as_array().unwrap().len(), 1);
    assert_eq!(report["cards"][0][0], "node-7");
    assert_eq!(report["brokenLinks"], 0);
}
