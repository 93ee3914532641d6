use std::fmt;

use crate::cluster::{PodTerm, Spread};

/// Why a node refuses a pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FilterFailure<'a> {
    NotReady,
    Cordoned,
    Taints,
    NodeAffinity,
    Insufficient(&'a str),
    HostPort,
    Volume,
    VolumeLimit,
    Devices,
    Skew(&'a Spread),
    Affinity(&'a PodTerm),
    AntiAffinity(&'a PodTerm),
    Repelled(&'a PodTerm),
}

impl FilterFailure<'_> {
    /// Like `==` for the failures of one pod, but it does not read the rules.
    pub fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Skew(own), Self::Skew(other)) => std::ptr::eq(own, other),
            (Self::Affinity(own), Self::Affinity(other))
            | (Self::AntiAffinity(own), Self::AntiAffinity(other))
            | (Self::Repelled(own), Self::Repelled(other)) => std::ptr::eq(own, other),
            _ => self == other,
        }
    }
}

impl fmt::Display for FilterFailure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotReady => f.write_str("it is not ready"),
            Self::Cordoned => f.write_str("it is cordoned"),
            Self::Taints => f.write_str("it has a taint that the pod does not tolerate"),
            Self::NodeAffinity => {
                f.write_str("it does not meet the pod's node selector or affinity")
            }
            Self::Insufficient("pods") => f.write_str("it has no free pod slot"),
            Self::Insufficient(resource) => write!(f, "it has too little free {resource}"),
            Self::HostPort => f.write_str("a host port of the pod is taken"),
            Self::Volume => f.write_str("it cannot reach a volume of the pod"),
            Self::VolumeLimit => f.write_str("it cannot attach any more volumes"),
            Self::Devices => f.write_str("it is not sure to have the devices that the pod claims"),
            Self::Skew(spread) => {
                write!(
                    f,
                    "it would break the spread over {} (maxSkew {})",
                    spread.topology_key, spread.max_skew
                )
            }
            Self::Affinity(term) => write!(f, "the pod needs {term}"),
            Self::AntiAffinity(term) => write!(f, "the pod avoids {term}"),
            Self::Repelled(term) => write!(f, "another pod avoids {term}"),
        }
    }
}
