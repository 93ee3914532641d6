//! The tables of pods: those that go, and those that are kept.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Display,
};

use crate::{
    analysis::{Eviction, Pick, Plan},
    cli::{
        html::{Element, MOST_ROWS, RowsByPod, badge, cell, element, fold, note, table},
        plan::summary::{count_moves, how},
    },
    text::count,
};

const PODS_PER_REASON: usize = 200;
/// A list this short shows without a click.
const MOST_UNFOLDED: usize = 3;

pub(super) fn rows_by_pod(evictions: &[Eviction]) -> RowsByPod<'_> {
    let mut rows = HashMap::new();
    for (at, eviction) in in_order(evictions).into_iter().take(MOST_ROWS).enumerate() {
        let pick = &eviction.pick;
        rows.insert((&*pick.namespace, &*pick.pod), at + 1);
    }
    rows
}

/// Downtime comes first, so that a long table does not hide it or cut it off.
fn in_order(evictions: &[Eviction]) -> Vec<&Eviction> {
    let mut sorted = Vec::from_iter(evictions);
    sorted.sort_by_key(|eviction| !eviction.downtime);
    sorted
}

/// The rows' IDs are `prefix-1`, `prefix-2` and so on.
pub(super) fn evictions(plan: &Plan, evictions: &[Eviction], prefix: &str) -> Vec<Element> {
    if evictions.is_empty() {
        return Vec::new();
    }
    let has_cycles = plan.ending.is_some();
    let has_moves = count_moves(evictions) > 0;
    let mut header = vec!["Pod", "From", "To"];
    header.extend(has_cycles.then_some("Cycle"));
    header.extend(has_moves.then_some("How"));
    header.push("Why");

    let row = |(at, eviction): (usize, &Eviction)| {
        let pick = &eviction.pick;
        let mut pod = cell(pick.name()).class("name");
        if eviction.downtime {
            pod = pod.text(" ").child(badge("bad", "downtime"));
        }
        element("tr")
            .attribute("id", format_args!("{prefix}-{}", at + 1))
            .child(pod)
            .child(cell(&pick.node).class("name"))
            .child(cell(eviction.lands_on.as_deref().unwrap_or("none")).class("name"))
            .children(has_cycles.then(|| cell(eviction.cycle)))
            .children(has_moves.then(|| cell(how(eviction))))
            .child(why_picked(pick))
    };
    let rows = in_order(evictions).into_iter().enumerate().map(row);
    vec![
        table(&header, rows, MOST_ROWS),
        note(
            "The scheduler has the last word: where nodes tie, it picks one at random. \
             \"none\" means no replacement, or one that fits nowhere.",
        ),
    ]
}

pub(super) fn kept(plan: &Plan) -> Vec<Element> {
    let mut folds = Vec::new();
    for (kept, picks) in plan.kept_by_reason() {
        folds.push(group(kept, &picks));
    }
    folds
}

pub(super) fn groups(groups: &BTreeMap<&str, Vec<&Pick>>) -> Vec<Element> {
    let mut folds = Vec::new();
    for (sentence, picks) in groups {
        folds.push(group(sentence, picks));
    }
    folds
}

pub(super) fn idle(plan: &Plan) -> Vec<Element> {
    if plan.picked_nothing.is_empty() {
        return Vec::new();
    }
    let rows = plan.picked_nothing.iter().map(|idle| {
        element("tr")
            .child(cell(idle.strategy))
            .child(cell(&idle.profile).class("name"))
            .child(cell(&idle.reason).class("prose"))
    });
    vec![table(&["Strategy", "Profile", "Why"], rows, MOST_ROWS)]
}

/// A sentence that unfolds to the pods of which it is true.
fn group(sentence: impl Display, picks: &[&Pick]) -> Element {
    let rows = picks.iter().map(|pick| {
        element("tr")
            .child(cell(pick.name()).class("name"))
            .child(cell(&pick.node).class("name"))
            .child(why_picked(pick))
    });
    let pods = table(&["Pod", "Node", "Picked because"], rows, PODS_PER_REASON);
    let mut group = fold(count(picks.len(), "pod"), sentence).child(pods);
    if picks.len() <= MOST_UNFOLDED {
        group = group.attribute("open", "");
    }
    group
}

fn why_picked(pick: &Pick) -> Element {
    let strategy = element("small").text(pick.strategy);
    cell(&pick.reason).class("prose").child(strategy)
}
