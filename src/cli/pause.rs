//! `reseat pause` and `reseat resume`.

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{SubsecRound, Utc};
use clap::Args;

use super::{
    block_on,
    install::{self, Install},
    output,
};
use crate::{
    api::{Pause, write_pause},
    client::FieldOwner,
    text::{clip, duration},
};

const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// Stop all evictions, and undo the moves in flight, until `reseat resume`
#[derive(Args)]
#[command(after_help = "Examples:\n  reseat pause --reason 'incident 7'\n  reseat pause --for 2h")]
pub(super) struct PauseFlags {
    /// Why, for `reseat status` and the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Resume by itself after this long, such as 2h or 3d
    #[arg(long = "for", value_name = "DURATION", value_parser = duration::parse_with_days)]
    length: Option<Duration>,
    #[command(flatten)]
    install: Install,
}

/// End a `reseat pause`
#[derive(Args)]
pub(super) struct ResumeFlags {
    #[command(flatten)]
    install: Install,
}

pub(super) fn pause(flags: &PauseFlags) -> Result<()> {
    let is_sound = |length: Duration| !length.is_zero() && length <= LONGEST;
    ensure!(
        flags.length.is_none_or(is_sound),
        "--for must be longer than zero, and at most 365d"
    );
    let now = Utc::now().trunc_subsecs(3);
    let until = flags.length.map(|length| now + length);

    change(&flags.install, |earlier| {
        // Whoever set the earlier pause counts on it.
        let ends_sooner =
            |earlier: &Pause| until.is_some() && (earlier.until.is_none() || until < earlier.until);
        ensure!(
            !earlier.as_ref().is_some_and(ends_sooner),
            "it is paused for longer than that already; see `reseat status`, and run `reseat resume` first to shorten that"
        );
        let earlier = earlier.unwrap_or_default();
        let reason = flags.reason.as_deref().map_or(earlier.reason, clip);
        Ok(Some(Pause {
            since: earlier.since.or(Some(now)),
            until,
            reason,
        }))
    })?;
    output::print(|out| match flags.length {
        Some(length) => Ok(writeln!(
            out,
            "Paused for {}, or until `reseat resume`.",
            duration::show(length)
        )?),
        None => Ok(writeln!(out, "Paused until `reseat resume`.")?),
    })
}

pub(super) fn resume(flags: &ResumeFlags) -> Result<()> {
    let mut line = "No `reseat pause` was in force.";
    change(&flags.install, |earlier| {
        if earlier.is_some() {
            line = "Resumed.";
        }
        Ok(None)
    })?;
    output::print(|out| Ok(writeln!(out, "{line}")?))
}

/// `next` is given the pause that is in force, and returns the one to store.
fn change(
    install: &Install,
    next: impl FnOnce(Option<Pause>) -> Result<Option<Pause>>,
) -> Result<()> {
    block_on(async || {
        let client = install
            .connection
            .connect()
            .await?
            .with_field_owner(FieldOwner::new("reseat-pause")?);
        let (stored, state) = install::load(client.clone(), &install.state_configmap).await?;
        if state.last_cycle.is_none() {
            let name = stored.name();
            output::complain(
                "warning",
                format_args!(
                    "no cycle has written to {name}; check that reseat runs with this --state-configmap"
                ),
            );
        }
        let pause = next(stored.pause)?;
        write_pause(&client, &install.state_configmap, pause.as_ref()).await
    })
}
