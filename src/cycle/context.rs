//! What stays the same for a whole cycle.

use std::{cell::RefCell, rc::Rc};

use foldhash::HashMap;

use super::{
    EnabledStrategy, Profile, Rules, UsageProvider, admission::Facts, verdict::KeepReason,
    window::Window, workloads::Workloads,
};
use crate::{
    cluster::{Millis, NodeRef, PodRef, Prices, Snapshot},
    placement::{Index, NodeSet},
};

pub(super) struct Context<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a Rules,
    pub usage: &'a dyn UsageProvider,
    pub prices: &'a Prices,
    pub now: Millis,
    /// `--prediction` is on.
    pub predicts: bool,
    /// Optional moves must wait.
    pub is_in_trouble: bool,
    pub workloads: Workloads<'a>,
    /// By profile.
    scopes: Vec<Scope<'a>>,
    /// What each `reseat/window` text comes to at this time. Many pods share one.
    windows: RefCell<HashMap<&'a str, Result<Millis, KeepReason>>>,
}

/// Where and when a profile works.
pub(super) struct Scope<'a> {
    /// The ready nodes that the policy and the profile both select.
    pub nodes: Rc<[NodeRef<'a>]>,
    /// The same nodes.
    pub set: Rc<NodeSet>,
    /// Where `nodeFit` looks.
    pub fit_among: Vec<NodeRef<'a>>,
    /// When its time window closes: `None` if it is shut.
    pub open_until: Option<Millis>,
}

impl<'a> Context<'a> {
    pub fn new(
        policy: &'a Rules,
        index: &Index<'a>,
        usage: &'a dyn UsageProvider,
        prices: &'a Prices,
        now: Millis,
        predicts: bool,
    ) -> Self {
        let snapshot = index.snapshot;
        let profiles = policy.profiles.iter();
        Self {
            snapshot,
            policy,
            usage,
            prices,
            now,
            predicts,
            is_in_trouble: policy.breaker.holds_optional_moves(snapshot, now),
            workloads: Workloads::new(snapshot),
            windows: RefCell::default(),
            scopes: profiles
                .map(|profile| Scope::new(policy, profile, index, now))
                .collect(),
        }
    }

    pub fn profile(&self, strategy: &EnabledStrategy) -> &'a Profile {
        &self.policy.profiles[strategy.profile]
    }

    /// When the first of the pod's own windows closes, if they are all open.
    pub fn own_windows_close(&self, pod: PodRef<'a>) -> Result<Millis, KeepReason> {
        let mut known = self.windows.borrow_mut();
        let mut first = Millis::MAX;
        for text in self.snapshot.windows_of(pod.get()) {
            let closes = known.entry(text).or_insert_with(|| {
                let window = Window::parse(text).map_err(|_| KeepReason::UnreadableWindow)?;
                window.closes(self.now).ok_or(KeepReason::OutsideOwnWindow)
            });
            first = first.min((*closes)?);
        }
        Ok(first)
    }

    pub fn scope(&self, strategy: &EnabledStrategy) -> &Scope<'a> {
        &self.scopes[strategy.profile]
    }

    pub fn facts(&self) -> Facts<'_, 'a> {
        Facts {
            snapshot: self.snapshot,
            workloads: &self.workloads,
            now: self.now,
            predicts: self.predicts,
        }
    }
}

impl<'a> Scope<'a> {
    fn new(policy: &Rules, profile: &Profile, index: &Index<'a>, now: Millis) -> Self {
        let snapshot = index.snapshot;
        let set = NodeSet::of(snapshot, |node| {
            policy.selects(&node) && profile.node_selector.matches(&node.labels)
        });
        let fit_among = match &profile.protections.fit_among {
            Some(selector) => snapshot
                .nodes()
                .filter(|node| selector.matches(&node.labels))
                .collect(),
            None => Vec::new(),
        };
        Self {
            nodes: snapshot
                .nodes()
                .filter(|node| set.contains(*node))
                .collect(),
            set: index.share(set),
            fit_among,
            open_until: profile.open_until(now),
        }
    }

    pub fn has_node_of(&self, pod: PodRef<'_>) -> bool {
        pod.node().is_some_and(|node| self.set.contains(node))
    }
}
