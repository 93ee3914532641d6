# Made from policies/bin-packing.yaml by deploy/render.sh.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
moves:
  steer: true
  surge: Preferred
profiles:
  - name: drains
    moves: {surge: Required}
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            extraEnabled: [PodsWithoutPDB]
      - name: RemovePodsViolatingNodeTaints
        args:
          includedTaints:
            - node.kubernetes.io/unschedulable
            - ToBeDeletedByClusterAutoscaler
            - karpenter.sh/disrupted
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeTaints]
  - name: bin-packing
    pluginConfig:
      - name: DefaultEvictor
        args:
          minPodAge: 10m
          podProtections:
            extraEnabled: [PodsWithReadWriteOnce]
      - name: ConsolidateNodes
        args:
          maxNodes: 10%
          targetThresholds: {cpu: 90, memory: 90}
    plugins:
      balance:
        enabled: [ConsolidateNodes]
