# Made from policies/after-zone-returns.yaml by deploy/render.sh.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
circuitBreaker:
  maxNotReadyNodesPercent: 10
moves:
  surge: Preferred
profiles:
  - name: after-zone-returns
    pluginConfig:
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
