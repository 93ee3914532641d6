//! The conversion of what decides who may reach a pod, and who admits a new one.

use std::sync::Arc;

use super::{convert_rules::selector, types as wire};
use crate::cluster::{HashSelector, Interner, Object, PodWebhook, marks::TEMPLATE_HASH};

/// Keeps only the selectors that a surge could upset, which most policies lack.
pub(super) fn network_policy(shared: &mut Interner, policy: &wire::NetworkPolicy) -> Object {
    let spec = &policy.spec;
    let sources = spec.ingress.iter().flat_map(|rule| &rule.from);
    let targets = spec.egress.iter().flat_map(|rule| &rule.to);
    let mut written = vec![(&spec.pod_selector, true)];
    for peer in sources.chain(targets) {
        written.push((&peer.pod_selector, peer.namespace_selector.is_none()));
    }

    let mut selectors = Vec::new();
    for (pods, is_in_own_namespace) in written {
        let selector = selector(shared, pods).unwrap_or_default();
        if selector.mentions(TEMPLATE_HASH) {
            selectors.push(HashSelector {
                namespace: is_in_own_namespace.then(|| shared.text(&policy.metadata.namespace)),
                selector,
            });
        }
    }
    Object::HashSelectors(Arc::from(selectors))
}

/// Keeps only the webhooks without which no pod can be created. `matchConditions` are taken to hold.
pub(super) fn webhooks(
    shared: &mut Interner,
    written: impl IntoIterator<Item = wire::Webhook>,
) -> Object {
    let mut webhooks = Vec::new();
    for webhook in written {
        if let Some(service) = &webhook.client_config.service
            && webhook.failure_policy != "Ignore"
            && webhook.rules.iter().any(sees_new_pods)
        {
            webhooks.push(PodWebhook {
                service: (shared.text(&service.namespace), shared.text(&service.name)),
                // A selector that cannot be read is taken to cover every pod.
                namespaces: selector(shared, &webhook.namespace_selector).unwrap_or_default(),
                pods: selector(shared, &webhook.object_selector).unwrap_or_default(),
            });
        }
    }
    Object::Webhooks(Arc::from(webhooks))
}

fn sees_new_pods(rule: &wire::WebhookRule) -> bool {
    let has_any =
        |list: &[String], words: &[&str]| list.iter().any(|entry| words.contains(&&**entry));
    let targets = &rule.targets;
    // The scheduler's binding is created too.
    let resources = ["pods", "pods/*", "pods/binding", "*", "*/*"];
    has_any(&rule.operations, &["CREATE", "*"])
        && has_any(&targets.api_groups, &["", "*"])
        && has_any(&targets.resources, &resources)
        && targets.scope != "Cluster"
}

impl From<wire::MutatingWebhook> for wire::Webhook {
    fn from(webhook: wire::MutatingWebhook) -> Self {
        Self {
            client_config: webhook.client_config,
            rules: webhook.rules,
            failure_policy: webhook.failure_policy,
            namespace_selector: webhook.namespace_selector,
            object_selector: webhook.object_selector,
        }
    }
}
