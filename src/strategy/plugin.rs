//! What a strategy needs for a policy to name it.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::findings::Findings;
use crate::cycle::Strategy;

/// A strategy that a policy can name. The type is its `args`: their schema and doc comments give
/// `reseat validate` and `reseat schema` all that they need.
pub trait Plugin: Strategy + DeserializeOwned + JsonSchema + 'static {
    /// Its name in a policy, in `--strategies`, in logs and in metrics.
    const NAME: &'static str;

    /// The key under `plugins` that enables it.
    const POINT: ExtensionPoint;

    /// Reports what is wrong with the arguments beyond their types.
    fn check(&self, findings: &mut Findings) {
        let _ = findings;
    }
}

/// When a strategy runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ExtensionPoint {
    /// First, in every profile: strategies that judge one pod at a time.
    Deschedule,
    /// After those: strategies that compare nodes or pods.
    Balance,
}

impl ExtensionPoint {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Deschedule => "deschedule",
            Self::Balance => "balance",
        }
    }
}
