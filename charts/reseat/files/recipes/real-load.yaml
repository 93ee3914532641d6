# Made from policies/real-load.yaml by deploy/render.sh.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
metricsProviders:
  - source: KubernetesMetrics
workloadBudget:
  cooldown: 30m
moves:
  surge: Preferred
profiles:
  - name: real-load
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            extraEnabled: [PodsWithReadWriteOnce]
      - name: LowNodeUtilization
        args:
          metricsUtilization:
            source: KubernetesMetrics
          thresholds: {cpu: 30, memory: 40}
          targetThresholds: {cpu: 70, memory: 80}
          evictionLimits:
            node: 2
    plugins:
      balance:
        enabled: [LowNodeUtilization]
