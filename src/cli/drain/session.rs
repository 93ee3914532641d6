//! A drain under way: it cordons, and then moves pods in rounds until the nodes are empty.

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use chrono::Utc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{host::DrainHost, table::describe};
use crate::{
    analysis::{Drain, DrainOptions, DrainPlan, Role},
    api::{Cache, Eviction, Guard, cordon},
    client::Client,
    cluster::Pod,
    cycle::{EvictionResult, KeepReason, Kept},
    moves::{Claim, Driver, Queue, SharedQueue, Until},
    text::{count, first_few},
};

/// The pause between two looks at the nodes. After the cordon, it lets the scheduler see that.
const PAUSE: Duration = Duration::from_millis(200);
/// One round moves every pod. Others are for pods that turn up meanwhile, and those may never stop.
const MOST_ROUNDS: u32 = 5;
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
    has_named_awaited: bool,
    rounds: u32,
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
            client: Some(client.clone()),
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
            has_named_awaited: false,
            rounds: 0,
        })
    }

    pub fn cordoned(&self) -> &[String] {
        &self.cordoned
    }

    /// Finishes or undoes the moves that a killed drain has left.
    pub async fn take_up_marks(&mut self) -> Result<()> {
        self.driver.run(Until::Idle).await
    }

    pub async fn plan(&self) -> Result<DrainPlan> {
        self.cache.synced(false).await?;
        let snapshot = self.cache.snapshot()?;
        self.drain.plan(&snapshot, Utc::now().timestamp_millis())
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
            if let Some(remaining) = self.remaining_pods() {
                if remaining.is_empty() {
                    return Ok(());
                }
                self.ensure_not_stopped()?;
                self.start_round(&remaining).await?;
            }
            // With a broken watch, this waits for it, and fails if it stays broken.
            self.driver.run(Until::Idle).await?;
            if let Some(failure) = &self.driver.host.failure {
                bail!("{failure}; no move is left in flight");
            }
            self.ensure_not_stopped()?;
        }
    }

    pub async fn finish(&self, patience: Duration) {
        self.driver.host.finish(patience).await;
    }

    fn ensure_not_stopped(&self) -> Result<()> {
        ensure!(
            !self.driver.guard.stop.is_cancelled(),
            "the drain is not finished, and the moves in flight were undone"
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
    fn remaining_pods(&self) -> Option<Vec<Pod>> {
        // A table is empty while it is listed anew, so the check is made under the store's lock.
        let store = self.cache.store();
        if self.cache.check().is_err() {
            return None;
        }
        Some(self.drain.remaining(&store).cloned().collect())
    }

    async fn start_round(&mut self, remaining: &[Pod]) -> Result<()> {
        if let Some(node) = self.uncordoned_node() {
            self.cordoned.retain(|name| *name != node);
            bail!("someone has uncordoned {node}");
        }
        let has = |role| remaining.iter().any(|pod| Role::of(pod) == role);
        if has(Role::Moves) {
            self.rounds += 1;
            if self.rounds > MOST_ROUNDS
                && let Some(pod) = remaining.iter().find(|pod| Role::of(pod) == Role::Moves)
            {
                bail!(
                    "after {MOST_ROUNDS} rounds of moves there is still {pod}; a pod template with a nodeName gets past the cordon"
                );
            }
            let plan = self.plan().await?;
            self.enqueue(plan)?;
        } else if !has(Role::Finished) {
            self.name_awaited(remaining);
        }
        if has(Role::Marked) {
            // If the run that marked the pod has died, the queue takes over once the mark expires.
            self.driver.queue.change(Queue::request_sweep);
        }
        for pod in remaining {
            if Role::of(pod) == Role::Finished && !self.removed.contains(&pod.uid) {
                self.remove_finished(pod).await?;
            }
        }
        Ok(())
    }

    fn enqueue(&mut self, plan: DrainPlan) -> Result<()> {
        for blocker in &plan.blockers {
            let pod = blocker.pod.name();
            self.say(format_args!(
                "{pod} cannot go: {}; {}",
                blocker.message, blocker.cure
            ));
        }
        ensure!(
            plan.blockers.is_empty(),
            "the cluster has changed, and the drain is now blocked"
        );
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
        Ok(())
    }

    fn name_awaited(&mut self, remaining: &[Pod]) {
        if !self.has_named_awaited {
            self.has_named_awaited = true;
            let names: Vec<_> = remaining.iter().map(Pod::to_string).collect();
            let pods = count(names.len(), "pod");
            self.say(format_args!(
                "Waiting for {pods} to go: {}",
                first_few(&names)
            ));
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
            EvictionResult::Evicted => {
                self.removed.insert(pod.uid.clone());
                self.say(format_args!("{pod} removed: it had finished"));
            }
            EvictionResult::Refused(error) => {
                bail!("cannot remove the finished pod {pod}: {error}")
            }
            EvictionResult::Halted(stop) => bail!("{}", Kept(KeepReason::Halted(stop))),
            // If the pod is still there in the next round, it is tried again.
            _ => {}
        }
        Ok(())
    }

    fn say(&self, line: impl std::fmt::Display) {
        self.driver.host.progress.say(line);
    }
}
