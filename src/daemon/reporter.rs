//! Turns what a cycle decides into logs, metrics, events, spans and the history.

use std::{
    collections::HashSet,
    fmt::Display,
    sync::Arc,
    time::{Duration, Instant},
};

use tracing::span::EnteredSpan;

use super::{
    move_events::eviction_failed, move_reporter::report_event, persistence::Persistence,
    services::Services,
};
use crate::{
    api::Entry,
    cluster::{Kind, Pod, Snapshot},
    cycle::{
        Answer, Consolidation, Decision, EnabledStrategy, FollowUp, KeepReason, Kept, Observer,
        Outcome, Spent, ledger::Move,
    },
    moves::{Event, MoveInfo},
    telemetry::Metrics,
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
        Kind::NodeClaim | Kind::NodePool => "Karpenter's drifted nodes and budgets are not seen",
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
    services: &'r Services,
    metrics: &'r Metrics,
    snapshot: &'r Snapshot,
    persistence: &'r Persistence,
    failure_events: bool,
    spent: &'r mut Spent,
    /// The nodes that the history has been told are free.
    freed: HashSet<String>,
    /// The warnings that this process has given.
    warned: &'r mut HashSet<String>,
    strategy: Option<(Instant, EnteredSpan)>,
    /// The limits that the running strategy has met, each with its node if it is a node's.
    limits_met: HashSet<(KeepReason, Option<u32>)>,
}

impl<'r> Reporter<'r> {
    pub fn new(
        services: &'r Services,
        snapshot: &'r Snapshot,
        persistence: &'r Persistence,
        failure_events: bool,
        spent: &'r mut Spent,
        warned: &'r mut HashSet<String>,
    ) -> Self {
        if warned.len() > MOST_WARNINGS_KEPT {
            warned.clear();
        }
        Self {
            services,
            metrics: &services.metrics,
            snapshot,
            persistence,
            spent,
            freed: HashSet::new(),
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
        !self.services.settings.dry_run && !decision.in_dry_run_profile
    }

    /// A real eviction goes the same way as one of the queue's.
    fn answered(&self, decision: &Decision<'_>, answer: &Answer) {
        let info = MoveInfo {
            pod: self.snapshot.shared_pod(decision.pod),
            strategy: decision.strategy.name.into(),
            profile: decision.strategy.profile_name.clone(),
            reason: decision.reason.to_string(),
        };
        let event = Event::Answered {
            info: Arc::new(info),
            answer: answer.clone(),
            to: decision.lands.map(|node| node.name.clone()),
            downtime: decision.downtime,
        };
        let controller = self.snapshot.controller_of(&decision.pod);
        report_event(
            &event,
            controller,
            self.services,
            self.persistence,
            self.failure_events,
        );
    }

    /// A pod that is to go, and for which nothing has been sent.
    fn planned(&self, decision: &Decision<'_>) {
        let Decision {
            pod,
            strategy,
            reason,
            in_dry_run_profile,
            ..
        } = decision;
        let expected_on = decision.lands.as_ref().map(|node| node.name());
        let method = decision.how.map(|how| how.method.label());
        if self.is_real(decision) {
            // The queue reports the eviction, if it comes to one.
            tracing::info!(%pod, node = node(pod), strategy = strategy.name, profile = strategy.profile_name, %reason, expected_on, method, "Planned a move");
            return;
        }
        tracing::info!(%pod, node = node(pod), strategy = strategy.name, profile = strategy.profile_name, %reason, expected_on, method, downtime = decision.downtime.then_some(true), "Evicted pod in dry run mode");
        // Upstream counts a whole dry run as successes. A trial beside real evictions must stand apart.
        self.count(
            decision,
            if *in_dry_run_profile {
                "dry_run"
            } else {
                "success"
            },
        );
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
        self.count(decision, result);
        if self.failure_events && self.is_real(decision) {
            self.services
                .clients
                .events
                .publish(eviction_failed(pod, kept));
        }
    }
}

fn node(pod: &Pod) -> &str {
    pod.node_name.as_deref().unwrap_or_default()
}

impl Observer for Reporter<'_> {
    fn decided(&mut self, decision: &Decision<'_>) {
        self.services.health.advance(Duration::ZERO);
        let answer = decision.answer.filter(|_| self.is_real(decision));
        if let Some(answer) = answer {
            self.answered(decision, answer);
        }
        match decision.outcome {
            Outcome::Kept(kept) => return self.kept(decision, kept),
            Outcome::Evicted if answer.is_none() => self.planned(decision),
            Outcome::Evicted => {}
        }
        if !decision.in_dry_run_profile {
            self.spent.add(&decision.pod);
        }
    }

    fn strategy_began(&mut self, strategy: &EnabledStrategy) {
        self.services.health.advance(Duration::ZERO);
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

    fn followed(&mut self, moved: &Move, workload: &str, result: FollowUp, to: Option<&str>) {
        let node = self.snapshot.node_named(&moved.from);
        let is_empty = node.is_none_or(|node| {
            !self
                .snapshot
                .pods_on(node)
                .any(|pod| pod.occupies_its_node())
        });
        let freed_node = is_empty && self.freed.insert(moved.from.clone());
        let price = node.and_then(|node| self.services.settings.prices.of(&node));
        self.persistence.add_to_history(Entry::Outcome {
            uid: moved.uid.clone(),
            result: result.label(),
            to: to.map(String::from),
            freed_node,
            hourly_cost: price.filter(|_| freed_node),
        });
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
