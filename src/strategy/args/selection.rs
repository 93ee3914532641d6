//! `namespaces` and `labelSelector`.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{label_selector::LabelSelector, lists::Names};
use crate::{
    cluster::{Pod, PodRef},
    cycle::Cycle,
    strategy::Findings,
    text::count,
};

/// Which pods the strategy looks at.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Selection {
    /// The namespaces to work in.
    namespaces: Names,
    /// The pods to work on.
    label_selector: LabelSelector,
}

impl Selection {
    pub fn has(&self, pod: &Pod) -> bool {
        self.namespaces.admits(pod.namespace()) && self.label_selector.matches(&pod.labels)
    }

    /// The selected pods, by namespace and name.
    pub fn pods<'a>(&self, cycle: &mut Cycle<'a>) -> Vec<PodRef<'a>> {
        let mut pods = cycle.pods();
        let otherwise = "it is outside the strategy's namespaces or labelSelector";
        narrow(cycle, &mut pods, |pod| self.has(&pod), otherwise);
        pods
    }

    /// The selected pods that have not finished.
    pub fn live_pods<'a>(&self, cycle: &mut Cycle<'a>) -> Vec<PodRef<'a>> {
        let mut pods = self.pods(cycle);
        narrow(cycle, &mut pods, |pod| pod.is_live(), "it has finished");
        pods
    }

    /// Gives the line for a run that picks no pod: "0 of 12 pods {predicate}". If `selected` is 0,
    /// the selection itself is the likely cause, so the line says that instead.
    pub fn nothing_picked(&self, cycle: &mut Cycle<'_>, selected: usize, predicate: impl Display) {
        if selected == 0 {
            let pods = cycle.pods();
            if !pods.is_empty() && !pods.iter().any(|pod| self.has(pod)) {
                let all = count(pods.len(), "pod");
                let why = format_args!("its namespaces and labelSelector match 0 of {all}");
                cycle.nothing_picked(why);
                return;
            }
        }
        cycle.nothing_picked(format_args!("0 of {} {predicate}", count(selected, "pod")));
    }

    pub fn check(&self, findings: &mut Findings) {
        self.namespaces.check("namespaces", findings);
        self.label_selector.checked("labelSelector", findings);
    }
}

/// Retains the candidates. For each other pod, `reseat explain` gives `otherwise` as the reason.
pub(crate) fn narrow<'a>(
    cycle: &mut Cycle<'a>,
    pods: &mut Vec<PodRef<'a>>,
    is_candidate: impl Fn(PodRef<'a>) -> bool,
    otherwise: &str,
) {
    for pod in pods.extract_if(.., |pod| !is_candidate(*pod)) {
        cycle.pass_over(pod, otherwise);
    }
}
