//! Why a node that is in use is not emptied.

use std::fmt;

use crate::{
    cluster::PodRef,
    cycle::{KeepReason, Kept, NoSurge},
};

const EXCLUDED: &str = "evictableNamespaces excludes it";

#[derive(Clone, Copy)]
pub(super) enum Pin<'a> {
    /// A protection, a budget, a limit or the prediction keeps this pod.
    Pod(PodRef<'a>, KeepReason),
    ExcludedNamespace(PodRef<'a>),
    /// A Pending pod could run there.
    WantedBy(PodRef<'a>),
    /// A Pending pod, or this pod's replacement, is about to land there.
    Expects(PodRef<'a>),
    Draining,
    /// Karpenter is to replace it.
    Drifted,
    Cordoned,
    /// Karpenter would not remove it.
    PoolKeepsIt,
    /// There are prices, and it has none, or is free.
    SavesNothing,
    /// This pod would need its room if another node failed.
    SpareFor(PodRef<'a>),
    MustBeKept,
    ControlPlane,
    Young,
    /// reseat has marked it: it was emptied and needed again, or a move is steered past it.
    Marked,
    JustFilled,
    /// This pod fits on none of the nodes that stay.
    NoRoomFor(PodRef<'a>),
    /// It has room on some, but its workload would lose redundancy there.
    Redundancy(PodRef<'a>),
    /// The nodes that stay have too little room between them.
    Needed,
    /// It is in the set, and `maxNodes` or a limit on evictions leaves it to a later cycle.
    Later,
    /// It is in the set, but its pods would be spread over the nodes that are to be emptied.
    SchedulerSpreads,
}

impl<'a> Pin<'a> {
    /// The `reason` label of the metric.
    pub fn label(self) -> &'static str {
        match self {
            Self::Pod(_, why) => Kept(why).label(),
            Self::ExcludedNamespace(_) => "excluded_namespace",
            Self::WantedBy(_) => "pod_pending",
            Self::Expects(_) => "pod_expected",
            Self::Draining => "draining",
            Self::Drifted => "drifted",
            Self::PoolKeepsIt => "node_pool",
            Self::SavesNothing => "no_price",
            Self::SpareFor(_) => "spare_nodes",
            Self::Cordoned => "cordoned",
            Self::MustBeKept => "scale_down_disabled",
            Self::ControlPlane => "control_plane",
            Self::Young => "min_node_age",
            Self::Marked => "resting",
            Self::JustFilled => "just_filled",
            Self::NoRoomFor(_) | Self::Needed => "no_room",
            Self::Redundancy(_) => Kept(KeepReason::LosesRedundancy).label(),
            Self::Later => "later_cycle",
            Self::SchedulerSpreads => "scheduler_spreads",
        }
    }

    pub fn pod(self) -> Option<PodRef<'a>> {
        match self {
            Self::Pod(pod, _)
            | Self::ExcludedNamespace(pod)
            | Self::WantedBy(pod)
            | Self::Expects(pod)
            | Self::SpareFor(pod)
            | Self::Redundancy(pod)
            | Self::NoRoomFor(pod) => Some(pod),
            _ => None,
        }
    }

    /// `None` unless a pod of the node may not move, even with all of its siblings Ready.
    pub fn why_pod_stays(self) -> Option<String> {
        match self {
            Self::Pod(
                _,
                KeepReason::Budget
                | KeepReason::HalfOfWorkload
                | KeepReason::LastReady
                | KeepReason::ShortOfReady
                | KeepReason::EarlierPodUnready
                | KeepReason::ClusterInTrouble
                | KeepReason::CannotSurge(NoSurge::Rollout),
            ) => None,
            Self::Pod(_, why) => Some(Kept(why).to_string()),
            Self::ExcludedNamespace(_) => Some(EXCLUDED.into()),
            _ => None,
        }
    }
}

impl fmt::Display for Pin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod(pod, why) => write!(f, "{pod} stays, because {}", Kept(*why)),
            Self::ExcludedNamespace(pod) => write!(f, "{pod} stays, because {EXCLUDED}"),
            Self::WantedBy(pod) => write!(f, "{pod} is Pending, and could use its room"),
            Self::Expects(pod) => write!(f, "a new pod like {pod} is about to land on it"),
            Self::Draining => f.write_str("an autoscaler is draining it"),
            Self::Drifted => f.write_str("it has drifted, and Karpenter is to replace it"),
Self::PoolKeepsIt => f.write_str("Karpenter would not remove it now (see its NodePool's budgets, consolidateAfter and replicas)"),
Self::SavesNothing => f.write_str("it has no price, or a price of 0, so freeing it would save nothing (see --prices)"),
Self::SpareFor(pod) => write!(f, "without it, {pod} would find no place if a node failed (see spareNodes)"),
Self::Cordoned => f.write_str("it is cordoned"),
            Self::MustBeKept => f.write_str(
                "it is annotated scale-down-disabled or do-not-disrupt \
                 (see podProtections.defaultDisabled: [DoNotDisrupt])",
            ),
            Self::ControlPlane => f.write_str("it is part of the control plane"),
            Self::Young => f.write_str("it joined too recently (see minNodeAge)"),
            Self::Marked => f.write_str(
                "it was emptied and then needed again, or is tainted for another move \
                 (see keepEmptyFor)",
            ),
            Self::JustFilled => f.write_str(
                "it is nearly full, and may hold pods that have just been moved (see keepEmptyFor)",
            ),
            Self::NoRoomFor(pod) => {
                write!(f, "{pod} fits on none of the other nodes that stay in use")
            }
            Self::Redundancy(pod) => write!(
                f,
                "{pod} stays, because its workload would lose redundancy on any node with room (see keepRedundancy)"
            ),
            Self::Needed => f.write_str("the other nodes that stay have no room for its pods"),
            Self::Later => {
                f.write_str("a later cycle can empty it (see maxNodes and the limits on evictions)")
            }
            Self::SchedulerSpreads => f.write_str(
                "it could be emptied, but the scheduler would spread its pods (see moves.steer)",
            ),
        }
    }
}
