//! What outlives a cycle. Every entry expires.
//!
//! This is the stored format of the state ConfigMap, version 1: times are milliseconds since the
//! epoch, pods go by UID and workloads by `namespace/kind/name`.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    cluster::{Millis, Pod, fingerprint, millis},
    cycle::{answer::Answer, workloads},
    retry::RateLimiter,
};

pub(super) const MINUTE: Millis = 60_000;
const DAY: Millis = 24 * 60 * MINUTE;
/// A replacement that has not appeared by then is not looked for any more.
pub(super) const GIVE_UP_AFTER: Millis = 60 * MINUTE;

/// How long a watch may take to show an eviction.
const WATCH_LAG: Millis = 2 * MINUTE;
/// An eviction that got no clear answer counts as made for this long, in case the watch shows it.
const DOUBT_LASTS: Millis = 3000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Ledger {
    pub refusals: BTreeMap<String, BackOff>,
    /// Evicted pods that a watch may still show as running, and until when we allow for that.
    pub evicted: BTreeMap<String, Millis>,
    /// When each background eviction was asked for.
    pub migrations: BTreeMap<String, Migration>,
    /// Until when each workload loses no further pod.
    pub cooldowns: BTreeMap<String, Millis>,
    /// Workloads whose moves did not help.
    pub back_offs: BTreeMap<String, BackOff>,
    /// Workloads with replacements still to be seen.
    pub followed: BTreeMap<String, Followed>,
}

/// Failures in a row, and the time of the next try.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct BackOff {
    pub until: Millis,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Migration {
    pub since: Millis,
    /// The pod has had the `eviction-in-progress` annotation.
    pub confirmed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Followed {
    pub moves: Vec<Move>,
    /// The [`short_hash`] of each pod that is no replacement. Clocks differ, so creation times cannot tell.
    pub known: BTreeSet<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Move {
    pub at: Millis,
    /// That of the evicted pod, by which the history knows it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
    pub from: String,
    pub strategy: String,
    pub profile: String,
}

/// A workload loses no further pod until then.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cooldown {
    pub workload: String,
    pub until: Millis,
}

impl Cooldown {
    /// The one that starts when the pod goes.
    pub fn new(pod: &Pod, start: Millis, length: Duration) -> Self {
        Self {
            workload: workloads::key(pod),
            until: start.saturating_add(millis(length)),
        }
    }
}

pub(super) fn short_hash(uid: &str) -> u32 {
    let hash = fingerprint(uid);
    (hash ^ hash >> 32) as u32
}

impl Ledger {
    pub fn expire(&mut self, now: Millis, retry: &dyn RateLimiter) {
        self.refusals.retain(|uid, refusal| {
            let lasts = now < refusal.until.saturating_add(DAY);
            if !lasts {
                retry.forget(uid);
            }
            lasts
        });
        self.evicted.retain(|_, until| now < *until);
        self.cooldowns.retain(|_, until| now < *until);
        self.back_offs
            .retain(|_, back_off| now < back_off.until.saturating_add(2 * DAY));
    }

    /// For a cycle that does not look for replacements, as when it is paused.
    pub fn forget_lost_moves(&mut self, now: Millis) {
        for followed in self.followed.values_mut() {
            followed
                .moves
                .retain(|moved| now.saturating_sub(moved.at) < GIVE_UP_AFTER);
        }
        self.followed
            .retain(|_, followed| !followed.moves.is_empty());
    }

    pub fn start_cooldown(&mut self, cooldown: Cooldown) {
        self.cooldowns.insert(cooldown.workload, cooldown.until);
    }

    /// Takes in what came of the eviction of the pod with this UID.
    pub fn record_answer(
        &mut self,
        uid: &str,
        answer: &Answer,
        now: Millis,
        retry: &dyn RateLimiter,
    ) {
        match answer {
            Answer::PutOff(_) | Answer::Refused(_) => self.refuse(uid, now, retry),
            Answer::Unknown(_) => {
                self.evicted.insert(uid.into(), now + DOUBT_LASTS);
                self.refuse(uid, now, retry);
            }
            Answer::Migrating => {
                let migration = Migration {
                    since: now,
                    confirmed: false,
                };
                self.migrations.insert(uid.into(), migration);
            }
            Answer::Done => {
                self.evicted.insert(uid.into(), now + WATCH_LAG);
                self.refusals.remove(uid);
                retry.forget(uid);
            }
            _ => {}
        }
    }

    /// Takes in what another ledger says of one pod and its workload.
    pub fn copy_entries_of(&mut self, pod: &Pod, from: &Self) {
        fn copy<V: Clone>(ours: &mut BTreeMap<String, V>, theirs: &BTreeMap<String, V>, key: &str) {
            if let Some(value) = theirs.get(key) {
                ours.insert(key.into(), value.clone());
            }
        }
        let workload = workloads::key(pod);
        copy(&mut self.refusals, &from.refusals, &pod.uid);
        copy(&mut self.evicted, &from.evicted, &pod.uid);
        copy(&mut self.migrations, &from.migrations, &pod.uid);
        copy(&mut self.cooldowns, &from.cooldowns, &workload);
        copy(&mut self.followed, &from.followed, &workload);
    }

    /// Puts off the next try at a pod whose eviction was refused.
    fn refuse(&mut self, uid: &str, now: Millis, retry: &dyn RateLimiter) {
        let refusal = self.refusals.entry(uid.into()).or_default();
        // A new process must catch its limiter up on the failures that the stored ledger counts.
        for earlier in retry.retries(uid)..refusal.count.min(64) {
            if retry.retries(uid) < earlier {
                break;
            }
            retry.when(uid);
        }
        *refusal = BackOff {
            until: now.saturating_add(millis(retry.when(uid))),
            count: refusal.count.saturating_add(1),
        };
    }

    /// Holds a workload's moves for 10 minutes, and twice as long each time, up to a day.
    pub fn back_off(&mut self, workload: &str, now: Millis) {
        let back_off = self.back_offs.entry(workload.into()).or_default();
        back_off.until = now + ((10 * MINUTE) << back_off.count.min(8)).min(DAY);
        back_off.count = back_off.count.saturating_add(1);
    }

    /// A move has helped, so the next back-off starts from 10 minutes again.
    pub fn forgive(&mut self, workload: &str, now: Millis) {
        if self
            .back_offs
            .get(workload)
            .is_some_and(|back_off| back_off.until <= now)
        {
            self.back_offs.remove(workload);
        }
    }

    /// Takes in what another writer has changed since both had `base`.
    pub fn merge(&mut self, base: &Self, theirs: &Self) {
        merge_map(
            &mut self.refusals,
            &base.refusals,
            &theirs.refusals,
            keep_later,
        );
        merge_map(
            &mut self.evicted,
            &base.evicted,
            &theirs.evicted,
            keep_later,
        );
        merge_map(
            &mut self.migrations,
            &base.migrations,
            &theirs.migrations,
            keep_later,
        );
        merge_map(
            &mut self.cooldowns,
            &base.cooldowns,
            &theirs.cooldowns,
            keep_later,
        );
        merge_map(
            &mut self.back_offs,
            &base.back_offs,
            &theirs.back_offs,
            keep_later,
        );
        merge_map(
            &mut self.followed,
            &base.followed,
            &theirs.followed,
            keep_both,
        );
    }

    /// Drops half of the kind of entry that matters least. False if nothing was left to drop.
    pub fn shed(&mut self) -> bool {
        halve(&mut self.evicted, |until| *until)
            || halve(&mut self.refusals, |refusal| refusal.until)
            || halve(&mut self.followed, |followed| {
                std::cmp::Reverse(followed.known.len())
            })
            || halve(&mut self.migrations, |migration| migration.since)
            || halve(&mut self.back_offs, |back_off| back_off.until)
            || halve(&mut self.cooldowns, |until| *until)
    }
}

/// A three-way merge. `combine` settles an entry that both writers have changed.
fn merge_map<V: Clone + Eq>(
    ours: &mut BTreeMap<String, V>,
    base: &BTreeMap<String, V>,
    theirs: &BTreeMap<String, V>,
    combine: fn(&mut V, &V),
) {
    let is_changed = |key: &String, value: &V| base.get(key) != Some(value);
    ours.retain(|key, value| theirs.contains_key(key) || is_changed(key, value));
    for (key, value) in theirs {
        if !is_changed(key, value) {
            continue;
        }
        match ours.get_mut(key) {
            Some(own) if is_changed(key, own) => combine(own, value),
            _ => {
                ours.insert(key.clone(), value.clone());
            }
        }
    }
}

fn keep_later<V: Copy + Ord>(ours: &mut V, theirs: &V) {
    *ours = (*ours).max(*theirs);
}

fn keep_both(ours: &mut Followed, theirs: &Followed) {
    for moved in &theirs.moves {
        if !ours.moves.contains(moved) {
            ours.moves.push(moved.clone());
        }
    }
    ours.known.extend(&theirs.known);
}

/// Drops the half of the entries that is worth least. False if there were none.
fn halve<V, K: Ord>(map: &mut BTreeMap<String, V>, worth: impl Fn(&V) -> K) -> bool {
    let mut keys: Vec<_> = map
        .iter()
        .map(|(key, value)| (worth(value), key.clone()))
        .collect();
    keys.sort_unstable();
    for (_, key) in &keys[..keys.len().div_ceil(2)] {
        map.remove(key);
    }
    !keys.is_empty()
}
