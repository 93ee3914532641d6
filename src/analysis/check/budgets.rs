//! Finds the disruption budgets that no drain can get past.

use std::collections::BTreeMap;

use super::{
    finding::{Cure, Finding, Rule},
    workload::Workloads,
};
use crate::cluster::{DisruptionBudget, Snapshot};

/// Each budget once. One that covers no pod, or only a DaemonSet's, stops no drain.
pub(super) fn blocking_budgets(snapshot: &Snapshot, workloads: &Workloads<'_>) -> Vec<Finding> {
    let mut findings = BTreeMap::new();
    for workload in workloads.iter() {
        for alike in workload.pods.chunk_by(|a, b| a.cohort == b.cohort) {
            let pod = alike[0].get();
            if !pod.occupies_its_node() {
                continue;
            }
            let mut budgets: Vec<_> = snapshot.budgets_of(pod).collect();
            budgets.sort_by_key(|budget| &budget.name);
            let mut add = |budget: &DisruptionBudget, message: String, advice: &str| {
                let subject = (workload.namespace, &*budget.name);
                let finding = Finding::new(
                    Rule::BlocksDrain,
                    subject,
                    message,
                    Cure::Spec,
                    advice.to_owned(),
                );
                let key = (workload.namespace, budget.name.clone());
                findings.entry(key).or_insert(finding);
            };
            let name = workload.name;
            for budget in budgets.iter().filter(|budget| budget.never_allows()) {
                if !snapshot.operator_lifts(budget, pod) {
                    let message = if budget.fails_to_sync {
                        format!(
                            "the disruption controller cannot count the pods of {name}, so the budget allows nothing"
                        )
                    } else {
                        format!("the budget needs every pod of {name}")
                    };
                    add(budget, message, &budget.cure());
                }
            }
            if let [first, second, ..] = budgets[..]
                && !budgets.iter().any(|budget| budget.never_allows())
            {
                let message = format!(
                    "the budget {} covers the pods of {name} too, and the API server evicts no pod that has two budgets",
                    second.name
                );
                add(
                    first,
                    message,
                    "change the selectors so that each pod has one budget",
                );
            }
        }
    }
    findings.into_values().collect()
}
