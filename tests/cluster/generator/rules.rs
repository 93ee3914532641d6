//! Random placement rules for a pod.

use serde_json::{Value, json};

use super::dice::Dice;
use super::{APPS, DISKS, EFFECTS, NAMESPACES, RACK, TAINTS, TIERS, ZONES, node_name};
use crate::lab::objects::{HOST, Object, PREFERRED, REQUIRED, ZONE};

const TOPOLOGIES: [&str; 3] = [HOST, ZONE, RACK];

pub fn tolerations(dice: &mut Dice, mut pod: Object) -> Object {
    for key in dice.some(&TAINTS, 0.25) {
        let toleration = match dice.between(0, 9) {
            0 => json!({"operator": "Exists"}),
            1 => json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}),
            2..5 => json!({"key": key, "operator": "Exists"}),
            5..8 => json!({"key": key, "value": dice.pick(&TIERS)}),
            _ => json!({"key": key, "operator": "Exists", "effect": dice.pick(&EFFECTS)}),
        };
        pod = pod.push("/spec/tolerations", toleration);
    }
    pod
}

pub fn node_affinity(dice: &mut Dice, mut pod: Object, nodes: usize) -> Object {
    const PATH: &str = "/spec/affinity/nodeAffinity";
    if dice.chance(0.1) {
        pod = pod.entry("/spec/nodeSelector", "disk", dice.pick(&DISKS));
    }
    for _ in 0..dice.pick(&[0, 0, 0, 0, 0, 0, 1, 2]) {
        let term = node_term(dice, nodes);
        pod = pod.push(&format!("{PATH}/{REQUIRED}/nodeSelectorTerms"), term);
    }
    for _ in 0..dice.pick(&[0, 0, 0, 0, 1, 3]) {
        let term = json!({"weight": dice.between(1, 100), "preference": node_term(dice, nodes)});
        pod = pod.push(&format!("{PATH}/{PREFERRED}"), term);
    }
    pod
}

fn node_term(dice: &mut Dice, nodes: usize) -> Value {
    if dice.chance(0.1) {
        let node = node_name(dice.between(0, nodes - 1));
        let field = requirement("metadata.name", dice.pick(&["In", "NotIn"]), &[&node]);
        return json!({"matchFields": [field]});
    }
    let expressions: Vec<_> = (0..dice.pick(&[1, 1, 2]))
        .map(|_| match dice.between(0, 3) {
            0 => requirement(ZONE, "In", &[dice.pick(&ZONES), dice.pick(&ZONES)]),
            1 => requirement("disk", dice.pick(&["In", "NotIn"]), &[dice.pick(&DISKS)]),
            2 => requirement(RACK, dice.pick(&["Exists", "DoesNotExist"]), &[]),
            _ => requirement("generation", dice.pick(&["Gt", "Lt"]), &["3"]),
        })
        .collect();
    json!({"matchExpressions": expressions})
}

/// Adds each of the four kinds of inter-pod rule with a probability of about `share`.
pub fn pod_affinity(dice: &mut Dice, mut pod: Object, share: f64) -> Object {
    for kind in ["podAffinity", "podAntiAffinity"] {
        for _ in dice.some(&[(); 2], share / 2.0) {
            let term = pod_term(dice, &pod);
            pod = pod.push(&format!("/spec/affinity/{kind}/{REQUIRED}"), term);
        }
        for _ in dice.some(&[(); 2], share) {
            let term = pod_term(dice, &pod);
            let term = json!({"weight": dice.between(1, 100), "podAffinityTerm": term});
            pod = pod.push(&format!("/spec/affinity/{kind}/{PREFERRED}"), term);
        }
    }
    pod
}

fn pod_term(dice: &mut Dice, pod: &Object) -> Value {
    let key = dice.pick(&[HOST, HOST, HOST, ZONE, RACK]);
    let mut term = json!({"topologyKey": key, "labelSelector": pod_selector(dice, pod)});
    match dice.between(0, 9) {
        0 => term["namespaces"] = json!([dice.pick(&NAMESPACES)]),
        1 => term["namespaceSelector"] = json!({}),
        2 => term["namespaceSelector"] = json!({"matchLabels": {"tier": dice.pick(&TIERS)}}),
        // The API server folds these into the selector, but residents never pass through it.
        3 | 4 if pod["spec"]["nodeName"].is_null() => {
            term[dice.pick(&["matchLabelKeys", "mismatchLabelKeys"])] = json!(["track"]);
        }
        _ => {}
    }
    term
}

pub fn spread(dice: &mut Dice, mut pod: Object) -> Object {
    for key in dice.some(&TOPOLOGIES, 0.2) {
        let hard = dice.chance(0.5);
        let mut constraint = json!({
            "maxSkew": dice.pick(&[1, 1, 2, 3]),
            "topologyKey": key,
            "whenUnsatisfiable": if hard { "DoNotSchedule" } else { "ScheduleAnyway" },
            "labelSelector": pod_selector(dice, &pod),
        });
        if hard && dice.chance(0.25) {
            constraint["minDomains"] = dice.between(2, 5).into();
        }
        if dice.chance(0.2) {
            constraint["matchLabelKeys"] = json!(["track"]);
        }
        for policy in dice.some(&["nodeAffinityPolicy", "nodeTaintsPolicy"], 0.4) {
            constraint[policy] = dice.pick(&["Honor", "Ignore"]).into();
        }
        pod = pod.push("/spec/topologySpreadConstraints", constraint);
    }
    pod
}

fn pod_selector(dice: &mut Dice, pod: &Object) -> Value {
    let apps = [dice.pick(&APPS), dice.pick(&APPS)];
    match dice.between(0, 19) {
        0 => json!({}),
        1 => json!({"matchExpressions": [requirement("app", "NotIn", &apps)]}),
        2..5 => json!({"matchExpressions": [requirement("app", "In", &apps)]}),
        5..8 => json!({"matchLabels": {"tier": dice.pick(&TIERS)}}),
        8..12 => json!({"matchLabels": {"app": apps[0]}}),
        _ => json!({"matchLabels": {"app": pod["metadata"]["labels"]["app"]}}),
    }
}

fn requirement(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}
