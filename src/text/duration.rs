//! Durations in Go's form: `90s`, `1h30m`.

use std::{fmt, time::Duration};

fn parse_signed(text: &str) -> Result<kube::core::Duration, String> {
    match text.parse() {
        Ok(duration) if !text.is_empty() => Ok(duration),
        _ => Err(format!(
            "{text:?} is not a duration such as 90s or 1h30m (the units are h, m, s, ms, us and ns)"
        )),
    }
}

/// Refuses a negative duration.
pub(crate) fn parse(text: &str) -> Result<Duration, String> {
    let signed = parse_signed(text)?;
    let length = Duration::from(signed);
    if signed.is_negative() && !length.is_zero() {
        return Err(format!("{text:?} is negative"));
    }
    Ok(length)
}

/// Like [`parse`], and it also takes whole days, as in `7d`.
pub(crate) fn parse_with_days(text: &str) -> Result<Duration, String> {
    match text
        .strip_suffix('d')
        .and_then(|days| days.parse::<u16>().ok())
    {
        Some(days) => Ok(Duration::from_secs(u64::from(days) * 24 * 3600)),
        None => parse(text).map_err(|error| format!("{error}; or give whole days, such as 7d")),
    }
}

/// Reads a negative duration as zero, for settings where upstream accepts one.
pub(crate) fn parse_or_zero(text: &str) -> Result<Duration, String> {
    let signed = parse_signed(text)?;
    if signed.is_negative() {
        Ok(Duration::ZERO)
    } else {
        Ok(signed.into())
    }
}

/// To the millisecond, in a form that [`parse`] reads.
pub(crate) fn show(duration: Duration) -> impl fmt::Display {
    let seconds = duration.as_secs();
    let parts = [
        (seconds / 3600, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
        (duration.subsec_millis().into(), "ms"),
    ];
    units(parts, 4)
}

/// The two largest units, as kubectl shows an age.
pub(crate) fn rough(duration: Duration) -> impl fmt::Display {
    let seconds = duration.as_secs();
    units(
        [
            (seconds / 86_400, "d"),
            (seconds / 3600 % 24, "h"),
            (seconds / 60 % 60, "m"),
            (seconds % 60, "s"),
        ],
        2,
    )
}

/// Shows `most` units, from the largest that is not zero, and leaves out the zeros among them.
fn units(parts: [(u64, &'static str); 4], most: usize) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let Some(largest) = parts.iter().position(|(amount, _)| *amount > 0) else {
            return f.write_str("0s");
        };
        for (amount, unit) in parts[largest..].iter().take(most) {
            if *amount > 0 {
                write!(f, "{amount}{unit}")?;
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_what_go_reads() {
        for (text, millis) in [
            ("0", 0),
            ("1h30m", 5_400_000),
            ("1.5s", 1500),
            ("+250ms", 250),
            ("2m0s", 120_000),
            ("0.3s", 300),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "1d", "-1s", "1 h", "s"] {
            assert!(parse(text).is_err(), "{text}");
        }
        assert_eq!(rough(Duration::from_secs(90_061)).to_string(), "1d1h");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn what_is_shown_reads_back(millis in 0_u64..1 << 40) {
            let duration = Duration::from_millis(millis);
            prop_assert_eq!(parse(&show(duration).to_string()), Ok(duration));
        }

        #[test]
        fn any_text_is_refused_or_within_gos_range(text in "[-+]?([0-9.]{0,25}(h|m|s|ms|µs|\\PC)){0,3}") {
            prop_assert!(parse(&text).ok().is_none_or(|length| length.as_nanos() <= i64::MAX as u128));
        }
    }
}
