//! Checks the values of `workloadBudget` and `windows`.

use std::time::Duration;

use super::format;
use crate::{
    cycle::{Allowance, Window, parse_schedule, parse_zone},
    strategy::Findings,
    text::duration,
};

/// A duration such as `30m`. `None` if it is zero, or is reported as bad.
pub(super) fn span(text: &str, path: &[&str], findings: &mut Findings) -> Option<Duration> {
    match duration::parse(text) {
        Ok(Duration::ZERO) => None,
        Ok(span) => Some(span),
        Err(problem) => {
            findings.error(path, problem);
            None
        }
    }
}

pub(super) fn cooldown(
    budget: &format::WorkloadBudget,
    findings: &mut Findings,
) -> Option<Duration> {
    let text = budget.cooldown.as_ref()?;
    span(text, &["workloadBudget", "cooldown"], findings)
}

pub(super) fn max_unavailable(
    budget: &format::WorkloadBudget,
    findings: &mut Findings,
) -> Option<Allowance> {
    let written = budget.max_unavailable.as_ref()?;
    if let Some(pods) = written.as_u64() {
        return Some(Allowance::Pods(pods));
    }
    if let Some(digits) = written.as_str().and_then(|text| text.strip_suffix('%'))
        && let Ok(percent @ 0..=100) = digits.parse()
    {
        return Some(Allowance::Percent(percent));
    }
    findings.error(
        &["workloadBudget", "maxUnavailable"],
        format_args!("expected a number of pods or a percentage such as \"25%\", found {written}"),
    );
    None
}

pub(super) fn windows(written: &[format::Window], findings: &mut Findings) -> Vec<Window> {
    let mut windows = Vec::new();
    for (index, written) in written.iter().enumerate() {
        findings.under(&["windows", &index.to_string()], |findings| {
            windows.extend(window(written, findings));
        });
    }
    windows
}

fn window(written: &format::Window, findings: &mut Findings) -> Option<Window> {
    // All three are checked before any `?`, so that one run reports every mistake.
    let schedule =
        parse_schedule(&written.schedule).map_err(|error| findings.error(&["schedule"], error));
    let zone = parse_zone(written.time_zone.as_deref().unwrap_or("UTC"))
        .map_err(|error| findings.error(&["timeZone"], error));
    let duration = span(&written.duration, &["duration"], findings);
    if duration.is_none() {
        findings.error(&["duration"], "must be longer than zero");
    }
    Some(Window {
        schedule: schedule.ok()?,
        duration: duration?,
        zone: zone.ok()?,
    })
}
