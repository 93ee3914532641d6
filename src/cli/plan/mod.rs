//! `reseat plan`: its flags, and the choice of format.

mod consolidation;
mod html;
pub(super) mod summary;
mod table;

use std::{collections::BTreeSet, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::{inputs::InputFlags, output, progress::while_deciding};
use crate::{
    analysis::{Layout, play},
    cluster::Store,
    cycle::Needs,
    strategy::Registry,
    text::did_you_mean,
};

const EXAMPLES: &str = "\
Examples:
  reseat plan --demo
  reseat plan --recipe fix-placement
  reseat plan -f policy.yaml --cycles 10
  kubectl get nodes,pods,pdb,ns,pvc,pv,deploy,rs,sts -A -o json | reseat plan -f policy.yaml --snapshot -
  reseat plan -f policy.yaml -o html > plan.html";

/// Show which pods would go, why, and where they would land
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Flags {
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Show only this namespace's pods. The whole cluster is planned all the same
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Play the moves forward for up to this many cycles, to see whether the policy settles
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=1000))]
    cycles: u16,
    /// The time between those cycles
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = crate::text::duration::parse)]
    descheduling_interval: Duration,
    /// Exit with 2 if a pod would go, 0 if none would, and 1 on an error
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    inputs: InputFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    Html,
}

pub(super) fn run(flags: &Flags, registry: &Registry) -> Result<ExitCode> {
    // Only the page draws the pods that stay, so no other format holds on to them.
    let mut origin = None;
    let mut plan = flags.inputs.with(registry, Needs::default(), |inputs| {
        let measures = !inputs.policy.compiled.needs(false).usage_sources.is_empty();
        ensure!(
            flags.cycles == 1 || !measures,
            "--cycles cannot play measured usage forward"
        );
        if let Some(namespace) = &flags.namespace {
            warn_if_empty(namespace, &inputs.store);
        }
        if flags.output == Format::Html {
            let cluster = flags.inputs.cluster_name();
            let policy = flags.inputs.policy_name();
            origin = Some(html::Origin::new(&inputs, cluster, policy));
        }
        let cycles = flags.cycles.into();
        Ok(while_deciding(|| {
            play(inputs, cycles, flags.descheduling_interval)
        }))
    })?;
    // Before narrowing, because other namespaces' pods change the nodes too.
    let layout = origin
        .as_ref()
        .map(|origin| Layout::new(&origin.snapshot, &plan));
    if let Some(namespace) = &flags.namespace {
        plan.narrow_to(namespace);
    }
    output::warn_of_each(&plan.warnings);
    for error in &plan.errors {
        output::complain("error", error);
    }
    output::print(|out| {
        if let (Some(origin), Some(layout)) = (&origin, &layout) {
            let namespace = flags.namespace.as_deref();
            Ok(html::write(out, origin, &plan, layout, namespace)?)
        } else if flags.output == Format::Json {
            output::json(out, &plan)
        } else {
            Ok(table::write(out, &plan)?)
        }
    })?;
    if !plan.errors.is_empty() {
        Ok(ExitCode::FAILURE)
    } else if flags.detailed_exitcode && !plan.evictions.is_empty() {
        Ok(ExitCode::from(2))
    } else {
        Ok(ExitCode::SUCCESS)
    }
}

/// With a mistyped namespace, the plan would read as "nothing to do".
fn warn_if_empty(namespace: &str, store: &Store) {
    if store.pods_in(&namespace.into()).next().is_some() {
        return;
    }
    let namespaces: BTreeSet<_> = store.pods().map(|pod| pod.namespace()).collect();
    let hint = did_you_mean(namespace, namespaces);
    output::complain(
        "warning",
        format_args!("the namespace {namespace:?} has no pods{hint}"),
    );
}
