use serde_json::{Value, json};

use super::*;
use crate::{
    strategy::{Gate, Registry, Severity},
    testing::{Item, profile},
};

fn document(plugins: Value) -> Item {
    Item(
        json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile(plugins)]}),
    )
}

fn report(text: &str) -> Report {
    read(text, &Registry::default(), &Gate::default())
}

/// The last key of the field, and the severity, of each diagnostic.
fn findings(document: Item) -> String {
    let all = report(&document.0.to_string()).diagnostics;
    all.iter()
        .map(|d| format!("{:?} {}", d.severity, d.field.rsplit('.').next().unwrap()))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn bad_arguments_are_refused_by_field() {
    let low = |lower, upper| json!({"LowNodeUtilization": {"thresholds": lower, "targetThresholds": upper}});
    let evictor = |args| json!({"DefaultEvictor": args, "RemoveDuplicates": {}});
    let cases = [
        (json!({"PodLifeTime": {}}), "Error maxPodLifeTimeSeconds"),
        (
            json!({"PodLifeTime": {"maxPodLifeTimeSeconds": -1}}),
            "Error maxPodLifeTimeSeconds",
        ),
        (
            json!({"PodLifeTime": {"maxPodLifeTimeSeconds": "1", "state": null}}),
            "Error maxPodLifeTimeSeconds, Error state",
        ),
        (
            json!({"PodLifeTime": {"states": ["Runing"], "conditions": [{}]}}),
            "Error states[0], Error conditions[0]",
        ),
        (
            json!({"RemoveDuplicates": {"namespaces": {"include": ["a"], "exclude": ["b"]}}}),
            "Error namespaces",
        ),
        (
            json!({"RemoveDuplicates": {"apiVersion": "x", "kind": "y", "namespaces": null}}),
            "",
        ),
        (
            json!({"RemoveFailedPods": {"labelSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}}),
            "Error labelSelector",
        ),
        (
            json!({"RemoveFailedPods": {"exitCodes": [1_u64 << 40]}}),
            "Error exitCodes[0]",
        ),
        (
            json!({"RemovePodsViolatingNodeAffinity": {"nodeAffinityType": ["required"]}}),
            "Warning nodeAffinityType[0]",
        ),
        (low(json!({"cpu": 60}), json!({"cpu": 50})), "Error cpu"),
        (
            low(json!({"cpu": 20}), json!({"memory": 50})),
            "Error targetThresholds",
        ),
        (
            low(json!({"CPU": 20}), json!({"CPU": 100})),
            "Warning CPU, Warning targetThresholds",
        ),
        (evictor(json!({"noEvictionPolicy": ""})), ""),
        (
            evictor(
                json!({"labelSelector": {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}}),
            ),
            "Warning labelSelector",
        ),
        (evictor(json!({"minPodAge": "1d"})), "Error minPodAge"),
        (
            evictor(json!({"nodeSelector": "a b"})),
            "Warning nodeSelector",
        ),
        (
            evictor(json!({"priorityThreshold": {"value": 1, "name": "gold"}})),
            "Error priorityThreshold",
        ),
        (
            evictor(json!({"priorityThreshold": {"value": 1}, "evictSystemCriticalPods": true})),
            "Note priorityThreshold",
        ),
        (
            evictor(
                json!({"podProtections": {"extraEnabled": ["PodsWithPVC"]}, "ignorePvcPods": true}),
            ),
            "Error ignorePvcPods",
        ),
        (
            evictor(json!({"podProtections": {"defaultDisabled": ["PodsWithPVC"]}})),
            "Error defaultDisabled[0]",
        ),
    ];
    for (plugins, expected) in cases {
        assert_eq!(findings(document(plugins.clone())), expected, "{plugins}");
    }
}

#[test]
fn the_rest_of_a_policy_is_checked_too() {
    let cases = [
        (
            "maxNoOfPodsToEvictTotal",
            json!(-1),
            "Error maxNoOfPodsToEvictTotal",
        ),
        (
            "maxNoOfPodsToEvictPerNodes",
            json!(1),
            "Warning maxNoOfPodsToEvictPerNodes",
        ),
        ("nodeSelector", json!("a in"), "Error nodeSelector"),
        (
            "nodeSelector",
            json!("pool=a,pool=b"),
            "Warning nodeSelector",
        ),
        (
            "profiles 0 nodeSelector",
            json!("gpu,!gpu"),
            "Warning nodeSelector",
        ),
        ("kind", json!("Deployment"), "Error kind"),
        ("apiVersion", json!("descheduler/v1"), "Error apiVersion"),
        (
            "metricsProviders",
            json!([{"source": "Prometheus"}]),
            "Warning metricsProviders, Error url",
        ),
        (
            "workloadBudget",
            json!({"maxUnavailable": "half", "cooldown": "soon"}),
            "Error maxUnavailable, Error cooldown",
        ),
        (
            "circuitBreaker maxPendingPodsPercent",
            json!(101),
            "Error maxPendingPodsPercent",
        ),
        (
            "profiles 0 windows",
            json!([{"schedule": "* * * * * *", "duration": "0s", "timeZone": "Berlin"}]),
            "Error schedule, Error duration, Error timeZone",
        ),
        ("profiles 0 pluginConfig", json!([]), "Error enabled[0]"),
        (
            "profiles 0 plugins",
            json!({}),
            "Warning profiles, Warning name",
        ),
        (
            "profiles 0 plugins filter enabled",
            json!(["RemoveDuplicates"]),
            "Error enabled[0]",
        ),
        (
            "profiles 0 plugins balance disabled",
            json!(["RemoveDuplicates"]),
            "Warning disabled",
        ),
    ];
    for (path, value, expected) in cases {
        assert_eq!(
            findings(document(json!({"RemoveDuplicates": {}})).set(path, value)),
            expected,
            "{path}"
        );
    }
}

#[test]
fn a_file_that_does_not_say_what_it_is_starts_and_does_nothing() {
    for text in [
        "",
        "# nothing\n",
        &json!({"profiles": [profile(json!({"RemoveDuplicates": {}}))]}).to_string(),
    ] {
        let report = report(text);
        assert!(
            report.policy.unwrap().compiled.strategies.is_empty()
                && report.diagnostics[0].severity == Severity::Warning,
            "{text}"
        );
    }
}

#[test]
fn helm_values_with_no_profiles_get_the_charts() {
    let values = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/charts/reseat/values.yaml"
    ))
    .unwrap();
    assert_eq!(
        report("deschedulerPolicy: {}").document,
        report(&values).document
    );
    assert!(
        report("deschedulerPolicy: {profiles: null}")
            .policy
            .unwrap()
            .compiled
            .strategies
            .is_empty()
    );
}

#[test]
fn legacy_parameters_find_their_places() {
    let old = "
apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
ignorePvcPods: true
maxNoOfPodsToEvictTotal: 3
strategies:
  RemoveDuplicates: {enabled: false}
  PodLifeTime:
    enabled: true
    params: {thresholdPriority: 7, maxPodLifeTimeSeconds: 60, podLifeTime: {podStatusPhases: [Pending], states: [Running]}}
";
    let new = report(old).document;
    assert_eq!(
        (
            &new["maxNoOfPodsToEvictTotal"],
            new["profiles"].as_array().unwrap().len()
        ),
        (&json!(3), 1)
    );
    let expected = json!([
        {"name": "DefaultEvictor", "args": {"ignorePvcPods": true, "priorityThreshold": {"value": 7}}},
        {"name": "PodLifeTime", "args": {"maxPodLifeTimeSeconds": 60, "states": ["Pending", "Running"]}},
    ]);
    assert_eq!(new["profiles"][0]["pluginConfig"], expected);
    let error = report(&old.replace("Running", "Jogging"))
        .diagnostics
        .pop()
        .unwrap();
    assert_eq!(
        (error.at.line, error.field.as_str()),
        (10, "strategies.PodLifeTime.params.podLifeTime.states[1]")
    );
}

fn messages(diagnostics: &[Diagnostic]) -> Vec<String> {
    diagnostics.iter().map(ToString::to_string).collect()
}

#[test]
fn a_profiles_selector_must_overlap_the_policys() {
    let with_profile = |selector: &str| {
        let policy =
            document(json!({"RemoveDuplicates": {}})).set("nodeSelector", json!("pool in (a,b)"));
        findings(policy.set("profiles 0 nodeSelector", json!(selector)))
    };
    assert_eq!(with_profile("pool=b"), "");
    assert_eq!(with_profile("pool=c"), "Warning nodeSelector");
}

#[test]
fn many_mistakes_are_counted_and_errors_are_shown_first() {
    let mut text = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n".to_owned();
    for number in 0..1000 {
        text += &format!("unknown{number}: 1\n");
    }
    text += &format!("paused: {}\n", "x".repeat(100_000));
    let report = report(&text);
    assert_eq!((report.errors, report.warnings), (1, 1000));
    let shown = messages(&report.diagnostics);
    assert_eq!(shown.len(), 51);
    assert!(shown[49].starts_with("1003:1: error: paused: expected true or false"));
    assert!(shown[49].len() < 1000);
    assert_eq!(shown[50], "52:1: warning: this and 950 more are not shown");
}

#[test]
fn mistakes_in_argo_cds_values_have_the_files_lines() {
    let application = "\
kind: Application
spec:
  source:
    helm:
      parameters:
        - {name: deschedulerPolicy.paused, value: 'true'}
      values: |
        kind: Deployment
        deschedulerPolicy:
          profiles: []
          paused: maybe
";
    assert_eq!(
        messages(&report(application).diagnostics),
        [
            "5:7: warning: the parameter deschedulerPolicy.paused changes the policy, but only the values are read",
            "11:11: error: paused: expected true or false, found the text \"maybe\"",
        ]
    );
}

#[test]
fn a_scheduler_configuration_is_found_at_any_depth() {
    let bare = json!({"kind": "KubeSchedulerConfiguration", "percentageOfNodesToScore": 7});
    let older = json!({"kind": "KubeSchedulerConfiguration"}).to_string();
    let config_map = json!({
        "kind": "ConfigMap",
        "metadata": {"annotations": {"last-applied": older}},
        "data": {"run.sh": "grep KubeSchedulerConfiguration: a: [", "config.yaml": bare.to_string()},
    });
    let forms = [
        bare.to_string(),
        format!("---\n---\nkind: ServiceAccount\n---\n{config_map}"),
        json!({"kind": "List", "items": [config_map]}).to_string(),
        json!({"cluster": {"scheduler": {"config": bare}}}).to_string(),
        json!({"helm": {"values": json!({"extra": [config_map]}).to_string()}}).to_string(),
    ];
    for text in forms {
        let (scheduler, diagnostics) = scheduler::read(&text);
        assert_eq!(diagnostics, [], "{text}");
        let profile = &scheduler.unwrap().profiles["default-scheduler"];
        assert_eq!(profile.percentage_to_score, 7, "{text}");
    }
}

#[test]
fn a_scheduler_file_says_what_is_not_read() {
    let bare = "kind: KubeSchedulerConfiguration\n";
    let cases = [
        (
            "kind: Pod".to_owned(),
            "1:1: error: found no object with kind: KubeSchedulerConfiguration",
        ),
        (
            format!("{bare}---\n{bare}"),
            "3:1: warning: only the first KubeSchedulerConfiguration is read; put all profiles in that one",
        ),
        (
            format!("data:\n  config: |\n    {bare}    extenders: [{{}}]"),
            "4:5: warning: extenders: are not modelled, so predictions may be wrong",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(messages(&scheduler::read(&text).1), [expected]);
    }
}

#[test]
fn a_second_schedulers_file_leaves_the_default_profile_stock() {
    let text = "\
kind: KubeSchedulerConfiguration
percentageOfNodesToScore: 7
profiles: [{schedulerName: packer}]";
    let (scheduler, diagnostics) = scheduler::read(text);
    let profiles = scheduler.unwrap().profiles;
    assert_eq!(profiles["packer"].percentage_to_score, 7);
    assert_eq!(
        profiles["default-scheduler"],
        crate::placement::Profile::default()
    );
    assert_eq!(
        messages(&diagnostics),
        [
            "3:1: note: profiles: none is for default-scheduler, so its pods are predicted with the stock profile"
        ]
    );
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_value_of_any_shape_anywhere_gives_a_policy_or_an_error(place in 0_usize..200, shape in 0_usize..6, legacy: bool) {
        fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
            value.as_object().into_iter().flatten().for_each(|(key, part)| pointers(part, format!("{at}/{key}"), all));
            value.as_array().into_iter().flatten().enumerate().for_each(|(index, part)| pointers(part, format!("{at}/{index}"), all));
            all.push(at);
        }
        let params = json!({"thresholdPriority": 1, "podLifeTime": {"states": ["Running"], "podStatusPhases": ["Pending"]}});
        let old = json!({"apiVersion": "descheduler/v1alpha1", "strategies": {"PodLifeTime": {"enabled": true, "params": params}}});
        let (mut whole, mut all) = (if legacy { old } else { report("deschedulerPolicy: {}").document }, Vec::new());
        pointers(&whole, String::new(), &mut all);
        *whole.pointer_mut(&all[place % all.len()]).unwrap() = json!([null, -1.5, "x", [null, []], {"x": {}}, true])[shape].clone();
        let report = report(&whole.to_string());
        proptest::prop_assert_eq!(report.policy.is_none(), report.diagnostics.iter().any(|d| d.severity == Severity::Error));
    }
}

fn read_with(settings: &str) -> super::Report {
    let text = format!("apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n{settings}");
    super::read(&text, &Registry::default(), &Gate::default())
}

#[test]
fn the_service_accounts_token_is_sent_only_on_request_and_over_https() {
    let token = |prometheus: &str| {
        let report = read_with(&format!(
            "metricsProviders: [{{source: Prometheus, prometheus: {prometheus}}}]"
        ));
        report
            .policy
            .map(|policy| policy.providers.prometheus.unwrap().token)
    };
    let asks = "authToken: {serviceAccountToken: true}";
    assert_eq!(token("{url: 'https://a.test'}"), Some(None));
    assert_eq!(
        token(&format!("{{url: 'https://a.test', {asks}}}")),
        Some(Some(super::Token::ServiceAccount))
    );
    assert_eq!(token(&format!("{{url: 'http://a.test', {asks}}}")), None);
}

#[test]
fn a_misplaced_key_that_is_meant_to_stop_evictions_is_an_error() {
    for settings in [
        "dryRun: true",
        "suspend: true",
        "profiles: [{name: a, paused: true}]",
    ] {
        assert_eq!(read_with(settings).errors, 1, "{settings}");
    }
}
