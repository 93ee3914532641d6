//! Which pods each node has, and which of them a warning is about. Only the HTML page needs it.

use foldhash::HashMap;

use super::finding::{Findings, Severity};
use crate::{
    analysis::{
        layout::{NodeLayout, is_running},
        shares::Shares,
    },
    cluster::Snapshot,
};

impl Findings {
    /// `snapshot` is of the store that was checked.
    pub fn lay_out<'a>(&self, snapshot: &'a Snapshot) -> Vec<NodeLayout<'a>> {
        // The findings are sorted, so a pod gets the gravest of its workload's.
        let mut rules_by_pod = HashMap::default();
        for finding in &self.findings {
            if finding.severity == Severity::Warning {
                for id in &finding.pods {
                    rules_by_pod.entry(*id).or_insert(finding.rule);
                }
            }
        }
        let mut nodes = Vec::new();
        for node in snapshot.nodes() {
            let shares = Shares::of(snapshot, node);
            let mut layout = NodeLayout::new(node, shares, shares);
            for pod in snapshot.pods_on(node).filter(|pod| is_running(*pod)) {
                match rules_by_pod.get(&pod.id) {
                    Some(rule) => layout.warned.push((pod, rule.label())),
                    None => layout.staying.push(pod),
                }
            }
            nodes.push(layout);
        }
        nodes
    }
}
