# yaml-language-server: $schema=schema.json
# New nodes stay empty, because the scheduler never moves a running pod. This fills them.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNode: 5
profiles:
  - name: after-scale-up
    pluginConfig:
      # Replicas that had to share a node can now have one each.
      - name: RemoveDuplicates
      # Pods leave nodes whose requests are 10 points above the mean, while some node is 10 below.
      - name: LowNodeUtilization
        args:
          useDeviationThresholds: true
          thresholds: {cpu: 10, memory: 10}
          targetThresholds: {cpu: 10, memory: 10}
    plugins:
      balance:
        enabled: [RemoveDuplicates, LowNodeUtilization]
