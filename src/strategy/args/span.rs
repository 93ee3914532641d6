//! An argument that is a length of time.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::text::duration;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Span(pub Duration);

impl Span {
    pub const fn minutes(minutes: u64) -> Self {
        Self(Duration::from_mins(minutes))
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        duration::parse(&text).map(Self)
    }
}
