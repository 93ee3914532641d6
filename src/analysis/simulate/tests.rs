use serde_json::json;

use super::{Changes, Simulation, simulate};
use crate::{
    cluster::{Prices, Snapshot},
    placement::Scheduler,
    testing::*,
};

/// `changes` is written as on the command line, without the dashes: `lose:a1 scale:shop/web=3`.
fn parse(changes: &str) -> Changes {
    let mut parsed = Changes::default();
    for change in changes.split(' ') {
        match change.split_once(':').unwrap() {
            ("lose", nodes) => parsed.lose.push(nodes.into()),
            ("drain", nodes) => parsed.drain.push(nodes.into()),
            ("add", addition) => parsed.add.push(addition.parse().unwrap()),
            ("scale", scaling) => parsed.scale.push(scaling.parse().unwrap()),
            other => panic!("{other:?}"),
        }
    }
    parsed
}

fn try_run(items: &[Item], changes: &str) -> anyhow::Result<Simulation> {
    let mut store = contents(items).store;
    simulate(
        &mut store,
        &Scheduler::default(),
        Prices::NONE,
        NOW,
        &parse(changes),
    )
}

fn run(items: &[Item], changes: &str) -> Simulation {
    try_run(items, changes).unwrap()
}

/// `web>a1` for each pod that lands, `web:2` for Pending pods and `web!` for a workload that is down.
fn story(simulation: &Simulation) -> String {
    let mut words = Vec::new();
    for placed in &simulation.placed {
        words.push(format!("{}>{}", placed.workload.workload, placed.node));
    }
    for pending in &simulation.pending {
        words.push(format!("{}:{}", pending.workload.workload, pending.pods));
    }
    for down in &simulation.down {
        words.push(format!("{}!", down.workload));
    }
    for blocked in &simulation.blocked {
        words.push(format!("{} blocks", blocked.pod));
    }
    words.join(" ")
}

fn stateful(name: &str, on: &str) -> Item {
    let claim = format!("data-{name}");
    pod(name, on).owned_by("StatefulSet").mounts(&claim)
}

#[test]
fn losing_a_node() {
    let pair = || replicas("web", "a1 b1", |pod| pod);
    let cases = [
        ("a replica moves", pair(), "web>b1"),
        (
            "a sole replica is down",
            cluster![pod("web-1", "a1")],
            "web>b1 web!",
        ),
        ("no room", cluster![pair(), ballast("b1", 3850)], "web:1"),
        (
            "anti-affinity",
            replicas("web", "a1 b1", |pod| pod.avoids("web", HOST)),
            "web:1",
        ),
        (
            "a zonal volume stays behind",
            cluster![stateful("db-0", "a1"), zonal_claim("data-db-0", "a")],
            "db:1 db!",
        ),
        (
            "a DaemonSet's pod goes with it",
            cluster![pod("logs-1", "a1").owned_by("DaemonSet")],
            "",
        ),
        (
            "a Job is not down",
            cluster![pod("job-1", "a1").owned_by("Job")],
            "job>b1",
        ),
        (
            "a bare pod is not replaced",
            cluster![ballast("a1", 100)],
            "ballast-a1!",
        ),
        (
            "a terminating pod was replaced already",
            cluster![pod("web-1", "a1").terminating()],
            "",
        ),
        (
            "but not a StatefulSet's",
            cluster![pod("db-0", "a1").owned_by("StatefulSet").terminating()],
            "db>b1",
        ),
        (
            "a pod follows the one that it needs",
            cluster![pod("app-1", "a1").joins("web", HOST), pod("web-1", "a1")],
            "app>b1 web>b1 app! web!",
        ),
        (
            "a placeholder is preempted",
            cluster![
                pair(),
                pod("spare-1", "b1").cpu(3850).set("spec priority", -1)
            ],
            "web>b1 spare:1 spare!",
        ),
    ];
    for (name, pods, expected) in cases {
        let simulation = run(&cluster![nodes("a1 b1"), pods], "lose:a1");
        assert_eq!(story(&simulation), expected, "{name}");
    }
}

#[test]
fn draining_a_node() {
    let sole = || deployed("web", "a1", |pod| pod);
    let pair = || replicas("web", "a1 a1", |pod| pod);
    let cases = [
        ("a sole replica is surged", sole(), "web>b1"),
        (
            "if it can be",
            cluster![pod("db-0", "a1").owned_by("StatefulSet")],
            "db>b1 db!",
        ),
        ("replicas go in turn", pair(), "web>b1 web>b1"),
        (
            "no room",
            cluster![sole(), ballast("b1", 4000)],
            "web:1 web!",
        ),
        (
            "a budget that never allows",
            cluster![
                pod("web-1", "a1"),
                budget("web", 0, 1).set("status expectedPods", 1)
            ],
            "shop/web-1 blocks",
        ),
        (
            "a Pending replacement uses the budget up",
            cluster![pair(), budget("web", 1, 2), ballast("b1", 4000)],
            "web:1 shop/web-2 blocks",
        ),
        (
            "a DaemonSet's pod stays",
            cluster![pod("logs-1", "a1").owned_by("DaemonSet")],
            "",
        ),
    ];
    for (name, pods, expected) in cases {
        let simulation = run(&cluster![nodes("a1 b1"), pods], "drain:a1");
        assert_eq!(story(&simulation), expected, "{name}");
    }
    let replaced = run(&cluster![node("a1"), sole()], "drain:a1 add:a1=1");
    assert_eq!(story(&replaced), "web>a1+1");
}

#[test]
fn a_budget_that_pods_elsewhere_have_used_up_blocks_a_drain() {
    let db = |name, on| pod(name, on).owned_by("StatefulSet");
    let needing = |desired: i32, healthy: i32| {
        budget("db", (healthy - desired).max(0), healthy)
            .set("status desiredHealthy", desired)
            .set("status expectedPods", 3)
    };
    let apart = |name, on| db(name, on).avoids("db", HOST);
    let mut surged = deployed("db", "a1 b1 c1", |pod| pod);
    surged[1] = surged[1].clone().unready();
    let cases = [
        (
            "a sibling is unready",
            cluster![
                db("db-0", "a1"),
                db("db-1", "b1").unready(),
                db("db-2", "c1"),
                needing(2, 2)
            ],
            "drain:a1",
            "shop/db-0 blocks",
        ),
        (
            "but it is drained too",
            cluster![
                db("db-0", "a1"),
                db("db-1", "a1").unready(),
                db("db-2", "c1"),
                needing(2, 2)
            ],
            "drain:a1",
            "",
        ),
        (
            "a lost node leaves a sibling Pending",
            cluster![
                db("db-0", "a1"),
                stateful("db-1", "b1"),
                zonal_claim("data-db-1", "b"),
                apart("db-2", "c1"),
                needing(2, 3),
                node("d1")
            ],
            "lose:b1 drain:a1",
            "db:1 shop/db-0 blocks",
        ),
        (
            "each replacement lets the next pod go",
            cluster![
                db("db-0", "a1"),
                db("db-1", "a1").unready(),
                db("db-2", "a1").unready().set("status phase", "Pending"),
                needing(2, 1)
            ],
            "drain:a1",
            "",
        ),
        (
            "nothing replaces the unready pod",
            cluster![
                db("db-0", "a1"),
                db("db-1", "a1")
                    .unready()
                    .set("metadata ownerReferences", json!([])),
                db("db-2", "c1"),
                needing(2, 2)
            ],
            "drain:a1",
            "shop/db-0 blocks",
        ),
        (
            "a sole replica crashes",
            cluster![db("db-0", "a1").unready(), needing(0, 0)],
            "drain:a1",
            "shop/db-0 blocks",
        ),
        (
            "a surge needs no disruption",
            cluster![surged.clone(), needing(2, 2)],
            "drain:a1",
            "",
        ),
        (
            "but a budget that is met",
            cluster![surged, needing(2, 1)],
            "drain:a1",
            "shop/db-1 blocks",
        ),
    ];
    for (name, pods, changes, expected) in cases {
        let mut simulation = run(&cluster![nodes("a1 b1 c1"), pods], changes);
        simulation.placed.clear();
        assert_eq!(story(&simulation), expected, "{name}");
    }
}

#[test]
fn an_unready_sibling_blocks_no_drain() {
    let mut web = replicas("web", "a1 b1 b1", |pod| pod);
    web[1] = web[1].clone().unready();
    let simulation = run(&cluster![nodes("a1 b1"), web], "drain:a1");
    assert_eq!(story(&simulation), "web>b1");
}

#[test]
fn a_statefulsets_pod_is_not_replaced_while_its_dead_node_lingers() {
    let not_ready = json!([{"type": "Ready", "status": "Unknown"}]);
    let items = cluster![
        node("a1").set("status conditions", not_ready),
        nodes("b1 c1"),
        pod("db-0", "a1")
            .owned_by("StatefulSet")
            .unready()
            .terminating(),
    ];
    assert_eq!(story(&run(&items, "lose:c1")), "");
    assert_eq!(story(&run(&items, "lose:a1 lose:c1")), "db>b1");
    let warnings = run(&items, "drain:a1").warnings;
    assert!(warnings[0].starts_with("a1 is not ready"), "{warnings:?}");
}

#[test]
fn a_budget_follows_its_workloads_scale() {
    // Of web's two pods on a1, the budget needs one now.
    let cases = [
        ("minAvailable", json!(1), 1, "shop/web-2 blocks"),
        ("minAvailable", json!(1), 3, "web:2"),
        ("minAvailable", json!("50%"), 3, "web:1 shop/web-2 blocks"),
        ("maxUnavailable", json!(1), 1, "web:1 web!"),
        ("maxUnavailable", json!(1), 3, "web:1 shop/web-2 blocks"),
        ("maxUnavailable", json!("50%"), 3, "web:2"),
    ];
    for (field, limit, replicas_after, expected) in cases {
        let case = format!("{field}: {limit} at {replicas_after}");
        let budget = budget("web", 1, 2).set("status expectedPods", 2);
        let items = cluster![
            nodes("a1 b1"),
            replicas("web", "a1 a1", |pod| pod.cpu(2000)),
            budget.set(&format!("spec {field}"), limit),
            // b1 has room for the third replica, and else for none.
            ballast("b1", if replicas_after == 3 { 2000 } else { 4000 }),
        ];
        let changes = format!("scale:shop/web={replicas_after} drain:a1");
        let mut simulation = run(&items, &changes);
        simulation.placed.clear();
        assert_eq!(story(&simulation), expected, "{case}");
    }
}

#[test]
fn a_pending_pod_that_lands_gives_its_budget_a_disruption() {
    let items = cluster![
        node("a1"),
        pod("web-1", "a1").cpu(3000),
        pod("web-2", "").cpu(3000),
        budget("web", 0, 1).set("status expectedPods", 2),
    ];
    assert_eq!(story(&run(&items, "drain:a1")), "web:1 shop/web-1 blocks");
    let simulation = run(&items, "drain:a1 add:a1=1");
    assert!(simulation.blocked.is_empty(), "{}", story(&simulation));
}

#[test]
fn a_disruption_that_the_drain_spends_is_not_left_for_the_policy() {
    let items = cluster![
        nodes("a1 b1"),
        pod("web-1", "a1").cpu(3000),
        pod("web-2", "b1").cpu(3000),
        pod("web-3", "").cpu(3000),
        budget("web", 0, 2).set("status expectedPods", 3),
    ];
    for (changes, allowed) in [("add:a1=1", 1), ("add:a1=1 drain:a1", 0)] {
        let mut store = contents(&items).store;
        simulate(
            &mut store,
            &Scheduler::default(),
            Prices::NONE,
            NOW,
            &parse(changes),
        )
        .unwrap();
        let after = Snapshot::new(&store);
        let pod = after.pods().next().unwrap();
        let budget = after.budgets_of(pod.get()).next().unwrap();
        assert_eq!(budget.allowed, allowed, "{changes}");
    }
}

#[test]
fn a_pod_that_was_pending_already_is_listed_and_does_no_harm() {
    let items = cluster![nodes("a1 b1"), pod("huge-1", "").cpu(9000)];
    let simulation = run(&items, "lose:a1");
    assert_eq!(story(&simulation), "huge:1");
    assert_eq!(simulation.pending[0].reason, "too little free cpu (1 node)");
    assert!(simulation.is_harmless());
}

#[test]
fn lingering_nodes_hold_a_hard_spread() {
    let lose_zone = format!("lose:{ZONE}=c");
    let with_policy = |policy: &str| {
        let web = replicas("web", "a1 b1 c1", |pod| {
            pod.spread("DoNotSchedule")
                .set("spec topologySpreadConstraints 0 nodeTaintsPolicy", policy)
        });
        run(&cluster![nodes("a1 b1 c1"), web], &lose_zone)
    };

    let ignoring = with_policy("Ignore");
    assert!(ignoring.pending.is_empty());
    assert_eq!(ignoring.warnings.len(), 1);
    assert!(ignoring.warnings[0].contains("holds 1 more pod of shop/web Pending"));
    assert!(with_policy("Honor").warnings.is_empty());
}

#[test]
fn a_copy_has_the_daemons_and_the_lasting_taints_of_its_node() {
    let cordon = json!([{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]);
    let cordoned = node("a1")
        .set("spec unschedulable", true)
        .set("spec taints", cordon);
    let pods = cluster![
        pod("logs-1", "a1").owned_by("DaemonSet").cpu(1500),
        pod("web-1", "a1").cpu(1000),
    ];
    let changes = "add:a1=1 scale:shop/web=4";

    let simulation = run(&cluster![cordoned, pods.clone()], changes);
    assert_eq!(story(&simulation), "web>a1+1 web>a1+1 web:1");
    let simulation = run(&cluster![node("a1").taint("NoSchedule"), pods], changes);
    assert_eq!(story(&simulation), "web:3");
}

#[test]
fn a_copied_daemon_breaks_no_affinity_to_the_original_node() {
    let by_name =
        json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a1"]}]}]);
    let path = format!("spec affinity nodeAffinity {REQUIRED} nodeSelectorTerms");
    let daemon = pod("logs-1", "a1")
        .owned_by("DaemonSet")
        .set(&path, by_name);
    let mut store = contents(&[node("a1"), daemon]).store;
    simulate(
        &mut store,
        &Scheduler::default(),
        Prices::NONE,
        NOW,
        &parse("add:a1=1"),
    )
    .unwrap();

    let after = Snapshot::new(&store);
    let copy = after.pod_named("shop", "logs-1@a1+1").unwrap();
    assert!(copy.template.node_rules.admits(&copy.node().unwrap()));
}

#[test]
fn scaling_down_frees_the_room_of_the_most_crowded_node() {
    let items = cluster![
        nodes("a1 b1"),
        replicas("web", "a1 b1 b1", |pod| pod.cpu(2000)),
        ballast("a1", 2000),
        pod("mail-1", "").cpu(2000),
    ];
    assert_eq!(story(&run(&items, "scale:shop/web=2")), "mail>b1");
}

#[test]
fn a_statefulsets_new_pod_has_its_own_volume() {
    let items = cluster![
        nodes("a1 b1"),
        stateful("db-0", "a1").cpu(3000),
        zonal_claim("data-db-0", "a"),
    ];
    assert_eq!(story(&run(&items, "scale:shop/db=2")), "db>b1");
    let with_old_claim = cluster![items, zonal_claim("data-db-1", "a")];
    assert_eq!(story(&run(&with_old_claim, "scale:shop/db=2")), "db:1");
}

#[test]
fn a_result_that_is_up_to_chance_is_said_to_be() {
    let items = cluster![
        nodes("a1 a2 b1"),
        pod("web-1", "a1").cpu(3000),
        pod("mail-1", "a2").cpu(3000),
    ];
    let simulation = run(&items, "lose:a1 lose:a2");
    assert_eq!(simulation.newly_pending(), 1);
    assert!(simulation.warnings[0].contains("depends on their order"));
}

#[test]
fn what_matches_nothing_is_an_error() {
    let items = cluster![
        nodes("alpha"),
        pod("web-1", "alpha"),
        pod("logs-1", "alpha").owned_by("DaemonSet"),
    ];
    let cases = [
        (
            "lose:alpa",
            r#"--lose: "alpa" matches no node's name or labels; did you mean alpha?"#,
        ),
        (
            "lose:pool=gone",
            r#"--lose: "pool=gone" matches no node's name or labels"#,
        ),
        (
            "lose:zone=a",
            r#"--lose: "zone=a" matches no node's name or labels; nodes have labels such as topology.kubernetes.io/zone=a"#,
        ),
        (
            "lose:alpha,alpha",
            r#"--lose: "alpha,alpha" matches no node's name or labels; give each node a flag of its own"#,
        ),
        ("lose:", "--lose: expected a node's name or a selector"),
        ("add:zeta=1", r#"--add: no node is named "zeta""#),
        (
            "add:alpha=5000 add:alpha=1",
            "--add: the limit is 5000 nodes in all",
        ),
        (
            "scale:shop/wbe=1",
            "--scale: no workload named shop/wbe has a pod to copy; did you mean web?",
        ),
        (
            "scale:shop/logs=2",
            "--scale: shop/logs is a DaemonSet, which has no replicas to set",
        ),
        (
            "scale:shop/web=2 scale:shop/web=3",
            "--scale: shop/web is given twice",
        ),
    ];
    for (changes, expected) in cases {
        let error = try_run(&items, changes).err().expect(changes);
        assert_eq!(format!("{error:#}"), expected);
    }
}
