//! Evicts through the Eviction API, after a last look at whether that is still right.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::{runtime::Handle, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{Cache, Tenure};
use crate::{
    client::{Client, Reply, Request, escape},
    cluster::{Kind, Millis, Object, annotation},
    cycle::{Answer, Breaker, Evictor, Halt, Order},
};

/// How long an eviction in flight may take to finish once the program is stopping.
const LAST_CALL: Duration = Duration::from_secs(2);
/// Counting the pods for the circuit breaker is worth doing only so often.
const BREAKER_PERIOD: Duration = Duration::from_secs(1);

/// What must hold for a cycle to go on.
#[derive(Clone)]
pub(crate) struct Guard {
    pub stop: CancellationToken,
    pub deadline: Option<Instant>,
    pub tenure: Option<Tenure>,
}

impl Guard {
    fn check(&self) -> Option<Halt> {
        if self.stop.is_cancelled() || self.tenure.as_ref().is_some_and(|tenure| !tenure.holds()) {
            return Some(Halt::Stopping);
        }
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline).then_some(Halt::Timeout)
    }

    /// Runs work until the deadline, or until `grace` after the stop.
    pub async fn bound<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Result<T, Halt> {
        let stopped = async {
            self.stop.cancelled().await;
            tokio::time::sleep(grace).await;
        };
        tokio::select! {
            biased;
            result = work => Ok(result),
            () = stopped => Err(Halt::Stopping),
            Some(()) = async { tokio::time::sleep_until(self.deadline?).await; Some(()) } => Err(Halt::Timeout),
        }
    }
}

/// Runs on the cycle's own thread.
pub(crate) struct LiveEvictor {
    pub runtime: Handle,
    /// `None` in a dry run.
    pub client: Option<Client>,
    pub cache: Arc<Cache>,
    pub guard: Guard,
    pub is_paused: Box<dyn FnMut() -> bool + Send>,
    pub breaker: Breaker,
    pub breaker_checked: Instant,
    pub grace_period: Option<i64>,
    pub migrations: bool,
}

impl Evictor for LiveEvictor {
    fn evict(&mut self, order: &Order<'_>) -> Answer {
        let Some(client) = self.client.clone() else { return Answer::Evicted };
        // Waiting for the token can take long, so the checks come after it.
        let waited = self.runtime.block_on(self.guard.bound(Duration::ZERO, client.take_turn()));
        if let Some(halt) = waited.err().or_else(|| self.halted()).or_else(|| self.held()) {
            return Answer::Halted(halt);
        }
        if order.not_after <= self.now() {
            return Answer::TooLate;
        }
        if let Some(change) = self.change(order) {
            return change;
        }
        match self.runtime.block_on(self.guard.bound(LAST_CALL, client.send_now(self.request(order)))) {
            Ok(Ok(reply)) => {
                answer(&reply, self.migrations && order.pod.has_annotation(annotation::REQUEST_EVICT_ONLY))
            }
            Ok(Err(error)) => Answer::Unknown(error.to_string()),
            Err(Halt::Timeout) => Answer::Unknown("the cycle ran out of time".into()),
            Err(_) => Answer::Unknown("the program is stopping".into()),
        }
    }

    fn halted(&mut self) -> Option<Halt> {
        self.guard.check().or_else(|| self.cache.check().is_err().then_some(Halt::StaleView))
    }

    fn now(&self) -> Option<Millis> {
        Some(chrono::Utc::now().timestamp_millis())
    }
}

impl LiveEvictor {
    fn held(&mut self) -> Option<Halt> {
        if (self.is_paused)() {
            return Some(Halt::Paused);
        }
        if self.breaker_checked.elapsed() < BREAKER_PERIOD {
            return None;
        }
        self.breaker_checked = Instant::now();
        let store = self.cache.store();
        self.breaker.tripped(store.nodes(), store.pods())
    }

    /// How the pod or its node differs from what was judged.
    fn change(&self, Order { pod, node, .. }: &Order<'_>) -> Option<Answer> {
        let store = self.cache.store();
        let pod_now = store.get(Kind::Pod, &(pod.template.namespace.clone(), pod.name.clone()));
        match (pod_now, store.get(Kind::Node, &("".into(), node.name.clone()))) {
            (None, _) => Some(Answer::Gone),
            (Some(Object::Pod(pod_now)), Some(Object::Node(node_now)))
                if **pod_now == **pod && node_now.is_like(node) =>
            {
                None
            }
            _ => Some(Answer::Changed),
        }
    }

    fn request(&self, Order { pod, step, reason, .. }: &Order<'_>) -> Request {
        // Admission webhooks that know upstream's annotations keep working.
        let annotations = json!({
            "reason": format!("triggered by {}/{}: {reason}", step.profile_name, step.name),
            "requested-by": "sigs.k8s.io/descheduler",
        });
        let body = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace(), "name": pod.name(), "annotations": annotations},
            "deleteOptions": {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": self.grace_period},
        });
        Request::create(
            &format!("/api/v1/namespaces/{}/pods/{}/eviction", escape(pod.namespace()), escape(pod.name())),
            body,
        )
    }
}

fn answer(reply: &Reply, may_migrate: bool) -> Answer {
    let says = |words: &str| reply.details().message.contains(words);
    match reply.status {
        200..300 => Answer::Evicted,
        404 => Answer::Gone,
        409 if says("UID") => Answer::Changed,
        429 if may_migrate && says("Eviction triggered evacuation") => Answer::Migrating,
        // Without the feature gate we cannot follow the migration, but it has begun all the same.
        429 if says("Eviction triggered evacuation") => Answer::Unknown(reply.message()),
        // A 403 may also come from a terminating namespace, a budget or a webhook.
        403 if says(r#"cannot create resource "pods/eviction""#) => Answer::Halted(Halt::Forbidden),
        500 if says("more than one PodDisruptionBudget") => Answer::Refused(reply.message()),
        400..=407 | 409..=499 => Answer::Refused(reply.message()),
        _ => Answer::Unknown(reply.message()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_refusal_costs_nothing() {
        let kind = |status, message: &str| {
            let reply = Reply { status, body: json!({"message": message}).to_string().into() };
            format!("{:?}", answer(&reply, true)).split('(').next().unwrap().to_owned()
        };
        let cases = [
            (201, "", "Evicted"),
            (404, "", "Gone"),
            (409, "Precondition failed: UID in precondition", "Changed"),
            (429, "Cannot evict pod as it would violate the pod's disruption budget.", "Refused"),
            (429, "admission webhook denied: Eviction triggered evacuation of VMI", "Migrating"),
            (403, r#"User "x" cannot create resource "pods/eviction" in API group"#, "Halted"),
            (403, "namespace is being terminated", "Refused"),
            (500, "This pod has more than one PodDisruptionBudget", "Refused"),
            (500, "etcdserver: request timed out", "Unknown"),
            (504, "", "Unknown"),
            (408, "", "Unknown"),
        ];
        for (status, message, expected) in cases {
            assert_eq!(kind(status, message), expected, "{status} {message}");
        }
    }
}
