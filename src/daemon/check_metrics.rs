//! `--check-metrics`: runs `reseat check` on the watched cluster, and exports the counts.

use std::{sync::Arc, time::Duration};

use anyhow::Result;

use super::term::Term;
use crate::{
    analysis::{Cure, Findings, Rule, check},
    api::Guard,
    platform,
    telemetry::Metrics,
};

/// A failure only leaves the gauges as they were. It is no reason to fail the cycle.
pub(super) async fn export(term: &Term, guard: &Guard) {
    match find(term, guard).await {
        Ok(Some(findings)) => set_gauges(&term.services.metrics, &findings),
        Ok(None) => {}
        Err(error) => tracing::warn!("Cannot check the cluster: {error:#}"),
    }
}

/// `None` if the view is stale, the cycle is out of time, the last check goes on or the term has ended.
async fn find(term: &Term, guard: &Guard) -> Result<Option<Findings>> {
    let cache = term.current().cache;
    if cache.check().is_err() {
        return Ok(None);
    }
    let services = Arc::clone(&term.services);
    // One that ran out of time is still at work, and a thread cannot be killed.
    let Ok(turn) = Arc::clone(&term.checking).try_lock_owned() else {
        return Ok(None);
    };
    let thread = platform::run_blocking(move || {
        let _turn = turn;
        // A copy, so that the watches are not held up while the rules run.
        let store = cache.store().clone();
        let settings = &services.settings;
        check(
            &store,
            &settings.scheduler,
            &settings.prices,
            platform::now(),
        )
    });
    match guard.bound(Duration::ZERO, thread).await {
        Ok(joined) => Ok(Some(joined??)),
        Err(_) => Ok(None),
    }
}

fn set_gauges(metrics: &Metrics, report: &Findings) {
    for rule in Rule::ALL {
        for cure in Cure::ALL {
            let findings = report.findings.iter();
            let alike = findings.filter(|found| found.rule == rule && found.cure == cure);
            let labels = [rule.label(), rule.severity().label(), cure.label()];
            let gauge = metrics.check_findings.with_label_values(&labels);
            gauge.set(alike.count() as f64);
        }
    }
}
