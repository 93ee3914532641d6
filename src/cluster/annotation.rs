//! The annotations that the built-in rules read. All others are dropped when an object is decoded.

pub const EVICT: &str = "descheduler.alpha.kubernetes.io/evict";
pub const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";
pub const REQUEST_EVICT_ONLY: &str = "descheduler.alpha.kubernetes.io/request-evict-only";
pub const EVICTION_IN_PROGRESS: &str = "descheduler.alpha.kubernetes.io/eviction-in-progress";
pub const MIRROR: &str = "kubernetes.io/config.mirror";
pub const SOURCE: &str = "kubernetes.io/config.source";
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// The names of the local volumes whose data may be lost, separated by commas.
pub const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
/// CAST AI's opt-out, for a pod or a node. It can be a label too.
pub const REMOVAL_DISABLED: &str = "autoscaling.cast.ai/removal-disabled";
/// The Vertical Pod Autoscaler's webhook has set the pod's requests.
pub const VPA_UPDATES: &str = "vpaUpdates";
/// The same autoscaler has resized the pod in place.
pub const VPA_RESIZED: &str = "vpaInPlaceUpdated";
pub const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// How often the pod's index of a Job has failed before.
pub const JOB_INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";
/// reseat's mark on a pod that it is moving.
pub const MOVE: &str = "reseat/move";
/// reseat's mark on a node that it has tainted.
pub const TAINT: &str = "reseat/taint";
/// When a pod, or the pods of a namespace, may be evicted.
pub const WINDOW: &str = "reseat/window";

/// The annotations that are kept when an object is decoded. A check cannot see any other.
pub const ON_PODS: &[&str] = &[
    WINDOW,
    EVICT,
    PREFER_NO_EVICTION,
    REQUEST_EVICT_ONLY,
    EVICTION_IN_PROGRESS,
    MIRROR,
    SOURCE,
    SAFE_TO_EVICT,
    SAFE_VOLUMES,
    REMOVAL_DISABLED,
    VPA_UPDATES,
    VPA_RESIZED,
    DO_NOT_DISRUPT,
    DELETION_COST,
    JOB_INDEX_FAILURES,
    MOVE,
];
pub const ON_NODES: &[&str] = &[SCALE_DOWN_DISABLED, DO_NOT_DISRUPT, REMOVAL_DISABLED, TAINT];
pub const ON_NAMESPACES: &[&str] = &[EVICT];
/// Either marks the default class.
pub const ON_STORAGE_CLASSES: &[&str] = &[
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

/// Whether a value of [`EVICT`] asks for the pod to be kept. Any value does that is neither empty
/// nor a word for yes: whoever writes `never` does not mean to lift a protection.
pub fn is_denial(value: &str) -> bool {
    !["", "true", "t", "yes", "y", "on", "1"]
        .iter()
        .any(|word| value.trim().eq_ignore_ascii_case(word))
}
