//! What is read of a cluster when there is no policy to say so.

use crate::{
    cluster::Kind,
    cycle::{CompiledPolicy, Needs},
};

/// All that the prediction can use. Only nodes and pods are indispensable.
pub(crate) fn placement_needs() -> Needs {
    let mut needs = Needs::default();
    needs.required.extend([Kind::Node, Kind::Pod]);
    needs
        .optional
        .extend(CompiledPolicy::default().needs(true).kinds());
    needs.optional.insert(Kind::Deployment);
    needs.optional.extend(Kind::KARPENTER);
    needs.optional.retain(|kind| !needs.required.contains(kind));
    needs
}
