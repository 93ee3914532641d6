//! What lives only while this replica acts: from winning the lease to losing it, or for the whole
//! run if there is no election. A standby replica has no term, and so watches nothing.

use std::sync::{Arc, atomic::AtomicBool};

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{policy_file::PolicyFile, services::Services};
use crate::{
    analysis::placement_needs,
    api::{Cache, Guard, LeaseDeadline, check_move_permissions},
    cadence::Trigger,
    client::hostname,
    cycle::{Needs, UsageSource},
    moves::{Claim, SharedQueue},
    policy::Policy,
};

/// A policy, and the watches that read what it needs. The watches end with the last clone.
#[derive(Clone)]
pub(super) struct WatchedPolicy {
    pub policy: Arc<Policy>,
    pub cache: Arc<Cache>,
    /// The task that samples the metrics API between cycles.
    _sampler: Option<Arc<JoinSet<()>>>,
}

impl WatchedPolicy {
    /// Starts the watches, and does not wait for them.
    pub fn start(services: &Services, policy: Arc<Policy>) -> Self {
        let settings = &services.settings;
        let needs = needs(services, &policy);
        let samples =
            settings.is_daemon() && needs.usage_sources.contains(&UsageSource::MetricsApi);
        // A single dry run evicts nothing, so one list of each kind is enough.
        let follow = settings.is_daemon() || !settings.dry_run;
        let errors = services.metrics.watch_errors.clone();
        let cache = Cache::start(&services.clients.reads, needs, follow, move |kind| {
            errors.with_label_values(&[kind.resource()]).inc();
        });
        Self {
            policy,
            cache: Arc::new(cache),
            _sampler: samples.then(|| Arc::new(services.metrics_api.sample_in_background())),
        }
    }

    /// These watches with another policy, if that one reads exactly the same things.
    pub fn reuse_for(&self, services: &Services, policy: &Arc<Policy>) -> Option<Self> {
        if needs(services, policy) != self.cache.needs {
            return None;
        }
        Some(Self {
            policy: Arc::clone(policy),
            ..self.clone()
        })
    }

    /// The error is a [`Forbidden`](crate::api::Forbidden) if the policy's `moves` lack a permission.
    pub async fn check_permissions(&self, services: &Services) -> anyhow::Result<()> {
        // With prediction off, no move goes through the queue.
        if services.settings.dry_run || !services.settings.prediction {
            return Ok(());
        }
        let settings: Vec<_> = self.policy.compiled.move_settings().collect();
        check_move_permissions(&services.clients.reads, &settings).await
    }

    /// Checks what only the cluster can tell, such as that a named PriorityClass exists.
    pub fn check_against_cluster(&self) -> Result<(), String> {
        self.policy.compiled.check(&self.cache.store())
    }
}

fn needs(services: &Services, policy: &Policy) -> Needs {
    let settings = &services.settings;
    let mut needs = policy.compiled.needs(settings.prediction);
    if !settings.is_daemon() {
        needs.own_pod = Some(hostname());
    }
    if settings.check_metrics {
        needs.add(placement_needs());
    }
    needs
}

/// One term. Clones share it, so a task beside the cycles sees each reload of the policy.
#[derive(Clone)]
pub(super) struct Term {
    pub services: Arc<Services>,
    /// Cancelled by SIGTERM, a lost lease or a missing permission.
    pub stop: CancellationToken,
    /// The moves that its cycles have planned.
    pub queue: SharedQueue,
    /// Starts an extra cycle, if `--min-interval` allows that.
    pub trigger: Trigger,
    /// The last cycle left pods or nodes for a later one.
    pub has_work_left: Arc<AtomicBool>,
    /// A run of `--check-metrics` holds it.
    pub checking: Arc<tokio::sync::Mutex<()>>,
    lease_deadline: Option<LeaseDeadline>,
    current: Arc<Mutex<WatchedPolicy>>,
}

impl Term {
    pub fn start(
        services: Arc<Services>,
        policy: Arc<Policy>,
        stop: CancellationToken,
        lease_deadline: Option<LeaseDeadline>,
    ) -> Self {
        let current = WatchedPolicy::start(&services, policy);
        services.health.act_on(&current.cache);
        let manager = services.settings.field_manager.as_str().into();
        Self {
            queue: SharedQueue::new(Claim::Own(manager)),
            trigger: Trigger::default(),
            has_work_left: Arc::default(),
            checking: Arc::default(),
            services,
            stop,
            lease_deadline,
            current: Arc::new(Mutex::new(current)),
        }
    }

    /// The policy in force. Ask again for each piece of work: a copy that is held across a reload
    /// keeps the old watches, and their memory, alive.
    pub fn current(&self) -> WatchedPolicy {
        self.current.lock().clone()
    }

    /// Puts a policy in force whose watches have synced. If they lose a permission from now on,
    /// the term ends.
    pub fn adopt(&self, next: WatchedPolicy) {
        self.services.health.act_on(&next.cache);
        next.cache.cancel_when_forbidden(self.stop.clone());
        *self.current.lock() = next;
    }

    /// Tells whether the policy file or `reseat pause` says to pause now.
    pub fn pause_switch(&self, file: &PolicyFile) -> impl FnMut() -> bool + Send + use<> {
        let pause = Arc::clone(&self.services.pause);
        let mut file_is_paused = file.pause_switch();
        move || pause.is_on() || file_is_paused()
    }

    /// Stops work when the term ends. It has no deadline of its own.
    pub fn guard(&self) -> Guard {
        Guard {
            stop: self.stop.clone(),
            deadline: None,
            lease_deadline: self.lease_deadline.clone(),
        }
    }
}
