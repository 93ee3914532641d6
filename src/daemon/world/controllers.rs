//! Small models of the components that react to reseat. None shares code with the prediction.

use serde_json::{Value, json};

use super::cluster::*;
use crate::{
    cluster::{Kind, Millis, annotation},
    platform::now,
    testing::{Item, PREFERRED, ZONE},
};

/// How long a pod takes to end.
const TERMINATION: Millis = 1000;
/// A node has room for this many millicores.
const NODE_SIZE: usize = 4000;

/// Lets each component take one step.
pub fn step(cluster: &mut Cluster) {
    let (version, until) = cluster.rests;
    if version == cluster.version && now() < until {
        return;
    }
    cluster.rests = (cluster.version, Millis::MAX);

    let copies = |cluster: &Cluster, kind| cluster.all(kind).cloned().collect::<Vec<_>>();
    for pod in copies(cluster, Kind::Pod) {
        if is_terminating(&pod) {
            if has_waited(cluster, &pod, "terminating", TERMINATION) {
                cluster.delete(Kind::Pod, name(&pod));
            }
        } else if node_of(&pod).is_empty() {
            schedule(cluster, &pod);
        } else if pod["status"]["phase"] == "Pending" {
            start(cluster, &pod);
        }
    }
    for set in copies(cluster, Kind::ReplicaSet) {
        scale(cluster, &set);
    }
    for deployment in copies(cluster, Kind::Deployment) {
        roll(cluster, name(&deployment));
    }
    for pod in copies(cluster, Kind::Pod) {
        collect_garbage(cluster, &pod);
    }
    for budget in copies(cluster, Kind::PodDisruptionBudget) {
        recount(cluster, name(&budget));
    }
}

/// Whether the pod has been in this state for so long. The first call notes the time in its status.
fn has_waited(cluster: &mut Cluster, pod: &Value, state: &str, length: Millis) -> bool {
    let Some(since) = pod["status"][state].as_i64() else {
        cluster.set(Kind::Pod, name(pod), &format!("status {state}"), now());
        return false;
    };
    cluster.rests.1 = cluster.rests.1.min(since + length);
    now() >= since + length
}

fn start(cluster: &mut Cluster, pod: &Value) {
    let kubelets = cluster.kubelets;
    let status = match kubelets {
        _ if !cluster.get(Kind::Node, node_of(pod)).is_some_and(is_up) => return,
        Kubelets::ReadyAfter(length) if has_waited(cluster, pod, "starting", length) => {
            json!({"phase": "Running", "readyAt": now(), "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": time(now())}]})
        }
        Kubelets::Refuse => json!({"phase": "Failed", "reason": "SysctlForbidden"}),
        // A test may change the kubelets' minds at any time.
        Kubelets::NeverReady => return cluster.rests.1 = now(),
        Kubelets::ReadyAfter(_) => return,
    };
    cluster.set(Kind::Pod, name(pod), "status", status);
}

fn millicores(pod: &Value) -> usize {
    let request = text(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]);
    request.trim_end_matches('m').parse().unwrap()
}

fn schedule(cluster: &mut Cluster, pod: &Value) {
    let on = |node: &Value| {
        let node = name(node).to_owned();
        cluster
            .all(Kind::Pod)
            .filter(move |other| node_of(other) == node)
    };
    let used = |node: &Value| on(node).map(millicores).sum::<usize>();
    let has_taint = |node: &Value, effect| {
        list(&node["spec"]["taints"])
            .iter()
            .any(|taint| taint["effect"] == effect)
    };
    let admits = |node: &&Value| {
        let is_open =
            is_up(node) && node["spec"]["unschedulable"] != true && !has_taint(node, "NoSchedule");
        is_open && used(node) + millicores(pod) <= NODE_SIZE
    };
    let liked = &pod["spec"]["affinity"]["nodeAffinity"][PREFERRED][0]["preference"]["matchExpressions"]
        [0]["values"][0];
    let best = cluster.all(Kind::Node).filter(admits).min_by_key(|node| {
        let siblings = on(node).filter(|other| app_of(other) == app_of(pod) && !is_released(other));
        (
            has_taint(node, "PreferNoSchedule"),
            node["metadata"]["labels"][ZONE] != *liked,
            siblings.count(),
            used(node),
        )
    });

    match cluster.misplaces_on.or(best.map(name)).map(String::from) {
        Some(node) => cluster.set(Kind::Pod, name(pod), "spec nodeName", node),
        None => {
            let refused =
                json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
            cluster.set(Kind::Pod, name(pod), "status conditions", refused);
        }
    }
}

fn owned_by<'c>(cluster: &'c Cluster, set: &'c Value) -> impl Iterator<Item = &'c Value> {
    let hash = &set["spec"]["selector"]["matchLabels"]["pod-template-hash"];
    let pods = cluster
        .pods_of(app_of(set))
        .filter(move |pod| pod["metadata"]["labels"]["pod-template-hash"] == *hash);
    pods.filter(|pod| !is_terminating(pod) && pod["status"]["phase"] != "Failed")
}

fn scale(cluster: &mut Cluster, set: &Value) {
    let owned: Vec<_> = owned_by(cluster, set).collect();
    let wanted = number(&set["spec"]["replicas"]);
    if owned.len() < wanted {
        let name = format!("{}-new{}", app_of(set), cluster.version);
        let pod = Item(set["spec"]["template"].clone())
            .set("metadata name", &*name)
            .set("metadata uid", name)
            .set("metadata creationTimestamp", time(now()))
            .set("spec nodeName", "")
            .set("status", json!({"phase": "Pending"}));
        cluster.put(pod.0);
    } else if owned.len() > wanted {
        // The real order ends with the youngest. The oldest shows it if a move counts on that.
        let rank = |pod: &&Value| {
            let cost: i32 = text(&pod["metadata"]["annotations"][annotation::DELETION_COST])
                .parse()
                .unwrap_or(0);
            (
                !node_of(pod).is_empty(),
                is_ready(pod),
                cost,
                text(&pod["metadata"]["creationTimestamp"]).to_owned(),
            )
        };
        let doomed = name(owned.into_iter().min_by_key(rank).unwrap()).to_owned();
        cluster.terminate(&doomed);
    }
}

/// Takes deleted ReplicaSets off a pod's owners, and deletes the pod if no owner is left.
fn collect_garbage(cluster: &mut Cluster, pod: &Value) {
    let owners = list(&pod["metadata"]["ownerReferences"]);
    let exists = |owner: &&Value| {
        let set = cluster.get(Kind::ReplicaSet, text(&owner["name"]));
        owner["kind"] != "ReplicaSet"
            || set.is_some_and(|set| set["metadata"]["uid"] == owner["uid"])
    };
    let left: Vec<_> = owners.iter().filter(exists).cloned().collect();
    if left.len() == owners.len() || is_terminating(pod) {
        return;
    }
    if left.is_empty() {
        cluster.terminate(name(pod));
    } else {
        cluster.set(Kind::Pod, name(pod), "metadata ownerReferences", left);
    }
}

/// Gives a Deployment a new ReplicaSet, to which it then rolls.
pub fn begin_rollout(cluster: &mut Cluster, app: &str) {
    let newest = cluster
        .all(Kind::ReplicaSet)
        .filter(|set| app_of(set) == app)
        .last()
        .unwrap();
    let hash = format!("v{:06}", 200_000 + cluster.version);
    let name = format!("{app}-{hash}");
    let set = Item(newest.clone())
        .set("metadata name", &*name)
        .set("metadata uid", &*name)
        .set("spec replicas", 0)
        .set("spec selector matchLabels pod-template-hash", &*hash)
        .set("spec template metadata labels pod-template-hash", hash)
        .set("spec template metadata ownerReferences 0 name", &*name)
        .set("spec template metadata ownerReferences 0 uid", name);
    cluster.set(Kind::Deployment, app, "status updatedReplicas", 0);
    cluster.put(set.0);
}

/// A rolling update with `maxSurge: 1`, `maxUnavailable: 0` and `revisionHistoryLimit: 0`.
fn roll(cluster: &mut Cluster, app: &str) {
    let mut old: Vec<_> = cluster
        .all(Kind::ReplicaSet)
        .filter(|set| app_of(set) == app)
        .cloned()
        .collect();
    let Some(newest) = old.pop() else { return };
    let size = |set: &Value| number(&set["spec"]["replicas"]);
    let old_size: usize = old.iter().map(size).sum();
    let wanted = cluster.replicas(app);

    let ready = owned_by(cluster, &newest)
        .filter(|pod| is_ready(pod))
        .count();
    if ready + old_size > wanted
        && let Some(set) = old.iter().find(|set| size(set) > 0)
    {
        cluster.set(Kind::ReplicaSet, name(set), "spec replicas", size(set) - 1);
    }
    let new_size = wanted.min((wanted + 1).saturating_sub(old_size));
    cluster.set(Kind::ReplicaSet, name(&newest), "spec replicas", new_size);

    let updated = owned_by(cluster, &newest).count();
    let outdated: usize = old.iter().map(|set| owned_by(cluster, set).count()).sum();
    cluster.set(
        Kind::Deployment,
        app,
        "status",
        json!({"replicas": updated + outdated, "updatedReplicas": updated}),
    );
    if old_size + outdated == 0 && ready == wanted {
        for set in &old {
            cluster.delete(Kind::ReplicaSet, name(set));
        }
    }
}

/// Each budget is for the app of its name, and lets one pod be unavailable.
fn recount(cluster: &mut Cluster, app: &str) {
    let healthy = cluster
        .pods_of(app)
        .filter(|pod| is_ready(pod) && !is_terminating(pod))
        .count();
    let expected = cluster.replicas(app);
    let desired = expected.saturating_sub(1);
    let status = json!({
        "disruptionsAllowed": healthy.saturating_sub(desired),
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "expectedPods": expected,
    });
    cluster.set(Kind::PodDisruptionBudget, app, "status", status);
}
