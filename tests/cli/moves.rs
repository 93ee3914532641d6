//! What `plan` and `explain` say of surging and steering.

use serde_json::{Value, json};

use crate::{
    objects::{deployment, node, pod, snapshot, tainted, taints_policy},
    program::{Folder, Ran, pods, reseat},
};

/// Runs a command with the taint strategy and more top-level settings.
fn run(command: &str, workloads: Vec<Value>, settings: &str) -> Ran {
    let nodes = [tainted(node("old")), node("new")];
    Folder::new()
        .file("policy.yaml", taints_policy() + settings)
        .file("cluster", snapshot(nodes.into_iter().chain(workloads)))
        .run(&format!(
            "{command} --policy-config-file policy.yaml --snapshot cluster"
        ))
}

#[test]
fn the_demo_shows_each_way_to_move_in_every_output() {
    let plan = reseat("plan --demo -o json").json();
    assert_eq!(pods(&plan, "evictions"), ["mail-1", "search-1", "web-1"]);
    let how = |position: usize| &plan["evictions"][position]["how"];
    assert_eq!(how(0)["method"], "evict");
    assert_eq!(
        *how(2),
        json!({"method": "surge", "steeredPast": [], "noSurge": null})
    );
    assert_eq!(how(1)["steeredPast"], json!(["node-a"]));

    for format in ["table", "html"] {
        let text = reseat(&format!("plan --demo -o {format}")).ok();
        for words in [
            "Move 3 pods",
            "surge, steered past node-a",
            "strategy Recreate",
            "with `moves: {surge: Preferred}`, it would move",
        ] {
            assert!(text.contains(words), "{words}: {text}");
        }
    }
    let explained = reseat("explain --demo shop/search-1").ok();
    assert!(explained.contains("Would be surged") && explained.contains("steered past node-a"));
}

#[test]
fn a_hint_names_the_setting_that_avoids_downtime_only_where_it_would() {
    let mut workloads = deployment("web", &["old"], 100);
    workloads.push(pod("legacy-1", "old", 100));
    let plan = run("plan -o json", workloads.clone(), "").json();
    assert_eq!(pods(&plan, "evictions"), ["legacy-1", "web-1"]);
    assert_eq!(plan["evictions"][0]["hint"], Value::Null);
    let setting = plan["evictions"][1]["hint"]["setting"].as_str().unwrap();
    assert_eq!(setting, "moves: {surge: Preferred}");

    let followed = run("plan -o json", workloads, setting).json();
    assert_eq!(followed["evictions"][1]["downtime"], false);
}

#[test]
fn a_pod_that_would_come_back_gets_a_hint_at_steering() {
    let policy = "\
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles: [{pluginConfig: [{name: RemoveDuplicates}], plugins: {balance: {enabled: [RemoveDuplicates]}}}]
";
    let plan = Folder::new()
        .pipe(
            policy.as_bytes(),
            "plan --demo -o json --policy-config-file -",
        )
        .json();
    assert_eq!(pods(&plan, "kept"), ["search-1", "search-2"]);
    assert_eq!(plan["kept"][0]["kept"]["reason"], "would_come_back");
    assert_eq!(plan["kept"][0]["hint"]["setting"], "moves: {steer: true}");
}

#[test]
fn plan_gives_200_hints_and_explain_one_for_any_pod() {
    let mut workloads = vec![node("newer")];
    for number in 100..=300 {
        workloads.extend(deployment(&format!("app{number}"), &["old"], 1));
    }
    let plan = run("plan -o json", workloads.clone(), "").json();
    let evictions = plan["evictions"].as_array().unwrap();
    let without_hint: Vec<_> = evictions
        .iter()
        .filter(|eviction| eviction["hint"].is_null())
        .collect();
    assert_eq!((evictions.len(), without_hint.len()), (201, 1));

    let last = without_hint[0]["pod"].as_str().unwrap();
    let explained = run(&format!("explain shop/{last}"), workloads, "").ok();
    assert!(
        explained.contains("it would move with its replacement started first"),
        "{explained}"
    );
}

#[test]
fn a_queued_move_starts_a_cooldown_that_holds_into_later_cycles() {
    let workloads = deployment("web", &["old", "old"], 100);
    let settings = "moves: {surge: Preferred}\nworkloadBudget: {cooldown: 12m}\n";
    let plan = run("plan --cycles 4 -o json", workloads, settings).json();
    assert_eq!(plan["cycles"], json!([1, 0, 0, 1]));
}
