//! Finds the `reseat/window` annotations that keep their pods for ever.

use foldhash::{HashMap, HashSet};

use super::finding::{Cure, Finding, Rule};
use crate::{cluster::Snapshot, cycle::Window};

/// One for each workload.
pub(super) fn unreadable_windows(snapshot: &Snapshot) -> Vec<Finding> {
    let mut errors = HashMap::default();
    let mut named = HashSet::default();
    let mut findings = Vec::new();
    for pod in snapshot.pods().map(|pod| pod.get()) {
        for text in snapshot.windows_of(pod) {
            let error = errors
                .entry(text)
                .or_insert_with(|| Window::parse(text).err());
            if let Some(error) = error
                && named.insert(pod.workload())
            {
                let (namespace, _, name) = pod.workload();
                let message =
                    format!("no policy evicts its pods, since reseat/window is {text:?}: {error}");
                let advice = "correct the annotation, on the pod template or on the namespace";
                findings.push(Finding::new(
                    Rule::UnreadableWindow,
                    (namespace, name),
                    message,
                    Cure::Spec,
                    advice,
                ));
            }
        }
    }
    findings
}
