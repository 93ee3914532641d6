//! Surged and steered moves, with the real scheduler and controllers and under the chart's role.
//!
//! A cluster takes seconds to start, so each test has a workload for each of its cases, and each
//! run's policy selects one.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    election::candidate,
    lab::{
        api::array,
        live::{DEPLOYMENTS, LiveCluster, Workload, lopsided_nodes},
        objects::{Object, node, selector},
        policy::{Policy, PolicyFile},
        pool::{self, Loan},
        program::{Program, Run, under_test},
        proxy::{Action, Proxy},
        role, wait,
    },
    scene::{NOBODY, Scene, taint_policy, tainted},
};

const BUDGETS: &str = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets";

struct Stage {
    cluster: LiveCluster,
    proxy: Proxy,
    policy: PolicyFile,
    token: String,
    plane: Loan,
}

impl Stage {
    /// The role is the one that the chart makes for `moves`.
    fn new(
        moves: Value,
        objects: impl IntoIterator<Item = Object>,
        workloads: &[Workload],
    ) -> Self {
        let plane = pool::borrow();
        Self {
            cluster: LiveCluster::start(&plane, objects, workloads),
            proxy: Proxy::start(&plane.api),
            policy: PolicyFile::new(Policy::new()),
            token: plane.api.token_for(&role::for_moves(&moves)),
            plane,
        }
    }

    /// Pods on the node `tainted` have to go to `free`.
    fn for_surges(workloads: &[Workload]) -> Self {
        let nodes = [tainted("tainted"), node("free")];
        Self::new(json!({"surge": "Required"}), nodes, workloads)
    }

    fn reseat(&self, policy: Policy) -> Program {
        self.policy.publish(policy);
        self.reseat_at(&self.proxy.kubeconfig_with(&self.token))
    }

    fn reseat_at(&self, kubeconfig: &Path) -> Program {
        Program::new(&under_test(), kubeconfig, &self.policy.path())
    }

    fn kubeconfig_past_the_proxy(&self) -> PathBuf {
        self.plane.kubeconfig_with(&self.token)
    }

    /// Starts the program, and returns when the replacement has a node but is not Ready.
    fn in_mid_surge(&self, app: &str, program: Program) -> Run {
        self.cluster.kubelet.hold_unready(app);
        let mut run = program.start();
        run.until("a replacement", |_| {
            self.cluster.nodes_of(app) == ["free", "tainted"]
        });
        run
    }

    fn make_replacement_ready(&self, app: &str) {
        self.cluster.kubelet.release(app);
        wait::until("a Ready replacement", || self.cluster.ready(app) == 2);
    }

    fn add_budget(&self, app: &str, bound: &str, pods: u32) {
        let spec = json!({"selector": selector(app), bound: pods});
        let api = &self.plane.api;
        api.create(BUDGETS, &json!({"metadata": {"name": app}, "spec": spec}));
        wait::until("the budget's status", || {
            api.get(&format!("{BUDGETS}/{app}"))["status"]["observedGeneration"] == 1
        });
    }

    /// Asserts that no mark is left, and that the role was enough.
    #[track_caller]
    fn assert_tidy(&self) {
        assert_eq!(self.cluster.marked(), NOBODY);
        let refused = self.proxy.calls(|call| call.status == Some(403));
        assert!(refused.is_empty(), "{refused:#?}");
    }
}

fn only(apps: &[&str]) -> Value {
    let expression = json!({"key": "app", "operator": "In", "values": apps});
    json!({"labelSelector": {"matchExpressions": [expression]}})
}

fn surging(apps: &[&str]) -> Policy {
    let moves = json!({"surge": "Required"});
    taint_policy().evictor(only(apps)).set("moves", moves)
}

fn sole(app: &str) -> Workload {
    Workload::new(app, &["tainted"])
}

fn kill(mut run: Run) {
    run.signal("KILL");
    run.wait();
}

#[test]
fn a_surge_moves_a_pod_with_no_dip_or_leaves_it_as_it_was() {
    let stage = Stage::for_surges(&[
        sole("mail"),
        Workload::new("web", &["tainted", "tainted", "free"]),
        sole("pinned"),
        sole("ledger").set("/spec/strategy/type", "Recreate"),
        sole("broken"),
    ]);
    let cluster = &stage.cluster;
    stage.add_budget("mail", "minAvailable", 1);
    stage.add_budget("web", "minAvailable", 3);
    stage.add_budget("pinned", "maxUnavailable", 0);

    let policy = surging(&["mail", "web", "pinned", "ledger"]);
    stage.reseat(policy).complete();
    assert_eq!(cluster.nodes_of("mail"), ["free"]);
    assert_eq!(cluster.nodes_of("web"), ["free"; 3]);
    stage.assert_tidy();

    // Not even `Preferred` turns a surge that has failed into an eviction.
    cluster.kubelet.hold_unready("broken");
    let moves = json!({"surge": "Preferred", "timeout": "3s"});
    let run = stage
        .reseat(surging(&["broken"]).set("moves", moves))
        .complete();
    assert!(run.logged(&["A move was undone", "not_ready"]));

    for app in ["pinned", "ledger", "broken"] {
        cluster.await_untouched(app);
    }
    let histories = cluster.witness.histories();
    let created = ["mail", "web", "pinned", "ledger", "broken"].map(|app| histories[app].created);
    assert_eq!(created, [1, 2, 0, 0, 1]);
    assert_eq!(cluster.witness.dipped(), NOBODY);
    stage.assert_tidy();
}

#[test]
fn a_surge_is_undone_or_finished_whatever_stops_the_program() {
    let apps = ["terminated", "dropped", "resumed", "cut-off", "handed-over"];
    let stage = Stage::for_surges(&apps.map(sole));
    let cluster = &stage.cluster;
    let in_mid_surge = |app| stage.in_mid_surge(app, stage.reseat(surging(&[app])));

    let mut run = in_mid_surge("terminated");
    run.signal("TERM");
    assert!(run.wait().success());
    cluster.await_untouched("terminated");

    // The next run has no `moves`, and no interest in the pod.
    kill(in_mid_surge("dropped"));
    assert_eq!(cluster.marked().len(), 1);
    stage
        .reseat(taint_policy().evictor(only(&["other"])))
        .complete();
    cluster.await_untouched("dropped");

    kill(in_mid_surge("resumed"));
    stage.make_replacement_ready("resumed");
    stage.reseat(surging(&["resumed"])).complete();
    assert_eq!(cluster.nodes_of("resumed"), ["free"]);

    let mut run = in_mid_surge("cut-off");
    stage.proxy.rule(|_| Action::Cut);
    stage.proxy.cut_watches();
    stage.make_replacement_ready("cut-off");
    stage.proxy.heal();
    assert!(run.wait().success());
    assert_eq!(cluster.nodes_of("cut-off"), ["free"]);

    let leader = candidate(stage.reseat(surging(&["handed-over"])));
    let _leader = stage.in_mid_surge("handed-over", leader);
    let mut standby = candidate(stage.reseat_at(&stage.kubeconfig_past_the_proxy())).start();
    stage.proxy.rule(|call| {
        if call.concerns("leases") {
            Action::Cut
        } else {
            Action::Pass
        }
    });
    // The next leader undoes a move whose replacement is not Ready.
    standby.until("the undo", |run| run.logged(&["A move was undone"]));
    cluster.await_untouched("handed-over");

    let histories = cluster.witness.histories();
    assert_eq!(apps.map(|app| histories[app].created), [1; 5]);
    assert_eq!(cluster.witness.dipped(), NOBODY);
    stage.assert_tidy();
}

#[test]
fn a_surged_pod_follows_its_deployment() {
    let stage = Stage::for_surges(&[
        sole("rolled"),
        sole("scaled"),
        sole("deleted"),
        sole("pruned").set("/spec/revisionHistoryLimit", 0),
    ]);
    let (cluster, api) = (&stage.cluster, &stage.plane.api);
    let in_mid_surge = |app| stage.in_mid_surge(app, stage.reseat(surging(&[app])));

    let mut run = in_mid_surge("rolled");
    let template = json!({"metadata": {"labels": {"version": "2"}}});
    api.patch(
        &format!("{DEPLOYMENTS}/rolled"),
        &json!({"spec": {"template": template}}),
    );
    assert!(run.wait().success());
    cluster.kubelet.release("rolled");
    wait::until(
        "only the new version to run",
        || matches!(&cluster.pods("rolled")[..], [pod] if pod["metadata"]["labels"]["version"] == "2"),
    );

    let mut run = in_mid_surge("scaled");
    api.patch(
        &format!("{DEPLOYMENTS}/scaled"),
        &json!({"spec": {"replicas": 0}}),
    );
    assert!(run.wait().success());
    wait::until("no pod to be left", || cluster.pods("scaled").is_empty());

    // With the program dead, only the garbage collector can remove the released pod.
    kill(in_mid_surge("deleted"));
    api.delete(&format!("{DEPLOYMENTS}/deleted"));
    wait::until("no pod to be left", || cluster.pods("deleted").is_empty());

    // The rollout deletes the pod's ReplicaSet, and the garbage collector its reference to that.
    kill(in_mid_surge("pruned"));
    api.patch(
        &format!("{DEPLOYMENTS}/pruned"),
        &json!({"spec": {"template": template}}),
    );
    cluster.kubelet.release("pruned");
    let has_lost_its_set =
        |pod: &Value| pod["metadata"]["ownerReferences"][0]["kind"] == "Deployment";
    wait::until("the old revision to go", || {
        cluster.pods("pruned").iter().any(has_lost_its_set)
    });
    stage.reseat(surging(&["none"])).complete();
    wait::until(
        "only the new version to run",
        || matches!(&cluster.pods("pruned")[..], [pod] if pod["metadata"]["labels"]["version"] == "2"),
    );

    assert_eq!(cluster.witness.dipped(), ["deleted", "scaled"]);
    stage.assert_tidy();
}

#[test]
fn steering_lands_a_duplicate_and_leaves_other_taints_alone() {
    let apps = ["search", "surged", "resumed", "shared"];
    let workloads = apps.map(|app| Workload::new(app, &["large", "large"]));
    let both = json!({"steer": true, "surge": "Required"});
    let mut stage = Stage::new(both.clone(), lopsided_nodes(), &workloads);
    let api = stage.plane.api.clone();
    let duplicates = |app| {
        Policy::new()
            .balance("RemoveDuplicates", json!({}))
            .evictor(only(&[app]))
    };
    let steering = |app| duplicates(app).set("moves", json!({"steer": true}));
    let taints = || array(&api.get("/api/v1/nodes/large"), "/spec/taints").to_vec();
    // With the scheduler stopped, the replacement stays Pending and the taint stays on.
    let in_mid_move = |stage: &mut Stage, app| {
        stage.cluster.controllers.signal("STOP");
        let mut run = stage.reseat(steering(app)).start();
        run.until("the eviction", |run| !run.evicted().is_empty());
        // It must have seen the taint by then. When it wakes, it could hear of the pod first.
        std::thread::sleep(Duration::from_secs(1));
        stage.cluster.scheduler.signal("STOP");
        stage.cluster.controllers.signal("CONT");
        run.until("a Pending replacement", |_| {
            stage.cluster.nodes_of(app) == ["", "large"]
        });
        assert_eq!(stage.cluster.marked(), ["large"]);
        run
    };

    let run = stage.reseat(duplicates("search")).complete();
    assert!(run.logged(&["Cycle finished", "would_come_back:2"]));
    stage.reseat(steering("search")).complete();
    stage
        .reseat(duplicates("surged").set("moves", both))
        .complete();
    stage.assert_tidy();

    kill(in_mid_move(&mut stage, "resumed"));
    stage.cluster.scheduler.signal("CONT");
    wait::until("the replacement", || stage.cluster.ready("resumed") == 2);
    stage.reseat(steering("resumed")).complete();
    stage.assert_tidy();

    let mut run = in_mid_move(&mut stage, "shared");
    // It goes first in the list, which moves reseat's taint.
    let theirs = json!({"key": "theirs", "effect": "PreferNoSchedule"});
    let all = [vec![theirs.clone()], taints()].concat();
    api.patch("/api/v1/nodes/large", &json!({"spec": {"taints": all}}));
    stage.cluster.scheduler.signal("CONT");
    assert!(run.wait().success());
    assert_eq!(taints(), [theirs]);

    let histories = stage.cluster.witness.histories();
    for app in apps {
        assert_eq!(stage.cluster.nodes_of(app), ["large", "small"], "{app}");
        assert_eq!(histories[app].created, 1, "{app}");
    }
    assert_eq!(
        stage.cluster.witness.dipped(),
        ["resumed", "search", "shared"]
    );
    stage.assert_tidy();
}

#[test]
fn a_missing_permission_is_named_before_anything_is_written() {
    let scene = Scene::with(["intruder"]);
    let moves = json!({"surge": "Preferred", "steer": true});
    scene
        .policy
        .publish(taint_policy().set("moves", moves.clone()));
    let rules = role::for_moves(&moves);
    let runs = [("pods", "nodes"), ("nodes", "pods")].map(|(missing, granted)| {
        let mut rules = array(&rules, "").to_vec();
        for rule in &mut rules {
            if rule["verbs"] == json!(["patch"]) {
                rule["resources"] = json!([granted]);
            }
        }
        let kubeconfig = scene.kubeconfig_for(rules.into());
        (missing, scene.predicting_at(&kubeconfig).start())
    });
    for (missing, mut run) in runs {
        assert_eq!(run.wait().code(), Some(1));
        assert!(run.logged(&[&format!("patch {missing}")]), "{missing}");
    }
    let writes = scene
        .proxy
        .calls(|call| call.writes() && !call.concerns("selfsubjectaccessreviews"));
    assert!(writes.is_empty(), "{writes:#?}");
}
