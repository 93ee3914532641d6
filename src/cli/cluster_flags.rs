//! What `check` and `simulate` work from: a cluster that is live, in files or built in.

use std::path::PathBuf;

use anyhow::Result;
use chrono::Utc;
use clap::Args;

use super::{
    block_on, cluster_source::ClusterSource, flags::read_scheduler, output, progress::while_listing,
};
use crate::{
    api::Cache,
    cli::flags::PricesFlag,
    cluster::{Millis, Prices, Store},
    cycle::Needs,
    placement::Scheduler,
};

#[derive(Args)]
pub(super) struct ClusterFlags {
    #[command(flatten)]
    source: ClusterSource,
    /// The cluster's KubeSchedulerConfiguration, if it is not the default one
    #[arg(long, value_name = "FILE")]
    scheduler_config: Option<PathBuf>,

    #[command(flatten)]
    prices: PricesFlag,
}

pub(super) struct Cluster {
    pub store: Store,
    pub scheduler: Scheduler,
    pub prices: Prices,
    /// When it was read.
    pub now: Millis,
    /// Where it was read from, in words.
    pub source: String,
}

impl ClusterFlags {
    /// It says nothing of kinds that are forbidden or absent: the command's report does.
    pub fn read(&self, needs: Needs) -> Result<Cluster> {
        let scheduler = read_scheduler(self.scheduler_config.as_deref(), output::diagnose)?;
        let prices = self.source.prices(&self.prices)?;
        let (store, taken) = if self.source.is_live() {
            (block_on(async || self.list(needs).await)?, None)
        } else {
            let contents = self.source.read_files(&needs)?;
            (contents.store, contents.taken)
        };
        Ok(Cluster {
            store,
            scheduler,
            prices,
            now: taken.unwrap_or_else(|| Utc::now().timestamp_millis()),
            source: self.source.name(),
        })
    }

    async fn list(&self, needs: Needs) -> Result<Store> {
        let client = self.source.connection.connect().await?;
        let cache = Cache::start(&client, needs, false, drop);
        while_listing(cache.synced(false)).await?;
        let store = std::mem::take(&mut *cache.store());
        Ok(store)
    }
}
