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
