//! The sets, classes and caches against the plain computation: every filter and score, node by node.

use std::{collections::HashMap, rc::Rc};

use proptest::prelude::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use super::{
    ranking::Ranking,
    rounded_size::round_up,
    scores::{RelativeScores, ResourceScores},
    *,
};
use crate::{
    cluster::{NodeRef, PodRef, Snapshot},
    testing::*,
};

/// The ids of the feasible nodes, and their scores.
type Ranked = (Vec<u32>, Vec<i64>);

fn ranking(filter: &PodFilter<'_, '_>) -> Ranked {
    let mut ranking = Ranking::of(filter);
    let ids = ranking.ids.to_vec();
    let scores = ids.iter().map(|id| ranking.score(*id)).collect();
    (ids, scores)
}

/// Few nodes to a run, so that many are the best of theirs.
const RUN: usize = 5;

fn best_of_each_run(filter: &PodFilter<'_, '_>) -> Vec<(i64, Vec<u32>)> {
    let mut ranking = Ranking::of(filter);
    let feasible = ranking.ids.len();
    let starts = (0..feasible).step_by(RUN);
    starts
        .map(|start| ranking.best(start..feasible.min(start + RUN)))
        .collect()
}

fn plain_best_of_each_run((ids, scores): &Ranked) -> Vec<(i64, Vec<u32>)> {
    let mut runs = Vec::new();
    for (ids, scores) in ids.chunks(RUN).zip(scores.chunks(RUN)) {
        let highest = *scores.iter().max().unwrap();
        let best = ids
            .iter()
            .zip(scores)
            .filter(|(_, score)| **score == highest);
        runs.push((highest, best.map(|(id, _)| *id).collect()));
    }
    runs
}

fn plain_ranking(filter: &PodFilter<'_, '_>) -> Ranked {
    let attempt = &filter.attempt;
    let snapshot = attempt.index.snapshot;
    let in_order = attempt
        .index
        .order()
        .ids
        .iter()
        .map(|id| snapshot.node(*id));
    let nodes = Vec::from_iter(in_order.filter(|node| filter.admits(*node)));
    let feasible = NodeSet::of(snapshot, |node| filter.admits(node));
    let mut scores = RelativeScores::new(attempt).totals(&nodes, &feasible);
    for (score, node) in scores.iter_mut().zip(&nodes) {
        *score += ResourceScores::new(attempt).plain_total(attempt.load(*node), &node.allocatable);
    }
    let ids = nodes.iter().map(|node| node.id).collect();
    (ids, scores)
}

fn random_node(name: &str, random: &mut StdRng) -> Item {
    let item = node(name).set(
        "metadata labels rack",
        format!("r{}", random.random_range(0..7)),
    );
    match random.random_range(0..14) {
        0 => item.taint("PreferNoSchedule"),
        1 => item.taint("NoSchedule"),
        2 => item.set("metadata labels", json!({HOST: name})),
        3 => item.set("metadata labels", json!({ZONE: &name[..1]})),
        4 => item.set("status allocatable cpu", "1"),
        7 => item.set("status allocatable memory", "7777Mi"),
        5 | 6 => {
            let image = format!("app{}:latest", random.random_range(0..4));
            item.set(
                "status images",
                json!([{"names": [image], "sizeBytes": 9_000_000_000_u64}]),
            )
        }
        _ => item,
    }
}

fn with_rule(item: Item, rule: u32, other: &str) -> Item {
    let spread_by = |item: Item, when, key| {
        item.spread(when)
            .set("spec topologySpreadConstraints 0 topologyKey", key)
    };
    match rule {
        0 => item.spread("DoNotSchedule"),
        1 => spread_by(item, "DoNotSchedule", HOST),
        2 => spread_by(item, "ScheduleAnyway", HOST),
        3 => spread_by(item, "ScheduleAnyway", "rack"),
        4 => item.avoids(other, HOST),
        5 => item.avoids(other, "rack"),
        6 => item.joins(other, "rack"),
        7 => item.prefers("podAffinity", other),
        8 => item.prefers("podAntiAffinity", other),
        9 => item.likes_zone("b"),
        10 => item.host_port(80),
        11 => item.mounts("data"),
        _ => item,
    }
}

/// More than 64 nodes, so that sets take two words, and both small and large workloads.
fn random_cluster(random: &mut StdRng) -> Vec<Item> {
    let names =
        Vec::from_iter((0..70).map(|number| format!("{}{number}", ["a", "b", "c"][number % 3])));
    let mut items = zonal_claim("data", "c");
    items.extend(names.iter().map(|name| random_node(name, random)));
    for (app, replicas) in [1, 2, 4, 8, 20].into_iter().enumerate() {
        let rules = [random.random_range(0..16), random.random_range(0..16)];
        let other = format!("app{}", random.random_range(0..5));
        let cpu = random.random_range(1..12) * 100;
        for replica in 0..replicas {
            let on = &names[random.random_range(0..names.len())];
            let plain = pod(&format!("app{app}-{replica}"), on).cpu(cpu);
            items.push(with_rule(
                with_rule(plain, rules[0], &other),
                rules[1],
                &other,
            ));
        }
    }
    items
}

fn change<'a>(state: &mut ClusterState<'a>, pod: PodRef<'a>, node: NodeRef<'a>, kind: u32) {
    match kind {
        0 => state.set_tainted(node, true),
        1 => state.cordon(node),
        2 => state.release(pod),
        _ => {
            state.evict(pod, 30_000);
            state.assume(
                pod,
                Assignment {
                    node,
                    delayed: kind == 3,
                },
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    #[test]
    fn the_shortcuts_change_no_node_and_no_score(seed: u64) {
        let mut random = StdRng::seed_from_u64(seed);
        let mut snapshot = Snapshot::new(&contents(&random_cluster(&mut random)).store);
        snapshot.minor = Some(random.random_range(34..38));
        let scheduler = if random.random() { Scheduler::default() } else { packing_scheduler() };
        let mut state = ClusterState::new(Rc::new(Index::new(&snapshot, &scheduler)), NOW);
        for pod in snapshot.pods() {
            for moment in [Moment::Now, Moment::Later] {
                let filter = PodFilter::new(&state, pod, moment);
                let plain = plain_ranking(&filter);
                prop_assert_eq!(best_of_each_run(&filter), plain_best_of_each_run(&plain), "{}", pod);
                prop_assert_eq!(ranking(&filter), plain, "{}", pod);
                let admitted = snapshot.nodes().filter(|node| filter.admits(*node));
                prop_assert!(filter.admitted().eq(admitted), "{}", pod);
            }
            let node = snapshot.node(random.random_range(0..70));
            change(&mut state, pod, node, random.random_range(0..6));
        }
    }

    #[test]
    fn no_pod_scores_above_the_ceiling_of_its_rounded_size(seed: u64) {
        let mut random = StdRng::seed_from_u64(seed);
        let mut items = Vec::new();
        for number in 0..60 {
            let (cpu, memory) = match number {
                0..4 => (format!("{}m", number % 2), format!("{}", number / 2)),
                _ => (
                    format!("{}m", random.random_range(0..1100)),
                    format!("{}Mi", random.random_range(0..4200)),
                ),
            };
            let requests = json!({"cpu": cpu, "memory": memory});
            let on = format!("a{}", number % 12);
            items.push(pod(&format!("app{number}-1"), &on).set("spec containers 0 resources requests", requests));
        }
        items.extend((0..12).map(|number| random_node(&format!("a{number}"), &mut random)));
        let mut snapshot = Snapshot::new(&contents(&items).store);
        snapshot.minor = Some(random.random_range(34..38));
        let scheduler = if random.random() { Scheduler::default() } else { packing_scheduler() };
        let state = ClusterState::new(Rc::new(Index::new(&snapshot, &scheduler)), NOW);

        let mut ceilings = HashMap::new();
        for pod in snapshot.pods() {
            let filter = PodFilter::new(&state, pod, Moment::Now);
            let plugins = ResourceScores::new(&filter.attempt);
            let asked = ["cpu", "memory"].map(|name| round_up(pod.request(name)));
            let size = (asked, pod.template.scored_as.map(round_up));
            for node in snapshot.nodes() {
                let load = &state.loads(Moment::Now)[node.index()];
                let ceiling = plugins.ceiling(load, &node.allocatable).unwrap_or(i64::MAX);
                let shared = *ceilings.entry((size, node.id)).or_insert(ceiling);
                prop_assert!(plugins.plain_total(load, &node.allocatable) <= shared, "{}", pod);
            }
        }
        prop_assert!(ceilings.values().any(|ceiling| *ceiling < i64::MAX));
    }
}

#[test]
fn a_cutoff_gives_the_verdict_of_the_whole_odds() {
    let mut random = StdRng::seed_from_u64(1);
    let mut items = vec![pod("web-1", "a0")];
    for number in 0..400 {
        let name = format!("a{number}");
        items.extend([
            node(&name),
            ballast(&name, random.random_range(1..30) * 100),
        ]);
    }
    let snapshot = Snapshot::new(&contents(&items).store);
    let scheduler = Scheduler::default();
    let state = ClusterState::new(Rc::new(Index::new(&snapshot, &scheduler)), NOW);
    let pod = snapshot.pod_named("shop", "web-1").unwrap();

    let whole = PlacementOdds::surged(None, &state, pod).odds;
    let last_risks = LastRisks::default();
    let mut cut_short = 0;
    for round in 0..200 {
        let bad_share = f64::from(round % 20) / 50.0;
        let bad: Vec<_> = (0..400).map(|_| random.random_bool(bad_share)).collect();
        let risk = |odds: &[(NodeRef<'_>, f64)]| -> f64 {
            odds.iter()
                .filter(|(node, _)| bad[node.index()])
                .map(|(_, chance)| chance)
                .sum()
        };
        let cutoff = Cutoff {
            badness: &|node| f64::from(u8::from(bad[node.index()])),
            accepted_risk: 0.1,
            last_risks: &last_risks,
        };
        let part = PlacementOdds::surged(Some(&cutoff), &state, pod).odds;
        if part != whole {
            assert!(
                0.1 < risk(&part) && risk(&part) <= risk(&whole) + 1e-9,
                "round {round}"
            );
            cut_short += 1;
        }
    }
    assert!((20..180).contains(&cut_short), "{cut_short}");
}

#[test]
fn sets_that_are_told_from_earlier_ones_are_in_the_plain_order() {
    let items: Vec<_> = (0..900)
        .map(|number| node(&format!("{}{number}", ["a", "b", "c"][number % 3])))
        .collect();
    let snapshot = Snapshot::new(&contents(&items).store);
    let scheduler = Scheduler::default();
    let index = Index::new(&snapshot, &scheduler);
    let order = index.order();
    let mut random = StdRng::seed_from_u64(1);
    for round in 0..300 {
        let zones: [bool; 3] = random.random();
        let share_left_out = [0.0, 0.01, 0.1, 0.5][round % 4];
        let nodes = NodeSet::of(&snapshot, |node| {
            zones[node.index() / 300] && !random.random_bool(share_left_out)
        });
        let plain = order
            .ids
            .iter()
            .copied()
            .filter(|id| nodes.contains_id(*id));
        assert_eq!(*order.of(&nodes), Vec::from_iter(plain), "round {round}");
    }
}

#[test]
fn listed_counts_are_the_plain_ones() {
    let items: Vec<_> = (0..1200)
        .map(|number| node(&format!("a{number}")))
        .collect();
    let snapshot = Snapshot::new(&contents(&items).store);
    let scheduler = Scheduler::default();
    let hosts = Index::new(&snapshot, &scheduler).hosts;
    let mut random = StdRng::seed_from_u64(1);
    for pods in [0, 1, 30, 64, 65, 500] {
        let mut counts = super::Counts::new(&hosts, pods);
        let mut plain = vec![0; 1200];
        // Few enough hosts that some get several pods, and some share a bit of the sieve.
        let domains: Vec<usize> = (0..pods).map(|_| random.random_range(0..38) * 32).collect();
        let changes = domains.iter().map(|domain| (*domain, 1));
        for (domain, change) in changes.chain(domains.first().map(|domain| (*domain, -1))) {
            counts.add(domain, change);
            plain[domain] += change;
        }
        assert_eq!(
            Vec::from_iter((0..1200).map(|domain| counts.in_domain(domain))),
            plain
        );
        assert_eq!(counts.total(), plain.iter().sum::<i32>());
        let crowded = NodeSet::of(&snapshot, |node| plain[node.index()] > 1);
        assert_eq!(counts.nodes_where(|pods| pods > 1), crowded);
    }
}
