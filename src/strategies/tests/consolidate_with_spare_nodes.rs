use proptest::prelude::*;

use super::{
    consolidate::{emptied, load, pins, steering},
    table::*,
};
use crate::{
    analysis::{Changes, simulate},
    cluster::Prices,
    placement::Scheduler,
};

fn sparing(nodes: usize) -> Bench {
    steering(json!({"spareNodes": nodes}))
}

#[test]
fn keeps_one_more_node_for_each_that_may_fail() {
    let items = cluster![
        nodes("a b c d"),
        load("a", &[900]),
        load("b", &[900]),
        load("c", &[900]),
        load("d", &[900])
    ];
    let freed =
        [0, 1, 2, 3, 9].map(|spare| sparing(spare).run(&items).consolidation.freeable.nodes);
    assert_eq!(freed, [3, 2, 1, 0, 0]);
    assert!(pins(&sparing(1).run(&items)).contains("spare_nodes"));
}

#[test]
fn the_spare_room_is_where_a_pod_with_a_zonal_disk_can_use_it() {
    let twin = node("twin").label(ZONE, "a");
    let database = pod("db", "a").owned_by("StatefulSet").mounts("data");
    let items = cluster![
        nodes("a b c"),
        twin,
        zonal_claim("data", "a"),
        database,
        ballast("a", 100),
        ballast("b", 100),
        load("c", &[500, 500]),
        load("twin", &[500])
    ];
    assert_eq!(emptied(sparing(0), &items), "c twin");
    assert_eq!(emptied(sparing(1), &items), "c");
}

#[test]
fn a_pod_that_has_no_second_place_now_holds_nothing_up() {
    let items = cluster![
        nodes("a b c"),
        pod("bound", "a").needs_zone("a"),
        load("b", &[500, 500]),
        load("c", &[500])
    ];
    assert_eq!(emptied(sparing(1), &items), "c");
}

#[test]
fn an_empty_node_is_no_spare_since_an_autoscaler_may_remove_it() {
    let items = cluster![nodes("a b idle"), load("a", &[500]), load("b", &[500])];
    assert_eq!(emptied(sparing(1), &items), "");
}

/// How many pods the worst failure of one node strands, by `reseat simulate`.
fn most_stranded(pods: &[(String, u32)], names: &[&str]) -> usize {
    let pods = pods
        .iter()
        .enumerate()
        .map(|(number, (on, size))| pod(&format!("p{number}"), on).cpu(*size));
    let items = cluster![nodes(&names.join(" ")), Vec::from_iter(pods)];
    let stranded = names.iter().map(|lost| {
        let changes = Changes {
            lose: vec![lost.to_string()],
            ..Changes::default()
        };
        let mut store = contents(&items).store;
        simulate(
            &mut store,
            &Scheduler::default(),
            Prices::NONE,
            NOW,
            &changes,
        )
        .unwrap()
        .newly_pending()
    });
    stranded.max().unwrap_or(0)
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 24, ..seeded() })]

    #[test]
    fn a_cluster_that_survives_any_failure_still_does(sizes in proptest::collection::vec(2..12_u32, 12)) {
        let mut names = vec!["a", "b", "c", "d", "e", "f"];
        let mut pods: Vec<_> = sizes.iter().zip(names.iter().cycle()).map(|(size, on)| (on.to_string(), size * 100)).collect();
        prop_assert_eq!(most_stranded(&pods, &names), 0);
        let items = pods.iter().enumerate().map(|(number, (on, size))| pod(&format!("p{number}"), on).cpu(*size));
        let report = sparing(1).run(&cluster![nodes(&names.join(" ")), Vec::from_iter(items)]);
        prop_assert!(!report.consolidation.emptied.is_empty());
        for (name, to) in &report.moves {
            pods[name[1..].parse::<usize>().unwrap()].0 = to.clone().unwrap();
        }
        names.retain(|name| !report.consolidation.emptied.iter().any(|emptied| emptied == name));
        prop_assert_eq!(most_stranded(&pods, &names), 0);
    }
}

#[test]
fn a_pod_that_only_an_unlucky_order_strands_now_keeps_its_second_place() {
    let large = |name| node(name).set("status allocatable cpu", "8");
    let items = cluster![
        nodes("a d"),
        large("b"),
        large("c"),
        load("a", &[500]),
        load("b", &[500, 500]),
        load("c", &[2000, 5000, 500]),
        load("d", &[500, 500, 1000])
    ];
    let freed = emptied(sparing(1), &items);
    assert!(!freed.is_empty() && !freed.contains(['b', 'c']), "{freed}");
}
