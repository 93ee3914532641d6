//! RemovePodsViolatingInterPodAntiAffinity.

use foldhash::{HashMap, HashSet};

use crate::{
    cluster::{Kind, PodTerm},
    placement::Group,
    strategy::{args::narrow, prelude::*},
};

/// Evicts pods that share a topology domain with a pod that their required anti-affinity rules out.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct InterPodAntiAffinity {
    #[serde(flatten)]
    selection: Selection,
}

impl Plugin for InterPodAntiAffinity {
    const NAME: &str = "RemovePodsViolatingInterPodAntiAffinity";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;

    fn check(&self, findings: &mut Findings) {
        self.selection.check(findings);
    }
}

impl Strategy for InterPodAntiAffinity {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        let mut pods = self.selection.live_pods(cycle);
        let predicate = "share a topology domain with a pod that they are required to avoid";
        self.selection.nothing_picked(cycle, pods.len(), predicate);
        let mut conflicts = Conflicts::new(cycle, &self.selection, &pods);
        narrow(
            cycle,
            &mut pods,
            |pod| !pod.template.pod_rules.anti_affinity.is_empty(),
            "it has no required pod anti-affinity",
        );
        pods.sort_by_key(|pod| (pod.node().map(|node| node.id), pod.importance()));
        for pod in pods {
            let mut terms = pod.get().template.pod_rules.anti_affinity.iter();
            if let Some(term) = terms.find(|term| conflicts.violates(cycle, pod, term)) {
                cycle.evict(pod, format_args!("it must avoid {term}"));
            } else {
                cycle.pass_over(pod, "no pod that it must avoid is in its topology domain");
            }
        }
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(self))
    }

    fn reads(&self) -> Reads {
        // For a term's `namespaceSelector`.
        let mut reads = Reads::default();
        reads.0.required.insert(Kind::Namespace);
        reads
    }
}

/// Tells whether a pod shares a domain with one that it must avoid.
struct Conflicts<'s, 'a> {
    selection: &'s Selection,
    /// Upstream evicts a pod even for a rival that is terminating. That gains nothing, so with
    /// prediction this is empty.
    terminating: Vec<PodRef<'a>>,
    /// Replicas share their terms, so each term's rivals are looked up once.
    by_term: HashMap<*const PodTerm, Rivals>,
}

/// The pods that one term rules out.
struct Rivals {
    group: Group,
    /// The domains in which one of them is terminating.
    terminating_in: HashSet<usize>,
}

impl<'s, 'a> Conflicts<'s, 'a> {
    fn new(cycle: &Cycle<'a>, selection: &'s Selection, pods: &[PodRef<'a>]) -> Self {
        let mut terminating = Vec::new();
        if !cycle.predicts() {
            terminating.extend(pods.iter().filter(|pod| pod.is_terminating()));
        }
        Self {
            selection,
            terminating,
            by_term: HashMap::default(),
        }
    }

    fn violates(&mut self, cycle: &Cycle<'a>, pod: PodRef<'a>, term: &'a PodTerm) -> bool {
        let state = cycle.state();
        let topology = state.index.topology(&term.topology_key);
        let domain_of = |pod: PodRef<'a>| topology.domain(pod.node()?);
        let rivals = self.by_term.entry(term).or_insert_with(|| {
            let groups = &state.index.groups;
            let matching = groups.matching(std::slice::from_ref(term));
            // As upstream has it, only a pod that the strategy selects can be a rival.
            let group = groups.narrowed(&matching, |other| self.selection.has(other));
            let terminating_in = self
                .terminating
                .iter()
                .filter(|other| group.binary_search(&other.cohort).is_ok())
                .filter_map(|other| domain_of(*other))
                .collect();
            Rivals {
                group,
                terminating_in,
            }
        });
        if state.beside(&rivals.group, &topology, &cycle.node_set(), pod) > 0 {
            return true;
        }
        // A terminating pod would otherwise find itself.
        !pod.is_terminating()
            && domain_of(pod).is_some_and(|domain| rivals.terminating_in.contains(&domain))
    }
}

/// Any node is better whose domains hold no pod that the moving one must avoid.
impl<'a> Goal<'a> for InterPodAntiAffinity {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = mover.pod().get();
        if !self.selection.has(pod) {
            return None;
        }
        let terms = pod.template.pod_rules.anti_affinity.iter();
        let rivals: Vec<_> = terms.map(|term| mover.fit().selected_by(term)).collect();
        Some(Box::new(move |node| {
            if rivals.iter().any(|counts| counts.at(node) > Some(0)) {
                Place::Unwanted
            } else {
                Place::Better
            }
        }))
    }
}
