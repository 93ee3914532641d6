# yaml-language-server: $schema=schema.json
# During a zone's outage its pods are replaced in the other zones, and stay there. This moves them back.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
# A zone that is still coming up is no place to send pods.
circuitBreaker:
  maxNotReadyNodesPercent: 10
moves:
  # A Deployment's replacement is Ready before its pod goes.
  surge: Preferred
profiles:
  - name: after-zone-returns
    pluginConfig:
      # A pod with one disk is down while the disk moves, and is often a database.
      - name: DefaultEvictor
        args:
          podProtections:
            extraEnabled: [PodsWithReadWriteOnce]
      # Pods that prefer the zone.
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]
      # Workloads that ask to be spread, strictly or not.
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
          constraints: [DoNotSchedule, ScheduleAnyway]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeAffinity]
      balance:
        enabled: [RemovePodsViolatingTopologySpreadConstraint]
