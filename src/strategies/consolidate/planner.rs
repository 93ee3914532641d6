//! Turns a set of nodes into moves that the scheduler will really place, and makes them.

use super::{
    args::Consolidate,
    choice::{Choice, Problem},
    pin::Pin,
    selection::select,
    survey::Survey,
};
use crate::{
    cycle::{Evacuation, Obstacle, Trial, try_evacuating},
    placement::packing::{Fit, Packer, reach_of, sort_hardest_first},
    strategies::consolidate::spare::SpareRoom,
    strategy::prelude::*,
    text::count,
};

/// How often the set is chosen again because the scheduler would not place some pod.
const MOST_ROUNDS: usize = 12;
/// With more moves than this, the set is not chosen again. On 5,000 nodes, doing so frees 19% fewer.
const MOST_MOVES_TO_REVISE: usize = 1500;
/// How often the reserve is doubled in the hope of a smaller set.
const MOST_DOUBLINGS: usize = 8;

/// For this many moves, room is left for one more pod. Hundreds of moves take minutes, in which
/// other pods come and go, and a plan with no slack would fail on its last pods. On the
/// microservice trace it costs 1% of the CPU that is freed.
const MOVES_PER_SPARE_POD: usize = 40;
/// A plan with fewer moves may fill its nodes to the last core.
const MOST_MOVES_WITHOUT_SLACK: usize = 200;
/// Once so many nodes are kept as spare, they are kept in growing groups.
const SPARE_NODES_ONE_BY_ONE: usize = 8;

/// Why a wave was not carried out.
enum Failure<'a> {
    /// These pods would not move.
    Obstacles(Vec<Obstacle<'a>>),
    /// A node's failure would strand this pod afterwards.
    NoSpareRoom(PodRef<'a>),
}

/// The part of the set that one cycle empties.
struct Wave<'a> {
    sources: Vec<NodeRef<'a>>,
    /// Hardest first.
    pods: Vec<PodRef<'a>>,
    /// The whole set is closed, and not only `sources`. Else a replacement could land on a node
    /// that a later cycle empties, and move twice.
    closed: Vec<NodeRef<'a>>,
    /// The nodes that stay have room for as many pods again.
    has_ample_room: bool,
}

pub(super) struct Planner<'p, 'a> {
    args: &'p Consolidate,
    packer: Packer<'p>,
    pub survey: Survey<'a>,
    /// For each of the survey's candidates.
    pub choices: Vec<Choice<'a>>,
    /// See [`Problem::reserved`].
    reserved: Vec<PodRef<'a>>,
    /// `None` without `spareNodes`.
    spare_room: Option<SpareRoom<'a>>,
}

impl<'p, 'a> Planner<'p, 'a> {
    /// Chooses a first set.
    pub fn new(cycle: &mut Cycle<'a>, args: &'p Consolidate, packer: Packer<'p>) -> Self {
        let mut planner = Self {
            args,
            packer,
            survey: Survey::new(cycle, args, packer.weights),
            choices: Vec::new(),
            reserved: Vec::new(),
            spare_room: (args.spare_nodes > 0)
                .then(|| SpareRoom::new(cycle.state(), packer.weights, args.spare_nodes.into())),
        };
        planner.reserve_for_displaced_pods(cycle);
        planner.select(cycle);
        planner
    }

    /// One that fits on no node as it is needs a new node, and must not hold the others up.
    fn reserve_for_displaced_pods(&mut self, cycle: &Cycle<'a>) {
        let candidates = self.survey.candidates.iter();
        let mut nodes = self.survey.anchors.clone();
        nodes.extend(candidates.map(|candidate| candidate.node));
        for &pod in &self.survey.displaced {
            let nodes = nodes.iter().copied();
            let place = self.packer.choose(cycle.state(), pod, nodes, Fit::First);
            if pod.gets_scheduled_replacement() && place.is_some() {
                self.reserved.push(pod);
            }
        }
    }

    fn problem(&self) -> Problem<'_, 'a> {
        Problem {
            survey: &self.survey,
            packer: self.packer,
            reserved: &self.reserved,
        }
    }

    fn select(&mut self, cycle: &mut Cycle<'a>) {
        let most_nodes = self.args.max_nodes.among(cycle.nodes().len());
        self.choices = select(self.problem(), &mut cycle.trial(), most_nodes);
        let mut kept = 0;
        while let Some(pod) = self.stranded_by_set(cycle) {
            // Each look fails every node in turn, so a large set must not take thousands.
            let more = 1 + kept / SPARE_NODES_ONE_BY_ONE;
            self.keep_spare(pod, more, |_| true);
            kept += more;
        }
    }

    /// A pod that a failure would strand, if the whole set were freed.
    fn stranded_by_set(&mut self, cycle: &mut Cycle<'a>) -> Option<PodRef<'a>> {
        self.spare_room.as_ref()?;
        let mut nodes = Vec::new();
        let mut pods = Vec::new();
        for (candidate, choice) in self.survey.candidates.iter().zip(&self.choices) {
            if choice.empties() {
                nodes.push(candidate.node);
                pods.extend(&candidate.pods);
            }
        }
        if nodes.is_empty() {
            return None;
        }
        let mut trial = cycle.trial();
        sort_hardest_first(&mut pods, trial.state(), self.packer.weights);
        let receivers = self.problem().receivers(&self.choices);
        for fit in [Fit::Loosest, Fit::Tightest] {
            let before = trial.checkpoint();
            if trial
                .pack(self.packer, &pods, receivers.iter().copied(), fit)
                .is_ok()
            {
                return self.spare_room.as_mut()?.stranded(trial.state(), &nodes);
            }
            trial.rollback(before);
        }
        pods.first().copied()
    }

    /// The same for the moves of a wave, as the scheduler would place them.
    fn stranded_by_wave(
        &mut self,
        cycle: &mut Cycle<'a>,
        evacuation: &Evacuation<'_, 'a>,
        sources: &[NodeRef<'a>],
    ) -> Option<PodRef<'a>> {
        let spare_room = self.spare_room.as_mut()?;
        let mut trial = cycle.trial();
        evacuation.try_out(&mut trial).ok()?;
        spare_room.stranded(trial.state(), sources)
    }

    /// Takes nodes out of the set for the pod's sake: those that could take it, and that save least.
    fn keep_spare(
        &mut self,
        pod: PodRef<'a>,
        nodes: usize,
        may_keep: impl Fn(NodeRef<'a>) -> bool,
    ) {
        let Some(spare_room) = &mut self.spare_room else {
            return;
        };
        let candidates = self.survey.candidates.iter().zip(&mut self.choices).rev();
        let mut in_set: Vec<_> = candidates
            .filter(|(candidate, choice)| choice.empties() && may_keep(candidate.node))
            .collect();
        in_set.sort_by_cached_key(|(candidate, _)| !spare_room.could_take(candidate.node, pod));
        for (_, choice) in in_set.into_iter().take(nodes) {
            *choice = Choice::Spare(pod);
        }
    }

    /// For a pod that the packer could not place.
    pub fn why_no_place(&self, cycle: &mut Cycle<'a>, pod: PodRef<'a>) -> Pin<'a> {
        let mut replicas = pod
            .node()
            .map(|node| cycle.pods_on(node))
            .unwrap_or_default();
        replicas.retain(|other| other.occupies_its_node() && other.workload() == pod.workload());
        let receivers = self.problem().receivers(&self.choices);
        let mut have_places = |keeps_redundancy| {
            let packer = Packer {
                keeps_redundancy,
                ..self.packer
            };
            let receivers = receivers.iter().copied();
            cycle
                .trial()
                .pack(packer, &replicas, receivers, Fit::First)
                .is_ok()
        };
        if self.packer.keeps_redundancy && have_places(false) && !have_places(true) {
            Pin::Redundancy(pod)
        } else {
            Pin::NoRoomFor(pod)
        }
    }

    /// Empties this cycle's part of the set, and returns those nodes.
    pub fn carry_out(&mut self, cycle: &mut Cycle<'a>) -> Vec<NodeRef<'a>> {
        self.leave_slack(cycle);
        for _ in 0..MOST_ROUNDS {
            let wave = self.next_wave(cycle);
            if wave.sources.is_empty() {
                return Vec::new();
            }
            match self.evacuate(cycle, &wave, Some(self.packer)) {
                Ok(()) => return wave.sources,
                Err(Failure::NoSpareRoom(pod)) => {
                    let more = wave.sources.len().div_ceil(SPARE_NODES_ONE_BY_ONE);
                    self.keep_spare(pod, more, |node| wave.sources.contains(&node));
                }
                Err(_) if wave.pods.len() > MOST_MOVES_TO_REVISE => break,
                Err(Failure::Obstacles(obstacles)) => self.revise(cycle, &wave, &obstacles),
            }
        }
        self.empty_one_by_one(cycle)
    }

    fn leave_slack(&mut self, cycle: &mut Cycle<'a>) {
        let wave = self.next_wave(cycle);
        if !wave.has_ample_room && wave.pods.len() > MOST_MOVES_WITHOUT_SLACK {
            let typical = wave.pods.iter().skip(MOVES_PER_SPARE_POD / 2);
            self.reserved.extend(typical.step_by(MOVES_PER_SPARE_POD));
            self.select(cycle);
        }
    }

    /// The best nodes of the set, as far as `maxNodes` and the limits on evictions allow.
    fn next_wave(&self, cycle: &mut Cycle<'a>) -> Wave<'a> {
        let most = self.args.max_nodes.among(cycle.nodes().len());
        let mut sources = Vec::new();
        let mut pods = Vec::new();
        let mut others = self.survey.shunned.clone();
        let mut pods_left = 0;
        let mut trial = cycle.trial();
        for (candidate, choice) in self.survey.candidates.iter().zip(&self.choices) {
            if !choice.empties() {
                continue;
            }
            if sources.len() < most && trial.reserve_evictions(&candidate.pods).is_ok() {
                sources.push(candidate.node);
                pods.extend(&candidate.pods);
            } else {
                others.push(candidate.node);
                pods_left += candidate.pods.len();
            }
        }
        drop(trial);
        sort_hardest_first(&mut pods, cycle.state(), self.packer.weights);

        // No node is tainted that repels these pods already.
        let reachable = reach_of(cycle.state(), pods.iter().copied());
        others
            .retain(|node| reachable.contains(*node) && !node.cordoned && node.own_taint.is_none());
        Wave {
            closed: [&sources[..], &others].concat(),
            has_ample_room: pods_left >= pods.len(),
            sources,
            pods,
        }
    }

    /// Chooses another set, since the scheduler would not place these pods.
    fn revise(&mut self, cycle: &mut Cycle<'a>, wave: &Wave<'a>, obstacles: &[Obstacle<'a>]) {
        // A pod that fails even as the first to move does not lack room. It may tolerate our taint.
        let mut trial = wave.trial(cycle);
        trial.ask_for_certainty();
        let mut stuck = Vec::new();
        for (pod, _) in obstacles {
            stuck.extend(trial.obstacles(&[*pod], 1));
        }
        drop(trial);
        if stuck.is_empty() {
            if self.shrink(cycle, obstacles) {
                return;
            }
            stuck.extend(obstacles.first());
        }
        for (pod, why) in stuck {
            if let Some(node) = pod.node() {
                self.survey.pin(node, Pin::Pod(pod, why));
            }
        }
        self.select(cycle);
    }

    /// The scheduler leaves more gaps than the packer. So reserve room for more pods like those
    /// that it could not place, until less is freed. False if that never happens.
    fn shrink(&mut self, cycle: &mut Cycle<'a>, obstacles: &[Obstacle<'a>]) -> bool {
        let too_much = self.worth_freed();
        let reserved_before = self.reserved.len();
        let mut more: Vec<_> = obstacles.iter().map(|(pod, _)| *pod).collect();
        for _ in 0..MOST_DOUBLINGS {
            self.reserved.extend(&more);
            self.select(cycle);
            if self.worth_freed() < too_much {
                return true;
            }
            more = self.reserved[reserved_before..].to_vec();
        }
        self.reserved.truncate(reserved_before);
        false
    }

    fn worth_freed(&self) -> i64 {
        let mut worth: i64 = 0;
        for (candidate, choice) in self.survey.candidates.iter().zip(&self.choices) {
            if choice.empties() {
                worth = worth.saturating_add(candidate.value(self.packer.weights));
            }
        }
        worth
    }

    /// The last resort, which takes one pass. A node that cannot be emptied stays closed, so what
    /// was predicted for the others still holds.
    fn empty_one_by_one(&mut self, cycle: &mut Cycle<'a>) -> Vec<NodeRef<'a>> {
        let mut wave = self.next_wave(cycle);
        let mut sources = Vec::new();
        let mut pods = Vec::new();
        let mut trial = wave.trial(cycle);
        for (candidate, choice) in self.survey.candidates.iter().zip(&mut self.choices) {
            if !wave.sources.contains(&candidate.node) {
                continue;
            }
            match try_evacuating(&mut trial, &candidate.pods) {
                Ok(in_order) => {
                    sources.push(candidate.node);
                    pods.extend(in_order);
                }
                Err((pod, _)) => *choice = Choice::Keep(Some(pod)),
            }
        }
        drop(trial);
        wave.sources = sources;
        wave.pods = pods;
        if wave.pods.is_empty() || self.evacuate(cycle, &wave, None).is_err() {
            return Vec::new();
        }
        wave.sources
    }

    fn evacuate(
        &mut self,
        cycle: &mut Cycle<'a>,
        wave: &Wave<'a>,
        packer: Option<Packer<'_>>,
    ) -> Result<(), Failure<'a>> {
        let nodes = count(wave.sources.len(), "node");
        let reason = |_| format!("its node is being freed ({nodes} in this cycle)");
        let keep_empty_for = self.args.keep_empty_for.0;
        let evacuation = Evacuation {
            packer,
            keep_empty_for: (!keep_empty_for.is_zero()).then_some(keep_empty_for),
            ..Evacuation::new(&wave.pods, &wave.closed, &reason)
        };
        if let Some(pod) = self.stranded_by_wave(cycle, &evacuation, &wave.sources) {
            return Err(Failure::NoSpareRoom(pod));
        }
        cycle.evacuate(&evacuation).map_err(Failure::Obstacles)
    }
}

impl<'a> Wave<'a> {
    fn trial<'t>(&self, cycle: &'t mut Cycle<'a>) -> Trial<'t, 'a> {
        let mut trial = cycle.trial();
        for node in &self.closed {
            trial.close(*node);
        }
        trial
    }
}
