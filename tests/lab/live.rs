//! Deployments in the namespace `shop`, kept by the real controllers and the real scheduler.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::api::{Api, array, name, pod_path, text};
use super::kubelet::Kubelet;
use super::objects::{Object, namespace, node, object, pod, selector};
use super::plane::ControlPlane;
use super::process::Process;
use super::wait;
use super::witness::{Witness, is_serving};

/// The path of the Deployments.
pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";
const PODS: &str = "/api/v1/namespaces/shop/pods";

/// A Deployment, and the node on which each of its pods starts.
pub struct Workload {
    deployment: Object,
    nodes: Vec<String>,
}

impl Workload {
    /// Its pods have the label `app`.
    pub fn new(app: &str, nodes: &[&str]) -> Self {
        let containers = pod("shop", app)["spec"]["containers"].clone();
        let deployment = object("apps/v1", "Deployment", "shop", app)
            .set("/spec/replicas", nodes.len())
            .set("/spec/selector", selector(app))
            .set("/spec/template/metadata/labels/app", app)
            .set("/spec/template/spec/containers", containers);
        let nodes = nodes.iter().map(|&node| node.to_owned()).collect();
        Self { deployment, nodes }
    }

    /// Sets a field of the Deployment, as [`Object::set`] does.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.deployment = self.deployment.set(path, value);
        self
    }
}

/// The nodes `large` and `small`. The scheduler puts even a second replica on `large`, which is
/// idle and holds the image.
pub fn lopsided_nodes() -> [Object; 3] {
    let image = json!({"names": ["example.com/app:1"], "sizeBytes": 4_000_000_000_u64});
    let large = node("large")
        .offers("cpu", "64")
        .offers("memory", "256Gi")
        .push("/status/images", image);
    let ballast = pod("shop", "ballast")
        .requests("cpu", "4")
        .requests("memory", "16Gi");
    [large, node("small"), ballast.on("small")]
}

/// Runs until it is dropped.
pub struct LiveCluster {
    pub witness: Witness,
    pub kubelet: Kubelet,
    /// Send it `STOP` to keep new pods Pending, and `CONT` to go on.
    pub scheduler: Process,
    pub controllers: Process,
    api: Api,
    first_pods: BTreeMap<String, Vec<Value>>,
}

impl LiveCluster {
    /// Loads the objects, and returns when every workload is available on its nodes.
    pub fn start(
        plane: &ControlPlane,
        objects: impl IntoIterator<Item = Object>,
        workloads: &[Workload],
    ) -> Self {
        let api = &plane.api;
        plane.store.load([namespace("shop")]);
        plane.store.load(objects);
        let controllers = plane.start_controllers_and_garbage_collector();
        let kubelet = Kubelet::start(api, Duration::ZERO);
        for workload in workloads {
            api.create(DEPLOYMENTS, &workload.deployment);
        }
        for workload in workloads {
            bind(api, workload);
        }
        let scheduler = plane.start_scheduler(&plane.scheduler_config(&[]));
        let is_available = |deployment: &Value| {
            deployment["status"]["availableReplicas"] == deployment["spec"]["replicas"]
        };
        wait::until("the Deployments to be available", || {
            api.list(DEPLOYMENTS).iter().all(is_available)
        });

        let mut first_pods = BTreeMap::<_, Vec<_>>::new();
        for pod in api.list(PODS) {
            let app = text(&pod, "/metadata/labels/app").to_owned();
            first_pods.entry(app).or_default().push(identity(&pod));
        }
        Self {
            witness: Witness::start(api),
            kubelet,
            scheduler,
            controllers,
            api: api.clone(),
            first_pods,
        }
    }

    /// A workload's pods that are not being deleted.
    pub fn pods(&self, app: &str) -> Vec<Value> {
        pods_of(&self.api, app)
    }

    /// The node of each of those pods, sorted. A Pending one has `""`.
    pub fn nodes_of(&self, app: &str) -> Vec<String> {
        let node = |pod: &Value| text(pod, "/spec/nodeName").to_owned();
        let mut nodes: Vec<_> = self.pods(app).iter().map(node).collect();
        nodes.sort();
        nodes
    }

    /// How many of those pods are Ready.
    pub fn ready(&self, app: &str) -> usize {
        self.pods(app).iter().filter(|pod| is_serving(pod)).count()
    }

    /// Waits until the workload has just its first pods, with the metadata that they had.
    #[track_caller]
    pub fn await_untouched(&self, app: &str) {
        wait::until(&format!("{app} to be as it was"), || {
            let pods: Vec<_> = self.pods(app).iter().map(identity).collect();
            pods == self.first_pods[app]
        });
    }

    /// The names of the nodes and live pods that have an annotation or a taint of reseat's.
    pub fn marked(&self) -> Vec<String> {
        let has_mark = |object: &&Value| {
            let annotations = &object["metadata"]["annotations"];
            let taints = array(object, "/spec/taints");
            annotations["reseat/move"].is_string()
                || annotations["reseat/taint"].is_string()
                || taints.iter().any(|taint| taint["key"] == "reseat/avoid")
        };
        let objects = [self.api.list("/api/v1/nodes"), self.api.live_pods()].concat();
        let marked = objects.iter().filter(has_mark);
        marked.map(|object| name(object).to_owned()).collect()
    }
}

fn pods_of(api: &Api, app: &str) -> Vec<Value> {
    let mut pods = api.list(&format!("{PODS}?labelSelector=app%3D{app}"));
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    pods
}

/// Does the scheduler's part for the workload's first pods.
fn bind(api: &Api, workload: &Workload) {
    let app = name(&workload.deployment);
    let pods = wait::poll(&format!("the pods of {app}"), wait::PATIENCE, || {
        Some(pods_of(api, app)).filter(|pods| pods.len() == workload.nodes.len())
    });
    for (pod, node) in pods.iter().zip(&workload.nodes) {
        let binding = json!({"metadata": {"name": name(pod)}, "target": {"name": node}});
        api.create(&format!("{}/binding", pod_path(pod)), &binding);
    }
}

/// What an undone move must leave as it was.
fn identity(pod: &Value) -> Value {
    let fields = ["uid", "labels", "annotations", "ownerReferences"];
    fields
        .iter()
        .map(|field| pod["metadata"][field].clone())
        .collect()
}
