# yaml-language-server: $schema=schema.json
# Every guard rail, around one live rule and one on trial.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
# Set to true to stop evicting, with no restart.
paused: false
maxNoOfPodsToEvictTotal: 20
workloadBudget:
  # Pods that are already unready count.
  maxUnavailable: 1
  # In a CronJob this needs --state-configmap, which the chart sets.
  cooldown: 30m
circuitBreaker:
  maxNotReadyNodesPercent: 10
  maxPendingPodsPercent: 5
moves:
  # A Deployment's replacement is Ready before its pod goes.
  surge: Preferred
profiles:
  - name: nightly
    nodeSelector: pool=general
    # From 22:00 to 04:00, starting Monday to Friday.
    windows:
      - schedule: 0 22 * * 1-5
        duration: 6h
        timeZone: Europe/Berlin
    pluginConfig:
      - name: RemovePodsViolatingNodeTaints
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeTaints]
  - name: trial
    # It only logs what it would evict.
    dryRun: true
    pluginConfig:
      - name: PodLifeTime
        args:
          maxPodLifeTimeSeconds: 2592000
    plugins:
      deschedule:
        enabled: [PodLifeTime]
