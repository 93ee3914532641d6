//! `reseat pause`, as an annotation on the state ConfigMap.
//!
//! It is no key of the data, so that a daemon can look for it each second and read only metadata.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{permitted, state::configmap_path};
use crate::{
    client::{Client, Request},
    cluster::Millis,
    platform,
};

const ANNOTATION: &str = "reseat/pause";
const DEADLINE: Duration = Duration::from_secs(10);

/// Its fields are the stored keys, and those of `status -o json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pause {
    pub since: Option<DateTime<Utc>>,
    /// With `None`, it lasts until `reseat resume`.
    pub until: Option<DateTime<Utc>>,
    pub reason: String,
}

impl Pause {
    /// The one in force, if any. Any value pauses; one that was typed by hand is taken for the reason.
    pub(super) fn of(configmap: &Value) -> Option<Self> {
        let text = configmap["metadata"]["annotations"][ANNOTATION].as_str()?;
        let pause = serde_json::from_str(text).unwrap_or_else(|_| Self {
            reason: text.into(),
            ..Self::default()
        });
        Some(pause).filter(|pause| pause.holds(platform::now()))
    }

    pub fn holds(&self, now: Millis) -> bool {
        self.until
            .is_none_or(|until| now < until.timestamp_millis())
    }
}

pub(crate) async fn read_pause(
    client: &Client,
    configmap: &(String, String),
) -> Result<Option<Pause>> {
    let request = Request::get(&configmap_path(&configmap.0, &configmap.1))
        .accept_metadata()
        .deadline(DEADLINE);
    let reply = permitted(client.send(request).await?, "get", "configmaps")?;
    if reply.status == 404 {
        return Ok(None);
    }
    Ok(Pause::of(&reply.json()?))
}

/// `None` resumes.
pub(crate) async fn write_pause(
    client: &Client,
    configmap: &(String, String),
    pause: Option<&Pause>,
) -> Result<()> {
    let text = pause.map(serde_json::to_string).transpose()?;
    let patch = json!({"metadata": {"annotations": {ANNOTATION: text}}});
    let request =
        Request::merge_patch(&configmap_path(&configmap.0, &configmap.1), patch).deadline(DEADLINE);
    let reply = permitted(client.send(request).await?, "patch", "configmaps")?;

    reply.json::<Value>()?;
    Ok(())
}
