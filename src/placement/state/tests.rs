//! After any changes and rollbacks, the incremental state equals a fresh computation.

use std::rc::Rc;

use proptest::{collection::vec, prelude::*};

use super::{Assignment, ClusterState, Moment, Presence};
use crate::{
    cluster::{Demand, Snapshot},
    placement::{Index, PlacementOdds, Scheduler, survey},
    testing::*,
};

/// Pods and nodes go by their position in the snapshot.
#[derive(Clone, Copy, Debug)]
enum Change {
    Evict { pod: u32, grace: i64 },
    Release { pod: u32 },
    RemovePod { pod: u32 },
    Assume { pod: u32, node: u32, delayed: bool },
    Taint { node: u32, tainted: bool },
    Cordon { node: u32 },
    RemoveNode { node: u32 },
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Change(Change),
    Checkpoint,
    Rollback,
    /// Fills the caches, which later steps must then keep current.
    Look,
}

const PODS: u32 = 12;
const NODES: u32 = 4;

fn items() -> Vec<Item> {
    cluster![
        nodes("a1 a2 b1 c1"),
        replicas("web", "a1 a1 a2 b1", |pod| pod
            .cpu(900)
            .spread("DoNotSchedule")),
        replicas("api", "a1 c1", |pod| pod.cpu(1500).avoids("api", ZONE)),
        replicas("soft", "a2 b1", |pod| pod
            .spread("ScheduleAnyway")
            .prefers("podAffinity", "web")),
        pod("gateway", "b1").host_port(80),
        pod("leaving", "c1").cpu(2000).host_port(80).terminating(),
        pod("done", "c1").set("status phase", "Succeeded"),
        pod("waiting", "").cpu(2000).joins("api", ZONE),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let change =
        (0..9, 0..PODS, 0..NODES, any::<bool>()).prop_map(|(kind, pod, node, flag)| match kind {
            0 => Change::Evict {
                pod,
                grace: if flag { 30_000 } else { 60 * MINUTE },
            },
            1 => Change::Release { pod },
            2 => Change::RemovePod { pod },
            3 => Change::Taint {
                node,
                tainted: flag,
            },
            4 => Change::Cordon { node },
            5 => Change::RemoveNode { node },
            _ => Change::Assume {
                pod,
                node,
                delayed: flag,
            },
        });
    prop_oneof![
        8 => change.prop_map(Step::Change),
        2 => Just(Step::Checkpoint),
        2 => Just(Step::Rollback),
        1 => Just(Step::Look),
    ]
}

fn apply(state: &mut ClusterState<'_>, change: Change) {
    let snapshot = state.index.snapshot;
    match change {
        Change::Evict { pod, grace } => state.evict(snapshot.pod(pod), grace),
        Change::Release { pod } => state.release(snapshot.pod(pod)),
        Change::RemovePod { pod } => state.remove_pod(snapshot.pod(pod)),
        Change::Assume { pod, node, delayed } => {
            let node = snapshot.node(node);
            state.assume(snapshot.pod(pod), Assignment { node, delayed });
        }
        Change::Taint { node, tainted } => state.set_tainted(snapshot.node(node), tainted),
        Change::Cordon { node } => state.cordon(snapshot.node(node)),
        Change::RemoveNode { node } => state.remove_node(snapshot.node(node)),
    }
}

/// All that a decision can learn from a state.
fn observe(state: &ClusterState<'_>) -> Vec<String> {
    let snapshot = state.index.snapshot;
    let mut seen = vec![
        format!("{:?}", Moment::ALL.map(|moment| state.loads(moment))),
        format!(
            "{:?}",
            Presence::ALL.map(|presence| state.has_any(presence))
        ),
    ];
    for pod in snapshot.pods() {
        seen.push(format!(
            "{pod} {:?} {}",
            state.presence(pod),
            state.is_evicted(pod)
        ));
    }
    for pod in snapshot.examples() {
        for (node, verdict) in survey(state, pod) {
            let verdict = verdict.map_err(|failure| failure.to_string());
            seen.push(format!("{pod} on {}: {verdict:?}", node.name()));
        }
        for (node, chance) in PlacementOdds::surged(None, state, pod).odds {
            seen.push(format!("{pod} surges to {}: {chance}", node.name()));
        }
    }
    seen
}

/// What each node's pods request at the moment that counts every pod, added up from scratch.
fn summed_loads(state: &ClusterState<'_>) -> Vec<Demand> {
    let snapshot = state.index.snapshot;
    let mut loads = Vec::new();
    for node in snapshot.nodes() {
        let mut load = Demand::default();
        let present = snapshot
            .pods_on(node)
            .filter(|pod| state.presence(*pod).is_some());
        for pod in present.chain(state.arrivals(node).iter().copied()) {
            load.add(&pod.template.asked);
        }
        loads.push(load);
    }
    loads
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, ..seeded() })]

    #[test]
    fn the_incremental_state_equals_a_fresh_one(steps in vec(step(), 0..40)) {
        let snapshot = Snapshot::new(&contents(&items()).store);
        let scheduler = Scheduler::default();
        let new_state = || ClusterState::new(Rc::new(Index::new(&snapshot, &scheduler)), NOW);

        let mut state = new_state();
        observe(&state);
        let mut in_effect = Vec::new();
        let mut checkpoints = Vec::new();
        for step in steps {
            match step {
                Step::Change(change) => {
                    apply(&mut state, change);
                    in_effect.push(change);
                }
                Step::Checkpoint => checkpoints.push((state.checkpoint(), in_effect.len())),
                Step::Rollback => {
                    if let Some((checkpoint, changes)) = checkpoints.pop() {
                        state.rollback(checkpoint);
                        in_effect.truncate(changes);
                    }
                }
                Step::Look => drop(observe(&state)),
            }
        }

        // This one has never rolled back, and fills its caches only at the end.
        let mut fresh = new_state();
        for change in in_effect {
            apply(&mut fresh, change);
        }
        prop_assert_eq!(observe(&state), observe(&fresh));
        prop_assert_eq!(state.loads(Moment::Throughout), summed_loads(&state));
    }
}
