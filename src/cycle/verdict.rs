//! What became of a pod that a strategy picked. Logs, metrics, events and `explain` print these.

use std::fmt;

use crate::placement::Misfit;

/// The answer to [`Cycle::evict`](super::Cycle::evict).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The cycle counts the pod as going, and against the limits. Despite the name, the pod may
    /// not have been evicted. This is the answer in each of these cases:
    ///
    /// - The API server accepted the eviction, or began it in the background.
    /// - The pod was queued as a move, because the policy has `moves`. The move may start later,
    ///   and may yet be called off or undone.
    /// - The request got no clear answer, as on a timeout. The pod may or may not be going.
    /// - This is a dry run, in which the pod would have gone.
    Evicted,
    /// The pod stays. The cycle has recorded why.
    Kept(Kept),
}

impl Outcome {
    /// Whether the cycle counts the pod as going: see [`Outcome::Evicted`].
    pub fn is_evicted(self) -> bool {
        self == Self::Evicted
    }
}

/// Why a pod stays. It displays as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kept(pub(crate) KeepReason);

impl Kept {
    /// A short name, which is the `reason` label of the metrics.
    pub fn label(self) -> &'static str {
        self.0.words().0
    }

    /// The sentence, without the setting of a policy that it displays with.
    pub(crate) fn sentence(self) -> &'static str {
        self.0.words().1
    }

    /// The setting that would change the verdict, if there is one.
    pub(crate) fn setting(self) -> Option<&'static str> {
        let (_, _, setting) = self.0.words();
        (!setting.is_empty()).then_some(setting)
    }
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.sentence())?;
        if let Some(setting) = self.setting() {
            write!(f, " (see {setting})")?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub(crate) enum Protection {
    Unreadable,
    Terminating,
    Static,
    Bare,
    FailedBare,
    DaemonSet,
    Critical,
    Priority,
    LocalStorage,
    Claim,
    SingleWriterClaim,
    ResourceClaim,
    NoBudget,
    Labels,
    Namespace,
    FewReplicas,
    Young,
    Annotated,
    PodOptedOut,
    NamespaceOptedOut,
    NamespaceUnseen,
    AutoscalerOptOut,
    Job,
}

/// Why a pod and its replacement cannot run at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub(crate) enum NoSurge {
    NotADeployment,
    Unseen,
    NotYetSeen,
    Recreate,
    Rollout,
    Quota,
    SingleWriterVolume,
    SelectedByHash,
    WouldBeAdopted,
    NoRoom,
}

impl NoSurge {
    /// Whether the obstacle goes away by itself. Such a pod waits, and is not evicted first.
    pub fn will_pass(self) -> bool {
        matches!(self, Self::Rollout | Self::NotYetSeen)
    }

    #[rustfmt::skip]
    pub fn sentence(self) -> &'static str {
        match self {
            Self::NotADeployment => "it cannot be surged, because only a Deployment's pods can",
            Self::Unseen => "it cannot be surged, because reseat cannot see its ReplicaSet or Deployment",
            Self::NotYetSeen => "it cannot be surged until reseat sees its ReplicaSet and Deployment",
            Self::Recreate => "it cannot be surged, because its Deployment has the strategy Recreate or maxSurge: 0",
            Self::Rollout => "it cannot be surged while its Deployment is rolling out, scaling or being deleted",
            Self::Quota => "it cannot be surged, because a ResourceQuota has no room for one more pod like it",
            Self::SingleWriterVolume => "it cannot be surged, because it has a ReadWriteOnce volume, or one that reseat cannot see",
            Self::SelectedByHash => "it cannot be surged, because a Service, disruption budget or NetworkPolicy selects it by pod-template-hash",
            Self::WouldBeAdopted => "it cannot be surged, because another controller selects it and would adopt it",
            Self::NoRoom => "it cannot be surged, because its replacement has no good place while the pod is still there",
        }
    }
}

/// Why a cycle must evict nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub(crate) enum StopReason {
    Stopping,
    Timeout,
    StaleView,
    Forbidden,
    Paused,
    NodesNotReady,
    PodsPending,
    TooFewNodes,
    StateUnavailable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub(crate) enum KeepReason {
    #[cfg_attr(test, strum(disabled))]
    Protected(Protection),
    #[cfg_attr(test, strum(disabled))]
    Halted(StopReason),
    #[cfg_attr(test, strum(disabled))]
    CannotSurge(NoSurge),
    #[cfg_attr(test, strum(disabled))]
    Unsuitable(Misfit),
    OutOfScope,
    NodeFit,
    NoSuitableNode,
    NoEmptierDomain,
    TotalLimit,
    NodeLimit,
    NamespaceLimit,
    SourceLimit,
    Budget,
    BudgetNeverAllows,
    BudgetLagging,
    SeveralBudgets,
    WorkloadBudget,
    WorkloadBudgetNeverAllows,
    HalfOfWorkload,
    SoleReplica,
    LastReady,
    ShortOfReady,
    ClusterInTrouble,
    SharedVolume,
    ClaimDeleted,
    EarlierPodUnready,
    CannotCreate,
    ServesWebhook,
    BreaksRule,
    LosesRedundancy,
    BudgetFailsToSync,
    Cooldown,
    OutsideWindow,
    OutsideOwnWindow,
    UnreadableWindow,
    RetryLater,
    Migrating,
    Moving,
    MovesNeedPrediction,
    BackedOff,
    ReplicaPending,
    FitsNowhere,
    ComesBack,
    NoBetter,
    EvictedAgain,
    RoomPromised,
    DestinationClosed,
    GroupFailed,
    NoTurn,
    CannotTaint,
    PolicyChanged,
    WorkloadMoving,
    UnseenVolume,
    Devices,
    UnseenDevices,
    JobWouldFail,
    QuotaInUse,
    OverQuota,
    GoalFailed,
    CannotEmpty,
    Unmeasured,
    Refused,
    NotProcessed,
    Gone,
    Changed,
}

impl From<KeepReason> for Outcome {
    fn from(why: KeepReason) -> Self {
        Self::Kept(Kept(why))
    }
}

impl KeepReason {
    /// Whether the pod has left its node all the same.
    pub fn means_gone(self) -> bool {
        matches!(self, Self::Gone | Self::Protected(Protection::Terminating))
    }

    /// Whether the pod stays only because of this cycle's other evictions, and can go in a later one.
    pub fn only_sets_the_pace(self) -> bool {
        matches!(
            self,
            Self::TotalLimit
                | Self::NodeLimit
                | Self::NamespaceLimit
                | Self::Budget
                | Self::WorkloadBudget
                | Self::HalfOfWorkload
                | Self::LastReady
                | Self::Cooldown
        )
    }

    /// Label, sentence and setting.
    #[rustfmt::skip]
    fn words(self) -> (&'static str, &'static str, &'static str) {
        use Protection as P;
        match self {
            Self::Protected(P::Unreadable) => ("unreadable", "part of it could not be understood", ""),
            Self::Protected(P::Terminating) => ("terminating", "it is already being deleted", ""),
            Self::Protected(P::Static) => ("static_pod", "it is a mirror or static pod", "the evict annotation"),
            Self::Protected(P::Bare) => ("no_owner", "it has no owner to replace it", "the evict annotation"),
            Self::Protected(P::FailedBare) => ("failed_bare_pod", "it has failed and has no owner", "podProtections.defaultDisabled: [FailedBarePods]"),
            Self::Protected(P::DaemonSet) => ("daemon_set", "it belongs to a DaemonSet", "podProtections.defaultDisabled: [DaemonSetPods]"),
            Self::Protected(P::Critical) => ("system_critical", "it is system-critical", "podProtections.defaultDisabled: [SystemCriticalPods]"),
            Self::Protected(P::Priority) => ("priority", "its priority is at or above the threshold", "priorityThreshold"),
            Self::Protected(P::LocalStorage) => ("local_storage", "it has local storage", "podProtections.defaultDisabled: [PodsWithLocalStorage]"),
            Self::Protected(P::Claim) => ("pvc", "it has a protected volume claim", "PodsWithPVC in podProtections.extraEnabled"),
            Self::Protected(P::SingleWriterClaim) => ("read_write_once", "it has a ReadWriteOnce volume, and need not move", "PodsWithReadWriteOnce in podProtections.extraEnabled"),
            Self::Protected(P::ResourceClaim) => ("resource_claims", "it has a resource claim", "PodsWithResourceClaims in podProtections.extraEnabled"),
            Self::Protected(P::NoBudget) => ("no_pdb", "no disruption budget covers it", "PodsWithoutPDB in podProtections.extraEnabled"),
            Self::Protected(P::Labels) => ("label_selector", "the evictor does not select its labels", "labelSelector"),
            Self::Protected(P::Namespace) => ("namespace_selector", "the evictor does not select its namespace", "namespaceLabelSelector"),
            Self::Protected(P::FewReplicas) => ("min_replicas", "its owner has too few replicas", "minReplicas"),
            Self::Protected(P::Young) => ("min_pod_age", "it started too recently", "minPodAge"),
            Self::Protected(P::Annotated) => ("prefer_no_eviction", "it is annotated prefer-no-eviction", "noEvictionPolicy"),
            Self::Protected(P::PodOptedOut) => ("do_not_disrupt", "its evict annotation says no", "podProtections.defaultDisabled: [DoNotDisrupt]"),
            Self::Protected(P::NamespaceOptedOut) => ("do_not_disrupt", "its namespace's evict annotation says no", "podProtections.defaultDisabled: [DoNotDisrupt]"),
            Self::Protected(P::NamespaceUnseen) => ("unseen_namespace", "reseat may not list namespaces, so it cannot tell whether the pod's has opted out", "podProtections.defaultDisabled: [DoNotDisrupt]"),
            Self::Protected(P::AutoscalerOptOut) => ("do_not_disrupt", "it is annotated so that autoscalers do not move it", "podProtections.defaultDisabled: [DoNotDisrupt]"),
            Self::Protected(P::Job) => ("job_pod", "it runs once, as a Job does, and its work would be lost", "podProtections.defaultDisabled: [JobPods]"),
            Self::Halted(StopReason::Stopping) => ("stopping", "reseat is shutting down or has lost its lease", ""),
            Self::Halted(StopReason::Timeout) => ("cycle_timeout", "the cycle ran out of time", "--cycle-timeout"),
            Self::Halted(StopReason::StaleView) => ("stale_view", "a watch is broken, so the view of the cluster may be stale", ""),
            Self::Halted(StopReason::Forbidden) => ("forbidden", "missing permission: create pods/eviction is forbidden", ""),
            Self::Halted(StopReason::Paused) => ("paused", "evictions are paused", "paused"),
            Self::Halted(StopReason::NodesNotReady) => ("nodes_not_ready", "too many nodes are not ready", "circuitBreaker.maxNotReadyNodesPercent"),
            Self::Halted(StopReason::PodsPending) => ("pods_pending", "too many pods are Pending", "circuitBreaker.maxPendingPodsPercent"),
            Self::Halted(StopReason::TooFewNodes) => ("too_few_nodes", "too few selected nodes are ready", "nodeSelector and minReadyNodes"),
            Self::Halted(StopReason::StateUnavailable) => ("state_unavailable", "a cooldown cannot be stored in the state ConfigMap", "--state-configmap"),
            Self::OutOfScope => ("out_of_scope", "it is not on a ready node that the profile selects", "nodeSelector"),
            Self::NodeFit => ("node_fit", "it fits on no other node", "nodeFit"),
            Self::NoSuitableNode => ("no_suitable_node", "it fits on no node that suits it better", ""),
            Self::NoEmptierDomain => ("no_emptier_domain", "it fits in no emptier domain", "topologyBalanceNodeFit"),
            Self::TotalLimit => ("total_limit", "the cycle's limit is reached", "maxNoOfPodsToEvictTotal"),
            Self::NodeLimit => ("node_limit", "its node's limit is reached", "maxNoOfPodsToEvictPerNode"),
            Self::NamespaceLimit => ("namespace_limit", "its namespace's limit is reached", "maxNoOfPodsToEvictPerNamespace"),
            Self::SourceLimit => ("strategy_node_limit", "the strategy's limit for its node is reached", "evictionLimits.node"),
            Self::Budget => ("pdb", "its PodDisruptionBudget allows no more disruptions for now", ""),
            Self::BudgetNeverAllows => ("pdb", "its PodDisruptionBudget can never allow an eviction, even with every pod healthy", ""),
            Self::BudgetLagging => ("pdb_lagging", "the status of its PodDisruptionBudget is out of date", ""),
            Self::SeveralBudgets => ("several_pdbs", "more than one PodDisruptionBudget covers it, which the API server refuses", ""),
            Self::WorkloadBudget => ("workload_budget", "too many of its workload's pods would be unavailable", "workloadBudget.maxUnavailable"),
            Self::WorkloadBudgetNeverAllows => ("workload_budget", "the budget comes to 0 pods for its workload, so it can never allow an eviction", "workloadBudget.maxUnavailable"),
            Self::HalfOfWorkload => ("half_of_workload", "more than half of its workload would be unavailable", "workloadBudget.maxUnavailable"),
            Self::SoleReplica => ("last_ready_pod", "it is its workload's only pod, and need not move; a second replica, or a surge if it is a Deployment's, would spare it the downtime", "moves.surge and allowDowntime"),
            Self::LastReady => ("last_ready_pod", "it is its workload's last Ready pod, until another replica is Ready", "allowDowntime"),
            Self::ShortOfReady => ("short_of_ready_pods", "its workload has fewer Ready pods than it wants, so a surge could not end", ""),
            Self::ClusterInTrouble => ("cluster_in_trouble", "it need not move, and more than a fifth of the nodes went down in the last hour", "circuitBreaker.maxNotReadyNodesPercent"),
            Self::SharedVolume => ("shared_volume", "another pod holds its ReadWriteOnce volume, so its replacement could not start on another node", ""),
            Self::ClaimDeleted => ("claim_deleted", "its volume claim is being deleted, and only this pod keeps the data", ""),
            Self::EarlierPodUnready => ("earlier_pod_unready", "its StatefulSet would not make it again until the pods before it are Ready", ""),
            Self::CannotCreate => ("cannot_create", "its ReplicaSet is failing to create pods, so it would get no replacement", ""),
            Self::ServesWebhook => ("serves_webhook", "it is the only Ready pod of a webhook that must admit its replacement", "moves.surge"),
            Self::BreaksRule => ("would_break_rule", "the scheduler could put its replacement where a required spread or affinity no longer holds once the pod has gone", ""),
            Self::LosesRedundancy => ("would_lose_redundancy", "its replacement could join all other replicas on one node, or give up a soft spread or anti-affinity", "keepRedundancy"),
            Self::Unsuitable(Misfit::System) => ("unsuitable_node", "the scheduler could put its replacement on an operating system that its workload neither names nor runs on", "a nodeSelector on kubernetes.io/os"),
            Self::Unsuitable(Misfit::Processor) => ("unsuitable_node", "the scheduler could put its replacement on a processor that its workload neither names nor runs on", "a node affinity on kubernetes.io/arch"),
            Self::Unsuitable(Misfit::Driver) => ("unsuitable_node", "the scheduler could put its replacement on a node that lacks its volume's CSI driver", ""),
            Self::BudgetFailsToSync => ("pdb", "the disruption controller cannot count the pods of its PodDisruptionBudget, which so allows no eviction", ""),
            Self::Cooldown => ("cooldown", "its workload lost a pod too recently", "workloadBudget.cooldown"),
            Self::OutsideWindow => ("outside_window", "no time window of the profile is open", "windows"),
            Self::OutsideOwnWindow => ("outside_own_window", "the window in its reseat/window annotation, or its namespace's, is closed", "the annotation reseat/window"),
            Self::UnreadableWindow => ("unreadable_window", "its reseat/window annotation, or its namespace's, is not like `0 22 * * 1-5 for 6h Europe/Berlin`", "the annotation reseat/window"),
            Self::RetryLater => ("retry_later", "its last eviction was refused, and the next try is not due", "--retry-base-delay"),
            Self::Migrating => ("migrating", "its eviction is under way in the background", ""),
            Self::Moving => ("moving", "it is being moved already", ""),
            Self::MovesNeedPrediction => ("moves_need_prediction", "the policy has moves, which cannot work with prediction off", "--prediction"),
            Self::CannotSurge(why) => ("cannot_surge", why.sentence(), "moves.surge"),
            Self::BackedOff => ("backed_off", "the last move of its workload did not help", ""),
            Self::ReplicaPending => ("replica_pending", "another replica of its workload is still waiting for a node", ""),
            Self::FitsNowhere => ("fits_nowhere", "its replacement would fit on no node", "evictWhenNoNodeFits"),
            Self::ComesBack => ("would_come_back", "the scheduler could put its replacement back on the same node", ""),
            Self::NoBetter => ("no_better", "the scheduler could put its replacement on a node that is no better", ""),
            Self::EvictedAgain => ("would_be_evicted_again", "the scheduler could put its replacement where a strategy would evict it again", ""),
            Self::RoomPromised => ("room_promised", "its replacement could take room that an earlier replacement is waiting for", ""),
            Self::DestinationClosed => ("destination_closed", "the scheduler could put its replacement on a node that is being emptied or removed", ""),
            Self::GroupFailed => ("group_failed", "another move from its node has failed, so the node would not be freed", ""),
            Self::UnseenVolume => ("unseen_volume", "reseat cannot tell which nodes one of its volumes will reach", "the permission to list persistentvolumes and storageclasses"),
            Self::NoTurn => ("no_turn", "its turn did not come before the timeout", "moves.timeout"),
            Self::CannotTaint => ("cannot_taint", "a node that it must be steered past cannot be tainted", ""),
            Self::PolicyChanged => ("policy_changed", "the policy was edited while its move waited", ""),
            Self::WorkloadMoving => ("workload_moving", "another pod of its workload is in mid-move", ""),
            Self::Devices => ("unmodelled_devices", "counting free devices cannot tell where its resource claims could be met", "--prediction"),
            Self::UnseenDevices => ("unmodelled_devices", "reseat cannot see its resource claims, or which devices would meet them", "the permission to list resourceclaims, resourceclaimtemplates, resourceslices and deviceclasses"),
            Self::JobWouldFail => ("job_would_fail", "the eviction could fail its Job for good", "the Job's backoffLimit and podFailurePolicy"),
            Self::OverQuota => ("over_quota", "its namespace is over a ResourceQuota, so no replacement could be created", ""),
            Self::QuotaInUse => ("quota_in_use", "other moves are using the room that its ResourceQuota has for a surge", ""),
            Self::GoalFailed => ("goal_failed", "the strategy failed while it rated the nodes", ""),
            Self::CannotEmpty => ("cannot_empty_node", "another pod of its node must stay, so the node would not be freed", ""),
            Self::Unmeasured => ("unmeasured", "the metrics API has no fresh reading for it", ""),
            Self::Refused => ("refused", "the API server refused the eviction", ""),
            Self::NotProcessed => ("not_processed", "the API server was throttling requests, or rejected the credentials", ""),
            Self::Gone => ("gone", "it is already gone", ""),
            Self::Changed => ("changed", "it, its node or its destination has changed since the decision", ""),
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn the_manual_lists_every_reason() {
        let protections = Protection::iter().map(KeepReason::Protected);
        let stops = StopReason::iter().map(KeepReason::Halted);
        let mut table = String::from("| `reason` | The pod stays because | See |\n|---|---|---|\n");
        for reason in protections
            .chain(stops)
            .chain(KeepReason::iter())
            .chain(Misfit::iter().map(KeepReason::Unsuitable))
            .chain(NoSurge::iter().map(KeepReason::CannotSurge))
        {
            let (label, sentence, setting) = reason.words();
            table += &format!("| `{label}` | {sentence} | {setting} |\n");
        }
        crate::manual::assert_generated("docs/reference/metrics.md", "reasons", &table);
    }
}
