//! Kubernetes quantities: `100m`, `1.5Gi`, `12e3`.

/// Amounts are capped here (64 PiB), so that a percentage of one cannot overflow.
pub(crate) const LARGEST: i64 = 1 << 56;

/// The amount of a resource as the scheduler counts it: millicores for `cpu`, else whole units,
/// rounded up. `None` if the text is no quantity, or a negative one.
pub(crate) fn amount(resource: &str, text: &str) -> Option<i64> {
    parse(text, if resource == "cpu" { 3 } else { 0 })
}

fn parse(text: &str, scale: i32) -> Option<i64> {
    let text = text.trim();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return None;
    }
    let (twos, tens) = multiplier(suffix)?;

    // Eighteen digits times 2^60 fit in 128 bits. Further digits can only round up.
    let mut digits = 0_u128;
    let mut dropped = 0_i64;
    let mut inexact = false;
    for digit in whole.bytes().chain(fraction.bytes()) {
        if digits < 10_u128.pow(18) {
            digits = digits * 10 + u128::from(digit - b'0');
        } else {
            dropped += 1;
            inexact |= digit != b'0';
        }
    }
    if digits == 0 {
        return Some(0);
    }
    if text.starts_with('-') {
        return None;
    }
    let value = (digits + u128::from(inexact)) << twos;
    let exponent = i64::from(tens) + i64::from(scale) + dropped - fraction.len() as i64;
    let power = 10_u128.saturating_pow(exponent.unsigned_abs().min(40) as u32);
    let value = if exponent < 0 {
        value.div_ceil(power)
    } else {
        value.saturating_mul(power)
    };
    Some(value.min(LARGEST as u128) as i64)
}

/// Powers of two and of ten.
fn multiplier(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(step) = BINARY.iter().position(|known| *known == suffix) {
        return Some((10 * step as u32, 0));
    }
    if let Some(step) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((0, 3 * (step as i32 - 3)));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_every_notation() {
        let cpu = [
            ("100m", 100),
            ("1.5", 1500),
            (".5", 500),
            ("2.", 2000),
            ("1u", 1),
            ("+1", 1000),
            ("-0", 0),
        ];
        for (text, expected) in cpu {
            assert_eq!(amount("cpu", text), Some(expected), "{text}");
        }
        let memory = [
            ("1.5Gi", 3 << 29),
            ("12e3", 12_000),
            ("1E-1", 1),
            ("1k", 1000),
            ("1500m", 2),
            ("9Ei", LARGEST),
        ];
        for (text, expected) in memory {
            assert_eq!(amount("memory", text), Some(expected), "{text}");
        }
        for text in ["", "Gi", "1K", "1.2.3", "-1", "1e", "1 Gi", "."] {
            assert_eq!(amount("memory", text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn notations_agree(milli in 0_i64..1 << 40) {
            for text in [format!("{milli}m"), format!("{milli}e-3"), format!("{}.{:03}", milli / 1000, milli % 1000)] {
                prop_assert_eq!(amount("cpu", &text), Some(milli));
            }
            prop_assert_eq!(amount("memory", &format!("{milli}Ki")), Some(milli * 1024));
        }

        #[test]
        fn any_text_is_refused_or_in_range(text in "[-+]?[0-9.]{0,45}([eE]-?[0-9]{1,11}|[KMGTPE]i?|\\PC{0,2})") {
            prop_assert!(amount("cpu", &text).is_none_or(|value| (0..=LARGEST).contains(&value)));
        }
    }
}
