//! The built-in strategies. `built_in.rs` puts them in the default registry.

mod built_in;
mod consolidate;
mod duplicates;
mod failed_pods;
mod high_utilization;
mod inter_pod_affinity;
mod inter_pod_anti_affinity;
mod low_utilization;
mod make_room;
mod node_affinity;
mod node_taints;
mod pod_lifetime;
#[cfg(test)]
mod tests;
mod too_many_restarts;
mod topology_spread;
mod utilization;
