//! What each offline subcommand prints.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{
    objects::{node, pod, snapshot, tainted, taints_policy},
    program::{Folder, pods, read, reseat},
};

const MISTAKES: &str = "\
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNod: 3
profiles:
  - name: main
    pluginConfig:
      - name: RemoveDuplicate
      - name: PodLifeTime
        args:
          maxPodLifetimeSeconds: 60
          states: [Runing]
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 20%}
          targetThresholds: {cpu: 150}
          nodeFit: true
    plugins:
      balance:
        enabled: [PodLifeTime]
";

const LEGACY: &str = "\
apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
evictLocalStoragePods: true
maxNoOfPodsToEvictTotal: 1
strategies:
  RemoveDuplicates:
    enabled: false
  PodLifeTime:
    enabled: true
    params:
      podLifeTime:
        maxPodLifeTimeSeconds: 3600
        podStatusPhases: [Running]
";

#[test]
fn plan_as_a_table() {
    assert_snapshot!(reseat("plan --demo").ok());
}

#[test]
fn plan_as_json() {
    assert_snapshot!(reseat("plan --demo -o json").ok());
}

#[test]
fn plan_settles_with_prediction() {
    assert_eq!(
        reseat("plan --demo --cycles 10 -o json").json()["ending"],
        "settles"
    );
    assert_snapshot!(reseat("plan --demo --cycles 10").ok());
}

#[test]
fn plan_loops_without_prediction() {
    assert_eq!(
        reseat("plan --demo --cycles 10 --prediction off -o json").json()["ending"],
        "loops"
    );
    assert_snapshot!(reseat("plan --demo --cycles 10 --prediction off").ok());
}

#[test]
fn a_loop_is_found_behind_what_only_delays_it() {
    let policy = |evictor: &str, rest: &str| {
        let config = format!(
            "pluginConfig: [{{name: DefaultEvictor, args: {{{evictor}}}}}, {{name: RemoveDuplicates}}]"
        );
        let profile =
            format!("{config}, plugins: {{balance: {{enabled: [RemoveDuplicates]}}}}, {rest}");
        format!(
            "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\nprofiles: [{{{profile}}}]\n"
        )
    };
    let cases = [
        (policy("minPodAge: 12m", ""), [2, 0, 0, 1]),
        (
            policy("", "windows: [{schedule: 10 12 * * *, duration: 1h}]"),
            [0, 0, 2, 1],
        ),
    ];
    for (policy, evictions) in cases {
        let arguments = "plan --demo --cycles 10 --prediction off -o json --policy-config-file -";
        let plan = Folder::new().pipe(policy.as_bytes(), arguments).json();
        assert_eq!(plan["cycles"], json!(evictions), "{policy}");
        assert_eq!(plan["ending"], "loops");
    }
}

const FILES: &str = "--policy-config-file policy.yaml --snapshot cluster";

/// The taint strategy with more top-level settings, on a cluster. [`FILES`] names both.
fn taints_on(cluster: impl IntoIterator<Item = Value>, settings: &str) -> Folder {
    Folder::new()
        .file("policy.yaml", taints_policy() + settings)
        .file("cluster", snapshot(cluster))
}

#[test]
fn downtime_is_marked_in_every_output() {
    let cluster = [
        tainted(node("old")),
        node("new"),
        pod("only-1", "old", 100),
        pod("web-1", "old", 100),
        pod("web-2", "new", 100),
    ];
    let folder = taints_on(cluster, "");
    let run = |command: &str| folder.run(&format!("{command} {FILES}"));

    let plan = run("plan -o json").json();
    assert_eq!(pods(&plan, "evictions"), ["only-1", "web-1"]);
    assert_eq!(plan["evictions"][0]["downtime"], true);
    assert_eq!(plan["evictions"][1]["downtime"], false);
    for (format, mark, count) in [
        ("table", "[downtime]", "1 eviction with downtime"),
        ("html", ">downtime</span></td>", "2 pods, 1 with downtime"),
    ] {
        let text = run(&format!("plan -o {format}")).ok();
        let marked: Vec<_> = text.lines().filter(|line| line.contains(mark)).collect();
        assert!(
            marked.len() == 1 && marked[0].contains("shop/only-1"),
            "{text}"
        );
        assert!(text.contains(count), "{text}");
    }

    let explained = run("explain shop/only-1").ok();
    assert!(explained.contains("Would be evicted") && explained.contains("downtime"));
    assert!(!run("explain shop/web-1").ok().contains("downtime"));
    let explained = run("explain shop/only-1 -o json").json();
    assert_eq!(explained["strategies"][0]["picks"][0]["downtime"], true);
}

#[test]
fn a_strategy_that_picks_nothing_says_why_in_every_format() {
    let cluster = [
        node("a"),
        node("b"),
        pod("web-1", "a", 100),
        pod("web-2", "b", 100),
    ];
    let folder = taints_on(cluster, "");
    let why = "0 of 2 pods are on a node with a taint that counts and that they do not tolerate";
    assert_eq!(
        folder.run(&format!("plan -o json {FILES}")).json()["pickedNothing"],
        json!([{"strategy": "RemovePodsViolatingNodeTaints", "profile": "main", "reason": why}])
    );
    for format in ["table", "html"] {
        let text = folder.run(&format!("plan -o {format} {FILES}")).ok();
        assert!(text.contains(why), "{text}");
    }
}

#[test]
fn a_skipped_cycle_says_how_many_nodes_the_selector_matches() {
    let cluster = [node("a"), node("b"), pod("web-1", "a", 100)];
    let folder = taints_on(cluster, "nodeSelector: pool=typo\n");
    for command in ["plan", "explain shop/web-1"] {
        let text = folder.run(&format!("{command} {FILES}")).ok();
        assert!(text.contains("0 of 2 nodes"), "{text}");
    }
}

#[test]
fn node_bars_appear_only_if_some_node_changes() {
    for (on, has_bars) in [("old", true), ("new", false)] {
        let cluster = [tainted(node("old")), node("new"), pod("web-1", on, 100)];
        let text = taints_on(cluster, "").run(&format!("plan {FILES}")).ok();
        assert_eq!(text.contains("Requests by node"), has_bars, "{text}");
    }
}

#[test]
fn a_pod_that_goes_in_a_later_cycle_is_not_listed_as_kept() {
    let cluster = [
        tainted(node("old")),
        node("new"),
        pod("api-1", "old", 100),
        pod("db-1", "old", 100),
        pod("web-1", "old", 100),
    ];
    let folder = taints_on(cluster, "maxNoOfPodsToEvictTotal: 1\n");
    let plan = folder
        .run(&format!("plan --cycles 2 -o json {FILES}"))
        .json();
    assert_eq!(pods(&plan, "evictions"), ["api-1", "db-1"]);
    assert_eq!(pods(&plan, "kept"), ["web-1"]);
}

#[test]
fn validate_warns_of_deviations_that_can_never_trigger() {
    let validate = |below: u32, above: u32| {
        let args = json!({
            "useDeviationThresholds": true,
            "thresholds": {"cpu": below},
            "targetThresholds": {"cpu": above},
        });
        let profile = json!({
            "pluginConfig": [{"name": "LowNodeUtilization", "args": args}],
            "plugins": {"balance": {"enabled": ["LowNodeUtilization"]}},
        });
        let policy = json!({
            "apiVersion": "descheduler/v1alpha2",
            "kind": "DeschedulerPolicy",
            "profiles": [profile],
        });
        Folder::new().pipe(policy.to_string().as_bytes(), "validate -")
    };
    assert_eq!(validate(49, 50).stderr, "");
    let warned = validate(50, 50);
    assert_eq!(warned.stdout, "-: valid, 1 warning\n");
    assert!(
        warned.stderr.contains("useDeviationThresholds"),
        "{warned:?}"
    );
}

#[test]
fn explain_pods() {
    let explained = ["search-1", "mail-1", "cache-1"]
        .map(|pod| reseat(&format!("explain --demo shop/{pod}")).ok());
    assert_snapshot!(explained.join("\n====\n\n"));
}

#[test]
fn explain_a_pod_as_json() {
    assert_snapshot!(reseat("explain --demo shop/db-1 -o json").ok());
}

#[test]
fn explain_a_node() {
    assert_snapshot!(reseat("explain --demo node/node-b").ok());
}

#[test]
fn explain_suggests_a_name() {
    assert!(
        reseat("explain --demo shop/serach-1")
            .refusal()
            .ends_with("did you mean search-1?")
    );
    assert!(
        reseat("explain --demo node/node-nwe")
            .refusal()
            .ends_with("did you mean node-new?")
    );
}

#[test]
fn validate_gives_every_error() {
    assert_snapshot!(
        Folder::new()
            .file("policy.yaml", MISTAKES)
            .run("validate policy.yaml")
            .transcript()
    );
}

#[test]
fn validate_counts_lines_and_columns_in_a_configmap() {
    let indented: String = MISTAKES
        .lines()
        .map(|line| format!("    {line}\n"))
        .collect();
    let manifest =
        format!("kind: ServiceAccount\n---\nkind: ConfigMap\ndata:\n  policy.yaml: |\n{indented}");
    let ran = Folder::new()
        .file("all.yaml", &manifest)
        .run("validate all.yaml");
    for (key, field) in [
        ("maxNoOfPodsToEvictPerNod", ""),
        ("maxPodLifetimeSeconds", ""),
        ("Runing", "states[0]"),
    ] {
        let found = manifest
            .lines()
            .zip(1..)
            .find_map(|(text, line)| Some((line, text.find(key)? + 1)));
        let (line, column) = found.unwrap();
        let is_placed = |text: &str| {
            text.starts_with(&format!("all.yaml:{line}:{column}: "))
                && text.contains(key)
                && text.contains(field)
        };
        assert!(
            ran.stderr.lines().any(is_placed),
            "{key} is at {line}:{column}\n{}",
            ran.stderr
        );
    }
    assert_snapshot!(ran.transcript());
}

#[test]
fn only_strict_validation_fails_on_a_warning() {
    let folder = Folder::new()
        .file("old.yaml", LEGACY)
        .file("good.yaml", read("policies/failed-pods.yaml"));
    assert_eq!(folder.run("validate old.yaml good.yaml").status, Some(0));
    assert_snapshot!(
        folder
            .run("validate --strict old.yaml good.yaml")
            .transcript()
    );
}

#[test]
fn convert_keeps_the_decisions() {
    let folder = Folder::new().file("old.yaml", LEGACY);
    let converted = folder.run("convert old.yaml");
    assert_snapshot!(converted.transcript());

    let folder = folder.file("new.yaml", converted.stdout);
    assert_eq!(
        folder.run("validate --strict new.yaml").ok(),
        "new.yaml: valid\n"
    );
    let old = folder
        .run("plan --demo -o json --policy-config-file old.yaml")
        .stdout;
    let new = folder
        .run("plan --demo -o json --policy-config-file new.yaml")
        .ok();
    assert_eq!(old, new);
    assert_eq!(
        pods(&serde_json::from_str(&new).unwrap(), "evictions"),
        ["cache-1"]
    );
}

#[test]
fn version() {
    let version = reseat("version").ok();
    assert_eq!(version, reseat("--version").ok());
    assert_snapshot!(version.replace(env!("CARGO_PKG_VERSION"), "VERSION"), @"reseat VERSION");
}

#[test]
fn help() {
    assert_snapshot!(reseat("--help").ok());
}

#[test]
fn completion_knows_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = reseat(&format!("completion {shell}")).ok();
        for word in ["explain", "policy-config-file", "detailed-exitcode"] {
            assert!(script.contains(word), "{shell} lacks {word}");
        }
    }
    let script = reseat("completion bash").ok();
    let ask = "source ./script; COMP_WORDS=(reseat pl); COMP_CWORD=1; _reseat reseat pl reseat; echo $COMPREPLY";
    let folder = Folder::new().program("bash".into()).file("script", script);
    assert_eq!(folder.pipe(ask.as_bytes(), "--norc").ok(), "plan\n");
}
