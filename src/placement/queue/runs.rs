//! Places many pods, with preemption, until no more of them fit.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use super::{order::work_through, preemption::Preemption};
use crate::{
    cluster::{NodeRef, PodRef},
    placement::{ClusterState, PlacementOdds, Presence},
};

/// The queue is run up to this often, as long as the runs visit no more than `MOST_VISITS` nodes.
const MOST_RUNS: usize = 15;
const MOST_VISITS: usize = 1_000_000;
/// Preparing the filters for a pod costs about as much as visiting this many nodes.
const LEAST_VISITS_FOR_A_POD: usize = 100;

/// One way in which the scheduler may work through its queue.
#[derive(Default)]
pub(crate) struct Run<'a> {
    pub placed: Vec<(PodRef<'a>, NodeRef<'a>)>,
    pub pending: Vec<PodRef<'a>>,
    /// Running pods that had to make way. Those with an owner are in one of the other lists too.
    pub preempted: Vec<PodRef<'a>>,
}

impl<'a> Run<'a> {
    /// By namespace, kind and name.
    pub fn pending_by_workload(&self) -> BTreeMap<(&'a str, &'a str, &'a str), Vec<PodRef<'a>>> {
        let mut workloads = BTreeMap::<_, Vec<_>>::new();
        for pod in &self.pending {
            workloads
                .entry(pod.get().workload())
                .or_default()
                .push(*pod);
        }
        workloads
    }
}

pub(crate) struct Likeliest<'a> {
    pub run: Run<'a>,
    /// The share of the runs that left the same workloads with as many pods Pending.
    pub share: f64,
    /// The pods of the run that left the most Pending.
    pub worst_pending: Vec<PodRef<'a>>,
}

/// Schedules pods that arrive in waves, and leaves the result in the state.
///
/// The order within a wave and the breaking of ties are up to chance, and both can decide which
/// pod gets the last room. So the queue is run several times, and the commonest ending wins.
pub(crate) fn likeliest<'a>(
    state: &mut ClusterState<'a>,
    waves: &[Vec<PodRef<'a>>],
) -> Likeliest<'a> {
    let pods: usize = waves.iter().map(Vec::len).sum();
    let nodes = state.index.snapshot.nodes().len();
    let visits = pods.max(1) * nodes.max(LEAST_VISITS_FOR_A_POD);
    let runs = (MOST_VISITS / visits).clamp(1, MOST_RUNS);
    let preemption = Preemption::new(state);
    if runs == 1 {
        let run = schedule(state, waves, &preemption, 0);
        return Likeliest {
            worst_pending: run.pending.clone(),
            share: 1.0,
            run,
        };
    }

    let start = state.checkpoint();
    let mut seeds_by_ending = BTreeMap::<_, Vec<u64>>::new();
    let mut worst_pending = Vec::new();
    for seed in 0..runs as u64 {
        let run = schedule(state, waves, &preemption, seed);
        state.rollback(start);
        if run.pending.len() > worst_pending.len() {
            worst_pending.clone_from(&run.pending);
        }
        let workloads = run.pending_by_workload().into_iter();
        let ending: Vec<_> = workloads.map(|(name, pods)| (name, pods.len())).collect();
        seeds_by_ending.entry(ending).or_default().push(seed);
    }
    let seeds = seeds_by_ending.into_values().max_by_key(Vec::len);
    let seeds = seeds.unwrap_or_else(|| vec![0]);
    Likeliest {
        run: schedule(state, waves, &preemption, seeds[0]),
        share: seeds.len() as f64 / runs as f64,
        worst_pending,
    }
}

fn schedule<'a>(
    state: &mut ClusterState<'a>,
    waves: &[Vec<PodRef<'a>>],
    preemption: &Preemption,
    seed: u64,
) -> Run<'a> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut run = Run::default();
    for wave in waves {
        let mut wave = wave.clone();
        wave.shuffle(&mut random);
        run.pending.append(&mut wave);
    }
    // One pod's arrival can let another in, as with pod affinity, so the rest are tried again.
    loop {
        let placed_before = run.placed.len();
        let queue = std::mem::take(&mut run.pending);
        let refused = work_through(queue, |pod| {
            place(state, pod, preemption, &mut random, &mut run)
        });
        run.pending.extend(refused.into_iter().flatten());
        if run.placed.len() == placed_before {
            return run;
        }
    }
}

/// Whether the pod found a node.
fn place<'a>(
    state: &mut ClusterState<'a>,
    pod: PodRef<'a>,
    preemption: &Preemption,
    random: &mut StdRng,
    run: &mut Run<'a>,
) -> bool {
    let node = if let Some(assignment) = PlacementOdds::later(state, pod).draw(random.random()) {
        assignment.node
    } else if let Some((node, victims)) = preemption.find(state, pod, random) {
        for victim in victims {
            state.remove_pod(victim);
            run.preempted.push(victim);
            if victim.gets_scheduled_replacement() {
                run.pending.push(victim);
            }
        }
        node
    } else {
        return false;
    };
    state.add_pod(pod, node, Presence::Running);
    run.placed.push((pod, node));
    true
}
