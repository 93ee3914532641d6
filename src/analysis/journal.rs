//! Runs one cycle without evicting, and records its decisions.

use std::{collections::HashSet, fmt::Display};

use super::{
    inputs::Inputs,
    moving::{Hint, How, MOST_HINTS},
    plan::{Eviction, IdleStrategy, Keep, Pick, ProfileConsolidation},
    verdict::Verdict,
};
use crate::{
    cluster::{Interner, PodRef, Snapshot},
    cycle::{
        Consolidation, Decision, DryRun, EnabledStrategy, KeepReason, Kept, Observer, Outcome,
    },
};

/// What one cycle decided.
#[derive(Default)]
pub(super) struct Journal {
    /// Counted from 1.
    cycle: usize,
    pub departures: Vec<Departure>,
    /// Recorded for the first cycle only, as is `kept`.
    pub on_trial: Vec<Eviction>,
    /// Each pod once, with the first reason for which it stayed.
    pub kept: Vec<Keep>,
    /// The IDs of the pods in `kept`.
    kept_ids: HashSet<u32>,
    /// The pods of one node are usually picked for the same reason.
    texts: Interner,
    hints_asked: usize,
    pub picked_nothing: Vec<IdleStrategy>,
    pub consolidation: Vec<ProfileConsolidation>,
    /// Why the cycle did not run.
    pub skipped: Option<String>,
    /// Some pod stayed only because its profile's time window is closed.
    pub awaits_window: bool,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

/// A pod that the cycle evicted.
pub(super) struct Departure {
    pub id: u32,
    pub eviction: Eviction,
    /// False for a restart or a clean-up, which is not meant to change where pods run.
    pub is_move: bool,
}

impl Journal {
    /// Runs the cycle of this number, and updates the ledger in `inputs`.
    pub fn record(inputs: &mut Inputs, snapshot: &Snapshot, cycle: usize) -> Self {
        let mut journal = Self {
            cycle,
            ..Self::default()
        };
        let mut ledger = std::mem::take(&mut inputs.ledger);
        let summary = inputs
            .cycle_input(snapshot)
            .run(&mut DryRun, &mut journal, &mut ledger);
        inputs.ledger = ledger;

        journal.skipped = summary.halt.map(|halt| inputs.why_skipped(snapshot, halt));
        journal.awaits_window = summary
            .kept
            .contains_key(Kept(KeepReason::OutsideWindow).label());
        if !inputs.prediction {
            journal.predict_landings(inputs, snapshot);
        }
        journal
    }

    /// With prediction off the cycle places no replacement, but the plan still shows where each
    /// would land.
    fn predict_landings(&mut self, inputs: &Inputs, snapshot: &Snapshot) {
        let pods: Vec<_> = self
            .departures
            .iter()
            .map(|departure| snapshot.pod(departure.id))
            .collect();
        let landings = inputs.cycle_input(snapshot).landings(&pods);
        for (departure, node) in self.departures.iter_mut().zip(landings) {
            departure.eviction.lands_on = node.map(|node| node.name().into());
        }
    }

    fn eviction(&mut self, decision: &Decision<'_>) -> Eviction {
        Eviction {
            pick: pick(decision, &mut self.texts),
            cycle: self.cycle,
            lands_on: decision.lands.map(|node| node.name().into()),
            chance: decision
                .chance
                .map(|chance| (chance * 100.0).round() / 100.0),
            downtime: decision.downtime,
            how: How::of(decision),
            hint: Hint::of(decision),
        }
    }
}

fn pick(decision: &Decision<'_>, texts: &mut Interner) -> Pick {
    let pod = decision.pod;
    Pick {
        namespace: pod.template.namespace.clone(),
        pod: pod.name.clone(),
        node: pod.node_name.clone().unwrap_or_default(),
        strategy: decision.strategy.name,
        profile: texts.text(&decision.strategy.profile_name),
        reason: texts.text(&decision.reason.to_string()),
    }
}

impl Observer for Journal {
    fn decided(&mut self, decision: &Decision<'_>) {
        let is_first_cycle = self.cycle == 1;
        match decision.outcome {
            Outcome::Evicted if decision.in_dry_run_profile => {
                if is_first_cycle {
                    let eviction = self.eviction(decision);
                    self.on_trial.push(eviction);
                }
            }
            Outcome::Evicted => {
                let eviction = self.eviction(decision);
                self.departures.push(Departure {
                    id: decision.pod.id,

                    eviction,
                    is_move: decision.is_move,
                });
            }
            Outcome::Kept(kept) => {
                if is_first_cycle && self.kept_ids.insert(decision.pod.id) {
                    self.kept.push(Keep {
                        pick: pick(decision, &mut self.texts),
                        kept: Verdict(kept),
                        hint: Hint::of(decision),
                    });
                }
            }
        }
    }

    fn wants_hint(&mut self, _: PodRef<'_>) -> bool {
        // Later cycles record no kept pods, so most of their hints would be thrown away.
        self.hints_asked += 1;
        self.cycle == 1 && self.hints_asked <= MOST_HINTS
    }

    fn picked_nothing(&mut self, strategy: &EnabledStrategy, why: &str) {
        self.picked_nothing.push(IdleStrategy {
            strategy: strategy.name,
            profile: strategy.profile_name.clone(),
            reason: why.into(),
        });
    }

    fn consolidated(&mut self, strategy: &EnabledStrategy, report: &Consolidation) {
        self.consolidation.push(ProfileConsolidation {
            profile: strategy.profile_name.clone(),
            report: report.clone(),
        });
    }

    fn strategy_ended(&mut self, strategy: &EnabledStrategy, error: Option<&str>) {
        if let Some(error) = error {
            self.errors
                .push(format!("{} failed: {error}", strategy.name));
        }
    }

    fn warned(&mut self, strategy: &EnabledStrategy, warning: &dyn Display) {
        self.warnings.push(format!("{}: {warning}", strategy.name));
    }
}
