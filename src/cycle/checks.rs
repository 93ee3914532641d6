//! What stands between a strategy's pick and an eviction.

use super::{
    Cycle, Protection, Why,
    handle::Progress,
    ledger::BackOff,
    predict::{Forecast, Worlds},
    workloads,
};
use crate::cluster::{Budget, NodeRef, PodRef};

impl<'a> Cycle<'a> {
    /// What the evictor's filter says, without the late checks.
    pub(crate) fn protection(&self, pod: PodRef<'a>) -> Option<Protection> {
        self.profile().protections.keeping(&pod, self.snapshot, &self.workloads, self.now)
    }

    /// The filter and the late checks.
    pub(crate) fn screen(&self, pod: PodRef<'a>) -> Result<(), Why> {
        let protections = &self.profile().protections;
        if let Some(protection) = self.protection(pod) {
            return Err(Why::Protected(protection));
        }
        if !protections.selects_namespace(&pod, self.snapshot) {
            return Err(Why::Protected(Protection::Namespace));
        }
        if protections.node_fit {
            let fit = self.fit(pod);
            let mut others = self.scope().fit_among.iter().filter(|node| Some(**node) != pod.node());
            return others.any(|node| fit.admits(*node)).then_some(()).ok_or(Why::NodeFit);
        }
        Ok(())
    }

    /// Every check, cheapest first.
    pub(super) fn clear(&mut self, pod: PodRef<'a>) -> Result<(NodeRef<'a>, Option<&'a Budget>, Forecast<'a>), Why> {
        if let Some(halt) = self.summary.halt.or_else(|| self.evictor.halted()) {
            return Err(self.halt(halt));
        }
        let node = self.seat(pod)?;
        self.screen(pod)?;
        self.scope().open_until.ok_or(Why::OutsideWindow)?;
        if self.migrating.contains(&pod.id) {
            return Err(Why::Migrating);
        }
        let Progress { worlds, spent, touched, .. } = &self.progress;
        spent.check_limits(self.rules.limits, pod)?;
        if self.ledger.refusals.get(&*pod.uid).is_some_and(|refusal| self.now < refusal.until) {
            return Err(Why::RetryLater);
        }
        if self.rules.cooldown.is_some()
            && pod.is_live()
            && (touched.contains(&pod.get().workload()) || self.ledger.cooldowns.contains_key(&workloads::key(&pod)))
        {
            return Err(Why::Cooldown);
        }
        spent.check_workload(self.rules.max_unavailable, &self.workloads, pod)?;
        let budget = spent.check_disruption(self.snapshot, pod)?;
        Ok((node, budget, self.predict(worlds, pod, node)?))
    }

    pub(super) fn predict(&self, worlds: &Worlds<'a>, pod: PodRef<'a>, node: NodeRef<'a>) -> Result<Forecast<'a>, Why> {
        if !self.prediction || !pod.is_live() {
            return Ok(Forecast::unplaced());
        }
        if self.goals[self.step].is_none() {
            return Ok(if pod.owners().is_empty() { Forecast::unplaced() } else { worlds.forecast(pod) });
        }
        let is_held = |back_off: &BackOff| self.now < back_off.until;
        if !self.ledger.back_offs.is_empty() && self.ledger.back_offs.get(&workloads::key(&pod)).is_some_and(is_held) {
            return Err(Why::BackedOff);
        }
        if pod.is_owned_by("DaemonSet") {
            // Its controller puts it straight back, unless the node no longer suits it.
            let index = &worlds.view().index;
            let suits = index.tolerating(pod.get()).contains(node) && pod.template.node_rules.admits(&node);
            return if suits { Err(Why::ComesBack) } else { Ok(Forecast::unplaced()) };
        }
        if pod.template.resource_claims {
            return Err(Why::Devices);
        }
        if self.snapshot.volumes_of(&pod).any(|volume| volume.is_none()) {
            return Err(Why::UnseenVolume);
        }
        let name = pod.get().workload();
        let workload = self.workloads.named(name);
        match worlds.weigh(pod, node, self) {
            // The scheduler's own word on a replica outweighs our model.
            Ok(_) if workload.is_some_and(|workload| workload.unschedulable) => Err(Why::ReplicaPending),
            Err(Why::FitsNowhere) if self.rules.evict_when_no_node_fits || self.current().waives_fit => {
                let waiting = workload
                    .is_some_and(|workload| workload.unbound || workload.wanted > workload.pods.len() as u64)
                    || self.progress.stranded.contains(&name);
                if waiting { Err(Why::ReplicaPending) } else { Ok(Forecast::unplaced()) }
            }
            verdict => verdict,
        }
    }
}
