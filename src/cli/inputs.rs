//! What `plan` and `explain` work from: a policy, and a cluster that is live, in files or built in.

use std::collections::HashSet;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use clap::{Arg, Args};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::{
    block_on,
    cluster_source::{ClusterSource, file_name, warn_of_absent_kinds},
    demo,
    flags::{Deciding, Switch},
    history, output, policy_tools,
    progress::while_listing,
};
use crate::{
    analysis::Inputs,
    api::{Cache, Guard, History, LiveUsage, MetricsApi, State, StateStore},
    cluster::{Kind, Millis, Pod, Store},
    cycle::{Ledger, Needs, UsageProvider},
    daemon::cost_of_missing,
    policy,
    retry::MaxOf,
    strategy::Registry,
    text::{clip, count},
    wire::file::Contents,
};

#[derive(Args)]
#[command(mut_args = mention_demo_policy)]
pub(super) struct InputFlags {
    #[command(flatten)]
    deciding: Deciding,
    #[command(flatten)]
    source: ClusterSource,
    /// Count ages from this RFC 3339 time [default: the snapshot's time if it has one, else now]
    #[arg(long, value_name = "TIME")]
    now: Option<DateTime<Utc>>,
}

/// For these commands, `--demo` brings a policy too.
fn mention_demo_policy(flag: Arg) -> Arg {
    if flag.get_id() == "demo" {
        flag.help("Use a small built-in cluster and, unless one is given, a built-in policy")
    } else {
        flag
    }
}

impl InputFlags {
    /// `also` is what the caller reads besides what the policy does.
    pub fn with<T>(
        &self,
        registry: &Registry,
        also: Needs,
        work: impl FnOnce(Inputs) -> Result<T>,
    ) -> Result<T> {
        let deciding = &self.deciding;
        let gate = deciding.gate(registry)?;
        let prediction = deciding.prediction == Switch::On;
        let policy = if self.source.demo && deciding.policy.given()?.is_none() {
            let read = policy::read(&demo::policy(prediction), registry, &gate);
            read.policy.context("the built-in policy is not valid")?
        } else {
            policy_tools::load(&deciding.policy.required()?, registry, &gate)?
        };
        let scheduler = deciding.scheduler(output::diagnose)?;
        let prices = self.source.prices(&deciding.prices)?;
        let mut needs = policy.compiled.needs(prediction);
        let policy_needs = needs.clone();
        needs.add(also);
        if prediction {
            // Only to hint at a surge, so nothing is said if they are forbidden.
            needs.optional.insert(Kind::Deployment);
        }
        let finish =
            |store: Store, taken: Option<Millis>, ledger, usage: Box<dyn UsageProvider>| {
                policy.compiled.check(&store).map_err(anyhow::Error::msg)?;
                warn_of_odd_pods("the plan leaves alone", &store);
                let now = self
                    .now
                    .map(|now| now.timestamp_millis())
                    .or(taken)
                    .unwrap_or_else(|| Utc::now().timestamp_millis());
                work(Inputs {
                    policy: policy.clone(),
                    store,
                    now,
                    ledger,
                    prediction,
                    scheduler,
                    prices,
                    migrations: deciding.migrations(),
                    usage,
                    retry: MaxOf::new(Vec::new()),
                })
            };
        if !self.source.is_live() {
            let Contents {
                store,
                readings,
                taken,
                ..
            } = self.read_files(&policy_needs)?;
            return finish(store, taken, Ledger::default(), Box::new(readings));
        }
        block_on(async || {
            let client = self.source.connection.connect().await?;
            let cache = Cache::start(&client, needs, false, drop);
            while_listing(cache.synced(false)).await?;
            let mut missing = cache.missing();
            missing.retain(|kind| *kind != Kind::Deployment);
            if let Some(loss) = cost_of_missing(&missing) {
                output::complain("warning", format_args!("not permitted to list {loss}"));
            }
            let mut state = State::default();
            if let Some(name) = &deciding.state_configmap {
                let mut stored = StateStore::new(client.clone(), name.clone());
                stored
                    .load(&mut state)
                    .await
                    .context("reading the state ConfigMap")?;
                if stored.pause.is_some() {
                    output::complain(
                        "warning",
                        "`reseat pause` is in force, so this is what would happen after `reseat resume`",
                    );
                }
                if let Some(problem) = &stored.problem {
                    output::complain(
                        "warning",
                        format_args!("cannot use the stored state: {problem}"),
                    );
                }
            }
            let guard = Guard {
                stop: CancellationToken::new(),
                deadline: None,
                lease_deadline: None,
            };
            let usage = LiveUsage::new(
                Handle::current(),
                MetricsApi::new(client),
                policy.providers.clone(),
                guard,
            );
            let store = std::mem::take(&mut *cache.store());
            tokio::task::block_in_place(|| finish(store, None, state.ledger, Box::new(usage)))
        })
    }

    pub fn cluster_name(&self) -> String {
        self.source.name()
    }

    pub fn policy_name(&self) -> String {
        match self.deciding.policy.given().ok().flatten() {
            Some(policy::Source::File(path)) => file_name(&path),
            Some(recipe @ policy::Source::Recipe(_)) => recipe.to_string(),
            None => "built-in".into(),
        }
    }

    /// `None` without a live cluster and `--state-configmap`, or after a warning.
    pub fn history(&self) -> Option<History> {
        if !self.source.is_live() {
            return None;
        }
        let configmap = self.deciding.state_configmap.as_ref()?;
        match history::read(&self.source.connection, configmap) {
            Ok(history) => Some(history),
            Err(error) => {
                output::complain("warning", format_args!("{error:#}"));
                None
            }
        }
    }

    fn read_files(&self, needs: &Needs) -> Result<Contents> {
        if self.deciding.state_configmap.is_some() {
            output::complain(
                "warning",
                "--state-configmap has no effect without a live cluster",
            );
        }
        let contents = self.source.read_files(needs)?;
        warn_of_absent_kinds(needs, &contents.store);
        Ok(contents)
    }
}

/// Such pods drop out of an answer, which would otherwise just look quiet.
pub(super) fn warn_of_odd_pods(effect: &str, store: &Store) {
    let nodes: HashSet<_> = store.nodes().map(|node| node.name()).collect();
    let mut without_node = Vec::new();
    let mut unreadable = Vec::new();
    for pod in store.pods() {
        if let Some(node) = pod.node_name.as_deref()
            && !nodes.contains(node)
        {
            without_node.push((pod, node));
        }
        if let Some(error) = pod.template.parse_error.as_deref() {
            unreadable.push((pod, error));
        }
    }
    warn_of_pods(effect, "whose node is missing", &without_node);
    warn_of_pods(effect, "that cannot be fully read", &unreadable);
}

/// Each pod comes with the detail to show for it.
fn warn_of_pods(effect: &str, which: &str, pods: &[(&Pod, &str)]) {
    if let Some((example, detail)) = pods.first() {
        let pods = count(pods.len(), "pod");
        let message = format_args!("{effect} {pods} {which}, such as {example} ({detail})");
        output::complain("warning", clip(message));
    }
}
