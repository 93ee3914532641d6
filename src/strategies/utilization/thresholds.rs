//! Thresholds, and the checks of the arguments that both strategies take.

use crate::{
    cluster::Resources,
    placement::packing::Thresholds,
    strategy::{Findings, args::Names},
    text::did_you_mean,
};

pub(crate) fn check_thresholds(thresholds: &Thresholds, field: &str, findings: &mut Findings) {
    if thresholds.is_empty() {
        findings.error(
            &[field],
            "is required, with a percentage for at least one resource",
        );
    }
    for (name, percent) in thresholds {
        if !(0.0..=100.0).contains(percent) {
            findings.error(
                &[field, name],
                format_args!("{percent} is not a percentage from 0 to 100"),
            );
        }
    }
}

/// The names that no resource can have, each with a hint at what was meant.
pub(crate) fn impossible_resources(thresholds: &Thresholds) -> Vec<(&str, String)> {
    let known = ["cpu", "memory", "pods", "ephemeral-storage"];
    let is_possible =
        |name: &str| known.contains(&name) || name.contains('/') || name.starts_with("hugepages-");
    let names = thresholds.keys().filter(|name| !is_possible(name));
    names
        .map(|name| (name.as_str(), did_you_mean(name, known)))
        .collect()
}

pub(crate) fn check_resource_names(thresholds: &Thresholds, findings: &mut Findings) {
    for (name, hint) in impossible_resources(thresholds) {
        findings.warn(
            &["thresholds", name],
            format_args!("no node has such a resource, so the strategy can never trigger{hint}"),
        );
    }
}

pub(crate) fn check_namespaces(namespaces: &Names, findings: &mut Findings) {
    if !namespaces.include.is_empty() {
        findings.error(
            &["evictableNamespaces", "include"],
            "is not supported: use exclude",
        );
    }
}

/// The resources that the receiving nodes need room for: cpu, memory, pods and any other with a
/// threshold.
pub(crate) fn tracked(thresholds: &Thresholds) -> Vec<&str> {
    let mut names = Resources::BASIC.to_vec();
    for name in thresholds.keys() {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    names
}
