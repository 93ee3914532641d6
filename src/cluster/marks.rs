//! The annotations with which reseat records a move on the pod or node that it changes.
//!
//! They are stored data: a later release must read every version whole. Each is written in the
//! same request as its change, so a process that is killed leaves no change without its mark.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Millis;

/// The newest version that this release reads.
const VERSION: u32 = 2;

/// The label by which a Deployment's ReplicaSet selects its pods.
pub(crate) const TEMPLATE_HASH: &str = "pod-template-hash";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark<T> {
    version: u32,
    /// The `--field-manager` of the run that wrote it.
    pub manager: String,
    /// From then on, any run may undo it.
    expires: DateTime<Utc>,
    #[serde(flatten)]
    pub change: T,
    /// For a person who has to do it by hand.
    undo: String,
}

pub(crate) type PodMark = Mark<PodChange>;
pub(crate) type NodeMark = Mark<NodeChange>;

/// What a mark records.
pub(crate) trait Change: Serialize + DeserializeOwned {
    /// The oldest format that can say it, so that as many releases as possible can undo it.
    fn version(&self) -> u32 {
        1
    }

    fn how_to_undo(&self) -> String;
}

/// A mark that this release cannot read. It is left as it is.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum UnreadableMark {
    #[error("it has format version {0}, and this release knows none after {VERSION}")]
    Newer(u32),
    #[error("it is damaged: {0}")]
    Damaged(String),
}

impl<T: Change> Mark<T> {
    /// The expiry is rounded up to a whole second.
    pub fn new(manager: &str, expires: Millis, change: T) -> Self {
        // RFC 3339 has four digits for the year.
        const LAST_SECOND: i64 = 253_402_300_799;
        let seconds = (expires.saturating_add(999) / 1000).min(LAST_SECOND);
        Self {
            version: change.version(),
            manager: manager.into(),
            expires: DateTime::from_timestamp(seconds, 0).unwrap_or_default(),
            undo: change.how_to_undo(),
            change,
        }
    }

    pub fn parse(text: &str) -> Result<Self, UnreadableMark> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |error: serde_json::Error| UnreadableMark::Damaged(error.to_string());
        let Versioned { version } = serde_json::from_str(text).map_err(damaged)?;
        if version > VERSION {
            return Err(UnreadableMark::Newer(version));
        }
        serde_json::from_str(text).map_err(damaged)
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn expires(&self) -> Millis {
        self.expires.timestamp_millis()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
pub(crate) enum PodChange {
    /// The pod has left its ReplicaSet, so that a replacement is started beside it.
    Released(Release),
    /// The pod is the replacement of a move that is being undone. It has the lowest deletion cost,
    /// so that the ReplicaSet deletes it and no other.
    Withdrawn {
        /// The deletion cost that it had.
        cost: Option<String>,
    },
}

/// All that another process needs to finish or undo a surge, with no policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Release {
    /// The value of the label that was removed.
    pub hash: String,
    /// The garbage collector takes this owner off the pod if the ReplicaSet is deleted meanwhile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replica_set: Option<ReplicaSetRef>,
    pub strategy: String,
    pub profile: String,
    pub before: Baseline,
    pub to: Destinations,
    /// In seconds. With `None`, the pod's own applies.
    pub grace_period: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReplicaSetRef {
    pub name: String,
    pub uid: String,
}

/// A workload just before a move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Baseline {
    pub replicas: i32,
    /// The move must leave at least this many pods Ready.
    pub ready: i32,
    pub min_ready_millis: Millis,
    /// When its newest pod was created, by the API server's clock.
    pub newest: Millis,
    /// The UIDs of the pods created in that second. Any other pod as new is a replacement.
    pub newest_pods: Vec<String>,
}

/// The nodes on which a move helps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Destinations {
    Only(Vec<String>),
    AllBut(Vec<String>),
    /// No replacement is expected on any node.
    #[default]
    None,
}

impl Destinations {
    /// A mark lists no more nodes than this, so that it stays small.
    pub const MOST_IN_A_MARK: usize = 200;

    /// For a mark. A recovered move whose replacement is on a node that was cut off is undone.
    pub fn shortened(&self) -> Self {
        match self {
            Self::Only(names) => {
                Self::Only(names.iter().take(Self::MOST_IN_A_MARK).cloned().collect())
            }
            other => other.clone(),
        }
    }

    pub fn contains(&self, node: &str) -> bool {
        match self {
            Self::Only(names) => names.iter().any(|name| name == node),
            Self::AllBut(names) => names.iter().all(|name| name != node),
            Self::None => false,
        }
    }
}

impl Change for PodChange {
    /// From version 2, a released pod has its Deployment for a controller. A release that knows
    /// only version 1 would leave that reference on it.
    fn version(&self) -> u32 {
        match self {
            Self::Released(_) => 2,
            Self::Withdrawn { .. } => 1,
        }
    }

    fn how_to_undo(&self) -> String {
        match self {
            Self::Released(release) => format!(
                "reseat cleanup; or add the label {TEMPLATE_HASH}={}, and remove the owner reference to the Deployment and this annotation",
                release.hash
            ),
            Self::Withdrawn { .. } => {
                "reseat cleanup; or set pod-deletion-cost to `cost` and remove this annotation"
                    .into()
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodeChange {
    pub state: NodeState,
    /// The node was [`NodeState::Resting`] until then, and is again once the taint is off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rest_until: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum NodeState {
    /// Tainted until a replacement has been bound elsewhere.
    Steering,
    /// Tainted while a group of moves takes pods off it, or must keep them off it.
    Emptying,
    /// Emptied, and tainted so that it stays empty until an autoscaler removes it.
    Empty {
        /// How long it is left alone if it takes pods all the same.
        #[serde(rename = "restMillis")]
        rest: Millis,
    },
    /// It was emptied and then needed again. It has no taint, and is not emptied for now.
    Resting,
}

impl NodeState {
    /// The value of the taint; `None` if there is no taint in this state.
    pub fn taint_value(self) -> Option<&'static str> {
        match self {
            Self::Steering => Some("steering"),
            Self::Emptying => Some("emptying"),
            Self::Empty { .. } => Some("empty"),
            Self::Resting => None,
        }
    }
}

impl Change for NodeChange {
    fn how_to_undo(&self) -> String {
        "reseat cleanup; or remove the taint reseat/avoid and this annotation".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = r#"{"version":1,"manager":"reseat","expires":"2026-01-01T12:05:00Z","#;

    /// Every later release must read these whole.
    #[test]
    fn version_1_opens_whole() {
        let on_pods = [
            r#""state":"released","hash":"abc","strategy":"RemoveDuplicates","profile":"main","before":{"replicas":2,"ready":2,"minReadyMillis":5000,"newest":1000,"newestPods":["uid-1"]},"to":{"only":["a"]},"gracePeriod":30,"undo":"x"}"#,
            r#""state":"released","hash":"abc","strategy":"Drain","profile":"","before":{"replicas":1,"ready":1,"minReadyMillis":0,"newest":0,"newestPods":[]},"to":{"allBut":["a"]},"gracePeriod":null,"undo":"x"}"#,
            r#""state":"withdrawn","cost":"-5","undo":"x"}"#,
        ];
        for rest in on_pods {
            let text = format!("{HEAD}{rest}");
            assert_eq!(PodMark::parse(&text).unwrap().text(), text);
        }
        let on_nodes = [
            r#""state":"steering","restUntil":1000,"undo":"x"}"#,
            r#""state":"emptying","undo":"x"}"#,
            r#""state":{"empty":{"restMillis":1800000}},"undo":"x"}"#,
            r#""state":"resting","undo":"x"}"#,
        ];
        for rest in on_nodes {
            let text = format!("{HEAD}{rest}");
            assert_eq!(NodeMark::parse(&text).unwrap().text(), text);
        }
    }

    #[test]
    fn newer_and_damaged_marks_are_told_apart() {
        assert_eq!(
            PodMark::parse(r#"{"version":3}"#),
            Err(UnreadableMark::Newer(3))
        );
        for text in ["", "true", r#"{"version":1}"#] {
            assert!(
                matches!(PodMark::parse(text), Err(UnreadableMark::Damaged(_))),
                "{text}"
            );
        }
    }
}
