//! What every part of the daemon shares, for as long as the process lives.

use std::sync::Arc;

use super::{clients::Clients, gateway::Gateway, pause::PauseSwitch, settings::Settings};
use crate::{
    api::MetricsApi,
    telemetry::{Health, Metrics},
};

pub(super) struct Services {
    pub settings: Settings,
    pub clients: Clients,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    pub metrics_api: MetricsApi,
    pub gateway: Option<Gateway>,
    pub pause: Arc<PauseSwitch>,
}
