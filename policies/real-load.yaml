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
moves:
  # A Deployment's replacement is Ready before its pod goes.
  surge: Preferred
profiles:
  - name: real-load
    pluginConfig:
      # A pod with one disk is down while the disk moves, and is often a database.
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
