//! The `nodeSelector` of a policy, of a profile and of DefaultEvictor.

use crate::{cluster::Selector, cycle::Profile, strategy::Findings};

const FIELD: &str = "nodeSelector";

/// A selector that does not parse is reported, which refuses the policy.
pub(super) fn parse(text: &str, findings: &mut Findings) -> Selector {
    match text.parse() {
        Ok(selector) => {
            check_satisfiable(&selector, findings);
            selector
        }
        Err(problem) => {
            findings.error(&[FIELD], problem);
            Selector::default()
        }
    }
}

/// People write `pool=a,pool=b` for "either pool".
pub(super) fn check_satisfiable(selector: &Selector, findings: &mut Findings) {
    if let Some(key) = selector.contradicted_key() {
        findings.warn(
            &[FIELD],
            format_args!(
                "no node could match, since its terms on {key} exclude each other; a comma means \"and\", and `{key} in (a,b)` means \"or\""
            ),
        );
    }
}

/// A profile's selector narrows the policy's, so `pool=b` under `pool=a` leaves no node.
pub(super) fn check_overlap(policy: &Selector, profiles: &[Profile], findings: &mut Findings) {
    if policy.contradicted_key().is_some() {
        return;
    }
    for (index, profile) in profiles.iter().enumerate() {
        let own = &profile.node_selector;
        if own.is_empty() || own.contradicted_key().is_some() {
            continue;
        }
        let both = Selector(policy.0.iter().chain(&own.0).cloned().collect());
        if let Some(key) = both.contradicted_key() {
            findings.warn(
                &["profiles", &index.to_string(), FIELD],
                format_args!(
                    "no node could match both this and the policy's nodeSelector, which disagree on {key}"
                ),
            );
        }
    }
}
