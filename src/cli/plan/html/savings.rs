//! What ConsolidateNodes frees, and what pins the other nodes.

use crate::{
    analysis::Plan,
    cli::{
        html::{Element, MOST_ROWS, cell, element, fold, table},
        plan::consolidation,
    },
    text::count,
};

const NODES_PER_REASON: usize = 200;

pub(super) fn section(plan: &Plan) -> Vec<Element> {
    let mut content = Vec::new();
    for entry in &plan.consolidation {
        content.push(element("p").text(consolidation::title(entry)));
        let rows = consolidation::rows(entry).into_iter();
        let rows = rows.map(|row| element("tr").children(row.map(cell)));
        let header = ["Capacity", "Nodes", "CPU", "Memory", "GPUs", "Cost a month"];
        content.push(table(&header, rows, MOST_ROWS));

        for nodes in entry.report.pins_by_reason() {
            let Some(example) = nodes.first() else {
                continue;
            };
            let lead = format!("Keep {}", count(nodes.len(), "node"));
            let such_as = format!("such as {}: {}", example.node, example.message);
            let rows = nodes.iter().map(|pinned| {
                element("tr")
                    .child(cell(&pinned.node).class("name"))
                    .child(cell(&pinned.message).class("prose"))
            });
            let pins = table(&["Node", "Why it stays"], rows, NODES_PER_REASON);
            content.push(fold(lead, such_as).child(pins));
        }
    }
    content
}
