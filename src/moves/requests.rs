//! Sends a [`Write`] to the API server.

use std::time::Duration;

use serde_json::{Value, json};

use super::write::Write;
use crate::{
    api::{Denials, Eviction, Guard, STOP_GRACE},
    client::{Client, Request, escape},
    cluster::{
        Node, Owner, Pod, Taint, annotation,
        marks::{NodeMark, PodChange, PodMark, ReplicaSetRef, TEMPLATE_HASH},
    },
    cycle::{Answer, KeepReason, Kept},
};

/// Other moves wait while a write is under way.
const DEADLINE: Duration = Duration::from_secs(10);

/// Sends the request once, and at once: the gate has opened for it.
pub(super) async fn send(
    write: &Write,
    client: &Client,
    guard: &Guard,
    denials: &mut Denials,
) -> Answer {
    let answer = send_once(write, client, guard).await;
    match &answer {
        // A restarting API server denies everything for a moment. Giving up then would leave a
        // released pod behind.
        Answer::Denied(error) if denials.was_allowed() && !denials.denied() => {
            return Answer::NotProcessed(error.clone());
        }
        Answer::Denied(error) => return Answer::Refused(error.clone()),
        Answer::Done => denials.allowed(),
        _ => denials.interrupted(),
    }
    answer
}

async fn send_once(write: &Write, client: &Client, guard: &Guard) -> Answer {
    let request = match write {
        Write::MarkPod { pod, mark, keeper } => patch_pod(pod, marking(pod, mark, keeper.as_ref())),
        Write::UnmarkPod { pod, mark } => patch_pod(pod, unmarking(pod, mark)),
        Write::MarkNode { node, mark } => patch_node(node, mark.as_ref()),
        Write::Evict {
            info,
            grace_period,
            may_migrate,
        } => {
            let eviction = Eviction {
                pod: &info.pod,
                profile: &info.profile,
                strategy: &info.strategy,
                reason: info.reason.clone(),
                grace_period: *grace_period,
                may_migrate: *may_migrate,
            };
            return eviction.send(client, guard).await;
        }
    };
    match guard
        .bound(STOP_GRACE, client.send_now(request.deadline(DEADLINE)))
        .await
    {
        Ok(Ok(reply)) => of_patch(&reply),
        Ok(Err(error)) => Answer::Unknown(error.to_string()),
        Err(stop) => Answer::Unknown(Kept(KeepReason::Halted(stop)).to_string()),
    }
}

fn of_patch(reply: &crate::client::Reply) -> Answer {
    match reply.status {
        200..300 => Answer::Done,
        403 if reply.message().contains("cannot patch resource") => Answer::Denied(reply.message()),
        404 => Answer::Gone,
        409 => Answer::Changed,
        // A JSON patch that no longer applies has no cause, unlike one that admission refuses.
        422 if reply.details().details.causes.is_empty() => Answer::Changed,
        401 | 429 => Answer::NotProcessed(reply.message()),
        400..=407 | 410..=499 => Answer::Refused(reply.message()),
        _ => Answer::Unknown(reply.message()),
    }
}

fn patch_pod(pod: &Pod, mut metadata: Value) -> Request {
    metadata["resourceVersion"] = pod.version.to_string().into();
    let path = format!(
        "/api/v1/namespaces/{}/pods/{}",
        escape(pod.namespace()),
        escape(pod.name())
    );
    // A strategic merge patch changes one owner reference, by its UID, and leaves its other fields.
    Request::merge_patch(&path, json!({"metadata": metadata}))
        .content_type("application/strategic-merge-patch+json")
}

fn marking(pod: &Pod, mark: &PodMark, keeper: Option<&Owner>) -> Value {
    let mut metadata = json!({"annotations": {annotation::MOVE: mark.text()}});
    match &mark.change {
        PodChange::Released(_) => {
            metadata["labels"] = json!({TEMPLATE_HASH: null});
            let mut references = Vec::new();
            if let Some(replica_set) = pod.controller() {
                references.push(json!({"uid": replica_set.uid, "controller": false}));
            }
            // With no controller, the pod would make `kubectl drain` fail, and a DaemonSet whose
            // selector matches would adopt it.
            if let Some(Owner { name, uid, .. }) = keeper {
                references.push(json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": uid, "controller": true}));
            }
            metadata["ownerReferences"] = references.into();
        }
        PodChange::Withdrawn { .. } => {
            metadata["annotations"][annotation::DELETION_COST] = i32::MIN.to_string().into()
        }
    }
    metadata
}

fn unmarking(pod: &Pod, mark: &PodMark) -> Value {
    let mut metadata = json!({"annotations": {annotation::MOVE: null}});
    match &mark.change {
        PodChange::Released(release) => {
            metadata["labels"] = json!({TEMPLATE_HASH: release.hash});
            let mut references = Vec::new();
            let keeper = pod
                .owner_of_kind("Deployment")
                .filter(|owner| owner.controller);
            if let Some(keeper) = keeper {
                references.push(json!({"uid": keeper.uid, "$patch": "delete"}));
            }
            // A pod can have only one controller.
            let is_adopted = keeper.is_none() && pod.owners().iter().any(|owner| owner.controller);
            match (pod.owner_of_kind("ReplicaSet"), &release.replica_set) {
                _ if is_adopted => {}
                (Some(owner), _) => references.push(json!({"uid": owner.uid, "controller": true})),
                // The ReplicaSet was deleted, and only the Deployment kept the pod from going with it. Once
                // it names the ReplicaSet again, the garbage collector deletes it.
                (None, Some(ReplicaSetRef { name, uid })) if keeper.is_some() => {
                    references.push(json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid, "controller": true}));
                }
                (None, _) => {}
            }
            if !references.is_empty() {
                metadata["ownerReferences"] = references.into();
            }
        }
        PodChange::Withdrawn { cost } => {
            metadata["annotations"][annotation::DELETION_COST] = json!(cost)
        }
    }
    metadata
}

/// A JSON patch, which leaves the other taints exactly as they are.
fn patch_node(node: &Node, mark: Option<&NodeMark>) -> Request {
    let mut steps = vec![
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": node.resource_version}),
    ];

    if let Some(position) = node.own_taint {
        steps.push(json!({"op": "remove", "path": format!("/spec/taints/{position}")}));
    }
    if let Some(value) = mark.and_then(|mark| mark.change.state.taint_value()) {
        let taint = json!({"key": Taint::AVOID, "value": value, "effect": "PreferNoSchedule"});
        steps.push(if node.taints.is_empty() {
            json!({"op": "add", "path": "/spec/taints", "value": [taint]})
        } else {
            json!({"op": "add", "path": "/spec/taints/-", "value": taint})
        });
    }

    let mark_path = format!(
        "/metadata/annotations/{}",
        annotation::TAINT.replace('/', "~1")
    );
    match mark.map(NodeMark::text) {
        Some(text) if node.has_annotations => steps.push(json!({"op": "add", "path": mark_path, "value": text})),
        Some(text) => steps.push(json!({"op": "add", "path": "/metadata/annotations", "value": {annotation::TAINT: text}})),
        None if node.mark().is_some() => steps.push(json!({"op": "remove", "path": mark_path})),
        None => {}
    }
    let path = format!("/api/v1/nodes/{}", escape(node.name()));
    Request::merge_patch(&path, Value::from(steps)).content_type("application/json-patch+json")
}
