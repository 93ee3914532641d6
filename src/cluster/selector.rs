//! Label selectors, in their structured and their string form.

use std::{fmt, str::FromStr};

use super::{Labels, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

impl FromStr for Operator {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Ok(match name {
            "In" => Self::In,
            "NotIn" => Self::NotIn,
            "Exists" => Self::Exists,
            "DoesNotExist" => Self::DoesNotExist,
            "Gt" => Self::Gt,
            "Lt" => Self::Lt,
            _ => return Err(format!("unknown operator {name:?}")),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Requirement {
    pub key: Text,
    pub operator: Operator,
    pub values: Box<[Text]>,
}

impl Requirement {
    pub fn equal(key: Text, value: Text) -> Self {
        Self {
            key,
            operator: Operator::In,
            values: [value].into(),
        }
    }

    /// Checks a requirement that a person wrote by the API server's rules.
    pub fn checked(key: &str, operator: Operator, values: &[&str]) -> Result<Self, String> {
        if !is_key(key) {
            return Err(format!("{key:?} is not a valid label key"));
        }
        if let Some(value) = values
            .iter()
            .find(|value| !value.is_empty() && !is_name(value))
        {
            return Err(format!("{value:?} is not a valid label value"));
        }
        let (holds, needs) = match operator {
            Operator::In | Operator::NotIn => (!values.is_empty(), "at least one value"),
            Operator::Exists | Operator::DoesNotExist => (values.is_empty(), "no values"),
            Operator::Gt | Operator::Lt => (
                matches!(values, [one] if one.parse::<i64>().is_ok()),
                "one whole number",
            ),
        };
        if !holds {
            return Err(format!("{operator:?} on {key:?} takes {needs}"));
        }
        Ok(Self {
            key: key.into(),
            operator,
            values: values.iter().map(|&value| value.into()).collect(),
        })
    }

    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed =
            || value.is_some_and(|value| self.values.iter().any(|known| **known == *value));
        let order = || {
            let number: i64 = value?.parse().ok()?;
            let bound: i64 = self.values.first()?.parse().ok()?;
            Some(number.cmp(&bound))
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
        }
    }
}

fn is_name(name: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    name.len() <= 63
        && name.starts_with(alphanumeric)
        && name.ends_with(alphanumeric)
        && name.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

fn is_key(key: &str) -> bool {
    let Some((prefix, name)) = key.split_once('/') else {
        return is_name(key);
    };
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_part = |part: &str| {
        part.starts_with(plain)
            && part.ends_with(plain)
            && part.chars().all(|c| plain(c) || c == '-')
    };
    prefix.len() <= 253 && prefix.split('.').all(is_part) && is_name(name)
}

/// Requirements that must all hold. With none, it matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Selector(pub Vec<Requirement>);

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0
            .iter()
            .all(|requirement| requirement.admits(labels.get(&requirement.key)))
    }

    /// Whether it would match if the label `key` were removed.
    pub fn matches_without(&self, labels: &Labels, key: &str) -> bool {
        self.0.iter().all(|requirement| {
            let value = labels
                .get(&requirement.key)
                .filter(|_| *requirement.key != *key);
            requirement.admits(value)
        })
    }

    /// Whether some requirement is on this label.
    pub fn mentions(&self, key: &str) -> bool {
        self.0.iter().any(|requirement| *requirement.key == *key)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The requirements that name the values a label must have, which an index can look up.
    pub fn anchors(&self) -> impl Iterator<Item = &Requirement> {
        self.0
            .iter()
            .filter(|requirement| requirement.operator == Operator::In)
    }
}

/// Reads the form of `kubectl -l`: `a=b,c notin (d,e),!f`.
impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        // The comma in `a in (b,c)` does not end a clause.
        let mut in_parentheses = false;
        let clauses = text.split(|c| {
            match c {
                '(' => in_parentheses = true,
                ')' => in_parentheses = false,
                _ => {}
            }
            c == ',' && !in_parentheses
        });
        clauses
            .map(|clause| parse_clause(clause.trim()))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn parse_clause(clause: &str) -> Result<Requirement, String> {
    if let Some(key) = clause.strip_prefix('!') {
        return Requirement::checked(key.trim(), Operator::DoesNotExist, &[]);
    }
    let end = clause
        .find(|c: char| c.is_whitespace() || "=!<>(".contains(c))
        .unwrap_or(clause.len());
    let key = &clause[..end];
    let rest = clause[end..].trim();
    if rest.is_empty() {
        return Requirement::checked(key, Operator::Exists, &[]);
    }
    let single = [
        ("==", Operator::In),
        ("=", Operator::In),
        ("!=", Operator::NotIn),
        (">", Operator::Gt),
        ("<", Operator::Lt),
    ];
    for (sign, operator) in single {
        if let Some(value) = rest.strip_prefix(sign) {
            return Requirement::checked(key, operator, &[value.trim()]);
        }
    }
    for (word, operator) in [("in", Operator::In), ("notin", Operator::NotIn)] {
        if let Some(list) = rest
            .strip_prefix(word)
            .and_then(|list| list.trim().strip_prefix('(')?.strip_suffix(')'))
        {
            return Requirement::checked(
                key,
                operator,
                &list.split(',').map(str::trim).collect::<Vec<_>>(),
            );
        }
    }
    Err(format!(
        "expected =, !=, in (...), notin (...), > or < after {key:?}, found {rest:?}"
    ))
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, requirement) in self.0.iter().enumerate() {
            let Requirement {
                key,
                operator,
                values,
            } = requirement;
            let comma = if index == 0 { "" } else { "," };
            let list = values.join(",");
            match operator {
                Operator::In if values.len() == 1 => write!(f, "{comma}{key}={list}"),
                Operator::In => write!(f, "{comma}{key} in ({list})"),
                Operator::NotIn => write!(f, "{comma}{key} notin ({list})"),
                Operator::Exists => write!(f, "{comma}{key}"),
                Operator::DoesNotExist => write!(f, "{comma}!{key}"),
                Operator::Gt => write!(f, "{comma}{key}>{list}"),
                Operator::Lt => write!(f, "{comma}{key}<{list}"),
            }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_string_form_matches_as_kubectl_does() {
        let labels = Labels::new(
            [("a", "1"), ("example.com/b", "x"), ("empty", "")].map(|(k, v)| (k.into(), v.into())),
        );
        let matches = |text: &str| {
            text.parse::<Selector>()
                .map(|selector| selector.matches(&labels))
        };
        for text in [
            "",
            "a",
            "a = 1",
            "a==1,!c",
            "c!=",
            "empty=",
            "example.com/b in (x, y),a notin(2)",
            "a>0,a<2",
        ] {
            assert_eq!(matches(text), Ok(true), "{text}");
        }
        for text in [
            "c",
            "!a",
            "a=2",
            "empty!=",
            "a in (2,3)",
            "a,c",
            "example.com/b>0",
        ] {
            assert_eq!(matches(text), Ok(false), "{text}");
        }
        for text in [
            "a,", "=1", "a=b=c", "a in 1", "a in (1", "a b", "a>x", "A.b/c", "!a=1", "a=ü",
        ] {
            assert!(matches(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn what_parses_prints_and_parses_again(text in "(!?[a-c/.]{1,3}( ?(=|!=|>)[a1]{0,2}| (not)?in ?\\([ab, ]{0,4}\\)|\\PC)?,?){0,3}") {
            if let Ok(selector) = text.parse::<Selector>() {
                prop_assert_eq!(selector.to_string().parse(), Ok(selector));
            }
        }
    }
}
