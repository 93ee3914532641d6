//! A drain under way: it cordons, and then moves pods in rounds until the nodes are empty.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{host::DrainHost, table::describe};
use crate::{
    analysis::{Drain, DrainOptions, DrainPlan, Role},
    api::{Cache, Entry, Eviction, Gate, Guard, MoveQueue, cordon},
    client::Client,
    cluster::{Node, Pod},
    cycle::{Answer, workload_key},
    moves::{Claim, Driver, Queue, SharedQueue, Until},
    platform,
    text::count,
};

/// The pause between two looks at the nodes. After the cordon, it lets the scheduler see that.
const PAUSE: Duration = Duration::from_millis(200);
/// A pod whose move comes to nothing, as when its workload keeps changing, is tried this often.
const MOST_TRIES: u32 = 5;
/// How long the watch may take to show the cordon.
const WATCH_LAG: Duration = Duration::from_secs(30);

pub(super) struct Session<'d> {
    drain: &'d Drain,
    client: Client,
    cache: Arc<Cache>,
    driver: Driver<DrainHost<'d>>,
    cordoned: Vec<String>,
    /// The moves that the operator has been shown: each pod's name, and its method.
    announced: HashSet<(String, &'static str)>,
    /// The UIDs of the finished pods that have been removed, which the watch may not show yet.
    removed: HashSet<Box<str>>,
    /// How often each pod's move has been planned, by its UID. It has every pod that is to go.
    tries: HashMap<Box<str>, u32>,
    /// The UIDs of the pods that came past the cordon, and stay.
    newcomers: BTreeSet<Box<str>>,
    /// The workloads of which one pod has been moved that came after the cordon.
    late_workloads: HashSet<String>,
}

impl<'d> Session<'d> {
    pub fn new(
        drain: &'d Drain,
        client: &Client,
        cache: Arc<Cache>,
        manager: &str,
        stop: CancellationToken,
    ) -> Result<Self> {
        let driver = Driver {
            host: DrainHost::new(drain, client, Arc::clone(&cache))?,
            queue: SharedQueue::new(Claim::Own(manager.into())),
            gate: Some(Gate::new(client.clone(), None)),
            guard: Guard {
                stop,
                deadline: None,
                lease_deadline: None,
            },
        };
        Ok(Self {
            drain,
            client: client.clone(),
            cache,
            driver,
            cordoned: Vec::new(),
            announced: HashSet::new(),
            removed: HashSet::new(),
            tries: HashMap::new(),
            newcomers: BTreeSet::new(),
            late_workloads: HashSet::new(),
        })
    }

    pub fn cordoned(&self) -> &[String] {
        &self.cordoned
    }

    pub fn history(&self) -> &[Entry] {
        &self.driver.host.history
    }

    /// The UIDs of the pods that the drain has given up on.
    fn left_out(&self) -> BTreeSet<Box<str>> {
        let failed = self.driver.host.failures.keys();
        failed.chain(&self.newcomers).cloned().collect()
    }

    /// Finishes or undoes the moves that a killed drain has left.
    pub async fn take_up_marks(&mut self) -> Result<()> {
        self.driver.run(Until::Idle).await
    }

    pub async fn plan(&self) -> Result<DrainPlan> {
        self.cache.synced(false).await?;
        let snapshot = self.cache.snapshot()?;
        self.drain
            .without(self.left_out())
            .plan(&snapshot, platform::now())
    }

    /// `shown` is the plan that the operator has seen. The moves are planned again after the
    /// cordon, and once more whenever a pod turns up that no round has moved.
    pub async fn carry_out(&mut self, shown: &DrainPlan) -> Result<()> {
        for planned in &shown.moves {
            self.announced
                .insert((planned.pod.name(), planned.how.method));
        }
        self.cordon_nodes().await?;
        self.driver.host.progress.show();
        loop {
            tokio::time::sleep(PAUSE).await;
            if let Some(mut remaining) = self.remaining_pods() {
                self.set_newcomers_aside(&mut remaining);
                if remaining.is_empty() {
                    self.driver.run(Until::Idle).await?;
                    return self.verdict();
                }
                self.ensure_not_stopped()?;
                remaining.retain(|(pod, _)| !self.driver.host.is_queued(pod));
                self.start_round(&remaining).await?;
            }
            // With a broken watch, this waits for it, and fails if it stays broken. A move that
            // waits for a budget must not hold up the next round, which may be what lifts that.
            self.driver.run(Until::Stalled).await?;
            self.ensure_not_stopped()?;
        }
    }

    fn verdict(&mut self) -> Result<()> {
        let store = self.cache.store();
        self.driver.host.failures.retain(|uid, _| {
            store
                .pods()
                .any(|pod| pod.uid == *uid && !pod.is_terminating())
        });
        let mut failures = self.driver.host.failures.values();
        match (failures.next(), failures.len()) {
            (None, _) => Ok(()),
            (Some(first), 0) => bail!("{first}; no move is left in flight"),
            (Some(first), more) => bail!(
                "{first}, and {} could not move; no move is left in flight",
                count(more, "other pod")
            ),
        }
    }

    /// A pod that got past the cordon would do so again, and kubectl leaves it too. But one may
    /// have been bound just before the scheduler saw the cordon.
    fn set_newcomers_aside(&mut self, remaining: &mut Vec<(Pod, Role)>) {
        let is_first_look = self.tries.is_empty();
        remaining.retain(|(pod, _)| {
            let is_to_go = is_first_look
                || self.tries.contains_key(&pod.uid)
                || (!pod.template.tolerates_cordon() && self.late_workloads.insert(workload_key(pod)));
            if is_to_go {
                self.tries.entry(pod.uid.clone()).or_default();
            } else {
                self.newcomers.insert(pod.uid.clone());
                let line = format!("warning: {pod} stays: it came to the node past the cordon, by a toleration or a nodeName");
                self.driver.host.progress.say(line);
            }
            is_to_go
        });
    }

    pub async fn finish(&self, patience: Duration) {
        self.driver.host.finish(patience).await;
    }

    fn ensure_not_stopped(&self) -> Result<()> {
        ensure!(
            !self.driver.guard.stop.is_cancelled(),
            "the drain is not finished, and no move is left in flight"
        );
        Ok(())
    }

    async fn cordon_nodes(&mut self) -> Result<()> {
        for node in &self.drain.nodes {
            self.ensure_not_stopped()?;
            cordon(&self.client, node).await?;
            self.cordoned.push(node.clone());
            self.say(format_args!("node/{node} cordoned"));
        }
        let deadline = Instant::now() + WATCH_LAG;
        while let Some(node) = self.uncordoned_node() {
            self.ensure_not_stopped()?;
            ensure!(
                Instant::now() < deadline,
                "the watch does not show the cordon of {node}"
            );
            tokio::time::sleep(PAUSE / 10).await;
        }
        Ok(())
    }

    fn uncordoned_node(&self) -> Option<String> {
        let store = self.cache.store();
        let node = store
            .nodes()
            .find(|node| self.drain.nodes.contains(node.name()) && !node.is_cordoned())?;
        Some(node.name().into())
    }

    /// `None` while a watch is broken.
    fn remaining_pods(&self) -> Option<Vec<(Pod, Role)>> {
        // A table is empty while it is listed anew, so the check is made under the store's lock.
        let store = self.cache.store();
        if self.cache.check().is_err() {
            return None;
        }
        let mut remaining = self.drain.remaining(&store, platform::now());
        let left_out = self.left_out();
        remaining.retain(|(pod, _)| !left_out.contains(&pod.uid));
        Some(remaining)
    }

    async fn start_round(&mut self, remaining: &[(Pod, Role)]) -> Result<()> {
        if let Some(node) = self.uncordoned_node() {
            self.cordoned.retain(|name| *name != node);
            bail!("someone has uncordoned {node}");
        }
        let has = |wanted| remaining.iter().any(|(_, role)| *role == wanted);
        if has(Role::Moves) {
            self.count_tries(remaining);
            let plan = self.plan().await?;
            self.enqueue(plan, remaining);
        } else if !has(Role::Finished) && !remaining.is_empty() {
            self.name_awaited(remaining);
        }
        if has(Role::Marked) {
            // If the run that marked the pod has died, the queue takes over once the mark expires.
            self.driver.queue.change(Queue::request_sweep);
        }
        for (pod, role) in remaining {
            if *role == Role::Finished && !self.removed.contains(&pod.uid) {
                self.remove_finished(pod).await?;
            }
        }
        Ok(())
    }

    fn count_tries(&mut self, remaining: &[(Pod, Role)]) {
        for (pod, _) in remaining.iter().filter(|(_, role)| *role == Role::Moves) {
            let tries = self.tries.entry(pod.uid.clone()).or_default();
            *tries += 1;
            if *tries > MOST_TRIES {
                self.driver.host.fail(
                    pod,
                    format!("{pod} is still on its node after {MOST_TRIES} tries to move it"),
                );
            }
        }
    }

    fn enqueue(&mut self, mut plan: DrainPlan, remaining: &[(Pod, Role)]) {
        // The cluster has changed since the plan that was shown.
        for blocker in &plan.blockers {
            let name = blocker.pod.name();
            if let Some((pod, _)) = remaining.iter().find(|(pod, _)| pod.to_string() == name) {
                self.driver.host.fail(
                    pod,
                    format!("{pod} cannot go: {}; {}", blocker.message, blocker.cure),
                );
            }
        }
        let is_to_go = |pod: &Pod| {
            remaining.iter().any(|(other, _)| other.uid == pod.uid)
                && !self.driver.host.failures.contains_key(&pod.uid)
        };
        plan.batch.moves.retain(|planned| is_to_go(&planned.pod));
        for planned in &plan.moves {
            let pod = planned.pod.name();
            if self.announced.insert((pod.clone(), planned.how.method)) {
                self.say(format_args!(
                    "{pod} is new in the plan: {}",
                    describe(planned)
                ));
            }
        }
        self.driver.host.expect(&plan.batch);
        self.driver.queue.enqueue(plan.batch);
    }

    fn name_awaited(&mut self, remaining: &[(Pod, Role)]) {
        let store = self.cache.store();
        let down: Vec<_> = store
            .nodes()
            .filter(|node| !node.ready)
            .map(|node| node.name.clone())
            .collect();
        drop(store);
        for (pod, role) in remaining {
            let line = match &pod.node_name {
                Some(node) if down.contains(node) => format!(
                    "{node} is down, so no kubelet will confirm that its pods have ended: {}. --skip-wait-for-delete-timeout ends the drain without that",
                    Node::HOW_TO_RELEASE_PODS
                ),
                _ if *role == Role::Finishing => format!("Waiting for {pod} to finish"),
                _ => format!("Waiting for {pod} to go"),
            };
            self.driver.host.say_once(line);
        }
        self.driver.host.progress.set_awaited(remaining.len());
    }

    async fn remove_finished(&mut self, pod: &Pod) -> Result<()> {
        let eviction = Eviction {
            pod,
            profile: DrainOptions::PROFILE,
            strategy: DrainOptions::STRATEGY,
            reason: "it has finished, and its node is being drained".into(),
            grace_period: self.drain.options.grace_period,
            may_migrate: false,
        };
        self.client.take_turn().await;
        self.ensure_not_stopped()?;
        match eviction.send(&self.client, &self.driver.guard).await {
            Answer::Done => {
                self.removed.insert(pod.uid.clone());
                self.say(format_args!("{pod} removed: it had finished"));
            }
            // The deletion of its namespace removes it.
            Answer::Refused(error) if error.contains("is being terminated") => {}
            Answer::Refused(error) | Answer::Denied(error) => {
                self.driver.host.fail(
                    pod,
                    format!("cannot remove the finished pod {pod}: {error}"),
                );
            }
            // If the pod is still there in the next round, it is tried again.
            _ => {}
        }
        Ok(())
    }

    fn say(&self, line: impl std::fmt::Display) {
        self.driver.host.progress.say(line);
    }
}
