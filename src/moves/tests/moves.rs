//! Moves from start to end, with the exact writes that each makes.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    fake_cluster::{FakeCluster, app},
    process::{Process, compile},
};
use crate::{
    cluster::Kind,
    cycle::{Batch, KeepReason},
    moves::{Claim, write::Reply},
    testing::*,
};

pub fn taints() -> Value {
    json!({"RemovePodsViolatingNodeTaints": {}})
}

pub fn retiring(items: Vec<Item>) -> FakeCluster {
    FakeCluster::new(cluster![node("old").taint("NoSchedule"), node("b"), items])
}

fn mail() -> FakeCluster {
    retiring(app("mail", "old", |pod| pod))
}

/// Both replicas prefer the node that they are on.
pub fn stacked() -> FakeCluster {
    FakeCluster::new(cluster![
        nodes("a b"),
        app("web", "a a", |pod| pod.likes_zone("a"))
    ])
}

fn started(plugins: Value, moves: Value, cluster: &FakeCluster) -> Process {
    let mut process = Process::start(&compile(plugins, moves), cluster);
    process.cycle(cluster.now);
    process
}

fn surging(cluster: &FakeCluster) -> Process {
    started(
        taints(),
        json!({"surge": "Preferred", "timeout": "10s"}),
        cluster,
    )
}

/// The replacement has a node, and is not Ready yet.
fn in_mid_move(cluster: &mut FakeCluster) -> Process {
    let mut process = surging(cluster);
    cluster.pods_get_ready = false;
    process.run_until(cluster, |_, cluster| {
        cluster.placement("mail").contains("new@b")
    });
    process
}

#[test]
fn surges_take_turns_at_the_last_room_in_a_quota() {
    let quota = Item(json!({
        "kind": "ResourceQuota",
        "metadata": {"namespace": "shop", "name": "team"},
        "status": {"hard": {"pods": "3"}, "used": {"pods": "2"}},
    }));
    let set_used = |cluster: &mut FakeCluster, pods: &str| {
        cluster.change("ResourceQuota", "team", |quota| {
            quota["status"]["used"]["pods"] = pods.into()
        });
    };
    let mut cluster = retiring(cluster![
        app("mail", "old", |pod| pod),
        app("web", "old", |pod| pod),
        quota
    ]);
    let mut process = surging(&cluster);
    process.round(&mut cluster);
    assert_eq!(cluster.log, ["release mail-1"]);

    // The quota's status lags, so it still counts the old pod when that has gone.
    set_used(&mut cluster, "3");
    process.run_until(&mut cluster, |_, cluster| {
        cluster.placement("mail") == "new@b"
    });
    for _ in 0..10 {
        process.round(&mut cluster);
    }
    assert_eq!(cluster.log, ["release mail-1", "evict mail-1"]);

    set_used(&mut cluster, "2");
    assert_eq!(process.finish(&mut cluster), "mail-1:arrived web-1:arrived");
    assert_eq!(cluster.log[2..], ["release web-1", "evict web-1"]);
}

#[test]
fn a_surge_takes_two_writes_and_leaves_no_gap() {
    let mut cluster = mail();
    assert_eq!(surging(&cluster).finish(&mut cluster), "mail-1:arrived");
    assert_eq!(cluster.log, ["release mail-1", "evict mail-1"]);
    assert_eq!(cluster.placement("mail"), "new@b");
    assert_eq!(cluster.fewest_ready["mail"], 1);
}

#[test]
fn a_surge_that_fails_is_undone_and_never_becomes_an_eviction() {
    type Fault = fn(&mut FakeCluster);
    let cases: [(Fault, &str); 5] = [
        (
            |cluster| cluster.refuses_evictions = Some(Reply::Unknown("a webhook is down".into())),
            "mail-1:refused",
        ),
        (|cluster| cluster.pods_get_ready = false, "mail-1:not_ready"),
        (
            |cluster| cluster.misplaces_on = Some("old"),
            "mail-1:misplaced",
        ),
        (
            |cluster| cluster.refuses_evictions = Some(Reply::Refused("webhook".into())),
            "mail-1:refused",
        ),
        (
            |cluster| cluster.refuses_evictions = Some(Reply::NotNow("budget".into())),
            "mail-1:refused",
        ),
    ];
    for (fault, result) in cases {
        let mut cluster = mail();
        fault(&mut cluster);
        assert_eq!(surging(&cluster).finish(&mut cluster), result);
        assert_eq!(
            cluster.log,
            ["release mail-1", "withdraw new", "unmark mail-1"],
            "{result}"
        );
        assert_eq!(cluster.placement("mail"), "mail-1@old", "{result}");
        assert!(cluster.leftovers().is_empty(), "{result}");
    }
}

#[test]
fn an_opt_out_in_mid_move_undoes_it() {
    let mut cluster = mail();
    let mut process = in_mid_move(&mut cluster);
    cluster.change("Pod", "mail-1", |pod| {
        pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] = "true".into()
    });
    cluster.pods_get_ready = true;
    assert_eq!(process.finish(&mut cluster), "mail-1:changed");
    assert_eq!(cluster.placement("mail"), "mail-1@old");
}

#[test]
fn the_pod_stays_until_its_replacement_has_been_ready_for_min_ready_seconds() {
    let mut cluster = mail();
    cluster.change("Deployment", "mail", |deployment| {
        deployment["spec"]["minReadySeconds"] = 5.into()
    });
    surging(&cluster).run_until(&mut cluster, |_, cluster| cluster.log.len() == 2);
    assert!(cluster.now - NOW > 5000);
}

#[test]
fn the_pod_stays_while_a_sibling_is_down() {
    let mut cluster = retiring(app("mail", "old b", |pod| pod));
    let mut process = in_mid_move(&mut cluster);
    cluster.pods_get_ready = true;
    cluster.tick();
    cluster.pods_get_ready = false;
    cluster.change("Pod", "mail-2", |pod| {
        pod["status"]["conditions"][0]["status"] = "False".into()
    });
    assert_eq!(process.finish(&mut cluster), "mail-1:not_ready");
    // The ReplicaSet deletes the sibling that is down, and the replacement loses its mark.
    assert_eq!(cluster.placement("mail"), "mail-1@old new@b");
    assert!(cluster.leftovers().is_empty());
}

#[test]
fn moves_run_side_by_side_up_to_the_limit() {
    let mut cluster = retiring(cluster![
        app("web", "old old old", |pod| pod),
        app("api", "old", |pod| pod),
        app("db", "old", |pod| pod)
    ]);
    let mut process = started(
        taints(),
        json!({"surge": "Required", "maxInFlight": 3}),
        &cluster,
    );
    process.finish(&mut cluster);
    assert_eq!(process.most_in_flight, 3);
    assert_eq!(cluster.placement("web"), "new@b new@b new@b");
    assert_eq!(
        cluster.fewest_ready.values().collect::<Vec<_>>(),
        [&1, &1, &3]
    );
}

#[test]
fn plain_evictions_wait_their_turn_and_give_up_after_the_timeout() {
    let web = || retiring(app("web", "old old old", |pod| pod));
    let moves = || json!({"timeout": "10s"});

    let mut cluster = web();
    assert_eq!(
        started(taints(), moves(), &cluster).finish(&mut cluster),
        "web-1:arrived web-2:arrived web-3:arrived"
    );
    assert_eq!(cluster.fewest_ready["web"], 2);

    let mut cluster = web();
    cluster.pods_get_ready = false;
    assert_eq!(
        started(taints(), moves(), &cluster).finish(&mut cluster),
        "web-1:not_ready web-2:half_of_workload web-3:half_of_workload"
    );
    assert_eq!(cluster.log, ["evict web-1"]);
}

#[test]
fn a_move_is_judged_again_when_its_turn_comes() {
    for (node, result) in [("b", "mail-1:fits_nowhere"), ("old", "mail-1:changed")] {
        let mut cluster = mail();
        let mut process = surging(&cluster);
        cluster.change("Node", node, |node| {
            node["spec"] = json!({"unschedulable": true})
        });
        assert_eq!(process.finish(&mut cluster), result);
        assert!(cluster.log.is_empty());
    }
}

#[test]
fn a_later_cycle_sees_queued_moves_as_made() {
    let mut cluster = retiring(app("mail", "old old", |pod| pod));
    let process = surging(&cluster);
    assert!(process.plan(cluster.now).is_empty());
    let mut process = in_mid_move(&mut cluster);
    process.round(&mut cluster);
    assert!(process.plan(cluster.now).is_empty());
}

#[test]
fn steering_taints_last_only_until_the_replacement_is_bound() {
    let mut cluster = stacked();
    let mut process = started(
        json!({"RemoveDuplicates": {}}),
        json!({"steer": true, "surge": "Required"}),
        &cluster,
    );
    assert_eq!(process.finish(&mut cluster), "web-1:arrived");
    assert_eq!(
        cluster.log,
        ["steering a", "release web-1", "untaint a", "evict web-1"]
    );
    assert_eq!(cluster.placement("web"), "new@b web-2@a");
}

#[test]
fn moves_that_need_opposite_taints_take_turns() {
    let mut cluster = FakeCluster::new(cluster![
        nodes("a b"),
        app("api", "a a", |pod| pod.likes_zone("a")),
        app("web", "b b", |pod| pod.likes_zone("b")),
    ]);
    let mut process = started(
        json!({"RemoveDuplicates": {}}),
        json!({"steer": true}),
        &cluster,
    );
    assert_eq!(process.finish(&mut cluster), "api-1:arrived web-1:arrived");
    assert_eq!(
        cluster.log,
        [
            "steering a",
            "evict api-1",
            "untaint a",
            "steering b",
            "evict web-1",
            "untaint b"
        ]
    );
}

#[test]
fn nothing_moves_if_the_taint_is_refused() {
    let mut cluster = stacked();
    cluster.refuses_patches = true;
    let mut process = started(
        json!({"RemoveDuplicates": {}}),
        json!({"steer": true}),
        &cluster,
    );
    assert_eq!(process.finish(&mut cluster), "web-1:cannot_taint");
    assert!(cluster.log.is_empty());
}

#[test]
fn another_runs_marks_are_taken_up_only_once_they_expire_or_by_cleanup() {
    let abandoned = || {
        let mut cluster = mail();
        drop(in_mid_move(&mut cluster));
        cluster.pods_get_ready = true;
        cluster.tick();
        cluster
    };
    let run = |claim: Claim, cluster: &mut FakeCluster| {
        Process::claiming(claim, &compile(json!({}), Value::Null), cluster).finish(cluster)
    };

    let mut cluster = abandoned();
    assert_eq!(run(Claim::Own("other".into()), &mut cluster), "");
    cluster.now += 10_000;
    assert_eq!(
        run(Claim::Own("other".into()), &mut cluster),
        "mail-1:arrived"
    );

    let mut cluster = abandoned();
    assert_eq!(
        run(Claim::Everything("other".into()), &mut cluster),
        "mail-1:interrupted"
    );
    assert_eq!(cluster.placement("mail"), "mail-1@old");

    let mut cluster = abandoned();
    cluster.refuses_patches = true;
    assert_eq!(
        run(Claim::Everything("other".into()), &mut cluster),
        "left pod shop/mail-1 mail-1:refused"
    );
}

/// One ordered batch that empties the node `old`, and keeps it empty for a minute.
fn emptying(cluster: &FakeCluster) -> Process {
    let policy = compile(
        taints(),
        json!({"steer": true, "surge": "Required", "timeout": "10s", "maxInFlight": 1}),
    );
    let mut process = Process::start(&policy, cluster);
    let batch = Batch {
        moves: process
            .plan(cluster.now)
            .into_iter()
            .flat_map(|batch| batch.moves)
            .collect(),
        closed: vec!["old".into()],
        is_ordered: true,
        keep_empty_for: Some(Duration::from_secs(60)),
        makes_room_for: None,
    };
    process.queue.enqueue(batch, cluster.now);
    process
}

fn two_apps() -> FakeCluster {
    retiring(cluster![
        app("api", "old", |pod| pod),
        app("web", "old", |pod| pod)
    ])
}

#[test]
fn an_emptied_node_keeps_its_taint_until_that_expires_or_it_takes_a_pod() {
    let emptied = || {
        let mut cluster = two_apps();
        assert_eq!(
            emptying(&cluster).finish(&mut cluster),
            "api-1:arrived web-1:arrived"
        );
        cluster
    };
    let later = |cluster: &mut FakeCluster, seconds: i64| {
        cluster.now += seconds * 1000;
        Process::start(&compile(json!({}), Value::Null), cluster).finish(cluster);
        (cluster.taint_of("old"), cluster.leftovers().len())
    };

    let mut cluster = emptied();
    assert_eq!(later(&mut cluster, 50), (Some("empty".into()), 1));
    assert_eq!(later(&mut cluster, 20), (None, 0));

    let mut cluster = emptied();
    cluster.misplaces_on = Some("old");
    cluster.change("ReplicaSet", "web-v1", |set| {
        set["spec"]["replicas"] = 2.into()
    });
    cluster.tick();
    cluster.tick();
    assert_eq!(later(&mut cluster, 50), (None, 1));
    assert_eq!(later(&mut cluster, 50), (None, 1));
    assert_eq!(later(&mut cluster, 20), (None, 0));
}

#[test]
fn in_an_ordered_batch_each_replacement_is_bound_before_the_next_move_starts() {
    for (is_ordered, started_together) in [(false, 2), (true, 1)] {
        let mut cluster = two_apps();
        let policy = compile(taints(), json!({"surge": "Required"}));
        let mut process = Process::start(&policy, &cluster);
        let planned = process.plan(cluster.now).into_iter();
        let batch = Batch {
            moves: planned.flat_map(|batch| batch.moves).collect(),
            is_ordered,
            ..Batch::default()
        };
        process.queue.enqueue(batch, cluster.now);
        process.run_until(&mut cluster, |process, _| {
            process.queue.progress().in_flight > 0
        });
        assert_eq!(process.queue.progress().in_flight, started_together);
        assert_eq!(process.finish(&mut cluster), "api-1:arrived web-1:arrived");
    }
}

#[test]
fn a_failed_move_ends_the_emptying_of_its_node() {
    let mut cluster = two_apps();
    cluster.pods_get_ready = false;
    assert_eq!(
        emptying(&cluster).finish(&mut cluster),
        "api-1:not_ready web-1:group_failed"
    );
    assert!(cluster.leftovers().is_empty());

    let mut cluster = two_apps();
    let mut process = emptying(&cluster);
    process.run_until(&mut cluster, |process, _| {
        process.queue.progress().in_flight == 1
    });
    process.queue.interrupt(KeepReason::PolicyChanged);
    process.finish(&mut cluster);
    assert_eq!(cluster.placement("api"), "api-1@old");
    assert!(cluster.leftovers().is_empty());
}

#[test]
fn a_plain_eviction_that_goes_nowhere_does_not_keep_the_taints_on() {
    let steered = |cluster: &FakeCluster| {
        started(
            json!({"RemoveDuplicates": {}}),
            json!({"steer": true}),
            cluster,
        )
    };

    let mut cluster = stacked();
    cluster.refuses_evictions = Some(Reply::Unknown("a webhook is down".into()));
    assert_eq!(steered(&cluster).finish(&mut cluster), "web-1:refused");
    assert_eq!(cluster.log, ["steering a", "untaint a"]);

    let mut cluster = stacked();
    let mut process = steered(&cluster);
    process.run_until(&mut cluster, |_, cluster| cluster.log.len() == 2);
    for name in ["a", "b"] {
        cluster.change("Node", name, |node| {
            node["spec"]["unschedulable"] = true.into()
        });
    }
    process.run_until(&mut cluster, |_, cluster| cluster.taint_of("a").is_none());
    assert!(cluster.now - NOW < 15_000);
}

#[test]
fn a_cycles_own_eviction_and_a_move_never_spend_the_same_budget() {
    let mut cluster = retiring(app("web", "old b", |pod| pod));
    let sibling = cluster.store.pods().last().unwrap().clone();

    let mut process = started(taints(), json!({"timeout": "10s"}), &cluster);
    assert!(process.queue.admit_eviction(&sibling, cluster.now));
    process.round(&mut cluster);
    assert!(cluster.log.is_empty());

    process.queue.forget_eviction(&sibling);
    process.run_until(&mut cluster, |_, cluster| cluster.log == ["evict web-1"]);
    assert!(!process.queue.admit_eviction(&sibling, cluster.now));
}

#[test]
fn two_runs_that_surge_one_workload_do_not_count_on_each_others_pods() {
    let mut cluster = retiring(app("web", "old old", |pod| pod));
    let policy = compile(taints(), json!({"surge": "Required", "timeout": "10s"}));
    let mut runs = ["daemon", "drain"]
        .map(|name| Process::claiming(Claim::Own(name.into()), &policy, &cluster));
    for (position, run) in runs.iter_mut().enumerate() {
        let batch = run.plan(cluster.now).remove(position);
        run.queue.enqueue(batch, cluster.now);
        // Neither has seen the other's release.
        let release = run.step(cluster.now).unwrap();
        let reply = cluster.apply(&release);
        run.queue.on_reply(&release, &reply, cluster.now);
    }
    for _ in 0..20 {
        for run in &mut runs {
            run.round(&mut cluster);
        }
    }
    assert_eq!(cluster.placement("web"), "new@b new@b");
    assert_eq!(cluster.fewest_ready["web"], 2);
}

#[test]
fn no_room_is_made_for_a_pod_that_has_found_a_node() {
    let mut cluster = retiring(cluster![app("mail", "old", |pod| pod), pod("big", "b")]);
    let mut process = Process::start(&compile(taints(), json!({"steer": true})), &cluster);
    let mut batch = process.plan(cluster.now).remove(0);
    batch.is_ordered = true;
    batch.makes_room_for = cluster.store.pods().next().cloned().map(Into::into);
    process.queue.enqueue(batch, cluster.now);
    assert_eq!(process.finish(&mut cluster), "mail-1:no_better");
    assert!(cluster.log.is_empty());
}

#[test]
fn the_pod_stays_if_its_replacements_node_is_lost() {
    type Loss = fn(&mut FakeCluster);
    let losses: [Loss; 4] = [
        |cluster| cluster.delete(Kind::Node, "b"),
        |cluster| {
            cluster.change("Node", "b", |node| {
                node["spec"]["unschedulable"] = true.into()
            })
        },
        |cluster| {
            cluster.change("Node", "b", |node| {
                node["status"]["conditions"] = json!([{"type": "Ready", "status": "Unknown"}])
            })
        },
        |cluster| {
            cluster.change("Node", "b", |node| {
                node["spec"]["taints"] =
                    json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}])
            })
        },
    ];
    for lose in losses {
        let mut cluster = mail();
        let mut process = in_mid_move(&mut cluster);
        cluster.pods_get_ready = true;
        cluster.tick();
        lose(&mut cluster);
        assert_eq!(process.finish(&mut cluster), "mail-1:node_lost");
        assert_eq!(cluster.placement("mail"), "mail-1@old");
    }
}

#[test]
fn the_pod_stays_while_a_workload_that_has_grown_is_short_of_ready_pods() {
    let mut cluster = mail();
    let mut process = in_mid_move(&mut cluster);
    cluster.pods_get_ready = true;
    cluster.tick();
    cluster.pods_get_ready = false;
    for (kind, name) in [("Deployment", "mail"), ("ReplicaSet", "mail-v1")] {
        cluster.change(kind, name, |object| object["spec"]["replicas"] = 3.into());
    }
    assert_eq!(process.finish(&mut cluster), "mail-1:not_ready");
    assert!(!cluster.log.contains(&"evict mail-1".into()));
}
