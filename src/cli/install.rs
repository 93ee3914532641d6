//! How `history`, `status`, `pause` and `resume` find an install: by its state ConfigMap.

use anyhow::{Context, Result};
use clap::Args;

use super::flags::{Connection, qualified_name};
use crate::{
    api::{State, StateStore},
    client::Client,
};

/// That of the chart, with the manual's release name and namespace.
pub(super) const DEFAULT_STATE: &str = "kube-system/reseat-state";

#[derive(Args)]
pub(super) struct Install {
    /// The one that reseat runs with
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = qualified_name, default_value = DEFAULT_STATE)]
    pub state_configmap: (String, String),
    #[command(flatten)]
    pub connection: Connection,
}

pub(super) async fn load(
    client: Client,
    configmap: &(String, String),
) -> Result<(StateStore, State)> {
    let mut store = StateStore::new(client, configmap.clone());
    let mut state = State::default();
    let loaded = store.load(&mut state).await;
    let version = loaded.with_context(|| format!("reading the ConfigMap {}", store.name()))?;
    version.with_context(|| not_found(configmap))?;
    Ok((store, state))
}

fn not_found((namespace, name): &(String, String)) -> String {
    format!(
        "there is no ConfigMap {namespace}/{name}; give the --state-configmap that reseat runs with"
    )
}
