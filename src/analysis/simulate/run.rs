//! Makes the changes, and compares the cluster before and after.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;

use super::{
    changes::{Changes, MOST_NODES, MOST_PODS, node_named, nodes_matching},
    drain::drain,
    report::{NodeLoad, Simulation},
    scale::{find_model, scale},
    settle::settle,
};
use crate::{
    analysis::{
        shares::Shares,
        simulate::report::CostChange,
        what_if::{Scenario, WorkloadName, add_copy, is_still_wanted, recount_budgets},
    },
    cluster::{Millis, NodeRef, PodRef, Prices, Snapshot, Store},
    placement::Scheduler,
};

/// Leaves the cluster in `store` as the changes would leave it.
pub(crate) fn simulate(
    store: &mut Store,
    scheduler: &Scheduler,
    prices: &Prices,
    now: Millis,
    changes: &Changes,
) -> Result<Simulation> {
    let before = Snapshot::new(store);
    let lost = names_matching(&before, &changes.lose).context("--lose")?;
    let mut drained = names_matching(&before, &changes.drain).context("--drain")?;
    drained.retain(|name| !lost.contains(name));
    let mut scenario = Scenario::new(store, now);
    let mut report = Simulation {
        added: add_nodes(&mut scenario, &before, changes).context("--add")?,
        ..Simulation::default()
    };
    for node in before.nodes() {
        if lost.contains(node.name()) {
            scenario.fail(&before, node);
            continue;
        }
        if drained.contains(node.name()) {
            scenario.cordon(&node);
        }
        // A StatefulSet's terminating pod is about to need room again, if a kubelet is there to end it.
        for pod in before.pods_on(node) {
            if node.ready && pod.is_terminating() && is_still_wanted(&before, pod) {
                scenario.displace(&before, pod);
            }
        }
    }
    let scaled = scale_workloads(&mut scenario, &before, changes).context("--scale")?;
    let recount = |store: &mut Store| recount_budgets(store, &before, &scaled);
    let lost = Vec::from_iter(lost);
    settle(&mut scenario, &mut report, scheduler, &lost);
    recount(scenario.store);
    let mut outages = down(&before, scenario.store, &HashSet::default());
    if !drained.is_empty() {
        // A replica that was just added keeps its workload up during the drain.
        let settled = Snapshot::new(scenario.store);
        let seamless = drain(
            &mut scenario,
            &settled,
            &mut report,
            scheduler,
            &drained,
            recount,
        )?;
        settle(&mut scenario, &mut report, scheduler, &[]);
        recount(scenario.store);
        outages.extend(down(&settled, scenario.store, &seamless));
    }

    report.placed = scenario.placed;
    report.gone = scenario.gone;
    report.originals = scenario.originals;
    report.lost = lost;
    report.drained = Vec::from_iter(drained);
    report.down = Vec::from_iter(outages);
    count_already_pending(&mut report, &before);
    let placed = &mut report.placed;
    placed.sort_by(|a, b| (&a.workload, &a.node).cmp(&(&b.workload, &b.node)));
    let after = Snapshot::new(store);
    report.hourly_cost = CostChange::new(prices, &before, &after, &report.drained);
    let added = report
        .added
        .iter()
        .filter_map(|name| after.node_named(name));
    report
        .warnings
        .extend(prices.warning(before.nodes().chain(added).map(NodeRef::get)));
    for node in after.nodes() {
        let earlier = before.node_named(node.name());
        report.nodes.push(NodeLoad {
            name: node.name().into(),
            before: earlier.map(|node| Shares::of(&before, node)),
            after: Shares::of(&after, node),
        });
    }
    Ok(report)
}

fn names_matching(snapshot: &Snapshot, texts: &[String]) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for text in texts {
        for node in nodes_matching(snapshot, text)? {
            names.insert(node.name().to_owned());
        }
    }
    Ok(names)
}

fn add_nodes(
    scenario: &mut Scenario<'_>,
    before: &Snapshot,
    changes: &Changes,
) -> Result<Vec<String>> {
    let mut added = Vec::new();
    let mut copies_by_node = BTreeMap::<&str, usize>::new();
    for addition in &changes.add {
        *copies_by_node.entry(&addition.node).or_default() += addition.copies;
    }
    let total: usize = copies_by_node.values().sum();
    ensure!(
        total <= MOST_NODES,
        "the limit is {MOST_NODES} nodes in all"
    );
    for (name, copies) in copies_by_node {
        let original = node_named(before, name)?;
        for number in 1..=copies {
            let name = add_copy(scenario.store, before, original, number, scenario.now);
            added.push(name.to_string());
        }
    }
    Ok(added)
}

/// Returns a pod of each.
fn scale_workloads<'a>(
    scenario: &mut Scenario<'_>,
    before: &'a Snapshot,
    changes: &Changes,
) -> Result<Vec<PodRef<'a>>> {
    let total: usize = changes.scale.iter().map(|scaling| scaling.replicas).sum();
    ensure!(
        total <= MOST_PODS,
        "the limit is {MOST_PODS} replicas in all"
    );
    let mut scaled = BTreeMap::new();
    for scaling in &changes.scale {
        let model = find_model(before, scaling)?;
        ensure!(
            scaled.insert(model.get().workload(), model).is_none(),
            "{}/{} is given twice",
            scaling.namespace,
            scaling.name
        );
        scale(scenario, before, model, scaling.replicas);
    }
    Ok(scaled.into_values().collect())
}

/// A DaemonSet serves only the nodes that exist, and a Job serves nobody.
fn down(before: &Snapshot, after: &Store, seamless: &HashSet<Box<str>>) -> BTreeSet<WorkloadName> {
    let mut keeps_a_pod = BTreeMap::<_, bool>::new();
    for pod in before.pods() {
        if pod.ready && pod.occupies_its_node() && !pod.is_owned_by("Job") {
            let keeps = keeps_a_pod.entry(pod.get().workload()).or_default();
            *keeps |= after.current(&pod).is_some() || seamless.contains(&pod.uid);
        }
    }
    keeps_a_pod.retain(|_, keeps| !*keeps);
    keeps_a_pod.into_keys().map(WorkloadName::named).collect()
}

fn count_already_pending(report: &mut Simulation, before: &Snapshot) {
    let mut counts = BTreeMap::<_, usize>::new();
    for pod in before.pods().filter(|pod| pod.awaits_a_node()) {
        *counts
            .entry(WorkloadName::named(pod.workload()))
            .or_default() += 1;
    }
    for pending in &mut report.pending {
        let earlier = counts.get(&pending.workload).copied().unwrap_or(0);
        pending.already_pending = earlier.min(pending.pods);
    }
}
