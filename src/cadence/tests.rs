use super::*;

const PERIOD: Duration = Duration::from_secs(10);

enum Loop {
    Sliding(Jitter),
    NonSliding(Jitter),
}

/// Start, drift and skipped ticks of each run, given how many seconds each one works.
async fn play(timing: Loop, works: &[u64]) -> Vec<(f64, u64, u64)> {
    let begun = Instant::now();
    let stop = CancellationToken::new();
    let mut runs = Vec::new();
    let work = |tick: Tick| {
        assert_eq!(tick.due + tick.drift, Instant::now().into_std());
        runs.push((
            begun.elapsed().as_secs_f64(),
            tick.drift.as_secs(),
            tick.skipped,
        ));
        if runs.len() == works.len() {
            stop.cancel();
        }
        tokio::time::sleep(Duration::from_secs(works[runs.len() - 1]))
    };
    match timing {
        Loop::Sliding(jitter) => jitter_until(PERIOD, jitter, &stop, work).await,
        Loop::NonSliding(jitter) => jitter_non_sliding_until(PERIOD, jitter, &stop, work).await,
    }
    runs
}

#[tokio::test(start_paused = true)]
async fn sliding_starts_are_period_plus_work_apart() {
    let runs = play(Loop::Sliding(Jitter::new(0.0)), &[8, 8, 8]).await;
    assert_eq!(runs, [(0.0, 0, 0), (18.0, 0, 0), (36.0, 0, 0)]);
}

#[tokio::test(start_paused = true)]
async fn non_sliding_starts_are_one_period_apart() {
    for no_jitter in [0.0, -1.0, f64::NAN] {
        let runs = play(Loop::NonSliding(Jitter::new(no_jitter)), &[8, 8, 8]).await;
        assert_eq!(runs, [(0.0, 0, 0), (10.0, 0, 0), (20.0, 0, 0)]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_overrun_gives_one_late_run_and_then_the_grid() {
    let runs = play(Loop::NonSliding(Jitter::new(0.0)), &[25, 1, 1, 1]).await;
    assert_eq!(
        runs,
        [(0.0, 0, 0), (25.0, 15, 1), (30.0, 0, 0), (40.0, 0, 0)]
    );
}

#[tokio::test(start_paused = true)]
async fn jitter_stays_in_bounds_and_follows_its_seed() {
    for (timing, shortest) in [
        (Loop::NonSliding as fn(_) -> _, 10.0),
        (Loop::Sliding, 13.0),
    ] {
        let runs = play(timing(Jitter::seeded(0.5, 7)), &[3; 200]).await;
        let gaps: Vec<f64> = runs.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        assert!(
            gaps.iter()
                .all(|gap| (shortest..=shortest + 5.001).contains(gap)),
            "{gaps:?}"
        );
        assert!(
            gaps.iter().any(|gap| *gap < shortest + 1.0)
                && gaps.iter().any(|gap| *gap > shortest + 4.0)
        );
        assert_eq!(runs, play(timing(Jitter::seeded(0.5, 7)), &[3; 200]).await);
        assert_ne!(runs, play(timing(Jitter::seeded(0.5, 8)), &[3; 200]).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_token_runs_nothing() {
    let stop = CancellationToken::new();
    stop.cancel();
    let mut runs = 0;
    let mut work = |_| {
        runs += 1;
        async {}
    };
    until(PERIOD, &stop, &mut work).await;
    non_sliding_until(PERIOD, &stop, &mut work).await;
    jitter_non_sliding_until(PERIOD, Jitter::new(1.0), &stop, &mut work).await;
    assert_eq!(runs, 0);
}

#[test]
fn absurd_waits_are_cut() {
    assert_eq!(
        Jitter::seeded(f64::INFINITY, 1).stretch(Duration::MAX),
        LONGEST_WAIT
    );
}

/// The starts of the runs in the first 190 s, with a `+` for an extra one. Ticks are 60 s apart,
/// each run works for `work` seconds, and each pull settles for 2 s.
async fn with_pulls(
    schedule: fn(Duration) -> Schedule,
    work: u64,
    pulls: impl IntoIterator<Item = u64>,
) -> String {
    let seconds = Duration::from_secs;
    let begun = Instant::now();
    let stop = CancellationToken::new();
    let trigger = Trigger::default();
    let mut starts = Vec::new();
    let running = schedule(seconds(60))
        .with_extra_runs(trigger.clone(), seconds(5))
        .run(&stop, |tick| {
            assert_eq!(tick.drift, Duration::ZERO);
            starts.push(format!(
                "{}{}",
                if tick.is_extra { "+" } else { "" },
                begun.elapsed().as_secs()
            ));
            tokio::time::sleep(seconds(work))
        });
    let pulling = async {
        for pull in pulls {
            tokio::time::sleep_until(begun + seconds(pull)).await;
            trigger.pull(seconds(2));
        }
        tokio::time::sleep_until(begun + seconds(190)).await;
        stop.cancel();
    };
    tokio::join!(running, pulling);
    starts.join(" ")
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_pulls_gives_one_extra_run_and_moves_no_tick() {
    assert_eq!(
        with_pulls(Schedule::non_sliding, 1, [20, 21, 22]).await,
        "0 +24 60 120 180"
    );
    assert_eq!(
        with_pulls(Schedule::sliding, 1, [20, 21, 22]).await,
        "0 +24 61 122 183"
    );
}

#[tokio::test(start_paused = true)]
async fn an_extra_run_keeps_its_distance_from_the_runs_on_both_sides() {
    assert_eq!(
        with_pulls(Schedule::non_sliding, 4, [1]).await,
        "0 +9 60 120 180"
    );
    assert_eq!(
        with_pulls(Schedule::non_sliding, 4, [56]).await,
        "0 60 120 180"
    );
    // The tick came before the change had settled.
    assert_eq!(
        with_pulls(Schedule::non_sliding, 4, [59]).await,
        "0 60 +69 120 180"
    );
}

#[tokio::test(start_paused = true)]
async fn under_constant_change_extra_runs_take_a_tenth_of_the_time() {
    let starts = with_pulls(Schedule::non_sliding, 4, 1..190).await;
    assert_eq!(starts, "0 +9 +49 60 +89 120 +129 +169 180");
}
