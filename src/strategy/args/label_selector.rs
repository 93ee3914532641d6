//! A label selector in a policy. A bad one is still read, so that `validate` can report it beside
//! the policy's other mistakes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    cluster::{Labels, Operator, Requirement, Selector},
    strategy::Findings,
};

/// A Kubernetes label selector.
#[derive(Deserialize, JsonSchema)]
#[serde(from = "Written")]
#[schemars(with = "Written")]
pub(crate) struct LabelSelector(Result<Selector, String>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    /// Labels that must have these values.
    match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    match_expressions: Vec<Expression>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Expression {
    key: String,
    /// In, NotIn, Exists or DoesNotExist.
    operator: String,
    values: Vec<String>,
}

impl Written {
    fn compile(&self) -> Result<Selector, String> {
        let equalities = self
            .match_labels
            .iter()
            .map(|(key, value)| Requirement::checked(key, Operator::In, &[value]));
        let expressions = self.match_expressions.iter().map(Expression::compile);
        let requirements = equalities.chain(expressions).collect::<Result<_, _>>()?;
        Ok(Selector(requirements))
    }
}

impl Expression {
    fn compile(&self) -> Result<Requirement, String> {
        match self.operator.parse() {
            // Only node selectors have Gt and Lt.
            Ok(Operator::Gt | Operator::Lt) | Err(_) => Err(format!(
                "unknown operator {:?}; expected In, NotIn, Exists or DoesNotExist",
                self.operator
            )),
            Ok(operator) => {
                let values: Vec<_> = self.values.iter().map(String::as_str).collect();
                Requirement::checked(&self.key, operator, &values)
            }
        }
    }
}

impl From<Written> for LabelSelector {
    fn from(written: Written) -> Self {
        Self(written.compile())
    }
}

impl Default for LabelSelector {
    fn default() -> Self {
        Self(Ok(Selector::default()))
    }
}

impl LabelSelector {
    pub(super) fn matches(&self, labels: &Labels) -> bool {
        self.0
            .as_ref()
            .is_ok_and(|selector| selector.matches(labels))
    }

    /// Reports a bad selector, which refuses the policy.
    pub fn checked(&self, field: &str, findings: &mut Findings) -> Selector {
        match &self.0 {
            Ok(selector) => {
                if let Some(key) = selector.contradicted_key() {
                    let message = format_args!(
                        "nothing could match, since its terms on {key} exclude each other"
                    );
                    findings.warn(&[field], message);
                }
                selector.clone()
            }
            Err(problem) => {
                findings.error(&[field], problem);
                Selector::default()
            }
        }
    }
}
