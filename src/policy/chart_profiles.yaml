# The chart's default profiles. A test keeps the two the same.
- name: default
  plugins:
    deschedule:
      enabled:
        - RemovePodsHavingTooManyRestarts
        - RemovePodsViolatingNodeTaints
        - RemovePodsViolatingNodeAffinity
        - RemovePodsViolatingInterPodAntiAffinity
    balance:
      enabled:
        - RemoveDuplicates
        - RemovePodsViolatingTopologySpreadConstraint
        - LowNodeUtilization
  pluginConfig:
    - name: DefaultEvictor
      args:
        podProtections:
          extraEnabled: [PodsWithPVC]
    - name: RemovePodsHavingTooManyRestarts
      args: {podRestartThreshold: 100, includingInitContainers: true, states: [CrashLoopBackOff]}
    - name: RemovePodsViolatingNodeTaints
    - name: RemovePodsViolatingNodeAffinity
      args:
        nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
    - name: RemovePodsViolatingInterPodAntiAffinity
    - name: RemoveDuplicates
    - name: RemovePodsViolatingTopologySpreadConstraint
    - name: LowNodeUtilization
      args:
        thresholds: {cpu: 20, memory: 20, pods: 20}
        targetThresholds: {cpu: 50, memory: 50, pods: 50}
