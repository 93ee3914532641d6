# yaml-language-server: $schema=schema.json
# Pods that prefer spot nodes fall back to on-demand ones when spot capacity runs out, and the
# scheduler never moves them back. This does, with no downtime. The guide is in docs/rebalance.md.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
moves:
  # Saving money is no reason for an outage, so a pod that cannot be surged stays.
  surge: Required
  # Karpenter takes a soft taint for a hard one, and may launch a node because of it. A preferred
  # node affinity of weight 100 usually wins without steering.
  steer: false
  maxInFlight: 5
profiles:
  - name: spot-nodes
    pluginConfig:
      # It picks only the pods whose own preferred node affinity another node meets better.
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeAffinity]
