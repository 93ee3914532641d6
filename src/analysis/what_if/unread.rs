//! What an answer leaves out because a kind was forbidden, or is not in the snapshot.

use std::collections::BTreeSet;

use crate::{
    cluster::{Kind, Object, Store},
    cycle::Needs,
    text::first_few,
};

/// One warning for each way in which the answer suffers. Silence would read as "all is well".
pub(crate) fn unread_warnings(store: &Store) -> Vec<String> {
    let mut resources_by_cost: Vec<(&str, Vec<&str>)> = Vec::new();
    for kind in Kind::ALL {
        if store.tables.contains_key(&kind) {
            continue;
        }
        let Some(cost) = cost_without(kind, store) else {
            continue;
        };
        match resources_by_cost.last_mut() {
            Some((last, resources)) if *last == cost => resources.push(kind.resource()),
            _ => resources_by_cost.push((cost, vec![kind.resource()])),
        }
    }
    let cause = cause(store);
    let mut warnings = Vec::new();
    for (cost, resources) in resources_by_cost {
        warnings.push(format!("{cause} {}, so {cost}", resources.join(", ")));
    }
    warnings.extend(podless_warning(store));
    warnings
}

/// Only pods are judged, so a manifest that has not been applied yet would look sound.
fn podless_warning(store: &Store) -> Option<String> {
    let mut podless = BTreeSet::new();
    for kind in [Kind::Deployment, Kind::StatefulSet] {
        for ((namespace, name), object) in store.objects(kind) {
            let replicas = match object {
                Object::Deployment(deployment) => deployment.replicas,
                Object::Controller(set) => set.replicas,
                _ => 0,
            };
            if replicas > 0 {
                podless.insert((&**namespace, kind.name(), &**name));
            }
        }
    }
    for pod in store.pods() {
        podless.remove(&pod.workload());
        if let Some(owner) = pod.owner_of_kind("StatefulSet") {
            podless.remove(&(pod.namespace(), owner.kind(), owner.name()));
        }
    }
    let names = podless
        .iter()
        .map(|(namespace, kind, name)| format!("{kind} {namespace}/{name}"));
    let names = Vec::from_iter(names);
    (!names.is_empty()).then(|| {
        format!(
            "a workload with no pods is not judged: {}",
            first_few(&names)
        )
    })
}

/// For the kinds that only a policy reads, and that [`unread_warnings`] therefore leaves out.
pub(crate) fn unread_for_policy(needs: &Needs, store: &Store) -> Option<String> {
    let mut resources = Vec::new();
    for kind in needs.kinds() {
        let is_unread = !store.tables.contains_key(&kind) && !store.has_no_use_for(kind);
        // A file that is made by hand seldom has the kinds that only refine a plan.
        let matters = store.is_live || kind == Kind::PriorityClass;
        if is_unread && matters && cost_without(kind, store).is_none() {
            resources.push(kind.resource());
        }
    }
    if resources.is_empty() {
        return None;
    }
    let resources = resources.join(", ");
    Some(format!(
        "{} {resources}, which the policy reads",
        cause(store)
    ))
}

fn cause(store: &Store) -> &'static str {
    if store.is_live {
        "not permitted to list"
    } else {
        "the snapshot has no"
    }
}

/// `None` if no pod has a use for the kind, or it only refines the scheduler's scores.
fn cost_without(kind: Kind, store: &Store) -> Option<&'static str> {
    let mut pods = store.pods();
    match kind {
        Kind::Pod => Some("every node looks empty"),
        Kind::PodDisruptionBudget => Some("a budget that blocks a drain or a move is not seen"),
        Kind::Namespace => Some("namespaces' labels and opt-outs are not seen"),
        Kind::PersistentVolumeClaim | Kind::PersistentVolume
            if pods.any(|pod| !pod.claims.is_empty()) =>
        {
            Some("a volume that ties a pod to a zone or a node is not seen")
        }
        Kind::ReplicaSet | Kind::StatefulSet | Kind::ReplicationController
            if pods.any(|pod| pod.is_owned_by(kind.name())) =>
        {
            Some("replicas are counted from their pods, and a changed template is not seen")
        }
        Kind::Deployment if pods.any(|pod| pod.workload().1 == "Deployment") => {
            Some("no move is taken to start its replacement first")
        }
        Kind::StorageClass
            if pods.any(|pod| !pod.template.details.ephemeral_volumes.is_empty()) =>
        {
            Some("the zones of generic ephemeral volumes are not seen")
        }
        Kind::CsiNode | Kind::VolumeAttachment if !store.has_no_use_for(kind) => {
            Some("a node's limit on attached volumes may be missed")
        }
        Kind::NodePool if store.is_live && !store.has_no_use_for(kind) => {
            Some("Karpenter's settings are not seen")
        }
        _ if Kind::DEVICES.contains(&kind) && !store.has_no_use_for(kind) => {
            Some("the devices that pods claim are not seen")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn a_forbidden_kind_is_named_if_a_pod_has_a_use_for_it() {
        let db = pod("db-0", "a").owned_by("StatefulSet").mounts("data");
        let mut store = contents(&[node("a"), db]).store;
        store.is_live = true;
        store.tables.entry(Kind::Namespace).or_default();
        store.tables.entry(Kind::PodDisruptionBudget).or_default();

        let expected = [
            "not permitted to list persistentvolumeclaims, persistentvolumes, \
             so a volume that ties a pod to a zone or a node is not seen",
            "not permitted to list statefulsets, \
             so replicas are counted from their pods, and a changed template is not seen",
        ];
        assert_eq!(unread_warnings(&store), expected);
    }

    #[test]
    fn a_snapshot_of_nodes_alone_is_not_all_clear() {
        let mut store = contents(&[node("a")]).store;
        store.tables.remove(&Kind::Pod);
        let expected = "the snapshot has no pods, so every node looks empty";
        assert!(unread_warnings(&store).contains(&expected.into()));
    }
}
