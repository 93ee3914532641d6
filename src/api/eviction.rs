//! One call of the Eviction API: the request, and what each reply means.

use std::time::Duration;

use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::guard::Guard;
use crate::{
    client::{Client, Reply, Request, escape},
    cluster::Pod,
    cycle::{Answer, StopReason},
};

/// How long a write in flight may take to finish once the program is stopping.
pub(crate) const STOP_GRACE: Duration = Duration::from_secs(2);

/// The longest `Retry-After` that is sat out.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub(crate) struct Eviction<'a> {
    pub pod: &'a Pod,
    pub profile: &'a str,
    pub strategy: &'a str,
    pub reason: String,
    /// In seconds. With `None`, the pod's own applies.
    pub grace_period: Option<i64>,
    /// Whether a KubeVirt migration that this request starts will be followed.
    pub may_migrate: bool,
}

impl Eviction<'_> {
    /// Sends the request once, and at once: a [`Gate`](super::Gate) must have opened for it.
    pub async fn send(&self, client: &Client, guard: &Guard) -> Answer {
        // Polled from a cycle's thread, each step of the call would cross to the runtime's and back.
        let call = call(
            client.clone(),
            guard.clone(),
            self.request(),
            self.may_migrate,
        );
        let joined = AbortOnDropHandle::new(tokio::spawn(call)).await;
        joined.unwrap_or_else(|error| Answer::Unknown(error.to_string()))
    }

    fn request(&self) -> Request {
        let pod = self.pod;
        // Upstream's annotations, so that admission webhooks which read them keep working.
        let annotations = json!({
            "reason": format!("triggered by {}/{}: {}", self.profile, self.strategy, self.reason),
            "requested-by": "sigs.k8s.io/descheduler",
        });
        let body = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace(), "name": pod.name(), "annotations": annotations},
            // A StatefulSet's replacement has the same name. The UID keeps it from being evicted too.
            "deleteOptions": {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": self.grace_period},
        });
        let path = format!(
            "/api/v1/namespaces/{}/pods/{}/eviction",
            escape(pod.namespace()),
            escape(pod.name())
        );
        Request::create(&path, body)
    }
}

async fn call(client: Client, guard: Guard, request: Request, may_migrate: bool) -> Answer {
    match guard.bound(STOP_GRACE, client.send_now(request)).await {
        Ok(Ok(reply)) => {
            // Otherwise the next pod's request would follow at once.
            if let Some(pause) = throttled_for(&reply) {
                let pause = tokio::time::sleep(pause.min(LONGEST_PAUSE));
                let _ = guard.bound(Duration::ZERO, pause).await;
            }
            interpret(&reply, may_migrate)
        }
        Ok(Err(error)) => Answer::Unknown(error.to_string()),
        Err(StopReason::Timeout) => Answer::Unknown("the cycle ran out of time".into()),
        Err(_) => Answer::Unknown("the program is stopping".into()),
    }
}

/// The wait that API Priority and Fairness asks for, if the reply is from it. It answers in plain
/// text with `Retry-After`. A budget or a webhook answers with a `Status`, with or without that header.
fn throttled_for(reply: &Reply) -> Option<Duration> {
    if reply.status != 429 {
        return None;
    }
    let is_status = reply.details().code != 0 || reply.body.trim_ascii_start().starts_with(b"{");
    if is_status {
        return None;
    }
    reply.headers.retry_after
}

fn interpret(reply: &Reply, may_migrate: bool) -> Answer {
    let says = |words: &str| reply.details().message.contains(words);
    match reply.status {
        200..300 => Answer::Done,
        401 => Answer::NotProcessed(reply.message()),
        429 if throttled_for(reply).is_some() => Answer::NotProcessed(reply.message()),
        404 => Answer::Gone,
        409 if says("UID") => Answer::Changed,
        429 if may_migrate && says("Eviction triggered evacuation") => Answer::Migrating,
        // Without the feature gate we cannot follow the migration, but it has begun all the same.
        429 if says("Eviction triggered evacuation") => Answer::Unknown(reply.message()),
        // A 403 may also come from a terminating namespace, a budget or a webhook.
        403 if says(r#"cannot create resource "pods/eviction""#) => Answer::Denied(reply.message()),
        429 => Answer::PutOff(reply.message()),
        500 if says("more than one PodDisruptionBudget") => Answer::Refused(reply.message()),
        400..=407 | 409..=499 => Answer::Refused(reply.message()),
        _ => Answer::Unknown(reply.message()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cycle::KeepReason;

    #[test]
    fn only_a_clear_refusal_costs_nothing() {
        let kind = |status, message: &str| {
            let reply = Reply {
                status,
                body: json!({"message": message}).to_string().into(),
                headers: Default::default(),
            };
            format!("{:?}", interpret(&reply, true))
                .split('(')
                .next()
                .unwrap()
                .to_owned()
        };
        let cases = [
            (201, "", "Done"),
            (401, "Unauthorized", "NotProcessed"),
            (404, "", "Gone"),
            (409, "Precondition failed: UID in precondition", "Changed"),
            (
                429,
                "Cannot evict pod as it would violate the pod's disruption budget.",
                "PutOff",
            ),
            (
                429,
                "admission webhook denied: Eviction triggered evacuation of VMI",
                "Migrating",
            ),
            (
                403,
                r#"User "x" cannot create resource "pods/eviction" in API group"#,
                "Denied",
            ),
            (403, "namespace is being terminated", "Refused"),
            (
                500,
                "This pod has more than one PodDisruptionBudget",
                "Refused",
            ),
            (500, "etcdserver: request timed out", "Unknown"),
            (504, "", "Unknown"),
            (408, "", "Unknown"),
        ];
        for (status, message, expected) in cases {
            assert_eq!(kind(status, message), expected, "{status} {message}");
        }
    }

    #[test]
    fn a_429_is_a_refusal_unless_it_is_clearly_throttling() {
        let busy = "Too many requests, please try again later.";
        let lagging_budget = r#"{"kind":"Status","code":429,"message":"Cannot evict pod"}"#;
        let cases = [
            (busy, Some(1), KeepReason::NotProcessed),
            (lagging_budget, Some(10), KeepReason::Refused),
            ("some gateway said no", None, KeepReason::Refused),
        ];
        for (body, retry_after, expected) in cases {
            let mut reply = Reply {
                status: 429,
                body: body.into(),
                headers: Default::default(),
            };
            reply.headers.retry_after = retry_after.map(Duration::from_secs);
            assert_eq!(
                interpret(&reply, false).outcome(),
                expected.into(),
                "{body}"
            );
        }
    }
}
