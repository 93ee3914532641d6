//! Puts an edit of the policy file in force, between two cycles.

use std::{sync::Arc, time::Duration};

use super::{
    policy_file::PolicyFile,
    term::{Term, WatchedPolicy},
};
use crate::{
    api::{CacheError, Forbidden, Guard},
    policy::Policy,
};

/// The edit needs new watches, and they did not sync. It is tried again before the next cycle.
#[derive(Debug, thiserror::Error)]
#[error("the watches for the edited policy are not ready")]
pub(super) struct WatchesNotReady;

enum Edit {
    Accepted(WatchedPolicy),
    Rejected(String),
}

/// Does nothing if the file has not changed. A bad edit is logged, and the last good policy stays.
pub(super) async fn reload(
    file: &mut PolicyFile,
    term: &Term,
    guard: &Guard,
) -> Result<(), WatchesNotReady> {
    let edit = match file.edit() {
        None => return Ok(()),
        Some(Err(error)) => Edit::Rejected(error),
        Some(Ok(policy)) => try_policy(policy, term, guard)
            .await
            .inspect_err(|_| file.forget())?,
    };
    let metrics = &term.services.metrics;
    match edit {
        Edit::Accepted(next) => {
            metrics.policy_valid.set(1);
            metrics.reloads.with_label_values(&["success"]).inc();
            tracing::info!("Reloaded the policy");
            for strategy in &next.policy.compiled.strategies {
                metrics.announce(strategy);
            }
            file.policy = Arc::clone(&next.policy);
            term.adopt(next);
        }
        Edit::Rejected(error) => {
            metrics.policy_valid.set(0);
            metrics.reloads.with_label_values(&["error"]).inc();
            tracing::error!(
                error,
                "Rejected the edited policy; keeping the last good one"
            );
        }
    }
    Ok(())
}

/// Checks a policy against the cluster, after starting new watches if it reads other things.
async fn try_policy(
    policy: Arc<Policy>,
    term: &Term,
    guard: &Guard,
) -> Result<Edit, WatchesNotReady> {
    let services = &term.services;
    let next = if let Some(next) = term.current().reuse_for(services, &policy) {
        next
    } else {
        let next = WatchedPolicy::start(services, policy);
        services.health.suspend();
        let synced = guard.bound(Duration::ZERO, next.cache.synced(false)).await;
        let forbidden = match synced {
            Ok(Ok(())) => None,
            Ok(Err(CacheError::Forbidden(forbidden))) => Some(forbidden),
            Ok(Err(CacheError::Stale(_))) | Err(_) => return Err(WatchesNotReady),
        };
        services.health.advance(Duration::ZERO);
        if let Some(forbidden) = forbidden {
            return Ok(Edit::Rejected(forbidden.to_string()));
        }
        next
    };
    match guard
        .bound(Duration::ZERO, next.check_permissions(services))
        .await
    {
        Ok(Ok(())) => {}
        Ok(Err(error)) if error.is::<Forbidden>() => return Ok(Edit::Rejected(error.to_string())),
        Ok(Err(_)) | Err(_) => return Err(WatchesNotReady),
    }
    Ok(match next.check_against_cluster() {
        Ok(()) => Edit::Accepted(next),
        Err(error) => Edit::Rejected(error),
    })
}
