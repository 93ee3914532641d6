//! Gives a workload more or fewer pods.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use foldhash::HashMap;

use super::changes::Scaling;
use crate::{
    analysis::what_if::{Origin, Scenario, ordinal},
    cluster::{Kind, Object, Pod, PodRef, Snapshot, Text, annotation},
    text::did_you_mean,
};

/// The workload's newest pod, which has the template of its newest revision.
pub(super) fn find_model<'a>(snapshot: &'a Snapshot, scaling: &Scaling) -> Result<PodRef<'a>> {
    let Scaling {
        namespace, name, ..
    } = scaling;
    let mut newest_by_kind = BTreeMap::<&str, PodRef<'a>>::new();
    let mut other_names = Vec::new();
    let mut other_kind = None;
    for pod in snapshot.pods() {
        if pod.namespace() != namespace || !pod.is_live() {
            continue;
        }
        let (_, kind, found) = pod.get().workload();
        let wanted_kind = scaling.kind.as_deref().unwrap_or(kind);
        if found != name {
            other_names.push(found);
        } else if wanted_kind.eq_ignore_ascii_case(kind) {
            let newest = newest_by_kind.entry(kind).or_insert(pod);
            if (!pod.is_released(), pod.created) > (!newest.is_released(), newest.created) {
                *newest = pod;
            }
        } else {
            other_kind = Some(kind);
        }
    }
    match Vec::from_iter(newest_by_kind)[..] {
        [(_, pod)] if pod.gets_scheduled_replacement() => Ok(pod),
        [(kind, _)] => bail!("{namespace}/{name} is a {kind}, which has no replicas to set"),
        [(first, _), (second, _), ..] => bail!(
            "{namespace}/{name} is both a {first} and a {second}; write {namespace}/{first}/{name}"
        ),
        [] => {
            if let (Some(found), Some(wanted)) = (other_kind, &scaling.kind) {
                bail!("{namespace}/{name} is a {found}, not a {wanted}");
            }
            other_names.dedup();
            let hint = did_you_mean(name, other_names);
            bail!("no workload named {namespace}/{name} has a pod to copy{hint}")
        }
    }
}

/// `model` is a pod of `snapshot`, which shows the cluster before any change.
pub(super) fn scale(
    scenario: &mut Scenario<'_>,
    snapshot: &Snapshot,
    model: PodRef<'_>,
    replicas: usize,
) {
    let mut pods = Vec::new();
    for pod in scenario.store.pods_in(&model.template.namespace) {
        let counts = pod.is_live() && !pod.is_terminating() && !pod.is_released();
        if counts && pod.workload() == model.workload() {
            pods.push(Arc::clone(pod));
        }
    }
    set_replicas(scenario, &model, replicas);
    if replicas <= pods.len() {
        sort_surplus_first(&mut pods);
        for pod in &pods[..pods.len() - replicas] {
            scenario.remove_pod(pod);
        }
        return;
    }

    let (_, _, workload) = model.workload();
    for number in pods.len()..replicas {
        let pod = if model.is_owned_by("StatefulSet") {
            let mut pod = scenario.pending_copy(snapshot, model, format!("{workload}-{number}"));
            pod.claims = own_claims(scenario, &model, &pod.name);
            pod
        } else {
            scenario.pending_copy(snapshot, model, format!("{workload}+{number}"))
        };
        scenario.create(pod, Origin::ScaledUp);
    }
}

/// A StatefulSet names each pod's claims after the pod. One that is left from an earlier replica
/// ties the pod to its volume. Otherwise a volume is made where the pod lands.
fn own_claims(scenario: &Scenario<'_>, model: &Pod, name: &str) -> Box<[Text]> {
    let mut claims = Vec::new();
    for claim in &model.claims {
        let Some(prefix) = claim.strip_suffix(model.name()) else {
            claims.push(claim.clone());
            continue;
        };
        let own: Text = format!("{prefix}{name}").into();
        let key = (model.template.namespace.clone(), own.clone());
        if scenario
            .store
            .get(Kind::PersistentVolumeClaim, &key)
            .is_some()
        {
            claims.push(own);
        }
    }
    claims.into()
}

/// A StatefulSet deletes its highest ordinals. A ReplicaSet goes by the rest of this key.
fn sort_surplus_first(pods: &mut [Arc<Pod>]) {
    let mut crowds = HashMap::<Option<Text>, usize>::default();
    for pod in pods.iter() {
        *crowds.entry(pod.node_name.clone()).or_default() += 1;
    }
    pods.sort_by_cached_key(|pod| {
        let cost = pod.annotations.get(annotation::DELETION_COST);
        (
            Reverse(ordinal(pod).filter(|_| pod.is_owned_by("StatefulSet"))),
            pod.node_name.is_some(),
            pod.ready,
            cost.and_then(|cost| cost.parse::<i32>().ok()).unwrap_or(0),
            Reverse(crowds.get(&pod.node_name).copied()),
            Reverse(pod.created),
        )
    });
}

/// A plan on the result would otherwise take a workload that was scaled down for unhealthy.
fn set_replicas(scenario: &mut Scenario<'_>, model: &Pod, replicas: usize) {
    let (_, kind, name) = model.workload();
    let mut owners = vec![(kind, name)];
    owners.extend(model.controller().map(|owner| (owner.kind(), owner.name())));
    let replicas = i32::try_from(replicas).unwrap_or(i32::MAX);
    for (kind, name) in owners {
        let key = (model.template.namespace.clone(), name.into());
        let table = Kind::named(kind).and_then(|kind| scenario.store.tables.get_mut(&kind));
        match table.and_then(|table| table.get_mut(&key)) {
            Some(Object::Controller(controller)) => Arc::make_mut(controller).replicas = replicas,
            Some(Object::Deployment(deployment)) => Arc::make_mut(deployment).replicas = replicas,
            _ => {}
        }
    }
}
