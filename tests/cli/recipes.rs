//! Each recipe in policies/ is valid, and does its job on a cluster that needs it.

use serde_json::{Value, json};

use crate::{
    objects::{NOW, deployment, node, pod, snapshot, tainted, with, with_deployments},
    program::{Folder, pods, project, read, reseat},
};

const RECIPES: [&str; 9] = [
    "after-scale-up",
    "after-zone-returns",
    "bin-packing",
    "failed-pods",
    "fix-placement",
    "gpu",
    "guard-rails",
    "real-load",
    "spot-nodes",
];

fn folder(recipe: &str) -> Folder {
    Folder::new().file("policy.yaml", read(&format!("policies/{recipe}.yaml")))
}

fn plan(folder: Folder, cluster: &[Value], flags: &str) -> Value {
    let folder = folder.file("cluster", snapshot(with_deployments(cluster)));
    folder
        .run(&format!(
            "plan -o json --policy-config-file policy.yaml --snapshot cluster {flags}"
        ))
        .json()
}

/// Each eviction as `POD to NODE`.
fn moves(plan: &Value) -> Vec<String> {
    let landings = plan["evictions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|eviction| eviction["landsOn"].as_str());
    let landings = landings.map(|node| node.unwrap_or("nowhere"));
    pods(plan, "evictions")
        .iter()
        .zip(landings)
        .map(|(pod, node)| format!("{pod} to {node}"))
        .collect()
}

/// Each kept pod as `POD: REASON`.
fn kept(plan: &Value) -> Vec<String> {
    let reasons = plan["kept"]
        .as_array()
        .unwrap()
        .iter()
        .map(|keep| keep["kept"]["reason"].as_str().unwrap());
    pods(plan, "kept")
        .iter()
        .zip(reasons)
        .map(|(pod, reason)| format!("{pod}: {reason}"))
        .collect()
}

fn labelled(node: Value, key: &str, value: &str) -> Value {
    with(node, json!({"metadata": {"labels": {key: value}}}))
}

fn schema_errors(policy: &str) -> Vec<String> {
    let validator =
        jsonschema::validator_for(&serde_json::from_str(&read("policies/schema.json")).unwrap())
            .unwrap();
    validator
        .iter_errors(&serde_saphyr::from_str(policy).unwrap())
        .map(|error| error.to_string())
        .collect()
}

#[test]
fn every_recipe_is_valid() {
    let files = project("policies")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut found: Vec<_> = files
        .filter_map(|name| name.strip_suffix(".yaml").map(String::from))
        .collect();
    found.sort();
    assert_eq!(found, RECIPES, "a new recipe needs a test that plans it");
    for recipe in RECIPES {
        assert_eq!(
            folder(recipe).run("validate --strict policy.yaml").ok(),
            "policy.yaml: valid\n"
        );
        assert_eq!(
            schema_errors(&read(&format!("policies/{recipe}.yaml"))),
            [""; 0],
            "{recipe}"
        );
    }
}

#[test]
fn every_recipe_is_built_in() {
    let list = reseat("recipes").ok();
    let rows = list.lines().skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> = rows.flat_map(|row| row.split_whitespace().next()).collect();
    assert_eq!(names, RECIPES, "see src/policy/recipes.rs");
    for name in RECIPES {
        let file = read(&format!("policies/{name}.yaml"));
        assert_eq!(reseat(&format!("recipes {name}")).ok(), file);
    }
}

#[test]
fn a_recipe_goes_wherever_a_policy_file_does() {
    let folder = folder("after-scale-up");
    for command in ["plan --demo", "explain --demo shop/web-1"] {
        let by_name = folder.run(&format!("{command} --recipe after-scale-up"));
        let by_file = folder.run(&format!("{command} -f policy.yaml"));
        assert_eq!(by_name.ok(), by_file.ok());
    }
    assert_eq!(
        folder
            .run("validate -f policy.yaml --recipe real-load")
            .ok(),
        "policy.yaml: valid\nrecipe real-load: valid\n"
    );
    for (arguments, complaint) in [
        ("plan --demo --recipe after-scaleup", "'after-scale-up'"),
        ("recipes ../Cargo", "possible values: after-scale-up"),
        ("--recipe real-load -f policy.yaml", "cannot be used with"),
        // The policy is read before the kubeconfig.
        (
            "--recipe real-load --secure-port 0 --kubeconfig absent",
            "absent",
        ),
    ] {
        let ran = folder.run(arguments);
        assert!(
            ran.status == Some(1) && ran.stderr.contains(complaint),
            "{ran:#?}"
        );
    }
}

#[test]
fn the_schema_refuses_a_typo() {
    let typos = [
        ("paused:", "pause:"),
        ("timeZone:", "timezone:"),
        ("maxPodLifeTimeSeconds:", "maxPodLifetimeSeconds:"),
        ("name: PodLifeTime", "name: PodLifetime"),
        ("[PodLifeTime]", "[RemoveDuplicates]"),
        ("Total: 20", "Total: twenty"),
    ];
    for (right, wrong) in typos {
        assert_eq!(
            schema_errors(&read("policies/guard-rails.yaml").replace(right, wrong)).len(),
            1,
            "{wrong}"
        );
    }
}

#[test]
fn after_a_scale_up_the_new_node_fills() {
    let on_a = [
        ("web-1", 500),
        ("web-2", 500),
        ("api-1", 500),
        ("db-1", 1500),
    ]
    .map(|(name, cpu)| pod(name, "a", cpu));
    let cluster = [
        &on_a[..],
        &[node("a"), node("b"), node("new"), pod("cache-1", "b", 1500)],
    ]
    .concat();
    let plan = plan(folder("after-scale-up"), &cluster, "--cycles 5");
    assert_eq!(moves(&plan), ["db-1 to new"]);
    assert_eq!(plan["ending"], "settles");
}

/// How many pods each of three new nodes gets from old nodes with eight pods each.
fn arrivals_after_scale_up(old_nodes: usize, millicores: u32) -> [usize; 3] {
    const NEW: [&str; 3] = ["new-a", "new-b", "new-c"];
    let mut cluster = NEW.map(node).to_vec();
    for number in 0..old_nodes {
        let old = format!("old-{number}");
        cluster.push(node(&old));
        for place in 0..8 {
            let mut pod = pod(&format!("app{number}x{place}-1"), &old, millicores);
            if millicores == 0 {
                pod["spec"]["containers"][0]["resources"] = json!({});
            }
            cluster.push(pod);
        }
    }
    let plan = plan(folder("after-scale-up"), &cluster, "--cycles 5");
    assert_eq!(plan["ending"], "settles");
    let moves = moves(&plan);
    let arrivals = NEW.map(|new| moves.iter().filter(|line| line.ends_with(new)).count());
    assert_eq!(arrivals.iter().sum::<usize>(), moves.len(), "{moves:?}");
    arrivals
}

#[test]
fn after_a_scale_up_every_new_node_fills() {
    assert_eq!(arrivals_after_scale_up(12, 250), [6, 6, 6]);
    assert_eq!(arrivals_after_scale_up(30, 250), [7, 7, 7]);
}

#[test]
fn after_a_scale_up_pods_with_no_requests_spread_too() {
    assert_eq!(arrivals_after_scale_up(3, 0), [4, 4, 4]);
}

#[test]
fn after_a_zone_returns_its_pods_go_back() {
    const ZONE: &str = "topology.kubernetes.io/zone";
    let spread = json!({"spec": {"topologySpreadConstraints": [{
        "maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }]}});
    let in_c = json!({"weight": 100, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["c"]}]}});
    let prefers_c =
        json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [in_c]}});
    let mut cluster = ["c", "a", "b"]
        .map(|name| labelled(node(name), ZONE, name))
        .to_vec();
    cluster.extend(
        [("web-1", "a"), ("web-2", "a"), ("web-3", "b")]
            .map(|(name, on)| with(pod(name, on, 200), spread.clone())),
    );
    cluster.push(with(
        pod("db-1", "b", 200),
        json!({"spec": {"affinity": prefers_c}}),
    ));
    let back = plan(folder("after-zone-returns"), &cluster, "--cycles 5");
    assert_eq!(moves(&back), ["db-1 to c"]);
    let spread = plan(folder("fix-placement"), &cluster, "--cycles 5");
    assert_eq!(moves(&spread), ["web-1 to c"]);
    assert_eq!(back["ending"], "settles");

    cluster[0]["status"]["conditions"] = json!([{"type": "Ready", "status": "False"}]);
    let still_down = plan(folder("after-zone-returns"), &cluster, "");
    assert_eq!(moves(&still_down), [""; 0]);
    assert!(
        still_down["skipped"]
            .as_str()
            .unwrap()
            .starts_with("too many nodes are not ready")
    );
}

#[test]
fn bin_packing_empties_a_node_wholly_or_not_at_all() {
    let cluster = [
        node("worker-1"),
        node("worker-2"),
        node("worker-3"),
        pod("db-1", "worker-1", 2000),
        pod("api-1", "worker-2", 300),
        pod("web-1", "worker-2", 300),
        pod("mail-1", "worker-3", 300),
        with(
            pod("cache-1", "worker-3", 400),
            json!({"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}}),
        ),
    ];
    let plan = plan(folder("bin-packing"), &cluster, "");
    assert_eq!(moves(&plan), ["db-1 to worker-3"]);
    let capacity = |nodes: i64| json!({"nodes": nodes, "millicores": 4000 * nodes, "memoryBytes": nodes << 34, "gpus": 0});
    let expected = json!([{
        "profile": "bin-packing",
        "inUse": capacity(3),
        "freeable": capacity(2),
        "freed": capacity(1),
        "lowerBound": capacity(1),
        "emptied": ["worker-1"],
        "pinned": [
            {"node": "worker-2", "pod": null, "reason": "later_cycle", "message": "a later cycle can empty it (see maxNodes and the limits on evictions)"},
            {"node": "worker-3", "pod": "shop/cache-1", "reason": "local_storage", "message": "shop/cache-1 stays, because it has local storage (see podProtections.defaultDisabled: [PodsWithLocalStorage])"},
        ],
    }]);
    assert_eq!(plan["consolidation"], expected);
}

#[test]
fn consolidating_without_steering_gets_a_warning() {
    let policy = read("policies/bin-packing.yaml").replace("steer: true", "steer: false");
    let run = Folder::new()
        .file("policy.yaml", policy)
        .run("validate policy.yaml");
    assert!(
        run.stderr
            .contains("without moves.steer, ConsolidateNodes acts only where")
    );
}

#[test]
fn scattered_gpus_are_gathered_for_a_pending_pod() {
    const GPU: &str = "nvidia.com/gpu";
    let gpu_node = |name| {
        let node = labelled(node(name), "nvidia.com/gpu.present", "true");
        with(node, json!({"status": {"allocatable": {GPU: "4"}}}))
    };
    let job = |name, on, gpus: &str| {
        let mut job = pod(name, on, 100);
        job["spec"]["containers"][0]["resources"]["requests"][GPU] = gpus.into();
        job
    };
    let mut cluster = vec![gpu_node("a"), gpu_node("b"), job("embed-1", "a", "1")];
    cluster.extend([job("chat-1", "b", "2"), job("rank-1", "b", "1")]);
    let quiet = plan(folder("gpu"), &cluster, "");
    assert_eq!(moves(&quiet), ["embed-1 to b"]);
    assert_eq!(quiet["consolidation"][0]["freed"]["gpus"], 4);

    let refused = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    let status = json!({"status": {"phase": "Pending", "conditions": [refused]}});
    cluster.push(with(job("train-1", "", "4"), status));
    let waiting = plan(folder("gpu"), &cluster, "");
    assert_eq!(moves(&waiting), ["embed-1 to b"]);
    assert_eq!(
        waiting["evictions"][0]["strategy"],
        "MakeRoomForPendingPods"
    );
}

#[test]
fn failed_and_stuck_pods_go() {
    let failed = |name, metadata| {
        with(
            pod(name, "a", 100),
            json!({"metadata": metadata, "status": {"phase": "Failed"}}),
        )
    };
    let restarted = |name, count, state| {
        let status = json!({"name": "main", "restartCount": count, "state": state});
        with(
            pod(name, "a", 100),
            json!({"status": {"containerStatuses": [status]}}),
        )
    };
    let looping = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let cluster = [
        node("a"),
        node("b"),
        failed("old-1", json!({})),
        failed("bare-1", json!({"ownerReferences": []})),
        failed("recent-1", json!({"creationTimestamp": NOW})),
        failed(
            "batch-1",
            json!({"ownerReferences": [{"kind": "Job", "name": "batch", "uid": "batch"}]}),
        ),
        restarted("stuck-1", 50, looping.clone()),
        restarted("shaky-1", 49, looping),
        restarted("recovered-1", 80, json!({"running": {}})),
    ];
    assert_eq!(
        pods(&plan(folder("failed-pods"), &cluster, ""), "evictions"),
        ["bare-1", "old-1", "stuck-1"]
    );
}

#[test]
fn real_load_relieves_a_node_whose_requests_look_harmless() {
    let reading = |kind, name, rest| {
        with(
            json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": kind, "metadata": {"name": name}, "timestamp": NOW}),
            rest,
        )
    };
    let of_node = |name, cpu| {
        reading(
            "NodeMetrics",
            name,
            json!({"usage": {"cpu": cpu, "memory": "2Gi"}}),
        )
    };
    let of_pod = |name, cpu| {
        let containers = json!([{"usage": {"cpu": cpu, "memory": "512Mi"}}]);
        reading(
            "PodMetrics",
            name,
            json!({"metadata": {"namespace": "shop"}, "containers": containers}),
        )
    };
    let cluster = [
        node("hot"),
        node("cool"),
        pod("api-1", "hot", 200),
        pod("encoder-1", "hot", 200),
        pod("web-1", "hot", 200),
        of_node("hot", "3600000000n"),
        of_node("cool", "200m"),
        of_pod("encoder-1", "1500m"),
        of_pod("web-1", "1500m"),
    ];
    let plan = plan(folder("real-load"), &cluster, "");
    assert_eq!(moves(&plan), ["encoder-1 to cool"]);
    assert_eq!(kept(&plan), ["api-1: unmeasured"]);
}

#[test]
fn the_guard_rails_each_hold() {
    let general = |node| labelled(node, "pool", "general");
    let cluster = [
        general(tainted(node("old"))),
        general(node("new")),
        tainted(node("other")),
        pod("web-1", "old", 100),
        pod("web-2", "old", 100),
        pod("api-1", "old", 100),
        with(
            pod("api-2", "new", 100),
            json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}),
        ),
        with(
            pod("db-1", "other", 100),
            json!({"metadata": {"creationTimestamp": "2025-11-01T00:00:00Z"}}),
        ),
    ];
    let at_night = plan(folder("guard-rails"), &cluster, "");
    assert_eq!(moves(&at_night), ["web-1 to new"]);
    assert_eq!(
        kept(&at_night),
        ["api-1: short_of_ready_pods", "web-2: cooldown"]
    );
    assert_eq!(pods(&at_night, "onTrial"), ["db-1"]);

    let by_day = plan(
        folder("guard-rails"),
        &cluster,
        "--now 2026-01-15T20:59:00Z",
    );
    assert_eq!(
        kept(&by_day),
        [
            "api-1: outside_window",
            "web-1: outside_window",
            "web-2: outside_window"
        ]
    );

    let paused = read("policies/guard-rails.yaml").replace("paused: false", "paused: true");
    let paused = plan(Folder::new().file("policy.yaml", paused), &cluster, "");
    assert_eq!(moves(&paused), [""; 0]);
    assert_eq!(paused["skipped"], "evictions are paused (see paused)");
}

#[test]
fn pods_that_prefer_spot_nodes_move_there_with_no_downtime() {
    let key = "karpenter.sh/capacity-type";
    let on_spot = json!({"matchExpressions": [{"key": key, "operator": "In", "values": ["spot"]}]});
    let preference = json!([{"weight": 100, "preference": on_spot}]);
    let affinity =
        json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preference}});
    let prefers_spot = json!({"spec": {"affinity": affinity}});

    let mut legacy = pod("legacy-1", "steady", 100);
    legacy["metadata"]["ownerReferences"][0]["kind"] = "ReplicationController".into();
    let mut cluster = vec![
        labelled(node("steady"), key, "on-demand"),
        labelled(node("cheap"), key, "spot"),
        with(legacy, prefers_spot.clone()),
    ];
    cluster.extend(deployment("db", &["steady"], 100));
    cluster.extend(deployment("web", &["steady"], 100));
    let web = cluster.pop().unwrap();
    cluster.push(with(web, prefers_spot));

    let plan = plan(folder("spot-nodes"), &cluster, "");
    assert_eq!(moves(&plan), ["web-1 to cheap"]);
    assert_eq!(plan["evictions"][0]["how"]["method"], "surge");
    assert_eq!(kept(&plan), ["legacy-1: cannot_surge"]);
}

#[test]
fn fix_placement_makes_the_moves_that_check_suggests() {
    let cluster = [
        node("a"),
        node("b"),
        tainted(node("old")),
        pod("mail-1", "old", 100),
        pod("web-1", "a", 500),
        pod("web-2", "a", 500),
    ];
    let plan = plan(folder("fix-placement"), &cluster, "");
    assert_eq!(moves(&plan), ["mail-1 to b", "web-1 to b"]);
}

#[test]
fn every_recipe_can_be_tried_on_the_demo() {
    for name in RECIPES {
        let ran = reseat(&format!("plan --demo --recipe {name}"));
        assert_eq!(ran.status, Some(0), "{name}: {}", ran.stderr);
    }
    let plan = reseat("plan --demo --recipe real-load -o json").json();
    assert_eq!(pods(&plan, "evictions"), ["billing-1", "reports-1"]);
}

#[test]
fn fix_placement_moves_no_pod_for_an_affinity_that_it_only_prefers() {
    let term = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"});
    let prefers = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 10, "podAffinityTerm": term}]});
    let cache = with(
        pod("cache-1", "a", 100),
        json!({"spec": {"affinity": {"podAffinity": prefers}}}),
    );
    let cluster = [node("a"), node("b"), cache, pod("web-1", "b", 100)];
    let plan = plan(folder("fix-placement"), &cluster, "");
    assert_eq!(plan["evictions"], json!([]));
}

#[test]
fn a_recipe_given_as_a_file_gets_a_hint() {
    let refusal = reseat("plan --demo -f fix-placement").refusal();
    assert!(
        refusal.ends_with("; did you mean --recipe fix-placement?"),
        "{refusal}"
    );
}

#[test]
fn narrowing_a_policy_to_nothing_gets_a_warning() {
    let ran = reseat("plan --demo --recipe bin-packing --strategies PodLifeTime");
    assert!(ran.stderr.contains("--strategies leaves none"), "{ran:#?}");
}

#[test]
fn a_second_recipe_is_refused() {
    let ran = reseat("plan --demo --recipe gpu --recipe bin-packing");
    assert_eq!(ran.status, Some(1));
    assert!(
        ran.stderr.contains("got gpu and bin-packing"),
        "{}",
        ran.stderr
    );
}

#[test]
fn every_report_shows_what_the_nodes_cost() {
    let folder = Folder::new().file(
        "prices.yaml",
        "- {selector: disk=hdd, hourly: 1}\n- {selector: disk=ssd, hourly: 0.5}",
    );
    let run = |command: &str| folder.run(&format!("{command} --demo --prices prices.yaml"));
    let json_of = |command: &str| serde_json::from_str::<Value>(&run(command).stdout).unwrap();

    let plan = json_of("plan --recipe bin-packing -o json");
    assert_eq!(plan["freed"]["hourlyCost"], 1.0);
    assert_eq!(plan["consolidation"][0]["inUse"]["hourlyCost"], 2.5);
    assert!(
        plan["warnings"][0]
            .as_str()
            .unwrap()
            .contains("no price for node-old")
    );
    let page = run("plan --recipe bin-packing --cycles 5 -o html").stdout;
    assert!(page.contains("<title>reseat plan: It saves 730 a month by freeing 1 node. It would move 1 pod, and every workload keeps a Ready pod.</title>"), "{page}");

    let check = json_of("check -o json");
    assert_eq!(
        [&check["hourlyCost"], &check["freeable"]["hourlyCost"]],
        [2.5, 1.0]
    );
    let simulation = json_of("simulate --add node-a=2 --drain node-new -o json");
    assert_eq!(
        simulation["hourlyCost"],
        json!({"before": 2.5, "after": 2.5})
    );
    let page = run("simulate --lose disk=hdd -o html").stdout;
    assert!(
        page.contains("<title>reseat simulate: With disk=hdd (2 nodes) lost:"),
        "{page}"
    );
    assert!(
        page.contains("cost 365 a month, in place of 1825"),
        "{page}"
    );
}

#[test]
fn check_shows_the_notes_that_nobody_acts_on_only_when_asked() {
    let critical =
        json!({"metadata": {"namespace": "kube-system"}, "spec": {"priority": 2_000_000_000}});
    let cluster = [
        node("a"),
        node("b"),
        with(pod("coredns-1", "a", 100), critical),
        pod("web-1", "b", 100),
    ];
    let folder = Folder::new().file("cluster.json", snapshot(cluster));
    let check = |flags: &str| {
        folder
            .run(&format!("check --snapshot cluster.json {flags}"))
            .stdout
    };

    let by_default = check("");
    assert!(by_default.contains("shop/web"), "{by_default}");
    assert!(
        by_default.contains("--all shows 3 more notes."),
        "{by_default}"
    );
    for idle in ["kube-system", "largest-pod"] {
        assert!(!by_default.contains(idle), "{by_default}");
        assert!(check("--all").contains(idle) && check("-o json").contains(idle));
    }
}

#[test]
fn bin_packing_moves_only_a_pod_with_a_budget_off_a_cordoned_node_and_calls_that_no_saving() {
    let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"});
    let cordoned = with(
        node("a"),
        json!({"spec": {"unschedulable": true, "taints": [taint]}}),
    );
    let budget = json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "shop", "name": "web"},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}},
        "status": {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1},
    });
    let mut cluster = vec![
        cordoned,
        node("b"),
        pod("web-1", "a", 100),
        pod("db-1", "b", 100),
    ];
    assert_eq!(moves(&plan(folder("bin-packing"), &cluster, "")), [""; 0]);
    cluster.push(budget);
    let drained = plan(folder("bin-packing"), &cluster, "");
    assert_eq!(moves(&drained), ["web-1 to b"]);
    assert_eq!(drained["freed"]["nodes"], 0);
}
