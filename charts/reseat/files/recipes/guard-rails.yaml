# Made from policies/guard-rails.yaml by deploy/render.sh.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
paused: false
maxNoOfPodsToEvictTotal: 20
workloadBudget:
  maxUnavailable: 1
  cooldown: 30m
circuitBreaker:
  maxNotReadyNodesPercent: 10
  maxPendingPodsPercent: 5
moves:
  surge: Preferred
profiles:
  - name: nightly
    nodeSelector: pool=general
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
    dryRun: true
    pluginConfig:
      - name: PodLifeTime
        args:
          maxPodLifeTimeSeconds: 2592000
    plugins:
      deschedule:
        enabled: [PodLifeTime]
