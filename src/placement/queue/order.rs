//! Takes pods as the scheduler does: the highest priority first.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::cluster::{PodRef, Snapshot, Text};

/// What the filters read of a pod, so that pods with the same value fit on the same nodes.
pub(crate) type Alike<'a> = (u32, &'a [Text]);

pub(crate) fn alike(pod: PodRef<'_>) -> Alike<'_> {
    (pod.cohort, &pod.get().claims)
}

/// The pods that the scheduler is trying to place: the highest priority first, then the oldest.
pub(crate) fn pending_pods(snapshot: &Snapshot) -> Vec<PodRef<'_>> {
    let unbound = snapshot.pods().filter(|pod| pod.awaits_a_node());
    let mut pods: Vec<_> = unbound
        .filter(|pod| !snapshot.waits_for_claim(pod))
        .collect();
    pods.sort_by_key(|pod| (rank(*pod), pod.created));
    pods
}

fn rank(pod: PodRef<'_>) -> Reverse<i32> {
    Reverse(pod.priority().unwrap_or(0))
}

/// Offers each pod to `place`, which says whether it found a node. Once a pod has found none,
/// those like it are not tried. Returns the pods that are left, in groups that are alike.
pub(crate) fn work_through<'a>(
    mut pods: Vec<PodRef<'a>>,
    mut place: impl FnMut(PodRef<'a>) -> bool,
) -> Vec<Vec<PodRef<'a>>> {
    pods.sort_by_key(|pod| rank(*pod));
    let mut left: Vec<Vec<PodRef<'a>>> = Vec::new();
    let mut groups = HashMap::<_, usize>::default();
    for pod in pods {
        if let Some(group) = groups.get(&alike(pod)) {
            left[*group].push(pod);
        } else if !place(pod) {
            groups.insert(alike(pod), left.len());
            left.push(vec![pod]);
        }
    }
    left
}
