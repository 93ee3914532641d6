//! `reseat simulate`: its flags, and the choice of format.

mod report;

use std::{collections::HashMap, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use clap::Args;

use super::{
    cluster_flags::{Cluster, ClusterFlags},
    cluster_source::file_name,
    flags::PolicyChoice,
    inputs::warn_of_odd_pods,
    output,
    page::{OutputFlags, Title},
    policy_tools,
    progress::while_deciding,
    target::builtin_kind,
};
use crate::{
    analysis::{
        Addition, Changes, Inputs, Plan, Scaling, lay_out, placement_needs, play, simulate,
        unread_for_policy, unread_warnings,
    },
    cluster::{Key, Reading, Snapshot},
    cycle::Ledger,
    policy::{Policy, Source},
    retry::MaxOf,
    strategy::{Gate, Registry},
};

const EXAMPLES: &str = "\
Examples:
  reseat simulate --demo --lose node-b
  reseat simulate --lose topology.kubernetes.io/zone=eu-west-1c
  reseat simulate --scale shop/web=40 --add node-7=2
  reseat simulate --add node-7=3 -f policy.yaml    Go on to plan a policy on the result";

const EXIT_CODES: &str = "Exit with 2 if a pod would be newly Pending, a workload down or a drain \
                          blocked, 0 if not, and 1 on an error";

/// Show what would happen if nodes were lost, drained or added, or a workload scaled
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("detailed_exitcode", |flag| flag.help(EXIT_CODES)))]
pub(super) struct Flags {
    /// These nodes vanish with their pods. Disruption budgets do not apply
    #[arg(long, value_name = "NODE or SELECTOR")]
    lose: Vec<String>,
    /// These nodes are cordoned and emptied, within the disruption budgets
    #[arg(long, value_name = "NODE or SELECTOR")]
    drain: Vec<String>,
    /// Copies of this node join, with their DaemonSet pods
    #[arg(long, value_name = "NODE=COUNT")]
    add: Vec<Addition>,
    /// This workload gets so many replicas
    #[arg(long, value_name = "NAMESPACE/NAME=REPLICAS", value_parser = scaling)]
    scale: Vec<Scaling>,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// Takes a kind by any of kubectl's names for it, as `explain` does.
fn scaling(text: &str) -> Result<Scaling, String> {
    let mut scaling: Scaling = text.parse()?;
    if let Some(kind) = scaling.kind.as_deref().and_then(builtin_kind) {
        scaling.kind = Some(kind.into());
    }
    Ok(scaling)
}

pub(super) fn run(flags: &Flags, registry: &Registry) -> Result<ExitCode> {
    let changes = Changes {
        lose: flags.lose.clone(),
        drain: flags.drain.clone(),
        add: flags.add.clone(),
        scale: flags.scale.clone(),
    };
    ensure!(
        !changes.is_empty(),
        "give at least one of --lose, --drain, --add and --scale"
    );
    let mut needs = placement_needs();
    let mut policy = None;
    let source = flags.policy.given()?;
    if let Some(source) = &source {
        let loaded = policy_tools::load(source, registry, &Gate::default())?;
        needs.add(loaded.compiled.needs(true));
        ensure!(
            needs.usage_sources.is_empty(),
            "the policy goes by measured usage, which a simulated cluster does not have"
        );
        policy = Some(loaded);
    }

    let mut cluster = flags.cluster.read(needs)?;
    warn_of_odd_pods("the simulation may misjudge", &cluster.store);
    let title = Title::new("simulate", &cluster);
    let mut unread = unread_warnings(&cluster.store);
    if let Some(policy) = &policy {
        unread.extend(unread_for_policy(
            &policy.compiled.needs(true),
            &cluster.store,
        ));
    }
    // A kind that was not read may be why the simulation fails, and then there is no report.
    let warn_of_unread = |_: &anyhow::Error| output::warn_of_each(&unread);
    // Only the page draws the pods that stay, so no other format holds on to them.
    let is_html = flags.output.is_html();
    let before = is_html.then(|| Snapshot::new(&cluster.store));
    let mut simulation = while_deciding(|| {
        simulate(
            &mut cluster.store,
            &cluster.scheduler,
            &cluster.prices,
            cluster.now,
            &changes,
        )
    })
    .inspect_err(warn_of_unread)?;
    let after = is_html.then(|| Snapshot::new(&cluster.store));
    simulation.policy = source.as_ref().map(policy_name);
    if let Some(policy) = policy {
        simulation.plan =
            Some(while_deciding(|| plan_on(cluster, policy)).inspect_err(warn_of_unread)?);
    }
    flags.output.echo_warnings(&unread);
    simulation.warnings.extend(unread);

    let nodes = match (&before, &after) {
        (Some(before), Some(after)) => lay_out(&simulation, before, after),
        _ => Vec::new(),
    };
    flags.output.print(&title, &simulation, |page| {
        report::write(page, &changes, &simulation, &nodes)
    })?;
    let errors = simulation
        .plan
        .as_ref()
        .map_or(&[][..], |plan| &plan.errors);
    for error in errors {
        output::complain("error", error);
    }
    if !errors.is_empty() {
        return Ok(ExitCode::FAILURE);
    }
    Ok(flags.output.exit_code(!simulation.is_harmless()))
}

fn policy_name(source: &Source) -> String {
    match source {
        Source::File(path) => file_name(path),
        Source::Recipe(_) => source.to_string(),
    }
}

/// One cycle, with no memory of earlier ones.
fn plan_on(cluster: Cluster, policy: Policy) -> Result<Plan> {
    policy
        .compiled
        .check(&cluster.store)
        .map_err(anyhow::Error::msg)?;
    let inputs = Inputs {
        policy,
        store: cluster.store,
        now: cluster.now,
        ledger: Ledger::default(),
        prediction: true,
        scheduler: cluster.scheduler,
        prices: cluster.prices,
        migrations: false,
        usage: Box::new(HashMap::<Key, Reading>::new()),
        retry: MaxOf::new(Vec::new()),
    };
    Ok(play(inputs, 1, Duration::ZERO))
}
