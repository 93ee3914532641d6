//! `reseat drain --dry-run` on files: what moves and how, and what blocks it.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{
    objects::{deployment, node, pod, snapshot, with},
    program::{Folder, Ran, pods, reseat},
};

fn drain(cluster: &[Value], arguments: &str) -> Ran {
    let folder = Folder::new().file("cluster", snapshot(cluster.to_vec()));
    folder.run(&format!("drain --dry-run --snapshot cluster {arguments}"))
}

/// Each blocker of draining `old`, as `POD: REASON`.
fn blockers(cluster: &[Value], flags: &str) -> Vec<String> {
    let ran = drain(cluster, &format!("old -o json {flags}"));
    let plan: Value = serde_json::from_str(&ran.stdout).unwrap();
    let mut found = Vec::new();
    for blocker in plan["blockers"].as_array().unwrap() {
        let [pod, reason] = ["pod", "reason"].map(|key| blocker[key].as_str().unwrap());
        found.push(format!("{pod}: {reason}"));
    }
    assert_eq!(ran.status, Some(i32::from(!found.is_empty())), "{ran:#?}");
    found
}

fn on_old(name: &str, patch: Value) -> Value {
    with(pod(name, "old", 100), patch)
}

fn owned_by(kind: &str) -> Value {
    let owner = json!({"kind": kind, "name": "owner", "uid": kind, "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn budget(app: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "shop", "name": app},
        "spec": with(spec, json!({"selector": {"matchLabels": {"app": app}}})),
        "status": {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1},
    })
}

/// One pod of each kind that a flag decides on, and some that need none.
fn mixed_cluster() -> Vec<Value> {
    let no_owner = json!({"metadata": {"ownerReferences": []}});
    let volume = |source: &str| json!({"spec": {"volumes": [{"name": "data", source: {}}]}});
    let mut cluster = vec![
        node("old"),
        node("new"),
        on_old("agent-1", owned_by("DaemonSet")),
        on_old("bare-1", no_owner.clone()),
        on_old("batch-1", with(owned_by("Job"), volume("emptyDir"))),
        on_old("dns-1", json!({"spec": {"priority": 2_000_000_000}})),
        on_old(
            "done-1",
            with(no_owner, json!({"status": {"phase": "Succeeded"}})),
        ),
        on_old("etcd-1", annotated("kubernetes.io/config.mirror", "1")),
        on_old("logs-1", volume("hostPath")),
        on_old("shy-1", annotated("karpenter.sh/do-not-disrupt", "true")),
    ];
    cluster.extend(deployment("web", &["old"], 100));
    cluster
}

#[test]
fn every_blocker_is_named_with_its_cure() {
    let mut cluster = mixed_cluster();
    cluster.push(pod("trainer-1", "old", 3000));
    cluster.push(pod("filler-1", "new", 2000));
    assert_snapshot!(drain(&cluster, "old").transcript());
}

#[test]
fn each_flag_lifts_only_its_own_blockers() {
    let cases: [(&str, &[&str]); _] = [
        (
            "",
            &[
                "bare-1: no_owner",
                "batch-1: job_pod",
                "batch-1: local_storage",
                "shy-1: do_not_disrupt",
            ],
        ),
        ("--force", &["batch-1: local_storage"]),
        (
            "--delete-emptydir-data",
            &[
                "bare-1: no_owner",
                "batch-1: job_pod",
                "shy-1: do_not_disrupt",
            ],
        ),
        ("--force --delete-emptydir-data --ignore-daemonsets", &[]),
        (
            "--force --delete-emptydir-data --ignore-daemonsets=false",
            &["agent-1: daemon_set"],
        ),
    ];
    for (flags, expected) in cases {
        assert_eq!(blockers(&mixed_cluster(), flags), expected, "{flags}");
    }
}

#[test]
fn force_moves_no_daemon_set_or_static_pod() {
    let plan = drain(
        &mixed_cluster(),
        "old -o json --force --delete-emptydir-data",
    )
    .json();
    assert_eq!(
        pods(&plan, "moves"),
        ["bare-1", "batch-1", "dns-1", "logs-1", "shy-1", "web-1"]
    );
    assert_eq!(pods(&plan, "staying"), ["agent-1", "etcd-1"]);
    assert_eq!(pods(&plan, "finished"), ["done-1"]);
}

#[test]
fn a_protected_pod_with_no_room_has_both_blockers() {
    let cluster = [
        node("old"),
        node("new"),
        with(pod("batch-1", "old", 3000), owned_by("Job")),
        pod("filler-1", "new", 2000),
    ];
    assert_eq!(
        blockers(&cluster, ""),
        ["batch-1: job_pod", "batch-1: fits_nowhere"]
    );
    let forced = drain(&cluster, "old --force -o json").json();
    assert_eq!(forced["blockers"], json!([]));
    assert_eq!(forced["moves"][0]["despite"]["reason"], "fits_nowhere");
}

#[test]
fn only_a_surge_gets_past_min_available_and_nothing_past_max_unavailable_0() {
    let mut cluster = vec![
        node("old"),
        node("new"),
        pod("db-1", "old", 100),
        budget("db", json!({"minAvailable": 1})),
        budget("mail", json!({"minAvailable": 1})),
        budget("vault", json!({"maxUnavailable": 0})),
    ];
    cluster.extend(deployment("mail", &["old"], 100));
    cluster.extend(deployment("vault", &["old"], 100));
    let plan = drain(&cluster, "old -o json").json();
    assert_eq!(plan["blockers"], json!([]));
    assert_eq!(pods(&plan, "waits"), ["db-1", "vault-1"]);
}

#[test]
fn drained_nodes_take_none_of_each_others_pods() {
    let in_pool = |name| with(node(name), json!({"metadata": {"labels": {"pool": "old"}}}));
    let cluster = [
        in_pool("a"),
        in_pool("b"),
        node("new"),
        pod("api-1", "a", 100),
        pod("filler-1", "new", 3000),
    ];
    for nodes in ["-l pool=old", "node/a b"] {
        let plan = drain(&cluster, &format!("{nodes} -o json")).json();
        assert_eq!(plan["nodes"], json!(["a", "b"]));
        assert_eq!(plan["moves"][0]["landsOn"], "new");
    }
}

#[test]
fn an_unready_pod_on_a_node_that_is_down_is_evicted_first() {
    let not_ready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let mut cluster = vec![with(node("old"), not_ready.clone()), node("new")];
    cluster.extend(deployment("web", &["old"], 100));
    let web = cluster.pop().unwrap();
    cluster.push(with(web, not_ready));

    let plan = drain(&cluster, "old -o json").json();
    assert_eq!(pods(&plan, "moves"), ["web-1"]);
    assert_eq!(plan["moves"][0]["how"]["method"], "evict");
}

#[test]
fn kubectls_spellings_are_accepted() {
    let expected = reseat("drain --demo --dry-run node-a").ok();
    let spelled = "drain node/node-a --demo --dry-run=client --ignore-daemonsets --grace-period -1 --timeout=0";
    assert_eq!(reseat(spelled).ok(), expected);
}

#[test]
fn bad_input_is_refused() {
    let cases = [
        ("--demo node-a", "need --dry-run=client"),
        ("--demo --dry-run=none node-a", "need --dry-run=client"),
        ("--demo --dry-run=server node-a", "need --dry-run=client"),
        ("--demo --dry-run node-nwe", "did you mean node-new?"),
        ("--demo --dry-run -l pool=typo", "matches no node"),
        ("--demo --dry-run --selector=", "would drain every node"),
        ("--demo --dry-run -l disk=ssd node-a", "cannot be used with"),
        ("--demo --dry-run", "required"),
    ];
    for (arguments, message) in cases {
        let ran = reseat(&format!("drain {arguments}"));
        assert!(
            ran.status == Some(1) && ran.stderr.contains(message),
            "{arguments}: {ran:#?}"
        );
    }
}

#[test]
fn the_plan_says_if_an_unready_pod_elsewhere_has_used_the_budget_up() {
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let spent = json!({"status": {"expectedPods": 2}});
    let cluster = [
        node("old"),
        node("new"),
        pod("web-1", "old", 100),
        with(pod("web-2", "new", 100), unready),
        with(budget("web", json!({"minAvailable": 1})), spent),
    ];
    let plan = drain(&cluster, "old -o json").json();
    assert_eq!(plan["moves"][0]["heldBy"]["reason"], "pdb");
    let table = drain(&cluster, "old").ok();
    let held = "0 blockers. 1 pod must wait first.\n";
    assert!(table.contains(held), "{table}");
}
