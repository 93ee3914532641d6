# Turns on every optional part of the chart, so that `helm lint` reads every template.
replicas: 2
leaderElection: {enabled: true, leaseDuration: 15s, renewDeadline: 10s, retryPeriod: 2s, resourceName: reseat}
podDisruptionBudget: {enabled: true, maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow}
service: {enabled: true, ipFamilyPolicy: SingleStack, ipFamilies: [IPv4]}
serviceMonitor:
  enabled: true
  interval: 30s
  relabelings:
    - {targetLabel: release, replacement: "{{ .Release.Name }}"}
prometheusRule: {enabled: true}
dashboard: {enabled: true}

timeZone: Etc/UTC
startingDeadlineSeconds: 60
activeDeadlineSeconds: 100
ttlSecondsAfterFinished: 1209600
successfulJobsHistoryLimit: 0
failedJobsHistoryLimit: 2
jobLabels: {team: platform}

commonLabels: {team: platform}
podAnnotations: {note: example}
tolerations: [{operator: Exists}]
automountServiceAccountToken: false
extraServiceAccountVolumeMounts: [{name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
extraServiceAccountVolumes:
  - name: token
    projected:
      sources: [{serviceAccountToken: {path: token}}]

cmdOptions: {timing: non-sliding, jitter-factor: 0.1}
prices: [{selector: pool=spot, hourly: 0.06}]
schedulerConfig:
  profiles: [{schedulerName: default-scheduler}]
moves: {cleanupOnUpgrade: true, ownerReferencesEnforced: true}
deschedulerPolicy:
  moves: {surge: Preferred, steer: true}
  metricsProviders:
    - source: KubernetesMetrics
    - source: Prometheus
      prometheus:
        url: https://prometheus.monitoring:9090
        authToken:
          secretReference: {namespace: "{{ .Release.Namespace }}", name: prometheus-token}
