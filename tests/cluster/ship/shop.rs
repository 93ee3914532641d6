//! A cluster in which the chart's default policy evicts two pods and keeps three.

use serde_json::Value;

use crate::lab::{
    api::{name, text},
    objects::{Object, budget, namespace, node, pod},
    pool::{self, Loan},
    proxy::Proxy,
};

/// The pods that have to go, sorted.
pub const INTRUDERS: [&str; 2] = ["cart", "mail"];
/// The pods that stay: one has no owner, one has a spent budget, and one is well placed.
pub const OTHERS: [&str; 3] = ["bare", "guarded", "settled"];

/// The namespace `shop` on the nodes `tainted` and `free`, and a proxy before the API server.
pub struct Shop {
    pub proxy: Proxy,
    pub plane: Loan,
}

/// A pod on the tainted node, alone in its workload.
pub fn intruder(name: &str) -> Object {
    pod("shop", name).replica_of(name).on("tainted")
}

/// The shop has no controllers, so a move would wait in vain for its replacement.
pub fn without_moves(mut values: Value) -> Value {
    values["deschedulerPolicy"]["moves"] = Value::Null;
    values
}

impl Shop {
    /// For a test that leaves more behind than a wipe removes.
    pub fn of_its_own() -> Self {
        Self::on(pool::single_use())
    }

    fn on(plane: Loan) -> Self {
        Self {
            proxy: Proxy::start(&plane.api),
            plane,
        }
    }

    /// A cluster with no nodes and no pods.
    pub fn empty() -> Self {
        Self::on(pool::borrow())
    }

    pub fn open() -> Self {
        let shop = Self::empty();
        shop.plane.store.load([
            namespace("shop"),
            node("tainted").taint("maintenance", "NoSchedule"),
            node("free"),
            pod("shop", "bare").on("tainted"),
            intruder("guarded"),
            budget("shop", "guarded", 1, 0),
            intruder("settled").on("free"),
        ]);
        shop.plane.store.load(INTRUDERS.map(intruder));
        shop
    }

    /// The names of the pods that are not being deleted, sorted.
    pub fn live(&self) -> Vec<String> {
        self.plane
            .api
            .live_pods()
            .iter()
            .map(|pod| name(pod).to_owned())
            .collect()
    }

    /// The names of the pods that Events are about, sorted.
    pub fn reported(&self) -> Vec<String> {
        let events = self
            .plane
            .api
            .list("/apis/events.k8s.io/v1/namespaces/shop/events");
        events
            .iter()
            .filter(|event| event["regarding"]["kind"] == "Pod")
            .map(|event| text(event, "/regarding/name").to_owned())
            .collect()
    }

    /// Asserts that just the intruders went, each with an Event.
    #[track_caller]
    pub fn assert_cleared(&self) {
        assert_eq!(self.proxy.asked(), INTRUDERS);
        assert_eq!(self.live(), OTHERS);
        assert_eq!(self.reported(), INTRUDERS);
    }

    /// Asserts that the program was refused nothing, and missed nothing.
    #[track_caller]
    pub fn assert_permitted(&self, log: &str) {
        let refused = self
            .proxy
            .calls(|call| matches!(call.status, Some(401 | 403)));
        assert!(refused.is_empty(), "{refused:#?}");
        let levels: Vec<_> = log.lines().map(|line| line.split(' ').nth(1)).collect();
        assert!(
            !levels.is_empty() && levels.iter().all(|level| *level == Some("INFO")),
            "{log}"
        );
    }
}
