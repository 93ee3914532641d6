# yaml-language-server: $schema=schema.json
# New nodes stay empty, because the scheduler never moves a running pod. This fills them,
# by load alone. fix-placement parts the replicas that had to share a node.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
maxNoOfPodsToEvictPerNode: 5
moves:
  # A Deployment's replacement is Ready before its pod goes.
  surge: Preferred
profiles:
  - name: after-scale-up
    pluginConfig:
      # A pod with one disk is down while the disk moves, and is often a database.
      - name: DefaultEvictor
        args:
          podProtections:
            extraEnabled: [PodsWithReadWriteOnce]
      # While some node's requests are 5 points below the mean, pods leave those 2 points above it.
      # Keep the second number small: adding 3 nodes to 30 half-full ones lowers the mean by 4.5.
      - name: LowNodeUtilization
        args:
          useDeviationThresholds: true
          thresholds: {cpu: 5, memory: 5}
          targetThresholds: {cpu: 2, memory: 2}
    plugins:
      balance:
        enabled: [LowNodeUtilization]
  # Pods with no requests show only in a node's number of pods. One point is about one pod, on a
  # node with room for 110. If all your pods have requests, delete this profile: it can also move
  # a few pods between old nodes.
  - name: by-pod-count
    pluginConfig:
      # A pod with one disk is down while the disk moves, and is often a database.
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
