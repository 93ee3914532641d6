//! What a cycle has spent of the policy's limits and of the budgets.

use foldhash::HashMap;

use crate::{
    cluster::{DisruptionBudget, PodRef, Snapshot},
    cycle::{planned::Spent, workloads::WorkloadName},
};

/// What one eviction counts against.
#[derive(Clone, Copy)]
pub(in crate::cycle) struct Charge<'a> {
    pub pod: PodRef<'a>,
    /// The `maxNoOfPodsToEvict` limits.
    pub limits: bool,
    /// Its workload loses the pod, which starts a cooldown.
    pub lost: bool,
    /// The pod is down before its replacement is Ready.
    pub unavailable: bool,
    pub budget: Option<&'a DisruptionBudget>,
    /// No node is expected for its replacement.
    pub unplaced: bool,
}

impl<'a> Charge<'a> {
    pub fn nothing(pod: PodRef<'a>) -> Self {
        Self {
            pod,
            limits: false,
            lost: false,
            unavailable: false,
            budget: None,
            unplaced: false,
        }
    }
}

/// The pods that one workload has lost.
#[derive(Clone, Copy, Default)]
pub(in crate::cycle) struct Losses {
    pub live: u64,
    pub ready: u64,
    pub unplaced: u64,
}

#[derive(Default)]
pub(in crate::cycle) struct EvictionCounts<'a> {
    charges: Vec<Charge<'a>>,
    total: u64,
    by_node: HashMap<u32, u64>,
    by_namespace: HashMap<&'a str, u64>,
    by_budget: HashMap<*const DisruptionBudget, u64>,
    by_workload: HashMap<WorkloadName<'a>, Losses>,
}

impl<'a> EvictionCounts<'a> {
    /// Takes in what earlier cycles have used of the limits.
    pub fn start_from(&mut self, spent: &'a Spent, snapshot: &Snapshot) {
        self.total += spent.total;
        for (namespace, count) in &spent.by_namespace {
            *self.by_namespace.entry(namespace).or_default() += count;
        }
        for (name, count) in &spent.by_node {
            if let Some(node) = snapshot.node_named(name) {
                *self.by_node.entry(node.id).or_default() += count;
            }
        }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn on_node_of(&self, pod: PodRef<'a>) -> u64 {
        let count = pod.node().and_then(|node| self.by_node.get(&node.id));
        count.copied().unwrap_or(0)
    }

    pub fn in_namespace_of(&self, pod: PodRef<'a>) -> u64 {
        self.by_namespace.get(pod.namespace()).copied().unwrap_or(0)
    }

    pub fn in_workload_of(&self, pod: PodRef<'a>) -> Losses {
        let losses = self.by_workload.get(&pod.get().workload());
        losses.copied().unwrap_or_default()
    }

    pub fn charged_to(&self, budget: &DisruptionBudget) -> i32 {
        let count = self.by_budget.get(&std::ptr::from_ref(budget));
        count.map_or(0, |count| *count as i32)
    }

    /// The pods whose workloads lose them.
    pub fn pods(&self) -> impl Iterator<Item = PodRef<'a>> {
        let losses = self.charges.iter().filter(|charge| charge.lost);
        losses.map(|charge| charge.pod)
    }

    /// Those that are down before their replacements are Ready.
    pub fn unavailable_pods(&self) -> impl Iterator<Item = PodRef<'a>> {
        let down = self.charges.iter().filter(|charge| charge.unavailable);
        down.map(|charge| charge.pod)
    }

    pub fn charge(&mut self, charge: Charge<'a>) {
        self.charges.push(charge);
        self.update(charge, 1);
    }

    pub fn checkpoint(&self) -> usize {
        self.charges.len()
    }

    pub fn rollback(&mut self, checkpoint: usize) {
        while self.charges.len() > checkpoint
            && let Some(charge) = self.charges.pop()
        {
            self.update(charge, -1);
        }
    }

    /// Adds a charge (1) or takes it back (-1).
    fn update(&mut self, charge: Charge<'a>, step: i64) {
        let change = |count: &mut u64| *count = count.saturating_add_signed(step);
        let pod = charge.pod.get();
        if charge.limits {
            change(&mut self.total);
            change(self.by_namespace.entry(pod.namespace()).or_default());
            if let Some(node) = charge.pod.node() {
                change(self.by_node.entry(node.id).or_default());
            }
        }
        if let Some(budget) = charge.budget {
            change(self.by_budget.entry(budget).or_default());
        }
        if charge.lost && pod.is_live() {
            let losses = self.by_workload.entry(pod.workload()).or_default();
            change(&mut losses.live);
            if charge.unavailable && charge.pod.serves() {
                change(&mut losses.ready);
            }
            if charge.unplaced {
                change(&mut losses.unplaced);
            }
        }
    }
}
