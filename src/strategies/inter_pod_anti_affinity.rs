use foldhash::HashMap;

use super::prelude::*;
use crate::cluster::PodTerm;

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
        let has_no_rule = |pod: &mut PodRef<'_>| pod.template.pod_rules.anti_affinity.is_empty();
        pods.extract_if(.., has_no_rule).for_each(|pod| cycle.pass_over(pod, "it has no required pod anti-affinity"));
        pods.sort_by_key(|pod| pod.importance());

        let (index, nodes) = (cycle.view().index.clone(), cycle.node_set());
        let mut rivals = HashMap::<*const PodTerm, _>::default();
        for pod in pods {
            let violated = pod.get().template.pod_rules.anti_affinity.iter().find(|term| {
                // As upstream has it, only pods that the strategy selects can be in the way.
                let rivals = rivals.entry(*term).or_insert_with(|| {
                    index.groups.narrowed(&index.groups.matching(std::slice::from_ref(*term)), |other| {
                        self.selection.has(other)
                    })
                });
                let topology = index.topology(&term.topology_key);
                cycle.view().beside(rivals, &topology, &nodes, pod) > 0
            });
            match violated {
                Some(term) => _ = cycle.evict(pod, format_args!("it must avoid {term}")),
                None => cycle.pass_over(pod, "no pod that it must avoid is in its topology domain"),
            }
        }
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(self))
    }

    fn reads(&self) -> Reads {
        let mut reads = Reads::default();
        reads.0.required.insert(crate::cluster::Kind::Namespace);
        reads
    }
}

impl<'a> Goal<'a> for InterPodAntiAffinity {
    fn judge<'m>(&'m self, mover: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        let pod = Some(mover.pod()).filter(|pod| self.selection.has(pod))?;
        let rivals: Vec<_> =
            pod.get().template.pod_rules.anti_affinity.iter().map(|term| mover.fit().selected_by(term)).collect();
        Some(Box::new(move |node| Place::rate(rivals.iter().any(|pods| pods.at(node) > Some(0)), true)))
    }
}
