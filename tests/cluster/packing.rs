//! Consolidation under the real scheduler, which spreads.

use std::time::Duration;

use serde_json::json;

use crate::lab::api::{name, text};
use crate::lab::kubelet::Kubelet;
use crate::lab::objects::{namespace, node, pod, replica_set};
use crate::lab::policy::{Policy, PolicyFile};
use crate::lab::pool;
use crate::lab::program::{Program, UNTHROTTLED, under_test};

/// Left alone, the scheduler would choose `spare`. With only that closed, it would put `large` on
/// `wide`, and then one small pod would fit nowhere.
#[test]
fn a_node_is_emptied_into_exactly_the_room_that_there_is() {
    let plane = pool::borrow();
    let mut objects = vec![namespace("shop")];
    objects.extend(["source", "spare", "tight", "wide"].map(node));
    objects.push(pod("shop", "fixed-1").requests("cpu", "5").on("tight"));
    objects.push(pod("shop", "fixed-2").requests("cpu", "4").on("wide"));
    for (app, cpu) in [("large", "3"), ("small-a", "2"), ("small-b", "2")] {
        let replica = pod("shop", app).replica_of(app).requests("cpu", cpu);
        objects.push(replica_set(&replica, 1));
        objects.push(replica.on("source"));
    }
    plane.store.load(objects);
    let _kubelet = Kubelet::start(&plane.api, Duration::ZERO);
    let _scheduler = plane.start_scheduler(&plane.scheduler_config(&[]));
    let _controllers = plane.start_controllers();

    let policy = Policy::new().balance("ConsolidateNodes", json!({}));
    let policy = PolicyFile::new(
        policy
            .set("moves", json!({"steer": true}))
            .set("allowDowntime", json!(true)),
    );
    Program::new(&under_test(), &plane.kubeconfig(), &policy.path())
        .flags(UNTHROTTLED)
        .complete();

    let mut placed = Vec::new();
    for pod in plane.api.live_pods() {
        let app = text(&pod, "/metadata/labels/app");
        if !app.is_empty() {
            placed.push(format!("{app} on {}", text(&pod, "/spec/nodeName")));
        }
    }
    assert_eq!(
        placed,
        ["large on tight", "small-a on wide", "small-b on wide"]
    );

    let mut tainted = Vec::new();
    for node in plane.api.list("/api/v1/nodes") {
        let taint = text(&node, "/spec/taints/0/value");
        if !taint.is_empty() {
            tainted.push(format!("{}: {taint}", name(&node)));
        }
    }
    assert_eq!(tainted, ["source: empty"]);
}
