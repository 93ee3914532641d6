//! What a drain may do, and the built-in policy that follows from that.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::strategy::EmptyNodes;
use crate::cycle::{
    CompiledPolicy, EnabledStrategy, MoveSettings, Needs, Profile, Protections, Surge,
};

#[derive(Clone, Copy)]
pub(crate) struct DrainOptions {
    /// Pods with no controller, running Jobs and pods that have opted out go too.
    pub force: bool,
    pub delete_emptydir_data: bool,
    /// Without it, a DaemonSet's pod is a blocker. It is never evicted.
    pub ignore_daemonsets: bool,
    /// In seconds. With `None`, each pod's own applies.
    pub grace_period: Option<i64>,
    pub move_timeout: Duration,
}

impl DrainOptions {
    /// The strategy and the profile that marks, evictions and Events name.
    pub const STRATEGY: &str = "Drain";
    pub const PROFILE: &str = "drain";

    pub fn move_settings(&self) -> MoveSettings {
        MoveSettings {
            surge: Surge::Preferred,
            steer: true,
            must_leave: true,
            timeout: self.move_timeout,
            ..MoveSettings::default()
        }
    }

    /// What a drain reads of the cluster.
    pub fn needs(&self) -> Needs {
        self.policy(&BTreeSet::new()).needs(true)
    }

    pub(super) fn policy(&self, nodes: &BTreeSet<String>) -> CompiledPolicy {
        let protections = Protections {
            jobs: !self.force,
            do_not_disrupt: !self.force,
            // `blockers::for_lack_of_flags` deals with these, by kubectl's rule.
            allows_bare: true,
            ..Protections::default()
        };
        let profile = Profile {
            protections,
            moves: Some(self.move_settings()),
            ..Profile::default()
        };
        let strategy = EnabledStrategy {
            name: Self::STRATEGY,
            profile_name: Self::PROFILE.into(),
            profile: 0,
            position: 0,
            implementation: Arc::new(EmptyNodes(nodes.clone())),
            waives_fit: false,
        };
        CompiledPolicy {
            grace_period: self.grace_period,
            min_ready_nodes: Some(1),
            selects_unready_nodes: true,
            profiles: vec![profile],
            strategies: vec![strategy],
            ..CompiledPolicy::default()
        }
    }
}
