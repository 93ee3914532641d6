//! `reseat check`: its flags, and the choice of format.

mod report;

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{
    cluster_flags::ClusterFlags,
    output,
    page::{Format, Page, Title},
    progress::while_deciding,
};
use crate::analysis::{Severity, check, placement_needs};

const EXAMPLES: &str = "\
Examples:
  reseat check --demo
  reseat check --detailed-exitcode
  reseat check -o html > check.html";

/// Find workloads that are one failure from an outage, and say what would cure each
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Flags {
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Exit with 2 if there is a warning, 0 if there is none, and 1 on an error
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub(super) fn run(flags: &Flags) -> Result<ExitCode> {
    let cluster = flags.cluster.read(placement_needs())?;
    let findings = while_deciding(|| check(&cluster.store, &cluster.scheduler, cluster.now))?;
    if flags.output == Format::Json {
        output::print(|out| output::json(out, &findings))?;
    } else {
        let title = Title::new("check", &cluster);
        Page::print(flags.output, &title, |page| report::write(page, &findings))?;
    }
    if flags.detailed_exitcode && findings.count(Severity::Warning) > 0 {
        return Ok(ExitCode::from(2));
    }
    Ok(ExitCode::SUCCESS)
}
