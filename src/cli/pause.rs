//! `reseat pause` and `reseat resume`.

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{SubsecRound, Utc};
use clap::Args;

use super::{
    block_on,
    install::{Install, not_found},
    output,
};
use crate::{
    api::{Pause, write_pause},
    client::FieldOwner,
    text::{clip, duration},
};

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
    ensure!(
        flags.length != Some(Duration::ZERO),
        "--for must be longer than zero"
    );
    let now = Utc::now().trunc_subsecs(3);
    let pause = Pause {
        since: Some(now),
        until: flags.length.map(|length| now + length),
        reason: clip(flags.reason.as_deref().unwrap_or_default()),
    };
    write(&flags.install, Some(&pause))?;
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
    write(&flags.install, None)?;
    output::print(|out| Ok(writeln!(out, "Resumed. The next cycle may evict.")?))
}

fn write(install: &Install, pause: Option<&Pause>) -> Result<()> {
    block_on(async || {
        let client = install
            .connection
            .connect()
            .await?
            .with_field_owner(FieldOwner::new("reseat-pause")?);
        let exists = write_pause(&client, &install.state_configmap, pause).await?;
        ensure!(exists, not_found(&install.state_configmap));
        Ok(())
    })
}
