use serde_json::json;

use super::{Finding, Rule, Severity, check};
use crate::{cluster::Prices, placement::Scheduler, testing::*};

fn findings(items: &[Item]) -> Vec<Finding> {
    let store = contents(items).store;
    check(&store, &Scheduler::default(), Prices::NONE, NOW)
        .unwrap()
        .findings
}

/// `rule name cure` for each warning.
fn warnings(items: &[Item]) -> String {
    let mut lines = Vec::new();
    for found in findings(items) {
        if found.severity == Severity::Warning {
            lines.push([found.rule.label(), &found.name, found.cure.label()].join(" "));
        }
    }
    lines.join(", ")
}

fn web(on: &str) -> Vec<Item> {
    replicas("web", on, |pod| pod)
}

fn cordoned(name: &str) -> Item {
    let taints = json!([{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]);
    node(name)
        .set("spec unschedulable", true)
        .set("spec taints", taints)
}

fn control_plane(name: &str) -> Item {
    let taints = json!([{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]);
    node(name).set("spec taints", taints)
}

fn revision(name: &str, hash: &str, on: &str) -> Item {
    pod(name, on)
        .set("metadata labels pod-template-hash", hash)
        .set("metadata ownerReferences 0 name", format!("web-{hash}"))
}

fn with_disks(on: &str, zones: &str) -> Vec<Item> {
    let mut items = Vec::new();
    for (number, (on, zone)) in on.split(' ').zip(zones.split(' ')).enumerate() {
        let claim = format!("data-db-{number}");
        items.push(
            pod(&format!("db-{number}"), on)
                .owned_by("StatefulSet")
                .mounts(&claim),
        );
        items.extend(zonal_claim(&claim, zone));
    }
    items
}

#[test]
fn each_fault_is_found_once_with_its_cure() {
    let four = || nodes("a1 a2 b1 b2");
    let spread = |on| replicas("web", on, |pod| pod.spread("DoNotSchedule"));
    let apart = |on| replicas("web", on, |pod| pod.avoids("web", HOST));
    let shared = json!(["ReadWriteOnce"]);
    let mut claim = zonal_claim("data", "a");
    claim[0] = claim[0].clone().set("spec accessModes", shared);
    let cases = [
        (
            "stacked",
            cluster![four(), web("a1 a1")],
            "one-node web move",
        ),
        (
            "by its Deployment's name",
            cluster![four(), deployed("web", "a1 a1", |pod| pod)],
            "one-node web move",
        ),
        (
            "on the only node",
            cluster![node("a1"), web("a1 a1")],
            "one-node web capacity",
        ),
        (
            "beside a full node",
            cluster![nodes("a1 a2"), web("a1 a1"), ballast("a2", 4000)],
            "one-node web capacity",
        ),
        (
            "tied to its node",
            cluster![
                four(),
                replicas("web", "a1 a1", |pod| pod
                    .set("spec nodeSelector", json!({HOST: "a1"})))
            ],
            "one-node web spec",
        ),
        (
            "opted out",
            cluster![
                four(),
                replicas("web", "a1 a1", |pod| pod.annotate("evict", "false"))
            ],
            "one-node web spec",
        ),
        (
            "on one volume",
            cluster![
                four(),
                claim,
                replicas("web", "a1 a1", |pod| pod.mounts("data"))
            ],
            "one-node web spec",
        ),
        (
            "a budget that is spent only delays the move",
            cluster![
                four(),
                web("a1 a1"),
                budget("web", 0, 1).set("status expectedPods", 2)
            ],
            "one-node web move",
        ),
        (
            "huddled",
            cluster![four(), web("a1 a2")],
            "one-zone web move",
        ),
        (
            "by its volumes",
            cluster![four(), with_disks("a1 a2", "a a")],
            "one-zone db spec",
        ),
        (
            "lopsided",
            cluster![four(), spread("a1 a2 a2 a2 b1")],
            "broken-rule web move",
        ),
        (
            "anti-affinity is the one cause",
            cluster![four(), apart("a1 a1")],
            "broken-rule web move",
        ),
        (
            "a taint",
            cluster![node("a1").taint("NoSchedule"), nodes("a2"), web("a1")],
            "broken-rule web move",
        ),
        (
            "a cordon hides no broken rule",
            cluster![cordoned("a1"), nodes("a2 a3"), apart("a1 a1")],
            "broken-rule web move",
        ),
        (
            "too few nodes to stay apart",
            cluster![nodes("a1 a2"), apart("a1 a1 a2")],
            "cannot-restart web capacity",
        ),
        (
            "its pool is gone",
            cluster![four(), pod("web-1", "a1").needs_zone("gone")],
            "cannot-restart web spec",
        ),
        (
            "its cordoned node has the only room",
            cluster![cordoned("a1"), nodes("a2"), web("a1"), ballast("a2", 4000)],
            "cannot-restart web capacity",
        ),
        (
            "a budget that needs every pod",
            cluster![
                four(),
                web("a1 b1"),
                budget("web", 0, 2).set("status expectedPods", 2)
            ],
            "blocks-drain web spec",
        ),
        (
            "two budgets",
            cluster![
                four(),
                web("a1 b1"),
                budget("web", 1, 2),
                budget("web", 1, 2).set("metadata name", "all")
            ],
            "blocks-drain all spec",
        ),
        (
            "one zone is too large to lose",
            cluster![
                nodes("a1 a2 b1"),
                replicas("web", "a1 a2 b1", |pod| pod.cpu(1500))
            ],
            "zone-loss a capacity",
        ),
    ];
    for (name, items, expected) in cases {
        assert_eq!(warnings(&items), expected, "{name}");
    }
}

#[test]
fn no_false_alarms() {
    let four = || nodes("a1 a2 b1 b2");
    let unzoned = |name| node(name).set("metadata labels", json!({HOST: name}));
    let spread = |pod: Item| pod.spread("DoNotSchedule");
    let cases = [
        ("no pods", four()),
        ("one zone", cluster![nodes("a1 a2"), web("a1 a2")]),
        (
            "no zones",
            cluster![unzoned("a1"), unzoned("a2"), web("a1 a2")],
        ),
        (
            "only the control plane is in other zones",
            cluster![nodes("a1 a2"), control_plane("b1"), web("a1 a2")],
        ),
        (
            "a DaemonSet",
            cluster![
                node("a1").taint("NoSchedule"),
                nodes("a2 b1"),
                replicas("logs", "a1 a2", |pod| pod.owned_by("DaemonSet").cpu(3000)),
            ],
        ),
        (
            "a Job",
            cluster![four(), replicas("job", "a1 a1", |pod| pod.owned_by("Job"))],
        ),
        (
            "the rollout of a sole replica",
            cluster![
                four(),
                revision("web-1", "v1", "a1"),
                revision("web-2", "v2", "a1")
            ],
        ),
        (
            "the skew of a rollout",
            cluster![
                four(),
                spread(revision("web-1", "v1", "a1")),
                spread(revision("web-2", "v1", "a2")),
                spread(revision("web-3", "v2", "a1")),
                spread(revision("web-4", "v2", "b1")),
            ],
        ),
        (
            "a terminating pod",
            cluster![
                four(),
                pod("web-1", "a1").terminating().cpu(4000),
                pod("web-2", "a1").cpu(3000)
            ],
        ),
        (
            "a Pending pod",
            cluster![four(), pod("web-1", "a1"), pod("web-2", "").cpu(9000)],
        ),
        (
            "a cordon",
            cluster![cordoned("a1"), nodes("a2 b1"), web("a1 b1")],
        ),
        (
            "a full node takes its own pod back",
            cluster![node("a1"), pod("web-1", "a1").cpu(4000)],
        ),
        (
            "zonal volumes",
            cluster![four(), with_disks("a1 b1", "a b")],
        ),
        (
            "anti-affinity is no want of room",
            cluster![
                nodes("a1 b1"),
                replicas("web", "a1 b1", |pod| pod.avoids("web", HOST).cpu(3000))
            ],
        ),
        (
            "a budget with no pods",
            cluster![four(), budget("gone", 0, 0).set("spec maxUnavailable", 0)],
        ),
    ];
    for (name, items) in cases {
        assert_eq!(warnings(&items), "", "{name}");
    }
}

#[test]
fn a_large_cluster_is_packed_and_not_scored() {
    let large = |millicores| {
        let mut items = Vec::new();
        for number in 0..600 {
            let name = format!("{}{number}", ["a", "b", "c"][number % 3]);
            items.push(node(&name));
            for app in ["api", "web", "mail"] {
                items.push(pod(&format!("{app}-{number}"), &name).cpu(millicores));
            }
        }
        items
    };
    assert_eq!(warnings(&large(800)), "");
    assert_eq!(
        warnings(&large(1000)),
        "zone-loss a capacity, zone-loss b capacity, zone-loss c capacity"
    );
}

#[test]
fn the_notes() {
    let requests = "spec containers 0 resources requests";
    let items = cluster![
        nodes("a1 a2 a3"),
        pod("cache-1", "a1")
            .set(requests, json!({"cpu": "1", "memory": "16Gi"}))
            .annotate("evict", "false"),
        ballast("a2", 1000),
        deployed("tiny", "a3", |pod| pod.set(requests, json!({}))),
    ];
    let notes = findings(&items);
    let of = |rule| {
        let notes = notes.iter().filter(|note| note.rule == rule);
        notes
            .map(|note| (&*note.name, &*note.message))
            .collect::<Vec<_>>()
    };
    let names = |rule| {
        of(rule)
            .into_iter()
            .map(|(name, _)| name)
            .collect::<Vec<_>>()
    };

    assert_eq!(names(Rule::SoleReplica), ["cache", "tiny"]);
    assert_eq!(names(Rule::NoRequests), ["tiny"]);
    assert_eq!(names(Rule::PinsNode), ["ballast-a2", "cache-1"]);
    assert_eq!(
        of(Rule::SpareNodes)[0].1,
        "1 of 3 nodes in use could be freed, with 4 cpu and 16 GiB"
    );
    assert!(
        of(Rule::StrandedCapacity)[0]
            .1
            .starts_with("3 cpu and 0 GiB are free on 1 node")
    );
    assert_eq!(of(Rule::LargestPod)[0].1, "4 cpu and 16 GiB on a3");
}

#[test]
fn a_workload_whose_other_replica_fits_nowhere_runs_one() {
    let note = |nodes_named: &str, rule: fn(Item) -> Item| {
        let second = pod("web-2", "a")
            .set("spec nodeName", json!(null))
            .set("status", json!({"phase": "Pending"}));
        let items = cluster![nodes(nodes_named), rule(pod("web-1", "a")), rule(second)];
        let mut notes = findings(&items).into_iter();
        let found = notes.find(|note| note.rule == Rule::SoleReplica)?;
        Some(format!("{}: {}", found.cure.label(), found.message))
    };
    let message = "it is down if a fails, since web-2 is Pending: pod anti-affinity (1 node)";
    let by_host = |pod: Item| pod.avoids("web", HOST);
    let by_zone = |pod: Item| pod.avoids("web", ZONE);

    assert_eq!(note("a", by_host), Some(format!("capacity: {message}")));
    assert_eq!(note("a", by_zone), Some(format!("spec: {message}")));
    let starting = "spec: it is down if a fails, since only 1 of its 2 replicas is Ready";
    assert_eq!(note("a b", by_host).unwrap(), starting);
}

fn not_ready(name: &str) -> Item {
    node(name).set(
        "status conditions",
        json!([{"type": "Ready", "status": "Unknown"}]),
    )
}

/// `message; advice` of the one finding of a rule.
fn words(items: &[Item], rule: Rule) -> Option<String> {
    let found = findings(items)
        .into_iter()
        .find(|found| found.rule == rule)?;
    Some(format!("{}; {}", found.message, found.advice))
}

#[test]
fn only_ready_pods_count_as_replicas() {
    let one_of_two = cluster![nodes("a b"), pod("web-1", "a"), pod("web-2", "b").unready()];
    let expected = "it is down if a fails, since only 1 of its 2 replicas is Ready; \
                    find out why the others are not Ready";
    assert_eq!(words(&one_of_two, Rule::SoleReplica).unwrap(), expected);

    let two_of_three = cluster![one_of_two, pod("web-3", "gone")];
    assert_eq!(words(&two_of_three, Rule::SoleReplica), None);

    let on_a_dead_node = cluster![not_ready("a"), node("b"), pod("web-1", "a").unready()];
    let expected = "it is down, since a is not ready; \
                    bring the node back, or delete it so that the pod is replaced";
    assert_eq!(words(&on_a_dead_node, Rule::SoleReplica).unwrap(), expected);
}

#[test]
fn a_warning_with_the_same_cause_outranks_the_note_on_one_ready_pod() {
    let relic = |pod: Item| pod.set("spec nodeSelector", json!({"pool": "gone"}));
    let cases = [
        (replicas("web", "a ", relic), "cannot-restart web spec"),
        (
            vec![pod("web-1", "a"), pod("web-2", "a").unready()],
            "one-node web move",
        ),
    ];
    for (pods, warning) in cases {
        let items = cluster![nodes("a b"), pods];
        assert_eq!(warnings(&items), warning);
        assert_eq!(words(&items, Rule::SoleReplica), None, "{warning}");
    }
}

#[test]
fn the_advice_fits_the_case() {
    let dead = cluster![not_ready("a"), node("b"), web("a a")];
    let expected =
        "2 pods on a; a is not ready: bring it back, or delete it so that its pods are replaced";
    assert_eq!(words(&dead, Rule::OneNode).unwrap(), expected);

    let spread = replicas("web", "a1 a2", |pod| pod.spread("ScheduleAnyway"));
    let expected = "2 pods in a; web-1 can go to b1; run --recipe fix-placement";
    let items = cluster![nodes("a1 a2 b1"), spread];
    assert_eq!(words(&items, Rule::OneZone).unwrap(), expected);

    let spent = budget("web", 0, 1).set("status expectedPods", 2);
    let items = cluster![
        nodes("a b"),
        pod("web-1", "a"),
        pod("web-2", "b").unready(),
        spent
    ];
    assert_eq!(
        words(&items, Rule::PinsNode),
        None,
        "the budget is spent only for now"
    );
}

#[test]
fn pods_that_cannot_be_checked_are_counted() {
    let warning = |odd: Item| {
        let store = contents(&[node("a"), pod("web-1", "a"), odd]).store;
        let mut report = check(&store, &Scheduler::default(), Prices::NONE, NOW).unwrap();
        report.unchecked.pop().unwrap()
    };
    assert_eq!(
        warning(pod("web-2", "gone")),
        "1 pod cannot be fully checked, such as shop/web-2 (its node gone is missing)"
    );
    for odd in [pod("web-2", ""), pod("logs-1", "a").owned_by("DaemonSet")] {
        let found = warning(odd.set("spec containers 0 resources requests cpu", "lots"));
        assert!(found.ends_with("is not a quantity of cpu)"), "{found}");
    }
}

#[test]
fn a_dead_node_is_reported_with_the_pods_that_it_holds() {
    let stuck = pod("db-2", "c").owned_by("StatefulSet").terminating();
    let found = findings(&cluster![
        nodes("a b"),
        node("c").down_for(180),
        node("d").down_for(180),
        stuck
    ]);
    let dead = Vec::from_iter(found.iter().filter(|found| found.rule == Rule::DeadNode));
    assert_eq!(dead.len(), 1);
    assert!(
        dead[0]
            .message
            .starts_with("it has been down for 3h, and holds shop/db-2"),
        "{}",
        dead[0].message
    );
}

#[test]
fn a_mark_is_a_warning_once_it_has_expired() {
    let marked = |minutes_ago| {
        let mark = json!({"version": 1, "manager": "reseat", "expires": ago(minutes_ago), "state": "withdrawn", "cost": null, "undo": ""});
        cluster![
            nodes("a b"),
            pod("mail", "a").marked("reseat/move", &mark.to_string())
        ]
    };
    assert_eq!(warnings(&marked(1)), "expired-mark mail spec");
    assert_eq!(warnings(&marked(-1)), "");
}

#[test]
fn a_budget_that_fails_to_sync_blocks_a_drain() {
    let failed = budget("web", 0, 0).set("status conditions", json!([{"reason": "SyncFailed"}]));
    assert_eq!(
        warnings(&cluster![nodes("a b"), web("a b"), failed]),
        "blocks-drain web spec"
    );
}

#[test]
fn nobody_is_told_to_loosen_an_operators_budget() {
    let guarded = |key: &str, on| {
        let mut pods = replicas("db", on, |pod| pod.owned_by("Cluster"));
        pods[0] = pods[0].clone().label(key, "db");
        let guard = budget("db", 0, 1)
            .set("spec selector matchLabels", json!({key: "db"}))
            .set("status expectedPods", 1);
        let owner = json!([{"kind": "Elasticsearch", "name": "db"}]);
        cluster![
            nodes("a b"),
            pods,
            guard.set("metadata ownerReferences", owner)
        ]
    };
    assert_eq!(warnings(&guarded("longhorn.io/node", "a")), "");
    assert_eq!(warnings(&guarded("cnpg.io/instanceRole", "a b")), "");
    for (key, advice) in [
        ("cnpg.io/instanceRole", "add an instance"),
        ("other", "Elasticsearch manages"),
    ] {
        let found = findings(&guarded(key, "a"));
        assert_eq!(found[0].rule, Rule::BlocksDrain);
        assert!(found[0].advice.starts_with(advice), "{}", found[0].advice);
    }
}

#[test]
fn pods_on_fargate_get_no_warning() {
    let fargate = |name| {
        node(name)
            .label("eks.amazonaws.com/compute-type", "fargate")
            .taint("NoSchedule")
    };
    assert_eq!(
        warnings(&cluster![fargate("a"), fargate("b"), web("a b")]),
        ""
    );
}

#[test]
fn a_workload_with_no_pods_is_named_as_unchecked() {
    let store = contents(&cluster![
        nodes("a b"),
        object("Deployment", "huge"),
        deployed("web", "a b", |pod| pod)
    ])
    .store;
    let unchecked = check(&store, &Scheduler::default(), Prices::NONE, NOW)
        .unwrap()
        .unchecked;
    assert_eq!(
        unchecked.last().unwrap(),
        "a workload with no pods is not judged: Deployment shop/huge"
    );
}

#[test]
fn a_window_that_cannot_be_read_is_named_once_for_its_workload() {
    let found = |window: &str| {
        let web = deployed("web", "a b", |pod| pod.marked("reseat/window", window));
        let findings = check(
            &contents(&cluster![nodes("a b"), web]).store,
            &Scheduler::default(),
            Prices::NONE,
            NOW,
        )
        .unwrap()
        .findings;
        findings
            .iter()
            .filter(|found| found.rule == Rule::UnreadableWindow)
            .count()
    };
    assert_eq!(found("0 22 * * 1-5 for 6h"), 0);
    assert_eq!(found("nights"), 1);
}
