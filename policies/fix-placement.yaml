# yaml-language-server: $schema=schema.json
# Makes the moves that `reseat check` gives as the cure `move`. It also evens out replicas that
# crowd a node, or break a ScheduleAnyway spread, where `check` has no warning yet.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
moves:
  # Soft taints keep a replacement off the nodes where it would be no better.
  steer: true
  # A Deployment's replacement is Ready before its pod goes.
  surge: Preferred
profiles:
  - name: fix-placement
    pluginConfig:
      # A pod with one disk is down while the disk moves, and is often a database.
      - name: DefaultEvictor
        args:
          podProtections:
            extraEnabled: [PodsWithReadWriteOnce]
      # broken-rule
      - name: RemovePodsViolatingNodeTaints
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
      - name: RemovePodsViolatingInterPodAffinity
        args:
          podAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
      - name: RemovePodsViolatingInterPodAntiAffinity
      # broken-rule, and one-zone for a workload that asks to be spread over zones
      - name: RemovePodsViolatingTopologySpreadConstraint
        args:
          constraints: [DoNotSchedule, ScheduleAnyway]
      # one-node
      - name: RemoveDuplicates
    plugins:
      deschedule:
        enabled:
          - RemovePodsViolatingNodeTaints
          - RemovePodsViolatingNodeAffinity
          - RemovePodsViolatingInterPodAffinity
          - RemovePodsViolatingInterPodAntiAffinity
      balance:
        enabled: [RemovePodsViolatingTopologySpreadConstraint, RemoveDuplicates]
