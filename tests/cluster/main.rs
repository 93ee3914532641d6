//! Runs the binary against a real control plane, and judges it from outside.

#[path = "../lab/mod.rs"]
mod lab;

mod cadence;
mod differential;
mod election;
mod evictions;
mod faults;
mod generator;
mod scene;
mod state;
