//! What nearly every strategy's file imports.

pub(crate) use schemars::JsonSchema;
pub(crate) use serde::Deserialize;

pub(crate) use super::{
    args::Selection,
    findings::Findings,
    plugin::{ExtensionPoint, Plugin},
};
pub(crate) use crate::{
    cluster::{NodeRef, Pod, PodRef},
    cycle::{Cycle, Goal, Judge, KeepReason, Mover, Place, Reads, Strategy, StrategyError},
};
