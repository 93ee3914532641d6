# yaml-language-server: $schema=schema.json
# Empties the nodes that the cluster can do without, so that an autoscaler can remove them. It
# works under the default scheduler. docs/cutting-cost.md has the settings for each autoscaler.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
moves:
  # Soft taints keep replacements off the nodes that are being emptied.
  steer: true
  # A Deployment's replacement is Ready before its pod goes.
  surge: Preferred
profiles:
  # Gets a drain past a budget that needs every replica. It never takes a pod down first.
  - name: drains
    moves: {surge: Required}
    pluginConfig:
      # A pod with no disruption budget holds up no drain.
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
          # A pod that has just started may be why its node was added.
          minPodAge: 10m
          podProtections:
            # A pod with one disk is down while the disk moves, and is often a database.
            extraEnabled: [PodsWithReadWriteOnce]
      - name: ConsolidateNodes
        args:
          maxNodes: 10%
          # Room for rollouts and bursts. Leave it out to keep the fewest nodes.
          targetThresholds: {cpu: 90, memory: 90}
    plugins:
      balance:
        enabled: [ConsolidateNodes]
