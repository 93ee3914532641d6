# Made from policies/gpu.yaml by deploy/render.sh.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
moves:
  steer: true
  surge: Preferred
  timeout: 20m
profiles:
  - name: gpu
    nodeSelector: nvidia.com/gpu.present=true
    pluginConfig:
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
