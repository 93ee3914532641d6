//! What is left for someone who asks why a pod was evicted: Events on the workload, and the history.

use std::time::Duration;

use serde_json::{Value, json};

use crate::drain::start_web;
use crate::lab::api::{array, text};
use crate::lab::kubelet::Kubelet;
use crate::lab::objects::node;
use crate::lab::process::{Scratch, isolated, tool};
use crate::lab::program::{path_flag, subcommand};
use crate::lab::{role, wait};
use crate::scene::{NOBODY, Scene, TAINTS, intruder, taint_policy, tainted};

const STATE: &str = "/api/v1/namespaces/shop/configmaps/reseat-state";
const REMEMBER: &str = "--state-configmap=shop/reseat-state";

/// As the chart does, whose role may not create it.
fn create_state(scene: &Scene, data: Value) {
    let map = json!({"metadata": {"name": "reseat-state"}, "data": data});
    let all = "/api/v1/namespaces/shop/configmaps";
    scene.plane.api.create(all, &map);
}

fn ask(scene: &Scene, arguments: &str) -> String {
    let kubeconfig = path_flag("kubeconfig", &scene.proxy.kubeconfig());
    let mut arguments: Vec<_> = arguments.split_whitespace().collect();
    arguments.extend([REMEMBER, &kubeconfig]);
    subcommand(&arguments).0
}

fn ask_for_json(scene: &Scene, arguments: &str) -> Value {
    serde_json::from_str(&ask(scene, &format!("{arguments} -o json"))).expect("JSON")
}

fn pods_in_history(scene: &Scene, filter: &str) -> Vec<String> {
    let history = ask_for_json(scene, &format!("history {filter}"));
    let records = array(&history, "/records").iter();
    records.map(|record| text(record, "/pod").into()).collect()
}

/// The reasons of the Events about the pod that `kubectl describe deploy web` shows, sorted.
fn reasons_on_web(scene: &Scene, pod: &str) -> Vec<String> {
    let cache = Scratch::new();
    let output = isolated(tool("kubectl"))
        .args(["describe", "deploy", "web", "-n", "shop"])
        .arg(path_flag("kubeconfig", &scene.proxy.kubeconfig()))
        .arg(path_flag("cache-dir", &cache.path("kubectl")))
        .output()
        .expect("start kubectl");
    assert!(output.status.success(), "{output:?}");
    let mut reasons = Vec::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        if line.contains(&format!("{pod}: ")) {
            reasons.extend(line.split_whitespace().nth(1).map(String::from));
        }
    }
    reasons.sort();
    reasons
}

#[test]
fn an_eviction_and_a_surge_show_on_the_deployment_and_in_the_history() {
    let mut scene = Scene::with(NOBODY).under_the_charts_role();
    let plane = &scene.plane;
    let _scheduler = plane.start_scheduler(&plane.scheduler_config(&[]));
    let _controllers = plane.start_controllers();
    let _kubelet = Kubelet::start(&plane.api, Duration::ZERO);
    create_state(&scene, json!({}));
    let run = |scene: &Scene| {
        let kubeconfig = scene.proxy.kubeconfig_with(&scene.token);
        scene.predicting_at(&kubeconfig).flag(REMEMBER).complete();
    };

    let first = start_web(&scene);
    scene.load([tainted("free")]);
    run(&scene);
    assert_eq!(reasons_on_web(&scene, &first), [TAINTS]);

    wait::until("a Ready replacement", || {
        let pods = scene.plane.api.list("/api/v1/pods");
        let web = "/apis/apps/v1/namespaces/shop/deployments/web";
        let is_replaced = pods.len() == 1 && pods[0]["spec"]["nodeName"] == "spare";
        is_replaced && scene.plane.api.get(web)["status"]["availableReplicas"] == 1
    });
    // This run sees that the move helped. Once `spare` is tainted, it would seem not to have.
    run(&scene);
    let second = scene.live().remove(0);
    scene.load([tainted("spare"), node("third")]);
    let mut rules = role::of_the_chart().as_array().expect("rules").clone();
    rules.extend([
        json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]}),
        json!({"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list", "watch"]}),
    ]);
    scene.token = scene.plane.api.token_for(&json!(rules));
    let surging = taint_policy().set("moves", json!({"surge": "Required"}));
    scene.policy.publish(surging);
    run(&scene);
    assert_eq!(reasons_on_web(&scene, &second), [TAINTS, "Surging"]);

    let history = ask_for_json(&scene, "history -n shop deploy/web");
    let keys = ["pod", "workload", "node", "action", "result", "to"];
    let records = array(&history, "/records").iter();
    let records: Vec<_> = records.map(|record| keys.map(|key| &record[key])).collect();
    let expected = json!([
        [
            first,
            "Deployment/web",
            "free",
            "evicted",
            "helped",
            "spare"
        ],
        [
            second,
            "Deployment/web",
            "spare",
            "surged",
            "arrived",
            "third"
        ],
    ]);
    assert_eq!(json!(records), expected);

    let explain = format!("explain -f {} -n shop", scene.policy.path().display());
    let gone = ask(&scene, &format!("{explain} {first}"));
    assert!(
        gone.contains("no longer runs") && gone.contains("maintenance"),
        "{gone}"
    );
    let workload = ask_for_json(&scene, &format!("{explain} deploy/web"));
    assert_eq!(workload["gone"], false);
    assert_eq!(workload["history"], history["records"]);
}

#[test]
fn the_history_grows_beside_a_state_of_the_first_release() {
    // Written by that release. Its cooldown for `web` lasts a hundred years.
    let released = include_str!("state_of_first_release.json");
    let scene = Scene::with(["api", "db"]).under_the_charts_role();
    let cooldown = json!({"cooldown": "1h"});
    scene
        .policy
        .publish(taint_policy().set("workloadBudget", cooldown));
    create_state(&scene, json!({"state.json": released}));
    scene.reseat().flags([REMEMBER, "--dry-run"]).complete();
    assert_eq!(ask(&scene, "history"), "The history is empty.\n");

    scene.reseat().flag(REMEMBER).complete();
    scene.load([intruder("web"), intruder("later")]);
    scene.reseat().flag(REMEMBER).complete();
    assert_eq!(scene.live(), ["web"], "its stored cooldown holds");

    assert_eq!(pods_in_history(&scene, ""), ["api", "db", "later"]);
    assert_eq!(pods_in_history(&scene, "-n other"), NOBODY);
    assert_eq!(pods_in_history(&scene, "rs/db"), ["db"]);
    assert_eq!(pods_in_history(&scene, "shop/api"), ["api"]);
    // With prediction off, ReplicaSets are not watched, but a pod has the UID of its own.
    let owner_uid = &intruder("api")["metadata"]["ownerReferences"][0]["uid"];
    let mut events = scene.all_events();
    events.retain(|event| event["regarding"]["uid"] == *owner_uid);
    assert_eq!(events.len(), 1);

    // That release reads only this key, and ignores the one field that is new in it.
    let stored = scene.plane.api.get(STATE);
    let mut ours: Value = serde_json::from_str(text(&stored, "/data/state.json")).expect("JSON");
    ours["lastCycle"]
        .as_object_mut()
        .expect("a cycle")
        .remove("timing");
    let theirs: Value = serde_json::from_str(released).expect("JSON");
    assert_eq!(ours["version"], theirs["version"]);
    for pointer in ["", "/lastCycle", "/ledger"] {
        let keys = |state: &Value| -> Vec<String> {
            let object = state.pointer(pointer).and_then(Value::as_object);
            object.expect("an object").keys().cloned().collect()
        };
        assert_eq!(keys(&ours), keys(&theirs), "{pointer}");
    }
}

#[test]
fn an_unreadable_history_costs_no_eviction_and_is_left_as_it_is() {
    let newer = r#"{"version":2,"entries":["kept"]}"#;
    for (stored, problem) in [("{", "damaged"), (newer, "format version 2")] {
        let scene = Scene::with(["web"]);
        create_state(&scene, json!({"history.json": stored}));
        let run = scene.reseat().flag(REMEMBER).complete();
        assert!(run.logged(&["stored history", problem]));
        assert_eq!(scene.live(), NOBODY);
        let map = scene.plane.api.get(STATE);
        assert_eq!(map["data"]["history.json"], stored);
        assert!(text(&map, "/data/state.json").contains("lastCycle"));
    }
}

#[test]
fn a_history_that_someone_has_emptied_is_begun_afresh() {
    let scene = Scene::with(["web"]);
    create_state(&scene, json!({"history.json": ""}));
    scene.reseat().flag(REMEMBER).complete();
    assert_eq!(pods_in_history(&scene, ""), ["web"]);
}

#[test]
fn a_pause_holds_under_the_charts_role_until_resume_and_status_shows_it() {
    let scene = Scene::with(["web"]).under_the_charts_role();
    create_state(&scene, json!({}));
    ask(&scene, "pause --reason=incident --for=2d");
    let mut run = scene.reseat().flag(REMEMBER).every("300ms").start();
    run.until("two cycles", |run| run.cycles() > 2);
    assert!(scene.is_live("web"));
    assert_eq!(run.metrics().count("paused", &[]), 1.0);

    let status = ask_for_json(&scene, "status");
    assert_eq!(status["paused"]["reason"], "incident");
    assert_eq!(status["lastCycle"]["result"], "skipped");
    assert!(ask(&scene, "status").contains("Next cycle:"));

    ask(&scene, "resume");
    wait::until("the record", || {
        pods_in_history(&scene, "--since=1d") == ["web"]
    });
    assert_eq!(ask_for_json(&scene, "status")["paused"], Value::Null);
    assert_eq!(
        ask_for_json(&scene, "history")["totals"][TAINTS]["moves"],
        1
    );
    assert_eq!(pods_in_history(&scene, "node/free"), NOBODY);
}
