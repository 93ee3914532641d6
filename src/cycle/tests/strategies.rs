//! What a cycle does for any strategy, another crate's included.

use serde_json::json;

use super::taints;
use crate::{
    cycle::{Cycle, Goal, Judge, Mover, Strategy, StrategyError},
    strategy::{ExtensionPoint, Plugin, Registry},
    testing::*,
};

/// Picks the pods of the app `own`, and panics when it rates a node.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct BadGoal {}

impl Plugin for BadGoal {
    const NAME: &str = "BadGoal";
    const POINT: ExtensionPoint = ExtensionPoint::Deschedule;
}

impl Strategy for BadGoal {
    fn run(&self, cycle: &mut Cycle<'_>) -> Result<(), StrategyError> {
        for pod in cycle.pods() {
            if pod.name() == "own" {
                cycle.evict(pod, "it is ours");
            }
        }
        Ok(())
    }

    fn goal<'a>(&'a self, _: &Cycle<'a>) -> Option<Box<dyn Goal<'a> + 'a>> {
        Some(Box::new(self))
    }
}

impl<'a> Goal<'a> for BadGoal {
    fn judge<'m>(&'m self, _: &'m Mover<'m, 'a>) -> Option<Judge<'m, 'a>> {
        Some(Box::new(|_| panic!("on purpose")))
    }
}

#[test]
fn a_goal_that_panics_fails_only_its_own_strategy() {
    let cases = [
        (
            json!({"BadGoal": {}, "RemovePodsViolatingNodeTaints": {}}),
            "own",
            "web>b own:goal_failed",
        ),
        (
            json!({"BadGoal": {}, "RemovePodsViolatingNodeTaints": {}}),
            "other",
            "web>b",
        ),
        (
            json!({"RemovePodsViolatingNodeTaints": {}, "BadGoal": {}}),
            "own",
            "web>b",
        ),
    ];
    for (plugins, name, story) in cases {
        let mut bench = Bench::allowing_downtime(plugins);
        bench.registry = Registry::default().with::<BadGoal>();
        let report = bench.run(&cluster![
            node("a").taint("NoSchedule"),
            nodes("b c"),
            pod("web", "a"),
            pod(name, "c").cpu(2000)
        ]);
        assert_eq!(report.story(), story);
        assert_eq!(report.summary.failed_strategies, 1);
        assert!(matches!(&report.problems[..], [only] if only.ends_with("panicked: on purpose")));
    }
}

#[test]
fn a_strategy_that_picks_nothing_says_why() {
    let items = cluster![nodes("a b"), pod("web", "a")];
    let mut silent = Bench::allowing_downtime(json!({"BadGoal": {}}));
    silent.registry = Registry::default().with::<BadGoal>();
    assert_eq!(
        silent.run(&items).idle,
        ["it found nothing to do among 1 pod on 2 nodes"]
    );

    let mut mistyped =
        Bench::allowing_downtime(taints()).set("profiles 0 nodeSelector", "pool=typo");
    assert_eq!(
        mistyped.run(&items).idle,
        ["0 of 2 nodes are ready and match nodeSelector"]
    );

    let picked = cluster![node("a").taint("NoSchedule"), node("b"), ballast("a", 1)];
    assert!(
        Bench::allowing_downtime(taints())
            .run(&picked)
            .idle
            .is_empty()
    );
}
