# yaml-language-server: $schema=schema.json
# Relieves nodes by what their pods use, not by what they request. It needs metrics-server.
#
# The scheduler still places by requests, so a pod stays if it would land on another busy node.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
metricsProviders:
  - source: KubernetesMetrics
# Load comes and goes. Do not chase it.
workloadBudget:
  cooldown: 30m
profiles:
  - name: real-load
    pluginConfig:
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
