//! The findings, a table for each rule.

use std::io;

use crate::{
    analysis::{Cure, Finding, Findings, NodeLayout, Severity},
    cli::{
        html::{Figure, Tone},
        page::Page,
    },
    text::count,
};

pub(super) fn write(
    page: &mut Page<'_>,
    report: &Findings,
    nodes: &[NodeLayout<'_>],
    left_out: usize,
) -> io::Result<()> {
    let tone = if report.count(Severity::Warning) > 0 {
        Tone::Bad
    } else if report.unchecked.is_empty() {
        Tone::Good
    } else {
        Tone::Plain
    };
    page.verdict(tone, verdict(report, left_out))?;
    add_figures(page, report, tone);
    for warning in &report.unchecked {
        page.warning(warning)?;
    }
    let (warnings, notes) = report.findings.split_at(report.count(Severity::Warning));
    write_tables(page, warnings)?;
    page.draw_nodes("Nodes", nodes);
    write_tables(page, notes)
}

fn write_tables(page: &mut Page<'_>, findings: &[Finding]) -> io::Result<()> {
    for of_rule in findings.chunk_by(|a, b| a.rule == b.rule) {
        let rule = of_rule[0].rule;
        let findings = count(of_rule.len(), rule.severity().label());
        let heading = format_args!("{}: {} ({findings})", rule.label(), rule.title());
        page.section(heading, ["Name", "Found", "Cure"], of_rule.iter().map(row))?;
    }
    Ok(())
}

fn add_figures(page: &mut Page<'_>, report: &Findings, tone: Tone) {
    page.figure(Figure {
        number: report.count(Severity::Warning).to_string(),
        label: "Warnings",
        detail: format!("among {}", count(report.workloads, "workload")),
        tone,
    });
    for cure in Cure::ALL {
        page.figure(Figure {
            number: report.warnings_with(cure).to_string(),
            label: "Curable",
            detail: means(cure).into(),
            tone: Tone::Plain,
        });
    }
}

fn means(cure: Cure) -> &'static str {
    match cure {
        Cure::Move => "by a move",
        Cure::Capacity => "by more nodes",
        Cure::Spec => "by a change of spec",
    }
}

fn verdict(report: &Findings, left_out: usize) -> String {
    let mut cures = Vec::new();
    for cure in Cure::ALL {
        let number = report.warnings_with(cure);
        if number > 0 {
            cures.push(format!("{number} {}", means(cure)));
        }
    }
    let mut verdict = format!(
        "{} and {} for {} on {}.",
        count(report.count(Severity::Warning), "warning"),
        count(report.count(Severity::Note), "note"),
        count(report.workloads, "workload"),
        count(report.nodes, "node"),
    );
    if let Some(cost) = report.hourly_cost {
        verdict += &format!(" The nodes cost {} a month.", cost.monthly());
    }
    if !cures.is_empty() {
        verdict += &format!(" Curable: {}.", cures.join(", "));
    }
    if left_out > 0 {
        verdict += &format!(" --all shows {}.", count(left_out, "more note"));
    }
    if !report.unchecked.is_empty() {
        verdict += " Not everything could be checked.";
    }
    verdict
}

fn row(finding: &Finding) -> [String; 3] {
    let name = if finding.namespace.is_empty() {
        finding.name.to_string()
    } else {
        format!("{}/{}", finding.namespace, finding.name)
    };
    let cure = format!("{}: {}", finding.cure.label(), finding.advice);
    [name, finding.message.to_string(), cure]
}
