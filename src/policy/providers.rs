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
    /// Namespace and name of the Secret that holds the token.
    pub secret: Option<(String, String)>,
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
    let secret = given
        .and_then(|given| given.auth_token.as_ref())
        .map(|token| &token.secret_reference);
    if secret.is_some_and(|secret| secret.namespace.is_empty() || secret.name.is_empty()) {
        findings.error(
            &["prometheus", "authToken", "secretReference"],
            "needs both namespace and name",
        );
    }
    Prometheus {
        url,
        secret: secret.map(|secret| (secret.namespace.clone(), secret.name.clone())),
    }
}
