//! The Prometheus metrics. Upstream's keep their names and labels, so its dashboards work.

use std::{collections::BTreeSet, time::Duration};

use parking_lot::Mutex;
use prometheus::{
    Gauge, GaugeVec, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts,
    Registry, Result, core::Collector,
};

use super::consolidation::ConsolidationGauges;
use crate::{
    cadence::Tick,
    cycle::{EnabledStrategy, FollowUp},
};

/// Upstream's bounds, and more at both ends.
const SECONDS: [f64; 21] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 25.0, 50.0,
    100.0, 250.0, 500.0, 750.0, 1800.0, 3600.0,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CycleResult {
    Success,
    Error,
    Timeout,
    Skipped,
    Interrupted,
}

impl CycleResult {
    const ALL: [Self; 5] = [
        Self::Success,
        Self::Error,
        Self::Timeout,
        Self::Skipped,
        Self::Interrupted,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Error => "error",
            Self::Timeout => "timeout",
            Self::Skipped => "skipped",
            Self::Interrupted => "interrupted",
        }
    }
}

/// The registry of reseat's metrics.
#[derive(Default)]
struct Catalog {
    registry: Registry,
    /// For the test of the manual. `Registry::gather` cannot give it the names, because it leaves
    /// out a metric with labels until that metric has a series.
    #[cfg(test)]
    names: Mutex<BTreeSet<String>>,
}

impl Catalog {
    fn add<C: Collector + Clone + 'static>(&self, collector: Result<C>) -> Result<C> {
        let collector = collector?;
        self.registry.register(Box::new(collector.clone()))?;
        #[cfg(test)]
        for description in collector.desc() {
            self.names.lock().insert(description.fq_name.clone());
        }
        Ok(collector)
    }
}

pub(crate) struct Metrics {
    catalog: Catalog,
    /// Each pair has upstream's name, then the older one that it still serves.
    pods_evicted: [IntCounterVec; 2],
    loop_duration: [HistogramVec; 2],
    pub strategy_duration: [HistogramVec; 2],
    /// The series of `pods_evicted`.
    series: Mutex<BTreeSet<[String; 5]>>,
    pub evictions: IntCounterVec,
    pub kept: IntCounterVec,
    pub outcomes: IntCounterVec,
    pub consolidation: ConsolidationGauges,
    cycles: IntCounterVec,
    drift: HistogramVec,
    skipped_ticks: IntCounter,
    extra_cycles: IntCounter,
    pub last_start: Gauge,
    pub gap: Gauge,
    pub interval: Gauge,
    pub moves: IntCounterVec,
    pub move_duration: HistogramVec,
    pub moves_waiting: IntGauge,
    pub moves_in_flight: IntGauge,
    pub overdue_marks: IntGauge,
    pub check_findings: GaugeVec,
    pub leader: IntGauge,
    pub paused: IntGauge,
    pub policy_valid: IntGauge,
    pub reloads: IntCounterVec,
    pub strategy_errors: IntCounterVec,
    pub watch_errors: IntCounterVec,
    pub limiter_wait: HistogramVec,
    pub events_dropped: IntCounter,
    pub state_errors: IntCounter,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let catalog = Catalog::default();
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("descheduler");
        let counters =
            |name, help, labels: &[&str]| catalog.add(IntCounterVec::new(opts(name, help), labels));
        let counter = |name, help| catalog.add(IntCounter::with_opts(opts(name, help)));
        let gauge = |name, help| catalog.add(Gauge::with_opts(opts(name, help)));
        let flag = |name, help| catalog.add(IntGauge::with_opts(opts(name, help)));
        let seconds = |name, help, labels: &[&str]| {
            catalog.add(HistogramVec::new(
                HistogramOpts::from(opts(name, help)).buckets(SECONDS.into()),
                labels,
            ))
        };
        let evicted = |name| {
            counters(
                name,
                "Evictions asked for, by result.",
                &["result", "strategy", "profile", "namespace", "node"],
            )
        };
        let cycle = |name| seconds(name, "How long a cycle takes.", &[]);
        let strategy = |name| seconds(name, "How long a strategy takes.", &["strategy", "profile"]);

        let build = GaugeVec::new(
            opts("build_info", "The version of reseat."),
            &[
                "AppVersion",
                "DeschedulerVersion",
                "GitBranch",
                "GitSha1",
                "GoVersion",
            ],
        );
        let short = concat!(
            env!("CARGO_PKG_VERSION_MAJOR"),
            ".",
            env!("CARGO_PKG_VERSION_MINOR")
        );
        catalog
            .add(build)?
            .with_label_values(&[
                short,
                concat!("reseat-v", env!("CARGO_PKG_VERSION")),
                "",
                "",
                "",
            ])
            .set(1.0);
        #[cfg(target_os = "linux")]
        catalog.registry.register(Box::new(
            prometheus::process_collector::ProcessCollector::for_self(),
        ))?;

        let metrics = Self {
            pods_evicted: [evicted("pods_evicted_total")?, evicted("pods_evicted")?],
            loop_duration: [
                cycle("loop_duration_seconds")?,
                cycle("descheduler_loop_duration_seconds")?,
            ],
            strategy_duration: [
                strategy("strategy_duration_seconds")?,
                strategy("descheduler_strategy_duration_seconds")?,
            ],
            series: Mutex::default(),
            evictions: counters(
                "evictions_total",
                "Real evictions. It starts at zero, so rates miss none.",
                &["strategy", "profile"],
            )?,
            kept: counters(
                "pods_kept_total",
                "Pods that a strategy picked and that stayed.",
                &["strategy", "profile", "reason"],
            )?,
            outcomes: counters(
                "eviction_outcomes_total",
                "What predicted moves came to.",
                &["strategy", "profile", "outcome"],
            )?,
            moves: counters(
                "moves_total",
                "Moves that have ended, by result.",
                &["strategy", "profile", "method", "result"],
            )?,
            move_duration: seconds(
                "move_duration_seconds",
                "How long a move takes from its start.",
                &["method"],
            )?,
            moves_waiting: flag("moves_waiting", "Planned moves that wait for their turn.")?,
            moves_in_flight: flag("moves_in_flight", "Moves that have started and not ended.")?,
            overdue_marks: flag(
                "overdue_marks",
                "Marks on pods and nodes that have outlived their expiry.",
            )?,
            consolidation: ConsolidationGauges::new(
                catalog.add(GaugeVec::new(
                    opts(
                        "consolidation_capacity",
                        "The nodes in use, those freed, and the least that any plan must keep.",
                    ),
                    &["profile", "set", "resource"],
                ))?,
                catalog.add(GaugeVec::new(
                    opts(
                        "consolidation_hourly_cost",
                        "What the same sets of nodes cost, with `--prices`.",
                    ),
                    &["profile", "set"],
                ))?,
                catalog.add(GaugeVec::new(
                    opts(
                        "consolidation_pinned_nodes",
                        "Nodes in use that ConsolidateNodes does not empty.",
                    ),
                    &["profile", "reason"],
                ))?,
            ),
            cycles: counters("cycles_total", "Cycles, by result.", &["result"])?,
            drift: seconds("interval_drift_seconds", "How late a cycle starts.", &[])?,
            extra_cycles: counter(
                "extra_cycles_total",
                "Cycles that a change started between two ticks.",
            )?,
            skipped_ticks: counter(
                "skipped_ticks_total",
                "Ticks that passed during an overrun and got no cycle.",
            )?,
            last_start: gauge(
                "last_cycle_start_timestamp_seconds",
                "When the last cycle started.",
            )?,
            gap: gauge("cycle_gap_seconds", "The time between the last two starts.")?,
            interval: gauge(
                "interval_seconds",
                "The configured period; zero for a single cycle.",
            )?,
            check_findings: catalog.add(GaugeVec::new(
                opts(
                    "check_findings",
                    "What `reseat check` found after the last cycle.",
                ),
                &["rule", "severity", "cure"],
            ))?,
            leader: flag("leader", "1 if this replica acts, 0 if it stands by.")?,
            paused: flag("paused", "1 while `reseat pause` is in force.")?,
            policy_valid: flag(
                "policy_valid",
                "0 while the policy file is rejected and the last good one runs.",
            )?,
            reloads: counters(
                "policy_reloads_total",
                "Changes of the policy file, by result.",
                &["result"],
            )?,
            strategy_errors: counters(
                "strategy_errors_total",
                "Strategies that failed or panicked.",
                &["strategy", "profile"],
            )?,
            watch_errors: counters(
                "watch_errors_total",
                "Lists and watches that failed.",
                &["resource"],
            )?,
            limiter_wait: seconds(
                "rate_limiter_wait_seconds",
                "How long a request waits for its rate limit.",
                &["limiter"],
            )?,
            events_dropped: counter(
                "events_dropped_total",
                "Events lost to a full queue or a failed write.",
            )?,
            state_errors: counter(
                "state_errors_total",
                "Failures to read or write the state ConfigMap.",
            )?,
            catalog,
        };
        // Naming a series creates it at zero.
        for result in CycleResult::ALL {
            metrics.cycles.with_label_values(&[result.label()]);
        }
        for result in ["success", "error"] {
            metrics.reloads.with_label_values(&[result]);
        }
        Ok(metrics)
    }

    /// Starts a strategy's counters at zero, since a rate cannot see a series' first value.
    pub fn announce(
        &self,
        EnabledStrategy {
            name, profile_name, ..
        }: &EnabledStrategy,
    ) {
        self.evictions.with_label_values(&[name, &**profile_name]);
        self.strategy_errors
            .with_label_values(&[name, &**profile_name]);
        for result in FollowUp::ALL {
            self.outcomes
                .with_label_values(&[name, &**profile_name, result.label()]);
        }
    }

    pub fn observe_tick(&self, tick: Tick) {
        if tick.is_extra {
            self.extra_cycles.inc();
            return;
        }
        let drift = self.drift.with_label_values::<&str>(&[]);
        drift.observe(tick.drift.as_secs_f64());
        self.skipped_ticks.inc_by(tick.skipped);
    }

    pub fn observe_cycle_duration(&self, took: Duration) {
        for durations in &self.loop_duration {
            durations
                .with_label_values::<&str>(&[])
                .observe(took.as_secs_f64());
        }
    }

    pub fn count_cycle(&self, result: CycleResult) {
        self.cycles.with_label_values(&[result.label()]).inc();
    }

    /// The labels are result, strategy, profile, namespace and node.
    pub fn count_eviction(&self, labels: [&str; 5]) {
        for counters in &self.pods_evicted {
            counters.with_label_values(&labels).inc();
        }
        self.series.lock().insert(labels.map(String::from));
    }

    /// Drops the series whose namespace or node is gone.
    pub fn prune(&self, exist: impl Fn(&str, &str) -> bool) {
        for labels in self
            .series
            .lock()
            .extract_if(.., |[.., namespace, node]| !exist(namespace, node))
        {
            for counters in &self.pods_evicted {
                let _ = counters.remove_label_values(&labels);
            }
        }
    }

    pub fn text(&self) -> String {
        prometheus::TextEncoder::new()
            .encode_to_string(&self.catalog.registry.gather())
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manual;

    #[test]
    fn the_manual_has_a_row_for_every_metric_and_no_other() {
        let page = manual::read("docs/reference/metrics.md");
        let documented: BTreeSet<String> = page
            .lines()
            .filter(|line| line.starts_with("| `descheduler_"))
            .flat_map(|row| row.split('`'))
            .filter(|word| word.starts_with("descheduler_"))
            .map(String::from)
            .collect();

        let registered = Metrics::new().unwrap().catalog.names.into_inner();
        assert!(registered.contains("descheduler_cycles_total"));
        assert_eq!(documented, registered);
    }
}
