//! Text as people write it and read it.

pub(crate) mod duration;
mod encoding;
mod messages;
pub(crate) mod yaml;
mod yaml_scalar;

pub(crate) use self::{
    encoding::decoded,
    messages::{causes, clip, count, did_you_mean, first_few, inert},
};
