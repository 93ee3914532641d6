//! The chart, installed on a real API server, and the binary run as its pods would run it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    release::Release,
    shop::{INTRUDERS, OTHERS, Shop, intruder, without_moves},
};
use crate::lab::{api::text, program::Run};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/descheduler";
const TAINTS: &str = "RemovePodsViolatingNodeTaints";
const ALWAYS_READ: [&str; 4] = ["namespaces", "nodes", "poddisruptionbudgets", "pods"];
const PREDICTION: [&str; 11] = [
    "mutatingwebhookconfigurations",
    "resourcequotas",
    "validatingwebhookconfigurations",
    "csinodes",
    "deviceclasses",
    "resourceclaims",
    "resourceclaimtemplates",
    "resourceslices",
    "services",
    "storageclasses",
    "volumeattachments",
];
const KARPENTER: [&str; 2] = ["nodeclaims", "nodepools"];
const VOLUMES: [&str; 2] = ["persistentvolumeclaims", "persistentvolumes"];
const WORKLOADS: [&str; 3] = ["replicasets", "replicationcontrollers", "statefulsets"];

/// `.ci/install` runs this test, by name, on each installed binary.
#[test]
fn a_cron_job_evicts_and_keeps_its_state() {
    let shop = Shop::open();
    let mut release = Release::install(&shop, &without_moves(json!({})));
    release.admission().expect("a restricted pod");
    assert!(!release.notes.contains("WARNING"), "{}", release.notes);

    let run = release.program().complete();
    shop.assert_cleared();
    shop.assert_permitted(&run.log());
    let state = release.state();
    assert_eq!(state["lastCycle"]["summary"]["evicted"], 2, "{state}");

    release.upgrade(&without_moves(json!({"schedule": "0 * * * *"})));
    assert_eq!(release.state(), state, "an upgrade leaves the state alone");
}

#[test]
fn a_deployment_leads_evicts_and_takes_a_new_policy() {
    let shop = Shop::open();
    let mut values = json!({
        "kind": "Deployment",
        "replicas": 2,
        "deschedulingInterval": "500ms",
        "leaderElection": {"enabled": true, "retryPeriod": "300ms"},
        "podDisruptionBudget": {"enabled": true},
        "service": {"enabled": true},
        "dashboard": {"enabled": true},
    });
    let mut release = Release::install(&shop, &without_moves(values.clone()));
    release.admission().expect("a restricted pod");
    let (template, lease) = (release.template(), || {
        shop.plane.api.get(LEASE)["spec"].take()
    });

    let mut leader = release.program().start();
    leader.until("Events and the state", |_| {
        shop.reported().len() >= 2 && !release.state().is_null()
    });
    let first = lease();
    let mut standby = release.program().start();
    standby.until("it to stand by", |run| run.logged(&["Standing by"]));
    leader.until("a renewal", |_| lease()["renewTime"] != first["renewTime"]);
    for probe in ["livenessProbe", "readinessProbe"] {
        let request = &template["spec"]["containers"][0][probe]["httpGet"];
        assert_eq!(
            (&request["scheme"], &request["port"]),
            (&json!("HTTPS"), &json!(10258))
        );
        for run in [&mut leader, &mut standby] {
            run.until(probe, |run| run.passes(text(request, "/path")));
        }
    }
    assert_eq!(lease()["holderIdentity"], first["holderIdentity"]);
    assert!(leader.logged(&[text(&first, "/holderIdentity")]));
    assert_eq!(standby.cycles(), 0);
    shop.assert_cleared();

    leader.signal("TERM");
    assert!(leader.wait().success());
    shop.plane.store.load([intruder("later")]);
    standby.until("the standby to evict", |run| run.evicted() == ["later"]);

    values["deschedulerPolicy"] = policy_with(json!({}));
    release.upgrade(&without_moves(values));
    assert_eq!(release.template(), template, "a new policy restarts no pod");
    let reloads = |run: &Run| {
        run.metrics()
            .count("policy_reloads_total", &[("result", "success")])
    };
    standby.until("the new policy", |run| reloads(run) == 1.0);
    assert_eq!(shop.live(), OTHERS);
    shop.assert_permitted(&(leader.log() + &standby.log()));
}

#[test]
fn the_namespace_refuses_a_pod_that_is_not_restricted() {
    let shop = Shop::open();
    let release = Release::install(
        &shop,
        &json!({"securityContext": {"allowPrivilegeEscalation": true}}),
    );
    let error = release.admission().expect_err("a refusal").to_string();
    assert!(error.contains("violates PodSecurity"), "{error}");
}

#[test]
fn mistaken_values_are_refused() {
    let shop = Shop::open();
    let cases = [
        (json!({"shedule": "0 * * * *"}), "shedule"),
        (json!({"leaderElection": {"enable": true}}), "enable"),
        (json!({"kind": "DaemonSet"}), "kind"),
        (json!({"cmdOptions": {"dryrun": true}}), "dryrun"),
        (
            json!({"kind": "Deployment", "replicas": 2}),
            "set leaderElection.enabled=true",
        ),
    ];
    for (values, named) in cases {
        let Err(error) = Release::try_install(&shop, &values) else {
            panic!("helm took {values}")
        };
        assert!(error.contains(named), "{values}: {error}");
    }
}

#[test]
fn legacy_strategies_get_a_note_and_the_default_profile_runs() {
    let shop = Shop::open();
    let release = Release::install(
        &shop,
        &without_moves(json!({"deschedulerPolicy": {"strategies": {TAINTS: {"enabled": true}}}})),
    );
    assert!(
        release
            .notes
            .contains("WARNING: deschedulerPolicy.strategies is ignored"),
        "{}",
        release.notes
    );

    let run = release.program().complete();
    assert!(run.logged(&["WARN", "strategies"]));
    shop.assert_cleared();
}

#[test]
fn a_dry_run_has_no_right_to_write_and_needs_none() {
    let shop = Shop::open();
    let values = json!({"kind": "Deployment", "leaderElection": {"enabled": true}, "cmdOptions": {"dry-run": true}});
    let release = Release::install(&shop, &values);
    assert_eq!(
        beyond_watching(&release),
        [format!("get configmaps/{0}-state in {0}", release.name)]
    );

    let mut run = release.program().start();
    run.until("a cycle", |run| run.cycles() > 0);
    run.signal("TERM");
    assert!(run.wait().success());
    assert_eq!(run.evicted(), INTRUDERS);
    assert_eq!(shop.live().len(), INTRUDERS.len() + OTHERS.len());
    let log = run.log();
    let rest: Vec<_> = log
        .lines()
        .filter(|line| !line.contains("--leader-elect has no effect"))
        .collect();
    shop.assert_permitted(&rest.join("\n"));
}

#[test]
fn the_role_allows_just_the_reads_that_the_program_makes() {
    let plain = policy_with(json!({}));
    let budgeted = |budget| json!({"profiles": plain["profiles"], "workloadBudget": budget});
    let classes = json!({"PodsWithPVC": {"protectedStorageClasses": [{"name": "local"}]}});
    let guarded = policy_with(json!({
        "priorityThreshold": {"name": "system-cluster-critical"},
        "podProtections": {"extraEnabled": ["PodsWithPVC"], "config": classes},
    }));
    let on = json!({"prediction": "on"});
    let off = json!({"prediction": "off"});
    let checks = json!({"prediction": "off", "check-metrics": true});
    let cases = [
        (
            &checks,
            plain.clone(),
            [
                &VOLUMES[..],
                &WORKLOADS,
                &PREDICTION,
                &KARPENTER,
                &["deployments"],
            ]
            .concat(),
        ),
        (&off, budgeted(json!({"cooldown": "1m"})), vec![]),
        (
            &on,
            plain.clone(),
            [&VOLUMES[..], &WORKLOADS, &PREDICTION].concat(),
        ),
        (
            &on,
            policy_with(json!({"podProtections": {"defaultDisabled": ["JobPods"]}})),
            [&VOLUMES[..], &WORKLOADS, &PREDICTION, &["jobs"]].concat(),
        ),
        (&off, json!({}), VOLUMES.into()),
        (&off, policy_with(json!({"nodeFit": true})), VOLUMES.into()),
        (
            &off,
            budgeted(json!({"maxUnavailable": 1})),
            WORKLOADS.into(),
        ),
        (
            &off,
            guarded,
            vec!["persistentvolumeclaims", "priorityclasses"],
        ),
    ];
    for (flags, policy, extra) in cases {
        let shop = Shop::open();
        let values = json!({
            "kind": "Deployment",
            "cmdOptions": flags,
            "deschedulerPolicy": policy,
        });
        let release = Release::install(&shop, &without_moves(values.clone()));
        let mut expected: BTreeSet<_> = ALWAYS_READ.into_iter().chain(extra).collect();
        let grants = release.grants();
        let granted = grants
            .iter()
            .filter_map(|grant| grant.strip_prefix("watch ")?.split('.').next());
        assert_eq!(granted.collect::<BTreeSet<_>>(), expected, "{values}");

        // This cluster does not serve them.
        expected.retain(|resource| !KARPENTER.contains(resource));
        let mut run = release.program().start();
        let answered = || {
            shop.proxy
                .calls(|call| call.is_watch() && call.status.is_some())
        };
        run.until("a cycle and its watches", |run| {
            run.cycles() > 0 && answered().len() >= expected.len()
        });
        let watches = answered();
        let watched = watches
            .iter()
            .filter_map(|call| call.path.rsplit('/').next());
        assert_eq!(watched.collect::<BTreeSet<_>>(), expected, "{values}");
        assert_eq!(shop.live(), OTHERS, "{values}");
        shop.assert_permitted(&run.log());
    }
}

#[test]
fn other_rights_are_as_narrow_as_they_can_be() {
    let shop = Shop::open();
    let token = json!({"secretReference": {"namespace": "shop", "name": "reader"}});
    let values = json!({
        "kind": "Deployment",
        "leaderElection": {"enabled": true, "resourceNamespace": "shop", "resourceName": "night"},
        "cmdOptions": {"state-configmap": "shop/ledger"},
        "deschedulerPolicy": {"metricsProviders": [
            {"source": "KubernetesMetrics"},
            {"source": "Prometheus", "prometheus": {"url": "https://127.0.0.1", "authToken": token}},
        ]},
    });
    let expected = [
        "create events.events.k8s.io",
        "create leases.coordination.k8s.io in shop",
        "create pods/eviction",
        "get configmaps/ledger in shop",
        "get leases.coordination.k8s.io/night in shop",
        "get pods.metrics.k8s.io",
        "get secrets/reader in shop",
        "list nodes.metrics.k8s.io",
        "patch configmaps/ledger in shop",
        "patch pods",
        "update leases.coordination.k8s.io/night in shop",
    ];
    assert_eq!(beyond_watching(&Release::install(&shop, &values)), expected);

    let stateless = Release::install(&shop, &json!({"state": {"enabled": false}}));
    assert_eq!(
        beyond_watching(&stateless),
        [
            "create events.events.k8s.io",
            "create pods/eviction",
            "patch pods"
        ]
    );
}

#[test]
fn a_pause_holds_for_a_recipe() {
    let shop = Shop::open();
    let values =
        json!({"cmdOptions": {"recipe": "fix-placement"}, "deschedulerPolicy": {"paused": true}});
    let release = Release::install(&shop, &values);
    assert!(release.grants().contains("patch nodes"));
    let run = release.program().complete();
    assert!(run.logged(&["Cycle finished", "paused"]));
    assert_eq!(shop.live().len(), INTRUDERS.len() + OTHERS.len());
}

#[test]
fn a_value_that_cannot_stop_evictions_is_refused() {
    let shop = Shop::empty();
    let cases = [
        (
            json!({"kind": "Deployment", "suspend": true}),
            "suspend stops only a CronJob",
        ),
        (json!({"replicas": 0}), "stops only a Deployment"),
        (
            json!({"deschedulerPolicy": {"dryRun": true}}),
            "cmdOptions.dry-run",
        ),
        (
            json!({"deschedulerPolicy": {"paused": true}, "cmdOptions": {"policy-config-file": "/etc/policy.yaml"}}),
            "names another policy",
        ),
        (
            json!({"deschedulerPolicy": {"strategies": {TAINTS: {"enabled": false}}}}),
            "would still run",
        ),
    ];
    for (values, cause) in cases {
        let refusal = Release::try_install(&shop, &values)
            .err()
            .expect("a refusal");
        assert!(refusal.contains(cause), "{values}: {refusal}");
    }
}

/// A `deschedulerPolicy` that evicts for taints, with these arguments for the evictor.
fn policy_with(evictor: Value) -> Value {
    json!({"profiles": [{
        "name": "main",
        "pluginConfig": [{"name": "DefaultEvictor", "args": evictor}, {"name": TAINTS}],
        "plugins": {"deschedule": {"enabled": [TAINTS]}},
    }]})
}

/// The grants that are left without each watch and its list, sorted.
fn beyond_watching(release: &Release<'_>) -> Vec<String> {
    let grants = release.grants();
    let feeds_a_watch = |grant: &str| match grant.split_once(' ') {
        Some(("list" | "watch", resource)) => grants.contains(&format!("watch {resource}")),
        _ => false,
    };
    grants
        .iter()
        .filter(|grant| !feeds_a_watch(grant))
        .cloned()
        .collect()
}
