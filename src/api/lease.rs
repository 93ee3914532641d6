//! Leader election on a Lease, by the rules of client-go, so that upstream and reseat exclude
//! each other.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};

use super::forbidden::{Denials, Forbidden, permitted};
use crate::{
    client::{Client, Request, escape, hostname},
    platform,
};

#[derive(Clone, Debug)]
pub(crate) struct Election {
    pub namespace: String,
    pub name: String,
    pub duration: Duration,
    pub renew_deadline: Duration,
    pub retry: Duration,
}

/// Until when we may act. It is read before each eviction, so a process that was frozen sees that
/// its time is up before any timer has fired.
#[derive(Clone)]
pub(crate) struct LeaseDeadline(Arc<Mutex<Instant>>);

impl LeaseDeadline {
    pub fn holds(&self) -> bool {
        Instant::now() < *self.0.lock()
    }
}

enum Attempt {
    Ours,
    HeldByAnother,
    /// The server did not answer, or another candidate wrote at the same moment.
    Undecided,
}

pub(crate) struct Elector {
    client: Client,
    election: Election,
    identity: String,
    /// The record as last read.
    observed: LeaseSpec,
    /// When that record was first read, on our own clock.
    observed_at: Instant,
    denials: Denials,
}

impl Elector {
    pub fn new(client: Client, election: Election) -> Self {
        Self {
            client,
            election,
            identity: format!("{}_{}", hostname(), uuid::Uuid::new_v4()),
            observed: LeaseSpec::default(),
            observed_at: Instant::now(),
            denials: Denials::default(),
        }
    }

    /// Stands by until the lease is ours.
    pub async fn acquire(&mut self) -> Result<LeaseDeadline, Forbidden> {
        let lease = format!("{}/{}", self.election.namespace, self.election.name);
        tracing::info!(lease, identity = self.identity, "Standing by for the lease");
        loop {
            let deadline = Instant::now() + self.election.renew_deadline;
            if let Attempt::Ours = self.attempt(deadline).await? {
                tracing::info!(lease, "Acquired the lease");
                return Ok(LeaseDeadline(Arc::new(Mutex::new(deadline))));
            }
            sleep(
                self.election
                    .retry
                    .mul_f64(platform::random_between(1.0, 2.2)),
            )
            .await;
        }
    }

    /// Renews the lease, and returns once it is lost.
    pub async fn keep(&mut self, lease_deadline: &LeaseDeadline) -> Result<(), Forbidden> {
        while lease_deadline.holds() {
            let end = *lease_deadline.0.lock();
            tokio::time::sleep_until(end.min(Instant::now() + self.election.retry)).await;
            // Count from before the write. Others count from when they see it, so our deadline
            // passes before any of them takes over.
            let began = Instant::now();
            match self.attempt(end).await? {
                Attempt::Ours if lease_deadline.holds() => {
                    *lease_deadline.0.lock() = began + self.election.renew_deadline
                }
                Attempt::Ours | Attempt::HeldByAnother => *lease_deadline.0.lock() = began,
                Attempt::Undecided => {}
            }
        }
        Ok(())
    }

    /// Frees the lease for the next candidate at once. The work must have stopped.
    pub async fn release(&self) {
        let error = match tokio::time::timeout(Duration::from_secs(2), self.clear_holder()).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => format!("{error:#}"),
            Err(_) => format!("no reply from {}", self.client.server()),
        };
        tracing::warn!(error, "Cannot release the lease; it will expire");
    }

    async fn clear_holder(&self) -> Result<()> {
        let mut lease: Lease = self.client.send(Request::get(&self.path())).await?.json()?;
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            return Ok(());
        }
        spec.holder_identity = Some(String::new());
        // The API server refuses a duration of zero.
        spec.lease_duration_seconds = Some(1);
        let update = Request::update(&self.path(), json!(lease));
        self.client.send(update).await?.json::<Lease>()?;
        tracing::info!("Released the lease");
        Ok(())
    }

    async fn attempt(&mut self, deadline: Instant) -> Result<Attempt, Forbidden> {
        // One call that hangs must leave time for another.
        let deadline = deadline.min(Instant::now() + self.election.renew_deadline / 2);
        let error = match timeout_at(deadline, self.acquire_or_renew()).await {
            Ok(Ok(attempt)) => {
                self.denials.allowed();
                return Ok(attempt);
            }
            Ok(Err(error)) => error,
            Err(_) => anyhow!("no reply from {}", self.client.server()),
        };
        let error = match error.downcast::<Forbidden>() {
            Ok(forbidden) if self.denials.denied() => return Err(forbidden),
            Ok(forbidden) => forbidden.unconfirmed(),
            Err(error) => {
                self.denials.interrupted();
                format!("{error:#}")
            }
        };
        tracing::warn!(error, "Cannot read or write the lease");
        Ok(Attempt::Undecided)
    }

    async fn acquire_or_renew(&mut self) -> Result<Attempt> {
        let reply = self.client.send(Request::get(&self.path())).await?;
        let reply = permitted(reply, "get", "leases")?;
        let exists = reply.status != 404;
        let mut lease = if exists {
            reply.json()?
        } else {
            Lease::default()
        };
        lease.metadata.name = Some(self.election.name.clone());
        let spec = lease.spec.get_or_insert_default();

        // `renewTime` is on the holder's clock, so only whether it changes tells us anything.
        if *spec != self.observed {
            self.observed = spec.clone();
            self.observed_at = Instant::now();
        }
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let seconds = u64::try_from(spec.lease_duration_seconds.unwrap_or(0)).unwrap_or(0);
        let has_expired = self.observed_at.elapsed() >= Duration::from_secs(seconds);
        let now = MicroTime(Timestamp::now());
        if holder != self.identity {
            if !holder.is_empty() && !has_expired {
                return Ok(Attempt::HeldByAnother);
            }
            let transitions = spec.lease_transitions.unwrap_or(0);
            spec.lease_transitions = Some(transitions.saturating_add(i32::from(exists)));
            spec.acquire_time = Some(now.clone());
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(self.election.duration.as_secs_f64().ceil() as i32);

        let (verb, write) = if exists {
            ("update", Request::update(&self.path(), json!(lease)))
        } else {
            ("create", Request::create(&self.collection(), json!(lease)))
        };
        let reply = permitted(self.client.send(write).await?, verb, "leases")?;
        if reply.status == 409 {
            // Someone wrote in between. The next read shows who holds it.
            return Ok(Attempt::Undecided);
        }
        reply.json::<Lease>()?;
        Ok(Attempt::Ours)
    }

    fn collection(&self) -> String {
        format!(
            "/apis/coordination.k8s.io/v1/namespaces/{}/leases",
            escape(&self.election.namespace)
        )
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), escape(&self.election.name))
    }
}
