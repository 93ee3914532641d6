//! The policy's `moves`, and each profile's own.

use super::format::{self, DeschedulerPolicy};
use crate::{
    cycle::{MoveSettings, Profile, Surge},
    strategy::Findings,
    text::duration,
};

/// Gives each profile its settings. If any part of the policy has `moves`, every move goes through
/// the queue, so that none counts on room that a queued one has yet to free.
pub(super) fn apply(file: &DeschedulerPolicy, profiles: &mut [Profile], findings: &mut Findings) {
    if file.moves.is_none() && file.profiles.iter().all(|profile| profile.moves.is_none()) {
        return;
    }
    let top = overridden(MoveSettings::default(), file.moves.as_ref(), findings);
    for (index, (written, profile)) in file.profiles.iter().zip(profiles).enumerate() {
        findings.under(&["profiles", &index.to_string()], |findings| {
            profile.moves = Some(overridden(top, written.moves.as_ref(), findings));
        });
    }
}

fn overridden(
    mut settings: MoveSettings,
    written: Option<&format::Moves>,
    findings: &mut Findings,
) -> MoveSettings {
    let Some(written) = written else {
        return settings;
    };
    if let Some(surge) = &written.surge {
        settings.surge = match surge {
            format::Surge::Never => Surge::Never,
            format::Surge::Preferred => Surge::Preferred,
            format::Surge::Required => Surge::Required,
        };
    }
    if let Some(steer) = written.steer {
        settings.steer = steer;
    }
    if let Some(most) = written.max_in_flight {
        settings.max_in_flight = most as usize;
    }
    match written.handover.as_deref().map(duration::parse) {
        None => {}
        Some(Ok(handover)) => settings.handover = handover,
        Some(Err(problem)) => findings.error(&["moves", "handover"], problem),
    }
    match written.timeout.as_deref().map(duration::parse) {
        None => {}
        Some(Ok(timeout)) if timeout.is_zero() => {
            findings.error(&["moves", "timeout"], "must be longer than zero")
        }
        Some(Ok(timeout)) => settings.timeout = timeout,
        Some(Err(problem)) => findings.error(&["moves", "timeout"], problem),
    }
    settings
}
