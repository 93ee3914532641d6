//! Would the move help? Weighs the odds of each destination against the strategies' goals.

mod goal;
mod goals;
mod predict;
mod rater;
mod scales;
mod second_move;
mod simulation;
mod steering;
mod weigh;

pub use goal::{Goal, Judge, Mover, Place};
pub(super) use goals::Goals;
pub(super) use predict::{predict_move, predict_restart};
pub(super) use scales::{MoveRequest, Scales};
pub(super) use simulation::{Forecast, Simulation, SimulationCheckpoint};
pub(crate) use steering::MOST_STEERING_TAINTS;
