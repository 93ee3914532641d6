//! The policies of the repository's `policies` folder, built into the program.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    pub name: &'static str,
    /// What it is for, in a few words.
    pub job: &'static str,
    pub text: &'static str,
}

macro_rules! recipe {
    ($name:literal, $job:literal) => {
        Recipe {
            name: $name,
            job: $job,
            text: include_str!(concat!("../../policies/", $name, ".yaml")),
        }
    };
}

impl Recipe {
    /// By name. A test compares this list with the folder.
    #[rustfmt::skip]
    pub const ALL: &[Self] = &[
        recipe!("after-scale-up", "Fill new nodes, by evening out the load"),
        recipe!("after-zone-returns", "Move pods back to a zone that they prefer"),
        recipe!("bin-packing", "Empty the nodes that the cluster can do without"),
        recipe!("failed-pods", "Remove failed pods, and restart stuck ones"),
        recipe!("fix-placement", "Make the moves that `reseat check` suggests, and even out replicas"),
        recipe!("gpu", "Gather scattered GPUs, for Pending pods and into free nodes"),
        recipe!("guard-rails", "Every guard rail in one file, as an example to edit"),
        recipe!("real-load", "Balance on measured usage"),
        recipe!("spot-nodes", "Move pods back to spot nodes, with no downtime"),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|recipe| recipe.name == name).copied()
    }
}
