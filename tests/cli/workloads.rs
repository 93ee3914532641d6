//! `explain` for a workload, and how it tells a kind from a namespace.

use serde_json::{Value, json};

use crate::{
    objects::{deployment, node, pod, snapshot, tainted, taints_policy, with},
    program::{Folder, Ran, reseat},
};

fn explain(arguments: &str) -> Ran {
    let owned_by = |kind, name| json!({"metadata": {"ownerReferences": [{"kind": kind, "name": name, "uid": name}]}});
    let in_deploy = json!({"metadata": {"namespace": "deploy"}});
    let mut cluster = vec![
        tainted(node("old")),
        node("new"),
        with(pod("db-0", "new", 100), owned_by("StatefulSet", "db")),
        with(pod("sum-x", "new", 100), owned_by("Job", "sum")),
        with(pod("game-x", "new", 100), owned_by("CloneSet", "game")),
        with(pod("web", "old", 100), in_deploy),
    ];
    cluster.extend(deployment("web", &["new", "old"], 100));
    Folder::new()
        .file("policy.yaml", taints_policy())
        .file("cluster", snapshot(cluster))
        .run(&format!(
            "explain -f policy.yaml --snapshot cluster {arguments}"
        ))
}

#[test]
fn a_workload_goes_by_any_of_kubectls_names() {
    let web = ["web-1", "web-2"];
    let cases: [(&str, &str, &[&str]); _] = [
        ("-n shop deploy/web", "Deployment", &web),
        ("-n shop deployment/web", "Deployment", &web),
        ("-n shop Deployments.apps/web", "Deployment", &web),
        ("shop/deploy/web", "Deployment", &web),
        ("-n shop rs/web-abc", "ReplicaSet", &web),
        ("-n shop sts/db", "StatefulSet", &["db-0"]),
        ("-n shop job/sum", "Job", &["sum-x"]),
        ("-n shop cloneset/game", "CloneSet", &["game-x"]),
    ];
    for (arguments, kind, pods) in cases {
        let workload = &explain(&format!("{arguments} -o json")).json()["workload"];
        assert_eq!(workload["kind"], kind, "{arguments}");
        assert_eq!(workload["pods"], json!(pods), "{arguments}");
    }
}

#[test]
fn a_workloads_explanation_has_its_own_pods_and_no_others() {
    let explained = explain("-n shop deploy/web -o json").json();
    let picks = explained["strategies"][0]["picks"].as_array().unwrap();
    let picked: Vec<&Value> = picks.iter().map(|pick| &pick["pod"]).collect();
    assert_eq!(picked, ["shop/web-2"]);

    let text = explain("-n shop deploy/web").ok();
    let start = "Deployment shop/web\n  2 pods: web-1, web-2\n";
    assert!(text.starts_with(start), "{text}");
    let text = explain("-n shop sts/db").ok();
    let passed_over = "Picks none of its pods.\n  Does not pick db-0: it tolerates";
    assert!(text.contains(passed_over), "{text}");
}

#[test]
fn a_pod_that_one_strategy_evicts_is_not_said_to_stay() {
    let text = reseat("explain --demo -n shop deploy/web").ok();
    assert!(text.contains("Picks shop/web-1"), "{text}");
    assert!(!text.contains("would stay"), "{text}");
}

#[test]
fn a_strategy_that_goes_by_nodes_says_how_a_workloads_node_stands() {
    let text = reseat("explain --demo -n shop deploy/db").ok();
    let rating = "LowNodeUtilization (profile \"load\")\n  The node of db-1: underused: cpu 25%";
    assert!(text.contains(rating), "{text}");
}

#[test]
fn a_pending_pod_is_said_to_be() {
    let pending = json!({"spec": {"nodeName": null}, "status": {"phase": "Pending"}});
    let cluster = [node("a"), node("b"), with(pod("web-1", "a", 9000), pending)];
    let text = Folder::new()
        .file("policy.yaml", taints_policy())
        .file("cluster", snapshot(cluster))
        .run("explain -f policy.yaml --snapshot cluster shop/web-1")
        .ok();
    assert!(text.starts_with("Pod shop/web-1, Pending\n"), "{text}");
    assert!(
        text.contains("Fits on 0 nodes") && !text.contains("would stay"),
        "{text}"
    );
}

#[test]
fn a_namespace_can_be_called_deploy() {
    for arguments in ["deploy/web", "-n deploy deploy/web", "-n deploy pod/web"] {
        let explained = explain(&format!("{arguments} -o json")).json();
        assert_eq!(explained["pod"], "deploy/web", "{arguments}");
    }
}

#[test]
fn a_name_that_matches_nothing_gets_a_hint() {
    let cases = [
        ("-n shop deploy/wep", "did you mean web?"),
        ("sts/db", "\"default\"; did you mean -n shop?"),
        ("shop/quite-gone", "or give --state-configmap"),
        ("-n other shop/web-1", "is not in the namespace other"),
        ("-n other shop/sts/db", "is not in the namespace other"),
        ("-n shop cronjob/sum", "name one of those, as job/NAME"),
        ("old", "did you mean node/old?"),
        ("shop/", "KIND/NAME or NAMESPACE/KIND/NAME"),
        ("a/b/c/d", "KIND/NAME or NAMESPACE/KIND/NAME"),
    ];
    for (arguments, end) in cases {
        let refusal = explain(arguments).refusal();
        assert!(refusal.ends_with(end), "{arguments}: {refusal}");
    }
}

#[test]
fn a_name_of_another_kind_gets_a_hint() {
    for name in ["shop/sts/web", "shop/web"] {
        let error = reseat(&format!("explain --demo {name}")).stderr;
        let hint = "; did you mean shop/Deployment/web?\n";
        assert!(error.ends_with(hint), "{name}: {error}");
    }
}

#[test]
fn a_plan_for_a_mistyped_namespace_gets_a_warning() {
    assert_eq!(
        reseat("plan --demo -n shopp").stderr,
        "warning: the namespace \"shopp\" has no pods; did you mean shop?\n"
    );
    assert_eq!(reseat("plan --demo -n shop").stderr, "");
}
