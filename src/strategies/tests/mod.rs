//! Which pods each strategy picks: a file of cases for each.

mod consolidate;
mod consolidate_beside_karpenter;
mod consolidate_by_price;
mod consolidate_with_spare_nodes;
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
mod table;
mod too_many_restarts;
mod topology_spread;
