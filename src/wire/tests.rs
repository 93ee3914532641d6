//! What the model makes of the fields that decide whether and how a pod can be replaced.

use serde_json::{Value, json};

use crate::{
    cluster::{Kind, Snapshot, annotation},
    testing::*,
};

fn snapshot(items: &[Item]) -> Snapshot {
    Snapshot::new(&contents(items).store)
}

#[test]
fn a_budget_forbids_all_only_if_its_spec_says_never() {
    let cases = [
        ("maxUnavailable", json!(0), true),
        ("maxUnavailable", json!("0%"), true),
        ("maxUnavailable", json!("10%"), false),
        ("minAvailable", json!("100%"), true),
        ("minAvailable", json!(100), false),
        ("minAvailable", json!(0), false),
    ];
    for (field, value, expected) in cases {
        let case = format!("{field}: {value}");
        let snapshot = snapshot(&[
            pod("web-1", "a"),
            budget("web", 0, 1).set(&format!("spec {field}"), value),
        ]);
        let budget = snapshot.budgets_of(snapshot.pod(0).get()).next().unwrap();
        assert_eq!(budget.forbids_all, expected, "{case}");
    }
}

#[test]
fn a_deployment_may_surge_unless_its_strategy_rules_that_out() {
    let cases = [
        (Value::Null, true),
        (json!({"rollingUpdate": {"maxSurge": "25%"}}), true),
        (json!({"rollingUpdate": {"maxSurge": 0}}), false),
        (json!({"rollingUpdate": {"maxSurge": "0%"}}), false),
        (json!({"type": "Recreate"}), false),
    ];
    for (strategy, expected) in cases {
        let snapshot =
            snapshot(&[object("Deployment", "web").set("spec strategy", strategy.clone())]);
        assert!(snapshot.knows(Kind::Deployment));
        assert_eq!(
            snapshot.deployment("shop", "web").unwrap().may_surge,
            expected,
            "{strategy}"
        );
    }
}

#[test]
fn namespaces_and_nodes_opt_out_by_annotation() {
    let namespace = |name: &str| Item(json!({"kind": "Namespace", "metadata": {"name": name}}));
    let pinned = format!("metadata annotations {}", annotation::SCALE_DOWN_DISABLED);
    let snapshot = snapshot(&[
        namespace("keep").annotate("evict", "False"),
        namespace("move").annotate("evict", "true"),
        node("a").set(&pinned, "true"),
        node("b").set(&pinned, "false"),
    ]);
    assert!(snapshot.namespace_opts_out("keep"));
    assert!(!snapshot.namespace_opts_out("move"));
    assert!(snapshot.node(0).must_be_kept());
    assert!(!snapshot.node(1).must_be_kept());
}

#[test]
fn the_hash_is_selected_on_only_by_what_selects_the_pod() {
    let web = |name, hash| pod(name, "a").set("metadata labels pod-template-hash", hash);
    let snapshot = snapshot(&[
        web("web-1", "1"),
        web("web-2", "2"),
        object("Service", "canary").set("spec selector", json!({"pod-template-hash": "2"})),
        object("Service", "all").set("spec selector", json!({"app": "web"})),
    ]);
    assert!(!snapshot.selects_by_hash(&snapshot.pod(0)));
    assert!(snapshot.selects_by_hash(&snapshot.pod(1)));
}

#[test]
fn another_groups_controller_is_not_taken_for_the_built_in_one() {
    for (api_version, expected) in [
        ("apps/v1", true),
        ("", true),
        ("apps.kruise.io/v1beta1", false),
    ] {
        let db = pod("db-0", "a")
            .owned_by("StatefulSet")
            .set("metadata ownerReferences 0 apiVersion", api_version);
        let snapshot = snapshot(&[db, object("StatefulSet", "db")]);
        let db = snapshot.pod(0);
        assert!(db.is_owned_by("StatefulSet"));
        assert_eq!(
            db.has_builtin_controller("StatefulSet"),
            expected,
            "{api_version}"
        );
        assert_eq!(
            snapshot.controller_of(&db).is_some(),
            expected,
            "{api_version}"
        );
    }
}

#[test]
fn an_owner_is_the_same_across_versions_of_its_group() {
    let owned = |name, api_version| {
        pod(name, "a").set("metadata ownerReferences 0 apiVersion", api_version)
    };
    let snapshot = snapshot(&[
        owned("web-1", "example.com/v1beta1"),
        owned("web-2", "example.com/v1").cpu(200),
        owned("web-3", "example.org/v1"),
    ]);
    assert_eq!(snapshot.pod(0).owners(), snapshot.pod(1).owners());
    assert_ne!(snapshot.pod(0).owners(), snapshot.pod(2).owners());
}

#[test]
fn a_pod_that_is_resized_as_a_whole_holds_the_larger_size() {
    let resized = |asked: &str, actual: &str| {
        pod("web-1", "a")
            .set("spec resources requests cpu", asked)
            .set("status resources requests cpu", actual)
            .set("status allocatedResources cpu", actual)
    };
    let refused = json!([{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]);
    let cases = [
        ("shrinking", resized("1", "3"), 3000),
        ("growing", resized("3", "1"), 3000),
        (
            "refused",
            resized("3", "1").set("status conditions", refused),
            1000,
        ),
    ];
    for (case, pod, millicores) in cases {
        assert_eq!(snapshot(&[pod]).pod(0).request("cpu"), millicores, "{case}");
    }
}

#[test]
fn a_replacement_takes_the_larger_of_the_pods_and_the_templates_requests() {
    let container = |name: &str, field: &str, cpu: &str| json!({"name": name, "resources": {field: {"cpu": cpu}}});
    let app = |cpu| container("app", "requests", cpu);
    let web = || pod("web-1", "a").cpu(1000);
    let injected = json!([app("1"), container("proxy", "requests", "500m")]);
    let cases = [
        ("shrunk", web(), app("3"), 3000),
        ("grown", web(), app("200m"), 1000),
        ("only a limit", web(), container("app", "limits", "2"), 2000),
        (
            "an injected proxy",
            web().set("spec containers", injected),
            app("3"),
            3500,
        ),
        (
            "overhead",
            web().set("spec overhead cpu", "250m"),
            app("3"),
            3250,
        ),
        (
            "a Pending pod is placed as it is",
            pod("web-1", "").cpu(1000),
            app("3"),
            1000,
        ),
    ];
    for (case, pod, template, millicores) in cases {
        let owner =
            object("ReplicaSet", "web").set("spec template spec containers", json!([template]));
        let snapshot = snapshot(&[pod, owner]);
        let replacement = snapshot.replacement(snapshot.pod(0));
        assert_eq!(replacement.asked.requests.cpu, millicores, "{case}");
        assert_eq!(replacement.scored_as[0], millicores, "{case}");
    }
}
