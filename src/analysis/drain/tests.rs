use super::{Drain, DrainOptions, DrainPlan};
use crate::{cluster::Snapshot, cycle::MoveSettings, placement::Scheduler, testing::*};

fn plan(items: &[Item], nodes: &str) -> DrainPlan {
    let options = DrainOptions {
        force: false,
        delete_emptydir_data: false,
        ignore_daemonsets: true,
        grace_period: None,
        move_timeout: MoveSettings::default().timeout,
    };
    let nodes = nodes.split(' ').map(String::from).collect();
    let drain = Drain::new(nodes, options, Scheduler::default());
    let snapshot = Snapshot::new(&contents(items).store);
    drain.plan(&snapshot, NOW).unwrap()
}

#[test]
fn moves_are_ordered_if_a_mixed_order_could_leave_only_gaps() {
    for (taken, is_ordered) in [(1250, true), (100, false)] {
        let mut items = cluster![nodes("a b c d e f g h")];
        for source in ["a", "b", "c", "d"] {
            for (number, size) in [600, 600, 500, 500, 150, 150].into_iter().enumerate() {
                items.push(pod(&format!("{source}{number}-1"), source).cpu(size));
            }
        }
        items.extend(["e", "f", "g", "h"].map(|receiver| ballast(receiver, taken)));
        let plan = plan(&items, "a b c d");
        assert_eq!(plan.moves.len(), 24);
        assert_eq!(plan.batch.is_ordered, is_ordered, "{taken}m taken");
    }
}
