//! A lower bound on what any plan must keep of the nodes that are in use.
//!
//! The pinned nodes stay. The pods of the others must fit, by volume, in the free room of the
//! pinned nodes plus the candidates that are kept. Nothing else is asked, so a real plan may
//! need more: pods cannot be split, and may avoid each other.

use super::survey::{Candidate, Survey, free_room};
use crate::{
    cluster::{Cost, Resources},
    placement::ClusterState,
    strategies::utilization::Thresholds,
};

/// No one set of nodes need reach all of these at once.
pub(super) struct Least {
    pub nodes: usize,
    pub resources: Resources,
    pub cost: Cost,
}

/// The fewest candidates, and the least that they have and cost between them.
pub(super) fn candidates_to_keep<'a>(
    state: &ClusterState<'a>,
    survey: &Survey<'a>,
    targets: &Thresholds,
) -> Least {
    let candidates = &survey.candidates;
    let mut needed = Resources::default();
    let mut offered = Resources::default();
    for candidate in candidates {
        needed.add(&candidate.demand);
        offered.add(&candidate.node.allocatable);
    }
    for node in &survey.anchors {
        needed.subtract(&free_room(state, *node, targets));
    }

    let by_resource = needed
        .names()
        .map(|name| fewest_nodes(candidates, name, needed.get(name)));
    let nodes = by_resource.max().unwrap_or(0);
    let mut resources = Resources::default();
    for name in offered.names() {
        let size = |candidate: &Candidate<'_>| candidate.node.allocatable(name);
        let by_volume = least_to_hold(candidates, name, needed.get(name), size);
        *resources.slot(name) = by_volume.max(least_of_so_many(candidates, nodes, size));
    }
    let price = |candidate: &Candidate<'_>| candidate.price.unwrap_or_default().0;
    let by_volume = needed
        .names()
        .map(|name| least_to_hold(candidates, name, needed.get(name), price));
    let cost = by_volume.fold(least_of_so_many(candidates, nodes, price), i64::max);
    Least {
        nodes,
        resources,
        cost: Cost(cost),
    }
}

/// How many of the largest nodes it takes to hold so much of a resource.
fn fewest_nodes(candidates: &[Candidate<'_>], name: &str, mut needed: i64) -> usize {
    let mut sizes: Vec<_> = candidates.iter().map(|one| one.usable.get(name)).collect();
    sizes.sort_unstable();
    let mut nodes = 0;
    while needed > 0
        && let Some(largest) = sizes.pop()
    {
        needed = needed.saturating_sub(largest);
        nodes += 1;
    }
    nodes
}

/// The least `measure` of nodes that hold so much of a resource. It takes the nodes with the most
/// usable room for their measure, and a fraction of the last.
fn least_to_hold(
    candidates: &[Candidate<'_>],
    name: &str,
    needed: i64,
    measure: impl Fn(&Candidate<'_>) -> i64,
) -> i64 {
    let mut offers = Vec::new();
    for candidate in candidates {
        let usable = candidate.usable.get(name) as f64;
        if usable > 0.0 {
            offers.push((measure(candidate) as f64 / usable, usable));
        }
    }
    offers.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut needed = needed.max(0) as f64;
    let mut total = 0.0;
    for (for_each_unit, usable) in offers {
        let taken = usable.min(needed);
        total += taken * for_each_unit;
        needed -= taken;
    }
    total as i64
}

/// The least `measure` that so many nodes have.
fn least_of_so_many(
    candidates: &[Candidate<'_>],
    nodes: usize,
    measure: impl Fn(&Candidate<'_>) -> i64,
) -> i64 {
    let mut measures: Vec<_> = candidates.iter().map(measure).collect();
    measures.sort_unstable();
    measures
        .into_iter()
        .take(nodes)
        .fold(0, i64::saturating_add)
}
