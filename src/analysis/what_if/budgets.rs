//! Brings the status of disruption budgets up to date, as the disruption controller would.

use std::{collections::BTreeMap, sync::Arc};

use crate::cluster::{DisruptionBudget, Key, Kind, Object, Pod, PodRef, Snapshot, Store};

/// The pods that a budget covers, but for those that are finished or terminating.
#[derive(Clone, Copy, Default)]
struct Tally {
    pods: i32,
    ready: i32,
}

/// `before` is the cluster before any change, and `scaled` has a pod of each scaled workload.
pub(in crate::analysis) fn recount_budgets(
    store: &mut Store,
    before: &Snapshot,
    scaled: &[PodRef<'_>],
) {
    let earlier = tallies(before, before.pods().map(|pod| pod.get()));
    let later = tallies(before, store.pods());
    let mut resized = Vec::new();
    for pod in scaled {
        let budgets = before.budgets_of(pod.get());
        resized.extend(budgets.map(|budget| key_of(pod, budget)));
    }

    let mut updated = Vec::new();
    for (key, (old, then)) in earlier {
        let now = later.get(&key).map(|(_, tally)| *tally).unwrap_or_default();
        let is_resized = resized.contains(&key);
        // It starts from the status before any change, since the store may hold an earlier recount.
        let mut budget = old.clone();
        if is_resized || now.ready != then.ready {
            let healthy = old.healthy.saturating_add(now.ready - then.ready).max(0);
            budget.recount(healthy, if is_resized { now.pods } else { old.expected });
        }
        updated.push((key, Object::DisruptionBudget(Arc::new(budget))));
    }
    if let Some(budgets) = store.tables.get_mut(&Kind::PodDisruptionBudget) {
        budgets.extend(updated);
    }
}

fn key_of(pod: &Pod, budget: &DisruptionBudget) -> Key {
    (pod.template.namespace.clone(), budget.name.clone())
}

fn tallies<'a>(
    snapshot: &'a Snapshot,
    pods: impl Iterator<Item = &'a Pod>,
) -> BTreeMap<Key, (&'a DisruptionBudget, Tally)> {
    let mut tallies = BTreeMap::new();
    for pod in pods.filter(|pod| pod.is_live() && !pod.is_terminating()) {
        for budget in snapshot.budgets_of(pod) {
            let entry = tallies.entry(key_of(pod, budget));
            let (_, tally) = entry.or_insert((budget, Tally::default()));
            tally.pods += 1;
            tally.ready += i32::from(pod.ready);
        }
    }
    tallies
}
