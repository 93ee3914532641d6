//! `reseat validate` and `reseat convert`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;

use super::{
    output::{self, paint},
    recipes,
};
use crate::{
    policy::{self, Policy, Recipe, Report, Source},
    strategy::{Gate, Registry},
    text::{count, inert},
};

/// Check policies, and warn of what would be ignored
#[derive(Args)]
#[command(
    after_help = "Examples:\n  reseat validate policy.yaml\n  helm template charts/reseat | reseat validate --strict -"
)]
pub(super) struct Validate {
    /// Policies: bare, in a ConfigMap or in Helm values. - is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy, if no FILE is given
    #[arg(short = 'f', long, value_name = "FILE")]
    policy_config_file: Option<PathBuf>,
    /// Check this built-in policy too
    #[arg(long, value_name = "NAME", value_parser = recipes::parser(), hide_possible_values = true)]
    recipe: Vec<Recipe>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

/// Print a policy as bare descheduler/v1alpha2
#[derive(Args)]
#[command(after_help = "Example:\n  reseat convert old-values.yaml > policy.yaml")]
pub(super) struct Convert {
    /// A policy of either version: bare, in a ConfigMap or in Helm values. - is standard input
    file: Option<PathBuf>,
    /// The policy, if no FILE is given
    #[arg(short = 'f', long, value_name = "FILE")]
    policy_config_file: Option<PathBuf>,
}

const NO_FILE: &str = "name a policy file, or - for standard input";

/// Reads a policy, and prints what is wrong with it.
fn examine(source: &Source, read: impl FnOnce(&str) -> Report) -> Result<Report> {
    let text = source.text().map_err(|error| anyhow!(error))?;
    let report = read(&text);
    for diagnostic in &report.diagnostics {
        output::to_stderr(format_args!("{source}:{diagnostic}"));
    }
    Ok(report)
}

pub(super) fn load(source: &Source, registry: &Registry, gate: &Gate) -> Result<Policy> {
    let report = examine(source, |text| policy::read(text, registry, gate))?;
    report
        .policy
        .with_context(|| format!("{source} is not a valid policy"))
}

pub(super) fn validate(flags: &Validate, registry: &Registry) -> Result<ExitCode> {
    let paths = if flags.files.is_empty() {
        flags.policy_config_file.as_slice()
    } else {
        &flags.files
    };
    let mut sources: Vec<_> = paths.iter().cloned().map(Source::File).collect();
    sources.extend(flags.recipe.iter().copied().map(Source::Recipe));
    ensure!(!sources.is_empty(), NO_FILE);
    let mut status = ExitCode::SUCCESS;
    for source in &sources {
        let report = match examine(source, |text| {
            policy::read(text, registry, &Gate::default())
        }) {
            Ok(report) => report,
            Err(error) => {
                output::complain("error", error);
                status = ExitCode::FAILURE;
                continue;
            }
        };
        let is_refused = report.errors > 0 || (flags.strict && report.warnings > 0);
        if is_refused {
            status = ExitCode::FAILURE;
        }
        let summary = summary(&report, is_refused);
        output::print(|out| Ok(writeln!(out, "{}: {summary}", inert(source))?))?;
    }
    Ok(status)
}

/// Such as `refused, 1 error, 2 warnings`.
fn summary(report: &Report, is_refused: bool) -> String {
    let mut summary = if is_refused {
        paint(output::BAD, "refused")
    } else {
        paint(output::GOOD, "valid")
    };
    for (number, noun) in [(report.errors, "error"), (report.warnings, "warning")] {
        if number > 0 {
            summary += &format!(", {}", count(number, noun));
        }
    }
    summary
}

pub(super) fn convert(flags: &Convert, registry: &Registry) -> Result<()> {
    let path = flags.file.as_ref().or(flags.policy_config_file.as_ref());
    let source = Source::File(path.context(NO_FILE)?.clone());
    let report = examine(&source, |text| policy::convert(text, registry))?;
    if report.policy.is_none() || report.document.is_null() {
        bail!("{source} is not a valid policy");
    }
    let yaml = serde_saphyr::to_string(&report.document)?;
    output::print(|out| Ok(out.write_all(yaml.as_bytes())?))
}
