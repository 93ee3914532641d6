//! What a drain may do, and the built-in policy that follows from that.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::strategy::EmptyNodes;
use crate::{
    cluster::Selector,
    cycle::{
        CompiledPolicy, EnabledStrategy, MoveSettings, Needs, Profile, Protections, Rules, Surge,
        Urgency,
    },
};

#[derive(Clone)]
pub(crate) struct DrainOptions {
    /// Pods with no controller, running Jobs and pods that have opted out go too.
    pub force: bool,
    pub delete_emptydir_data: bool,
    /// Without it, a DaemonSet's pod is a blocker. It is never evicted.
    pub ignore_daemonsets: bool,
    /// In seconds. With `None`, each pod's own applies.
    pub grace_period: Option<i64>,
    pub move_timeout: Duration,
    /// See [`MoveSettings::handover`].
    pub handover: Duration,
    /// Pods that run once are waited for, and not evicted.
    pub wait_for_jobs: bool,
    /// All other pods are ignored.
    pub pod_selector: Selector,
    /// A pod whose deletion has been due for longer is ignored too.
    pub skip_deleted_after: Option<Duration>,
    /// So are the pods with these UIDs, which a drain under way has given up on.
    pub left_out: BTreeSet<Box<str>>,
}

/// As `reseat drain` with no flag.
impl Default for DrainOptions {
    fn default() -> Self {
        let moves = MoveSettings::default();
        Self {
            force: false,
            delete_emptydir_data: false,
            ignore_daemonsets: true,
            grace_period: None,
            move_timeout: moves.timeout,
            handover: moves.handover,
            wait_for_jobs: false,
            pod_selector: Selector::default(),
            skip_deleted_after: None,
            left_out: BTreeSet::new(),
        }
    }
}

impl DrainOptions {
    /// The strategy and the profile that marks, evictions and Events name.
    pub const STRATEGY: &str = "Drain";
    pub const PROFILE: &str = "drain";

    pub fn move_settings(&self) -> MoveSettings {
        MoveSettings {
            surge: Surge::Preferred,
            steer: true,
            urgency: if self.force {
                Urgency::ForcedDrain
            } else {
                Urgency::Drain
            },
            handover: self.handover,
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
            needs: Needs::default(),
            waives_fit: false,
        };
        let mut policy = CompiledPolicy::new(Rules {
            grace_period: self.grace_period,
            min_ready_nodes: Some(1),
            selects_unready_nodes: true,
            profiles: vec![profile],
            ..Rules::default()
        });
        policy.insert(
            0,
            strategy,
            Arc::new(EmptyNodes {
                nodes: nodes.clone(),
                options: self.clone(),
            }),
        );
        policy
    }
}
