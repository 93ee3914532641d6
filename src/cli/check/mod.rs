//! `reseat check`: its flags, and the choice of format.

mod report;

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{
    cluster_flags::ClusterFlags,
    page::{OutputFlags, Title},
    progress::while_deciding,
};
use crate::{
    analysis::{Finding, Severity, check, placement_needs},
    cluster::Snapshot,
};

const EXAMPLES: &str = "\
Examples:
  reseat check --demo
  reseat check --detailed-exitcode
  reseat check -o html > check.html";

const EXIT_CODES: &str = "Exit with 2 if a finding is a warning, 0 if none is, and 1 on an error";

/// Find workloads that are one failure from an outage, and say what would cure each
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("detailed_exitcode", |flag| flag.help(EXIT_CODES)))]
pub(super) struct Flags {
    #[command(flatten)]
    output: OutputFlags,
    /// Also show the notes that seldom call for action: the largest pod, and those on kube-system. JSON always has them
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub(super) fn run(flags: &Flags) -> Result<ExitCode> {
    let cluster = flags.cluster.read(placement_needs())?;
    let mut findings = while_deciding(|| {
        check(
            &cluster.store,
            &cluster.scheduler,
            &cluster.prices,
            cluster.now,
        )
    })?;
    let title = Title::new("check", &cluster);
    let output = &flags.output;
    let found = findings.findings.len();
    if !flags.all && !output.is_json() {
        findings.findings.retain(Finding::calls_for_action);
    }
    let left_out = found - findings.findings.len();
    // Only the page draws the nodes.
    let snapshot = output.is_html().then(|| Snapshot::new(&cluster.store));
    let nodes = match &snapshot {
        Some(snapshot) => findings.lay_out(snapshot),
        None => Vec::new(),
    };
    output.echo_warnings(&findings.unchecked);
    output.print(&title, &findings, |page| {
        report::write(page, &findings, &nodes, left_out)
    })?;
    Ok(output.exit_code(findings.count(Severity::Warning) > 0))
}
