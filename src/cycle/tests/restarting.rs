//! No pod goes whose replacement could not start.

use serde_json::{Value, json};

use super::{everything, taints};
use crate::testing::*;

const OS: &str = "kubernetes.io/os";
const ARCH: &str = "kubernetes.io/arch";

fn story(items: Vec<Item>) -> String {
    let items = cluster![node("a").taint("NoSchedule"), node("b"), items];
    Bench::new(taints()).run(&items).story()
}

fn disk(mode: &str) -> Vec<Item> {
    let spec = json!({"csi": {"driver": "disks", "volumeHandle": "1"}});
    cluster![
        object("PersistentVolumeClaim", "data")
            .set("spec", json!({"volumeName": "data", "accessModes": [mode]})),
        Item(json!({"kind": "PersistentVolume", "metadata": {"name": "data"}, "spec": spec})),
    ]
}

fn server() -> Item {
    pod("server", "a").mounts("data")
}

#[test]
fn a_pod_stays_with_a_disk_that_another_holds() {
    let indexer = || {
        pod("indexer", "a")
            .mounts("data")
            .set("spec tolerations", json!([{"operator": "Exists"}]))
    };
    let finished = indexer().set("status phase", "Succeeded");
    assert_eq!(
        story(cluster![disk("ReadWriteOnce"), server(), indexer()]),
        "server:shared_volume"
    );
    assert_eq!(
        story(cluster![disk("ReadWriteMany"), server(), indexer()]),
        "server>b"
    );
    assert_eq!(
        story(cluster![disk("ReadWriteOnce"), server(), finished]),
        "server>b"
    );
}

#[test]
fn a_pod_stays_while_its_claim_is_being_deleted() {
    let deleted = with(
        disk("ReadWriteOnce"),
        "PersistentVolumeClaim",
        "metadata deletionTimestamp",
        json!(ago(60)),
    );
    let items = cluster![nodes("a b"), deleted.clone(), server()];
    assert_eq!(story(cluster![deleted, server()]), "server:claim_deleted");
    assert_eq!(Bench::new(everything()).evicts(&items), "");
}

#[test]
fn a_stateful_sets_pod_waits_for_those_before_it() {
    let db = |ordinal: u32, on| pod(&format!("db-{ordinal}"), on).owned_by("StatefulSet");
    let set = |spec: Value| {
        object("StatefulSet", "db")
            .set("spec", spec)
            .set("spec replicas", 5)
    };
    let rest = || cluster![db(1, "b"), db(2, "b"), db(3, "a"), db(4, "b")];
    let ordered = || set(json!({}));
    let cases = [
        (cluster![ordered(), db(0, "b"), rest()], "db-3>b"),
        (
            cluster![ordered(), db(0, "b").unready(), rest()],
            "db-3:earlier_pod_unready",
        ),
        (cluster![ordered(), rest()], "db-3:earlier_pod_unready"),
        (
            cluster![set(json!({"ordinals": {"start": 1}})), rest()],
            "db-3>b",
        ),
        (
            cluster![
                set(json!({"podManagementPolicy": "Parallel"})),
                db(0, "b").unready(),
                rest()
            ],
            "db-3>b",
        ),
    ];
    for (number, (items, expected)) in cases.into_iter().enumerate() {
        assert_eq!(story(items), expected, "case {number}");
    }
}

#[test]
fn a_pod_stays_while_its_replica_set_cannot_create_pods() {
    let failing = json!([{"type": "ReplicaFailure", "status": "True"}]);
    let items = with(
        deployed("web", "a b", |pod| pod),
        "ReplicaSet",
        "status conditions",
        failing,
    );
    assert_eq!(story(items), "web-1:cannot_create");
}

fn webhook(kind: &str, changes: Value) -> Vec<Item> {
    let mut hook = json!({
        "clientConfig": {"service": {"namespace": "shop", "name": "gate"}},
        "rules": [{"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    hook.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    cluster![
        Item(
            json!({"kind": format!("{kind}WebhookConfiguration"), "metadata": {"name": "gate"}, "webhooks": [hook]})
        ),
        Item(
            json!({"kind": "Namespace", "metadata": {"name": "shop", "labels": {"exempt": "yes"}}})
        ),
        object("Service", "gate").set("spec selector", json!({"app": "gate"})),
    ]
}

#[test]
fn the_only_pod_of_a_webhook_that_must_admit_its_replacement_stays() {
    let not_exempt = json!({"matchExpressions": [{"key": "exempt", "operator": "DoesNotExist"}]});
    let cases = [
        (json!({}), "gate-1:serves_webhook"),
        (json!({"failurePolicy": "Ignore"}), "gate-1>b"),
        (json!({"namespaceSelector": not_exempt}), "gate-1>b"),
        (
            json!({"objectSelector": {"matchLabels": {"inject": "yes"}}}),
            "gate-1>b",
        ),
        (
            json!({"rules": [{"apiGroups": [""], "operations": ["DELETE"], "resources": ["pods"]}]}),
            "gate-1>b",
        ),
        (
            json!({"rules": [{"apiGroups": ["*"], "operations": ["*"], "resources": ["*"]}]}),
            "gate-1:serves_webhook",
        ),
    ];
    for kind in ["Validating", "Mutating"] {
        for (changes, expected) in &cases {
            let items = cluster![webhook(kind, changes.clone()), pod("gate-1", "a")];
            assert_eq!(story(items), *expected, "{kind} {changes}");
        }
    }
}

#[test]
fn a_webhooks_pod_goes_by_a_surge_or_beside_another() {
    let gate = |on| {
        cluster![
            webhook("Validating", json!({})),
            deployed("gate", on, |pod| pod)
        ]
    };
    assert_eq!(story(gate("a b")), "gate-1>b");
    let items = cluster![node("a").taint("NoSchedule"), node("b"), gate("a")];
    let report = Bench::new(taints())
        .set("moves surge", "Preferred")
        .run(&items);
    assert_eq!(report.planned(), "gate-1 surge b");
}

#[test]
fn a_destination_has_the_volumes_driver() {
    let drivers = |node: &str, names: &[&str]| {
        let drivers = Value::from_iter(names.iter().map(|name| json!({"name": name})));
        Item(json!({"kind": "CSINode", "metadata": {"name": node}, "spec": {"drivers": drivers}}))
    };
    let on_b = |names| {
        cluster![
            disk("ReadWriteOnce"),
            server(),
            drivers("a", &["disks"]),
            drivers("b", names)
        ]
    };
    assert_eq!(story(on_b(&["files"])), "server:unsuitable_node");
    assert_eq!(story(on_b(&["files", "disks"])), "server>b");

    let inline = pod("web-1", "a").set("spec volumes", json!([{"csi": {"driver": "vault"}}]));
    let items = cluster![inline, drivers("a", &["vault"]), drivers("b", &[])];
    assert_eq!(story(items), "web-1:unsuitable_node");
}

#[test]
fn a_destination_has_a_platform_that_the_workload_names_or_runs_on() {
    let mixed = |key, here, there, pods: Vec<Item>| {
        cluster![
            node("a").taint("NoSchedule").label(key, here),
            node("b").label(key, there),
            pods
        ]
    };
    let web = || pod("web-1", "a");
    let both = json!([{"matchExpressions": [{"key": ARCH, "operator": "In", "values": ["amd64", "arm64"]}]}]);
    let names_both = web().set(
        &format!("spec affinity nodeAffinity {REQUIRED} nodeSelectorTerms"),
        both,
    );
    let beside_others = |sibling: Item| {
        cluster![
            web(),
            sibling,
            node("c").set("spec unschedulable", true),
            replicas("web", "c c c c c", |pod| pod).split_off(2)
        ]
    };
    let cases = [
        (mixed(OS, "linux", "windows", cluster![web()]), ""),
        (mixed(ARCH, "amd64", "arm64", cluster![web()]), ""),
        (mixed(ARCH, "amd64", "arm64", cluster![names_both]), "web-1"),
        (
            mixed(ARCH, "amd64", "arm64", beside_others(pod("web-2", "b"))),
            "web-1",
        ),
        (
            mixed(
                ARCH,
                "amd64",
                "arm64",
                beside_others(pod("web-2", "b").unready()),
            ),
            "",
        ),
    ];
    for (number, (items, expected)) in cases.into_iter().enumerate() {
        assert_eq!(
            Bench::new(taints()).evicts(&items),
            expected,
            "case {number}"
        );
    }
    assert_eq!(
        Bench::new(everything()).evicts(&mixed(OS, "linux", "windows", cluster![web()])),
        ""
    );
}

#[test]
fn a_pod_is_steered_past_a_node_that_does_not_suit_it() {
    let items = cluster![
        node("a").taint("NoSchedule").label(OS, "linux"),
        node("b").label(OS, "windows"),
        node("c").label(OS, "linux"),
        ballast("c", 1000),
        pod("web", "a"),
    ];
    let report = Bench::new(taints()).set("moves steer", true).run(&items);
    assert_eq!(report.planned(), "web evict c past b");
}

#[test]
fn a_replacement_has_the_autoscalers_size_and_never_a_refused_one() {
    let template = |cpu: &str| {
        let containers = json!([{"name": "app", "resources": {"requests": {"cpu": cpu}}}]);
        object("ReplicaSet", "web").set("spec template spec containers", containers)
    };
    let small = || pod("web", "a").cpu(500);
    let sized = small().marked("vpaUpdates", "Pod resources updated");
    assert_eq!(
        story(cluster![ballast("b", 2000), small(), template("3")]),
        "web:fits_nowhere"
    );
    assert_eq!(
        story(cluster![ballast("b", 2000), sized, template("3")]),
        "web>b"
    );

    let actual = json!([{"name": "app", "resources": {"requests": {"cpu": "500m"}}}]);
    let resizing = |reason: &str| {
        let pending = json!({"type": "PodResizePending", "status": "True", "reason": reason});
        let conditions = json!([{"type": "Ready", "status": "True"}, pending]);
        pod("web", "a")
            .cpu(8000)
            .set("status containerStatuses", actual.clone())
            .set("status conditions", conditions)
    };
    assert_eq!(
        story(cluster![resizing("Infeasible"), template("500m")]),
        "web>b"
    );
    assert_eq!(
        story(cluster![resizing("Deferred"), template("500m")]),
        "web:fits_nowhere"
    );
}

#[test]
fn a_crashing_pod_is_not_restarted_onto_another_operating_system() {
    let items = cluster![
        node("a").label(OS, "linux"),
        node("b").label(OS, "windows"),
        ballast("a", 2000),
        pod("web-1", "a").unready(),
    ];
    let story = Bench::new(everything()).run(&items).story();
    assert!(story.contains("web-1:unsuitable_node"), "{story}");
}
