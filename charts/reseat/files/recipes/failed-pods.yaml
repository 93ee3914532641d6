# Made from policies/failed-pods.yaml by deploy/render.sh.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: failed
    pluginConfig:
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [FailedBarePods, PodsWithLocalStorage]
      - name: RemoveFailedPods
        args:
          minTimeSinceFailure: 24h
          excludeOwnerKinds: [Job]
    plugins:
      deschedule:
        enabled: [RemoveFailedPods]
  - name: stuck
    pluginConfig:
      - name: RemovePodsHavingTooManyRestarts
        args:
          podRestartThreshold: 50
          includingInitContainers: true
          states: [CrashLoopBackOff]
    plugins:
      deschedule:
        enabled: [RemovePodsHavingTooManyRestarts]
