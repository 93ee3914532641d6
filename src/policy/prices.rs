//! Reads the file of `--prices`.

use serde_json::Value;

use super::diagnostic::{self, Diagnostic};
use crate::{
    cluster::{Cost, Prices, Selector},
    strategy::{Findings, Severity},
    text::{
        did_you_mean,
        yaml::{Error, Node, Position, Reader},
    },
};

const KEYS: [&str; 2] = ["selector", "hourly"];
const EXPECTED: &str = "expected a list with entries such as {selector: pool=spot, hourly: 0.06}";
/// A sum over any cluster stays far from overflowing.
const HIGHEST_PRICE: f64 = 1e8;

/// The prices, unless there is an error among the diagnostics.
pub(crate) fn read(text: &str) -> (Option<Prices>, Vec<Diagnostic>) {
    let document = match only_document(text) {
        Ok(document) => document,
        Err(error) => return (None, vec![error.into()]),
    };
    let mut findings = Findings::default();
    let prices = entries(&document.value, &mut findings);
    let placed = findings
        .all
        .into_iter()
        .map(|finding| Diagnostic::place(finding, &document.spots));
    let diagnostics = Vec::from_iter(placed);
    let is_valid = diagnostic::count(&diagnostics, Severity::Error) == 0;
    (is_valid.then_some(prices), diagnostic::shown(diagnostics))
}

fn only_document(text: &str) -> Result<Node, Error> {
    let mut reader = Reader::detailed(text);
    let document = reader
        .document()?
        .ok_or(Error::new(Position::default(), EXPECTED))?;
    if let Some((key, at)) = reader.repeated.first() {
        return Err(Error::new(
            *at,
            format_args!("{key} is given twice; each entry starts with `-`"),
        ));
    }
    if let Some(second) = reader.document()? {
        return Err(Error::new(
            second.spots.at,
            "a second document; put all prices in one list",
        ));
    }
    Ok(document)
}

fn entries(list: &Value, findings: &mut Findings) -> Prices {
    let mut prices = Prices::default();
    let Some(entries) = list.as_array().filter(|entries| !entries.is_empty()) else {
        findings.error(&[], EXPECTED);
        return prices;
    };
    for (index, entry) in entries.iter().enumerate() {
        let index = &*index.to_string();
        let Some(fields) = entry.as_object() else {
            findings.error(&[index], EXPECTED);
            continue;
        };
        if let Some(key) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
            let hint = did_you_mean(key, KEYS);
            findings.error(
                &[index, key],
                format_args!("unknown key{hint}; an entry has selector and hourly. Quote a selector that has a comma, and give a price a decimal point"),
            );
            continue;
        }
        match (selector(&entry["selector"]), hourly(&entry["hourly"])) {
            (Ok(selector), Ok(cost)) => {
                if prices
                    .0
                    .iter()
                    .any(|(earlier, _)| earlier.is_empty() || *earlier == selector)
                {
                    findings.warn(
                        &[index],
                        "this price is never used, since an earlier entry matches its nodes",
                    );
                }
                prices.0.push((selector, cost));
            }
            (Err(problem), _) => findings.error(&[index, "selector"], problem),
            (_, Err(problem)) => findings.error(&[index, "hourly"], problem),
        }
    }
    prices
}

fn selector(written: &Value) -> Result<Selector, String> {
    let text = written
        .as_str()
        .ok_or("expected a label selector as text, such as pool=spot, or \"\" for every node")?;
    text.parse()
}

/// The clouds' price lists give numbers as text.
fn hourly(written: &Value) -> Result<Cost, String> {
    let number = written
        .as_f64()
        .or_else(|| written.as_str()?.trim().parse().ok());
    match number {
        Some(price) if (0.0..=HIGHEST_PRICE).contains(&price) => Ok(price.into()),
        _ => Err(format!(
            "expected a number from 0 to {HIGHEST_PRICE}, with a decimal point and no currency, found {written}"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(text: &str) -> String {
        let (_, diagnostics) = read(text);
        diagnostics.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn reads_yaml_and_json_alike() {
        for text in [
            "- selector: pool in (a,b)\r\n  hourly: '0.0960000000'\r\n- {selector: '', hourly: 2}\r\n",
            r#"[{"selector": "pool in (a,b)", "hourly": 9.6e-2}, {"hourly": 2.0, "selector": ""}]"#,
        ] {
            let costs: Vec<_> = read(text)
                .0
                .unwrap()
                .0
                .into_iter()
                .map(|(_, cost)| cost)
                .collect();
            assert_eq!(costs, [Cost(96_000), Cost(2_000_000)]);
        }
    }

    #[test]
    fn names_the_place_and_the_cause_of_a_mistake() {
        for (text, expected) in [
            ("", "expected a list"),
            ("[]", "expected a list"),
            ("pool=a: 0.1", "expected a list"),
            (
                "- {selector: a=b, hourley: 1}",
                "[0].hourley: unknown key; did you mean",
            ),
            ("- {selector: a=b}", "[0].hourly: expected a number"),
            ("- {selector: a=b, hourly: $1}", "no currency"),
            ("- {selector: a=b, hourly: -1}", "from 0"),
            ("- {selector: a=b, hourly: NaN}", "from 0"),
            ("- selector: a=b\n  hourly: 0,06", "2:3: error: [0].hourly"),
            (
                "- {selector: {a: b}, hourly: 1}",
                "[0].selector: expected a label selector as text",
            ),
            (
                "- selector: a=b\n  hourly: 1\n  selector: a=c",
                "selector is given twice",
            ),
            (
                "- {selector: a=b, hourly: 1}\n---\n- {selector: a=c, hourly: 1}",
                "a second document",
            ),
        ] {
            assert!(read(text).0.is_none(), "{text}");
            assert!(
                problems(text).contains(expected),
                "{text}: {}",
                problems(text)
            );
        }
        let shadowed = "[{selector: '', hourly: 1}, {selector: a=b, hourly: 2}]";
        assert!(problems(shadowed).contains("warning: [1]: this price is never used"));
    }
}
