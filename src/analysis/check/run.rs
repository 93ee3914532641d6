//! Applies every rule to a cluster.

use std::rc::Rc;

use anyhow::{Result, ensure};
use foldhash::HashSet;

use super::{
    budgets::blocking_budgets,
    cure,
    faults::{Fault, faults_of, unchecked_warning},
    finding::{Findings, Rule},
    leftovers::{dead_nodes, expired_marks},
    moves::{Attempt, Case, try_moves},
    new_nodes::nodes_to_copy,
    notes,
    windows::unreadable_windows,
    workload::Workloads,
    zone_loss::zone_losses,
    zones::zones,
};
use crate::{
    analysis::what_if::unread_warnings,
    cluster::{Millis, Prices, Snapshot, Store},
    placement::{ClusterState, Index, Scheduler},
};

pub(crate) fn check(
    store: &Store,
    scheduler: &Scheduler,
    prices: &Prices,
    now: Millis,
) -> Result<Findings> {
    let snapshot = &Snapshot::new(store);
    let workloads = Workloads::new(snapshot);
    let zones = zones(snapshot);
    let mut findings = blocking_budgets(snapshot, &workloads);
    findings.extend(dead_nodes(snapshot, now));
    findings.extend(expired_marks(snapshot, now));
    findings.extend(unreadable_windows(snapshot));
    findings.extend(notes::on_autoscalers(snapshot));

    let mut state = ClusterState::new(Rc::new(Index::new(snapshot, scheduler)), now);
    let mut unchecked = unread_warnings(store);
    unchecked.extend(unchecked_warning(&state));
    unchecked.extend(prices.warning(store.nodes()));
    let mut may_rest_on_one_pod = Vec::new();
    let mut faults = Vec::new();
    for workload in workloads.iter() {
        let found = faults_of(&state, &workload, zones.len() > 1);
        may_rest_on_one_pod
            .push(workload.replicas == 1 || !found.iter().any(Fault::outranks_sole_replica));
        findings.extend(notes::no_requests(&workload));
        faults.extend(found);
    }
    // No move helps a pod that fits nowhere.
    let (stuck, movable): (Vec<_>, Vec<_>) = faults
        .into_iter()
        .partition(|fault| matches!(fault.rule, Rule::CannotRestart | Rule::SoleReplica));
    let cannot_restart: HashSet<_> = stuck
        .iter()
        .filter(|fault| fault.rule == Rule::CannotRestart)
        .map(|fault| fault.workload.subject())
        .collect();
    findings.extend(zone_losses(&mut state, &zones, &cannot_restart));
    notes::on_free_room(&state, &mut findings);
    drop(state);

    let cases = movable.iter().map(case).collect();
    let (attempts, consolidation) = try_moves(snapshot, scheduler, prices, now, cases)?;
    ensure!(
        attempts.len() == movable.len(),
        "the cycle that predicts the moves did not run"
    );
    if let Some(consolidation) = &consolidation {
        notes::on_consolidation(consolidation, &mut findings);
    }

    let stuck = stuck.into_iter().map(|fault| {
        let pod = fault.pod.id;
        (fault, Attempt::NoPlace { pod })
    });
    let mut placeless = Vec::new();
    let mut questions = Vec::new();
    for (fault, attempt) in movable.into_iter().zip(attempts).chain(stuck) {
        if let Attempt::NoPlace { pod } = attempt {
            questions.push((snapshot.pod(pod), fault.rule));
            placeless.push((fault, attempt));
        } else {
            findings.push(cure::finding(snapshot, fault, attempt, None));
        }
    }
    let answers = nodes_to_copy(store, snapshot, scheduler, now, &questions);
    for ((fault, attempt), node) in placeless.into_iter().zip(answers) {
        findings.push(cure::finding(snapshot, fault, attempt, node));
    }

    // There can be one for each pod, so they wait until the cycle has freed its memory.
    findings.reserve_exact(may_rest_on_one_pod.len());
    for (workload, _) in workloads
        .iter()
        .zip(&may_rest_on_one_pod)
        .filter(|(_, may)| **may)
    {
        findings.extend(notes::sole_replica(snapshot, &workload));
    }
    findings.sort_by(|a, b| (a.rule, &a.namespace, &a.name).cmp(&(b.rule, &b.namespace, &b.name)));
    Ok(Findings {
        nodes: snapshot.nodes().len(),
        workloads: may_rest_on_one_pod.len(),
        hourly_cost: prices.total(store.nodes()),
        freeable: consolidation.map(|report| report.freeable),
        findings,
        unchecked,
    })
}

fn case(fault: &Fault<'_>) -> Case {
    Case {
        rule: fault.rule,
        pods: fault.workload.pods.iter().map(|pod| pod.id).collect(),
    }
}
