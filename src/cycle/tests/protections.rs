//! A table of cases for each protection, naming the pods that go.

use serde_json::{Value, json};

use super::taints;
use crate::testing::*;

const KARPENTER: &str = "metadata annotations karpenter.sh/do-not-disrupt";
const AUTOSCALER: &str = "metadata annotations cluster-autoscaler.kubernetes.io/safe-to-evict";

/// The pods that a restart of everything takes, under these arguments of DefaultEvictor.
fn restarted(evictor: Value, items: &[Item]) -> String {
    let plugins = json!({"DefaultEvictor": evictor, "PodLifeTime": {"maxPodLifeTimeSeconds": 1}});
    super::unpaced(plugins).evicts(&cluster![nodes("a b"), items.to_vec()])
}

/// The pods that leave the tainted node `a`.
fn moved(evictor: Value, items: &[Item]) -> String {
    let plugins = Item(taints()).set("DefaultEvictor", evictor).0;
    Bench::new(plugins).evicts(&cluster![
        node("a").taint("NoSchedule"),
        node("b"),
        items.to_vec()
    ])
}

fn lifting(protection: &str) -> Value {
    json!({"podProtections": {"defaultDisabled": [protection]}})
}

fn adding(protection: &str) -> Value {
    json!({"podProtections": {"extraEnabled": [protection]}})
}

#[track_caller]
fn assert_restarted<const N: usize>(items: &[Item], cases: [(Value, &str); N]) {
    for (evictor, expected) in cases {
        assert_eq!(restarted(evictor.clone(), items), expected, "{evictor}");
    }
}

fn namespace(name: &str) -> Item {
    Item(json!({"kind": "Namespace", "metadata": {"name": name, "labels": {"team": name}}}))
}

#[test]
fn pods_with_local_storage() {
    let with = |name, volume: Value| pod(name, "a").set("spec volumes", json!([volume]));
    let items = [
        with("scratch", json!({"emptyDir": {}})),
        with("host", json!({"hostPath": {"path": "/data"}})),
        with("config", json!({"configMap": {"name": "settings"}})),
    ];
    assert_restarted(
        &items,
        [
            (json!({}), "config"),
            (lifting("PodsWithLocalStorage"), "config host scratch"),
            (
                json!({"evictLocalStoragePods": true}),
                "config host scratch",
            ),
        ],
    );
}

#[test]
fn daemon_set_pods() {
    let items = [pod("agent", "a").owned_by("DaemonSet"), pod("web", "a")];
    assert_restarted(
        &items,
        [
            (json!({}), "web"),
            (lifting("DaemonSetPods"), "agent web"),
            (json!({"evictDaemonSetPods": true}), "agent web"),
        ],
    );
}

#[test]
fn system_critical_pods_and_the_priority_threshold() {
    let at = |name, priority: i32| pod(name, "a").set("spec priority", priority);
    let gold = Item(json!({"kind": "PriorityClass", "metadata": {"name": "gold"}, "value": 100}));
    let items = [
        at("dns", 2_000_000_000),
        at("gold", 100),
        at("plain", 99),
        gold,
    ];
    assert_restarted(
        &items,
        [
            (json!({}), "gold plain"),
            (json!({"priorityThreshold": {"value": 100}}), "plain"),
            (json!({"priorityThreshold": {"name": "gold"}}), "plain"),
            (lifting("SystemCriticalPods"), "dns gold plain"),
            (
                json!({"evictSystemCriticalPods": true, "priorityThreshold": {"value": 1}}),
                "dns gold plain",
            ),
        ],
    );
}

#[test]
fn bare_pods() {
    let items = [
        ballast("a", 1),
        ballast("b", 1).set("status phase", "Failed"),
    ];
    assert_restarted(
        &items,
        [
            (json!({}), ""),
            (lifting("FailedBarePods"), "ballast-b"),
            (json!({"evictFailedBarePods": true}), "ballast-b"),
        ],
    );
}

#[test]
fn pods_with_claims_and_protected_storage_classes() {
    let claim = |name: &str, class: Value| {
        Item(
            json!({"kind": "PersistentVolumeClaim", "metadata": {"namespace": "shop", "name": name}, "spec": {"storageClassName": class}}),
        )
    };
    let items = cluster![
        ["fast", "slow", "classless", "missing"]
            .map(|name| pod(name, "a").mounts(name))
            .to_vec(),
        claim("fast", json!("ssd")),
        claim("slow", json!("hdd")),
        claim("classless", Value::Null),
        pod("web", "a"),
    ];
    let only_ssd = Item(adding("PodsWithPVC")).set(
        "podProtections config PodsWithPVC protectedStorageClasses",
        json!([{"name": "ssd"}]),
    );
    assert_restarted(
        &items,
        [
            (json!({}), "classless fast missing slow web"),
            (adding("PodsWithPVC"), "web"),
            (json!({"ignorePvcPods": true}), "web"),
            (only_ssd.0, "slow web"),
        ],
    );
}

#[test]
fn pods_with_resource_claims() {
    let items = [
        pod("trainer", "a").set("spec resourceClaims", json!([{"name": "gpu"}])),
        pod("web", "a"),
    ];
    assert_restarted(
        &items,
        [
            (json!({}), "trainer web"),
            (adding("PodsWithResourceClaims"), "web"),
        ],
    );
}

#[test]
fn pods_without_a_disruption_budget() {
    let items = [
        pod("covered", "a"),
        budget("covered", 1, 2),
        pod("uncovered", "a"),
    ];
    assert_restarted(
        &items,
        [
            (json!({}), "covered uncovered"),
            (adding("PodsWithoutPDB"), "covered"),
            (json!({"ignorePodsWithoutPDB": true}), "covered"),
        ],
    );
}

#[test]
fn selectors() {
    let items = [
        namespace("shop"),
        namespace("bank"),
        pod("web", "a"),
        pod("vault", "a").set("metadata namespace", "bank"),
    ];
    assert_restarted(
        &items,
        [
            (
                json!({"labelSelector": {"matchLabels": {"app": "web"}}}),
                "web",
            ),
            (
                json!({"namespaceLabelSelector": {"matchLabels": {"team": "bank"}}}),
                "vault",
            ),
        ],
    );
}

#[test]
fn few_replicas_youth_and_prefer_no_eviction() {
    let items = cluster![
        replicas("web", "a b", |pod| pod),
        pod("young", "a").set("status startTime", ago(5)),
        pod("shy", "a").annotate("prefer-no-eviction", ""),
    ];
    assert_restarted(
        &items,
        [
            (json!({}), "shy web-1 web-2 young"),
            (json!({"minReplicas": 2}), "web-1 web-2"),
            (json!({"minPodAge": "6m"}), "shy web-1 web-2"),
            (json!({"minPodAge": "5m"}), "shy web-1 web-2 young"),
            (
                json!({"noEvictionPolicy": "Mandatory"}),
                "web-1 web-2 young",
            ),
        ],
    );
}

#[test]
fn node_fit() {
    let items = [pod("pinned", "a").needs_zone("a"), pod("web", "a")];
    assert_restarted(
        &items,
        [
            (json!({"nodeFit": true}), "web"),
            (
                json!({"nodeFit": true, "nodeSelector": format!("{HOST}=a")}),
                "",
            ),
        ],
    );
}

#[test]
fn job_pods() {
    let job = |name| pod(name, "a").owned_by("Job");
    let items = [
        job("import"),
        job("willing").annotate("evict", "true"),
        pod("web", "a"),
    ];
    assert_eq!(moved(json!({}), &items), "web willing");
    assert_eq!(moved(lifting("JobPods"), &items), "import web willing");
    assert_eq!(restarted(json!({}), &items), "import web willing");

    let beside_older_switch = Item(lifting("JobPods")).set("evictLocalStoragePods", true);
    assert_eq!(moved(beside_older_switch.0, &items), "import web willing");

    let all = cluster![node("a").taint("NoSchedule"), node("b"), job("import")];
    assert_eq!(Bench::unpredicted(taints()).evicts(&all), "import");
}

#[test]
fn do_not_disrupt() {
    let frozen = |name| pod(name, "a").set("metadata namespace", "frozen");
    let for_two_hours = |name, minutes| {
        pod(name, "a")
            .set(KARPENTER, "2h")
            .set("status startTime", ago(minutes))
    };
    let items = [
        namespace("frozen").annotate("evict", "false"),
        frozen("frozen"),
        frozen("thawed").annotate("evict", "true"),
        pod("denies", "a").annotate("evict", "false"),
        pod("karpenter", "a").set(KARPENTER, "true"),
        pod("mistyped", "a").set(KARPENTER, "yes"),
        pod("overruled", "a")
            .set(KARPENTER, "true")
            .annotate("evict", "true"),
        for_two_hours("early", 119),
        for_two_hours("late", 120),
        pod("unsafe", "a").set(AUTOSCALER, "false"),
        pod("working", "a").set(AUTOSCALER, "on-completion"),
        pod("safe", "a").set(AUTOSCALER, "true"),
    ];
    assert_eq!(
        moved(json!({}), &items),
        "late mistyped overruled safe thawed"
    );
    assert_eq!(
        restarted(json!({}), &items),
        "early karpenter late mistyped overruled safe thawed unsafe working"
    );
    assert_eq!(
        moved(lifting("DoNotDisrupt"), &items),
        "denies early frozen karpenter late mistyped overruled safe thawed unsafe working"
    );
}
