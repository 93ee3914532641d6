use super::{
    consolidate::{emptied, load, pins, steering},
    table::*,
};
use crate::cluster::Cost;

/// Each node is priced by its name.
fn priced(prices: &[(&str, f64)], args: Value) -> Bench {
    let entry = |(name, hourly): &(&str, f64)| json!({"selector": format!("kubernetes.io/hostname={name}"), "hourly": hourly});
    let mut bench = steering(args);
    bench.prices =
        crate::policy::prices::read(&Value::from_iter(prices.iter().map(entry)).to_string())
            .0
            .unwrap();
    bench
}

fn sized(name: &str, cores: u32) -> Item {
    node(name)
        .set("status allocatable cpu", cores.to_string())
        .set("status allocatable memory", format!("{}Gi", 4 * cores))
}

#[test]
fn frees_the_dear_node_though_that_takes_more_moves() {
    let items = cluster![
        nodes("cheap dear"),
        load("cheap", &[500]),
        load("dear", &[500, 500])
    ];
    assert_eq!(emptied(steering(json!({})), &items), "cheap");
    let found = priced(&[("cheap", 0.06), ("dear", 0.2)], json!({}))
        .run(&items)
        .consolidation;
    assert_eq!(found.emptied, ["dear"]);
    let costs = [found.in_use, found.freed, found.freeable, found.lower_bound]
        .map(|capacity| capacity.hourly_cost);
    assert_eq!(
        costs,
        [0.26, 0.2, 0.2, 0.06].map(|cost| Some(Cost::from(cost)))
    );
}

#[test]
fn keeps_small_nodes_where_they_cost_less_than_a_large_one_with_cheaper_room() {
    let prices = [("large", 0.7), ("a", 0.2), ("b", 0.2), ("c", 0.2)];
    for (on_large, args, expected) in [
        (&[500][..], json!({}), 0.2),
        (&[500][..], json!({"maxNodes": 1}), 0.2),
        (&[2000, 2000][..], json!({}), 0.4),
    ] {
        let items = cluster![
            sized("large", 16),
            nodes("a b c"),
            load("large", on_large),
            load("a", &[500]),
            load("b", &[500]),
            load("c", &[500])
        ];
        let found = priced(&prices, args).run(&items).consolidation;
        assert_eq!(
            found.freeable.hourly_cost,
            Some(Cost::from(1.3 - expected)),
            "{on_large:?}"
        );
    }
}

#[test]
fn a_node_with_no_price_is_named_and_filled_but_never_freed() {
    let items = cluster![
        nodes("a free other"),
        load("a", &[500, 500]),
        load("free", &[500]),
        load("other", &[500])
    ];
    let report = priced(&[("a", 0.2), ("free", 0.0)], json!({})).run(&items);
    assert_eq!(report.consolidation.emptied, ["a"]);
    assert_eq!(pins(&report), "free:no_price other:no_price");
    assert!(
        report.problems.concat().contains("no price for other;"),
        "{:?}",
        report.problems
    );
}
