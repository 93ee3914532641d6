//! The policy's `metricsProviders`.

use std::collections::HashSet;

use super::format;
use crate::{strategy::Findings, text::did_you_mean};

/// Where measured usage comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Providers {
    pub metrics_api: bool,
    pub prometheus: Option<Prometheus>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Prometheus {
    pub url: String,
    pub token: Option<Token>,
}

/// Where the bearer token comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    Secret { namespace: String, name: String },
    ServiceAccount,
}

pub(super) fn read(file: &format::DeschedulerPolicy, findings: &mut Findings) -> Providers {
    let mut providers = Providers {
        metrics_api: file.metrics_collector.enabled,
        prometheus: None,
    };
    let mut seen = HashSet::new();
    for (index, provider) in file.metrics_providers.iter().enumerate() {
        let source = provider.source.as_str();
        let is_repeat = !seen.insert(source);
        findings.under(&["metricsProviders", &index.to_string()], |findings| {
            if is_repeat {
                findings.error(&["source"], format_args!("{source:?} is declared twice"));
            } else {
                add(provider, &mut providers, findings);
            }
        });
    }
    providers
}

fn add(provider: &format::Provider, providers: &mut Providers, findings: &mut Findings) {
    match provider.source.as_str() {
        "KubernetesMetrics" => {
            if providers.metrics_api {
                let message = "set this or metricsCollector.enabled, not both";
                findings.error(&["source"], message);
            }
            providers.metrics_api = true;
        }
        "Prometheus" => {
            providers.prometheus = Some(prometheus(provider.prometheus.as_ref(), findings));
        }
        source => {
            let hint = did_you_mean(source, ["KubernetesMetrics", "Prometheus"]);
            findings.warn(
                &["source"],
                format_args!("unknown source {source:?}, which is ignored{hint}"),
            );
        }
    }
}

fn prometheus(given: Option<&format::Prometheus>, findings: &mut Findings) -> Prometheus {
    let url = given.map(|given| given.url.clone()).unwrap_or_default();
    if url.is_empty() {
        findings.error(
            &["prometheus", "url"],
            "is required with source: Prometheus",
        );
    } else if !url
        .parse::<http::Uri>()
        .is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")))
    {
        findings.warn(
            &["prometheus", "url"],
            "is not an http or https address, so every query will fail",
        );
    }
    let written = given.and_then(|given| given.auth_token.as_ref());
    let token = written.and_then(|written| token(written, findings));
    if token == Some(Token::ServiceAccount) && !url.to_ascii_lowercase().starts_with("https://") {
        findings.error(
            &["prometheus", "authToken", "serviceAccountToken"],
            "needs an https url, since whoever reads the token can evict any pod",
        );
    }
    Prometheus { url, token }
}

fn token(written: &format::AuthToken, findings: &mut Findings) -> Option<Token> {
    let problem = match (&written.secret_reference, written.service_account_token) {
        (None, true) => return Some(Token::ServiceAccount),
        (Some(secret), false) if !secret.namespace.is_empty() && !secret.name.is_empty() => {
            return Some(Token::Secret {
                namespace: secret.namespace.clone(),
                name: secret.name.clone(),
            });
        }
        (Some(_), true) => "set this or serviceAccountToken, not both",
        (_, false) => "needs both namespace and name",
    };
    findings.error(&["prometheus", "authToken", "secretReference"], problem);
    None
}
