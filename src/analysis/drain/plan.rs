//! The data of `reseat drain`. Its fields are the keys of the JSON output.

use serde::Serialize;

use crate::{
    analysis::{moving::How, verdict::Verdict},
    cluster::Pod,
    cycle::Batch,
};

#[derive(Default, Serialize)]
pub(crate) struct DrainPlan {
    pub nodes: Vec<String>,
    /// With any, the drain must not start. A pod can have several.
    pub blockers: Vec<Blocker>,
    /// The moves that cannot start at once. The drain goes ahead, and waits for them.
    pub waits: Vec<Wait>,
    /// In the order in which they start.
    pub moves: Vec<DrainMove>,
    /// Succeeded and failed pods, which are removed.
    pub finished: Vec<DrainedPod>,
    /// Pods that are terminating, or that another run is moving, or that are left to finish.
    pub awaited: Vec<DrainedPod>,
    /// DaemonSet and static pods.
    pub staying: Vec<DrainedPod>,
    /// The pods that `--pod-selector` or `--skip-wait-for-delete-timeout` leaves out.
    pub ignored: Vec<DrainedPod>,
    /// The moves, as the queue takes them.
    #[serde(skip)]
    pub batch: Batch,
}

/// A pod on one of the drained nodes.
#[derive(Serialize)]
pub(crate) struct DrainedPod {
    pub namespace: String,
    pub pod: String,
    pub node: String,
}

impl DrainedPod {
    pub(super) fn of(pod: &Pod) -> Self {
        Self {
            namespace: pod.namespace().into(),
            pod: pod.name().into(),
            node: pod.node_name.as_deref().unwrap_or_default().into(),
        }
    }

    /// `namespace/pod`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.namespace, self.pod)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DrainMove {
    #[serde(flatten)]
    pub pod: DrainedPod,
    /// `None` if nothing will replace it.
    pub lands_on: Option<String>,
    pub how: How,
    /// It is evicted first, and is the last Ready pod of its workload.
    pub downtime: bool,
    /// Why its replacement may not get a place, if it goes all the same.
    pub despite: Option<Verdict>,
    /// The reason of its entry in `waits`.
    pub held_by: Option<Verdict>,
}

#[derive(Serialize)]
pub(crate) struct Blocker {
    #[serde(flatten)]
    pub pod: DrainedPod,
    /// A short name to match on.
    pub reason: &'static str,
    pub message: String,
    pub cure: &'static str,
}

#[derive(Serialize)]
pub(crate) struct Wait {
    #[serde(flatten)]
    pub pod: DrainedPod,
    /// A short name to match on.
    pub reason: &'static str,
    pub message: String,
    /// What ends the wait, and who can bring that about.
    pub until: String,
}
