//! Picks the pods that leave overused nodes.

use std::cmp::Reverse;

use super::{
    args::LowUtilization,
    goal::BelowTarget,
    idle,
    source::Source,
    survey::{Class, Survey},
};
use crate::{
    strategies::utilization::{Receivers, Thresholds, Usage, pods_to_try},
    strategy::prelude::*,
};

impl Strategy for LowUtilization {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let survey = Survey::take(self, cycle)?;
        if survey.nodes.len() < cycle.nodes().len() {
            if survey.nodes.is_empty() {
                return Err("no node has a sound reading".into());
            }
            cycle.warn("some nodes have no sound reading, so they neither give nor take pods");
        }
        for usage in &survey.nodes {
            let class = survey.class(usage);
            let figures = usage.between(&survey.lower, &survey.upper);
            cycle.rate(usage.node, format_args!("{class}: {figures}"));
        }

        if self.use_deviation_thresholds {
            idle::warn_of_unreachable_deviations(cycle, &survey);
        }

        let underused = survey.nodes_that_are(Class::Underused);
        let mut overused = survey.nodes_that_are(Class::Overused);
        let tracked = survey.tracked();
        let mut receivers = Receivers::new(&underused, &tracked, &survey.upper);
        let headcount = idle::headcount(&survey);
        if let Some(obstacle) = idle::obstacle(self, cycle, &survey, &receivers) {
            let why = format!("{headcount}; {obstacle}");
            for usage in overused {
                cycle.rate(usage.node, format_args!("nothing moves: {why}"));
            }
            cycle.nothing_picked(why);
            return Ok(());
        }
        cycle.nothing_picked(format_args!(
            "{headcount}; the overused nodes have no pod that evictableNamespaces allows"
        ));
        overused.sort_by_cached_key(|usage| Reverse(usage.sort_key(&tracked)));
        for usage in overused {
            self.relieve(cycle, &survey, usage.clone(), &mut receivers);
        }
        Ok(())
    }

    fn goal<'a>(&'a self, cycle: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        // `run` reports the error. Until then the goal calls no node better and none unwanted.
        let survey = Survey::take(self, cycle).unwrap_or_else(|_| Survey::unread());
        Some(Box::new(BelowTarget::new(
            self,
            survey,
            cycle.usage_provider(),
        )))
    }

    fn reads(&self) -> Reads {
        let mut reads = Reads::default();
        reads.0.usage_sources.extend(self.provider());
        reads
    }
}

impl LowUtilization {
    /// Evicts pods from one overused node until it is down to the target.
    fn relieve<'a>(
        &self,
        cycle: &mut Cycle<'a>,
        survey: &Survey<'_, 'a>,
        mut usage: Usage<'a>,
        receivers: &mut Receivers<'a>,
    ) {
        let tracked = survey.tracked();
        let targets = &survey.upper;
        let by_size = cycle.predicts() && survey.source == Source::Requests;
        let mut evictions_left = self.node_limit(survey.source);
        let mut pods = pods_to_try(cycle, usage.node);
        let describe = |usage: &Usage<'_>| {
            format!("its node is overused: {}", usage.against(targets, "target"))
        };
        let mut reason = describe(&usage);
        while !pods.is_empty() {
            let next = if by_size {
                best_fit(&pods, &usage, targets)
            } else {
                0
            };
            let pod = pods.remove(next);
            if tracked.iter().all(|name| usage.room(name, targets) >= 0) {
                cycle.pass_over(pod, "its node is down to the target without it");
                continue;
            }
            if !self.evictable_namespaces.admits(pod.namespace()) {
                cycle.pass_over(pod, "evictableNamespaces excludes it");
                continue;
            }
            if !receivers.have_room() {
                cycle.pass_over(
                    pod,
                    "the underused nodes have no room left below the target",
                );
                continue;
            }

            if evictions_left == 0 {
                cycle.keep(pod, &reason, KeepReason::SourceLimit);
            } else if !receivers.tolerated_by(&pod) {
                cycle.keep(pod, &reason, KeepReason::NoSuitableNode);
            } else if let Some(amounts) = survey.source.pod(cycle, pod) {
                if cycle.evict(pod, &reason).is_evicted() {
                    usage.used.subtract(&amounts);
                    receivers.take(&amounts);
                    evictions_left -= 1;
                    reason = describe(&usage);
                }
            } else {
                cycle.keep(pod, &reason, KeepReason::Unmeasured);
            }
        }
    }

    /// The most evictions from one node.
    fn node_limit(&self, source: Source<'_>) -> u64 {
        let default = match source {
            // A query does not say what one pod uses, so only the next cycle can tell whether one
            // eviction was enough.
            Source::Query(_) => 1,
            Source::Requests | Source::MetricsApi => u64::MAX,
        };
        self.eviction_limits.node.unwrap_or(default)
    }
}

/// The index of the pod to try next. Among the least important pods, which come first, it is the
/// smallest that alone brings the node down to its target, or else the largest. That takes few
/// evictions, and little of the receivers' room.
fn best_fit(pods: &[PodRef<'_>], usage: &Usage<'_>, targets: &Thresholds) -> usize {
    let Some(name) = targets.keys().find(|name| usage.room(name, targets) < 0) else {
        return 0;
    };
    let excess = usage.room(name, targets).saturating_neg();
    let least_important = pods
        .iter()
        .take_while(|pod| pod.importance() == pods[0].importance());
    let best = least_important.enumerate().min_by_key(|(_, pod)| {
        let request = pod.request(name);
        let is_too_small = request < excess;
        (is_too_small, request.abs_diff(excess))
    });
    best.map_or(0, |(at, _)| at)
}
