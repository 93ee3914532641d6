# Run with `promtool test rules`. In each case, the jobs that no alert names must stay quiet.
rule_files: [../files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a job that vanishes or has only standbys is not running
    interval: 1m
    input_series:
      - {series: 'descheduler_interval_seconds{job="gone"}', values: 300x5}
      - {series: 'descheduler_leader{job="gone"}', values: 1x5}
      - {series: 'descheduler_interval_seconds{job="leaderless"}', values: 300x90}
      - {series: 'descheduler_leader{job="leaderless"}', values: 0x90}
      - {series: 'descheduler_interval_seconds{job="healthy"}', values: 300x90}
      - {series: 'descheduler_leader{job="healthy", instance="a"}', values: 1x90}
      - {series: 'descheduler_leader{job="healthy", instance="b"}', values: 0x90}
      - {series: 'descheduler_interval_seconds{job="one-shot"}', values: 0x5}
    alert_rule_test:
      - {alertname: ReseatNotRunning, eval_time: 9m}
      - alertname: ReseatNotRunning
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: gone, severity: warning}
            exp_annotations:
              summary: No replica of gone is both up and the leader.
              action: &notrunning Check that the pods run and are scraped, then look in their logs for errors about the Lease.
          - exp_labels: {job: leaderless, severity: warning}
            exp_annotations:
              summary: No replica of leaderless is both up and the leader.
              action: *notrunning

  - name: only a looping leader can stall
    interval: 1m
    input_series:
      - {series: 'descheduler_interval_seconds{job="stuck"}', values: 300x90}
      - {series: 'descheduler_leader{job="stuck"}', values: 1x90}
      - {series: 'descheduler_last_cycle_start_timestamp_seconds{job="stuck"}', values: 60x90}
      - {series: 'descheduler_interval_seconds{job="healthy"}', values: 300x90}
      - {series: 'descheduler_leader{job="healthy"}', values: 1x90}
      - {series: 'descheduler_last_cycle_start_timestamp_seconds{job="healthy"}', values: 0+60x90}
      - {series: 'descheduler_interval_seconds{job="standby"}', values: 300x90}
      - {series: 'descheduler_leader{job="standby"}', values: 0x90}
      - {series: 'descheduler_last_cycle_start_timestamp_seconds{job="standby"}', values: 0x90}
      - {series: 'descheduler_interval_seconds{job="one-shot"}', values: 0x90}
      - {series: 'descheduler_leader{job="one-shot"}', values: 1x90}
      - {series: 'descheduler_last_cycle_start_timestamp_seconds{job="one-shot"}', values: 60x90}
    alert_rule_test:
      - {alertname: ReseatLoopStalled, eval_time: 20m}
      - alertname: ReseatLoopStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: stuck, severity: warning}
            exp_annotations:
              summary: stuck has started no cycle for three intervals.
              action: Read the leader's log for a watch that cannot sync or a cycle that hangs. Set --cycle-timeout to bound a cycle.

  - name: skipped ticks and long cycles are overruns, but one slip is not
    interval: 1m
    input_series:
      - {series: 'descheduler_interval_seconds{job="skipping"}', values: 60x90}
      - {series: 'descheduler_skipped_ticks_total{job="skipping"}', values: 0+1x90}
      - {series: 'descheduler_interval_seconds{job="slow"}', values: 30x90}
      - {series: 'descheduler_loop_duration_seconds_sum{job="slow"}', values: 0+45x90}
      - {series: 'descheduler_loop_duration_seconds_count{job="slow"}', values: 0+1x90}
      - {series: 'descheduler_interval_seconds{job="slipped"}', values: 60x90}
      - {series: 'descheduler_skipped_ticks_total{job="slipped"}', values: 0x10 1x80}
      - {series: 'descheduler_loop_duration_seconds_sum{job="slipped"}', values: 0+2x90}
      - {series: 'descheduler_loop_duration_seconds_count{job="slipped"}', values: 0+1x90}
      - {series: 'descheduler_interval_seconds{job="one-shot"}', values: 0x90}
      - {series: 'descheduler_loop_duration_seconds_sum{job="one-shot"}', values: 0+45x90}
      - {series: 'descheduler_loop_duration_seconds_count{job="one-shot"}', values: 0+1x90}
    alert_rule_test:
      - {alertname: ReseatCyclesOverrun, eval_time: 10m}
      - alertname: ReseatCyclesOverrun
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: skipping, severity: warning}
            exp_annotations:
              summary: Cycles of skipping take longer than their interval.
              action: &cyclesoverrun Raise --client-connection-qps if the time goes to the rate limiter. Otherwise lengthen the interval or lower maxNoOfPodsToEvictTotal.
          - exp_labels: {job: slow, severity: warning}
            exp_annotations:
              summary: Cycles of slow take longer than their interval.
              action: *cyclesoverrun

  - name: repeated failures count, and so does the last pushed run
    interval: 1m
    input_series:
      - {series: 'descheduler_interval_seconds{job="failing"}', values: 300x90}
      - {series: 'descheduler_cycles_total{job="failing", result="timeout"}', values: 0+1x90}
      - {series: 'descheduler_interval_seconds{job="one-shot"}', values: 0x90}
      - {series: 'descheduler_cycles_total{job="one-shot", result="error"}', values: 1x90}
      - {series: 'descheduler_interval_seconds{job="recovered"}', values: 300x90}
      - {series: 'descheduler_cycles_total{job="recovered", result="error"}', values: 0x10 1x80}
      - {series: 'descheduler_cycles_total{job="recovered", result="success"}', values: 0+1x90}
    alert_rule_test:
      - {alertname: ReseatCyclesFailing, eval_time: 10m}
      - alertname: ReseatCyclesFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: failing, severity: warning}
            exp_annotations:
              summary: Cycles of failing fail or time out.
              action: &cyclesfailing The log gives the cause, and descheduler_strategy_errors_total the strategy. Look for a missing permission or a metrics source that is down.
          - exp_labels: {job: one-shot, severity: warning}
            exp_annotations:
              summary: Cycles of one-shot fail or time out.
              action: *cyclesfailing

  - name: a policy that stays rejected alerts
    interval: 1m
    input_series:
      - {series: 'descheduler_policy_valid{job="broken"}', values: 1x5 0x30}
      - {series: 'descheduler_policy_valid{job="mended"}', values: 1x5 0x2 1x30}
    alert_rule_test:
      - {alertname: ReseatPolicyRejected, eval_time: 8m}
      - alertname: ReseatPolicyRejected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: broken, severity: warning}
            exp_annotations:
              summary: broken rejected its new policy and still runs the one before.
              action: Run `reseat validate` on the policy and fix what it reports. Do so before a pod restarts, because it cannot start with this file.

  - name: strategies add up to a storm, and an old total is none
    interval: 1m
    input_series:
      - {series: 'descheduler_interval_seconds{job="storm"}', values: 300x90}
      - {series: 'descheduler_evictions_total{job="storm", profile="p", strategy="A"}', values: 0+4x90}
      - {series: 'descheduler_evictions_total{job="storm", profile="p", strategy="B"}', values: 0+4x90}
      - {series: 'descheduler_interval_seconds{job="one-shot"}', values: 0x90}
      - {series: 'descheduler_evictions_total{job="one-shot", profile="p", strategy="A"}', values: 5x10 150x80}
      - {series: 'descheduler_interval_seconds{job="calm"}', values: 300x90}
      - {series: 'descheduler_evictions_total{job="calm", profile="p", strategy="A"}', values: 5000+1x90}
    alert_rule_test:
      - {alertname: ReseatEvictionStorm, eval_time: 5m}
      - alertname: ReseatEvictionStorm
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: storm, severity: warning}
            exp_annotations:
              summary: storm evicted over 100 pods in 15 minutes or in one run.
              action: &evictionstorm "If you did not expect it, set `paused: true` in the policy. Then find the strategy on the dashboard and set maxNoOfPodsToEvictTotal."
          - exp_labels: {job: one-shot, severity: warning}
            exp_annotations:
              summary: one-shot evicted over 100 pods in 15 minutes or in one run.
              action: *evictionstorm

  - name: bad outcomes must be both many and the majority
    interval: 1m
    input_series:
      - {series: 'descheduler_eviction_outcomes_total{job="futile", profile="p", strategy="A", outcome="came_back"}', values: 0+1x90}
      - {series: 'descheduler_eviction_outcomes_total{job="futile", profile="p", strategy="A", outcome="pending"}', values: 0+1x90}
      - {series: 'descheduler_eviction_outcomes_total{job="futile", profile="p", strategy="A", outcome="helped"}', values: 0x90}
      - {series: 'descheduler_eviction_outcomes_total{job="useful", profile="p", strategy="A", outcome="came_back"}', values: 0+1x90}
      - {series: 'descheduler_eviction_outcomes_total{job="useful", profile="p", strategy="A", outcome="helped"}', values: 0+3x90}
      - {series: 'descheduler_eviction_outcomes_total{job="useful", profile="p", strategy="A", outcome="unknown"}', values: 0+9x90}
      - {series: 'descheduler_eviction_outcomes_total{job="rare", profile="p", strategy="A", outcome="came_back"}', values: 0x10 3x80}
      - {series: 'descheduler_eviction_outcomes_total{job="rare", profile="p", strategy="A", outcome="helped"}', values: 0x90}
    alert_rule_test:
      - {alertname: ReseatEvictionsNotHelping, eval_time: 10m}
      - alertname: ReseatEvictionsNotHelping
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: futile, profile: p, strategy: A, severity: warning}
            exp_annotations:
              summary: Most pods that A evicts in profile p come back or stay Pending.
              action: Keep --prediction on and pass your scheduler's configuration with --scheduler-config. If that does not help, loosen the strategy's thresholds.

  - name: a mark that stays overdue alerts, and one that is soon removed does not
    interval: 1m
    input_series:
      - {series: 'descheduler_overdue_marks{job="stuck", instance="leader"}', values: 2x30}
      - {series: 'descheduler_overdue_marks{job="stuck", instance="standby"}', values: 0x30}
      - {series: 'descheduler_overdue_marks{job="recovered", instance="leader"}', values: 0x10 1x5 0x15}
    alert_rule_test:
      - {alertname: ReseatMarksOverdue, eval_time: 9m}
      - alertname: ReseatMarksOverdue
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: stuck, severity: warning}
            exp_annotations:
              summary: stuck sees marks of unfinished moves that have outlived their expiry.
              action: Its log names the pods and nodes. Check that its role may still patch them, or run `reseat cleanup`.

  - name: a watch that keeps failing alerts, and a burst does not
    interval: 1m
    input_series:
      - {series: 'descheduler_watch_errors_total{job="denied", resource="pods"}', values: 0+2x90}
      - {series: 'descheduler_watch_errors_total{job="burst", resource="pods"}', values: 0x10 20x80}
    alert_rule_test:
      - {alertname: ReseatWatchFailing, eval_time: 10m}
      - alertname: ReseatWatchFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: denied, resource: pods, severity: warning}
            exp_annotations:
              summary: denied keeps failing to watch pods.
              action: Check that its role allows list and watch on that resource, and that the API server is healthy.

  - name: lasting state errors alert in both modes
    interval: 1m
    input_series:
      - {series: 'descheduler_interval_seconds{job="denied"}', values: 300x90}
      - {series: 'descheduler_state_errors_total{job="denied"}', values: 0+1x90}
      - {series: 'descheduler_interval_seconds{job="one-shot"}', values: 0x90}
      - {series: 'descheduler_state_errors_total{job="one-shot"}', values: 1x90}
      - {series: 'descheduler_interval_seconds{job="recovered"}', values: 300x90}
      - {series: 'descheduler_state_errors_total{job="recovered"}', values: 0x10 1x80}
    alert_rule_test:
      - {alertname: ReseatStateNotSaved, eval_time: 10m}
      - alertname: ReseatStateNotSaved
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: denied, severity: info}
            exp_annotations:
              summary: denied cannot read or write its state, so a restart forgets earlier evictions.
              action: &statenotsaved Check that the ConfigMap named by --state-configmap exists, and that the role allows get and patch on it. The log names a key that is damaged.
          - exp_labels: {job: one-shot, severity: info}
            exp_annotations:
              summary: one-shot cannot read or write its state, so a restart forgets earlier evictions.
              action: *statenotsaved

  - name: only a pause of a whole day alerts
    interval: 1m
    input_series:
      - {series: 'descheduler_paused{job="forgotten"}', values: 1x1500}
      - {series: 'descheduler_paused{job="resumed"}', values: 1x1200 0x300}
    alert_rule_test:
      - {alertname: ReseatLeftPaused, eval_time: 23h}
      - alertname: ReseatLeftPaused
        eval_time: 25h
        exp_alerts:
          - exp_labels: {job: forgotten, severity: warning}
            exp_annotations:
              summary: forgotten has been paused for a day.
              action: See why with `reseat status`, and end the pause with `reseat resume`.
