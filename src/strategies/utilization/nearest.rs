//! Names the node that is nearest to a threshold, for a strategy that picks nothing.

use super::usage::Usage;
use crate::placement::packing::Thresholds;

/// `the emptiest is b, with cpu 25% requested (threshold 20%)`.
pub(crate) fn emptiest<'u, 'a: 'u>(
    nodes: impl IntoIterator<Item = &'u Usage<'a>>,
    thresholds: &Thresholds,
) -> String {
    match by_excess(nodes, thresholds).first() {
        Some(usage) => describe("emptiest", usage, thresholds, "threshold"),
        None => none_rated(thresholds),
    }
}

/// `the fullest is a, with cpu 45% requested (target 50%)`. `word` is "target" there.
pub(crate) fn fullest(nodes: &[Usage<'_>], thresholds: &Thresholds, word: &str) -> String {
    match by_excess(nodes, thresholds).last() {
        Some(usage) => describe("fullest", usage, thresholds, word),
        None => none_rated(thresholds),
    }
}

/// The nodes that have one of the resources, emptiest first.
fn by_excess<'u, 'a: 'u>(
    nodes: impl IntoIterator<Item = &'u Usage<'a>>,
    thresholds: &Thresholds,
) -> Vec<&'u Usage<'a>> {
    let mut rated: Vec<_> = nodes
        .into_iter()
        .filter_map(|usage| Some((usage.excess(thresholds)?, usage)))
        .collect();
    rated.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    rated.into_iter().map(|(_, usage)| usage).collect()
}

fn describe(rank: &str, usage: &Usage<'_>, thresholds: &Thresholds, word: &str) -> String {
    let figures = usage.against(thresholds, word);
    format!("the {rank} is {}, with {figures}", usage.node.name())
}

fn none_rated(thresholds: &Thresholds) -> String {
    let names: Vec<_> = thresholds.keys().map(String::as_str).collect();
    format!("no schedulable node has {}", names.join(" or "))
}
