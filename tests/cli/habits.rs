//! What scripts and kubectl expect of a command.

use std::{path::Path, process::Command};

use serde_json::json;

use crate::{
    objects::{node, pod, policy, snapshot, tainted, taints_policy, with},
    program::{BINARY, Folder, Ran, pods, project, reseat},
};

const PLAN: &str = "plan --policy-config-file policy.yaml --snapshot cluster";

#[test]
fn the_detailed_exit_code_tells_evictions_from_errors() {
    let cases = [
        ("plan --demo", 0),
        ("plan --demo --detailed-exitcode", 2),
        ("plan --demo --detailed-exitcode=false", 0),
        (
            "plan --demo --detailed-exitcode --strategies PodLifeTime",
            0,
        ),
        (
            "plan --demo --detailed-exitcode --strategies RemoveDuplicates --strategies PodLifeTime",
            2,
        ),
        ("plan --demo --detailed-exitcode -n elsewhere", 0),
        (
            "plan --demo --detailed-exitcode --policy-config-file absent.yaml",
            1,
        ),
        ("plan --demo --detailed-exitcode --no-such-flag", 1),
    ];
    for (arguments, status) in cases {
        assert_eq!(reseat(arguments).status, Some(status), "{arguments}");
    }
}

#[test]
fn a_namespace_narrows_what_is_shown_and_not_what_is_planned() {
    let in_bank = with(
        pod("ledger-1", "old", 500),
        json!({"metadata": {"namespace": "bank"}}),
    );
    let folder = Folder::new().file("policy.yaml", taints_policy()).file(
        "cluster",
        snapshot([
            tainted(node("old")),
            node("new"),
            pod("web-1", "old", 500),
            in_bank,
        ]),
    );
    let [all, bank] =
        ["", "-n bank"].map(|flag| folder.run(&format!("{PLAN} -o json {flag}")).json());
    assert_eq!(pods(&all, "evictions"), ["ledger-1", "web-1"]);
    assert_eq!(pods(&bank, "evictions"), ["ledger-1"]);
    assert_eq!(bank["nodes"], all["nodes"]);
}

#[test]
fn explain_takes_a_pod_as_kubectl_does() {
    let expected = reseat("explain --demo shop/web-1").ok();
    assert_eq!(reseat("explain --demo -n shop web-1").ok(), expected);
    assert_eq!(reseat("explain --demo -n shop pod/web-1").ok(), expected);
    assert!(
        reseat("explain --demo web-1")
            .refusal()
            .contains(r#"in the namespace "default""#)
    );
}

#[test]
fn a_flag_is_read_from_the_environment_unless_it_is_given() {
    let run = |arguments| {
        Ran::from(
            Folder::new()
                .command(arguments)
                .env("RESEAT_OUTPUT", "json")
                .output()
                .unwrap(),
        )
    };
    assert_eq!(run("plan --demo").ok(), reseat("plan --demo -o json").ok());
    assert_eq!(run("plan --demo -o table").ok(), reseat("plan --demo").ok());
}

#[test]
fn a_closed_pipe_is_no_error() {
    let plans = ["plan --demo", "plan --demo -o json", "plan --demo -o html"];
    for arguments in plans.into_iter().chain([
        "explain --demo node/node-a",
        "schema",
        "completion zsh",
        "--help",
    ]) {
        let (_, writer) = std::io::pipe().unwrap();
        let ran = Ran::from(
            Folder::new()
                .command(arguments)
                .stdout(writer)
                .output()
                .unwrap(),
        );
        assert_eq!((ran.status, &*ran.stderr), (Some(0), ""), "{arguments}");
    }
}

#[test]
fn piped_output_has_no_escape_codes_even_from_a_name() {
    let name = "old\u{1b}[2J";
    let folder = Folder::new().file("policy.yaml", taints_policy()).file(
        "cluster",
        snapshot([tainted(node(name)), node("new"), pod("web-1", name, 500)]),
    );
    for arguments in [
        PLAN,
        &PLAN.replace("plan", "explain shop/web-1"),
        "validate policy.yaml",
        "--help",
    ] {
        let printed = Ran::from(
            folder
                .command(arguments)
                .env("TERM", "xterm-256color")
                .output()
                .unwrap(),
        )
        .ok();
        assert!(
            !printed.is_empty() && !printed.contains('\u{1b}'),
            "{arguments}: {printed:?}"
        );
    }
}

#[test]
fn it_is_a_kubectl_plugin_by_its_name() {
    let folder = Folder::new();
    let link = folder.path("kubectl-reseat");
    std::os::unix::fs::symlink(BINARY, &link).unwrap();
    let folder = folder.program(link);
    assert!(
        folder
            .run("plan --help")
            .ok()
            .contains("Usage: kubectl reseat plan")
    );
    assert_eq!(folder.run("plan --demo").ok(), reseat("plan --demo").ok());
}

#[test]
fn the_example_plans_with_its_own_strategy() {
    let example = Path::new(BINARY)
        .with_file_name("examples")
        .join("custom_strategy");
    // A whole `cargo test` builds the examples, but `--test cli` does not.
    if !example.exists() {
        let mut build = Command::new(env!("CARGO"));
        build
            .args(["build", "--example", "custom_strategy"])
            .args((!cfg!(debug_assertions)).then_some("--release"));
        // Build scripts watch what cargo sets for a test, so passing that on would rebuild their crates.
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
                build.env_remove(name);
            }
        }
        assert!(build.current_dir(project("")).status().unwrap().success());
    }
    let spot = with(
        node("spot"),
        json!({"metadata": {"labels": {"spot": "true"}}}),
    );
    let steady = json!({"metadata": {"annotations": {"example.com/needs-steady-node": ""}}});
    let cluster = [
        spot,
        node("steady"),
        with(pod("db-1", "spot", 500), steady),
        pod("db-2", "spot", 100),
        pod("web-1", "spot", 500),
    ];
    let folder = Folder::new()
        .file(
            "policy.yaml",
            policy("LeaveSpotNodes", json!({"spotLabel": "spot"})),
        )
        .file("cluster", snapshot(cluster));
    assert!(
        folder
            .run("validate policy.yaml")
            .stderr
            .contains(r#"unknown plugin "LeaveSpotNodes""#)
    );

    let folder = folder.program(example);
    let plan = folder.run(&format!("{PLAN} -o json")).json();
    assert_eq!(pods(&plan, "evictions"), ["db-1"], "{plan}");
    assert_eq!(plan["evictions"][0]["strategy"], "LeaveSpotNodes");
    assert_eq!(plan["evictions"][0]["landsOn"], "steady");
    assert!(folder.run("--help").ok().contains("LeaveSpotNodes"));
    assert!(folder.run("schema").ok().contains("spotLabel"));
}
