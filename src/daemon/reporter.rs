//! Turns what a cycle decides into logs, metrics, events, spans and the history.

use std::{collections::HashSet, fmt::Display, sync::Arc, time::Duration, time::Instant};

use tracing::span::EnteredSpan;

use super::{persistence::Persistence, workload_events::repeat_on_workload};
use crate::{
    api::{Action, Cause, Record},
    client::{Event, EventQueue},
    cluster::{Kind, Pod, Snapshot},
    cycle::{
        Consolidation, Decision, EnabledStrategy, EvictionResult, FollowUp, KeepReason, Kept,
        Observer, Outcome, ledger::Move,
    },
    telemetry::{Health, Metrics},
};

/// Warnings can name namespaces, which come and go. Past this many, old ones may be given again.
const MOST_WARNINGS_KEPT: usize = 1000;

/// What to say of the kinds that are done without, if there are any.
pub(crate) fn cost_of_missing(kinds: &[Kind]) -> Option<String> {
    let loss = |kind: &Kind| match kind {
        Kind::PersistentVolume | Kind::PersistentVolumeClaim => {
            "the prediction keeps pods with volume claims, and nodeFit ignores their volumes"
        }
        Kind::StorageClass => "the prediction keeps pods with generic ephemeral volumes",
        Kind::CsiNode | Kind::VolumeAttachment => {
            "the prediction may miss a node's limit on attached volumes, or its lack of a driver"
        }
        Kind::ResourceClaim
        | Kind::ResourceClaimTemplate
        | Kind::ResourceSlice
        | Kind::DeviceClass => "the prediction keeps pods with resource claims",
        Kind::ResourceQuota => "a full quota shows only when a replacement is refused",
        Kind::MutatingWebhookConfiguration | Kind::ValidatingWebhookConfiguration => {
            "the only pod of a webhook that must admit its replacement is not recognised"
        }
        Kind::Deployment => "`--check-metrics` goes by ReplicaSets alone",
        Kind::Job => "a move may use up a Job's last retry",
        Kind::PodDisruptionBudget => "only the API server checks disruption budgets",
        Kind::Namespace => {
            "every pod stays unless DoNotDisrupt is lifted, since its namespace may have opted out"
        }
        _ => "default spreading is inferred from owner references",
    };
    let mut losses: Vec<_> = kinds.iter().map(loss).collect();
    losses.dedup();
    let resources: Vec<_> = kinds.iter().map(|kind| kind.resource()).collect();
    (!kinds.is_empty()).then(|| format!("{}, so {}", resources.join(", "), losses.join("; ")))
}

pub(super) struct Reporter<'r> {
    metrics: &'r Metrics,
    health: &'r Health,
    snapshot: &'r Snapshot,
    persistence: &'r Persistence,
    /// `None` in a dry run.
    events: Option<Arc<EventQueue>>,
    failure_events: bool,
    /// The warnings that this process has given.
    warned: &'r mut HashSet<String>,
    strategy: Option<(Instant, EnteredSpan)>,
    /// The limits that the running strategy has met, each with its node if it is a node's.
    limits_met: HashSet<(KeepReason, Option<u32>)>,
}

impl<'r> Reporter<'r> {
    pub fn new(
        metrics: &'r Metrics,
        health: &'r Health,
        snapshot: &'r Snapshot,
        persistence: &'r Persistence,
        events: Option<Arc<EventQueue>>,
        failure_events: bool,
        warned: &'r mut HashSet<String>,
    ) -> Self {
        if warned.len() > MOST_WARNINGS_KEPT {
            warned.clear();
        }
        Self {
            metrics,
            health,
            snapshot,
            persistence,
            events,
            failure_events,
            warned,
            strategy: None,
            limits_met: HashSet::new(),
        }
    }

    fn count(&self, Decision { pod, strategy, .. }: &Decision<'_>, result: &str) {
        self.metrics.count_eviction([
            result,
            strategy.name,
            &strategy.profile_name,
            pod.namespace(),
            node(pod),
        ]);
    }

    fn is_real(&self, decision: &Decision<'_>) -> bool {
        self.events.is_some() && !decision.in_dry_run_profile
    }

    fn publish(&self, decision: &Decision<'_>, event: Event) {
        if let Some(events) = &self.events
            && !decision.in_dry_run_profile
        {
            events.publish(event);
        }
    }

    fn add_to_history(&self, decision: &Decision<'_>, action: Action) {
        if !self.is_real(decision) {
            return;
        }
        let reason = decision.reason.to_string();
        let cause = Cause {
            strategy: decision.strategy.name,
            profile: &decision.strategy.profile_name,
            reason: &reason,
        };
        let record = Record::new(&decision.pod, action, cause);
        self.persistence.add_to_history(record);
    }

    fn failed(&self, decision: &Decision<'_>, result: &str, cause: &dyn Display) {
        self.count(decision, result);
        if self.failure_events {
            let note = format!(
                "pod eviction from {} node by reseat failed: {cause}",
                node(&decision.pod)
            );
            let event = about(&decision.pod, "EvictionFailed");
            self.publish(decision, event.warning().note(&note));
        }
    }

    fn evicted(&self, decision: &Decision<'_>) {
        let Decision {
            pod,
            strategy,
            reason,
            in_dry_run_profile,
            ..
        } = decision;
        let is_real = self.is_real(decision);
        let expected_on = decision.lands.as_ref().map(|node| node.name());
        let method = decision.how.map(|how| how.method.label());
        if is_real && method.is_some() {
            // The queue reports the eviction, if it comes to one.
            tracing::info!(%pod, node = node(pod), strategy = strategy.name, profile = strategy.profile_name, %reason, expected_on, method, "Planned a move");
            return;
        }
        let (message, result) = match decision.answer {
            Some(EvictionResult::Migrating) => ("Eviction began in the background", "background"),
            _ if is_real => ("Evicted pod", "success"),
            // Upstream counts a whole dry run as successes. A trial beside real evictions must stand apart.
            _ => (
                "Evicted pod in dry run mode",
                if *in_dry_run_profile {
                    "dry_run"
                } else {
                    "success"
                },
            ),
        };
        tracing::info!(%pod, node = node(pod), strategy = strategy.name, profile = strategy.profile_name, %reason, expected_on, method, downtime = decision.downtime.then_some(true), "{message}");
        self.count(decision, result);
        if is_real {
            self.metrics
                .evictions
                .with_label_values(&[strategy.name, &strategy.profile_name])
                .inc();
        }
        let note = format!("pod eviction from {} node by reseat: {reason}", node(pod));
        let on_pod = about(pod, strategy.name).note(&note);
        let on_workload = repeat_on_workload(&on_pod, pod, self.snapshot.controller_of(pod));
        self.publish(decision, on_pod);
        if let Some(on_workload) = on_workload {
            self.publish(decision, on_workload);
        }
        let action = match decision.answer {
            Some(EvictionResult::Migrating) => Action::Migrating,
            _ => Action::Evicted,
        };
        self.add_to_history(decision, action);
    }

    fn kept(&mut self, decision: &Decision<'_>, kept: Kept) {
        let Decision {
            pod,
            strategy,
            reason,
            ..
        } = decision;
        tracing::debug!(%pod, node = node(pod), strategy = strategy.name, profile = strategy.profile_name, %reason, because = %kept, "Kept pod");
        self.metrics
            .kept
            .with_label_values(&[strategy.name, &strategy.profile_name, kept.label()])
            .inc();
        if let Some(parse_error) = &pod.template.parse_error {
            self.warned(
                strategy,
                &format_args!(
                    "a pod in {} stays, since it cannot be read: {parse_error}",
                    pod.namespace()
                ),
            );
        }
        // Upstream's labels. It leaves a strategy or a node at its limit, so it reports those once.
        let result = match kept.0 {
            KeepReason::TotalLimit if self.limits_met.insert((kept.0, None)) => {
                "maximum number of evicted pods per a descheduling cycle reached"
            }
            KeepReason::NodeLimit
                if self
                    .limits_met
                    .insert((kept.0, pod.node().map(|node| node.id))) =>
            {
                "maximum number of evicted pods per node reached"
            }
            KeepReason::NamespaceLimit => "maximum number of evicted pods per namespace reached",
            KeepReason::Budget
            | KeepReason::BudgetNeverAllows
            | KeepReason::BudgetFailsToSync
            | KeepReason::BudgetLagging
            | KeepReason::SeveralBudgets => "error",
            _ => return,
        };
        self.failed(decision, result, &kept);
    }
}

fn about(pod: &Pod, reason: &str) -> Event {
    Event::new(pod.namespace(), pod.name(), &pod.uid, "Descheduled", reason)
}

fn node(pod: &Pod) -> &str {
    pod.node_name.as_deref().unwrap_or_default()
}

impl Observer for Reporter<'_> {
    fn decided(&mut self, decision: &Decision<'_>) {
        self.health.advance(Duration::ZERO);
        let Decision {
            pod,
            strategy,
            answer,
            outcome,
            ..
        } = decision;
        if let Some(
            EvictionResult::Refused(error)
            | EvictionResult::NotProcessed(error)
            | EvictionResult::Unknown(error),
        ) = answer
        {
            let message = if outcome.is_evicted() {
                "Eviction got no clear answer, and counts against the limits"
            } else {
                "Error evicting pod"
            };
            tracing::warn!(%pod, node = node(pod), strategy = strategy.name, profile = strategy.profile_name, error, "{message}");
            self.failed(decision, "error", error);
        }
        match outcome {
            Outcome::Kept(kept) => self.kept(decision, *kept),
            Outcome::Evicted if matches!(answer, Some(EvictionResult::Unknown(_))) => {
                self.add_to_history(decision, Action::Unconfirmed);
            }
            Outcome::Evicted => self.evicted(decision),
        }
    }

    fn strategy_began(&mut self, strategy: &EnabledStrategy) {
        self.health.advance(Duration::ZERO);
        self.limits_met.clear();
        let span = tracing::info_span!(
            "strategy",
            otel.name = strategy.name,
            strategy = strategy.name,
            profile = strategy.profile_name
        );
        self.strategy = Some((Instant::now(), span.entered()));
    }

    fn strategy_ended(&mut self, strategy: &EnabledStrategy, error: Option<&str>) {
        let labels = [strategy.name, &strategy.profile_name];
        if let Some(error) = error {
            tracing::error!(
                strategy = strategy.name,
                profile = strategy.profile_name,
                error,
                "Strategy failed"
            );
            self.metrics
                .strategy_errors
                .with_label_values(&labels)
                .inc();
        }
        let seconds = self
            .strategy
            .take()
            .map_or(0.0, |(began, _)| began.elapsed().as_secs_f64());
        for durations in &self.metrics.strategy_duration {
            durations.with_label_values(&labels).observe(seconds);
        }
    }

    fn goal_failed(&mut self, strategy: &EnabledStrategy, error: &str) {
        tracing::error!(
            strategy = strategy.name,
            profile = strategy.profile_name,
            error,
            "Strategy failed"
        );
        let labels = [strategy.name, &strategy.profile_name];
        self.metrics
            .strategy_errors
            .with_label_values(&labels)
            .inc();
    }

    fn consolidated(&mut self, strategy: &EnabledStrategy, report: &Consolidation) {
        self.metrics
            .consolidation
            .set(&strategy.profile_name, report);
    }

    fn picked_nothing(&mut self, strategy: &EnabledStrategy, why: &str) {
        tracing::info!(target: crate::telemetry::logs::VERBOSE, strategy = strategy.name, profile = strategy.profile_name, why, "Strategy picked no pod");
    }

    fn warned(&mut self, strategy: &EnabledStrategy, warning: &dyn Display) {
        let warning = format!("{}: {warning}", strategy.name);
        if self.warned.insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }

    fn followed(&mut self, moved: &Move, workload: &str, result: FollowUp) {
        self.metrics
            .outcomes
            .with_label_values(&[&moved.strategy, &moved.profile, result.label()])
            .inc();
        if matches!(result, FollowUp::CameBack | FollowUp::Pending) {
            tracing::warn!(
                workload,
                node = moved.from,
                strategy = moved.strategy,
                outcome = result.label(),
                "A move did not help; backing the workload off"
            );
        }
    }
}
