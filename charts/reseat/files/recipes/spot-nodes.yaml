# Made from policies/spot-nodes.yaml by deploy/render.sh.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
moves:
  surge: Required
  steer: false
  maxInFlight: 5
profiles:
  - name: spot-nodes
    pluginConfig:
      - name: RemovePodsViolatingNodeAffinity
        args:
          nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]
    plugins:
      deschedule:
        enabled: [RemovePodsViolatingNodeAffinity]
