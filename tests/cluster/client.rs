//! The library's client, on a real API server.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use reseat::client::{Client, Event, EventQueue, FieldOwner, Request};
use serde_json::json;

use crate::lab::api::{array, text};
use crate::scene::{NOBODY, Scene, numbered};

#[tokio::test]
async fn the_clients_owner_is_on_every_write_unless_the_call_names_another() {
    let scene = Scene::with(NOBODY);
    let client = Client::connect(Some(&scene.plane.kubeconfig()), None)
        .await
        .unwrap();
    let client = client.with_field_owner(FieldOwner::new("night shift").unwrap());

    for (name, own, manager) in [
        ("usual", None, "night shift"),
        ("special", Some("one call"), "one call"),
    ] {
        let (path, status) = (
            format!("/api/v1/nodes/{name}"),
            format!("/api/v1/nodes/{name}/status"),
        );
        let labelled = |key: &str| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {key: "x"}}});
        let writes = [
            Request::create("/api/v1/nodes", labelled("created")),
            Request::update(&path, labelled("updated")),
            Request::merge_patch(&path, labelled("patched")),
            Request::apply(&path, labelled("applied")),
            Request::merge_patch(&status, json!({"status": {"capacity": {"cpu": "1"}}})),
        ];
        for write in writes {
            let reply = client
                .send(own.into_iter().fold(write, Request::field_manager))
                .await
                .unwrap();
            assert!(reply.is_success(), "{}", reply.message());
        }

        let node = scene.plane.api.get(&path);
        let fields = ["/manager", "/operation", "/subresource"];
        let entries = array(&node, "/metadata/managedFields")
            .iter()
            .map(|entry| fields.map(|field| text(entry, field)));
        let expected = [
            [manager, "Apply", ""],
            [manager, "Update", ""],
            [manager, "Update", "status"],
        ];
        assert_eq!(entries.collect::<BTreeSet<_>>(), expected.into());
    }
}

#[tokio::test]
async fn a_flush_covers_every_batch_and_one_bad_event_costs_no_other() {
    let scene = Scene::with(NOBODY);
    let client = Client::connect(Some(&scene.plane.kubeconfig()), None)
        .await
        .unwrap();
    let (report_drop, drops) = mpsc::channel();
    let queue = EventQueue::start(client, "example.com/test", 32, move || {
        report_drop.send(()).unwrap();
    });

    // The API server refuses an Event with no reason.
    queue.publish(Event::new("shop", "refused", "uid", "Tested", ""));
    let pods = numbered(20);
    for pod in &pods {
        queue.publish(Event::new("shop", pod, "uid", "Tested", "Because"));
    }
    assert!(queue.flush(Duration::from_secs(60)).await);

    let events = scene.events();
    let written = events.iter().map(|event| text(event, "/regarding/name"));
    assert_eq!(Vec::from_iter(written), pods);
    assert_eq!(drops.try_iter().count(), 1);
}
