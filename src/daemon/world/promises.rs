//! What must hold at each of reseat's writes, judged by the cluster as it really is.

use std::collections::BTreeMap;

use serde_json::Value;

use super::cluster::*;
use crate::{
    cluster::{Kind, Millis, annotation},
    platform::now,
};

/// What a change may take to reach a decision, beyond the lag of the watch: a judgement lasts a
/// second, and a request is under way.
const REACTION: Millis = 1200;
/// `reseat pause` takes effect within this long.
const PAUSE_TAKES: Millis = 2000;
/// A cooldown counts from before its write, and the move may then wait for its taints or a retry.
const COOLDOWN_SLACK: Millis = 10_000;

#[derive(Default)]
pub struct Promises {
    /// The policy surges, and there is room for that.
    pub surges: bool,
    pub cooldown: Millis,
    pub paused_at: Option<Millis>,
    /// When the churn last touched each app, or with the empty name, a node.
    pub disturbed_at: BTreeMap<String, Millis>,
    began_at: BTreeMap<String, Millis>,
    pub broken: Vec<String>,
}

fn expect(cluster: &mut Cluster, holds: bool, object: &Value, promise: &str) {
    if !holds {
        cluster
            .promises
            .broken
            .push(format!("{} at {}: {promise}", name(object), time(now())));
    }
}

/// Nobody can act on a change that no watch has shown yet.
fn could_know(cluster: &Cluster, pod: &Value) -> bool {
    let lag = cluster.faults.lag.values().max().copied().unwrap_or(0);
    let changes = ["", app_of(pod)].map(|name| cluster.promises.disturbed_at.get(name));
    let became_ready = pod["status"]["readyAt"].as_i64();
    let mut changes = changes.into_iter().flatten().chain(&became_ready);
    changes.all(|time| now() - time > lag + REACTION)
}

/// For the write that begins a move, and for the eviction that ends a surge.
fn check_may_go(cluster: &mut Cluster, pod: &Value) {
    let has_opted_out = pod["metadata"]["annotations"][annotation::DO_NOT_DISRUPT] == "true";
    expect(
        cluster,
        !has_opted_out || !could_know(cluster, pod),
        pod,
        "a pod that has opted out stays",
    );
}

fn check_beginning(cluster: &mut Cluster, pod: &Value) {
    check_may_go(cluster, pod);
    let is_paused = cluster
        .promises
        .paused_at
        .is_some_and(|since| now() - since > PAUSE_TAKES);
    expect(cluster, !is_paused, pod, "no move begins in a pause");

    let last = cluster.promises.began_at.insert(app_of(pod).into(), now());
    let is_cool =
        last.is_none_or(|last| now() - last >= cluster.promises.cooldown - COOLDOWN_SLACK);
    expect(cluster, is_cool, pod, "a cooldown holds, also after a kill");
}

pub fn check_eviction(cluster: &mut Cluster, pod: &Value) {
    if is_released(pod) {
        check_may_go(cluster, pod);
    } else {
        check_beginning(cluster, pod);
    }
    if !cluster.serves(pod) || !could_know(cluster, pod) {
        return;
    }
    let app = app_of(pod);
    let others = cluster
        .pods_of(app)
        .filter(|other| cluster.serves(other))
        .count()
        - 1;
    let wanted = cluster.replicas(app);
    if is_released(pod) {
        expect(
            cluster,
            others >= wanted,
            pod,
            "a surge leaves as many Ready pods as are wanted",
        );
    } else if cluster.promises.surges {
        expect(
            cluster,
            false,
            pod,
            "a pod that can be surged, now or later, is not evicted first",
        );
    } else if wanted > 1 {
        expect(cluster, others > 0, pod, "the last Ready pod stays");
    }
}

pub fn check_pod_patch(cluster: &mut Cluster, before: &Value, pod: &Value) {
    if is_released(pod) && !is_released(before) {
        check_beginning(cluster, pod);
    }
    let is_marked = pod["metadata"]["annotations"][annotation::MOVE].is_string();
    expect(
        cluster,
        is_marked || !is_released(pod),
        pod,
        "a released pod is marked",
    );
    let controllers = list(&pod["metadata"]["ownerReferences"])
        .iter()
        .filter(|owner| owner["controller"] == true);
    expect(
        cluster,
        controllers.count() == 1,
        pod,
        "a pod has one controller",
    );
}

pub fn check_node_patch(cluster: &mut Cluster, before: &Value, node: &Value) {
    let others = |node: &Value| {
        let taints = list(&node["spec"]["taints"]).iter();
        let is_own = |taint: &&Value| {
            taint["key"] == "reseat/avoid" && taint["effect"] == "PreferNoSchedule"
        };
        (
            taints
                .filter(|taint| !is_own(taint))
                .cloned()
                .collect::<Vec<_>>(),
            node["spec"]["unschedulable"].clone(),
        )
    };
    expect(
        cluster,
        others(before) == others(node),
        node,
        "only reseat's own soft taint changes",
    );
    let is_marked = node["metadata"]["annotations"][annotation::TAINT].is_string();
    expect(
        cluster,
        is_marked || own_taint(node).is_none(),
        node,
        "a tainted node is marked",
    );
}

/// For when the churn has stopped, and reseat has had time to finish.
pub fn check_rest(cluster: &mut Cluster) {
    for object in cluster.leftovers().into_iter().cloned().collect::<Vec<_>>() {
        // An emptied node stays marked until that expires.
        let mark = text(&object["metadata"]["annotations"][annotation::TAINT]);
        let is_meant = own_taint(&object) == Some("empty") || mark.contains("resting");
        expect(cluster, is_meant, &object, "no move leaves a mark");
    }
    for deployment in cluster.all(Kind::Deployment).cloned().collect::<Vec<_>>() {
        let app = name(&deployment);
        let pods = cluster
            .pods_of(app)
            .filter(|pod| pod["status"]["phase"] != "Failed")
            .count();
        expect(
            cluster,
            pods == cluster.replicas(app),
            &deployment,
            "it ends with the pods that it wants",
        );
    }
}
