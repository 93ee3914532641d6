//! Runs Helm apart from the settings of whoever runs the tests.

use std::{env, ffi::OsStr, process::Command};

use super::process::{Scratch, isolated, tool};

/// The chart in this checkout.
pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/reseat");

/// Helm, with its home in `files`.
pub fn command(files: &Scratch) -> Command {
    with_own_home(tool("helm"), files)
}

/// The same for a program that runs Helm.
pub fn with_own_home(program: impl AsRef<OsStr>, files: &Scratch) -> Command {
    let mut helm = isolated(program);
    // HELM_KUBEAPISERVER, for one, would lead to another cluster.
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("HELM_") {
            helm.env_remove(name);
        }
    }
    for name in ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
        helm.env(name, files.path("."));
    }
    helm
}
