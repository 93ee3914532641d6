//! Where a command gets its cluster: from the API server, from files, or built in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::{demo, flags::Connection, output, snapshot_files};
use crate::{
    cli::flags::PricesFlag,
    client::current_context_name,
    cluster::{Kind, Prices, Store},
    cycle::Needs,
    text::first_few,
    wire::file::Contents,
};

#[derive(Args)]
pub(super) struct ClusterSource {
    #[command(flatten)]
    pub connection: Connection,
    /// Read the cluster from files or a folder: JSON or YAML, plain or gzipped. Repeat it for more; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "demo")]
    snapshot: Vec<PathBuf>,
    /// Use a small built-in cluster
    #[arg(long)]
    pub demo: bool,
}

impl ClusterSource {
    pub fn is_live(&self) -> bool {
        !self.demo && self.snapshot.is_empty()
    }

    pub fn read_files(&self, needs: &Needs) -> Result<Contents> {
        read_files(self.demo, &self.snapshot, needs)
    }

    /// The demo has prices of its own.
    pub fn prices(&self, flag: &PricesFlag) -> Result<Prices> {
        let given = flag.read(output::diagnose)?;
        if self.demo && !given.are_given() {
            return Ok(demo::prices());
        }
        Ok(given)
    }

    /// For a report that is passed on, so it gives away no address and no folder.
    pub fn name(&self) -> String {
        if self.demo {
            return "built-in demo".into();
        }
        if !self.snapshot.is_empty() {
            return file_names(&self.snapshot);
        }
        let context = self.connection.context.clone();
        match context.or_else(|| current_context_name(self.connection.file())) {
            Some(context) => format!("context {context}"),
            None => "live".into(),
        }
    }
}

/// Reads the cluster of `--demo` or of `--snapshot`.
pub(super) fn read_files(is_demo: bool, paths: &[PathBuf], needs: &Needs) -> Result<Contents> {
    let mut contents = Contents::new(needs.annotations.clone());
    if is_demo {
        contents.read(demo::cluster().to_string().as_bytes())?;
    }
    for path in paths {
        snapshot_files::read(path, &mut contents)?;
    }
    contents
        .check()
        .with_context(|| format!("cannot use {}", file_names(paths)))?;
    Ok(contents)
}

fn file_names(paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().map(|path| file_name(path)).collect();
    first_few(&names)
}

pub(super) fn file_name(path: &Path) -> String {
    if path == Path::new("-") {
        return "standard input".into();
    }
    let name = path.file_name().unwrap_or(path.as_os_str());
    name.to_string_lossy().into()
}

pub(super) fn warn_of_absent_kinds(needs: &Needs, store: &Store) {
    let absent = needs
        .kinds()
        .filter(|kind| !store.tables.contains_key(kind) && matters(*kind, store));
    let resources: Vec<_> = absent.map(|kind| kind.resource()).collect();
    if resources.is_empty() {
        return;
    }
    let resources = resources.join(", ");
    let advice = "if the cluster has any, add them, or use `reseat snapshot`";
    output::complain(
        "warning",
        format_args!("the snapshot has no {resources}, which the answer depends on; {advice}"),
    );
}

/// Whether the absence of a kind could change a plan much.
fn matters(kind: Kind, store: &Store) -> bool {
    match kind {
        Kind::PersistentVolume | Kind::PersistentVolumeClaim => {
            store.pods().any(|pod| !pod.claims.is_empty())
        }
        Kind::StorageClass => store
            .pods()
            .any(|pod| !pod.template.details.ephemeral_volumes.is_empty()),
        // Only a surge reads these, and it says so when one is missing.
        Kind::Deployment => false,
        // These only refine a plan, and a file made by hand seldom has them.
        Kind::CsiNode
        | Kind::VolumeAttachment
        | Kind::ResourceQuota
        | Kind::Job
        | Kind::NetworkPolicy
        | Kind::MutatingWebhookConfiguration
        | Kind::ValidatingWebhookConfiguration => false,
        kind if store.has_no_use_for(kind) => false,
        // Owner references tell nearly all that these would.
        kind => kind != Kind::Service && !Kind::CONTROLLERS.contains(&kind),
    }
}
