//! Tells the last look whether a newer snapshot could show anything that the cycle does not know.

use foldhash::HashSet;

use crate::cluster::{Object, Pod};

/// Counts the changes to the cache. A pod that the running cycle has evicted does not count: the
/// cycle already reckons with its going.
#[derive(Default)]
pub(super) struct Changes {
    count: u64,
    /// By UID.
    evicted: HashSet<Box<str>>,
}

impl Changes {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// A change that is not one object's, such as a whole table replaced.
    pub fn record_any(&mut self) {
        self.count += 1;
    }

    /// A watch has added, changed or deleted the object.
    pub fn record(&mut self, object: &Object) {
        let is_expected = matches!(object, Object::Pod(pod) if self.evicted.contains(&pod.uid));
        if !is_expected {
            self.count += 1;
        }
    }

    /// Call it before the request: the watch can be quicker than the reply.
    pub fn expect_eviction(&mut self, pod: &Pod) {
        self.evicted.insert(pod.uid.clone());
    }

    /// The pod may still be there, and may have changed unnoticed.
    pub fn doubt_eviction(&mut self, pod: &Pod) {
        self.evicted.remove(&pod.uid);
        self.count += 1;
    }

    pub fn end_cycle(&mut self) {
        self.evicted = HashSet::default();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        cluster::Kind,
        wire::{Converter, Encoding},
    };

    fn pod(uid: &str) -> Arc<Pod> {
        let json = serde_json::json!({"metadata": {"name": "db-0", "uid": uid}}).to_string();
        let item = Converter::default().item(Kind::Pod, Encoding::Json, json.as_bytes());
        match item.unwrap().object {
            Object::Pod(pod) => pod,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn only_the_cycles_own_evictions_go_uncounted() {
        let evicted = pod("old");
        let mut changes = Changes::default();
        changes.expect_eviction(&evicted);
        changes.record(&Object::Pod(Arc::clone(&evicted)));
        assert_eq!(changes.count(), 0);

        // A StatefulSet's replacement has the same name.
        changes.record(&Object::Pod(pod("new")));
        assert_eq!(changes.count(), 1);
        changes.record(&Object::PriorityClass(7));
        assert_eq!(changes.count(), 2);

        changes.end_cycle();
        changes.record(&Object::Pod(evicted));
        assert_eq!(changes.count(), 3);
    }

    #[test]
    fn a_refused_eviction_counts_for_what_was_missed_meanwhile() {
        let refused = pod("old");
        let mut changes = Changes::default();
        changes.expect_eviction(&refused);
        changes.doubt_eviction(&refused);
        assert_eq!(changes.count(), 1);
        changes.record(&Object::Pod(refused));
        assert_eq!(changes.count(), 2);
    }
}
