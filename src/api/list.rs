//! Lists and watches of one kind, decoded as they stream.

use std::time::Duration;

use anyhow::{Result, bail};

use super::permitted;
use crate::{
    client::{Client, Request, Streaming},
    cluster::Kind,
    wire::{Encoding, frames, json, minor_version},
};

/// How long a list may keep silent.
pub(crate) const LIST_PATIENCE: Duration = Duration::from_secs(25);

pub(crate) const PAGE_SIZE: u32 = 2000;

/// How fresh a list has to be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness<'a> {
    /// Whatever the server's cache holds.
    Any,
    NotOlderThan(&'a str),
    /// Read through to etcd, in pages of this many objects.
    Current(u32),
}

/// The server answered, with a status that is not a success.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Declined {
    pub status: u16,
    message: String,
}

/// Whether a list failed only because the cluster is too old to have such objects, or lacks Karpenter.
pub(crate) fn is_not_served(kind: Kind, error: &anyhow::Error) -> bool {
    let declined = error.downcast_ref::<Declined>();
    let may_be_absent = Kind::DEVICES.contains(&kind) || Kind::KARPENTER.contains(&kind);
    may_be_absent && declined.is_some_and(|declined| declined.status == 404)
}

pub(super) fn request(kind: Kind) -> Request {
    let root = if kind.api_version().contains('/') {
        "apis"
    } else {
        "api"
    };
    Request::get(&format!(
        "/{root}/{}/{}",
        kind.api_version(),
        kind.resource()
    ))
    .accept_protobuf()
}

pub(super) async fn accepted(
    reply: Streaming,
    verb: &'static str,
    kind: Kind,
) -> Result<Streaming> {
    if reply.status == 200 {
        return Ok(reply);
    }
    let reply = permitted(reply.whole().await?, verb, kind.resource())?;
    Err(Declined {
        status: reply.status,
        message: reply.message(),
    }
    .into())
}

/// Calls `each` for every object, and returns the list's version. After an error, what it was
/// given is only part of the list.
pub(crate) async fn list(
    client: &Client,
    kind: Kind,
    freshness: Freshness<'_>,
    patience: Duration,
    mut each: impl FnMut(Encoding, &[u8]) -> Result<()>,
) -> Result<String> {
    let mut page = String::new();
    loop {
        let request = request(kind).deadline(patience);
        let request = match freshness {
            Freshness::Any => request.query("resourceVersion", "0"),
            Freshness::NotOlderThan(version) => request
                .query("resourceVersion", version)
                .query("resourceVersionMatch", "NotOlderThan"),
            Freshness::Current(size) => request
                .query("limit", &size.to_string())
                .query("continue", &page),
        };
        client.take_turn().await;
        let Streaming { encoding, body, .. } =
            accepted(client.open(request, patience).await?, "list", kind).await?;
        let meta = match encoding {
            Encoding::Protobuf => frames::protobuf_list(body, |item| each(encoding, item)).await?,
            Encoding::Json => tokio::task::block_in_place(|| {
                json::list(tokio_util::io::SyncIoBridge::new(body), |item| {
                    each(encoding, item)
                })
            })?,
        };
        match meta.r#continue {
            next if next.is_empty() => return Ok(meta.resource_version),
            next if matches!(freshness, Freshness::Current(_)) && next != page => page = next,
            _ => bail!("the server sent only part of the list"),
        }
    }
}

/// The minor version of the control plane, if it will say.
pub(crate) async fn server_minor(client: &Client) -> Option<u32> {
    let reply = client
        .send_now(Request::get("/version").deadline(Duration::from_secs(3)))
        .await
        .ok()?;
    minor_version(reply.json::<serde_json::Value>().ok()?["gitVersion"].as_str()?)
}
