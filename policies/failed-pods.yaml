# yaml-language-server: $schema=schema.json
# Removes failed pods, and restarts those that are stuck.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: failed
    pluginConfig:
      # A pod that has failed has nothing left to protect.
      - name: DefaultEvictor
        args:
          podProtections:
            defaultDisabled: [FailedBarePods, PodsWithLocalStorage]
      # Their logs go with them, so wait for a day after the failure. Jobs clean up after themselves.
      - name: RemoveFailedPods
        args:
          minTimeSinceFailure: 24h
          excludeOwnerKinds: [Job]
    plugins:
      deschedule:
        enabled: [RemoveFailedPods]
  # A profile of its own, so that running pods keep the usual protections.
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
