//! `reseat simulate`: its flags, and the choice of format.

mod report;

use std::{collections::HashMap, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use clap::Args;

use super::{
    cluster_flags::{Cluster, ClusterFlags},
    flags::PolicyChoice,
    output,
    page::{Format, Page, Title},
    policy_tools,
    progress::while_deciding,
};
use crate::{
    analysis::{Addition, Changes, Inputs, Plan, Scaling, placement_needs, play, simulate},
    cluster::{Key, Reading},
    cycle::Ledger,
    policy::Policy,
    retry::MaxOf,
    strategy::{Gate, Registry},
};

const EXAMPLES: &str = "\
Examples:
  reseat simulate --demo --lose node-b
  reseat simulate --lose topology.kubernetes.io/zone=eu-west-1c
  reseat simulate --scale shop/web=40 --add node-7=2
  reseat simulate --add node-7=3 -f policy.yaml    Go on to plan a policy on the result";

/// Show what would happen if nodes were lost, drained or added, or a workload scaled
#[derive(Args)]
#[command(after_help = EXAMPLES)]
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
    #[arg(long, value_name = "NAMESPACE/NAME=REPLICAS")]
    scale: Vec<Scaling>,
    #[command(flatten)]
    policy: PolicyChoice,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Exit with 2 if more pods would be Pending, a workload down or a drain blocked, 0 if not, and 1 on an error
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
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
    if let Some(source) = flags.policy.given() {
        let loaded = policy_tools::load(&source, registry, &Gate::default())?;
        needs.add(loaded.rules.needs(true));
        ensure!(
            needs.usage_sources.is_empty(),
            "the policy goes by measured usage, which a simulated cluster does not have"
        );
        policy = Some(loaded);
    }

    let mut cluster = flags.cluster.read(needs)?;
    let title = Title::new("simulate", &cluster);
    let mut simulation = while_deciding(|| {
        simulate(
            &mut cluster.store,
            &cluster.scheduler,
            cluster.now,
            &changes,
        )
    })?;
    if let Some(policy) = policy {
        simulation.plan = Some(plan_on(cluster, policy)?);
    }

    if flags.output == Format::Json {
        output::print(|out| output::json(out, &simulation))?;
    } else {
        Page::print(flags.output, &title, |page| {
            report::write(page, &changes, &simulation)
        })?;
    }
    let errors = simulation
        .plan
        .as_ref()
        .map_or(&[][..], |plan| &plan.errors);
    for error in errors {
        output::complain("error", error);
    }
    if !errors.is_empty() {
        Ok(ExitCode::FAILURE)
    } else if flags.detailed_exitcode && !simulation.is_harmless() {
        Ok(ExitCode::from(2))
    } else {
        Ok(ExitCode::SUCCESS)
    }
}

/// One cycle, with no memory of earlier ones.
fn plan_on(cluster: Cluster, policy: Policy) -> Result<Plan> {
    policy
        .rules
        .check(&cluster.store)
        .map_err(anyhow::Error::msg)?;
    let inputs = Inputs {
        policy,
        store: cluster.store,
        now: cluster.now,
        ledger: Ledger::default(),
        prediction: true,
        scheduler: cluster.scheduler,
        migrations: false,
        meter: Box::new(HashMap::<Key, Reading>::new()),
        retry: MaxOf::new(Vec::new()),
    };
    Ok(play(inputs, 1, Duration::ZERO))
}
