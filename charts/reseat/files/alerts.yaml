groups:
  - name: reseat
    # A run that pushes its metrics reports an interval of 0, and its counters
    # cover that run alone. Rules that apply to it have a second branch.
    rules:
      - alert: ReseatNotRunning
        expr: |
          max by (job) (max_over_time(descheduler_interval_seconds[6h])) > 0
          unless on (job) descheduler_leader == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No replica of {{ $labels.job }} is both up and the leader.
          action: Check that the pods run and are scraped, then look in their logs for errors about the Lease.

      - alert: ReseatLoopStalled
        expr: |
          time() - descheduler_last_cycle_start_timestamp_seconds > 3 * (descheduler_interval_seconds > 0)
          and descheduler_leader == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has started no cycle for three intervals."
          action: Read the leader's log for a watch that cannot sync or a cycle that hangs. Set --cycle-timeout to bound a cycle.

      - alert: ReseatCyclesOverrun
        expr: |
          (
            increase(descheduler_skipped_ticks_total[1h]) > 2
            or
            increase(descheduler_loop_duration_seconds_sum[1h]) / increase(descheduler_loop_duration_seconds_count[1h])
              > descheduler_interval_seconds
          )
          and descheduler_interval_seconds > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Cycles of {{ $labels.job }} take longer than their interval.
          action: Raise --client-connection-qps if the time goes to the rate limiter. Otherwise lengthen the interval or lower maxNoOfPodsToEvictTotal.

      - alert: ReseatCyclesFailing
        expr: |
          sum by (job) (
            increase(descheduler_cycles_total{result=~"error|timeout"}[1h])
            and ignoring (result) descheduler_interval_seconds > 0
          ) > 2
          or
          sum by (job) (
            descheduler_cycles_total{result=~"error|timeout"}
            and ignoring (result) descheduler_interval_seconds == 0
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Cycles of {{ $labels.job }} fail or time out.
          action: The log gives the cause, and descheduler_strategy_errors_total the strategy. Look for a missing permission or a metrics source that is down.

      - alert: ReseatPolicyRejected
        expr: min by (job) (descheduler_policy_valid) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} rejected its new policy and still runs the one before."
          action: Run `reseat validate` on the policy and fix what it reports. Do so before a pod restarts, because it cannot start with this file.

      - alert: ReseatEvictionStorm
        expr: |
          sum by (job) (
            increase(descheduler_evictions_total[15m])
            and ignoring (strategy, profile) descheduler_interval_seconds > 0
          ) > 100
          or
          sum by (job) (
            descheduler_evictions_total
            and ignoring (strategy, profile) descheduler_interval_seconds == 0
          ) > 100
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} evicted over 100 pods in 15 minutes or in one run."
          action: "If you did not expect it, set `paused: true` in the policy. Then find the strategy on the dashboard and set maxNoOfPodsToEvictTotal."

      - alert: ReseatEvictionsNotHelping
        expr: |
          (sum by (job, profile, strategy) (increase(descheduler_eviction_outcomes_total{outcome=~"came_back|pending"}[6h])) >= 10)
          > sum by (job, profile, strategy) (increase(descheduler_eviction_outcomes_total{outcome="helped"}[6h]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Most pods that {{ $labels.strategy }} evicts in profile {{ $labels.profile }} come back or stay Pending.
          action: Keep --prediction on and pass your scheduler's configuration with --scheduler-config. If that does not help, loosen the strategy's thresholds.

      - alert: ReseatMarksOverdue
        expr: max by (job) (descheduler_overdue_marks) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} sees marks of unfinished moves that have outlived their expiry."
          action: Its log names the pods and nodes. Check that its role may still patch them, or run `reseat cleanup`.

      - alert: ReseatWatchFailing
        expr: sum by (job, resource) (increase(descheduler_watch_errors_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} keeps failing to watch {{ $labels.resource }}."
          action: Check that its role allows list and watch on that resource, and that the API server is healthy.

      - alert: ReseatStateNotSaved
        expr: |
          sum by (job) (increase(descheduler_state_errors_total[1h]) and descheduler_interval_seconds > 0) > 2
          or
          sum by (job) (descheduler_state_errors_total and descheduler_interval_seconds == 0) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.job }} cannot read or write its state, so a restart forgets earlier evictions."
          action: Check that the ConfigMap named by --state-configmap exists, and that the role allows get and patch on it. The log names a key that is damaged.

      - alert: ReseatLeftPaused
        expr: max by (job) (descheduler_paused) == 1
        for: 24h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has been paused for a day."
          action: See why with `reseat status`, and end the pause with `reseat resume`.
