//! The findings, a table for each rule.

use std::io;

use crate::{
    analysis::{Cure, Finding, Findings, Severity},
    cli::{html::Tone, page::Page},
    text::count,
};

pub(super) fn write(page: &mut Page<'_>, report: &Findings) -> io::Result<()> {
    let tone = if report.count(Severity::Warning) > 0 {
        Tone::Bad
    } else if report.unchecked.is_empty() {
        Tone::Good
    } else {
        Tone::Plain
    };
    page.verdict(tone, verdict(report))?;
    for warning in &report.unchecked {
        page.warning(warning)?;
    }
    for of_rule in report.findings.chunk_by(|a, b| a.rule == b.rule) {
        let rule = of_rule[0].rule;
        let findings = count(of_rule.len(), rule.severity().label());
        let heading = format_args!("{}: {} ({findings})", rule.label(), rule.title());
        page.section(heading, ["Name", "Found", "Cure"], of_rule.iter().map(row))?;
    }
    Ok(())
}

fn verdict(report: &Findings) -> String {
    let mut cures = Vec::new();
    for cure in Cure::ALL {
        let findings = report.findings.iter();
        let warnings = findings.filter(|found| found.severity == Severity::Warning);
        let number = warnings.filter(|found| found.cure == cure).count();
        let how = match cure {
            Cure::Move => "by a move",
            Cure::Capacity => "by more nodes",
            Cure::Spec => "by a change of spec",
        };
        if number > 0 {
            cures.push(format!("{number} {how}"));
        }
    }
    let mut verdict = format!(
        "{} and {} for {} on {}.",
        count(report.count(Severity::Warning), "warning"),
        count(report.count(Severity::Note), "note"),
        count(report.workloads, "workload"),
        count(report.nodes, "node"),
    );
    if !cures.is_empty() {
        verdict += &format!(" Curable: {}.", cures.join(", "));
    }
    if !report.unchecked.is_empty() {
        verdict += " Not everything could be checked.";
    }
    verdict
}

fn row(finding: &Finding) -> [String; 3] {
    let name = if finding.namespace.is_empty() {
        finding.name.clone()
    } else {
        format!("{}/{}", finding.namespace, finding.name)
    };
    let cure = format!("{}: {}", finding.cure.label(), finding.advice);
    [name, finding.message.clone(), cure]
}
