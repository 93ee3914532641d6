//! The changes to simulate, as a person writes them.

use std::{collections::BTreeSet, str::FromStr};

use anyhow::{Result, bail, ensure};

use crate::{
    cluster::{NodeRef, Selector, Snapshot},
    text::did_you_mean,
};

/// The size of the largest cluster that Kubernetes supports.
pub(super) const MOST_NODES: usize = 5_000;
pub(super) const MOST_PODS: usize = 150_000;

const MOST_HINTED_LABELS: usize = 4;

#[derive(Default)]
pub(crate) struct Changes {
    /// Each is a node's name or a label selector, as in `drain`.
    pub lose: Vec<String>,
    pub drain: Vec<String>,
    pub add: Vec<Addition>,
    pub scale: Vec<Scaling>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.lose.is_empty()
            && self.drain.is_empty()
            && self.add.is_empty()
            && self.scale.is_empty()
    }
}

/// `NODE=COUNT`.
#[derive(Clone, Debug)]
pub(crate) struct Addition {
    pub node: String,
    pub copies: usize,
}

/// `NAMESPACE/NAME=REPLICAS`, or `NAMESPACE/KIND/NAME=REPLICAS` if two workloads share the name.
#[derive(Clone, Debug)]
pub(crate) struct Scaling {
    pub namespace: String,
    pub kind: Option<String>,
    pub name: String,
    pub replicas: usize,
}

impl FromStr for Addition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (node, copies) = text.rsplit_once('=').ok_or("expected NODE=COUNT")?;
        let Ok(copies @ 1..=MOST_NODES) = copies.parse() else {
            return Err(format!("the count must be from 1 to {MOST_NODES}"));
        };
        let node = node.into();
        Ok(Self { node, copies })
    }
}

impl FromStr for Scaling {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const SYNTAX: &str = "expected NAMESPACE/NAME=REPLICAS";
        let (workload, replicas) = text.rsplit_once('=').ok_or(SYNTAX)?;
        let (namespace, kind, name) = match workload.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] => (namespace, None, name),
            [namespace, kind, name] => (namespace, Some(kind), name),
            _ => return Err(SYNTAX.into()),
        };
        if replicas.starts_with(['+', '-']) {
            return Err("give the new number of replicas, not the change".into());
        }
        let Ok(replicas @ 0..=MOST_PODS) = replicas.parse() else {
            return Err(format!("the replicas must be from 0 to {MOST_PODS}"));
        };
        Ok(Self {
            namespace: namespace.into(),
            kind: kind.map(String::from),
            name: name.into(),
            replicas,
        })
    }
}

pub(super) fn node_named<'a>(snapshot: &'a Snapshot, name: &str) -> Result<NodeRef<'a>> {
    let name = name.strip_prefix("node/").unwrap_or(name);
    match snapshot.node_named(name) {
        Some(node) => Ok(node),
        None => bail!("no node is named {name:?}{}", nearest_name(snapshot, name)),
    }
}

/// The node of this name, or else those that the text selects.
pub(super) fn nodes_matching<'a>(snapshot: &'a Snapshot, text: &str) -> Result<Vec<NodeRef<'a>>> {
    if let Some(node) = snapshot.node_named(text.strip_prefix("node/").unwrap_or(text)) {
        return Ok(vec![node]);
    }
    let selector = match text.parse::<Selector>() {
        Ok(selector) => selector,
        Err(problem) => bail!("{text:?} is neither a node's name nor a selector: {problem}"),
    };
    // An unset shell variable would otherwise select every node.
    ensure!(!selector.is_empty(), "expected a node's name or a selector");
    let mut nodes: Vec<_> = snapshot.nodes().collect();
    nodes.retain(|node| selector.matches(&node.labels));
    ensure!(
        !nodes.is_empty(),
        "{text:?} matches no node's name or labels{}",
        hint_for_selector(snapshot, text)
    );
    Ok(nodes)
}

fn hint_for_selector(snapshot: &Snapshot, text: &str) -> String {
    if text
        .split(',')
        .all(|name| snapshot.node_named(name).is_some())
    {
        return "; give each node a flag of its own".into();
    }
    let Some((key, _)) = text.split_once('=') else {
        return nearest_name(snapshot, text);
    };
    // People write `zone=a` for `topology.kubernetes.io/zone=a`.
    let is_meant = |known: &str| known == key || known.rsplit('/').next() == Some(key);
    let mut labels = BTreeSet::new();
    for node in snapshot.nodes() {
        for (key, value) in node.labels.iter().filter(|(known, _)| is_meant(known)) {
            labels.insert(format!("{key}={value}"));
        }
    }
    if labels.is_empty() {
        return String::new();
    }
    let some = Vec::from_iter(labels.into_iter().take(MOST_HINTED_LABELS));
    format!("; nodes have labels such as {}", some.join(", "))
}

fn nearest_name(snapshot: &Snapshot, text: &str) -> String {
    did_you_mean(text, snapshot.nodes().map(|node| node.get().name()))
}
