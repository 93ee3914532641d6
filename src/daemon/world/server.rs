//! The API server of the simulated cluster. It panics at any request that reseat must never make.

use std::{
    collections::{BTreeMap, VecDeque},
    convert::Infallible,
    io,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use prost::Message;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{World, cluster::*, promises};
use crate::{
    client::Client,
    cluster::{Kind, Millis, annotation},
    platform::now,
    wire::types as wire,
};

type Body = UnsyncBoxBody<Bytes, Infallible>;
type Status = (u16, &'static str);

/// How long a request takes to arrive, and its reply to come back.
const LATENCY: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct Faults {
    /// How far each watch is behind.
    pub lag: BTreeMap<Kind, Millis>,
    /// A watch that began before then fails at its next event, which is lost.
    pub watches_broken_at: Millis,
    /// What becomes of the next writes to pods, nodes and the state.
    pub next_writes: VecDeque<Fault>,
    pub evictions: Option<Status>,
    pub patches: Option<Status>,
    pub state_writes: Option<Status>,
    pub state_write_takes: Duration,
    /// How many have arrived.
    pub state_write_count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    LosesRequest,
    LosesReply,
    Answers(u16),
    /// The write is made, and the process is killed before the reply.
    Kills,
}

/// A client for one process, which `kill` ends.
pub fn connect(world: World, kill: CancellationToken) -> Client {
    let service = tower::service_fn(move |request| serve(world.clone(), kill.clone(), request));
    Client::simulated(kube::Client::new(service, "shop"))
}

async fn serve(
    world: World,
    kill: CancellationToken,
    request: Request<kube::client::Body>,
) -> io::Result<Response<Body>> {
    let lost = || io::Error::from(io::ErrorKind::ConnectionReset);
    let (head, body) = request.into_parts();
    let body: Value =
        serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
    let path: Vec<_> = head.uri.path().split('/').skip(1).collect();
    sleep(LATENCY).await;
    if kill.is_cancelled() {
        return Err(lost());
    }
    match (head.method.as_str(), &path[..]) {
        ("GET", ["version"]) => return Ok(reply(200, &json!({"gitVersion": "v1.34.0"}))),
        ("GET", [.., "configmaps", STATE])
            if head.headers["accept"]
                .to_str()
                .unwrap()
                .contains("Metadata") =>
        {
            return Ok(reply(
                200,
                &json!({"metadata": world.cluster().state["metadata"]}),
            ));
        }
        ("GET", [.., "configmaps", STATE]) => return Ok(reply(200, &world.cluster().state)),
        ("GET", [.., resource]) => {
            return Ok(read(&world, resource, head.uri.query().unwrap_or_default()));
        }
        ("POST", [.., "selfsubjectaccessreviews"]) => {
            return Ok(reply(201, &json!({"status": {"allowed": true}})));
        }
        ("POST", [.., "events"]) | ("PATCH", [.., "events", _]) => return Ok(reply(201, &body)),
        ("PATCH", [.., "configmaps", STATE]) => {
            world.cluster().faults.state_write_count += 1;
            let length = world.cluster().faults.state_write_takes;
            sleep(length).await;
        }
        _ => {}
    }

    let fault = world
        .cluster()
        .faults
        .next_writes
        .pop_front()
        .unwrap_or(Fault::None);
    let (code, message) = match (fault, head.method.as_str(), &path[..]) {
        (Fault::LosesRequest, ..) => return Err(lost()),
        (Fault::Answers(code), ..) => (code, "the server is unwell"),
        (_, "PATCH", [.., "configmaps", STATE]) => write_state(&mut world.cluster(), &body),
        (_, "PATCH", [.., "pods", name]) => patch_pod(&mut world.cluster(), name, &body),
        (_, "PATCH", [.., "nodes", name]) => patch_node(&mut world.cluster(), name, body),
        (_, "POST", [.., "pods", name, "eviction"]) => evict(&mut world.cluster(), name),
        (_, method, _) => panic!("reseat must not {method} {}", head.uri),
    };
    if fault == Fault::Kills {
        kill.cancel();
    }
    sleep(LATENCY).await;
    if matches!(fault, Fault::LosesReply | Fault::Kills) {
        return Err(lost());
    }
    Ok(reply(
        code,
        &json!({"kind": "Status", "code": code, "message": message}),
    ))
}

fn reply(code: u16, body: &Value) -> Response<Body> {
    let body = Full::from(body.to_string()).boxed_unsync();
    Response::builder().status(code).body(body).unwrap()
}

fn read(world: &World, resource: &str, query: &str) -> Response<Body> {
    let kind = Kind::ALL
        .into_iter()
        .find(|kind| kind.resource() == resource)
        .unwrap();
    let parameter = |name: &str| {
        query
            .split('&')
            .find_map(|pair| pair.strip_prefix(name)?.parse::<u64>().ok())
    };
    match (parameter("resourceVersion="), parameter("timeoutSeconds=")) {
        (Some(version), Some(seconds)) => {
            watch(world.clone(), kind, version, Duration::from_secs(seconds))
        }
        _ => {
            let body = Full::from(encode_list(&world.cluster(), kind)).boxed_unsync();
            Response::builder()
                .header("content-type", "application/vnd.kubernetes.protobuf")
                .body(body)
                .unwrap()
        }
    }
}

fn encode_list(cluster: &Cluster, kind: Kind) -> Vec<u8> {
    #[derive(Message)]
    struct Envelope {
        #[prost(message, required, tag = 2)]
        list: List,
    }
    #[derive(Message)]
    struct List {
        #[prost(message, required, tag = 1)]
        metadata: wire::ListMeta,
        #[prost(bytes = "vec", repeated, tag = 2)]
        items: Vec<Vec<u8>>,
    }
    fn encode<T: Message + DeserializeOwned>(object: &Value) -> Vec<u8> {
        serde_json::from_str::<T>(&object.to_string())
            .unwrap()
            .encode_to_vec()
    }

    let items = cluster.all(kind).map(|object| match kind {
        Kind::Pod => encode::<wire::Pod>(object),
        Kind::Node => encode::<wire::Node>(object),
        Kind::Namespace => encode::<wire::Plain>(object),
        Kind::ReplicaSet => encode::<wire::ReplicaSet>(object),
        Kind::Deployment => encode::<wire::Deployment>(object),
        Kind::PodDisruptionBudget => encode::<wire::Budget>(object),
        Kind::ResourceQuota => encode::<wire::ResourceQuota>(object),
        Kind::Service => encode::<wire::Service>(object),
        other => panic!("the world has no {}", other.resource()),
    });
    let metadata = wire::ListMeta {
        resource_version: cluster.version.to_string(),
        ..Default::default()
    };
    let list = List {
        metadata,
        items: items.collect(),
    };
    [b"k8s\0".to_vec(), Envelope { list }.encode_to_vec()].concat()
}

fn watch(world: World, kind: Kind, version: u64, length: Duration) -> Response<Body> {
    let began = now();
    let end = Instant::now() + length;
    let events = stream::unfold(version, move |version| {
        let world = world.clone();
        async move {
            let (mut line, version) = timeout_at(end, next_change(&world, kind, version))
                .await
                .ok()?;
            if began < world.cluster().faults.watches_broken_at {
                let error =
                    json!({"type": "ERROR", "object": {"message": "too old resource version"}});
                line = format!("{error}\n").into();
            }
            Some((Ok(Frame::data(line)), version))
        }
    });
    Response::new(StreamBody::new(events).boxed_unsync())
}

/// The line and the version of the first change after this version, once the watch has caught up.
async fn next_change(world: &World, kind: Kind, version: u64) -> (Bytes, u64) {
    loop {
        let changed = Arc::clone(&world.cluster().table(kind).changed);
        let next = {
            let mut cluster = world.cluster();
            let lag = cluster.faults.lag.get(&kind).copied().unwrap_or(0);
            let changes = &cluster.table(kind).changes;
            let next = changes.get(changes.partition_point(|change| change.version <= version));
            next.map(|change| {
                (
                    change.line.clone(),
                    change.version,
                    change.time + lag - now(),
                )
            })
        };
        match next {
            Some((line, version, ..=0)) => return (line, version),
            Some((.., wait)) => sleep(Duration::from_millis(wait.unsigned_abs())).await,
            None => changed.notified().await,
        }
    }
}

const DONE: Status = (200, "");
const NOT_FOUND: Status = (404, "not found");
const CONFLICT: Status = (409, "the object has been modified");

fn is_outdated(version: &Value, object: &Value) -> bool {
    *version != object["metadata"]["resourceVersion"]
}

fn write_state(cluster: &mut Cluster, body: &Value) -> Status {
    if let Some(status) = cluster.faults.state_writes {
        return status;
    }
    let version = &body["metadata"]["resourceVersion"];
    if is_outdated(version, &cluster.state) {
        return CONFLICT;
    }
    cluster.state["metadata"]["resourceVersion"] = (text(version).parse::<u64>().unwrap() + 1)
        .to_string()
        .into();
    cluster.state["data"] = body["data"].clone();
    DONE
}

/// A strategic merge patch, in which owner references go by their UIDs.
fn patch_pod(cluster: &mut Cluster, name: &str, patch: &Value) -> Status {
    let Some(before) = cluster.get(Kind::Pod, name).cloned() else {
        return NOT_FOUND;
    };
    if is_outdated(&patch["metadata"]["resourceVersion"], &before) {
        return CONFLICT;
    }
    if let Some(status) = cluster.faults.patches {
        return status;
    }
    let mut owners = list(&before["metadata"]["ownerReferences"]).to_vec();
    for change in list(&patch["metadata"]["ownerReferences"]) {
        match owners
            .iter()
            .position(|owner| owner["uid"] == change["uid"])
        {
            Some(position) if change["$patch"] == "delete" => drop(owners.remove(position)),
            Some(position) => json_patch::merge(&mut owners[position], change),
            None => owners.push(change.clone()),
        }
    }
    let mut pod = before.clone();
    json_patch::merge(&mut pod, patch);
    pod["metadata"]["ownerReferences"] = owners.into();

    let verb = match (
        pod["metadata"]["annotations"][annotation::MOVE].is_string(),
        is_released(&pod),
    ) {
        (true, true) => "release",
        (true, false) => "withdraw",
        (false, _) => "unmark",
    };
    promises::check_pod_patch(cluster, &before, &pod);
    cluster
        .log
        .push((now(), format!("{verb} {}", short_name(&pod))));
    cluster.put(pod);
    DONE
}

fn patch_node(cluster: &mut Cluster, name: &str, patch: Value) -> Status {
    let Some(before) = cluster.get(Kind::Node, name).cloned() else {
        return NOT_FOUND;
    };
    if is_outdated(&patch[0]["value"], &before) {
        return CONFLICT;
    }
    if let Some(status) = cluster.faults.patches {
        return status;
    }
    let mut node = before.clone();
    if node["spec"].is_null() {
        node["spec"] = json!({});
    }
    json_patch::patch(
        &mut node,
        &serde_json::from_value::<json_patch::Patch>(patch).unwrap(),
    )
    .unwrap();

    let is_marked = node["metadata"]["annotations"][annotation::TAINT].is_string();
    let verb = own_taint(&node).unwrap_or(if is_marked { "rest" } else { "untaint" });
    promises::check_node_patch(cluster, &before, &node);
    cluster.log.push((now(), format!("{verb} {name}")));
    cluster.put(node);
    DONE
}

fn evict(cluster: &mut Cluster, name: &str) -> Status {
    let Some(pod) = cluster.get(Kind::Pod, name).cloned() else {
        return NOT_FOUND;
    };
    if let Some(status) = cluster.faults.evictions {
        return status;
    }
    if is_terminating(&pod) {
        return DONE;
    }
    if let Some(budget) = cluster.get(Kind::PodDisruptionBudget, app_of(&pod))
        && is_ready(&pod)
    {
        let Some(left) = number(&budget["status"]["disruptionsAllowed"]).checked_sub(1) else {
            return (
                429,
                "Cannot evict pod as it would violate the pod's disruption budget.",
            );
        };
        cluster.set(
            Kind::PodDisruptionBudget,
            app_of(&pod),
            "status disruptionsAllowed",
            left,
        );
    }
    promises::check_eviction(cluster, &pod);
    cluster
        .log
        .push((now(), format!("evict {}", short_name(&pod))));
    cluster.terminate(name);
    DONE
}
