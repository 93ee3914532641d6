//! Reads the name of a pod or a workload, as `explain` and `history` take it.

use anyhow::{Result, bail, ensure};

use crate::api::Record;

/// Each kind, with kubectl's short name for it.
const KINDS: [(&str, &str); 7] = [
    ("Pod", "po"),
    ("Deployment", "deploy"),
    ("StatefulSet", "sts"),
    ("ReplicaSet", "rs"),
    ("DaemonSet", "ds"),
    ("ReplicationController", "rc"),
    ("Job", "job"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Target<'t> {
    /// `None` if neither the name nor `--namespace` gives one.
    pub namespace: Option<&'t str>,
    /// A kind that is not built in is as it was typed, such as `cloneset`.
    pub kind: &'t str,
    pub name: &'t str,
}

impl<'t> Target<'t> {
    /// What the text could mean, in the order in which to look for it. `deploy/web` is the pod
    /// `web` if the namespace `deploy` has one, and else a Deployment.
    pub fn readings(text: &'t str, namespace: Option<&'t str>) -> Result<Vec<Self>> {
        let target = |namespace, kind, name| Self {
            namespace,
            kind,
            name,
        };
        let fits_flag = |given: &str| namespace.is_none_or(|flag| flag == given);
        let parts: Vec<_> = text.split('/').collect();
        let is_complete = !parts.contains(&"");
        match parts[..] {
            [name] if is_complete => Ok(vec![target(namespace, "Pod", name)]),
            [prefix, name] if is_complete => {
                let kind = builtin_kind(prefix).unwrap_or(prefix);
                let mut readings = vec![target(namespace, kind, name)];
                if fits_flag(prefix) {
                    // `pod/web-1` is kubectl's spelling, and comes before a namespace called pod.
                    let place = usize::from(kind == "Pod");
                    readings.insert(place, target(Some(prefix), "Pod", name));
                }
                Ok(readings)
            }
            [given, kind, name] if is_complete => {
                let flag = namespace.unwrap_or_default();
                ensure!(fits_flag(given), "{text} is not in the namespace {flag}");
                let kind = builtin_kind(kind).unwrap_or(kind);
                Ok(vec![target(Some(given), kind, name)])
            }
            _ => bail!("{text:?} is not POD, NAMESPACE/POD, KIND/NAME or NAMESPACE/KIND/NAME"),
        }
    }

    pub fn is_pod(&self) -> bool {
        self.kind == "Pod"
    }

    pub fn is_builtin(&self) -> bool {
        KINDS.iter().any(|(kind, _)| *kind == self.kind)
    }

    pub fn is(&self, kind: &str, name: &str) -> bool {
        self.name == name && self.kind.eq_ignore_ascii_case(kind)
    }

    /// With no namespace, it matches in all.
    pub fn matches(&self, record: &Record) -> bool {
        if self.namespace.is_some_and(|ours| ours != record.namespace) {
            return false;
        }
        let workload = record.workload.split_once('/');
        let replica_set = record.replica_set.as_deref();
        let is_node = ["node", "nodes", "no"].contains(&self.kind);
        let has_node = record.node == self.name || record.to.as_deref() == Some(self.name);
        (is_node && has_node)
            || self.is("Pod", &record.pod)
            || workload.is_some_and(|(kind, name)| self.is(kind, name))
            || replica_set.is_some_and(|name| self.is("ReplicaSet", name))
    }
}

/// Takes `deploy`, `deployment`, `Deployments` and `deployment.apps`, as kubectl does.
pub(super) fn builtin_kind(word: &str) -> Option<&'static str> {
    let word = word.to_ascii_lowercase();
    let word = word.trim_end_matches(".apps").trim_end_matches(".batch");
    let singular = word.strip_suffix('s').unwrap_or(word);
    let (kind, _) = KINDS
        .into_iter()
        .find(|(kind, short)| word == *short || kind.eq_ignore_ascii_case(singular))?;
    Some(kind)
}
