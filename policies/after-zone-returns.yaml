# yaml-language-server: $schema=schema.json
# During a zone's outage its pods are replaced in the other zones, and stay there. This moves back
# the pods that prefer the zone. fix-placement moves those of workloads that ask to be spread.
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
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeAffinity]
