# yaml-language-server: $schema=schema.json
# Empties nodes that are nearly idle, so that an autoscaler can remove them.
#
# The stock scheduler spreads, and would put the pods straight back. Set its NodeResourcesFit
# scoringStrategy to MostAllocated, and give reseat that configuration with --scheduler-config.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: bin-packing
    pluginConfig:
      # A pod that has just started may be why its node was added.
      - name: DefaultEvictor
        args:
          minPodAge: 10m
      # A node is emptied when both are at or below 25%, and only if all its pods can move.
      - name: HighNodeUtilization
        args:
          thresholds: {cpu: 25, memory: 25}
    plugins:
      balance:
        enabled: [HighNodeUtilization]
