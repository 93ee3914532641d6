//! The `descheduler/v1alpha2` format. The doc comments become the schema's descriptions.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub(super) const KIND: &str = "DeschedulerPolicy";
pub(super) const API_VERSION: &str = "descheduler/v1alpha2";

/// A descheduler policy.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DeschedulerPolicy {
    /// The nodes to work on, as a label selector such as `pool=general,zone notin (c)`.
    pub node_selector: String,
    /// The most evictions in one cycle.
    pub max_no_of_pods_to_evict_total: Option<u64>,
    /// The most evictions from one node in one cycle.
    pub max_no_of_pods_to_evict_per_node: Option<u64>,
    /// The most evictions from one namespace in one cycle.
    pub max_no_of_pods_to_evict_per_namespace: Option<u64>,
    /// The grace period of evicted pods, instead of their own.
    pub grace_period_seconds: Option<i64>,
    /// Writes a Warning event when a limit, a budget or the API server refuses an eviction.
    pub eviction_failure_event_notification: bool,
    /// Sources of measured usage, for LowNodeUtilization.
    pub metrics_providers: Vec<Provider>,
    /// The older way to declare the KubernetesMetrics provider.
    pub metrics_collector: Collector,
    /// Evicts nothing. It takes effect between two evictions, with no restart.
    pub paused: bool,
    /// Lets a pod go although its replacement would fit on no node, one of a workload at a time,
    /// so that an autoscaler adds nodes.
    pub evict_when_no_node_fits: bool,
    /// Lets an optional move, such as one for balance, take a workload's last Ready pod down.
    pub allow_downtime: bool,
    /// Sends an eviction even if the pod's disruption budget allows none, for a webhook that acts
    /// on the request, such as Strimzi's Drain Cleaner. The API server still enforces the budget.
    pub always_request_eviction: bool,
    /// A cycle is skipped if fewer selected nodes than this are ready. The default is 2. With 1,
    /// clean-up can run on a single node.
    #[schemars(range(min = 1))]
    pub min_ready_nodes: Option<u32>,
    /// Limits for each workload, with no PodDisruptionBudget needed.
    pub workload_budget: WorkloadBudget,
    /// Evicts nothing while the cluster is in trouble.
    pub circuit_breaker: CircuitBreaker,
    /// Follows each move until its replacement has arrived, and can make it without downtime.
    pub moves: Option<Moves>,
    /// Sets of strategies, each with its own protections.
    pub profiles: Vec<Profile>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Provider {
    /// KubernetesMetrics or Prometheus.
    pub source: String,
    pub prometheus: Option<Prometheus>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Prometheus {
    /// Required. The address of Prometheus.
    pub url: String,
    /// Without it, no token is sent.
    pub auth_token: Option<AuthToken>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct AuthToken {
    /// A Secret with the bearer token under the key prometheusAuthToken.
    pub secret_reference: Option<SecretReference>,
    /// Sends the service account's own token, over HTTPS only. Whoever gets it can evict any pod.
    pub service_account_token: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct SecretReference {
    pub namespace: String,
    pub name: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Collector {
    pub enabled: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WorkloadBudget {
    /// How many of a workload's pods may be unavailable, counting those that already are: a
    /// number, or a percentage such as `25%`, which is rounded down.
    #[schemars(extend("type" = ["integer", "string", "null"]))]
    pub max_unavailable: Option<Value>,
    /// After a workload loses a pod, it loses no other for this long, such as `30m`.
    pub cooldown: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CircuitBreaker {
    /// Trips while more than this percentage of all nodes is not ready. Without it, only optional
    /// moves stop, while more than 20% of the nodes have gone down within the last hour.
    #[schemars(range(min = 0, max = 100))]
    pub max_not_ready_nodes_percent: Option<f64>,
    /// Trips while more than this percentage of all unfinished pods is Pending.
    #[schemars(range(min = 0, max = 100))]
    pub max_pending_pods_percent: Option<f64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Profile {
    /// Appears in logs and metrics.
    pub name: String,
    /// Narrows the nodes that this profile works on, as a label selector.
    pub node_selector: String,
    /// Logs what this profile would evict, while the others evict.
    pub dry_run: bool,
    /// Overrides the top-level allowDowntime.
    pub allow_downtime: Option<bool>,
    /// The profile evicts only while one of these is open.
    pub windows: Vec<Window>,
    /// Overrides the top-level moves, field by field.
    pub moves: Option<Moves>,
    /// The arguments of each plugin.
    pub plugin_config: Vec<PluginConfig>,
    pub plugins: Plugins,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Window {
    /// Required. When it opens, in cron's five fields, such as `0 22 * * 1-5`.
    pub schedule: String,
    /// Required. How long it stays open, such as `6h`.
    pub duration: String,
    /// An IANA name such as Europe/Berlin. The default is UTC.
    pub time_zone: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct PluginConfig {
    /// DefaultEvictor or a strategy.
    pub name: String,
    /// Its arguments, if it takes any.
    #[schemars(extend("type" = ["object", "null"]))]
    pub args: Option<Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Plugins {
    /// Strategies that judge one pod at a time. They run first, in every profile.
    pub deschedule: PluginSet,
    /// Strategies that compare nodes or pods.
    pub balance: PluginSet,
    /// Only DefaultEvictor, which is always on.
    pub filter: PluginSet,
    /// Only DefaultEvictor, which is always on.
    pub preevictionfilter: PluginSet,
    /// Has no effect.
    pub presort: PluginSet,
    /// Has no effect.
    pub sort: PluginSet,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct PluginSet {
    /// In running order.
    pub enabled: Vec<String>,
    /// Has no effect.
    pub disabled: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Moves {
    /// Starts the replacement first, and evicts once it is Ready. A pod that cannot be surged is
    /// evicted under Preferred, and kept under Required. The default is Never.
    pub surge: Option<Surge>,
    /// Soft-taints a few nodes for a moment, so that the replacement lands where the move helps.
    pub steer: Option<bool>,
    /// How long one move may take. The default is `5m`.
    pub timeout: Option<String>,
    /// How long the old pod of a surge serves on once its replacement is Ready, so that Services
    /// can take that up. Four times as long with no readiness probe. The default is `3s`.
    pub handover: Option<String>,
    /// The most moves at once. The default is 10.
    #[schemars(range(min = 1))]
    pub max_in_flight: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) enum Surge {
    Never,
    Preferred,
    Required,
}
