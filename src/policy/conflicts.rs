//! Warns of settings that are each valid, but do not work together.

use super::{
    format::DeschedulerPolicy,
    profiles::{Listed, Profiles},
    providers::Providers,
};
use crate::{
    cycle::{Profile, UsageSource},
    strategy::{Findings, Severity},
};

pub(super) fn check(
    file: &DeschedulerPolicy,
    built: &Profiles,
    providers: &Providers,
    findings: &mut Findings,
) {
    // After an error, the strategy that is missing is most likely the refused one.
    let mut severities = findings.all.iter().map(|finding| finding.severity);
    if built.listed.is_empty() && !severities.any(|severity| severity == Severity::Error) {
        findings.warn(
            &["profiles"],
            "no strategy is enabled, so nothing will be evicted",
        );
    }
    check_packing_against_spreading(built, findings);
    check_steering(built, findings);
    check_usage_sources(file, &built.listed, providers, findings);
}

fn check_packing_against_spreading(built: &Profiles, findings: &mut Findings) {
    let profile_of = |entry: &Listed| &built.profiles[entry.strategy.profile];
    let evicting = |name: &str| -> Vec<&Listed> {
        let named = built
            .listed
            .iter()
            .filter(|entry| entry.strategy.name == name);
        named.filter(|entry| !profile_of(entry).dry_run).collect()
    };
    let spreaders = evicting("LowNodeUtilization");
    for packer in [
        evicting("HighNodeUtilization"),
        evicting("ConsolidateNodes"),
    ]
    .concat()
    {
        let clashes = spreaders.iter().any(|spreader| {
            spreader.strategy.profile == packer.strategy.profile
                || may_overlap(profile_of(spreader), profile_of(packer))
        });
        if clashes {
            packer.warn(
                format_args!(
                    "{} packs the nodes that LowNodeUtilization spreads, so they undo each other",
                    packer.strategy.name
                ),
                findings,
            );
        }
    }
}

fn check_steering(built: &Profiles, findings: &mut Findings) {
    for entry in &built.listed {
        let moves = built.profiles[entry.strategy.profile].moves;
        if entry.strategy.name == "ConsolidateNodes" && moves.is_none_or(|moves| !moves.steer) {
            entry.warn(
                "without moves.steer, ConsolidateNodes acts only where the scheduler packs by itself, \
                 and the default scheduler spreads",
                findings,
            );
        }
    }
}

/// Two profiles with different selectors, or that both have windows, are taken to be apart.
fn may_overlap(a: &Profile, b: &Profile) -> bool {
    let share_nodes = a.node_selector.is_empty()
        || b.node_selector.is_empty()
        || a.node_selector == b.node_selector;
    let share_time = a.windows.is_empty() || b.windows.is_empty();
    share_nodes && share_time
}

fn check_usage_sources(
    file: &DeschedulerPolicy,
    listed: &[Listed],
    providers: &Providers,
    findings: &mut Findings,
) {
    let has_prometheus = providers.prometheus.is_some();
    let sources = [
        (
            UsageSource::MetricsApi,
            "KubernetesMetrics",
            providers.metrics_api,
        ),
        (UsageSource::Prometheus, "Prometheus", has_prometheus),
    ];
    for (source, name, is_declared) in sources {
        let reader = listed.iter().find(|entry| {
            let needs = entry.implementation.reads().0;
            needs.usage_sources.contains(&source)
        });
        match reader {
            Some(entry) if !is_declared => entry.warn(
                format_args!(
                    "{} reads {name}, which metricsProviders does not declare, so it fails in every cycle",
                    entry.strategy.name
                ),
                findings,
            ),
            None if is_declared => {
                let mut listed = file.metrics_providers.iter();
                let field = if listed.any(|provider| provider.source == name) {
                    "metricsProviders"
                } else {
                    "metricsCollector"
                };
                findings.warn(
                    &[field],
                    format_args!(
                        "no enabled strategy has {name} in its metricsUtilization, so utilisation goes by requests"
                    ),
                );
            }
            _ => {}
        }
    }
}
