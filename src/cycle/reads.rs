//! What a strategy, and a whole policy, read of the cluster.

use std::{collections::BTreeSet, time::Duration};

use crate::cluster::Kind;

/// What a strategy reads besides nodes and pods. Nothing else is watched or kept in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads(pub(crate) Needs);

impl Reads {
    /// Keeps a pod annotation, for [`Pod::annotations`](crate::cluster::Pod::annotations).
    #[must_use]
    pub fn annotation(mut self, key: &str) -> Self {
        self.0.annotations.insert(key.into());
        self
    }

    /// Watches what [`Cycle::fits`](super::Cycle::fits) needs.
    #[must_use]
    pub fn placement(mut self) -> Self {
        self.0.required.insert(Kind::Namespace);
        self.0
            .optional
            .extend([Kind::PersistentVolumeClaim, Kind::PersistentVolume]);
        self
    }
}

/// A source of measured usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UsageSource {
    MetricsApi,
    Prometheus,
}

/// All that a policy reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    pub required: BTreeSet<Kind>,
    /// Done without when they are forbidden.
    pub optional: BTreeSet<Kind>,
    pub annotations: BTreeSet<String>,
    pub usage_sources: BTreeSet<UsageSource>,
    /// A strategy has work once a pod has been unschedulable for this long.
    pub pending_for: Option<Duration>,
    /// The name of the pod that a single run is in. That pod is left out: it lands on the emptiest
    /// node, would seem to pin it, and is gone once the run ends.
    pub own_pod: Option<String>,
    /// Lists are read from etcd in pages of this size. With `None`, they come whole from the cache.
    pub page_size: Option<u32>,
}

impl Needs {
    pub fn add(&mut self, other: Self) {
        self.required.extend(other.required);
        self.optional.extend(other.optional);
        self.annotations.extend(other.annotations);
        self.usage_sources.extend(other.usage_sources);
        self.pending_for = self.pending_for.into_iter().chain(other.pending_for).min();
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.required.union(&self.optional).copied()
    }
}
