//! What the chart adds for `moves`: permissions, the admission policy and the cleanup hooks.

use serde_json::{Value, json};

use super::{release::Release, shop::Shop};
use crate::lab::{
    api::{array, pod_path, text},
    live::{LiveCluster, Workload, lopsided_nodes},
    objects::node,
    program::Run,
    wait,
};

const TAINTS: &str = "RemovePodsViolatingNodeTaints";
const COST: &str = "controller.kubernetes.io/pod-deletion-cost";
const NOTHING: [&str; 0] = [];

/// Values under which pods leave tainted nodes, and duplicates part.
fn values(moves: Value) -> Value {
    let profile = json!({
        "name": "main",
        "pluginConfig": [{"name": TAINTS}, {"name": "RemoveDuplicates"}],
        "plugins": {"deschedule": {"enabled": [TAINTS]}, "balance": {"enabled": ["RemoveDuplicates"]}},
    });
    json!({"state": {"enabled": false}, "deschedulerPolicy": {"profiles": [profile], "moves": moves}})
}

/// Starts the release's program, and returns when `mail` has a replacement that is not Ready.
fn in_mid_surge(release: &Release<'_>, cluster: &LiveCluster) -> Run {
    cluster.kubelet.hold_unready("mail");
    let mut run = release.program().start();
    run.until("a replacement", |_| {
        let nodes = cluster.nodes_of("mail");
        nodes.len() == 2 && !nodes[0].is_empty()
    });
    run
}

#[test]
fn only_a_policy_with_moves_gets_their_permissions() {
    const SURGE: [&str; 5] = [
        "list deployments.apps",
        "list networkpolicies.networking.k8s.io",
        "patch pods",
        "watch deployments.apps",
        "watch networkpolicies.networking.k8s.io",
    ];
    let both = json!({"surge": "Required", "steer": true});
    let overridden = |top: Value, own: Value| {
        let mut values = values(top);
        values["deschedulerPolicy"]["profiles"][0]["moves"] = own;
        values
    };
    let mut dry_run = values(both.clone());
    dry_run["cmdOptions"] = json!({"dry-run": true});
    let mut external = values(Value::Null);
    external["moves"] = json!({"externalPolicy": {"steer": true}});

    let cases: [(Value, &[&str]); _] = [
        (values(json!({"surge": "Never", "maxInFlight": 5})), &[]),
        (
            values(json!({"surge": "Never", "steer": true})),
            &["patch nodes"],
        ),
        (
            overridden(Value::Null, json!({"surge": "Preferred"})),
            &SURGE,
        ),
        (overridden(both, json!({"steer": false})), &SURGE),
        (
            dry_run,
            &[
                "list deployments.apps",
                "list networkpolicies.networking.k8s.io",
                "watch deployments.apps",
                "watch networkpolicies.networking.k8s.io",
            ],
        ),
        (external, &["patch nodes"]),
    ];
    let shop = Shop::empty();
    let without_moves = Release::install(&shop, &values(Value::Null)).grants();
    assert!(!without_moves.iter().any(|grant| grant.starts_with("patch")));
    for (values, expected) in cases {
        let grants = Release::install(&shop, &values).grants();
        let added: Vec<_> = grants.difference(&without_moves).collect();
        assert_eq!(added, expected, "{values}");
    }
}

#[test]
fn the_admission_policy_allows_moves_and_nothing_else() {
    let shop = Shop::empty();
    let api = &shop.plane.api;
    let mut objects = lopsided_nodes().to_vec();
    objects.push(node("tainted").taint("maintenance", "NoSchedule"));
    let workloads = [
        Workload::new("mail", &["tainted"]),
        Workload::new("search", &["large", "large"]),
    ];
    let cluster = LiveCluster::start(&shop.plane, objects, &workloads);
    let mut values = values(json!({"surge": "Required", "steer": true}));
    values["moves"] = json!({"ownerReferencesEnforced": true});
    let release = Release::install(&shop, &values);
    assert!(!release.notes.contains("WARNING"), "{}", release.notes);

    let bearer = format!("Bearer {}", release.token());
    let attempt = |method: &str, path: &str, body: &Value| {
        let content_type = match method {
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let headers = [
            ("authorization", bearer.as_str()),
            ("content-type", content_type),
        ];
        let path = format!("{path}?dryRun=All");
        let reply = api.send(method, &path, &headers, body.to_string().as_bytes());
        let reply: Value = reply
            .expect("a reply")
            .body_mut()
            .read_json()
            .expect("JSON");
        text(&reply, "/message").to_owned()
    };
    let pod = cluster.pods("mail").remove(0);
    let (pod_path, node_path) = (pod_path(&pod), "/api/v1/nodes/tainted");
    let metadata = |field: &str, value: Value| json!({"metadata": {field: value}});
    // The API server reads admission policies from a cache.
    for path in [&pod_path, node_path] {
        let patch = metadata("labels", json!({"team": "other"}));
        wait::until("the policy to take effect", || {
            !attempt("PATCH", path, &patch).is_empty()
        });
    }

    let mut containers = pod["spec"]["containers"].clone();
    containers[0]["image"] = "example.com/app:2".into();
    let owner_with = |field: &str, value: Value| {
        let mut owners = pod["metadata"]["ownerReferences"].clone();
        owners[0][field] = value;
        metadata("ownerReferences", owners)
    };
    let with_mark = |mut patch: Value| {
        patch["metadata"]["annotations"]["reseat/move"] = "{}".into();
        patch
    };
    let on_pods = [
        (
            with_mark(json!({"spec": {"containers": containers}})),
            "a pod's spec",
        ),
        (
            with_mark(metadata("labels", json!({"team": "other"}))),
            "no label",
        ),
        (
            with_mark(metadata("labels", json!({"app": null}))),
            "no label",
        ),
        (
            with_mark(metadata("labels", json!({"pod-template-hash": "other"}))),
            "only remove",
        ),
        (
            metadata("labels", json!({"pod-template-hash": null})),
            "only remove",
        ),
        (
            with_mark(metadata("annotations", json!({"note": "new"}))),
            "no annotation",
        ),
        (
            metadata("annotations", json!({COST: "-1"})),
            "no annotation",
        ),
        (
            with_mark(metadata("finalizers", json!(["example.com/hold"]))),
            "finalizers",
        ),
        (
            with_mark(metadata("ownerReferences", Value::Null)),
            "no other owner",
        ),
        (
            with_mark(owner_with("name", "other".into())),
            "no other owner",
        ),
        (owner_with("controller", false.into()), "no other owner"),
        (
            with_mark(owner_with("kind", "Deployment".into())),
            "its own Deployment",
        ),
    ];
    let theirs = json!({"key": "maintenance", "effect": "NoSchedule"});
    let adding = |key: &str, effect: &str| json!({"spec": {"taints": [theirs, {"key": key, "effect": effect}]}});
    let on_nodes = [
        (json!({"spec": {"unschedulable": true}}), "cordon"),
        (adding("other", "PreferNoSchedule"), "no taint"),
        (adding("reseat/avoid", "NoExecute"), "no taint"),
        (json!({"spec": {"taints": null}}), "no taint"),
        (metadata("labels", json!({"team": "other"})), "labels"),
        (
            metadata("finalizers", json!(["example.com/hold"])),
            "finalizers",
        ),
        (
            metadata("annotations", json!({"note": "new"})),
            "no annotation",
        ),
    ];
    for (path, cases) in [(pod_path.as_str(), &on_pods[..]), (node_path, &on_nodes)] {
        for (patch, cause) in cases {
            let refusal = attempt("PATCH", path, patch);
            assert!(
                refusal.contains("reseat may") && refusal.contains(cause),
                "{patch}: {refusal}"
            );
        }
    }
    let refusal = attempt("DELETE", &pod_path, &json!({"dryRun": ["All"]}));
    assert!(refusal.contains("reseat may not delete"), "{refusal}");

    // The steered surge of `search` ends, and that of `mail` is undone.
    let mut run = in_mid_surge(&release, &cluster);
    run.until("the steered move", |run| {
        run.logged(&["Moved pod", "search"])
    });
    run.signal("TERM");
    assert!(run.wait().success());
    cluster.await_untouched("mail");
    assert_eq!(cluster.nodes_of("search"), ["large", "small"]);

    cluster.kubelet.release("mail");
    release.program().complete();
    assert_eq!(cluster.nodes_of("mail"), ["large"]);
    assert_eq!(cluster.witness.dipped(), NOTHING);
    assert_eq!(cluster.marked(), NOTHING);

    let patches = shop.proxy.calls(|call| call.method == "PATCH");
    assert!(patches.iter().any(|call| call.concerns("nodes")));
    let sets_cost = |patch: &Value| patch["metadata"]["annotations"][COST].is_string();
    assert!(patches.iter().any(|call| sets_cost(&call.body)));
    let refused = shop.proxy.calls(|call| call.status == Some(403));
    assert!(refused.is_empty(), "{refused:#?}");
}

#[test]
fn hooks_undo_the_moves_when_their_permissions_go() {
    let shop = Shop::empty();
    let nodes = [
        node("tainted").taint("maintenance", "NoSchedule"),
        node("free"),
    ];
    let cluster = LiveCluster::start(&shop.plane, nodes, &[Workload::new("mail", &["tainted"])]);
    let (plain, surging) = (values(Value::Null), values(json!({"surge": "Required"})));
    let mut release = Release::install(&shop, &plain);
    // Dropping a run kills it.
    let leave_a_mark = |release: &Release<'_>| drop(in_mid_surge(release, &cluster));

    release.upgrade(&surging);
    leave_a_mark(&release);
    let mut jobs = 0;
    release.with_hooks(&["rollback", &release.name, "1"], None, || jobs += 1);
    assert_eq!(jobs, 1);
    cluster.await_untouched("mail");

    for (verb, values) in [("upgrade", Some(&plain)), ("uninstall", None)] {
        release.upgrade(&surging);
        leave_a_mark(&release);
        let mut jobs = 0;
        release.with_hooks(&[verb, &release.name], values, || {
            jobs += 1;
            cluster.await_untouched("mail");
            // A daemon that is still up starts another move just after the first hook.
            if jobs == 1 {
                leave_a_mark(&release);
            }
        });
        assert_eq!(jobs, 2, "{verb}");
        let grants = release.grants();
        assert!(!grants.contains("patch pods"), "{verb}: {grants:?}");
    }
    assert_eq!(cluster.witness.dipped(), NOTHING);
}

#[test]
fn the_default_policy_moves_a_sole_replica_with_no_downtime() {
    let shop = Shop::empty();
    let nodes = [
        node("tainted").taint("maintenance", "NoSchedule"),
        node("free"),
    ];
    let cluster = LiveCluster::start(&shop.plane, nodes, &[Workload::new("mail", &["tainted"])]);
    let release = Release::install(&shop, &json!({}));

    let mut run = in_mid_surge(&release, &cluster);
    // `kubectl drain` refuses a pod with no controller, and a DaemonSet would adopt it.
    let pods = shop.plane.api.live_pods();
    let released = pods
        .iter()
        .find(|pod| pod["spec"]["nodeName"] == "tainted")
        .expect("the old pod");
    let mut owners = array(released, "/metadata/ownerReferences").iter();
    assert!(owners.any(|owner| owner["kind"] == "Deployment" && owner["controller"] == true));

    cluster.kubelet.release("mail");
    assert!(run.wait().success());
    assert_eq!(cluster.nodes_of("mail"), ["free"]);
    assert_eq!(cluster.witness.dipped(), NOTHING);
    shop.assert_permitted(&run.log());
}
