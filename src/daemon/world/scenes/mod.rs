//! Moves from start to end, with the exact writes that each makes.

mod cycles;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Process, World, cluster::*, server::Fault, simulate};
use crate::{
    cluster::{
        Kind,
        marks::{PodChange, PodMark},
    },
    platform::now,
    testing::{Bench, Item, NOW, ballast, cluster, node, nodes, pod},
};

const OPT_OUT: &str = "metadata annotations karpenter.sh/do-not-disrupt";

fn policy(plugin: &str, moves: Value) -> Value {
    Bench::new(json!({plugin: {}})).set("moves", moves).policy.0
}

fn taints(moves: Value) -> Value {
    policy("RemovePodsViolatingNodeTaints", moves)
}

fn surging() -> Value {
    taints(json!({"surge": "Preferred", "timeout": "10s"}))
}

/// A cycle's own eviction, and a queued one.
fn both_paths() -> [Value; 2] {
    [taints(Value::Null), taints(json!({"timeout": "10s"}))]
}

fn with_cooldown(policy: Value) -> Value {
    Item(policy).set("workloadBudget cooldown", "1h").0
}

fn plain(name: &str, on: &str) -> Vec<Item> {
    app(name, on, |pod| pod)
}

fn retiring(items: Vec<Item>) -> World {
    World::new(cluster![node("old").taint("NoSchedule"), node("b"), items])
}

fn mail() -> World {
    retiring(plain("mail", "old"))
}

/// Both replicas prefer the node that they are on.
fn stacked() -> World {
    World::new(cluster![
        nodes("a b"),
        app("web", "a a", |pod| pod.likes_zone("a"))
    ])
}

impl World {
    /// Waits for the end of a single run and for the controllers, and returns how each move ended.
    async fn finish(&self, process: &mut Process) -> String {
        process.exit().await.unwrap();
        sleep(Duration::from_secs(3)).await;
        let cluster = self.cluster();
        assert_eq!(cluster.promises.broken, [""; 0]);
        cluster.results()
    }

    async fn run(&self, policy: &Value) -> String {
        self.finish(&mut self.start(policy, |_| {})).await
    }

    /// The replacement of `mail` has a node, and is not Ready yet.
    async fn in_mid_move(&self, policy: &Value) -> Process {
        self.cluster().kubelets = Kubelets::NeverReady;
        let process = self.start(policy, |_| {});
        self.until(|cluster| cluster.placement("mail").contains("new@b"))
            .await;
        self.cluster().kubelets = Kubelets::default();
        process
    }

    fn is_tidy(&self) -> bool {
        self.cluster().leftovers().is_empty()
    }

    /// How long after the start this write was made.
    fn time_of(&self, write: &str) -> i64 {
        self.cluster()
            .log
            .iter()
            .find(|(_, made)| made == write)
            .unwrap()
            .0
            - NOW
    }
}

impl Process {
    /// The sum of the series of a metric that have this label.
    fn count(&self, metric: &str, label: &str) -> u64 {
        let text = self.metrics.text();
        let series = text.lines().filter(|line| {
            line.starts_with(&format!("descheduler_{metric}")) && line.contains(label)
        });
        series
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    }

    fn kept(&self, reason: &str) -> u64 {
        self.count("pods_kept", &format!("\"{reason}\""))
    }
}

#[test]
fn a_surge_takes_two_writes_and_leaves_no_gap() {
    simulate(async {
        let world = mail();
        assert_eq!(world.run(&surging()).await, "mail-1:arrived");
        assert_eq!(world.cluster().writes(), ["release mail-1", "evict mail-1"]);
        assert_eq!(world.cluster().placement("mail"), "new@b");
    });
}

#[test]
fn a_surge_that_fails_is_undone_and_never_becomes_an_eviction() {
    type Trouble = fn(&mut Cluster);
    let cases: [(Trouble, &str); 5] = [
        (
            |cluster| cluster.faults.evictions = Some((500, "a webhook is down")),
            "mail-1:refused",
        ),
        (
            |cluster| cluster.faults.evictions = Some((400, "a webhook says no")),
            "mail-1:refused",
        ),
        (
            |cluster| cluster.faults.evictions = Some((429, "the disruption budget")),
            "mail-1:refused",
        ),
        (
            |cluster| cluster.kubelets = Kubelets::NeverReady,
            "mail-1:not_ready",
        ),
        (
            |cluster| cluster.misplaces_on = Some("old"),
            "mail-1:misplaced",
        ),
    ];
    for (trouble, result) in cases {
        simulate(async {
            let world = mail();
            trouble(&mut world.cluster());
            assert_eq!(world.run(&surging()).await, result);
            assert_eq!(
                world.cluster().writes(),
                ["release mail-1", "withdraw new", "unmark mail-1"],
                "{result}"
            );
            assert_eq!(world.cluster().placement("mail"), "mail-1@old", "{result}");
            assert!(world.is_tidy(), "{result}");
            assert_eq!(
                world.cluster().ledger()["backOffs"]["shop/Deployment/mail"]["count"],
                1
            );
        });
    }
}

#[test]
fn a_surge_is_undone_at_once_if_the_kubelet_refuses_the_replacement() {
    simulate(async {
        let world = mail();
        world.cluster().kubelets = Kubelets::Refuse;
        assert_eq!(
            world.run(&taints(json!({"surge": "Required"}))).await,
            "mail-1:rejected"
        );
        assert!(world.time_of("unmark mail-1") < 3000);
    });
}

#[test]
fn a_change_in_mid_move_undoes_it() {
    type Change = fn(&mut Cluster);
    let cases: [(Change, &str); 8] = [
        (
            |cluster| cluster.set(Kind::Pod, "mail-1", OPT_OUT, "true"),
            "changed",
        ),
        (|cluster| cluster.delete(Kind::Node, "b"), "node_lost"),
        (
            |cluster| cluster.set(Kind::Node, "b", "spec unschedulable", true),
            "node_lost",
        ),
        (
            |cluster| {
                cluster.set(
                    Kind::Node,
                    "b",
                    "status conditions",
                    json!([{"type": "Ready", "status": "Unknown"}]),
                )
            },
            "node_lost",
        ),
        (
            |cluster| {
                cluster.set(
                    Kind::Node,
                    "b",
                    "spec taints",
                    json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]),
                )
            },
            "node_lost",
        ),
        (|cluster| cluster.set_paused(true), "interrupted"),
        // The first write of another's `reseat cleanup`.
        (
            |cluster| {
                let new = name(cluster.pods_of("mail").last().unwrap()).to_owned();
                let mark = PodMark::new("cleanup", now(), PodChange::Withdrawn { cost: None });
                cluster.set(
                    Kind::Pod,
                    &new,
                    "metadata annotations reseat/move",
                    mark.text(),
                );
            },
            "interrupted",
        ),
        (
            |cluster| super::controllers::begin_rollout(cluster, "mail"),
            "changed",
        ),
    ];
    for (index, (change, result)) in cases.into_iter().enumerate() {
        simulate(async {
            let world = mail();
            let mut process = world.in_mid_move(&surging()).await;
            change(&mut world.cluster());
            assert_eq!(
                world.finish(&mut process).await,
                format!("mail-1:{result}"),
                "case {index}"
            );
            assert!(
                !world.cluster().writes().contains(&"evict mail-1"),
                "case {index}"
            );
            assert!(world.is_tidy(), "case {index}");
        });
    }
}

#[test]
fn the_pod_stays_while_its_workload_is_short_of_ready_pods() {
    type Change = fn(&mut Cluster);
    let changes: [Change; 2] = [
        |cluster| cluster.set(Kind::Pod, "mail-2", "status conditions 0 status", "False"),
        |cluster| {
            cluster.misplaces_on = Some("nowhere");
            cluster.set(Kind::Deployment, "mail", "spec replicas", 3);
        },
    ];
    for change in changes {
        simulate(async {
            let world = retiring(plain("mail", "old b"));
            let mut process = world.in_mid_move(&surging()).await;
            change(&mut world.cluster());
            assert_eq!(world.finish(&mut process).await, "mail-1:not_ready");
            assert!(world.cluster().placement("mail").starts_with("mail-1@old"));
            assert!(world.is_tidy());
        });
    }
}

#[test]
fn the_pod_stays_for_min_ready_seconds_and_until_services_have_taken_its_replacement_up() {
    let service = json!({"kind": "Service", "metadata": {"namespace": "shop", "name": "mail"}, "spec": {"selector": {"app": "mail"}}});
    let wait = |has_service: bool, is_probed: bool, min_ready: u32| {
        simulate(async {
            let probe = if is_probed { json!({}) } else { Value::Null };
            let world = retiring(app("mail", "old", |pod| {
                pod.set("spec containers 0 readinessProbe", probe.clone())
            }));
            world
                .cluster()
                .set(Kind::Deployment, "mail", "spec minReadySeconds", min_ready);
            if has_service {
                world.cluster().put(service.clone());
            }
            world.run(&taints(json!({"surge": "Required"}))).await;
            world.time_of("evict mail-1") / 1000
        })
    };
    let ready = wait(false, false, 0);
    assert_eq!(wait(true, true, 0), ready + 3);
    assert_eq!(wait(true, false, 0), ready + 12);
    assert!(wait(false, false, 5) >= ready + 5);
}

#[test]
fn surges_take_turns_at_the_last_room_in_a_quota() {
    simulate(async {
        let quota = json!({"kind": "ResourceQuota", "metadata": {"namespace": "shop", "name": "team"}, "status": {"hard": {"pods": "3"}, "used": {"pods": "2"}}});
        let world = retiring(cluster![
            plain("mail", "old"),
            plain("web", "old"),
            Item(quota)
        ]);
        let mut process = world.start(&surging(), |_| {});
        world.until(|cluster| !cluster.log.is_empty()).await;

        // The quota's status lags, so it still counts the old pod when that has gone.
        world
            .cluster()
            .set(Kind::ResourceQuota, "team", "status used pods", "3");
        sleep(Duration::from_secs(6)).await;
        assert_eq!(world.cluster().writes(), ["release mail-1", "evict mail-1"]);
        world
            .cluster()
            .set(Kind::ResourceQuota, "team", "status used pods", "2");
        assert_eq!(
            world.finish(&mut process).await,
            "mail-1:arrived web-1:arrived"
        );
    });
}

#[test]
fn moves_run_side_by_side_up_to_the_limit() {
    simulate(async {
        let world = retiring(cluster![
            plain("web", "old old old"),
            plain("api", "old"),
            plain("db", "old")
        ]);
        world
            .run(&taints(json!({"surge": "Required", "maxInFlight": 3})))
            .await;
        let cluster = world.cluster();
        assert_eq!(
            cluster
                .writes()
                .iter()
                .take_while(|write| write.starts_with("release"))
                .count(),
            3
        );
        assert_eq!(cluster.placement("web"), "new@b new@b new@b");
    });
}

#[test]
fn plain_evictions_wait_their_turn_and_give_up_after_the_timeout() {
    simulate(async {
        let policy = taints(json!({"timeout": "10s"}));
        let world = retiring(plain("web", "old old old"));
        assert_eq!(
            world.run(&policy).await,
            "web-1:arrived web-2:arrived web-3:arrived"
        );

        let world = retiring(plain("web", "old old old"));
        world.cluster().kubelets = Kubelets::NeverReady;
        let mut process = world.start(&policy, |_| {});
        assert_eq!(world.finish(&mut process).await, "web-1:not_ready");
        assert_eq!(process.kept("half_of_workload"), 2);
    });
}

#[test]
fn steering_taints_last_only_until_the_replacement_is_bound() {
    simulate(async {
        let world = stacked();
        let steering = policy(
            "RemoveDuplicates",
            json!({"steer": true, "surge": "Required"}),
        );
        assert_eq!(world.run(&with_cooldown(steering)).await, "web-1:arrived");
        assert_eq!(
            world.cluster().writes(),
            ["steering a", "release web-1", "untaint a", "evict web-1"]
        );
        assert_eq!(world.cluster().placement("web"), "new@b web-2@a");
    });
}

#[test]
fn moves_that_need_opposite_taints_take_turns() {
    simulate(async {
        let api = app("api", "a a", |pod| pod.likes_zone("a"));
        let world = World::new(cluster![
            nodes("a b"),
            api,
            app("web", "b b", |pod| pod.likes_zone("b"))
        ]);
        world
            .run(&policy("RemoveDuplicates", json!({"steer": true})))
            .await;
        assert_eq!(
            world.cluster().writes(),
            [
                "steering a",
                "evict api-1",
                "untaint a",
                "steering b",
                "evict web-1",
                "untaint b"
            ]
        );
    });
}

#[test]
fn a_steered_move_that_goes_nowhere_leaves_no_taint() {
    simulate(async {
        let steering = policy("RemoveDuplicates", json!({"steer": true}));
        let world = stacked();
        world.cluster().faults.patches = Some((400, "a webhook says no"));
        let mut process = world.start(&steering, |_| {});
        assert_eq!(world.finish(&mut process).await, "");
        assert_eq!(process.kept("cannot_taint"), 1);

        let world = stacked();
        world.cluster().faults.evictions = Some((500, "a webhook is down"));
        assert_eq!(world.run(&steering).await, "web-1:refused");
        assert_eq!(world.cluster().writes(), ["steering a", "untaint a"]);

        let world = stacked();
        let began = now();
        let _process = world.start(&steering, |_| {});
        world.until(|cluster| cluster.log.len() == 2).await;
        for name in ["a", "b"] {
            world
                .cluster()
                .set(Kind::Node, name, "spec unschedulable", true);
        }
        world
            .until(|cluster| cluster.writes().contains(&"untaint a"))
            .await;
        assert!(now() - began < 15_000);
    });
}

#[test]
fn a_new_leader_finishes_a_surge_that_needs_a_few_more_seconds() {
    for (needs, result) in [(8000, "mail-1:arrived"), (60_000, "mail-1:abandoned")] {
        simulate(async {
            let world = mail();
            world
                .in_mid_move(&taints(json!({"surge": "Required"})))
                .await
                .kill
                .cancel();
            world.cluster().kubelets = Kubelets::ReadyAfter(needs);
            assert_eq!(world.run(&surging()).await, result);
            assert!(world.is_tidy());
        });
    }
}

#[test]
fn a_pod_that_opts_out_while_no_run_is_alive_stays() {
    let evict = "metadata annotations descheduler.alpha.kubernetes.io/evict";
    for (kind, name, path, value) in [
        (Kind::Pod, "mail-1", OPT_OUT, "true"),
        (Kind::Namespace, "shop", evict, "false"),
    ] {
        simulate(async {
            let world = mail();
            world.in_mid_move(&surging()).await.kill.cancel();
            world.cluster().set(kind, name, path, value);
            assert_eq!(world.run(&surging()).await, "mail-1:changed");
            assert_eq!(world.cluster().placement("mail"), "mail-1@old");
        });
    }
}

#[test]
fn a_pod_whose_revision_is_deleted_while_no_run_is_alive_goes_too() {
    simulate(async {
        let world = mail();
        world.in_mid_move(&surging()).await.kill.cancel();
        super::controllers::begin_rollout(&mut world.cluster(), "mail");
        sleep(Duration::from_secs(15)).await;
        assert_eq!(world.cluster().all(Kind::ReplicaSet).count(), 1);
        assert_eq!(world.run(&surging()).await, "mail-1:changed");
        assert_eq!(world.cluster().placement("mail"), "new@b");
    });
}

#[test]
fn a_pod_whose_replica_set_is_made_again_goes_back_to_the_new_one() {
    simulate(async {
        let world = mail();
        world.in_mid_move(&surging()).await.kill.cancel();
        world.cluster().kubelets = Kubelets::NeverReady;
        let set = name(world.cluster().all(Kind::ReplicaSet).next().unwrap()).to_owned();
        for path in [
            "metadata uid",
            "spec template metadata ownerReferences 0 uid",
        ] {
            world.cluster().set(Kind::ReplicaSet, &set, path, "second");
        }
        sleep(Duration::from_secs(3)).await;
        let idle = policy("RemoveFailedPods", json!({"surge": "Required"}));
        assert_eq!(world.run(&idle).await, "mail-1:changed");
        assert_eq!(world.cluster().placement("mail"), "mail-1@old");
    });
}

#[test]
fn another_runs_marks_are_taken_up_only_once_they_expire() {
    simulate(async {
        let world = mail();
        world.in_mid_move(&surging()).await.kill.cancel();
        let other = async || {
            world
                .finish(&mut world.start(&surging(), |settings| {
                    settings.field_manager = "other".into()
                }))
                .await
        };
        assert_eq!(other().await, "");
        sleep(Duration::from_secs(10)).await;
        assert_eq!(other().await, "mail-1:arrived");
    });
}

#[test]
fn two_runs_that_surge_one_workload_do_not_count_on_each_others_pods() {
    simulate(async {
        let world = World::new(cluster![
            node("old").taint("NoSchedule"),
            node("past").taint("NoSchedule"),
            node("b"),
            plain("web", "old past")
        ]);
        // Neither sees the other's release before its own.
        world.cluster().faults.lag.insert(Kind::Pod, 500);
        let runs = ["old", "past"].map(|name| {
            let own_node = Item(surging())
                .set("profiles 0 pluginConfig 0 args", json!({}))
                .set(
                    "nodeSelector",
                    format!("kubernetes.io/hostname in ({name},b)"),
                );
            world.start(&own_node.0, |settings| settings.field_manager = name.into())
        });
        for mut run in runs {
            world.finish(&mut run).await;
        }
        assert_eq!(world.cluster().placement("web"), "new@b new@b");
    });
}

fn consolidating() -> (World, Value) {
    let world = World::new(cluster![
        nodes("a b"),
        plain("api", "a"),
        plain("web", "a"),
        ballast("b", 2000)
    ]);
    let moves = json!({"steer": true, "surge": "Required", "timeout": "10s", "maxInFlight": 1});
    (
        world,
        Bench::new(json!({"ConsolidateNodes": {"keepEmptyFor": "1m"}}))
            .set("moves", moves)
            .policy
            .0,
    )
}

#[test]
fn an_emptied_node_keeps_its_taint_until_that_expires_or_it_takes_a_pod() {
    for takes_a_pod in [false, true] {
        simulate(async {
            let (world, policy) = consolidating();
            assert_eq!(world.run(&policy).await, "api-1:arrived web-1:arrived");
            assert!(
                text(&world.cluster().state["data"]["history.json"])
                    .ends_with(r#""freedNode":true}]}"#)
            );
            if takes_a_pod {
                world.cluster().misplaces_on = Some("a");
                world
                    .cluster()
                    .set(Kind::Deployment, "web", "spec replicas", 2);
            }
            let last_write_after = async |seconds| {
                sleep(Duration::from_secs(seconds)).await;
                world.run(&surging()).await;
                world.cluster().log.last().unwrap().1.clone()
            };
            assert_eq!(
                last_write_after(40).await,
                if takes_a_pod { "rest a" } else { "empty a" }
            );
            assert_eq!(last_write_after(70).await, "untaint a");
        });
    }
}

#[test]
fn a_node_that_has_taken_a_pod_meanwhile_is_not_marked_as_emptied() {
    simulate(async {
        let (world, policy) = consolidating();
        let mut process = world.start(&policy, |_| {});
        world.until(|cluster| cluster.log.len() > 1).await;
        world.cluster().put(ballast("a", 100).0);
        world.finish(&mut process).await;
        assert_eq!(world.cluster().writes().last(), Some(&"untaint a"));
        assert!(!world.cluster().writes().contains(&"empty a"));
    });
}

#[test]
fn a_failed_move_ends_the_emptying_of_its_node() {
    simulate(async {
        let (world, policy) = consolidating();
        world.cluster().kubelets = Kubelets::NeverReady;
        let mut process = world.start(&policy, |_| {});
        assert_eq!(world.finish(&mut process).await, "api-1:not_ready");
        assert_eq!(process.kept("group_failed"), 1);
        assert!(world.is_tidy());
    });
}

#[test]
fn a_fault_at_any_write_leaves_nothing_behind() {
    for fault in [
        Fault::LosesRequest,
        Fault::LosesReply,
        Fault::Answers(500),
        Fault::Kills,
    ] {
        for writes_before in 0..9 {
            simulate(async {
                let (world, policy) = consolidating();
                world.cluster().faults.next_writes =
                    [[Fault::None].repeat(writes_before), vec![fault]]
                        .concat()
                        .into();
                world.run(&policy).await;
                world.cluster().faults.next_writes.clear();
                world.run(&surging()).await;
                let mut cluster = world.cluster();
                super::promises::check_rest(&mut cluster);
                assert_eq!(
                    cluster.promises.broken, [""; 0],
                    "{fault:?} after {writes_before}"
                );
            });
        }
    }
}
