//! The sets, classes and caches against the plain computation: every filter and score, node by node.

use std::{collections::HashMap, rc::Rc};

use proptest::prelude::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use super::{
    blocks::{BlockSet, Blocks},
    ranking::{Ranking, odds},
    scores::{RelativeScores, ResourceScores},
    sizes::round_up,
    *,
};
use crate::{
    cluster::{NodeRef, PodRef, Snapshot},
    testing::*,
};

/// The id and the score of each feasible node, in the scheduler's order.
type Ranked = Vec<(u32, i64)>;

/// Tries each of 40 starting points, or one if the scheduler scores every feasible node.
fn plain_odds(ranked: &Ranked, sample: usize) -> Vec<(u32, f64)> {
    let count = ranked.len();
    if count == 0 {
        return Vec::new();
    }
    let starts = if count <= sample { 1 } else { 40 };
    let blocks_per_sample = ((starts * sample + count / 2) / count).clamp(1, starts);
    let mut chances = vec![0.0; count];
    for start in 0..starts {
        let ranks = start * count / starts..(start + blocks_per_sample) * count / starts;
        let mut winners = Vec::from_iter(ranks.map(|rank| rank % count));
        let highest = winners.iter().map(|rank| ranked[*rank].1).max();
        winners.retain(|rank| Some(ranked[*rank].1) == highest);
        for rank in &winners {
            chances[*rank] += 1.0 / (starts * winners.len()) as f64;
        }
    }
    let all = ranked.iter().map(|(id, _)| *id).zip(chances);
    all.filter(|(_, chance)| *chance > 0.0).collect()
}

/// Returns whether a cutoff was offered a part of the odds.
fn assert_plain(filter: &PodFilter<'_, '_>) -> bool {
    let pod = filter.attempt.pod;
    let mut plain = plain_ranking(filter);
    let whole = Vec::from_iter(
        odds(filter, Some(&|_| false))
            .iter()
            .map(|(node, chance)| (node.id, *chance)),
    );
    assert_eq!(
        whole,
        plain_odds(&plain, filter.attempt.sample_size()),
        "{pod}"
    );

    let part = odds(filter, Some(&|_| true));
    let is_in_whole = |(node, chance): &(NodeRef<'_>, f64)| {
        whole
            .iter()
            .any(|(id, most)| *id == node.id && chance <= most)
    };
    assert!(part.iter().all(is_in_whole), "{pod}");

    let mut scores = Vec::from_iter(Ranking::of(filter).all_scores());
    scores.sort_unstable();
    plain.sort_unstable();
    assert_eq!(scores, plain, "{pod}");
    let admitted = filter.admitted().map(|node| node.id);
    assert!(admitted.eq(plain.iter().map(|(id, _)| *id)), "{pod}");
    part.len() < whole.len()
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
    if !attempt.index.scheduler.knows(&attempt.pod) {
        scores.fill(0);
    }
    nodes.iter().map(|node| node.id).zip(scores).collect()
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
        8 => item.set("spec taints", json!([{"key": "old", "effect": "PreferNoSchedule"}, {"key": name, "effect": "PreferNoSchedule"}])),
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
        12 => item.set("spec schedulerName", "unknown"),
        _ => item,
    }
}

/// Both small and large workloads. From 100 feasible nodes the scheduler takes a sample.
fn random_cluster(nodes: usize, random: &mut StdRng) -> Vec<Item> {
    let names =
        Vec::from_iter((0..nodes).map(|number| format!("{}{number}", ["a", "b", "c"][number % 3])));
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

fn scheduler_of_kind(kind: u64) -> Scheduler {
    let heavy = json!({"name": "NodeResourcesFit", "weight": 37});
    let shape = json!([{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]);
    let ratio =
        json!({"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}});
    let fit = json!({"name": "NodeResourcesFit", "args": {"scoringStrategy": ratio}});
    match kind {
        0 => Scheduler::default(),
        1 => packing_scheduler(),
        2 => scheduler(json!({"plugins": {"score": {"enabled": [heavy]}}})),
        _ => scheduler(json!({"pluginConfig": [fit]})),
    }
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
    fn the_shortcuts_change_no_node_no_score_and_no_chance(seed: u64) {
        let mut random = StdRng::seed_from_u64(seed);
        let nodes = [70, 70, 150, 330][random.random_range(0..4)];
        let mut snapshot = Snapshot::new(&contents(&random_cluster(nodes, &mut random)).store);
        snapshot.minor = Some(random.random_range(34..38));
        let scheduler = scheduler_of_kind(random.random_range(0..4));
        let mut state = ClusterState::new(Rc::new(Index::new(&snapshot, &scheduler)), NOW);
        for pod in snapshot.pods() {
            assert_plain(&PodFilter::new(&state, pod, Moment::Later));
            let old_pod = [OldPod::Terminating, OldPod::Released][random.random_range(0..2)];
            assert_plain(&PodFilter::with_old_pod(&state, pod, Moment::Now, old_pod));
            let node = snapshot.node(random.random_range(0..nodes as u32));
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
        let scheduler = scheduler_of_kind(random.random_range(0..3));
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
fn pods_of_more_sizes_than_are_cached_get_the_plain_odds() {
    let mut parts = 0;
    for seed in 0..4 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut items = Vec::new();
        let mut names = Vec::new();
        // Of so many nodes, a sample takes a sixth of the blocks or fewer.
        for number in 0..800 {
            let name = format!("{}{number}", ["a", "b", "c"][number % 3]);
            items.push(random_node(&name, &mut random));
            names.push(name);
        }
        for number in 0..120 {
            let name = &names[random.random_range(0..names.len())];
            // So wide a range that even the rounded sizes are too many.
            let [cpu, memory] = [(); 2].map(|()| {
                let most = 1 << random.random_range(1..12);
                random.random_range(0..most)
            });
            let requests = json!({"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")});
            let unlike = pod(&format!("app{number}-1"), name);
            items.push(unlike.set("spec containers 0 resources requests", requests));
        }
        let snapshot = Snapshot::new(&contents(&items).store);
        let mut scheduler = scheduler_of_kind(seed);
        for profile in scheduler.profiles.values_mut() {
            profile.percentage_to_score = 5;
        }
        let mut state = ClusterState::new(Rc::new(Index::new(&snapshot, &scheduler)), NOW);
        for pod in snapshot.pods() {
            parts += usize::from(assert_plain(&PodFilter::new(&state, pod, Moment::Later)));
            let node = snapshot.node(random.random_range(0..800));
            change(&mut state, pod, node, random.random_range(3..6));
        }
    }
    assert!(parts > 20, "{parts}");
}

#[test]
fn a_set_that_is_mended_from_an_earlier_one_has_the_plain_ranks() {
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
        let ordered = order.of(&nodes);
        let ranks = plain.map(|id| ordered.rank(order.position(id)));
        assert!(ranks.eq(0..ordered.len), "round {round}");
    }
}

#[test]
fn blocks_and_samples_go_round_the_ring() {
    let items: Vec<_> = (0..403).map(|number| node(&format!("a{number}"))).collect();
    let snapshot = Snapshot::new(&contents(&items).store);
    let scheduler = Scheduler::default();
    let index = Index::new(&snapshot, &scheduler);
    let listed = |set: BlockSet| Vec::from_iter(set.iter());
    for per_sample in 1..=40 {
        let blocks = Blocks::new(index.order().of(&index.all_nodes), per_sample * 10).unwrap();
        assert_eq!(blocks.per_sample, per_sample);
        for block in 0..40 {
            let only = BlockSet::of(block..block + 1);
            let after = (0..40).filter(|other| (other + 40 - block) % 40 < per_sample);
            let before = (0..40).filter(|other| (block + 40 - other) % 40 < per_sample);
            assert_eq!(listed(blocks.in_samples(only)), Vec::from_iter(after));
            assert_eq!(
                listed(blocks.in_sample(block)),
                listed(blocks.in_samples(only))
            );
            assert_eq!(listed(blocks.samples_with(only)), Vec::from_iter(before));

            let around = blocks.positions_around(block..block + 1);
            for position in (block * 403 / 40..(block + 1) * 403 / 40).map(|rank| rank as u32) {
                assert_eq!(blocks.at(position), block);
                assert!(around.contains(&position));
            }
        }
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
