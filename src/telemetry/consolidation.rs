//! The gauges of what ConsolidateNodes found in its last cycle.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use prometheus::GaugeVec;

use crate::cycle::Consolidation;

const SETS: [&str; 4] = ["in_use", "freed", "freeable", "lower_bound"];
const RESOURCES: [&str; 4] = ["nodes", "cpu", "memory", "gpu"];

pub(crate) struct ConsolidationGauges {
    /// By profile, set and resource.
    capacity: GaugeVec,
    /// By profile and set.
    cost: GaugeVec,
    /// By profile and reason.
    pinned: GaugeVec,
    /// The reasons that each profile has a series for.
    reasons: Mutex<BTreeMap<String, BTreeSet<&'static str>>>,
}

impl ConsolidationGauges {
    pub fn new(capacity: GaugeVec, cost: GaugeVec, pinned: GaugeVec) -> Self {
        Self {
            capacity,
            cost,
            pinned,
            reasons: Mutex::default(),
        }
    }

    pub fn set(&self, profile: &str, report: &Consolidation) {
        let capacities = [
            report.in_use,
            report.freed,
            report.freeable,
            report.lower_bound,
        ];
        for (set, capacity) in SETS.into_iter().zip(capacities) {
            if let Some(cost) = capacity.hourly_cost {
                self.cost
                    .with_label_values(&[profile, set])
                    .set(cost.into());
            }
            let amounts = [
                capacity.nodes as f64,
                capacity.millicores as f64 / 1000.0,
                capacity.memory_bytes as f64,
                capacity.gpus as f64,
            ];
            for (resource, amount) in RESOURCES.into_iter().zip(amounts) {
                let labels = [profile, set, resource];
                self.capacity.with_label_values(&labels).set(amount);
            }
        }

        let mut counts = BTreeMap::<_, u32>::new();
        for pinned in &report.pinned {
            *counts.entry(pinned.reason).or_default() += 1;
        }
        let mut reasons = self.reasons.lock();
        let reasons = reasons.entry(profile.into()).or_default();
        reasons.extend(counts.keys());
        // A reason that no longer pins a node goes to zero.
        for reason in reasons.iter() {
            let nodes = counts.get(reason).copied().unwrap_or(0);
            let gauge = self.pinned.with_label_values(&[profile, reason]);
            gauge.set(nodes.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        cycle::{Consolidation, PinnedNode},
        telemetry::Metrics,
    };

    #[test]
    fn the_gauges_follow_the_last_report() {
        let metrics = Metrics::new().unwrap();
        let mut report = Consolidation::default();
        report.freed.millicores = 1500;
        report.pinned.push(PinnedNode {
            why_pod_stays: None,
            node: "a".into(),
            pod: None,
            reason: "cordoned",
            message: String::new(),
        });
        let freed =
            r#"descheduler_consolidation_capacity{profile="main",resource="cpu",set="freed"}"#;
        let pinned = r#"descheduler_consolidation_pinned_nodes{profile="main",reason="cordoned"}"#;

        metrics.consolidation.set("main", &report);
        assert!(metrics.text().contains(&format!("{freed} 1.5\n")));
        assert!(metrics.text().contains(&format!("{pinned} 1\n")));

        metrics.consolidation.set("main", &Consolidation::default());
        assert!(metrics.text().contains(&format!("{freed} 0\n")));
        assert!(metrics.text().contains(&format!("{pinned} 0\n")));
    }
}
