//! Writes straight to etcd. That is fast and keeps status, UIDs and times, but validates nothing.
//!
//! The API server gives each write a revision of its own, and most calls here do not. A watch that
//! is renewed in the middle of a revision never gets the rest of it.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use ureq::Agent;

use super::api::{Api, name, text};
use super::objects::Object;
use super::{net, wait};

/// etcd's default limit on the operations of a transaction.
const BATCH: usize = 128;

/// A kind that the store knows: its name, its folder in etcd, and the path that lists it.
type Kind = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const KINDS: [Kind; 27] = [
    ("CSINode", "csinodes", "/apis/storage.k8s.io/v1/csinodes"),
    ("ConfigMap", "configmaps", "/api/v1/configmaps"),
    ("Deployment", "deployments", "/apis/apps/v1/deployments"),
    ("DeviceClass", "deviceclasses", "/apis/resource.k8s.io/v1/deviceclasses"),
    ("Event", "events", "/apis/events.k8s.io/v1/events"),
    ("Job", "jobs", "/apis/batch/v1/jobs"),
    ("Lease", "leases", "/apis/coordination.k8s.io/v1/leases"),
    ("MutatingWebhookConfiguration", "mutatingwebhookconfigurations", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"),
    ("NetworkPolicy", "networkpolicies", "/apis/networking.k8s.io/v1/networkpolicies"),
    ("Namespace", "namespaces", "/api/v1/namespaces"),
    ("Node", "minions", "/api/v1/nodes"),
    ("PersistentVolume", "persistentvolumes", "/api/v1/persistentvolumes"),
    ("PersistentVolumeClaim", "persistentvolumeclaims", "/api/v1/persistentvolumeclaims"),
    ("Pod", "pods", "/api/v1/pods"),
    ("PodDisruptionBudget", "poddisruptionbudgets", "/apis/policy/v1/poddisruptionbudgets"),
    ("ReplicaSet", "replicasets", "/apis/apps/v1/replicasets"),
    ("ReplicationController", "controllers", "/api/v1/replicationcontrollers"),
    ("ResourceClaim", "resourceclaims", "/apis/resource.k8s.io/v1/resourceclaims"),
    ("ResourceClaimTemplate", "resourceclaimtemplates", "/apis/resource.k8s.io/v1/resourceclaimtemplates"),
    ("ResourceQuota", "resourcequotas", "/api/v1/resourcequotas"),
    ("ResourceSlice", "resourceslices", "/apis/resource.k8s.io/v1/resourceslices"),
    ("Secret", "secrets", "/api/v1/secrets"),
    ("Service", "services/specs", "/api/v1/services"),
    ("StatefulSet", "statefulsets", "/apis/apps/v1/statefulsets"),
    ("StorageClass", "storageclasses", "/apis/storage.k8s.io/v1/storageclasses"),
    ("ValidatingWebhookConfiguration", "validatingwebhookconfigurations", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"),
    ("VolumeAttachment", "volumeattachments", "/apis/storage.k8s.io/v1/volumeattachments"),
];

fn kind(name: &str) -> Kind {
    let found = KINDS.into_iter().find(|kind| kind.0 == name);
    found.unwrap_or_else(|| panic!("the store does not know the kind {name:?}"))
}

/// The path that lists a kind in all namespaces.
pub fn list_path(name: &str) -> &'static str {
    kind(name).2
}

/// The etcd of a control plane. Each change is in the API server's cache when its call returns.
#[derive(Clone)]
pub struct Store {
    agent: Agent,
    port: u16,
    api: Api,
}

impl Store {
    pub(super) fn new(port: u16, api: Api) -> Self {
        let agent = net::agent();
        Self { agent, port, api }
    }

    pub(super) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(super) fn is_up(&self) -> bool {
        self.call("range", &json!({"key": encode("/")})).is_ok()
    }

    /// Creates or replaces objects.
    pub fn load(&self, objects: impl IntoIterator<Item = Object>) {
        let put = |key, object: &Object| json!({"requestPut": {"key": key, "value": encode(&object.to_string())}});
        self.write(objects, BATCH, put);
    }

    /// Removes objects a revision each, so that a watch sees them all go.
    pub fn remove_each(&self, objects: impl IntoIterator<Item = Object>) {
        self.write(
            objects,
            1,
            |key, _| json!({"requestDeleteRange": {"key": key}}),
        );
    }

    /// Applies an operation to each object and its encoded key, `batch` of them in a revision.
    fn write(
        &self,
        objects: impl IntoIterator<Item = Object>,
        batch: usize,
        operation: fn(String, &Object) -> Value,
    ) {
        let mut objects = objects.into_iter().peekable();
        let mut revisions = BTreeMap::new();
        while objects.peek().is_some() {
            let request = |object: Object| {
                let (kind, key) = locate(&object);
                (kind, operation(encode(&key), &object))
            };
            let (kinds, requests): (Vec<_>, Vec<_>) =
                objects.by_ref().take(batch).map(request).unzip();
            let reply = self.call("txn", &json!({"success": requests}));
            let reply = reply.expect("write to etcd");
            let revision = text(&reply, "/header/revision");
            revisions.extend(kinds.into_iter().map(|kind| (kind, revision.to_owned())));
        }
        for (kind, revision) in revisions {
            self.await_cache(kind, &revision);
        }
    }

    /// Removes the objects of one kind in one namespace.
    pub fn clear(&self, kind_name: &str, namespace: &str) {
        let kind = kind(kind_name);
        self.remove_folder(kind, &format!("{}/{namespace}", kind.1));
    }

    /// Removes every object of the kinds that it knows, namespaces aside.
    pub fn wipe(&self) {
        for kind in KINDS.into_iter().filter(|kind| kind.0 != "Namespace") {
            self.remove_folder(kind, kind.1);
        }
    }

    fn remove_folder(&self, kind: Kind, folder: &str) {
        // `0` is the character after `/`.
        let range = json!({
            "key": encode(&format!("/registry/{folder}/")),
            "range_end": encode(&format!("/registry/{folder}0")),
        });
        let reply = self.call("deleterange", &range).expect("delete in etcd");
        if !reply["deleted"].is_null() {
            self.await_cache(kind, text(&reply, "/header/revision"));
        }
    }

    fn await_cache(&self, (kind, _, path): Kind, revision: &str) {
        let query = format!(
            "{path}?resourceVersion={revision}&resourceVersionMatch=NotOlderThan&labelSelector=matches-nothing"
        );
        let what = format!("the API server's cache of {kind}");
        wait::poll(&what, Duration::from_secs(600), || {
            self.api.try_call("GET", &query, None).ok()
        });
    }

    fn call(&self, verb: &str, body: &Value) -> anyhow::Result<Value> {
        let url = format!("{}/v3/kv/{verb}", self.url());
        let mut response = self.agent.post(url).send(body.to_string())?;
        let reply: Value = response.body_mut().read_json()?;
        anyhow::ensure!(response.status().is_success(), "{reply}");
        Ok(reply)
    }
}

/// An object's kind, and its key in etcd.
fn locate(object: &Object) -> (Kind, String) {
    let kind = kind(text(object, "/kind"));
    let key = match text(object, "/metadata/namespace") {
        "" => format!("/registry/{}/{}", kind.1, name(object)),
        namespace => format!("/registry/{}/{namespace}/{}", kind.1, name(object)),
    };
    (kind, key)
}

fn encode(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}
