//! Small clusters and policies.

use serde_json::{Value, json};

/// When every snapshot was taken: a Thursday, at 23:00 in Berlin.
pub const NOW: &str = "2026-01-15T22:00:00Z";
pub const TWO_DAYS_AGO: &str = "2026-01-13T22:00:00Z";

/// With 4 cores and 16 GiB.
pub fn node(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}},
    })
}

pub fn tainted(node: Value) -> Value {
    with(
        node,
        json!({"spec": {"taints": [{"key": "retiring", "effect": "NoSchedule"}]}}),
    )
}

/// A ready pod, two days old. `web-1` belongs to the ReplicaSet `web`, and takes as large a share
/// of a node's memory as of its cores.
pub fn pod(name: &str, node: &str, millicores: u32) -> Value {
    let app = name.split('-').next().unwrap();
    let requests =
        json!({"cpu": format!("{millicores}m"), "memory": format!("{}Mi", 4 * millicores)});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": "shop", "name": name, "uid": name, "labels": {"app": app}, "creationTimestamp": TWO_DAYS_AGO,
            "ownerReferences": [{"kind": "ReplicaSet", "name": app, "uid": app, "controller": true}],
        },
        "spec": {"nodeName": node, "containers": [{"name": app, "image": app, "resources": {"requests": requests}}]},
        "status": {"phase": "Running", "startTime": TWO_DAYS_AGO, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// The Deployment `app`, its ReplicaSet, and a pod `app-1`, `app-2` and so on for each node.
pub fn deployment(app: &str, nodes: &[&str], millicores: u32) -> Vec<Value> {
    let set = format!("{app}-abc");
    let labels = json!({"app": app, "pod-template-hash": "abc"});
    let owned_by = |kind: &str, name: &str| json!([{"kind": kind, "name": name, "uid": name, "controller": true}]);
    let mut objects = vec![
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"namespace": "shop", "name": app, "uid": app},
            "spec": {"replicas": nodes.len()},
        }),
        json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet",
            "metadata": {"namespace": "shop", "name": set, "uid": set, "ownerReferences": owned_by("Deployment", app)},
            "spec": {"replicas": nodes.len(), "selector": {"matchLabels": labels}},
        }),
    ];
    for (node, number) in nodes.iter().zip(1..) {
        let metadata = json!({"labels": labels, "ownerReferences": owned_by("ReplicaSet", &set)});
        let replica = pod(&format!("{app}-{number}"), node, millicores);
        objects.push(with(replica, json!({"metadata": metadata})));
    }
    objects
}

/// Gives each of [`pod`]'s ReplicaSets a Deployment, so that its pods can be surged.
pub fn with_deployments(cluster: &[Value]) -> Vec<Value> {
    let mut objects = cluster.to_vec();
    let mut replicas = std::collections::BTreeMap::<String, usize>::new();
    for object in &mut objects {
        let metadata = &mut object["metadata"];
        let app = metadata.pointer("/labels/app").cloned().unwrap_or_default();
        if let Some(owner) = metadata.pointer_mut("/ownerReferences/0")
            && owner["kind"] == "ReplicaSet"
            && owner["name"] == app
        {
            let app = app.as_str().unwrap();
            *owner = deployment(app, &[""], 0)[2]["metadata"]["ownerReferences"][0].clone();
            metadata["labels"]["pod-template-hash"] = "abc".into();
            *replicas.entry(app.into()).or_default() += 1;
        }
    }
    for (app, count) in replicas {
        objects.extend(deployment(&app, &vec![""; count], 0).into_iter().take(2));
    }
    objects
}

/// Merges mappings, and replaces all else.
pub fn with(mut object: Value, patch: Value) -> Value {
    let Value::Object(fields) = patch else {
        return patch;
    };
    for (key, value) in fields {
        object[&key] = with(object[&key].take(), value);
    }
    object
}

/// What `reseat snapshot` adds: the time, and the kinds that it listed.
pub fn cover() -> Value {
    let kinds = "Node,Pod,Namespace,PodDisruptionBudget,ReplicaSet";
    json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "reseat-snapshot"},
        "data": {"takenAt": NOW, "kubernetesVersion": "v1.34", "kinds": kinds},
    })
}

/// In kubectl's order of keys.
pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "items": Vec::from_iter(items), "kind": "List"})
}

pub fn snapshot(items: impl IntoIterator<Item = Value>) -> String {
    list(items.into_iter().chain([cover()])).to_string()
}

/// A policy with one `deschedule` strategy.
pub fn policy(strategy: &str, args: Value) -> String {
    let profile = json!({
        "name": "main",
        "pluginConfig": [{"name": strategy, "args": args}],
        "plugins": {"deschedule": {"enabled": [strategy]}},
    });
    let policy = json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]});
    serde_saphyr::to_string(&policy).unwrap()
}

pub fn taints_policy() -> String {
    policy("RemovePodsViolatingNodeTaints", json!({}))
}

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    [0xfeff]
        .into_iter()
        .chain(text.encode_utf16())
        .flat_map(bytes)
        .collect()
}
