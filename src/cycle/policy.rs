//! A checked policy, as a cycle takes it.

use std::time::Duration;

use super::{MoveSettings, Needs, Protections, Reads, StopReason, Surge, Threshold, Window};
use crate::cluster::{Kind, Millis, Node, NodeRef, Phase, Pod, Selector, Snapshot, Store, millis};

#[derive(Clone, Default)]
pub(crate) struct Rules {
    pub node_selector: Selector,
    /// Only for `reseat drain`, which is often run on a node that is down.
    pub selects_unready_nodes: bool,
    pub limits: Limits,
    pub grace_period: Option<i64>,
    pub paused: bool,
    pub evict_when_no_node_fits: bool,
    /// Disruption budgets are left to the API server.
    pub always_request_eviction: bool,
    pub min_ready_nodes: Option<u32>,
    pub max_unavailable: Option<Allowance>,
    pub cooldown: Option<Duration>,
    pub breaker: Breaker,
    pub profiles: Vec<Profile>,
    /// In running order.
    pub strategies: Vec<EnabledStrategy>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub total: Option<u64>,
    pub per_node: Option<u64>,
    pub per_namespace: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Allowance {
    Pods(u64),
    /// Rounded down.
    Percent(u64),
}

#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub protections: Protections,
    pub node_selector: Selector,
    pub dry_run: bool,
    /// An optional move may take a workload's last Ready pod.
    pub allow_downtime: bool,
    /// `None` if neither the policy nor any profile has `moves`.
    pub moves: Option<MoveSettings>,
    /// With none, it is always open.
    pub windows: Vec<Window>,
}

impl Profile {
    /// When its time window closes: `None` if it is shut.
    pub fn open_until(&self, now: Millis) -> Option<Millis> {
        if self.windows.is_empty() {
            return Some(Millis::MAX);
        }
        self.windows
            .iter()
            .filter_map(|window| window.closes(now))
            .max()
    }
}

/// One strategy of one profile.
#[derive(Clone)]
pub(crate) struct EnabledStrategy {
    pub name: &'static str,
    pub profile_name: String,
    pub profile: usize,
    /// Its index in [`Rules::strategies`].
    pub position: usize,
    pub needs: Needs,
    /// An explicit `nodeFit: false` or `topologyBalanceNodeFit: false`.
    pub waives_fit: bool,
}

/// Percentages above which nothing is evicted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Breaker {
    pub not_ready_nodes: Option<f64>,
    pub pending_pods: Option<f64>,
}

impl Breaker {
    /// By default, a cluster is in trouble while more than this percentage of its nodes is freshly
    /// down. One of three or four zones is more, and one node of five is not.
    const TROUBLE_PERCENT: f64 = 20.0;
    /// A node that has been down for longer no longer counts, or it would stop reseat for ever.
    const FRESHLY_DOWN: Duration = Duration::from_hours(1);

    /// The default, which a policy's own limit on nodes replaces.
    pub fn holds_optional_moves(self, snapshot: &Snapshot, now: Millis) -> bool {
        let is_freshly_down = |node: NodeRef<'_>| {
            let since = node.down_since;
            since.is_some_and(|since| now.saturating_sub(since) < millis(Self::FRESHLY_DOWN))
        };
        let machines = snapshot.nodes().filter(|node| !node.is_virtual());
        self.not_ready_nodes.is_none()
            && exceeds(Some(Self::TROUBLE_PERCENT), machines, is_freshly_down)
    }

    pub fn tripped<'a>(
        self,
        nodes: impl Iterator<Item = &'a Node>,
        pods: impl Iterator<Item = &'a Pod>,
    ) -> Option<StopReason> {
        if exceeds(self.not_ready_nodes, nodes, |node| !node.ready) {
            return Some(StopReason::NodesNotReady);
        }
        let live_pods = pods.filter(|pod| pod.is_live());
        if exceeds(self.pending_pods, live_pods, |pod| {
            pod.phase == Phase::Pending
        }) {
            return Some(StopReason::PodsPending);
        }
        None
    }
}

/// Whether more than a percentage of the items is bad.
fn exceeds<T>(
    percent: Option<f64>,
    items: impl Iterator<Item = T>,
    is_bad: impl Fn(T) -> bool,
) -> bool {
    let Some(percent) = percent else { return false };
    let mut all = 0.0;
    let mut bad = 0.0;
    for item in items {
        all += 1.0;
        bad += f64::from(is_bad(item));
    }
    100.0 * bad > percent * all
}

impl Rules {
    /// Whether the node is ready and matches the top-level `nodeSelector`.
    pub fn selects(&self, node: &Node) -> bool {
        (node.ready || self.selects_unready_nodes) && self.node_selector.matches(&node.labels)
    }

    /// With fewer selected nodes, a cycle is skipped.
    pub fn min_ready_nodes(&self) -> usize {
        self.min_ready_nodes.unwrap_or(2) as usize
    }

    /// Whether a strategy may evict a pod whose replacement would fit on no node.
    pub fn evicts_without_room(&self, strategy: &EnabledStrategy) -> bool {
        self.evict_when_no_node_fits || strategy.waives_fit
    }

    /// The `moves` of each enabled strategy.
    pub fn move_settings(&self) -> impl Iterator<Item = MoveSettings> {
        let profiles = self
            .strategies
            .iter()
            .map(|strategy| &self.profiles[strategy.profile]);
        profiles.filter_map(|profile| profile.moves)
    }

    fn active_protections(&self) -> impl Iterator<Item = &Protections> {
        self.strategies
            .iter()
            .map(|strategy| &self.profiles[strategy.profile].protections)
    }

    pub fn needs(&self, prediction: bool) -> Needs {
        let mut needs = Needs::default();
        needs.required.extend([Kind::Node, Kind::Pod]);
        // Without them the API server still enforces the budgets.
        needs.optional.insert(Kind::PodDisruptionBudget);
        // For a namespace's window.
        needs.optional.insert(Kind::Namespace);
        if prediction {
            needs.add(Reads::default().placement().0);
            needs.optional.extend([Kind::Service, Kind::StorageClass]);
            needs
                .optional
                .extend([Kind::CsiNode, Kind::VolumeAttachment]);
            needs.optional.extend(Kind::DEVICES);
            needs.optional.extend(Kind::WEBHOOKS);
            needs.optional.insert(Kind::ResourceQuota);
            if self
                .active_protections()
                .any(|protections| !protections.jobs)
            {
                needs.optional.insert(Kind::Job);
            }
        }
        if prediction || self.max_unavailable.is_some() {
            needs.optional.extend(Kind::CONTROLLERS);
        }
        if prediction
            && self
                .move_settings()
                .any(|moves| moves.surge != Surge::Never)
        {
            needs.required.extend([
                Kind::ReplicaSet,
                Kind::Deployment,
                Kind::Service,
                Kind::PodDisruptionBudget,
                Kind::NetworkPolicy,
            ]);
        }
        for strategy in &self.strategies {
            needs.add(strategy.needs.clone());
        }
        for protections in self.active_protections() {
            needs.add(protections.needs());
        }
        needs
    }

    /// Fails if the policy names something that the cluster lacks.
    pub fn check(&self, store: &Store) -> Result<(), String> {
        for protections in self.active_protections() {
            if let Some(Threshold::Class(name)) = &protections.threshold
                && store
                    .get(Kind::PriorityClass, &("".into(), name.as_str().into()))
                    .is_none()
            {
                return Err(format!(
                    "priorityThreshold.name: the priority class {name:?} does not exist"
                ));
            }
        }
        Ok(())
    }
}
