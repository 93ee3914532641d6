use std::{cmp::Ordering, fmt, time::Duration};

use super::{
    Labels, Millis, Resources, Text, annotation, fingerprint,
    marks::{NodeMark, UnreadableMark},
};
use crate::text::duration;

/// What decisions read of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub(crate) name: Text,
    pub(crate) labels: Labels,
    /// Only those in [`annotation::ON_NODES`].
    pub(crate) annotations: Labels,
    pub(crate) created: Option<Millis>,
    /// The precondition for writing taints. `reseat snapshot` leaves it out.
    pub(crate) resource_version: Text,
    /// Without reseat's own, so that no rule and no comparison sees that one.
    pub(crate) taints: Box<[Taint]>,
    /// The position of reseat's own taint in `spec.taints`, if it has it.
    pub(crate) own_taint: Option<usize>,
    /// It has some annotation, kept or not. A JSON patch must create the map if it has none.
    pub(crate) has_annotations: bool,
    pub(crate) cordoned: bool,
    pub(crate) ready: bool,
    /// When it stopped being ready, if it is down and says so.
    pub(crate) down_since: Option<Millis>,
    pub(crate) allocatable: Resources,
    /// [`image_id`] and size in bytes, sorted.
    pub(crate) images: Box<[(u64, i64)]>,
    /// The minor version of the kubelet, which the scheduler's is at least.
    pub(crate) kubelet_minor: Option<u32>,
}

impl Node {
    /// Only a kubelet confirms that a pod has ended, so a dead node's pods stay Terminating.
    pub(crate) const HOW_TO_RELEASE_PODS: &str = "once the machine is off, delete the node, or taint it \
        node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";

    const CONTROL_PLANE_ROLES: [&str; 4] = [
        "node-role.kubernetes.io/control-plane",
        "node-role.kubernetes.io/controlplane",
        "node-role.kubernetes.io/master",
        "node-role.kubernetes.io/etcd",
    ];

    /// The node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The node's labels.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// Whether the node is marked unschedulable.
    pub fn is_cordoned(&self) -> bool {
        self.cordoned
    }

    /// What the node offers of a resource: millicores for `cpu`, else whole units.
    pub fn allocatable(&self, resource: &str) -> i64 {
        self.allocatable.get(resource)
    }

    pub(crate) fn has_image(&self, id: u64) -> bool {
        self.images
            .binary_search_by_key(&id, |image| image.0)
            .is_ok()
    }

    /// `None` if it has no mark.
    pub(crate) fn mark(&self) -> Option<Result<NodeMark, UnreadableMark>> {
        self.annotations.get(annotation::TAINT).map(NodeMark::parse)
    }

    /// Cluster Autoscaler finds it unneeded, or reseat keeps it empty or steers pods past it.
    pub(crate) fn is_due_for_removal(&self) -> bool {
        self.own_taint.is_some() || self.is_unneeded()
    }

    /// Cluster Autoscaler has found that it could do without it.
    pub(crate) fn is_unneeded(&self) -> bool {
        self.taints
            .iter()
            .any(|taint| *taint.key == *"DeletionCandidateOfClusterAutoscaler")
    }

    /// Cluster Autoscaler or Karpenter is taking its pods off.
    pub(crate) fn is_being_drained(&self) -> bool {
        let keys = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];
        self.taints.iter().any(|taint| keys.contains(&&*taint.key))
    }

    /// Whether an autoscaler is told never to remove the node, so that emptying it gains nothing.
    pub(crate) fn must_be_kept(&self) -> bool {
        let keys = [
            annotation::SCALE_DOWN_DISABLED,
            annotation::DO_NOT_DISRUPT,
            annotation::REMOVAL_DISABLED,
        ];
        keys.iter()
            .any(|key| self.annotations.get(key) == Some("true"))
            || self.labels.get(annotation::REMOVAL_DISABLED) == Some("true")
    }

    /// Whether it would lower the bill to leave it empty.
    pub(crate) fn could_be_removed(&self) -> bool {
        let is_out_of_use = self.cordoned || self.is_being_drained();
        !is_out_of_use && !self.must_be_kept() && !self.is_control_plane() && !self.is_virtual()
    }

    /// In words, for a node that is not ready.
    pub(crate) fn outage(&self, now: Millis) -> String {
        let elapsed = self
            .down_since
            .and_then(|since| u64::try_from(now.saturating_sub(since)).ok());
        match elapsed.map(Duration::from_millis) {
            Some(elapsed) => format!("it has been down for {}", duration::rough(elapsed)),
            None => "it is down".into(),
        }
    }

    /// Whether its pods are about to go: it is down, cordoned or being drained.
    pub(crate) fn is_losing_its_pods(&self) -> bool {
        !self.ready || self.cordoned || self.is_being_drained()
    }

    /// Whether a move may end there.
    pub(crate) fn takes_pods(&self) -> bool {
        !self.is_losing_its_pods() && !self.is_due_for_removal()
    }

    /// It stands for a service that starts each pod on a machine of its own, so its size means
    /// nothing, and emptying it saves nothing.
    pub(crate) fn is_virtual(&self) -> bool {
        let is_virtual_kubelet = |taint: &Taint| *taint.key == *"virtual-kubelet.io/provider";
        self.labels.get("type") == Some("virtual-kubelet")
            || self.taints.iter().any(is_virtual_kubelet)
            || self.is_fargate()
    }

    /// It was made for one pod, and goes with that pod.
    pub(crate) fn is_fargate(&self) -> bool {
        self.labels.get("eks.amazonaws.com/compute-type") == Some("fargate")
    }

    /// No autoscaler removes it. Small clusters leave it untainted.
    pub(crate) fn is_control_plane(&self) -> bool {
        let mut roles = Self::CONTROL_PLANE_ROLES.iter();
        roles.any(|role| self.labels.get(role).is_some()) || self.is_kept_for_control_plane()
    }

    /// A taint keeps ordinary pods off this node of the control plane.
    pub(crate) fn is_kept_for_control_plane(&self) -> bool {
        let mut taints = self.taints.iter();
        taints.any(|taint| taint.is_hard() && Self::CONTROL_PLANE_ROLES.contains(&&*taint.key))
    }

    /// Whether a decision about one version of a node still holds for another. Images and the
    /// resource version are left out, because they change all the time.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.labels == other.labels
            && self.taints == other.taints
            && self.cordoned == other.cordoned
            && self.ready == other.ready
            && self.allocatable == other.allocatable
            && self.must_be_kept() == other.must_be_kept()
    }
}

/// Nodes list many long image names, and only equality matters. No tag means `latest`.
pub(crate) fn image_id(name: &str) -> u64 {
    if name.rfind(':') > name.rfind('/') {
        fingerprint(name)
    } else {
        fingerprint(&format!("{name}:latest"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Effect,
}

impl Taint {
    /// The key of reseat's own soft taint.
    pub const AVOID: &str = "reseat/avoid";

    /// The taint with which reseat steers pods away from a node.
    pub fn avoid() -> Self {
        Self {
            key: Self::AVOID.into(),
            value: "".into(),
            effect: Effect::PreferNoSchedule,
        }
    }

    pub fn is_hard(&self) -> bool {
        self.effect != Effect::PreferNoSchedule
    }

    pub fn is_tolerated(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|toleration| {
            toleration.effect.is_none_or(|effect| effect == self.effect)
                && (toleration.key.is_empty() || toleration.key == self.key)
                && toleration.value.matches(&self.value)
        })
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{sign}{}:{:?}", self.key, self.value, self.effect)
    }
}

/// An empty key matches all keys, and no effect all effects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Toleration {
    pub key: Text,
    pub value: ToleratedValue,
    pub effect: Option<Effect>,
}

/// A toleration's operator and value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ToleratedValue {
    Any,
    Equal(Text),
    GreaterThan(Text),
    LessThan(Text),
}

impl ToleratedValue {
    fn matches(&self, value: &str) -> bool {
        let compared_to = |bound: &str| Some(integer(value)?.cmp(&integer(bound)?));
        match self {
            Self::Any => true,
            Self::Equal(wanted) => **wanted == *value,
            Self::GreaterThan(bound) => compared_to(bound) == Some(Ordering::Greater),
            Self::LessThan(bound) => compared_to(bound) == Some(Ordering::Less),
        }
    }
}

/// The scheduler compares only numbers in their plain form, so not `007` or `+7`.
fn integer(text: &str) -> Option<i64> {
    let number: i64 = text.parse().ok()?;
    (number.to_string() == text).then_some(number)
}
