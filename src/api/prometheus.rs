//! Instant queries of Prometheus.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::forbidden::permitted;
use crate::{
    client::{Address, Client, Reply, Request, escape},
    cluster::{Millis, Reading},
    platform,
    policy::{Prometheus, Token},
};

const SERVICE_ACCOUNT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
/// As in Go's HTTP client.
const MAX_REDIRECTS: usize = 10;
const MAX_WARNINGS_LOGGED: usize = 10;

/// A number from 0 to 1 for each node.
pub(super) type Shares = HashMap<String, f64>;

/// `cluster` reads the Secret. The token is read for each query, so that a new one is picked up.
pub(super) async fn query(cluster: &Client, provider: &Prometheus, query: &str) -> Result<Shares> {
    let mut address = Address::parse(&provider.url)?;
    address.path = format!("{}/api/v1/query", address.path.trim_end_matches('/'));
    address.query = Some(format!("query={}", escape(query)));
    let token = match &provider.token {
        Some(Token::Secret { namespace, name }) => {
            Some(token_from_secret(cluster, namespace, name).await?)
        }
        Some(Token::ServiceAccount) => {
            let token = std::fs::read_to_string(SERVICE_ACCOUNT_TOKEN);
            Some(token.context("cannot read the service account's token")?)
        }
        None => None,
    };

    let reply = get(&address, token).await?;
    if matches!(reply.status, 401 | 403) && provider.token.is_none() {
        bail!(
            "Prometheus answered {}; no token is sent unless the policy sets authToken.secretReference or authToken.serviceAccountToken",
            reply.message()
        );
    }
    let answer: Value = serde_json::from_slice(&reply.body)
        .map_err(|_| anyhow!("Prometheus answered {}", reply.message()))?;
    // Thanos warns here of a partial response, for example.
    if let Some(warnings) = answer["warnings"].as_array() {
        for warning in warnings
            .iter()
            .filter_map(Value::as_str)
            .take(MAX_WARNINGS_LOGGED)
        {
            tracing::warn!(query, warning, "Prometheus gave a warning");
        }
    }
    shares(&answer, platform::now())
}

async fn token_from_secret(cluster: &Client, namespace: &str, name: &str) -> Result<String> {
    let secrets = format!("/api/v1/namespaces/{}/secrets", escape(namespace));
    let get = Request::get(&format!("{secrets}/{}", escape(name)));
    let mut reply = cluster.send(get).await?;
    if reply.status == 403 {
        // A role written for upstream may allow only list and watch.
        let list = Request::get(&secrets).query("fieldSelector", &format!("metadata.name={name}"));
        let listed = cluster.send(list).await?;
        if listed.is_success() {
            reply = listed;
        }
    }
    let found: Value = permitted(reply, "get", "secrets")?
        .json()
        .with_context(|| format!("the Secret {namespace}/{name}"))?;
    let secret = found.get("items").map_or(&found, |items| &items[0]);
    let token = secret["data"]["prometheusAuthToken"]
        .as_str()
        .with_context(|| format!("the Secret {namespace}/{name} has no prometheusAuthToken"))?;
    Ok(String::from_utf8_lossy(&BASE64_STANDARD.decode(token)?).into())
}

/// Follows redirects. After one that leaves the server, the token is not sent again.
async fn get(first: &Address, mut token: Option<String>) -> Result<Reply> {
    let mut address = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        let proxy = address.proxy_from_environment()?;
        let client = Client::other(&address, token.clone(), proxy).await?;
        let reply = client.send(Request::get(&address.target())).await?;
        let (301..=303 | 307 | 308, Some(location)) = (reply.status, &reply.headers.location)
        else {
            return Ok(reply);
        };
        let next = address
            .follow(location)
            .context("following a redirect from Prometheus")?;
        if !address.shares_credentials_with(&next) {
            token = None;
        }
        address = next;
    }
    bail!("Prometheus redirected the query more than {MAX_REDIRECTS} times")
}

/// The sound samples of an instant vector. A node with two has none.
fn shares(answer: &Value, now: Millis) -> Result<Shares> {
    ensure!(
        answer["status"] == "success",
        "Prometheus refused the query: {}",
        answer["error"].as_str().unwrap_or("it gave no reason")
    );
    ensure!(
        answer["data"]["resultType"] == "vector",
        "the query must give a vector, not {}",
        answer["data"]["resultType"]
    );
    let mut shares = HashMap::new();
    for sample in answer["data"]["result"].as_array().into_iter().flatten() {
        let Some(node) = sample["metric"]["instance"].as_str() else {
            continue;
        };
        let is_fresh = sample["value"][0]
            .as_f64()
            .is_some_and(|time| now as f64 / 1000.0 - time <= Reading::SHELF_LIFE.as_secs_f64());
        let share = sample["value"][1]
            .as_str()
            .and_then(|text| text.parse().ok())
            .filter(|share| is_fresh && (0.0..=1.0).contains(share));
        shares
            .entry(node.to_owned())
            .and_modify(|first| *first = None)
            .or_insert(share);
    }
    Ok(shares
        .into_iter()
        .filter_map(|(node, share)| Some((node, share?)))
        .collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_sound_samples_count() {
        let samples = [
            ("ok", 1000, "0.5"),
            ("nan", 1000, "NaN"),
            ("over", 1000, "1.1"),
            ("under", 1000, "-0.1"),
            ("old", 600, "0.1"),
            ("two", 1000, "0"),
            ("two", 1000, "1"),
        ];
        let result = samples.map(
            |(node, time, value)| json!({"metric": {"instance": node}, "value": [time, value]}),
        );
        let answer =
            json!({"status": "success", "data": {"resultType": "vector", "result": result}});
        assert_eq!(
            shares(&answer, 1_000_000).unwrap(),
            [("ok".into(), 0.5)].into()
        );
    }
}
