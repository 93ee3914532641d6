//! The cluster, the prices and the policy of `--demo`. It has two zones, a cheap node that has just
//! joined, and an old one that is retiring.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    cluster::{Kind, Prices, Requirement, Selector},
    wire::{file::cover, metrics::API_VERSION},
};

/// The `pod-template-hash` of every Deployment.
const HASH: &str = "5d8f7c";
/// How much of its requests every pod uses.
const USED_PERCENT: u32 = 90;
/// What a node uses besides its pods.
const SYSTEM_MILLICORES: u32 = 50;

/// `moves` cannot work without prediction, and the demo should show what happens without that too.
pub(super) fn policy(has_prediction: bool) -> String {
    let limits = json!({"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 70}});
    let mut policy = json!({
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "profiles": [
            {
                "name": "demo",
                "pluginConfig": [{"name": "RemovePodsViolatingNodeTaints"}, {"name": "RemoveDuplicates"}],
                "plugins": {
                    "deschedule": {"enabled": ["RemovePodsViolatingNodeTaints"]},
                    "balance": {"enabled": ["RemoveDuplicates"]},
                },
            },
            {
                "name": "load",
                "pluginConfig": [{"name": "LowNodeUtilization", "args": limits}],
                "plugins": {"balance": {"enabled": ["LowNodeUtilization"]}},
            },
        ],
    });
    if has_prediction {
        // The second profile has none, so that the plan has a hint to give.
        policy["profiles"][0]["moves"] = json!({"surge": "Preferred", "steer": true});
    }
    policy.to_string()
}

pub(super) fn prices() -> Prices {
    let entry = |disk: &str, hourly: f64| {
        let selector = Selector([Requirement::equal("disk".into(), disk.into())].into());
        (selector, hourly.into())
    };
    Prices(vec![
        entry("hdd", 0.1),
        entry("ssd", 0.2),
        entry("nvme", 0.3),
    ])
}

pub(super) fn cluster() -> Value {
    let taken = chrono::DateTime::from_timestamp(1_767_268_800, 0).unwrap_or_default();
    let mut items = vec![
        cover(taken, Some(34), &Kind::ALL),
        node("node-a", "a", "ssd", json!([])),
        node("node-b", "b", "hdd", json!([])),
        node("node-new", "b", "hdd", json!([])),
        node(
            "node-old",
            "a",
            "nvme",
            json!([{"key": "retiring", "effect": "NoSchedule"}]),
        ),
        json!({
            "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
            "metadata": {"namespace": "shop", "name": "billing"},
            "spec": {"selector": {"matchLabels": {"app": "billing"}}},
            "status": {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1},
        }),
    ];
    let on_ssd =
        json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]});
    let prefers_ssd = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": on_ssd}]}});
    let workloads = [
        ("billing", 300, &["node-b"][..], json!({})),
        (
            "cache",
            900,
            &["node-b"],
            json!({"volumes": [{"name": "scratch", "emptyDir": {}}]}),
        ),
        (
            "db",
            1000,
            &["node-old"],
            json!({"nodeSelector": {"disk": "nvme"}}),
        ),
        ("docs", 200, &["node-new"], json!({})),
        ("mail", 400, &["node-old"], json!({})),
        ("reports", 1000, &["node-b"], json!({})),
        (
            "search",
            500,
            &["node-a", "node-a"],
            json!({"affinity": prefers_ssd}),
        ),
        ("shipping", 900, &["node-b"], json!({})),
        ("web", 500, &["node-a", "node-a", "node-b"], json!({})),
    ];
    let mut used_by_node = BTreeMap::<_, u32>::new();
    for (app, millicores, nodes, spec) in workloads {
        let strategy = if app == "mail" {
            "Recreate"
        } else {
            "RollingUpdate"
        };
        items.extend(deployment(app, nodes.len(), strategy));
        for (node, number) in nodes.iter().zip(1..) {
            items.push(pod(app, number, node, millicores, spec.clone()));
            let used = millicores * USED_PERCENT / 100;
            items.push(json!({
                "apiVersion": API_VERSION, "kind": "PodMetrics", "timestamp": taken,
                "metadata": {"namespace": "shop", "name": format!("{app}-{number}")},
                "containers": [{"usage": amounts(used)}],
            }));
            *used_by_node.entry(node).or_default() += used;
        }
    }
    for (node, used) in used_by_node {
        items.push(json!({
            "apiVersion": API_VERSION, "kind": "NodeMetrics", "timestamp": taken,
            "metadata": {"name": node}, "usage": amounts(SYSTEM_MILLICORES + used),
        }));
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

fn node(name: &str, zone: &str, disk: &str, taints: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {
            "kubernetes.io/hostname": name, "topology.kubernetes.io/zone": zone, "disk": disk,
        }},
        "spec": {"taints": taints},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "20"}},
    })
}

/// With its ReplicaSet.
fn deployment(app: &str, replicas: usize, strategy: &str) -> [Value; 2] {
    let owner = json!({"kind": "Deployment", "name": app, "uid": app, "controller": true});
    let name = format!("{app}-{HASH}");
    [
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"namespace": "shop", "name": app, "uid": app},
            "spec": {"replicas": replicas, "strategy": {"type": strategy}},
        }),
        json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet",
            "metadata": {"namespace": "shop", "name": name, "uid": name, "ownerReferences": [owner]},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": app, "pod-template-hash": HASH}}},
        }),
    ]
}

fn pod(app: &str, number: u32, node: &str, millicores: u32, mut spec: Value) -> Value {
    let name = format!("{app}-{number}");
    let since = "2025-12-29T09:00:00Z";
    let requests = amounts(millicores);
    spec["nodeName"] = node.into();
    spec["containers"] = json!([{"name": app, "image": app, "resources": {"requests": requests}}]);
    let replica_set = format!("{app}-{HASH}");
    let owner =
        json!({"kind": "ReplicaSet", "name": replica_set, "uid": replica_set, "controller": true});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "uid": name, "creationTimestamp": since, "labels": {"app": app, "pod-template-hash": HASH}, "ownerReferences": [owner]},
        "spec": spec,
        "status": {"phase": "Running", "startTime": since, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// Memory goes with cpu.
fn amounts(millicores: u32) -> Value {
    json!({"cpu": format!("{millicores}m"), "memory": format!("{}Mi", 3 * millicores)})
}
