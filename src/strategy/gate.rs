//! `--strategies`: narrows what the policy enables.

use std::collections::BTreeMap;

use super::registry::Registry;
use crate::text::did_you_mean;

#[derive(Clone, Debug, Default)]
pub(crate) struct Gate {
    named: BTreeMap<&'static str, bool>,
    /// The strategies that are not named are off.
    closed: bool,
}

impl Gate {
    /// Reads a list of `*`, `Name`, `+Name` and `-Name`. A list of only `-Name` implies `*`.
    pub fn parse(list: &str, registry: &Registry) -> Result<Self, String> {
        let mut named = BTreeMap::new();
        let mut star = false;
        for entry in list.split(',').map(str::trim) {
            if entry == "*" {
                star = true;
                continue;
            }
            let name = entry.strip_prefix(['+', '-']).unwrap_or(entry);
            let on = !entry.starts_with('-');
            let known = registry.get(name).ok_or_else(|| {
                format!(
                    "unknown strategy {name:?}{}",
                    did_you_mean(name, registry.names())
                )
            })?;
            if named.insert(known.name, on) == Some(!on) {
                return Err(format!("{name} is both enabled and disabled"));
            }
        }
        Ok(Self {
            closed: !star && named.values().any(|on| *on),
            named,
        })
    }

    pub fn admits(&self, name: &str) -> bool {
        self.named.get(name).copied().unwrap_or(!self.closed)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn admitted(list: &str) -> Result<[bool; 2], String> {
        Gate::parse(list, &Registry::default())
            .map(|gate| ["PodLifeTime", "RemoveDuplicates"].map(|name| gate.admits(name)))
    }

    #[test]
    fn enables_and_disables_by_name() {
        assert_eq!(admitted("*"), Ok([true, true]));
        assert_eq!(admitted("PodLifeTime"), Ok([true, false]));
        assert_eq!(admitted("+PodLifeTime, *"), Ok([true, true]));
        assert_eq!(admitted("-PodLifeTime"), Ok([false, true]));
        assert_eq!(
            admitted("PodLifeTime,-PodLifeTime").unwrap_err(),
            "PodLifeTime is both enabled and disabled"
        );
        assert_eq!(
            admitted("-PodLifetime").unwrap_err(),
            r#"unknown strategy "PodLifetime"; did you mean PodLifeTime?"#
        );
        assert!(admitted("").is_err() && admitted("-*").is_err());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn order_does_not_matter(mut entries in prop::collection::vec("\\*|[-+]?(PodLifeTime|RemoveDuplicates|\\PC?)", 1..5)) {
            let forward = admitted(&entries.join(",")).ok();
            entries.reverse();
            prop_assert_eq!(forward, admitted(&entries.join(",")).ok());
            if let Some([lifetime, _]) = forward {
                prop_assert!(!(lifetime && entries.iter().any(|entry| entry == "-PodLifeTime")));
            }
        }
    }
}
