//! What volumes, waiting pods and a replacement's size do to a move off a tainted node.

use serde_json::{Value, json};

use crate::testing::*;

const OLD_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";

fn taints() -> Value {
    json!({"RemovePodsViolatingNodeTaints": {}})
}

/// The node that the pods have to leave.
fn retiring() -> Item {
    node("a").taint("NoSchedule")
}

fn check<const N: usize>(cases: [(&str, Vec<Item>, &str); N]) {
    for (case, items, expected) in cases {
        assert_eq!(
            Bench::allowing_downtime(taints()).run(&items).story(),
            expected,
            "{case}"
        );
    }
}

#[test]
fn a_volumes_zone_labels_tie_its_pod_to_those_zones() {
    let db = |key: &str, zones: &str| {
        let claim = zonal_claim("data", "unused").remove(0);
        let volume = json!({"kind": "PersistentVolume", "metadata": {"name": "data", "labels": {key: zones}}});
        cluster![
            retiring(),
            claim,
            Item(volume),
            pod("db-1", "a").mounts("data")
        ]
    };
    let labelled = |labels: Value| node("b").set("metadata labels", labels);
    check([
        (
            "another zone",
            cluster![db(ZONE, "a"), node("b")],
            "db-1:fits_nowhere",
        ),
        (
            "the same zone",
            cluster![db(ZONE, "a"), nodes("a2 b")],
            "db-1>a2",
        ),
        (
            "a regional disk",
            cluster![db(ZONE, "a__c"), nodes("b c")],
            "db-1>c",
        ),
        (
            "the old label matches a node's new one",
            cluster![db(OLD_ZONE, "c"), nodes("b c")],
            "db-1>c",
        ),
        (
            "the old label on both",
            cluster![db(OLD_ZONE, "b"), labelled(json!({OLD_ZONE: "b"}))],
            "db-1>b",
        ),
        (
            "the new label misses a node's old one",
            cluster![db(ZONE, "b"), labelled(json!({OLD_ZONE: "b"}))],
            "db-1:fits_nowhere",
        ),
        (
            "a node in no zone passes",
            cluster![db(ZONE, "a"), labelled(json!({}))],
            "db-1>b",
        ),
    ]);
}

#[test]
fn a_read_write_once_pod_claim_holds_the_replacement_until_the_pod_has_gone() {
    // The pod prefers zone a, where a2 is, but dislikes its own kind there far more. So while the
    // old pod still terminates in zone a, the replacement goes to zone b.
    let db = |mode: &str| {
        let apart = json!([{"weight": 100, "podAffinityTerm": term("db", ZONE)}]);
        let db = pod("db-1", "a")
            .mounts("data")
            .set(&format!("spec affinity podAntiAffinity {PREFERRED}"), apart);
        let claim = zonal_claim("data", "unused")
            .remove(0)
            .set("spec accessModes", json!([mode]));
        let volume = Item(json!({"kind": "PersistentVolume", "metadata": {"name": "data"}}));
        cluster![
            retiring(),
            nodes("a2 b"),
            ballast("b", 2000),
            claim,
            volume,
            db
        ]
    };
    check([
        ("placed beside the old pod", db("ReadWriteOnce"), "db-1>b"),
        ("placed after it", db("ReadWriteOncePod"), "db-1>a2"),
    ]);
}

#[test]
fn a_pending_pod_takes_room_where_it_is_nominated_and_none_while_it_is_gated() {
    // Each free node has room for one of the two pods, and b is the emptier.
    let beside = |pending: Item| {
        let web = pod("web-1", "a").cpu(3000);
        cluster![
            retiring(),
            nodes("b c"),
            ballast("c", 500),
            web,
            pending.cpu(3000)
        ]
    };
    let pending = || pod("batch-1", "");
    let gates = json!([{"name": "example.com/quota"}]);
    check([
        ("it gets the best node first", beside(pending()), "web-1>c"),
        (
            "nominated for the other",
            beside(pending().set("status nominatedNodeName", "c")),
            "web-1>b",
        ),
        (
            "nominated for a node that is gone",
            beside(pending().set("status nominatedNodeName", "z")),
            "web-1>c",
        ),
        (
            "gated",
            beside(pending().set("spec schedulingGates", gates)),
            "web-1>b",
        ),
    ]);
}

fn replica_set(name: &str, cpu: &str) -> Item {
    Item(json!({
        "kind": "ReplicaSet",
        "metadata": {"namespace": "shop", "name": name},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}}}]}},
        },
    }))
}

#[test]
fn a_pod_that_was_shrunk_in_place_comes_back_at_its_templates_size() {
    let shrunk = |name: &str| {
        cluster![
            replica_set(name, "3"),
            pod(&format!("{name}-1"), "a").cpu(1000)
        ]
    };
    check([
        (
            "too large for the room",
            cluster![retiring(), node("b"), ballast("b", 2000), shrunk("web")],
            "web-1:fits_nowhere",
        ),
        (
            "it takes that room from the next",
            cluster![
                retiring(),
                node("b"),
                shrunk("api"),
                pod("web-1", "a").cpu(2000)
            ],
            "api-1>b web-1:fits_nowhere",
        ),
    ]);
}

#[test]
fn without_prediction_node_fit_goes_by_the_pod_itself() {
    let items = cluster![
        retiring(),
        node("b"),
        ballast("b", 2000),
        replica_set("web", "3"),
        pod("web-1", "a").cpu(1000)
    ];
    let plugins = json!({"RemovePodsViolatingNodeTaints": {}, "DefaultEvictor": {"nodeFit": true}});
    assert_eq!(Bench::unpredicted(plugins).evicts(&items), "web-1");
}

#[test]
fn low_node_utilization_judges_a_destination_by_the_replacements_size() {
    let plugins =
        json!({"LowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}});
    for (template, expected) in [("1", "web-1"), ("3", "")] {
        let items = cluster![
            nodes("a b"),
            ballast("a", 2000),
            replica_set("web", template),
            pod("web-1", "a").cpu(1000)
        ];
        assert_eq!(
            Bench::allowing_downtime(plugins.clone()).evicts(&items),
            expected,
            "{template}"
        );
    }
}

#[test]
fn an_ephemeral_volume_is_made_anew_where_its_class_allows() {
    let worker = |class: Value| {
        let volume = json!({"name": "work", "ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": class}}}});
        cluster![
            retiring(),
            nodes("b c"),
            ballast("c", 1000),
            pod("worker-1", "a").set("spec volumes", json!([volume]))
        ]
    };
    let named = || worker(json!("disk"));
    let class = || {
        Item(
            json!({"kind": "StorageClass", "metadata": {"name": "disk"}, "volumeBindingMode": "WaitForFirstConsumer"}),
        )
    };
    let zonal = |zones: &[&str]| {
        class().set(
            "allowedTopologies",
            json!([{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}]),
        )
    };
    let default = zonal(&["c"]).set(
        "metadata annotations storageclass.kubernetes.io/is-default-class",
        "true",
    );
    let immediate = |class: Item| class.set("volumeBindingMode", "Immediate");
    let old_volume = || zonal_claim("worker-1-work", "a");
    let unseen = "worker-1:unseen_volume";
    check([
        (
            "the old volume does not tie it",
            cluster![named(), class(), old_volume()],
            "worker-1>b",
        ),
        (
            "the class allows another zone",
            cluster![named(), zonal(&["a", "c"])],
            "worker-1>c",
        ),
        (
            "the class allows only its own",
            cluster![named(), zonal(&["a"])],
            "worker-1:fits_nowhere",
        ),
        (
            "the default class",
            cluster![worker(Value::Null), default],
            "worker-1>c",
        ),
        (
            "no default class",
            cluster![worker(Value::Null), class()],
            unseen,
        ),
        ("the class cannot be seen", named(), unseen),
        (
            "local disks",
            cluster![
                named(),
                class().set("provisioner", "kubernetes.io/no-provisioner")
            ],
            unseen,
        ),
        (
            "made at once, in no zone",
            cluster![named(), immediate(class())],
            "worker-1>b",
        ),
        (
            "made at once, in one zone",
            cluster![named(), immediate(zonal(&["c"]))],
            "worker-1>c",
        ),
        (
            "made at once, in any zone",
            cluster![named(), immediate(class()), old_volume()],
            unseen,
        ),
    ]);
}

#[test]
fn an_extended_resource_that_a_claim_serves_keeps_its_pod() {
    let gpu = "example.com/gpu";
    let trainer =
        || pod("trainer-1", "a").set(&format!("spec containers 0 resources requests {gpu}"), 1);
    let free = || node("b").set(&format!("status allocatable {gpu}"), 1);
    let served = trainer().set(
        "status extendedResourceClaimStatus resourceClaimName",
        "generated",
    );
    check([
        (
            "a device plugin serves it",
            cluster![retiring(), free(), trainer()],
            "trainer-1>b",
        ),
        (
            "a claim serves it",
            cluster![retiring(), free(), served],
            "trainer-1:unmodelled_devices",
        ),
    ]);
}

#[test]
fn only_built_in_controllers_get_the_default_spreading() {
    // b is a little emptier than c, but has a replica already.
    let web = |api_version: &'static str| {
        let replicas = replicas("web", "a b", |pod| {
            pod.set("metadata ownerReferences 0 apiVersion", api_version)
        });
        cluster![retiring(), nodes("b c"), ballast("c", 400), replicas]
    };
    check([
        ("a ReplicaSet", web("apps/v1"), "web-1>c"),
        (
            "another group's ReplicaSet",
            web("example.com/v1"),
            "web-1>b",
        ),
    ]);
}
