//! Snapshots and policies as people have them, and as they go wrong.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{
    objects::{cover, list, node, pod, policy, snapshot, tainted, taints_policy, utf16, with},
    program::{Folder, Ran, pods},
};

const PLAN: &str = "plan -o json --policy-config-file policy.yaml";

fn items() -> Vec<Value> {
    vec![
        tainted(node("old")),
        node("new"),
        pod("web-1", "old", 500),
        pod("api-1", "new", 1000),
        cover(),
    ]
}

fn folder() -> Folder {
    Folder::new().file("policy.yaml", taints_policy())
}

fn plan(contents: impl AsRef<[u8]>) -> Ran {
    folder()
        .file("cluster", contents)
        .run(&format!("{PLAN} --snapshot cluster"))
}

/// The plan that every form of the cluster must give.
fn expected() -> Value {
    let plan = plan(list(items()).to_string()).json();
    assert_eq!(pods(&plan, "evictions"), ["web-1"]);
    assert_eq!(plan["nodes"][0]["after"]["cpu"], 37.5);
    plan
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_form_of_a_snapshot_gives_the_same_plan() {
    let texts = [
        ("JSON", format!("{:#}", list(items()))),
        ("a JSON array", json!(items()).to_string()),
        (
            "JSON lines",
            items().iter().map(|item| format!("{item}\n")).collect(),
        ),
        ("YAML", yaml(&list(items()))),
        (
            "YAML documents",
            items()
                .iter()
                .map(|item| format!("---\n# an object\n{}", yaml(item)))
                .collect(),
        ),
    ];
    let expected = expected();
    for (syntax, text) in texts {
        let (first, second) = text.split_at(text.len() / 2);
        let forms = [
            ("plain", text.clone().into_bytes()),
            ("BOM", format!("\u{feff}{text}").into()),
            ("CRLF", text.replace('\n', "\r\n").into()),
            ("UTF-16LE", utf16(&text, u16::to_le_bytes)),
            ("UTF-16BE", utf16(&text, u16::to_be_bytes)),
            ("gzip", gzip(&text)),
            ("two gzip members", [gzip(first), gzip(second)].concat()),
        ];
        for (form, bytes) in forms {
            let ran = plan(bytes);
            assert_eq!(ran.stderr, "", "{syntax}, {form}");
            assert_eq!(ran.json(), expected, "{syntax}, {form}");
        }
    }
}

#[test]
fn standard_input_is_a_snapshot() {
    let text = list(items()).to_string();
    for bytes in [gzip(&text), text.into()] {
        assert_eq!(
            folder()
                .pipe(&bytes, &format!("{PLAN} --snapshot -"))
                .json(),
            expected()
        );
    }
}

#[test]
fn several_files_add_up_and_the_later_counts() {
    let folder = folder()
        .file("stale.json", list([node("old")]).to_string())
        .file("nodes.yaml", yaml(&list(items().drain(..2))))
        .file("rest.gz", gzip(list(items().drain(2..)).to_string()));
    let plan = folder.run(&format!(
        "{PLAN} --snapshot stale.json --snapshot nodes.yaml --snapshot rest.gz"
    ));
    assert_eq!(plan.json(), expected());
}

/// As the API server sends it: only the list says what its items are.
fn raw_list(kind: &str) -> Value {
    let mut items = items();
    items.retain(|item| item["kind"] == kind);
    for item in &mut items {
        let fields = item.as_object_mut().unwrap();
        fields.retain(|key, _| key != "kind" && key != "apiVersion");
    }
    json!({"kind": format!("{kind}List"), "apiVersion": "v1", "metadata": {"resourceVersion": "7"}, "items": items})
}

/// As kubectl prints YAML, and `jq -S` JSON: `kind` comes after `items`.
fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

/// A log may look like objects, be no UTF-8, and lack its last line break.
const LOG: &[u8] = b"==== START logs for container app of pod shop/web-1 ====
{\"kind\": \"Node\", \"metadata\": {\"name\": \"from-a-log\"}}
---
\xff: [==== END logs for container app of pod shop/web-1 ====
";

#[test]
fn raw_lists_and_dumps_give_the_same_plan() {
    let events = json!({"kind": "EventList", "apiVersion": "v1", "items": null});
    let lists = [raw_list("Node"), events, raw_list("Pod"), cover()];
    let as_json = lists.clone().map(|list| format!("{list:#}\n").into_bytes());
    let sorted_json = lists
        .clone()
        .map(|list| sorted(list).to_string().into_bytes());
    let as_yaml = lists
        .clone()
        .map(|list| format!("---\n{}", yaml(&sorted(list))).into_bytes());
    let forms = [
        ("JSON", as_json.concat()),
        ("JSON with sorted keys", sorted_json.concat()),
        ("an array of lists", json!(lists).to_string().into()),
        ("YAML", as_yaml.concat()),
        ("a dump in JSON", as_json.join(LOG)),
        ("a dump in YAML", as_yaml.join(LOG)),
        (
            "an old dump",
            [
                &as_json.concat(),
                LOG,
                b"Cluster info dumped to standard output\n",
            ]
            .concat(),
        ),
    ];
    let expected = expected();
    for (form, bytes) in forms {
        assert_eq!(plan(bytes).json(), expected, "{form}");
    }
}

#[test]
fn a_folder_is_read_but_for_its_logs_and_hidden_files() {
    let folder = folder();
    std::fs::create_dir_all(folder.path("dump/shop/web-1")).unwrap();
    let folder = folder
        .file("dump/nodes.json", raw_list("Node").to_string())
        .file("dump/._nodes.json", [0, 5, 22, 7])
        .file("dump/cover.json.gz", gzip(cover().to_string()))
        .file("dump/shop/pods.yaml", yaml(&sorted(raw_list("Pod"))))
        .file("dump/shop/web-1/logs.txt", "no objects");
    let command = format!("{PLAN} --snapshot dump");
    assert_eq!(folder.run(&command).json(), expected());

    let refusal = folder
        .file("dump/shop/events.json", "{")
        .run(&command)
        .refusal();
    assert!(
        refusal.contains("events.json: it is cut short"),
        "{refusal}"
    );
}

#[test]
fn yaml_objects_joined_with_no_separator_all_count() {
    let objects = items().into_iter().map(|item| yaml(&sorted(item)));
    let objects: Vec<_> = objects.collect();
    let lists = items().into_iter().map(|item| yaml(&sorted(list([item]))));
    let forms = [
        ("objects", objects.concat()),
        (
            "objects that each had a byte order mark",
            objects.join("\u{feff}"),
        ),
        ("lists", lists.collect()),
    ];
    let expected = expected();
    for (form, text) in forms {
        assert_eq!(plan(text).json(), expected, "{form}");
    }
}

#[test]
fn an_object_that_is_small_as_text_and_huge_in_memory_is_refused() {
    let repeat = |text: &str| text.repeat(100_000);
    let numbers = format!("[{}1]", repeat("1,"));
    let keys: String = (0..100_000).map(|n| format!("k{n}: 1\n")).collect();
    let anchors = format!(
        "{}{}{}",
        "&a [".repeat(50),
        "1,".repeat(5000),
        "]".repeat(50)
    );
    let cases = [
        format!(
            r#"{{"kind":"Pod","spec":{{"containers":[{}{{}}]}}}}"#,
            repeat("{},")
        ),
        format!(r#"{{"kind":"Other",{}"x":1}}"#, repeat(r#""x":1,"#)),
        format!(r#"{{"kind":"List","items":[{{"kind":"Node","x":{numbers}}}]}}"#),
        format!(r#"{{"items":[{{}},{{"x":{numbers}}}],"kind":"OtherList"}}"#),
        format!("kind: Pod\nx: {numbers}"),
        format!("kind: List\nitems:\n- x: {numbers}"),
        format!("kind: Pod\n{keys}"),
        format!("kind: Pod\nx: {anchors}"),
    ];
    for text in cases {
        let refusal = plan(gzip(&text)).refusal();
        assert!(
            refusal.contains("limit of 100000 values"),
            "{}: {refusal}",
            &text[..40]
        );
    }
}

#[test]
fn a_pod_that_would_be_slow_to_convert_is_left_alone_or_refused() {
    let long = "x".repeat(64);
    let plan_with = |metadata: Value, keys: usize| {
        let spread = json!({
            "maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {}, "matchLabelKeys": vec!["k"; keys],
        });
        let changes =
            json!({"metadata": metadata, "spec": {"topologySpreadConstraints": [spread]}});
        let odd = with(pod("odd-1", "old", 100), changes);
        plan(list(items().into_iter().chain([odd])).to_string())
    };
    let cases = [
        (
            json!({"labels": {"k": "v"}}),
            101,
            "limit of 100 matchLabelKeys",
        ),
        (
            json!({"labels": {"k": long}}),
            1,
            "\"k\" is longer than 63 bytes",
        ),
        (
            json!({"namespace": long}),
            1,
            "namespace longer than 63 bytes",
        ),
    ];
    for (metadata, keys, message) in cases {
        let ran = plan_with(metadata, keys);
        assert!(ran.stderr.contains(message), "{ran:#?}");
    }
}

#[test]
fn the_limit_on_values_is_for_each_object() {
    let large = json!({"apiVersion": "v1", "kind": "Other", "x": vec![1; 60_000]});
    let objects = items().into_iter().chain([large.clone(), large]);
    let objects: Vec<_> = objects.map(sorted).collect();
    let joined = objects.iter().map(yaml).collect();
    let whole = list(objects);
    for text in [whole.to_string(), yaml(&whole), joined] {
        assert_eq!(plan(text).json(), expected());
    }
}

#[test]
fn a_bad_snapshot_gets_one_message() {
    let (whole, whole_yaml) = (list(items()).to_string(), yaml(&list(items())));
    let zipped = gzip(&whole);
    let huge = with(
        node("huge"),
        json!({"metadata": {"annotations": {"note": "x".repeat(17 << 20)}}}),
    );
    let doubling: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let cases: [(&str, Vec<u8>); _] = [
        ("empty", "".into()),
        ("only a comment", "# nothing\n".into()),
        ("an empty list", list([]).to_string().into()),
        ("cut JSON", whole[..whole.len() / 2].into()),
        (
            "cut YAML",
            whole_yaml[..whole_yaml.rfind("kind: List").unwrap()].into(),
        ),
        ("cut gzip", zipped[..zipped.len() / 2].into()),
        ("cut in a log", [whole.as_bytes(), b"\n", &LOG[..70]].concat()),
        ("joined in another order", "apiVersion: v1\nkind: Node\nkind: Pod\napiVersion: v1\n".into()),
        ("items with no kind", "items:\n- metadata: {name: a}\nkind: List\n".into()),
        ("items that are no list", "kind: List\nitems: {a: b}\n".into()),
        ("a policy", taints_policy().into()),
        (
            "a misspelt kind",
            whole.replacen(r#""Node""#, r#""node""#, 1).into(),
        ),
        (
            "only pods",
            list([pod("web-1", "old", 500)]).to_string().into(),
        ),
        (
            "kubectl's table",
            "NAME   STATUS   AGE\nold    Ready    2d\n".into(),
        ),
        ("not text", vec![0x89, b'P', b'N', b'G', 0xff, 0]),
        ("too large", list([huge]).to_string().into()),
        (
            "too deep in JSON",
            format!(r#"{{"kind": "Node", "metadata": {{"name": "a"}}, "status": {{"capacity": {{"cpu": {deep}}}}}}}"#).into(),
        ),
        (
            "too deep in YAML",
            format!("kind: Node\nspec:\n{}x\n", "- ".repeat(5000)).into(),
        ),
        ("too many aliases", format!("a0: &a0 x\n{doubling}").into()),
    ];
    assert_snapshot!(
        cases
            .map(|(name, bytes)| format!("{name}\n  {}\n", plan(bytes).refusal()))
            .concat()
    );
}

#[test]
fn a_snapshot_that_is_no_file_is_named() {
    assert!(
        folder()
            .run(&format!("{PLAN} --snapshot absent.json"))
            .refusal()
            .contains("absent.json")
    );
    let folder = folder();
    std::fs::create_dir(folder.path("empty")).unwrap();
    let refusal = folder.run(&format!("{PLAN} --snapshot empty")).refusal();
    assert!(refusal.ends_with("empty: the folder has no .json, .yaml or .yml file"));
}

#[test]
fn an_absent_kind_gets_a_warning() {
    let ran = plan(list(items().drain(..4)).to_string());
    assert!(
        ran.stderr
            .starts_with("warning: the snapshot has no namespaces, poddisruptionbudgets,"),
        "{ran:#?}"
    );
    assert_eq!(
        Ran {
            stderr: String::new(),
            ..ran
        }
        .json(),
        expected()
    );
}

#[test]
fn pods_that_drop_out_of_the_plan_get_a_warning() {
    let odd = |name| with(pod(name, "old", 100), json!({"spec": {"priority": "high"}}));
    let ran = plan(
        list(
            items()
                .into_iter()
                .chain([odd("odd-1"), odd("odd-2"), pod("lost-1", "gone", 100)]),
        )
        .to_string(),
    );
    assert_snapshot!(ran.stderr);
    assert_eq!(
        pods(
            &Ran {
                stderr: String::new(),
                ..ran
            }
            .json(),
            "evictions"
        ),
        ["web-1"]
    );
}

#[test]
fn a_no_break_space_is_named() {
    let pasted = taints_policy().replacen("kind: ", "kind:\u{a0}", 1);
    let ran = Folder::new()
        .file("policy.yaml", pasted)
        .run("validate policy.yaml");
    assert!(
        ran.status == Some(1) && ran.stderr.contains("line 2 has a no-break space"),
        "{ran:#?}"
    );
}

#[test]
fn ages_count_from_the_snapshot_unless_now_is_given() {
    let folder = Folder::new()
        .file(
            "policy.yaml",
            policy("PodLifeTime", json!({"maxPodLifeTimeSeconds": 3 * 86_400})),
        )
        .file(
            "cluster",
            snapshot([node("a"), node("b"), pod("web-1", "a", 100)]),
        );
    let evicted = |now: &str| {
        pods(
            &folder
                .run(&format!("{PLAN} --snapshot cluster {now}"))
                .json(),
            "evictions",
        )
        .len()
    };
    assert_eq!(evicted(""), 0);
    assert_eq!(evicted("--now 2026-01-16T22:00:00Z"), 0);
    assert_eq!(evicted("--now 2026-01-16T23:00:01+01:00"), 1);
}

#[test]
fn every_form_of_a_policy_gives_the_same_plan() {
    let bare = taints_policy();
    let document: Value = serde_saphyr::from_str(&bare).unwrap();
    let values =
        json!({"kind": "CronJob", "deschedulerPolicy": {"profiles": document["profiles"]}});
    // Helm would merge the chart's own `moves` in.
    let values = with(values, json!({"deschedulerPolicy": {"moves": null}}));
    let argo = |helm| json!({"kind": "Application", "spec": {"sources": [{"helm": helm}]}});
    let outdated = "deschedulerPolicy: {profiles: []}";
    let forms = [
        ("JSON", document.to_string().into()),
        (
            "after empty documents",
            format!("---\n# Source: a.yaml\n---\n---\n{bare}").into(),
        ),
        (
            "Argo CD's values",
            yaml(&argo(json!({"values": yaml(&values)}))).into(),
        ),
        (
            "Argo CD's valuesObject, which overrides those",
            yaml(&argo(json!({"values": outdated, "valuesObject": values}))).into(),
        ),
        (
            "BOM and CRLF",
            format!("\u{feff}{}", bare.replace('\n', "\r\n")).into(),
        ),
        ("UTF-16", utf16(&bare, u16::to_le_bytes)),
        (
            "a ConfigMap",
            yaml(&json!({"kind": "ConfigMap", "data": {"policy.yaml": bare}})).into(),
        ),
        ("Helm values", yaml(&values).into()),
        (
            "values of a subchart",
            yaml(&json!({"descheduler": values})).into(),
        ),
    ];
    let folder = Folder::new().file("cluster", list(items()).to_string());
    let expected = expected();
    for (form, bytes) in forms {
        let plan = folder.pipe(
            &bytes,
            "plan -o json --snapshot cluster --policy-config-file -",
        );
        assert_eq!(plan.json(), expected, "{form}");
    }
}

#[test]
fn a_policy_past_a_limit_is_refused() {
    let doubling: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    let cases = [
        ("#".repeat((1 << 20) + 1), "larger than the limit of 1 MiB"),
        (
            format!("{}x", "- ".repeat(5000)),
            "nested deeper than the limit of 64 levels",
        ),
        (
            format!("a0: &a0 x\n{doubling}"),
            "aliases expand past the limit of 100000 values",
        ),
    ];
    for (text, message) in cases {
        let ran = Folder::new()
            .file("policy.yaml", text)
            .run("validate policy.yaml");
        assert!(
            ran.status == Some(1)
                && ran.stderr.lines().count() == 1
                && ran.stderr.contains(message),
            "{ran:#?}"
        );
    }
}
