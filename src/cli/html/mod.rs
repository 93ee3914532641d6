//! What every HTML report shares: the frame, the style sheet, the drawing of nodes, and markup that
//! escapes its text.

mod document;
mod element;
mod nodes;
mod parts;

pub(super) use document::{Document, Figure, Tone};
pub(super) use element::{Element, element};
pub(super) use nodes::{NodeMap, RowsByPod};
pub(super) use parts::{MOST_ROWS, badge, cell, fold, note, table};
