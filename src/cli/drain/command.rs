//! Reads the cluster, checks all that can be checked, and only then starts the drain.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use chrono::Utc;
use tokio::time::Instant;

use super::{
    flags::{DryRun, Flags, Format},
    session::Session,
    table,
};
use crate::{
    analysis::{Drain, DrainPlan},
    api::{Cache, check_cordon_permission, check_move_permissions, try_cordon},
    cli::{
        cluster_source::{read_files, warn_of_absent_kinds},
        flags::read_scheduler,
        history, output,
        progress::{while_deciding, while_listing, while_planning},
        runtime::{block_on, cancel_after, stop_on_signal},
    },
    client::{Client, FieldOwner, Throttle},
    cluster::Snapshot,
    cycle::Needs,
    daemon::cost_of_missing,
    placement::Scheduler,
    text::{count, duration, first_few, inert},
};

/// How long the end of a drain waits for its Events to be written.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

pub(in crate::cli) fn run(flags: &Flags) -> Result<()> {
    ensure!(
        flags.disable_eviction != Some(true),
        "--disable-eviction is refused: it deletes pods past their disruption budgets, which may guard data. Use kubectl drain if you mean that"
    );
    let scheduler = read_scheduler(flags.scheduler_config.as_deref(), output::diagnose)?;
    if flags.demo || !flags.snapshot.is_empty() {
        return preview_files(flags, scheduler);
    }
    block_on(async || run_on_cluster(flags, scheduler).await)
}

fn preview_files(flags: &Flags, scheduler: Scheduler) -> Result<()> {
    ensure!(
        flags.dry_run == DryRun::Client,
        "--snapshot and --demo need --dry-run=client, since there is no cluster to change or to ask"
    );
    let options = flags.options();
    let contents = read_files(flags.demo, &flags.snapshot, &options.needs())?;
    warn_of_absent_kinds(&options.needs(), &contents.store);
    let snapshot = Snapshot::new(&contents.store);
    let drain = Drain::new(flags.find_nodes(&snapshot)?, options, scheduler);
    let now = contents.taken.unwrap_or(Utc::now().timestamp_millis());
    let plan = while_deciding(|| drain.plan(&snapshot, now))?;
    show(&plan, flags.output)
}

async fn run_on_cluster(flags: &Flags, scheduler: Scheduler) -> Result<()> {
    let owner = FieldOwner::new(&flags.field_manager).context("--field-manager")?;
    let client = flags.connection.connect().await?;
    let client = client
        .with_throttle(Throttle::new(50.0, 100))
        .with_field_owner(owner);
    let options = flags.options();
    if flags.dry_run != DryRun::Client {
        check_move_permissions(&client, &[options.move_settings()]).await?;
        check_cordon_permission(&client).await?;
    }

    let is_real = flags.dry_run == DryRun::None;
    let needs = Needs {
        page_size: Some(flags.chunk_size).filter(|size| *size > 0),
        ..options.needs()
    };
    let cache = Arc::new(Cache::start(&client, needs, is_real, drop));
    while_listing(cache.synced(false)).await?;
    if let Some(loss) = cost_of_missing(&cache.missing()) {
        output::complain("warning", format_args!("not permitted to list {loss}"));
    }
    let nodes = flags.find_nodes(&cache.snapshot()?)?;
    let drain = Drain::new(nodes, options, scheduler);
    if is_real {
        return drain_nodes(flags, &drain, &client, cache).await;
    }

    let snapshot = cache.snapshot()?;
    let plan = while_deciding(|| drain.plan(&snapshot, Utc::now().timestamp_millis()))?;
    show(&plan, flags.output)?;
    if flags.dry_run == DryRun::Server {
        for node in &drain.nodes {
            try_cordon(&client, node).await?;
        }
    }
    Ok(())
}

async fn drain_nodes(
    flags: &Flags,
    drain: &Drain,
    client: &Client,
    cache: Arc<Cache>,
) -> Result<()> {
    let began = Instant::now();
    let stop = stop_on_signal()?;
    cancel_after(&stop, flags.timeout);
    let mut session = Session::new(drain, client, cache, &flags.field_manager, stop.clone())?;

    let work = async {
        session.take_up_marks().await?;
        let plan = while_planning(session.plan()).await?;
        show(&plan, flags.output)?;
        session.carry_out(&plan).await
    };
    let result = work.await;
    let has_timed_out = !flags.timeout.is_zero() && began.elapsed() >= flags.timeout;
    let was_stopped = stop.is_cancelled();
    session.finish(FLUSH_TIMEOUT).await;
    history::add(client, flags.state_configmap.as_ref(), session.history()).await;

    if let Err(mut error) = result {
        if has_timed_out {
            error = error.context(format!(
                "--timeout of {} is over",
                duration::show(flags.timeout)
            ));
        } else if was_stopped {
            error = error.context("interrupted");
        }
        return Err(with_cordon_note(error, session.cordoned()));
    }
    if flags.output == Format::Json {
        return Ok(());
    }
    output::print(|out| {
        for node in &drain.nodes {
            writeln!(out, "node/{} drained", inert(node))?;
        }
        Ok(())
    })
}

fn with_cordon_note(error: anyhow::Error, cordoned: &[String]) -> anyhow::Error {
    if cordoned.is_empty() {
        return error;
    }
    anyhow!(
        "{error:#}. The cordon stays: drain again to go on, or lift it with `kubectl uncordon {}`",
        cordoned.join(" ")
    )
}

/// Prints the plan, and fails if it has blockers.
fn show(plan: &DrainPlan, format: Format) -> Result<()> {
    output::print(|out| match format {
        Format::Table => Ok(table::write(out, plan)?),
        Format::Json => output::json(out, plan),
    })?;
    let mut blocked: Vec<_> = plan
        .blockers
        .iter()
        .map(|blocker| blocker.pod.name())
        .collect();
    blocked.dedup();
    ensure!(
        blocked.is_empty(),
        "the drain cannot start, because {} cannot go: {}",
        count(blocked.len(), "pod"),
        first_few(&blocked)
    );
    Ok(())
}
