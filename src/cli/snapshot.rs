//! `reseat snapshot`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::{
    block_on,
    flags::{Connection, PolicyChoice},
    output, policy_tools,
    progress::while_listing,
};
use crate::{
    api::{
        Forbidden, MetricsApi,
        list::{self, Freshness, LIST_PATIENCE},
    },
    client::Client,
    cluster::Kind,
    cycle::{Needs, UsageSource},
    strategy::{Gate, Registry},
    wire::{Converter, file::cover, metrics::API_VERSION},
};

/// Write the cluster as a Kubernetes List, with only the fields that decisions read
#[derive(Args)]
#[command(
    after_help = "With a policy, it also keeps the metrics and the annotations which that reads.\n\nExample:\n  reseat snapshot | gzip > cluster.json.gz"
)]
pub(super) struct Flags {
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "json")]
    output: Format,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Json,
    Yaml,
}

/// Writes items as they come. The list's kind goes last, so that a file cut short is refused.
struct List<'w> {
    out: &'w mut dyn Write,
    format: Format,
    is_empty: bool,
}

impl List<'_> {
    /// The head waits for the first item, so that nothing is printed if the first request fails.
    fn add(&mut self, item: &Value) -> Result<()> {
        let before = match self.format {
            Format::Json if self.is_empty => "{\"apiVersion\":\"v1\",\"items\":[\n",
            Format::Json => ",\n",
            Format::Yaml if self.is_empty => "apiVersion: v1\nitems:\n",
            Format::Yaml => "",
        };
        let item = match self.format {
            Format::Json => item.to_string(),
            Format::Yaml => serde_saphyr::to_string(&[item])?,
        };
        self.is_empty = false;
        Ok(write!(self.out, "{before}{item}")?)
    }

    fn end(self) -> Result<()> {
        let tail = match self.format {
            Format::Json => "\n],\"kind\":\"List\"}",
            Format::Yaml => "kind: List",
        };
        Ok(writeln!(self.out, "{tail}")?)
    }
}

pub(super) fn run(flags: &Flags, registry: &Registry) -> Result<()> {
    let mut needs = Needs::default();
    if let Some(source) = flags.policy.given()? {
        let policy = policy_tools::load(&source, registry, &Gate::default())?;
        needs = policy.compiled.needs(true);
    }
    output::print(|out| {
        let list = List {
            out,
            format: flags.output,
            is_empty: true,
        };
        block_on(async || {
            let client = flags.connection.connect().await?;
            write(&client, needs, list).await
        })
    })
}

async fn write(client: &Client, needs: Needs, mut list: List<'_>) -> Result<()> {
    let taken = chrono::Utc::now();
    let kinds = write_objects(client, &Converter::new(needs.annotations), &mut list).await?;
    if needs.usage_sources.contains(&UsageSource::MetricsApi) {
        write_metrics(client, &mut list).await?;
    }
    let minor = list::server_minor(client).await;
    list.add(&cover(taken, minor, &kinds))?;
    list.end()
}

/// Returns the kinds that could be listed.
async fn write_objects(
    client: &Client,
    converter: &Converter,
    list: &mut List<'_>,
) -> Result<Vec<Kind>> {
    let mut listed = Vec::new();
    for kind in Kind::ALL {
        let resource = kind.resource();
        let is_optional = !matches!(kind, Kind::Node | Kind::Pod);
        let each = |encoding, bytes: &[u8]| list.add(&converter.trimmed(kind, encoding, bytes)?);
        let listing = list::list(client, kind, Freshness::Any, LIST_PATIENCE, each);
        // On a terminal the objects themselves show the progress.
        let result = if io::stdout().is_terminal() {
            listing.await
        } else {
            while_listing(listing).await
        };
        match result {
            Ok(_) => listed.push(kind),
            Err(error) if list::is_not_served(kind, &error) => listed.push(kind),
            // Most clusters have no Karpenter, and its absence looks the same to one who may not ask.
            Err(error) if Kind::KARPENTER.contains(&kind) && error.is::<Forbidden>() => {}
            Err(error) if is_optional && error.is::<Forbidden>() => output::complain(
                "warning",
                format_args!("not permitted to list {resource}, so the snapshot has none"),
            ),
            Err(error) => {
                let server = client.server();
                return Err(error.context(format!("listing {resource} at {server}")));
            }
        }
    }
    Ok(listed)
}

async fn write_metrics(client: &Client, list: &mut List<'_>) -> Result<()> {
    let api = MetricsApi::new(client.clone());
    for (resource, kind) in [("nodes", "NodeMetrics"), ("pods", "PodMetrics")] {
        let listed = api.list(resource).await;
        for metrics in listed.with_context(|| format!("listing the metrics of {resource}"))? {
            let mut item = serde_json::to_value(metrics)?;
            item["apiVersion"] = json!(API_VERSION);
            item["kind"] = json!(kind);
            list.add(&item)?;
        }
    }
    Ok(())
}
