//! Reads and writes the ledger during one cycle.

use std::{collections::BTreeMap, time::Duration};

use super::{
    follow_up::FollowedMove,
    ledger::{Cooldown, Followed, Ledger, MINUTE, Migration, Move, short_hash},
};
use crate::{
    cluster::{Millis, Pod, PodRef, Snapshot, annotation},
    cycle::{
        EnabledStrategy, FollowUp,
        answer::Answer,
        context::Context,
        workloads::{self, Workloads},
    },
    retry::RateLimiter,
};

/// A migration that its pod has not confirmed by then is taken to have failed.
const CONFIRM_WITHIN: Millis = 10 * MINUTE;

pub(in crate::cycle) struct History<'a> {
    ledger: Ledger,
    snapshot: &'a Snapshot,
    now: Millis,
    cooldown: Option<Duration>,
    retry: &'a dyn RateLimiter,
    /// Evictions are not written to the ledger.
    dry_run: bool,
}

impl<'a> History<'a> {
    /// Drops the entries that the snapshot has caught up with.
    pub fn new(
        ledger: Ledger,
        context: &Context<'a>,
        retry: &'a dyn RateLimiter,
        dry_run: bool,
        migrations: bool,
    ) -> Self {
        let mut history = Self {
            ledger,
            snapshot: context.snapshot,
            now: context.now,
            cooldown: context.policy.cooldown,
            retry,
            dry_run,
        };
        let mut not_shown = BTreeMap::new();
        for pod in history.evicted_but_not_shown() {
            not_shown.extend(history.ledger.evicted.remove_entry(&*pod.uid));
        }
        history.ledger.evicted = not_shown;

        let requested = std::mem::take(&mut history.ledger.migrations);
        if migrations {
            history.find_migrations(&requested);
        }
        history
    }

    fn find_migrations(&mut self, requested: &BTreeMap<String, Migration>) {
        for pod in self.snapshot.pods() {
            if !pod.is_live() || !pod.has_annotation(annotation::REQUEST_EVICT_ONLY) {
                continue;
            }
            let known = requested.get(&*pod.uid).copied();
            let migration = if pod.has_annotation(annotation::EVICTION_IN_PROGRESS) {
                let since = known.map_or(self.now, |known| known.since);
                Some(Migration {
                    since,
                    confirmed: true,
                })
            } else {
                known.filter(|known| {
                    !known.confirmed && self.now.saturating_sub(known.since) < CONFIRM_WITHIN
                })
            };
            if let Some(migration) = migration {
                self.ledger
                    .migrations
                    .insert(pod.uid.to_string(), migration);
            }
        }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn into_ledger(self) -> Ledger {
        self.ledger
    }

    /// The pods that were evicted, but that the snapshot still shows as running.
    pub fn evicted_but_not_shown(&self) -> Vec<PodRef<'a>> {
        let mut pods = self.pods_in(&self.ledger.evicted);
        pods.retain(|pod| !pod.is_terminating());
        pods
    }

    /// The pods that KubeVirt is migrating.
    pub fn migrating_pods(&self) -> Vec<PodRef<'a>> {
        self.pods_in(&self.ledger.migrations)
    }

    fn pods_in<V>(&self, by_uid: &BTreeMap<String, V>) -> Vec<PodRef<'a>> {
        if by_uid.is_empty() {
            return Vec::new();
        }
        self.snapshot
            .pods()
            .filter(|pod| by_uid.contains_key(&*pod.uid))
            .collect()
    }

    pub fn is_migrating(&self, pod: &Pod) -> bool {
        self.ledger.migrations.contains_key(&*pod.uid)
    }

    /// Its last eviction was refused, and the next try is not due.
    pub fn awaits_retry(&self, pod: &Pod) -> bool {
        let refusal = self.ledger.refusals.get(&*pod.uid);
        refusal.is_some_and(|refusal| self.now < refusal.until)
    }

    pub fn is_cooling_down(&self, pod: &Pod) -> bool {
        let until = self.ledger.cooldowns.get(&workloads::key(pod));
        until.is_some_and(|until| self.now < *until)
    }

    /// An earlier move of its workload did not help.
    pub fn is_backed_off(&self, pod: &Pod) -> bool {
        // The key is a new string, which most cycles can do without.
        if self.ledger.back_offs.is_empty() {
            return false;
        }
        let back_off = self.ledger.back_offs.get(&workloads::key(pod));
        back_off.is_some_and(|back_off| self.now < back_off.until)
    }

    /// The cooldown that evicting the pod at this time would start.
    pub fn cooldown_for(&self, pod: &Pod, time: Millis) -> Option<Cooldown> {
        let length = self.cooldown.filter(|_| pod.is_live())?;
        Some(Cooldown::new(pod, time, length))
    }

    pub fn record_eviction(&mut self, pod: &Pod, result: &Answer, time: Millis) {
        if self.dry_run {
            return;
        }
        self.ledger
            .record_answer(&pod.uid, result, time, self.retry);
        if result.outcome().is_evicted()
            && let Some(cooldown) = self.cooldown_for(pod, time)
        {
            self.ledger.start_cooldown(cooldown);
        }
    }

    /// Notes a move, so that a later cycle can look for its replacement.
    pub fn follow(
        &mut self,
        pod: PodRef<'a>,
        strategy: &EnabledStrategy,
        workloads: &Workloads<'a>,
        time: Millis,
    ) {
        let (Some(workload), Some(node)) = (workloads.of(pod), pod.node()) else {
            return;
        };
        if self.dry_run {
            return;
        }
        let followed = self
            .ledger
            .followed
            .entry(workloads::key(&pod))
            .or_default();
        if followed.moves.is_empty() {
            followed
                .known
                .extend(workload.pods.iter().map(|pod| short_hash(&pod.uid)));
        }
        followed.moves.push(Move {
            at: time,
            uid: pod.uid.to_string(),
            from: node.name().into(),
            strategy: strategy.name.into(),
            profile: strategy.profile_name.clone(),
        });
    }

    /// The moves to follow up, by workload. Give each workload back to [`settle`](Self::settle).
    pub fn take_followed(&mut self) -> BTreeMap<String, Followed> {
        std::mem::take(&mut self.ledger.followed)
    }

    /// Backs a workload off if a move did not help, and goes on following those that are `open`.
    pub fn settle(&mut self, workload: String, open: Followed, ended: &[FollowedMove<'_>]) {
        let has = |wanted| ended.iter().any(|followed| followed.result == wanted);
        if has(FollowUp::CameBack) || has(FollowUp::Pending) {
            self.ledger.back_off(&workload, self.now);
        } else if has(FollowUp::Helped) {
            self.ledger.forgive(&workload, self.now);
        }
        if !open.moves.is_empty() {
            self.ledger.followed.insert(workload, open);
        }
    }
}
