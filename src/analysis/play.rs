//! Plays a policy forward: runs a cycle, replaces the evicted pods, and runs the next.

use std::{collections::HashSet, hash::BuildHasher, time::Duration};

use super::{
    inputs::Inputs,
    journal::Journal,
    plan::{Ending, NodeChange, Plan},
    shares::Shares,
    what_if::{Scenario, recount_budgets, replacement_name},
};
use crate::{
    cluster::{Millis, PodRef, Snapshot, millis},
    cycle::{Capacity, Karpenter, ledger::Cooldown},
    placement::NodeSet,
};

/// Runs up to `cycles` cycles, `interval` apart. It stops early if the policy settles or loops.
pub(crate) fn play(inputs: Inputs, cycles: usize, interval: Duration) -> Plan {
    let began = inputs.now;
    let mut playback = Playback::new(inputs);
    let before = playback.shares();
    let was_in_use = playback.nodes_in_use();
    let mut ending = Ending::Unsettled;
    while ending == Ending::Unsettled && playback.plan.cycles.len() < cycles {
        ending = playback.play_cycle();
        playback.inputs.now = playback.inputs.now.saturating_add(millis(interval));
    }

    // No cycle adds or removes a node, so the lists are in the same order.
    let after = playback.shares();
    let is_in_use = playback.nodes_in_use();
    let mut plan = playback.plan;
    for (at, node) in playback.snapshot.nodes().enumerate() {
        plan.nodes.push(NodeChange {
            name: node.name().into(),
            before: before[at],
            after: after[at],
        });
    }
    let karpenter = Karpenter::new(&playback.snapshot, began);
    let freed = playback.snapshot.nodes().filter(|node| {
        was_in_use.contains(*node)
            && !is_in_use.contains(*node)
            && node.could_be_removed()
            && !karpenter.keeps(*node)
    });
    plan.freed = Capacity::of(freed, &playback.inputs.prices);
    plan.fills_a_node = !is_in_use.without(&was_in_use).is_empty();
    plan.has_moves = playback
        .inputs
        .policy
        .compiled
        .move_settings()
        .next()
        .is_some();
    drop_evicted_from_kept(&mut plan);
    plan.ending = (cycles > 1).then_some(ending);
    plan
}

struct Playback {
    /// Its store, ledger and time advance with each cycle.
    inputs: Inputs,
    /// Of the store as it is now.
    snapshot: Snapshot,
    plan: Plan,
    /// Each [`arrangement`] that the cluster has been in.
    arrangements: HashSet<u64>,
    /// Until this time, `minPodAge` protects the latest replacements.
    young_until: Millis,
}

impl Playback {
    fn new(inputs: Inputs) -> Self {
        let snapshot = Snapshot::new(&inputs.store);
        Self {
            arrangements: HashSet::from([arrangement(&snapshot)]),
            inputs,
            snapshot,
            plan: Plan::default(),
            young_until: Millis::MIN,
        }
    }

    fn shares(&self) -> Vec<Shares> {
        let nodes = self.snapshot.nodes();
        nodes.map(|node| Shares::of(&self.snapshot, node)).collect()
    }

    fn nodes_in_use(&self) -> NodeSet {
        NodeSet::of(&self.snapshot, |node| {
            self.snapshot
                .pods_on(node)
                .any(|pod| pod.occupies_its_node())
        })
    }

    /// Returns how the plan ends if this cycle is its last.
    fn play_cycle(&mut self) -> Ending {
        let now = self.inputs.now;
        let number = self.plan.cycles.len() + 1;
        let journal = Journal::record(&mut self.inputs, &self.snapshot, number);

        self.plan.cycles.push(journal.departures.len());
        add_new(&mut self.plan.warnings, journal.warnings);
        add_new(&mut self.plan.errors, journal.errors);
        if number == 1 {
            self.plan.skipped = journal.skipped;
            self.plan.on_trial = journal.on_trial;
            self.plan.consolidation = journal.consolidation;
            self.plan.kept = journal.kept;
            self.plan.picked_nothing = journal.picked_nothing;
        }

        if journal.departures.is_empty() {
            // A cooldown, a closed window or `minPodAge` may only be putting the next eviction off.
            let is_waiting = !self.inputs.ledger.cooldowns.is_empty()
                || journal.awaits_window
                || now < self.young_until;
            return if is_waiting {
                Ending::Unsettled
            } else {
                Ending::Settles
            };
        }

        let mut has_moved = false;
        let mut scenario = Scenario::new(&mut self.inputs.store, now);
        for departure in journal.departures {
            let pod = self.snapshot.pod(departure.id);
            has_moved |= departure.is_move;
            // A queued move starts its cooldown when its turn comes, and not in the cycle.
            if departure.eviction.how.is_some()
                && let Some(length) = self.inputs.policy.compiled.cooldown
            {
                let cooldown = Cooldown::new(&pod, now, length);
                self.inputs.ledger.start_cooldown(cooldown);
            }
            let lands_on = departure.eviction.lands_on.as_deref();
            replace(&mut scenario, &self.snapshot, pod, lands_on);
            self.plan.evictions.push(departure.eviction);
        }
        recount_budgets(&mut self.inputs.store, &self.snapshot, &[]);
        // The old one goes first, so that both are never in memory.
        self.snapshot = Snapshot::default();
        self.snapshot = Snapshot::new(&self.inputs.store);
        self.young_until = now.saturating_add(millis(self.longest_min_pod_age()));

        let is_repeat = !self.arrangements.insert(arrangement(&self.snapshot));
        // Restarts leave the arrangement as it was, and that is no loop.
        if is_repeat && has_moved {
            Ending::Loops
        } else {
            Ending::Unsettled
        }
    }

    fn longest_min_pod_age(&self) -> Duration {
        let profiles = self.inputs.policy.compiled.profiles.iter();
        let ages = profiles.filter_map(|profile| profile.protections.min_age);
        ages.max().unwrap_or_default()
    }
}

/// The pod goes. Its replacement, if it gets one, runs on `lands_on` or stays Pending.
fn replace(
    scenario: &mut Scenario<'_>,
    snapshot: &Snapshot,
    pod: PodRef<'_>,
    lands_on: Option<&str>,
) {
    let replacement = scenario.displace(snapshot, pod);
    let Some(node) = lands_on else { return };
    // A DaemonSet's pod is not made for the scheduler to place, but for its own node.
    let replacement = replacement
        .unwrap_or_else(|| scenario.pending_copy(snapshot, pod, replacement_name(&pod.name)));
    scenario.bind(&replacement, node);
}

/// A pod that is kept at first can go after all: by another strategy, or in a later cycle.
fn drop_evicted_from_kept(plan: &mut Plan) {
    let evictions = plan.evictions.iter();
    let evicted: HashSet<_> = evictions.map(|eviction| eviction.pick.name()).collect();
    plan.kept
        .retain(|keep| !evicted.contains(&keep.pick.name()));
}

fn add_new(list: &mut Vec<String>, entries: Vec<String>) {
    for entry in entries {
        if !list.contains(&entry) {
            list.push(entry);
        }
    }
}

/// A hash of how many pods of each workload run on each node. It is a sum, so that the pods'
/// names and order do not matter.
fn arrangement(snapshot: &Snapshot) -> u64 {
    let hasher = foldhash::quality::FixedState::default();
    snapshot
        .pods()
        .map(|pod| hasher.hash_one((pod.workload(), &pod.node_name)))
        .fold(0, u64::wrapping_add)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{cluster::Prices, policy, retry::MaxOf, strategy::Gate, testing::*};

    #[test]
    fn a_pod_that_was_shrunk_in_place_arrives_at_its_templates_size() {
        let containers = json!([{"name": "app", "resources": {"requests": {"cpu": "3"}}}]);
        let owner =
            Item(json!({"kind": "ReplicaSet", "metadata": {"namespace": "shop", "name": "web"}}))
                .set("spec template spec containers", containers);
        let cluster = contents(&[
            node("a").taint("NoSchedule"),
            node("b"),
            owner,
            pod("web-1", "a").cpu(1000),
        ]);
        let bench = Bench::new(json!({"RemovePodsViolatingNodeTaints": {}}));
        let read = policy::read(
            &bench.policy.0.to_string(),
            &bench.registry,
            &Gate::default(),
        );
        let inputs = Inputs {
            prices: Prices::default(),
            policy: read.policy.unwrap(),
            store: cluster.store,
            now: NOW,
            ledger: bench.ledger,
            prediction: true,
            scheduler: bench.scheduler,
            migrations: false,
            usage: Box::new(cluster.readings),
            retry: MaxOf::new(Vec::new()),
        };

        let plan = play(inputs, 1, Duration::from_secs(60));

        let cpu = Vec::from_iter(
            plan.nodes
                .iter()
                .map(|node| (&*node.name, node.before.cpu, node.after.cpu)),
        );
        assert_eq!(cpu, [("a", 25.0, 0.0), ("b", 0.0, 75.0)]);
    }
}
