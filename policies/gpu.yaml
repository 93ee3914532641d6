# yaml-language-server: $schema=schema.json
# Gathers scattered free GPUs: first for a pod that is waiting, and then into whole free nodes.
#
# A moved pod starts again from the beginning. The pods of running Jobs stay by default; annotate
# any other that must not move with descheduler.alpha.kubernetes.io/evict: "false".
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
moves:
  steer: true
  surge: Preferred
  # A model can take long to pull and to load.
  timeout: 20m
profiles:
  - name: gpu
    # Replace it with a label that your GPU nodes have.
    nodeSelector: nvidia.com/gpu.present=true
    pluginConfig:
      # A pod with one disk is down while the disk moves, and is often a database.
      - name: DefaultEvictor
        args:
          podProtections:
            extraEnabled: [PodsWithReadWriteOnce]
      - name: MakeRoomForPendingPods
        args:
          minPendingAge: 2m
      - name: ConsolidateNodes
        args:
          maxNodes: 1
    plugins:
      balance:
        enabled: [MakeRoomForPendingPods, ConsolidateNodes]
