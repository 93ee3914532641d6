//! Runs the binary as it ships: under the chart's roles, in the image's root, and scraped by Prometheus.

mod chart;
mod guides;
mod image;
mod monitoring;
mod moves;
mod release;
mod shop;

use std::{
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
};

/// A path in the checkout.
fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A port of loopback that is free now.
fn free_port() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("bind a port");
    listener.local_addr().expect("its address").port()
}
