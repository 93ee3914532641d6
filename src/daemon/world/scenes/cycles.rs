//! What surrounds a move: cooldowns and refusals on both paths, outcomes, extra cycles and the pause.

use super::*;

#[test]
fn a_pod_that_opts_out_while_its_cooldown_is_stored_stays() {
    for policy in both_paths() {
        for write_takes in [300, 2000] {
            simulate(async {
                let world = mail();
                world.cluster().faults.state_write_takes = Duration::from_millis(write_takes);
                let mut process = world.start(&with_cooldown(policy.clone()), |_| {});
                let stores_cooldown = if policy["moves"].is_null() { 1 } else { 2 };
                world
                    .until(|cluster| cluster.faults.state_write_count == stores_cooldown)
                    .await;
                world.cluster().set(
                    Kind::Namespace,
                    "shop",
                    "metadata annotations descheduler.alpha.kubernetes.io/evict",
                    "false",
                );
                world.finish(&mut process).await;
                assert_eq!(world.cluster().writes(), [""; 0]);
                assert_eq!(world.cluster().ledger()["cooldowns"], json!({}));
            });
        }
    }
}

#[test]
fn a_slow_write_of_the_cooldown_only_delays_the_eviction() {
    for policy in both_paths() {
        simulate(async {
            let world = mail();
            world.cluster().faults.state_write_takes = Duration::from_secs(3);
            world.run(&with_cooldown(policy)).await;
            assert_eq!(world.cluster().writes(), ["evict mail-1"]);
        });
    }
}

#[test]
fn if_no_cooldown_can_be_stored_a_single_run_soon_fails() {
    for policy in both_paths() {
        simulate(async {
            let world = mail();
            world.cluster().faults.state_writes = Some((500, "etcd is full"));
            assert!(
                world
                    .start(&with_cooldown(policy), |_| {})
                    .exit()
                    .await
                    .is_err()
            );
            assert_eq!(world.cluster().writes(), [""; 0]);
            assert!(world.cluster().faults.state_write_count <= 3);
        });
    }
}

#[test]
fn a_refused_eviction_is_counted_and_retried_alike_on_both_paths() {
    for policy in both_paths() {
        simulate(async {
            let world = mail();
            world.cluster().faults.evictions = Some((400, "a webhook says no"));
            let mut process = world.start(&policy, |_| {});
            world.finish(&mut process).await;
            assert_eq!(process.count("pods_evicted_total", r#"result="error""#), 1);
            let ledger = world.cluster().ledger();
            assert_eq!(ledger["refusals"]["mail-1"]["count"], 1);
            assert_eq!(ledger["backOffs"], json!({}));
        });
    }
}

#[test]
fn a_migration_is_followed_on_both_paths_but_only_with_the_feature_gate() {
    for policy in both_paths() {
        for migrations in [false, true] {
            simulate(async {
                let world = retiring(app("mail", "old", |pod| {
                    pod.annotate("request-evict-only", "")
                }));
                world.cluster().faults.evictions =
                    Some((429, "Eviction triggered evacuation of VMI"));
                let mut process = world.start(&policy, |settings| settings.migrations = migrations);
                world.finish(&mut process).await;
                let result = if migrations { "background" } else { "error" };
                assert_eq!(process.count("pods_evicted_total", result), 1);
                assert_eq!(
                    world.cluster().ledger()["migrations"]["mail-1"].is_object(),
                    migrations
                );
            });
        }
    }
}

#[test]
fn a_later_cycle_gives_a_plain_eviction_its_outcome() {
    for (kubelets, result) in [
        (Kubelets::default(), "mail-1:helped"),
        (Kubelets::NeverReady, "mail-1:"),
        (Kubelets::Refuse, "mail-1:"),
    ] {
        simulate(async {
            let world = mail();
            world.cluster().kubelets = kubelets;
            assert_eq!(world.run(&taints(Value::Null)).await, "mail-1:");
            assert_eq!(world.run(&taints(Value::Null)).await, result);
        });
    }
}

#[test]
fn a_single_run_leaves_its_own_pod_out() {
    simulate(async {
        let (world, policy) = consolidating();
        let own = pod("own", "a")
            .owned_by("Job")
            .set("metadata name", crate::client::hostname());
        world.cluster().put(own.0);
        assert_eq!(world.run(&policy).await, "api-1:arrived web-1:arrived");
    });
}

#[test]
fn extra_cycles_share_one_ticks_limits() {
    simulate(async {
        let world = World::new(cluster![
            nodes("old b"),
            plain("api", "old"),
            plain("mail", "old"),
            plain("web", "old")
        ]);
        let policy = Item(surging()).set("maxNoOfPodsToEvictTotal", 2).0;
        let process = world.start(&policy, |settings| {
            settings.interval = Duration::from_secs(300);
            settings.min_interval = Some(Duration::from_secs(5));
        });
        sleep(Duration::from_secs(10)).await;
        world.cluster().set(
            Kind::Node,
            "old",
            "spec taints",
            json!([{"key": "old", "effect": "NoSchedule"}]),
        );
        sleep(Duration::from_secs(280)).await;
        assert!(world.time_of("release api-1") < 12_000);
        assert_eq!(world.cluster().results(), "api-1:arrived mail-1:arrived");
        // One for the taint, and one for the pod that the first left.
        assert_eq!(process.count("extra_cycles_total", ""), 2);
        sleep(Duration::from_secs(20)).await;
        assert_eq!(world.cluster().placement("web"), "new@b");
    });
}

#[test]
fn a_pause_holds_through_a_restart() {
    simulate(async {
        let world = mail();
        world.cluster().set_paused(true);
        let mut process = world.start(&surging(), |_| {});
        assert_eq!(world.finish(&mut process).await, "");
        assert_eq!(process.count("paused", ""), 1);
        assert_eq!(world.run(&surging()).await, "");
        world.cluster().set_paused(false);
        assert_eq!(world.run(&surging()).await, "mail-1:arrived");
    });
}

#[test]
fn the_end_of_a_pause_starts_an_extra_cycle() {
    simulate(async {
        let world = mail();
        world.cluster().set_paused(true);
        let _process = world.start(&surging(), |settings| {
            settings.interval = Duration::from_secs(300);
            settings.min_interval = Some(Duration::from_secs(5));
        });
        sleep(Duration::from_secs(20)).await;
        world.cluster().set_paused(false);
        sleep(Duration::from_secs(10)).await;
        assert_eq!(world.cluster().results(), "mail-1:arrived");
    });
}
