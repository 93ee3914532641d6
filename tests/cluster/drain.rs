//! `reseat drain` and `reseat cleanup` beside the real scheduler and controllers.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::lab::api::{name, text};
use crate::lab::kubelet::Kubelet;
use crate::lab::objects::{budget, container, node, pod, selector};
use crate::lab::process::{Process, Scratch, isolated};
use crate::lab::program::{path_flag, under_test};
use crate::lab::wait::{self, PATIENCE};
use crate::scene::{NOBODY, Scene};

const MARK: &str = "reseat/move";

fn reseat(arguments: &str, kubeconfig: &Path) -> Command {
    let mut command = isolated(under_test());
    command.args(arguments.split(' '));
    command.arg(path_flag("kubeconfig", kubeconfig));
    command
}

/// The exit status, and all that was printed.
fn run(arguments: &str, kubeconfig: &Path) -> (Option<i32>, String) {
    let output = reseat(arguments, kubeconfig).output().expect("start");
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).expect("UTF-8");
    (output.status.code(), printed)
}

/// The right to read everything, and these rules.
fn reader_with(rules: &[Value]) -> Value {
    let read = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]});
    rules.iter().cloned().chain([read]).collect()
}

fn patching() -> Value {
    json!({"apiGroups": [""], "resources": ["pods", "nodes"], "verbs": ["patch"]})
}

fn creating() -> Value {
    json!({"apiGroups": ["", "events.k8s.io"], "resources": ["pods/eviction", "events"], "verbs": ["create"]})
}

/// Starts the Deployment `web` with one Ready pod on `free`, and then adds the node `spare`.
pub fn start_web(scene: &Scene) -> String {
    let api = &scene.plane.api;
    let template = json!({
        "metadata": {"labels": {"app": "web"}},
        "spec": {"containers": [container("app", json!({"cpu": "100m"}))]},
    });
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"selector": selector("web"), "template": template},
    });
    let deployments = "/apis/apps/v1/namespaces/shop/deployments";
    api.create(deployments, &deployment);
    wait::until("a Ready pod", || {
        api.get(&format!("{deployments}/web"))["status"]["readyReplicas"] == 1
    });
    scene.load([node("spare")]);
    scene.live().remove(0)
}

fn is_cordoned(scene: &Scene) -> bool {
    scene.plane.api.get("/api/v1/nodes/free")["spec"]["unschedulable"] == true
}

fn marked_pods(scene: &Scene) -> Vec<String> {
    let mut pods = scene.plane.api.live_pods();
    pods.retain(|pod| pod["metadata"]["annotations"][MARK].is_string());
    pods.iter().map(|pod| name(pod).to_owned()).collect()
}

#[test]
fn a_drain_changes_nothing_until_it_can_empty_the_node() {
    let scene = Scene::with(NOBODY);
    let plane = &scene.plane;
    let _scheduler = plane.start_scheduler(&plane.scheduler_config(&[]));
    let _controllers = plane.start_controllers();
    let _kubelet = Kubelet::start(&plane.api, Duration::from_millis(500));
    start_web(&scene);
    let finished = pod("shop", "done")
        .on("free")
        .set("/status/phase", "Succeeded");
    scene.load([pod("shop", "bare").on("free"), finished]);
    let kubeconfig = scene.kubeconfig_for(reader_with(&[patching(), creating()]));

    let (status, printed) = run("drain free", &kubeconfig);
    assert!(
        status == Some(1) && printed.contains("shop/bare"),
        "{printed}"
    );
    let (status, printed) = run("drain free --force --dry-run=server", &kubeconfig);
    assert_eq!(status, Some(0), "{printed}");
    assert!(!is_cordoned(&scene));
    assert_eq!(scene.live().len(), 3);

    let (status, printed) = run("drain free --force --timeout=1m", &kubeconfig);
    assert!(
        status == Some(0) && printed.contains("node/free drained"),
        "{printed}"
    );
    assert!(is_cordoned(&scene));
    let pods = plane.api.list("/api/v1/pods");
    let nodes: Vec<_> = pods.iter().map(|pod| text(pod, "/spec/nodeName")).collect();
    assert_eq!(nodes, ["spare"], "{printed}");
    let events = scene.events();
    assert!(
        events.iter().any(|event| event["reason"] == "Surging"),
        "{events:?}"
    );
}

#[test]
fn a_stopped_drain_undoes_its_move_and_cleanup_undoes_a_killed_ones() {
    let scene = Scene::with(NOBODY);
    let plane = &scene.plane;
    let _scheduler = plane.start_scheduler(&plane.scheduler_config(&[]));
    let _controllers = plane.start_controllers();
    let kubelet = Kubelet::start(&plane.api, Duration::ZERO);
    let web = start_web(&scene);
    // From here on no replacement becomes Ready, so each move stays in flight.
    drop(kubelet);
    let kubeconfig = scene.kubeconfig_for(reader_with(&[patching(), creating()]));
    let files = Scratch::new();
    let drain_until = |signal: &str| {
        let mut drain = Process::spawn(&mut reseat("drain free", &kubeconfig), files.path(signal));
        wait::until("a replacement", || scene.live().len() == 2);
        drain.signal(signal);
        let status = wait::poll("the drain's end", PATIENCE, || drain.poll());
        (status.code(), drain.log())
    };

    for signal in ["INT", "HUP"] {
        let (status, log) = drain_until(signal);
        assert!(
            status == Some(1) && log.contains("kubectl uncordon free"),
            "{log}"
        );
        assert!(is_cordoned(&scene));
        assert_eq!(scene.live(), [web.as_str()]);
        assert_eq!(marked_pods(&scene), NOBODY);
    }

    for (flag, words) in [
        ("--timeout=1s", "--timeout"),
        ("--move-timeout=1s", "not Ready in time"),
    ] {
        let (status, printed) = run(&format!("drain free {flag}"), &kubeconfig);
        assert!(status == Some(1) && printed.contains(words), "{printed}");
        assert_eq!(scene.live(), [web.as_str()], "{printed}");
        assert_eq!(marked_pods(&scene), NOBODY);
    }

    drain_until("KILL");
    let read_only = scene.kubeconfig_for(reader_with(&[]));
    let cases = [
        ("cleanup --only-manager=reseat", 0, "No marks"),
        ("cleanup --dry-run", 0, web.as_str()),
        ("cleanup", 1, "forbidden"),
    ];
    for (arguments, code, words) in cases {
        let (status, printed) = run(arguments, &read_only);
        assert!(
            status == Some(code) && printed.contains(words),
            "{arguments}: {printed}"
        );
    }
    assert_eq!(marked_pods(&scene), [web.as_str()]);

    // Another install's mark stays, though it has expired.
    let mark = json!({"version": 1, "manager": "other", "expires": "2020-01-01T00:00:00Z", "state": "steering", "undo": ""});
    let steered = node("steered").taint("reseat/avoid", "PreferNoSchedule");
    scene.load([steered.annotation("reseat/taint", &mark.to_string())]);
    let patcher = scene.kubeconfig_for(reader_with(&[patching()]));
    let cases = [
        ("cleanup --only-manager=reseat-drain", web.as_str()),
        ("cleanup", "node steered"),
    ];
    for (arguments, object) in cases {
        let (status, printed) = run(arguments, &patcher);
        let has_undone = printed.contains("Undid 1 mark") && printed.contains(object);
        assert!(status == Some(0) && has_undone, "{arguments}: {printed}");
    }
    assert_eq!(scene.live(), [web.as_str()]);
    assert_eq!(marked_pods(&scene), NOBODY);
    assert!(plane.api.get("/api/v1/nodes/steered")["spec"]["taints"].is_null());
}

#[test]
fn a_pod_that_lands_on_the_node_meanwhile_goes_too() {
    let scene = Scene::with(NOBODY);
    let api = &scene.plane.api;
    scene.load([pod("shop", "first").on("free")]);
    let files = Scratch::new();
    let mut command = reseat("drain free --force", &scene.proxy.kubeconfig());
    let mut drain = Process::spawn(&mut command, files.path("log"));

    // With no kubelet, the evicted pod stays terminating and the drain must wait for it.
    wait::until("the wait", || {
        drain.log().contains("Waiting for shop/first")
    });
    scene.load([pod("shop", "late").on("free")]);
    wait::until("the second eviction", || scene.live().is_empty());
    drain.assert_running();

    let _kubelet = Kubelet::start(api, Duration::ZERO);
    let status = wait::poll("the drain's end", PATIENCE, || drain.poll());
    assert!(status.success(), "{}", drain.log());
    assert_eq!(scene.proxy.asked(), ["first", "late"]);
}

#[test]
fn a_missing_permission_is_named_before_the_cordon() {
    let scene = Scene::with(NOBODY);
    let patch_pods = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]});
    let kubeconfig = scene.kubeconfig_for(reader_with(&[patch_pods, creating()]));

    let (status, printed) = run("drain free", &kubeconfig);

    assert!(
        status == Some(1) && printed.contains("patch nodes"),
        "{printed}"
    );
    assert!(!is_cordoned(&scene));
}

#[test]
fn a_drain_keeps_asking_under_a_budget_and_moves_the_other_pods_meanwhile() {
    let scene = Scene::with(NOBODY);
    let api = &scene.plane.api;
    let _kubelet = Kubelet::start(api, Duration::ZERO);
    let on_node = |app: &str| pod("shop", app).label("app", app).on("free");
    scene.load([
        on_node("db"),
        on_node("mail"),
        on_node("ignored"),
        budget("shop", "db", 1, 0),
    ]);
    api.create(
        "/api/v1/namespaces/shop/configmaps",
        &json!({"metadata": {"name": "state"}}),
    );

    let files = Scratch::new();
    let arguments = "drain free --force --pod-selector=app!=ignored --chunk-size=2 --state-configmap=shop/state";
    let mut drain = Process::spawn(
        &mut reseat(arguments, &scene.proxy.kubeconfig()),
        files.path("log"),
    );
    wait::until("the wait", || {
        drain
            .log()
            .contains("shop/db waits: the PodDisruptionBudget db")
    });
    wait::until("the other pod's end", || !scene.is_live("mail"));
    drain.assert_running();

    api.delete("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/db");
    let status = wait::poll("the drain's end", PATIENCE, || drain.poll());
    assert!(status.success(), "{}", drain.log());
    assert_eq!(scene.live(), ["ignored"]);
    let (_, history) = run(
        "history node/free --state-configmap=shop/state",
        &scene.proxy.kubeconfig(),
    );
    assert!(
        history.contains("shop/db") && history.contains("shop/mail"),
        "{history}"
    );
}
