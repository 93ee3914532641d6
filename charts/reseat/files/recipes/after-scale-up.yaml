# Made from policies/after-scale-up.yaml by deploy/render.sh.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNode: 5
moves:
  surge: Preferred
profiles:
  - name: after-scale-up
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            extraEnabled: [PodsWithReadWriteOnce]
      - name: LowNodeUtilization
        args:
          useDeviationThresholds: true
          thresholds: {cpu: 5, memory: 5}
          targetThresholds: {cpu: 2, memory: 2}
    plugins:
      balance:
        enabled: [LowNodeUtilization]
  - name: by-pod-count
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            extraEnabled: [PodsWithReadWriteOnce]
      - name: LowNodeUtilization
        args:
          useDeviationThresholds: true
          thresholds: {pods: 1.5}
          targetThresholds: {pods: 0.5}
    plugins:
      balance:
        enabled: [LowNodeUtilization]
