//! When cycles start and stop. A cycle's one eviction marks its start, and a delay is its work.

use crate::lab::objects::node;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::lab::program::{Run, UNTHROTTLED};
use crate::lab::proxy::Action;
use crate::lab::wait;
use crate::scene::{NOBODY, Scene, gaps, numbered, taint_policy};

/// The seconds between the starts of cycles that each work for `work`.
fn periods(flags: &[&str], interval: &str, work: Duration, count: usize) -> Vec<f64> {
    let scene = Scene::one_pod_a_cycle();
    scene.proxy.on_eviction(move |_| Action::Delay(work));
    let mut run = scene.reseat().every(interval).flags(flags).start();
    run.until("enough cycles", |_| {
        scene.proxy.evictions().len() > count + 1
    });
    // The first cycle also waits for the caches.
    gaps(&scene.proxy.evictions()[1..])
}

/// A busy machine stretches single gaps, and so leaves the quantiles alone.
fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() as f64 * share) as usize]
}

fn cycles(run: &Run, result: &str) -> f64 {
    run.metrics().count("cycles_total", &[("result", result)])
}

#[test]
fn by_default_the_period_includes_the_work() {
    let periods = periods(&[], "1s", Duration::from_millis(600), 5);
    assert!(
        (0.8..1.25).contains(&quantile(&periods, 0.5)),
        "{periods:?}"
    );
}

#[test]
fn a_sliding_period_starts_when_the_work_ends() {
    let periods = periods(&["--timing=sliding"], "1s", Duration::from_millis(600), 5);
    assert!(
        (1.55..2.1).contains(&quantile(&periods, 0.5)),
        "{periods:?}"
    );
}

#[test]
fn a_new_node_starts_an_extra_cycle_that_is_no_tick() {
    let scene = Scene::with(NOBODY);
    let mut run = scene.reseat().every("1h").flag("--min-interval=1s").start();
    run.until("the first cycle", |run| run.cycles() == 1);
    scene.load([node("new")]);
    run.until("an extra cycle", |run| {
        run.logged(&["Cycle finished", "extra=true"])
    });

    let metrics = run.metrics();
    assert_eq!(metrics.count("extra_cycles_total", &[]), 1.0);
    assert_eq!(metrics.count("interval_drift_seconds_count", &[]), 1.0);
}

#[test]
fn jitter_lengthens_each_wait_by_a_varying_share() {
    // Waits are uniform from 0.25 s to 0.75 s. A sound draw fails about once in a million runs.
    let periods = periods(&["--jitter-factor=2"], "250ms", Duration::ZERO, 24);
    let (short, long) = (quantile(&periods, 0.1), quantile(&periods, 0.9));
    assert!(short > 0.2 && long < 0.95, "out of range: {periods:?}");
    assert!(long - short > 0.15, "too even: {periods:?}");
}

#[test]
fn with_no_interval_one_cycle_runs() {
    for flags in [&[][..], &["--descheduling-interval=0"]] {
        let scene = Scene::with(numbered(2));
        scene.policy.publish(taint_policy().at_most(1));
        let run = scene.reseat().flags(flags).complete();
        assert_eq!(run.cycles(), 1, "{flags:?}");
        scene.assert_gone(1, 2);
    }
}

#[test]
fn an_overrun_is_followed_by_one_late_cycle_and_then_the_grid() {
    let scene = Scene::one_pod_a_cycle();
    scene.on_nth_eviction(1, Action::Delay(Duration::from_secs(5)));
    let mut run = scene.reseat().every("2s").start();
    run.until("five cycles", |_| scene.proxy.evictions().len() >= 5);

    let calls = scene.proxy.evictions();
    for (call, due) in calls[2..].iter().zip([5.0, 6.0, 8.0]) {
        let start = (call.at - calls[1].at).as_secs_f64();
        assert!((start - due).abs() < 0.49, "{start} s is not {due} s");
    }
    let drift = run.metrics().count("interval_drift_seconds_sum", &[]);
    assert!((2.9..3.9).contains(&drift), "drift of {drift} s");
    assert_eq!(run.metrics().find("skipped_ticks_total", &[]), Some(1.0));
}

#[test]
fn a_signal_ends_the_wait_for_the_next_cycle() {
    for signal in ["TERM", "INT"] {
        let scene = Scene::with(["intruder"]);
        let mut run = scene.reseat().every("1h").start();
        run.until("the first cycle", |run| run.cycles() == 1);
        run.signal(signal);
        let status = run.wait_at_most(Duration::from_secs(10));
        assert_eq!(status.code(), Some(0), "SIG{signal}");
        assert_eq!(scene.live(), NOBODY);
    }
}

#[test]
fn sigterm_stops_a_cycle_between_two_evictions() {
    let scene = Scene::with(numbered(10));
    let stopping = Arc::new(AtomicBool::new(false));
    let released = Arc::clone(&stopping);
    scene.proxy.on_eviction(move |pod| {
        wait::until("the signal", || {
            pod != "pod-01" || released.load(Ordering::Relaxed)
        });
        Action::Pass
    });
    let mut run = scene.reseat().every("1h").flags(UNTHROTTLED).start();
    run.until("the slow eviction", |_| scene.proxy.evictions().len() >= 2);
    run.signal("TERM");
    run.until("the signal to arrive", |run| run.logged(&["Stopping"]));
    stopping.store(true, Ordering::Relaxed);

    assert_eq!(run.wait().code(), Some(0));
    assert_eq!(run.evicted(), scene.proxy.asked(), "the one in flight ends");
    scene.assert_gone(2, 10);
}

#[test]
fn the_cycle_timeout_ends_a_hanging_request_and_the_loop_goes_on() {
    let scene = Scene::one_pod_a_cycle();
    scene.on_nth_eviction(1, Action::Hang);
    let mut run = scene
        .reseat()
        .every("500ms")
        .flag("--cycle-timeout=2s")
        .start();
    run.until("later cycles", |_| scene.proxy.evictions().len() >= 4);

    let stall = gaps(&scene.proxy.evictions())[1];
    assert!((1.2..4.5).contains(&stall), "went on after {stall} s");
    assert_eq!(cycles(&run, "timeout"), 1.0);
    assert!(cycles(&run, "success") >= 2.0);
}

#[test]
fn a_single_cycle_that_times_out_is_a_failure() {
    let scene = Scene::with(["first", "second"]);
    scene.proxy.on_eviction(|_| Action::Hang);
    let mut run = scene.reseat().flag("--cycle-timeout=2s").start();

    let status = run.wait_at_most(Duration::from_secs(15));
    assert!(matches!(status.code(), Some(1..)), "{status}");
    assert_eq!(scene.proxy.asked().len(), 1);
    assert_eq!(scene.live(), ["first", "second"]);
}
