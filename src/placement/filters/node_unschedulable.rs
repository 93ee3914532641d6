//! NodeUnschedulable: a cordoned node takes only the pods that tolerate the cordon's taint.

use crate::placement::{NodeSet, Plugin, attempt::Attempt};

/// The nodes that pass. One that is not ready never does, even before it has been tainted for it.
pub(in crate::placement) fn nodes(attempt: &Attempt<'_, '_>) -> NodeSet {
    let cordoned_too =
        !attempt.profile.filters(Plugin::NodeUnschedulable) || attempt.template.tolerates_cordon();
    attempt.state.open_nodes(cordoned_too)
}
