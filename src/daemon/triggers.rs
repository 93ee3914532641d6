//! Watches for the changes that are worth an extra cycle.

use std::{sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};

use super::term::Term;
use crate::{
    cadence::Trigger,
    cluster::{Kind, Millis, Node, Object, Store, Taint, Text, millis},
    platform,
};

/// A pass over every node, and perhaps every pod, is made this often.
const PERIOD: Duration = Duration::from_millis(500);
/// The time for the rest of a burst, such as the taint that follows a cordon.
pub(super) const SETTLING: Duration = Duration::from_secs(1);
/// The time for a new node's DaemonSets to arrive, and its start-up taints to go.
const NEW_NODE_SETTLING: Duration = Duration::from_secs(3);

/// Pulls the trigger for each change that matters. It never returns.
pub(super) async fn watch(term: &Term, trigger: &Trigger) {
    let mut seen = Seen::default();
    let mut was_paused = false;
    loop {
        let is_paused = term.services.pause.is_on();
        if was_paused && !is_paused {
            trigger.pull(SETTLING);
        }
        was_paused = is_paused;

        let cache = term.current().cache;
        let settling = {
            // A table is empty while it is listed anew, so the check is made under the store's lock.
            let store = cache.store();
            let is_current = cache.check().is_ok();
            is_current
                .then(|| seen.update(&store, cache.needs.pending_for, platform::now()))
                .flatten()
        };
        drop(cache);
        if let Some(settling) = settling {
            trigger.pull(settling);
        }
        tokio::time::sleep(PERIOD).await;
    }
}

#[derive(Default)]
struct Seen {
    /// `None` before the first look.
    nodes: Option<HashMap<Text, Arc<Node>>>,
    /// The UIDs of the pods that have been unschedulable for long enough.
    pending: HashSet<Box<str>>,
}

impl Seen {
    /// If a change since the last look matters, how long to let it settle.
    fn update(
        &mut self,
        store: &Store,
        pending_for: Option<Duration>,
        now: Millis,
    ) -> Option<Duration> {
        let is_first = self.nodes.is_none();
        let of_nodes = self.update_nodes(store);
        let has_new_pending =
            pending_for.is_some_and(|age| self.update_pending(store, now - millis(age)));
        of_nodes
            .max(has_new_pending.then_some(SETTLING))
            .filter(|_| !is_first)
    }

    fn update_nodes(&mut self, store: &Store) -> Option<Duration> {
        let mut before = self.nodes.take().unwrap_or_default();
        let nodes = self.nodes.insert(HashMap::default());
        let mut settling = None;
        for (_, object) in store.objects(Kind::Node) {
            let Object::Node(node) = object else { continue };
            settling = settling.max(settling_of(before.remove(&node.name).as_deref(), node));
            nodes.insert(node.name.clone(), Arc::clone(node));
        }
        let has_lost_one = !before.is_empty();
        settling.max(has_lost_one.then_some(SETTLING))
    }

    /// Returns whether another pod has been unschedulable since before that time.
    fn update_pending(&mut self, store: &Store, time: Millis) -> bool {
        let pods = store
            .pods()
            .filter(|pod| pod.unschedulable_since().is_some_and(|since| since <= time));
        let pending: HashSet<_> = pods.map(|pod| pod.uid.clone()).collect();
        let has_new = !pending.is_subset(&self.pending);
        self.pending = pending;
        has_new
    }
}

fn settling_of(before: Option<&Node>, node: &Node) -> Option<Duration> {
    let Some(before) = before.filter(|before| before.ready || !node.ready) else {
        return Some(NEW_NODE_SETTLING);
    };
    let is_foreign = |taint: &&Taint| *taint.key != *Taint::AVOID;
    let has_same_taints = before
        .taints
        .iter()
        .filter(is_foreign)
        .eq(node.taints.iter().filter(is_foreign));
    (before.cordoned != node.cordoned || !has_same_taints).then_some(SETTLING)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::*;

    #[test]
    fn only_some_changes_matter() {
        let taint = |key| json!([{"key": key, "effect": "PreferNoSchedule"}]);
        let down = || {
            node("a").set(
                "status conditions",
                json!([{"type": "Ready", "status": "False"}]),
            )
        };
        let cases = [
            (
                cluster![node("a")],
                cluster![node("a"), node("b")],
                Some(NEW_NODE_SETTLING),
            ),
            (
                cluster![down()],
                cluster![node("a")],
                Some(NEW_NODE_SETTLING),
            ),
            (
                cluster![node("a"), node("b")],
                cluster![node("a")],
                Some(SETTLING),
            ),
            (
                cluster![node("a")],
                cluster![node("a").set("spec unschedulable", true)],
                Some(SETTLING),
            ),
            (
                cluster![node("a")],
                cluster![node("a").set("spec taints", taint("other"))],
                Some(SETTLING),
            ),
            (
                cluster![node("a")],
                cluster![node("a").set("spec taints", taint(Taint::AVOID))],
                None,
            ),
            (
                cluster![node("a")],
                cluster![node("a"), pod("web", "a")],
                None,
            ),
        ];
        for (index, (before, after, settling)) in cases.into_iter().enumerate() {
            let mut seen = Seen::default();
            assert_eq!(seen.update(&contents(&before).store, None, NOW), None);
            assert_eq!(
                seen.update(&contents(&after).store, None, NOW),
                settling,
                "case {index}"
            );
            assert_eq!(seen.update(&contents(&after).store, None, NOW), None);
        }
    }
}
