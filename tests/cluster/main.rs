//! Runs the binary against a real control plane, and judges it from outside.

#[path = "../lab/mod.rs"]
mod lab;

mod cadence;
mod client;
mod configuration;
mod confirmation;
mod differential;
mod drain;
mod election;
mod encodings;
mod evictions;
mod faults;
mod generator;
mod history;
mod moves;
mod packing;
mod preview;
mod scene;
mod second_thoughts;
mod ship;
mod sign_in;
mod simulate;
mod state;
mod telemetry;
mod traces;
mod usage;
