//! From the bytes of the API server or of a file to the compact model.
//!
//! One set of structs derives both protobuf and serde, so every encoding shares one conversion.

mod convert;
mod convert_devices;
mod convert_karpenter;
mod convert_limits;
mod convert_objects;
mod convert_pod;
mod convert_rules;
mod convert_traffic;
mod demand;
mod dump;
pub(crate) mod file;
pub(crate) mod frames;
pub(crate) mod json;
pub(crate) mod metrics;
mod objects;
mod piece;
mod scalars;
mod trim;
pub(crate) mod types;
mod yaml;

pub(crate) use convert::{Converter, Encoding};
pub(crate) use convert_objects::minor_version;
#[cfg(test)]
mod tests;
