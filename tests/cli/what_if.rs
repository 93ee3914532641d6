//! `reseat check` and `reseat simulate`. Their rules are tested beside the code.

use serde_json::json;

use crate::{
    objects::{deployment, list, node, pod, snapshot, tainted, taints_policy},
    program::{Folder, pods, read, reseat},
};

fn stacked(node_name: &str) -> Folder {
    let cluster = snapshot([
        node(node_name),
        node("other"),
        pod("web-1", node_name, 100),
        pod("web-2", node_name, 100),
    ]);
    Folder::new().file("cluster", cluster)
}

#[test]
fn a_finding_has_the_documented_keys() {
    let report = stacked("a").run("check --snapshot cluster -o json").json();
    let expected = json!({
        "rule": "one-node", "severity": "warning", "namespace": "shop", "name": "web",
        "message": "2 pods on a", "cure": "move",
        "advice": "web-1 can go to other; run --recipe fix-placement",
    });
    assert_eq!(report["findings"][0], expected);
}

#[test]
fn the_detailed_exit_code_tells_harm_from_none() {
    let spread = snapshot([
        node("a"),
        node("b"),
        pod("web-1", "a", 100),
        pod("web-2", "b", 100),
    ]);
    let folder = stacked("a").file("spread", spread);
    let cases = [
        ("check --snapshot cluster", 0),
        ("check --snapshot cluster --detailed-exitcode", 2),
        ("check --snapshot spread --detailed-exitcode", 0),
        ("simulate --snapshot cluster --lose a", 0),
        (
            "simulate --snapshot cluster --lose a --detailed-exitcode",
            2,
        ),
        ("simulate --snapshot spread --lose a --detailed-exitcode", 0),
        (
            "simulate --snapshot spread --scale shop/web=99 --detailed-exitcode",
            2,
        ),
        ("simulate --snapshot spread --lose c --detailed-exitcode", 1),
        ("simulate --snapshot spread --add a=0", 1),
        ("simulate --snapshot spread --scale shop/web=+3", 1),
        ("simulate --snapshot spread", 1),
    ];
    for (arguments, expected) in cases {
        assert_eq!(folder.run(arguments).status, Some(expected), "{arguments}");
    }
}

#[test]
fn a_policy_is_planned_on_the_result() {
    let cluster = snapshot([node("a"), pod("web-1", "a", 100), pod("web-2", "a", 100)]);
    let report = Folder::new()
        .file("cluster", cluster)
        .file("policy.yaml", read("policies/fix-placement.yaml"))
        .run("simulate --snapshot cluster --add a=1 -f policy.yaml -o json")
        .json();
    assert_eq!(pods(&report["plan"], "evictions").len(), 1);
    assert_eq!(report["plan"]["evictions"][0]["landsOn"], "a+1");
}

#[test]
fn markup_in_a_name_stays_text() {
    let folder = stacked("<img>&");
    for command in ["check", "simulate --lose other --scale shop/web=3"] {
        let page = folder
            .run(&format!("{command} --snapshot cluster -o html"))
            .ok();
        assert!(
            page.contains("&lt;img&gt;&amp;") && !page.contains("<img"),
            "{page}"
        );
    }
}

#[test]
fn the_verdict_comes_first() {
    let table = reseat("simulate --demo --lose node-old").ok();
    assert!(
        table.starts_with("With node-old lost: 1 pod Pending, "),
        "{table}"
    );
}

#[test]
fn every_format_says_which_kinds_were_not_read() {
    let mut objects = deployment("web", &["a", "b"], 100);
    objects.retain(|object| object["kind"] == "Pod");
    objects.extend([node("a"), node("b")]);
    let folder = Folder::new().file("cluster", list(objects).to_string());
    for (command, key) in [("check", "unchecked"), ("simulate --drain a", "warnings")] {
        let run = |format: &str| folder.run(&format!("{command} --snapshot cluster -o {format}"));
        let json: serde_json::Value = serde_json::from_str(&run("json").stdout).unwrap();
        assert_eq!(run("table").stderr, "", "a terminal shows each once");
        let warnings = json[key].to_string();
        let page = run("html");
        for output in [warnings, run("table").stdout, page.stdout, page.stderr] {
            for kind in ["poddisruptionbudgets", "replicasets", "deployments"] {
                let warning = format!("the snapshot has no {kind}, so ");
                assert!(output.contains(&warning), "{command}, {kind}: {output}");
            }
        }
    }
    let table = folder.run("check --all --snapshot cluster").stdout;
    assert!(
        table.contains("on 2 nodes. Not everything could be checked.\n"),
        "{table}"
    );
    assert_eq!(
        reseat("check --demo -o json").json()["unchecked"],
        json!([])
    );
}

#[test]
fn the_verdict_names_the_policy_and_its_downtime() {
    let cluster = snapshot([tainted(node("old")), node("new"), pod("api-1", "old", 100)]);
    let folder = Folder::new()
        .file("cluster", cluster)
        .file("taints.yaml", taints_policy());
    let command = "simulate --snapshot cluster --add new=1 -f ./taints.yaml";

    let table = folder.run(command).ok();
    let verdict = "With 1 node added: 0 pods Pending, 0 workloads down, 0 pods placed. \
                   Then taints.yaml: 1 pod to evict, 0 kept. \
                   1 eviction with downtime: the workload has no other Ready pod.";
    assert_eq!(table.lines().next(), Some(verdict));
    let report = folder.run(&format!("{command} -o json")).json();
    assert_eq!(report["policy"], "taints.yaml");
}

#[test]
fn plan_and_simulate_round_a_share_alike() {
    // 62.5% of the node's cores.
    let cluster = snapshot([tainted(node("old")), node("new"), pod("api-1", "old", 2500)]);
    let folder = Folder::new()
        .file("cluster", cluster)
        .file("policy.yaml", taints_policy());
    for command in ["plan -f policy.yaml", "simulate --lose old"] {
        let table = folder.run(&format!("{command} --snapshot cluster")).ok();
        assert!(table.contains(" 63%") && !table.contains("62%"), "{table}");
    }
}

#[test]
fn a_workload_to_scale_goes_by_any_name_of_its_kind() {
    let scale = |workload: &str| reseat(&format!("simulate --demo --scale {workload}=5"));
    let expected = scale("shop/web").stdout;
    assert!(expected.starts_with("With "), "{expected}");
    for workload in ["shop/deploy/web", "shop/deployments/web"] {
        assert_eq!(scale(workload).stdout, expected, "{workload}");
    }
    assert_eq!(
        scale("shop/sts/web").stderr,
        "error: --scale: shop/web is a Deployment, not a StatefulSet\n"
    );
}

#[test]
fn a_simulation_that_fails_still_says_what_was_not_read() {
    let by_class = json!({"priorityThreshold": {"name": "high"}});
    let profile = json!({
        "name": "main",
        "pluginConfig": [{"name": "DefaultEvictor", "args": by_class}, {"name": "RemoveDuplicates"}],
        "plugins": {"balance": {"enabled": ["RemoveDuplicates"]}},
    });
    let policy = json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]});
    let folder = stacked("a")
        .file("nodes", list([node("a")]).to_string())
        .file("policy.json", policy.to_string());
    let cases = [
        ("--snapshot nodes --scale shop/web=3", "pods"),
        (
            "--snapshot cluster --add a=1 -f policy.json",
            "priorityclasses",
        ),
    ];
    for (arguments, kind) in cases {
        let ran = folder.run(&format!("simulate {arguments}"));
        let warning = format!("warning: the snapshot has no {kind}, ");
        assert!(
            ran.status == Some(1) && ran.stderr.contains(&warning),
            "{ran:#?}"
        );
    }
}
