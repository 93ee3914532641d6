//! A move as a value: what a cycle hands to the queue, and what it is told of the queue in turn.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;

use crate::cluster::{Node, Pod, Text};

/// The policy's `moves`, with a profile's own laid over it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MoveSettings {
    pub surge: Surge,
    pub steer: bool,
    /// For one move, from its start.
    pub timeout: Duration,
    pub max_in_flight: usize,
    /// How long both pods of a surge serve, so that Services can take the replacement up.
    pub handover: Duration,
    pub urgency: Urgency,
}

impl Default for MoveSettings {
    fn default() -> Self {
        Self {
            surge: Surge::Never,
            steer: false,
            timeout: Duration::from_secs(300),
            max_in_flight: 10,
            handover: Duration::from_secs(3),
            urgency: Urgency::Policy,
        }
    }
}

/// How badly the pods must go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// When in doubt, the pod stays.
    Policy,
    /// Their nodes are being drained. `admission/checks.rs` says what that does to each check.
    Drain,
    /// The same with `--force`: a pod goes even if its replacement may not start.
    ForcedDrain,
}

/// Whether the replacement is started before the pod is evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Surge {
    Never,
    /// A pod that cannot be surged is evicted first.
    Preferred,
    /// A pod that cannot be surged stays.
    Required,
}

/// Which of the pod and its replacement goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Evict,
    Surge,
}

impl Method {
    pub fn label(self) -> &'static str {
        match self {
            Self::Evict => "evict",
            Self::Surge => "surge",
        }
    }
}

/// A move that a cycle has decided on. It is judged again when its turn comes.
#[derive(Clone, Debug)]
pub(crate) struct PlannedMove {
    /// The pod and its node as the strategy saw them.
    pub pod: Arc<Pod>,
    pub from: Arc<Node>,
    /// Where the replacement is expected.
    pub to: Option<Text>,
    /// The strategy wants it on that very node, if it can be steered there.
    pub is_pinned: bool,
    pub method: Method,
    /// The strategy's index in the policy's running order.
    pub position: usize,
    pub strategy: &'static str,
    pub profile: String,
    pub reason: String,
    pub settings: MoveSettings,
}

/// Moves that belong together. A single move is a batch of one, with no nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub moves: Vec<PlannedMove>,
    /// The nodes that must take no replacement while the batch lasts: those that it empties, and
    /// any that are empty already. With `steer` they are tainted.
    pub closed: Vec<Text>,
    /// No move may start before the earlier ones' replacements are bound, because it could take
    /// their room.
    pub is_ordered: bool,
    /// How long a node keeps its taint once the batch has emptied it.
    pub keep_empty_for: Option<Duration>,
    /// A Pending pod. The moves that still wait are called off once it has a node, or has gone.
    pub makes_room_for: Option<Arc<Pod>>,
}

/// What the queue is doing, as far as a snapshot may not show it.
#[derive(Clone, Debug, Default)]
pub(crate) struct QueueView {
    pub moves: Vec<QueuedMove>,
    /// The nodes of [`Batch::closed`].
    pub closed: Vec<Text>,
    /// Only for an extra cycle.
    pub spent: Spent,
}

/// What the cycles since the last tick have used of the `maxNoOfPodsToEvict` limits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spent {
    pub total: u64,
    pub by_node: HashMap<Text, u64>,
    pub by_namespace: HashMap<Text, u64>,
}

impl Spent {
    pub fn add(&mut self, pod: &Pod) {
        self.total += 1;
        *self
            .by_namespace
            .entry(pod.template.namespace.clone())
            .or_default() += 1;
        if let Some(node) = &pod.node_name {
            *self.by_node.entry(node.clone()).or_default() += 1;
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct QueuedMove {
    pub pod: Arc<Pod>,
    /// `None` while it waits for its turn.
    pub started: Option<Method>,
    /// Where its replacement is expected, until that exists.
    pub awaited_on: Option<Text>,
}

impl MoveSettings {
    pub fn is_drain(self) -> bool {
        self.urgency != Urgency::Policy
    }

    /// Whether a plain eviction does all that it insists on.
    pub fn only_prefers_surge(self) -> bool {
        self.surge == Surge::Preferred && !self.steer
    }
}
