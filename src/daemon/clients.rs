//! One API client for each kind of traffic, so that a flood of events cannot delay a lease renewal.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};

use super::{
    move_events::EVENT_CONTROLLER,
    settings::{Rate, Settings},
};
use crate::{
    client::{Client, EventQueue, FieldOwner, Throttle},
    telemetry::{Health, Metrics},
};

const EVENT_QUEUE: usize = 4096;
/// Upstream's default is a bucket for each API group, so its lists take few tokens from evictions.
const DEFAULT_READ_RATE: Rate = Rate {
    qps: 5.0,
    burst: 20,
};
const LEASE_RATE: Rate = Rate {
    qps: 10.0,
    burst: 10,
};
/// A wait for a token that is longer than this extends the liveness deadline.
const LONG_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Clients {
    pub reads: Client,
    pub evictions: Client,
    pub state: Client,
    pub lease: Client,
    pub pause: Client,
    pub events: Arc<EventQueue>,
}

impl Clients {
    pub fn new(
        base: &Client,
        settings: &Settings,
        metrics: &Metrics,
        health: &Arc<Health>,
    ) -> Result<Self> {
        let owner = FieldOwner::new(&settings.field_manager).context("--field-manager")?;
        let throttle = |name: &'static str, rate: Rate| {
            let waits = metrics.limiter_wait.with_label_values(&[name]);
            let health = Arc::clone(health);
            Throttle::new(rate.qps, rate.burst).observed(move |wait| {
                waits.observe(wait.as_secs_f64());
                if name == "general" && wait > LONG_WAIT {
                    health.allow(wait);
                }
            })
        };
        let evictions = throttle("general", settings.general_rate.unwrap_or(Rate::UPSTREAM));
        let reads = if settings.general_rate.is_some() {
            evictions.clone()
        } else {
            throttle("general", DEFAULT_READ_RATE)
        };

        let client = |component: &str, throttle: Throttle| {
            let owner = owner.component(component).context("--field-manager")?;
            anyhow::Ok(base.with_throttle(throttle).with_field_owner(owner))
        };
        let dropped = metrics.events_dropped.clone();
        let events = EventQueue::start(
            client("events", throttle("events", settings.event_rate))?,
            EVENT_CONTROLLER,
            EVENT_QUEUE,
            move || dropped.inc(),
        );
        Ok(Self {
            evictions: client("evictor", evictions)?,
            state: client("state", reads.clone())?,
            lease: client("lease", throttle("lease", LEASE_RATE))?,
            pause: base.with_throttle(Throttle::new(LEASE_RATE.qps, LEASE_RATE.burst)),
            reads: base.with_throttle(reads).with_field_owner(owner),
            events: Arc::new(events),
        })
    }
}
