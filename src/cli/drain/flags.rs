//! The flags of `reseat drain`, in kubectl's spellings.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, Args, ValueEnum, builder::BoolishValueParser};

use crate::{
    analysis::DrainOptions,
    cli::flags::{Connection, qualified_name},
    cluster::{Selector, Snapshot},
    text::{did_you_mean, duration},
};

const EXAMPLES: &str = "\
Examples:
  reseat drain --dry-run --demo node-a
  reseat drain worker-3 worker-4 --delete-emptydir-data
  reseat drain -l pool=old --timeout 30m";

/// Cordon nodes and move their pods, starting each replacement first where that is possible
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct Flags {
    /// The nodes, as NAME or node/NAME
    #[arg(
        value_name = "NODE",
        required_unless_present = "selector",
        conflicts_with = "selector"
    )]
    nodes: Vec<String>,
    /// Drain the nodes that match this label selector
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = node_selector)]
    selector: Option<Selector>,
    /// Only show the plan. With server, also check the permissions and try the cordon without storing it
    #[arg(
        long,
        value_name = "MODE",
        num_args = 0..=1,
        require_equals = true,
        default_value = "none",
        default_missing_value = "client"
    )]
    pub(super) dry_run: DryRun,
    /// Also evict pods with no controller, running Jobs, pods that have opted out, and pods that fit on no other node yet
    #[arg(long)]
    force: bool,
    /// Wait for Jobs and other pods that run once to finish, instead of refusing or evicting them
    #[arg(long)]
    wait_for_jobs: bool,
    /// Move only the pods that match this label selector, and ignore all others
    #[arg(long, value_name = "SELECTOR")]
    pod_selector: Option<Selector>,
    /// Do not wait for a pod whose deletion has been due for longer than this; 0 means always wait
    #[arg(
        long,
        value_name = "SECONDS",
        default_value = "0",
        allow_negative_numbers = true
    )]
    skip_wait_for_delete_timeout: i64,
    /// List in pages of this many objects; 0 streams each list whole from the API server's cache
    #[arg(long, value_name = "N", default_value = "0")]
    pub(super) chunk_size: u32,
    /// Refused, unless it is false
    #[arg(long, hide = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    pub(super) disable_eviction: Option<bool>,
    /// Also move pods with an emptyDir volume, whose data is lost
    #[arg(long)]
    delete_emptydir_data: bool,
    /// Leave the pods of DaemonSets on the node. With =false they block the drain
    #[arg(
        long,
        value_name = "BOOL",
        action = ArgAction::Set,
        num_args = 0..=1,
        require_equals = true,
        default_value = "true",
        default_missing_value = "true",
        value_parser = BoolishValueParser::new(),
        hide_possible_values = true
    )]
    ignore_daemonsets: bool,
    /// The seconds that each pod gets to terminate; if negative, its own setting applies
    #[arg(
        long,
        value_name = "SECONDS",
        default_value = "-1",
        allow_negative_numbers = true
    )]
    grace_period: i64,
    /// Give up the whole drain after this long; 0 means never
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration::parse)]
    pub(super) timeout: Duration,
    /// Give a move up if it takes this long. Waiting for a disruption budget does not count
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = longer_than_zero)]
    move_timeout: Duration,
    /// How long the old pod and its Ready replacement both serve; four times as long with no readiness probe
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = duration::parse)]
    handover: Duration,
    /// Add the moves to the history in this ConfigMap [default: kube-system/reseat-state, if that can be written]
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = qualified_name)]
    pub(super) state_configmap: Option<(String, String)>,
    /// The name on its marks and writes. Drains that run at the same time need distinct names
    #[arg(long, value_name = "NAME", default_value = "reseat-drain")]
    pub(super) field_manager: String,
    /// The format of the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    pub(super) output: Format,
    /// The cluster's KubeSchedulerConfiguration, if it is not the default one
    #[arg(long, value_name = "FILE")]
    pub(super) scheduler_config: Option<PathBuf>,
    /// With --dry-run, read the cluster from files or a folder, as plan does
    #[arg(long, value_name = "FILE", conflicts_with = "demo")]
    pub(super) snapshot: Vec<PathBuf>,
    /// With --dry-run, use a small built-in cluster
    #[arg(long)]
    pub(super) demo: bool,
    #[command(flatten)]
    pub(super) connection: Connection,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum DryRun {
    #[value(alias = "false")]
    None,
    #[value(alias = "true")]
    Client,
    Server,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
}

impl Flags {
    pub(super) fn options(&self) -> DrainOptions {
        DrainOptions {
            force: self.force,
            delete_emptydir_data: self.delete_emptydir_data,
            ignore_daemonsets: self.ignore_daemonsets,
            grace_period: (self.grace_period >= 0).then_some(self.grace_period),
            move_timeout: self.move_timeout,
            handover: self.handover,
            wait_for_jobs: self.wait_for_jobs,
            pod_selector: self.pod_selector.clone().unwrap_or_default(),
            skip_deleted_after: u64::try_from(self.skip_wait_for_delete_timeout)
                .ok()
                .filter(|seconds| *seconds > 0)
                .map(Duration::from_secs),
            left_out: BTreeSet::new(),
        }
    }

    /// The names of the nodes to drain. There is at least one, and all exist.
    pub(super) fn find_nodes(&self, snapshot: &Snapshot) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        if let Some(selector) = &self.selector {
            for node in snapshot.nodes() {
                if selector.matches(node.labels()) {
                    names.insert(node.name().to_owned());
                }
            }
            ensure!(!names.is_empty(), "--selector matches no node");
        }
        for given in &self.nodes {
            let name = match given.split_once('/') {
                Some(("node" | "nodes" | "no", name)) => name,
                _ => given.as_str(),
            };
            snapshot.node_named(name).with_context(|| {
                let hint = did_you_mean(name, snapshot.nodes().map(|node| node.get().name()));
                format!("there is no node {name:?}{hint}")
            })?;
            names.insert(name.to_owned());
        }
        Ok(names)
    }
}

/// `-l "$POOL"` with an unset variable must not drain the whole cluster.
fn node_selector(text: &str) -> Result<Selector, String> {
    let selector: Selector = text.parse()?;
    if selector.is_empty() {
        return Err("an empty selector would drain every node".into());
    }
    Ok(selector)
}

fn longer_than_zero(text: &str) -> Result<Duration, String> {
    let length = duration::parse(text)?;
    if length.is_zero() {
        return Err("must be longer than zero".into());
    }
    Ok(length)
}
