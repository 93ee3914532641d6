//! The times at which a profile may evict, or a team lets its pods go.

use std::time::Duration;

use chrono::DateTime;
use chrono_tz::{TZ_VARIANTS, Tz};
use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};

use crate::{
    cluster::{Millis, millis},
    text::{did_you_mean, duration},
};

/// Opens at each time of a schedule on the zone's clock, and stays open for a span of real time.
#[derive(Clone)]
pub(crate) struct Window {
    pub schedule: Cron,
    pub duration: Duration,
    pub zone: Tz,
}

impl Window {
    /// Reads a `reseat/window` annotation: `SCHEDULE for DURATION [ZONE]`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (schedule, length, zone) = match &words[..] {
            [schedule @ .., "for", length] => (schedule, length, "UTC"),
            [schedule @ .., "for", length, zone] => (schedule, length, *zone),
            _ => return Err("expected SCHEDULE for DURATION [ZONE], such as `0 22 * * 1-5 for 6h Europe/Berlin`".into()),
        };
        let duration = duration::parse(length)?;
        if duration.is_zero() {
            return Err("the duration must be longer than zero".into());
        }
        Ok(Self {
            schedule: parse_schedule(&schedule.join(" "))?,
            duration,
            zone: parse_zone(zone)?,
        })
    }

    /// When it closes, if it is open.
    pub fn closes(&self, now: Millis) -> Option<Millis> {
        let local = DateTime::from_timestamp(now.div_euclid(1000), 0)?.with_timezone(&self.zone);
        let opened = self.schedule.find_previous_occurrence(&local, true).ok()?;
        Some(
            opened
                .timestamp_millis()
                .saturating_add(millis(self.duration)),
        )
        .filter(|closes| now < *closes)
    }
}

pub(crate) fn parse_schedule(text: &str) -> Result<Cron, String> {
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .build();
    parser
        .parse(text)
        .map_err(|error| format!("{text:?} is not a cron schedule of five fields: {error}"))
}

pub(crate) fn parse_zone(name: &str) -> Result<Tz, String> {
    name.parse().map_err(|_| {
        let hint = did_you_mean(name, TZ_VARIANTS.iter().map(|zone| zone.name()));
        format!("unknown time zone {name:?}{hint}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_local_clock_across_daylight_saving_changes() {
        let cases = [
            ("winter", "0 9 * * *", "2026-03-28T08:00:00Z", true),
            ("a second early", "0 9 * * *", "2026-03-28T07:59:59Z", false),
            (
                "closed on the hour",
                "0 9 * * *",
                "2026-03-28T09:00:00Z",
                false,
            ),
            (
                "summer comes an hour sooner",
                "0 9 * * *",
                "2026-03-29T07:00:00Z",
                true,
            ),
            (
                "and ends an hour sooner",
                "0 9 * * *",
                "2026-03-29T08:00:00Z",
                false,
            ),
            (
                "a start that is skipped opens after the gap",
                "30 2 * * *",
                "2026-03-29T01:10:00Z",
                true,
            ),
            (
                "a start that comes twice opens the first time",
                "30 2 * * *",
                "2026-10-25T00:45:00Z",
                true,
            ),
            (
                "it stays open into the repeated hour",
                "30 2 * * *",
                "2026-10-25T01:15:00Z",
                true,
            ),
            (
                "but does not open again",
                "30 2 * * *",
                "2026-10-25T01:45:00Z",
                false,
            ),
            (
                "Saturday is day 6",
                "0 9 * * 6",
                "2026-03-28T08:30:00Z",
                true,
            ),
        ];
        for (name, schedule, now, open) in cases {
            let window = Window {
                schedule: schedule.parse().unwrap(),
                duration: Duration::from_secs(3600),
                zone: Tz::Europe__Berlin,
            };
            assert_eq!(
                window
                    .closes(
                        DateTime::parse_from_rfc3339(now)
                            .unwrap()
                            .timestamp_millis()
                    )
                    .is_some(),
                open,
                "{name}"
            );
        }
    }
}
