//! Protobuf and JSON give the same view of a cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::lab::api::{JSON, PROTOBUF, array, text};
use crate::lab::objects::{Object, node};
use crate::lab::program::{path_flag, subcommand};
use crate::scene::{NOBODY, Scene, intruder, tainted};

/// The fields of each message, as JSON names them, with their types.
type Messages = BTreeMap<&'static str, Vec<(String, &'static str)>>;

/// Read from the source, so that a new field fails the test until the fixture sets it.
fn messages() -> Messages {
    let source = include_str!("../../src/wire/types.rs");
    let (_, declarations) = source.split_once("\nmessages! {\n").expect("the messages");
    let (mut messages, mut current, mut renamed) = (Messages::new(), "", None);
    for line in declarations.lines().map(str::trim) {
        renamed = renamed.or(line
            .split_once("rename = \"")
            .and_then(|(_, rest)| rest.split('"').next()));
        if let Some(name) = line.strip_suffix(" {") {
            current = name;
        } else if let Some((field, kind)) = line
            .rsplit_once("] ")
            .and_then(|(_, field)| field.split_once(": "))
        {
            let mut words = field.trim_start_matches("r#").split('_');
            let first = words.next().unwrap_or_default().to_owned();
            let camel = words.fold(first, |name, word| {
                name + &word[..1].to_uppercase() + &word[1..]
            });
            let kind = kind
                .trim_end_matches([',', '>'])
                .rsplit('<')
                .next()
                .unwrap_or_default();
            let kind = if kind == "Volume" {
                "VolumeSource"
            } else {
                kind
            };
            messages
                .entry(current)
                .or_default()
                .push((renamed.take().map_or(camel, str::to_owned), kind));
        }
    }
    // This one is declared by hand, with its source inline.
    let mut volume_spec = messages["PersistentSource"].clone();
    volume_spec.push(("nodeAffinity".into(), "VolumeAffinity"));
    messages.insert("VolumeSpec", volume_spec);
    let mut rule = messages["RuleTargets"].clone();
    rule.push(("operations".into(), "String"));
    messages.insert("WebhookRule", rule);
    messages
}

/// Notes each field of a message and of its parts, and whether this value or an earlier one sets it.
fn survey(messages: &Messages, message: &str, value: &Value, is_set: &mut BTreeMap<String, bool>) {
    if let Value::Array(items) = value {
        return items
            .iter()
            .for_each(|item| survey(messages, message, item, is_set));
    }
    for (field, kind) in messages.get(message).into_iter().flatten() {
        *is_set.entry(format!("{message}.{field}")).or_default() |= !value[field].is_null();
        survey(messages, kind, &value[field], is_set);
    }
}

/// An unset time may be written as `null` or left out, and both read the same.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

#[test]
fn both_encodings_give_every_field_that_is_read_and_nothing_private() {
    let scene = Scene::with(NOBODY);
    let objects: Vec<Value> =
        serde_saphyr::from_str(include_str!("every_field.yaml")).expect("YAML");
    scene.load(objects.into_iter().map(Object::from));
    let [protobuf, json] = [PROTOBUF, JSON].map(|encoding| {
        scene.proxy.force_accept(encoding);
        let (list, _) = subcommand(&[
            "snapshot",
            &path_flag("kubeconfig", &scene.proxy.kubeconfig()),
        ]);
        assert!(!list.contains("private"), "{list}");
        let mut items = array(&serde_json::from_str(&list).expect("JSON"), "/items").to_vec();
        items.iter_mut().for_each(drop_nulls);
        // The cover holds the time, and the API server makes its own Service anew after a wipe.
        items.retain(|item| {
            item["kind"] != "ConfigMap" && item["metadata"]["namespace"] != "default"
        });
        items
    });
    assert_eq!(protobuf.len(), json.len());
    for (protobuf, json) in protobuf.iter().zip(&json) {
        assert!(protobuf == json, "{protobuf}\n{json}");
    }

    let (messages, mut is_set) = (messages(), BTreeMap::new());
    for item in &protobuf {
        let message = match text(item, "/kind") {
            "CSINode" => "CsiNode",
            "MutatingWebhookConfiguration" => "MutatingWebhooks",
            "ValidatingWebhookConfiguration" => "ValidatingWebhooks",
            "Namespace" => "Plain",
            "PersistentVolumeClaim" => "Claim",
            "PodDisruptionBudget" => "Budget",
            kind => kind,
        };
        assert!(messages.contains_key(message), "{message}");
        survey(&messages, message, item, &mut is_set);
    }
    let unset: Vec<_> = is_set
        .iter()
        .filter(|(_, is_set)| !**is_set)
        .map(|(field, _)| field)
        .collect();
    assert_eq!(
        unset,
        [
            "Meta.resourceVersion",
            "PodStatus.allocatedResources",
            "PodStatus.resources"
        ],
        "only watches need the version, and a pod's own sizes are new in Kubernetes 1.35"
    );
    let kinds: BTreeSet<_> = protobuf.iter().map(|item| text(item, "/kind")).collect();
    assert_eq!(kinds.len(), 24, "{kinds:?}");
}

#[test]
fn a_daemon_follows_additions_changes_and_deletions_in_either_encoding() {
    for encoding in [PROTOBUF, JSON] {
        let scene = Scene::with(NOBODY);
        scene.proxy.force_accept(encoding);
        scene.load([
            node("spare"),
            intruder("deleted").on("free"),
            intruder("settled").on("free"),
        ]);
        let tolerant = intruder("changed").push("/spec/tolerations", json!({"operator": "Exists"}));
        scene.load([tolerant]);
        let mut run = scene.reseat().every("100ms").start();
        run.until("the first cycle", |run| run.cycles() >= 1);

        scene
            .plane
            .api
            .delete("/api/v1/namespaces/shop/pods/deleted");
        scene.load([intruder("added"), intruder("changed")]);
        run.until("the pods' changes", |_| scene.live() == ["settled"]);
        scene.load([tainted("free")]);
        run.until("the node's change", |_| scene.live().is_empty());

        assert_eq!(
            scene.proxy.asked(),
            ["added", "changed", "settled"],
            "{encoding}"
        );
        assert_eq!(
            scene.proxy.calls(|call| call.lists("pods")).len(),
            1,
            "{encoding}"
        );
        assert_eq!(
            run.metrics().count("watch_errors_total", &[]),
            0.0,
            "{encoding}"
        );
    }
}
