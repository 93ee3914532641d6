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
fn an_unready_pod_goes_before_the_sibling_that_waits_for_it() {
    let items = cluster![
        nodes("a b"),
        pod("db-0", "a").cpu(500),
        pod("db-1", "a").cpu(500).unready(),
        pod("big-1", "a").cpu(900),
        pod("small-1", "a").cpu(200),
    ];
    let plan = plan(&items, "a");
    let order = Vec::from_iter(plan.moves.iter().map(|planned| &*planned.pod.pod));
    assert_eq!(order, ["big-1", "db-1", "db-0", "small-1"]);
}
