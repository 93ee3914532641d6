//! The objects of the simulated cluster, all in the namespace `shop`, and the log of their changes.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{promises::Promises, server::Faults};
use crate::{
    cluster::{Kind, Millis, annotation},
    platform::now,
    testing::{Item, deployed},
};

/// The name of the state ConfigMap.
pub const STATE: &str = "state";

pub struct Change {
    pub version: u64,
    pub time: Millis,
    /// As a watch sends it.
    pub line: Bytes,
}

#[derive(Default)]
pub struct Table {
    pub objects: BTreeMap<String, Value>,
    pub changes: Vec<Change>,
    pub changed: Arc<Notify>,
}

#[derive(Default)]
pub struct Cluster {
    tables: BTreeMap<Kind, Table>,
    pub version: u64,
    pub state: Value,
    pub faults: Faults,
    pub kubelets: Kubelets,
    /// Where the scheduler puts new pods, instead of on the best node.
    pub misplaces_on: Option<&'static str>,
    /// The controllers have nothing to do at this version, until that time.
    pub rests: (u64, Millis),
    /// reseat's writes to pods and nodes that were carried out, each with its time.
    pub log: Vec<(Millis, String)>,
    pub promises: Promises,
}

/// What becomes of a new pod on a node.
#[derive(Clone, Copy, PartialEq)]
pub enum Kubelets {
    ReadyAfter(Millis),
    NeverReady,
    Refuse,
}

impl Default for Kubelets {
    fn default() -> Self {
        Self::ReadyAfter(1000)
    }
}

impl Cluster {
    pub fn new(items: Vec<Item>) -> Self {
        let state = json!({"metadata": {"resourceVersion": "1"}});
        let mut cluster = Self {
            state,
            ..Self::default()
        };
        cluster.put(json!({"kind": "Namespace", "metadata": {"name": "shop"}}));
        for item in items {
            cluster.put(item.0);
        }
        cluster
    }

    pub fn table(&mut self, kind: Kind) -> &mut Table {
        self.tables.entry(kind).or_default()
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.tables
            .get(&kind)
            .into_iter()
            .flat_map(|table| table.objects.values())
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.tables.get(&kind)?.objects.get(name)
    }

    pub fn put(&mut self, object: Value) {
        let kind = Kind::named(text(&object["kind"])).unwrap();
        let object = self.record(kind, "MODIFIED", object);
        self.table(kind)
            .objects
            .insert(name(&object).into(), object);
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        if let Some(object) = self.table(kind).objects.remove(name) {
            self.record(kind, "DELETED", object);
        }
    }

    fn record(&mut self, kind: Kind, event: &str, mut object: Value) -> Value {
        self.version += 1;
        tracing::debug!(
            kind = kind.name(),
            name = name(&object),
            node = node_of(&object),
            ready = is_ready(&object),
            terminating = is_terminating(&object),
            replicas = number(&object["spec"]["replicas"]),
            up = is_up(&object),
            "{event}"
        );
        let version = self.version;
        object["metadata"]["resourceVersion"] = version.to_string().into();
        let line = format!("{{\"type\":\"{event}\",\"object\":{object}}}\n").into();
        let table = self.table(kind);
        table.changes.push(Change {
            version,
            time: now(),
            line,
        });
        table.changed.notify_waiters();
        object
    }

    /// Sets a field, by the path that [`Item::set`] takes, if the object exists.
    pub fn set(&mut self, kind: Kind, name: &str, path: &str, value: impl Into<Value>) {
        let Some(object) = self.get(kind, name) else {
            return;
        };
        let value = value.into();
        let current = path.split(' ').fold(object, |at, step| {
            step.parse::<usize>()
                .map_or_else(|_| &at[step], |index| &at[index])
        });
        if *current != value {
            self.put(Item(object.clone()).set(path, value).0);
        }
    }

    pub fn terminate(&mut self, pod: &str) {
        self.set(
            Kind::Pod,
            pod,
            "metadata deletionTimestamp",
            time(now() + 30_000),
        );
    }

    pub fn pods_of<'c>(&'c self, app: &'c str) -> impl Iterator<Item = &'c Value> {
        self.all(Kind::Pod).filter(move |pod| app_of(pod) == app)
    }

    /// A pod's Ready condition outlasts its node.
    pub fn serves(&self, pod: &Value) -> bool {
        let node = self.get(Kind::Node, node_of(pod));
        is_ready(pod) && !is_terminating(pod) && node.is_some_and(is_up)
    }

    pub fn replicas(&self, app: &str) -> usize {
        self.get(Kind::Deployment, app)
            .map_or(0, |deployment| number(&deployment["spec"]["replicas"]))
    }

    /// `name@node` for each pod of an app that is not terminating.
    pub fn placement(&self, app: &str) -> String {
        let pods = self.pods_of(app).filter(|pod| !is_terminating(pod));
        let mut places: Vec<_> = pods
            .map(|pod| format!("{}@{}", short_name(pod), node_of(pod)))
            .collect();
        places.sort();
        places.join(" ")
    }

    pub fn writes(&self) -> Vec<&str> {
        self.log.iter().map(|(_, write)| write.as_str()).collect()
    }

    /// The pods and nodes with a mark or a taint of reseat's, or that are not as their controller had them.
    pub fn leftovers(&self) -> Vec<&Value> {
        let is_left = |object: &&Value| {
            let text = object.to_string();
            let signs = [
                "reseat/",
                annotation::DELETION_COST,
                r#""controller":false"#,
            ];
            !is_terminating(object) && signs.iter().any(|sign| text.contains(sign))
        };
        self.all(Kind::Pod)
            .chain(self.all(Kind::Node))
            .filter(is_left)
            .collect()
    }

    /// `pod:result` for each record of the stored history.
    pub fn results(&self) -> String {
        let history: Value =
            serde_json::from_str(text(&self.state["data"]["history.json"])).unwrap_or_default();
        let records = list(&history["records"]).iter();
        let results: Vec<_> = records
            .map(|record| format!("{}:{}", text(&record["pod"]), text(&record["result"])))
            .collect();
        results.join(" ")
    }

    pub fn ledger(&self) -> Value {
        let state: Value =
            serde_json::from_str(text(&self.state["data"]["state.json"])).unwrap_or_default();
        state["ledger"].clone()
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.state["metadata"]["annotations"] = if is_paused {
            json!({"reseat/pause": "{}"})
        } else {
            json!({})
        };
        self.promises.paused_at = is_paused.then(|| self.promises.paused_at.unwrap_or(now()));
    }
}

/// [`deployed`], with the first pod as the ReplicaSet's template.
pub fn app(name: &str, on: &str, shape: impl Fn(Item) -> Item) -> Vec<Item> {
    let mut items = deployed(name, on, shape);
    let set = items.len() - 2;
    items[set].0["spec"]["template"] = items[0].0.clone();
    items
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn time(time: Millis) -> Value {
    let time = chrono::DateTime::from_timestamp_millis(time).unwrap();
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
        .into()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// That of a pod which a controller has made is `new`.
pub fn short_name(object: &Value) -> &str {
    if name(object).contains("-new") {
        "new"
    } else {
        name(object)
    }
}

pub fn app_of(object: &Value) -> &str {
    name(object).split('-').next().unwrap_or_default()
}

pub fn node_of(pod: &Value) -> &str {
    text(&pod["spec"]["nodeName"])
}

pub fn is_ready(pod: &Value) -> bool {
    let condition = &pod["status"]["conditions"][0];
    condition["type"] == "Ready" && condition["status"] == "True"
}

pub fn is_terminating(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

pub fn is_released(pod: &Value) -> bool {
    pod["metadata"]["labels"]["pod-template-hash"].is_null()
}

pub fn is_up(node: &Value) -> bool {
    node["status"]["conditions"][0]["status"] != "Unknown"
}

/// The value of reseat's taint.
pub fn own_taint(node: &Value) -> Option<&str> {
    let taint = list(&node["spec"]["taints"])
        .iter()
        .find(|taint| taint["key"] == "reseat/avoid")?;
    Some(text(&taint["value"]))
}
