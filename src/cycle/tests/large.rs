//! From 1,000 nodes a prediction stops early. The same pods must go.

use serde_json::{Value, json};

use crate::testing::*;

/// A tenth of the nodes is empty, and lies together on the scheduler's ring. On each other one, a
/// pod of more than 200m is over the target. `source` has more sizes of pod than are cached.
fn cluster(source: Item) -> Vec<Item> {
    let mut items = vec![source.set("status allocatable cpu", "32")];
    for number in 0..1000 {
        let name = format!("a{number:04}");
        items.push(node(&name));
        if number >= 100 {
            items.push(ballast(&name, 2200));
        }
    }
    items.extend((201..=280).map(|cpu| pod(&format!("large{cpu}"), "source").cpu(cpu)));
    items.extend([50, 60].map(|cpu| pod(&format!("small{cpu}"), "source").cpu(cpu)));
    items
}

fn spreading() -> Value {
    json!({"LowNodeUtilization": {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 60}}})
}

#[test]
fn only_the_pods_go_that_most_samples_have_room_for() {
    let items = cluster(node("source").set("status allocatable memory", "1Ti"));
    let report = Bench::allowing_downtime(spreading()).run(&items);
    assert_eq!(report.evicted(), "small50 small60");
    assert_eq!(
        report.story().matches(":would_be_evicted_again").count(),
        80
    );
}

#[test]
fn an_objection_that_a_second_prediction_overrules_keeps_no_pod() {
    let mut plugins = spreading();
    plugins["RemovePodsViolatingNodeTaints"] = json!({});
    let items = cluster(node("source").taint("NoSchedule"));
    let report = Bench::allowing_downtime(plugins).run(&items);
    let large = (201..=280).map(|cpu| format!("large{cpu} "));
    assert_eq!(
        report.evicted(),
        String::from_iter(large) + "small50 small60"
    );
}
