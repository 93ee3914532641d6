//! `reseat cleanup`: undoes the marks of unfinished moves, now.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use clap::{Args, builder::NonEmptyStringValueParser};

use super::{
    flags::Connection,
    output,
    progress::while_listing,
    runtime::{block_on, cancel_after, stop_on_signal},
};
use crate::{
    analysis::{FoundMark, find_marks},
    api::{Cache, Gate, Guard},
    client::{FieldOwner, Throttle},
    cluster::Kind,
    cycle::Needs,
    moves::{Claim, Docket, Driver, Event, Host, Progress, SharedQueue, Until},
    text::{count, duration, inert},
};

const MANAGER: &str = "reseat-cleanup";

/// Undo every unfinished move: give released pods back, and remove reseat's taints
#[derive(Args)]
#[command(
    after_help = "Examples:\n  reseat cleanup --dry-run\n  reseat cleanup --only-manager reseat-drain"
)]
pub(super) struct Flags {
    /// List the marks, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Undo only the marks of the run with this --field-manager
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    only_manager: Option<String>,
    /// Give up after this long; 0 means never
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration::parse)]
    timeout: Duration,
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn run(flags: &Flags) -> Result<()> {
    block_on(async || {
        let client = flags.connection.connect().await?;
        let client = client
            .with_throttle(Throttle::new(50.0, 100))
            .with_field_owner(FieldOwner::new(MANAGER)?);
        let needs = Needs {
            required: [Kind::Node, Kind::Pod].into(),
            ..Needs::default()
        };
        let cache = Arc::new(Cache::start(&client, needs, !flags.dry_run, drop));
        let before = current_marks(&cache, flags).await?;
        if before.is_empty() {
            return output::print(|out| Ok(writeln!(out, "No marks to undo.")?));
        }
        if flags.dry_run {
            let (readable, left): (Vec<_>, Vec<_>) =
                before.into_iter().partition(|mark| mark.is_readable);
            return report("Would undo", &readable, &left, &HashMap::new());
        }

        let stop = stop_on_signal()?;
        cancel_after(&stop, flags.timeout);
        let claim = match flags.only_manager.as_deref() {
            Some(manager) => Claim::EverythingOf(manager.into()),
            None => Claim::Everything(MANAGER.into()),
        };
        let mut driver = Driver {
            host: CleanupHost {
                cache: Arc::clone(&cache),
                refusals: HashMap::new(),
            },
            queue: SharedQueue::new(claim),
            gate: Some(Gate::new(client, None)),
            guard: Guard {
                stop,
                deadline: None,
                lease_deadline: None,
            },
        };
        driver.run(Until::Idle).await?;

        let left = current_marks(&cache, flags).await?;
        let mut undone = before;
        undone.retain(|mark| left.iter().all(|other| other.object != mark.object));
        report("Undid", &undone, &left, &driver.host.refusals)
    })
}

async fn current_marks(cache: &Cache, flags: &Flags) -> Result<Vec<FoundMark>> {
    while_listing(cache.synced(false)).await?;
    // A table is empty while it is listed anew, so the check is made under the store's lock.
    let store = cache.store();
    cache.check()?;
    Ok(find_marks(&store, flags.only_manager.as_deref()))
}

/// Fails if any mark is left.
fn report(
    verb: &str,
    undone: &[FoundMark],
    left: &[FoundMark],
    refusals: &HashMap<String, String>,
) -> Result<()> {
    output::print(|out| {
        writeln!(out, "{verb} {}.", count(undone.len(), "mark"))?;
        for mark in undone {
            let mut line = format!("{}: {}", mark.object, mark.meaning);
            if let Some(manager) = &mark.manager {
                line += &format!(" (by {manager})");
            }
            writeln!(out, "  {}", inert(line))?;
        }
        Ok(())
    })?;
    for mark in left {
        let why = match refusals.get(&mark.object) {
            Some(refusal) => refusal.as_str(),
            None if mark.is_readable => "it was written meanwhile, so stop reseat first",
            None => mark.meaning.as_str(),
        };
        let object = &mark.object;
        output::complain("error", format_args!("the mark on {object} stays: {why}"));
    }
    if !left.is_empty() {
        bail!("{} cannot be undone", count(left.len(), "mark"));
    }
    Ok(())
}

struct CleanupHost {
    cache: Arc<Cache>,
    /// Why a mark had to be left, by its object.
    refusals: HashMap<String, String>,
}

impl Host for CleanupHost {
    fn cache(&self) -> Arc<Cache> {
        Arc::clone(&self.cache)
    }

    async fn judge(&mut self, _: Docket) -> Result<Option<Docket>> {
        bail!("a cleanup starts no move")
    }

    async fn report(&mut self, events: Vec<Event>, _: Progress) {
        for event in events {
            if let Event::MarkLeft { object, why } = event {
                self.refusals.insert(object, why);
            }
        }
    }
}
