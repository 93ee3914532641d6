//! The part of a pod that its replicas share.

use std::sync::{Arc, LazyLock};

use super::{
    ClaimSource, ContainerRequests, Demand, Effect, EphemeralVolume, Millis, NodeRules, Owner,
    PodRules, Resources, Taint, TemplateRequests, Text, Toleration,
};

/// What the replicas of a workload have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Template {
    pub namespace: Text,
    pub owners: Box<[Owner]>,
    pub qos: Qos,
    pub details: Arc<Details>,
    /// What the spec asks for.
    pub asked: Demand,
    /// The cpu and memory with which NodeResourcesFit scores a node for this pod. Unlike `asked`,
    /// they leave out pod-level requests, as the scheduler does.
    pub scored_as: [i64; 2],
    /// Its cpu and memory limits, as a ResourceQuota counts them.
    pub limits: [i64; 2],
    /// What the pod holds while a resize is under way.
    pub resizing: Option<Box<Demand>>,
    /// `None` for a pod with one container and no overhead, of which `asked` says all.
    pub containers: Option<Arc<[ContainerRequests]>>,
    pub images: Box<[Text]>,
    pub tolerations: Arc<[Toleration]>,
    pub node_rules: Arc<NodeRules>,
    pub pod_rules: Arc<PodRules>,
    /// It holds devices through a resource claim: one in its spec, or one that the scheduler made
    /// to serve a request such as `example.com/gpu: 1`.
    pub resource_claims: bool,
    /// It has a scheduling gate, so the scheduler ignores it.
    pub gated: bool,
    /// How long it may take to terminate.
    pub grace: Millis,
    /// Why the pod could not be fully understood. It takes room, and is never evicted.
    pub parse_error: Option<Text>,
}

/// The parts of a template in which even different workloads seldom differ. Sharing them matters
/// where every pod has a template of its own, as under a vertical autoscaler.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Details {
    pub priority: Option<i32>,
    pub scheduler: Text,
    /// The resources that some container has a request for, even one of zero.
    pub named_resources: Box<[Text]>,
    pub init_images: Box<[Text]>,
    pub ports: Box<[HostPort]>,
    pub ephemeral_volumes: Box<[EphemeralVolume]>,
    /// The CSI drivers of the volumes that are written in its spec, with no claim.
    pub inline_drivers: Box<[Text]>,
    /// The resource claims that its spec names.
    pub claim_sources: Box<[ClaimSource]>,
    /// A readiness or start-up probe tells when it serves. Without one, Ready means only started.
    pub is_probed: bool,
    /// It has an emptyDir or a hostPath volume.
    pub local_storage: bool,
    /// Some of that counts for Cluster Autoscaler too: it is neither in memory nor marked as safe.
    pub local_data: bool,
    /// Some of that is an emptyDir volume, whose data goes with the pod. A hostPath's stays.
    pub empty_dir: bool,
    /// Its `restartPolicy` lets it end.
    pub can_finish: bool,
    /// From `spec.os`.
    pub system: Option<Text>,
    /// The Vertical Pod Autoscaler has set its requests, and will set its replacement's.
    pub is_autoscaled: bool,
}

impl Template {
    pub fn tolerates_cordon(&self) -> bool {
        static CORDON: LazyLock<Taint> = LazyLock::new(|| Taint {
            key: "node.kubernetes.io/unschedulable".into(),
            value: "".into(),
            effect: Effect::NoSchedule,
        });
        CORDON.is_tolerated(&self.tolerations)
    }

    /// What the pod takes on its node now.
    pub fn held(&self) -> &Demand {
        self.resizing.as_deref().unwrap_or(&self.asked)
    }

    /// The template of a replacement, or `None` if it is this one. It differs in mid-resize, and if
    /// the controller asks for more than this pod does, as after the pod was shrunk in place. All
    /// but the requests stay, because the pod has what webhooks injected.
    pub fn grown_to(&self, controller: &TemplateRequests) -> Option<Self> {
        let mut requests = self.asked.requests.clone();
        if !self.details.is_autoscaled {
            requests.raise_to(&controller.total);
            requests.raise_to(&self.larger_of_each_container(controller));
        }
        if requests == self.asked.requests && self.resizing.is_none() {
            return None;
        }
        let [mut scored_cpu, mut scored_memory] = self.scored_as;
        let mut asked = self.asked.clone();
        if requests.cpu > asked.requests.cpu {
            asked.scored_cpu = asked.scored_cpu.max(requests.cpu);
            scored_cpu = asked.scored_cpu;
        }
        if requests.memory > asked.requests.memory {
            asked.scored_memory = asked.scored_memory.max(requests.memory);
            scored_memory = asked.scored_memory;
        }
        asked.requests = requests;
        Some(Self {
            asked,
            scored_as: [scored_cpu, scored_memory],
            resizing: None,
            ..self.clone()
        })
    }

    /// An app shrunk from 3 cores to 1, beside an injected proxy of 500m, comes back at 3.5 cores.
    /// That is more than either the pod's total or the controller's.
    fn larger_of_each_container(&self, controller: &TemplateRequests) -> Resources {
        let mut sum = Resources::default();
        for own in self.containers.as_deref().unwrap_or_default() {
            let same_name = controller
                .containers
                .iter()
                .find(|other| other.name == own.name);
            let other = same_name.unwrap_or(own);
            sum.cpu = sum.cpu.saturating_add(own.cpu.max(other.cpu));
            sum.memory = sum.memory.saturating_add(own.memory.max(other.memory));
        }
        sum
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct HostPort {
    pub port: i32,
    pub protocol: Text,
    /// `None` is every address.
    pub address: Option<Text>,
}

impl HostPort {
    pub fn clashes(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}
