//! Finds what the command line names: in the cluster, or else in the history.

use anyhow::{Context, Result, anyhow, bail};

use crate::{
    analysis::{Subject, Workload},
    api::{History, Record},
    cli::target::Target,
    cluster::{NodeRef, PodRef, Snapshot},
    text::did_you_mean,
};

/// Of a pod or a workload that is given without one.
const DEFAULT_NAMESPACE: &str = "default";

pub(super) struct Found<'a> {
    /// `None` if only the history knows it.
    pub subject: Option<Subject<'a>>,
    pub records: Vec<Record>,
}

pub(super) fn find<'a>(
    text: &str,
    namespace: Option<&str>,
    snapshot: &'a Snapshot,
    history: Option<&History>,
) -> Result<Found<'a>> {
    let all_records = history.map(History::records).unwrap_or_default();
    if let Some(("node" | "nodes", name)) = text.split_once('/') {
        let from_there = all_records.iter().filter(|record| record.node == name);
        return Ok(Found {
            subject: Some(Subject::Node(find_node(snapshot, name)?)),
            records: from_there.cloned().collect(),
        });
    }

    let mut targets = Target::readings(text, namespace)?;
    for target in &mut targets {
        target.namespace.get_or_insert(DEFAULT_NAMESPACE);
    }
    let records_of = |target: &Target<'_>| -> Vec<Record> {
        let matching = all_records.iter().filter(|record| target.matches(record));
        matching.cloned().collect()
    };
    for target in &targets {
        if let Some(subject) = in_cluster(target, snapshot) {
            return Ok(Found {
                subject: Some(subject),
                records: records_of(target),
            });
        }
    }
    for target in &targets {
        let records = records_of(target);
        if !records.is_empty() {
            return Ok(Found {
                subject: None,
                records,
            });
        }
    }

    if snapshot.node_named(text).is_some() {
        bail!("there is no pod {text:?}; did you mean node/{text}?");
    }
    // A namespace can be called `cronjobs` too.
    let cron_job = ["cronjob", "cronjobs", "cronjob.batch", "cj"];
    if targets
        .iter()
        .filter(|target| snapshot.pods_in(target.kind).next().is_none())
        .any(|target| cron_job.contains(&&*target.kind.to_lowercase()))
    {
        bail!("a CronJob's pods belong to its Jobs; name one of those, as job/NAME");
    }
    // `deploy/web` most likely meant a Deployment, and `shop/web` a pod.
    let builtin = targets.iter().filter(|target| target.is_builtin());
    let meant = builtin.min_by_key(|target| target.is_pod());
    let Some(meant) = meant else {
        let namespace = namespace.unwrap_or(DEFAULT_NAMESPACE);
        bail!("{text} is not in the namespace {namespace}");
    };
    Err(not_found(meant, snapshot, history.is_some()))
}

fn find_node<'a>(snapshot: &'a Snapshot, name: &str) -> Result<NodeRef<'a>> {
    snapshot.node_named(name).with_context(|| {
        let hint = did_you_mean(name, snapshot.nodes().map(|node| node.get().name()));
        format!("there is no node {name:?}{hint}")
    })
}

/// A workload is known by its pods, so that no permission to read it is needed.
fn in_cluster<'a>(target: &Target<'_>, snapshot: &'a Snapshot) -> Option<Subject<'a>> {
    let namespace = target.namespace?;
    if target.is_pod() {
        return snapshot.pod_named(namespace, target.name).map(Subject::Pod);
    }
    let workloads = snapshot
        .pods()
        .filter(|pod| pod.namespace() == namespace)
        .flat_map(Workload::all_of)
        .filter(|workload| target.is(workload.kind, workload.name));
    let workload = workloads.min_by_key(|workload| is_poor_example(workload.example))?;
    Some(Subject::Workload(workload))
}

/// Strategies have little to say of a pod that is not running.
fn is_poor_example(pod: PodRef<'_>) -> bool {
    !pod.is_live() || pod.is_terminating() || pod.node().is_none()
}

fn not_found(target: &Target<'_>, snapshot: &Snapshot, has_history: bool) -> anyhow::Error {
    let Target { kind, name, .. } = *target;
    let namespace = target.namespace.unwrap_or(DEFAULT_NAMESPACE);
    // The namespace and name of everything of that kind.
    let mut known = Vec::new();
    // The kind of a workload of that very name.
    let mut other_kind = None;
    for pod in snapshot.pods() {
        if target.is_pod() {
            known.push((pod.get().namespace(), pod.get().name()));
        }
        for workload in Workload::all_of(pod) {
            if workload.kind == kind {
                known.push((pod.get().namespace(), workload.name));
            } else if workload.name == name && pod.namespace() == namespace {
                other_kind = Some(workload.kind);
            }
        }
    }
    let neighbours = known.iter().filter(|(found, _)| *found == namespace);
    let mut hint = did_you_mean(name, neighbours.map(|(_, name)| *name));
    if let Some((elsewhere, _)) = known.iter().find(|(_, found)| *found == name) {
        hint = format!("; did you mean -n {elsewhere}?");
    }
    if let Some(kind) = other_kind {
        hint = format!("; did you mean {namespace}/{kind}/{name}?");
    }
    let what = if target.is_pod() {
        format!("pod {name:?}")
    } else {
        format!("pod of a {kind} {name:?}")
    };
    let missing = format!("there is no {what} in the namespace {namespace:?}");
    if has_history {
        anyhow!("{missing} or in the history{hint}")
    } else if hint.is_empty() {
        anyhow!("{missing}; if it is gone, try `reseat history`, or give --state-configmap")
    } else {
        anyhow!("{missing}{hint}")
    }
}
