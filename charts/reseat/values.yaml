# A values file written for the kubernetes-sigs/descheduler chart works here as it is,
# once `image` names an image of reseat.

# CronJob: one cycle for each run of `schedule`. Deployment: a loop that stays up.
kind: CronJob

# No image is published. Build one from the Dockerfile and name it here.
image:
  repository: reseat
  tag: ""  # the chart's appVersion if empty
  pullPolicy: IfNotPresent
imagePullSecrets: []

## What reseat does

deschedulerPolicyAPIVersion: descheduler/v1alpha2

# The policy, less apiVersion and kind. Strings may hold Helm templates. Helm merges
# your keys into these, so the profile below runs until you set `profiles`.
# Set the whole value to null to supply the ConfigMap yourself.
deschedulerPolicy:
  # paused: true stops all evictions, also those of a recipe.
  moves:
    # A Deployment's replacement is Ready before its pod goes.
    surge: Preferred
  profiles:
    - name: default
      plugins:
        deschedule:
          enabled:
            - RemovePodsHavingTooManyRestarts
            - RemovePodsViolatingNodeTaints
            - RemovePodsViolatingNodeAffinity
            - RemovePodsViolatingInterPodAntiAffinity
        balance:
          enabled:
            - RemoveDuplicates
            - RemovePodsViolatingTopologySpreadConstraint
            - LowNodeUtilization
      pluginConfig:
        - name: DefaultEvictor
          args:
            podProtections:
              extraEnabled: [PodsWithPVC]
        - name: RemovePodsHavingTooManyRestarts
          args: {podRestartThreshold: 100, includingInitContainers: true, states: [CrashLoopBackOff]}
        - name: RemovePodsViolatingNodeTaints
        - name: RemovePodsViolatingNodeAffinity
          args:
            nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]
        - name: RemovePodsViolatingInterPodAntiAffinity
        - name: RemoveDuplicates
        - name: RemovePodsViolatingTopologySpreadConstraint
        - name: LowNodeUtilization
          args:
            thresholds: {cpu: 20, memory: 20, pods: 20}
            targetThresholds: {cpu: 50, memory: 50, pods: 50}

# Any flag of the binary, without its dashes. The role follows these too. For example:
#   dry-run: true
#   timing: non-sliding
#   prediction: "off"
#   recipe: fix-placement   (in place of deschedulerPolicy.profiles)
#   metrics-push-url: http://pushgateway.monitoring:9091
cmdOptions:
  v: 3

# Your scheduler's KubeSchedulerConfiguration, as a mapping or as text, so that
# prediction scores nodes as it does. A change restarts the pods.
schedulerConfig: {}

# What nodes cost an hour, as a list or as text. The first selector that matches counts.
# A change restarts the pods. For example:
#   - {selector: karpenter.sh/capacity-type=spot, hourly: 0.06}
prices: []

# A ConfigMap in which reseat remembers its evictions between runs and leaders.
state:
  enabled: true

## Moves
# These act only if the policy has moves.surge or moves.steer, and not in a dry run.

moves:
  # What a policy that the chart cannot read uses, such as one that you supply yourself.
  externalPolicy: {surge: false, steer: false}
  # A ValidatingAdmissionPolicy that lets reseat change only its own marks (Kubernetes 1.30).
  admissionPolicy: true
  # Hooks that run `reseat cleanup` when the permissions of moves go away.
  cleanup: true
  # Runs them in every upgrade, also with no moves in the policy. Under Argo CD or
  # `helm template`, set it for the one sync that turns surge or steer off.
  cleanupOnUpgrade: false
  # Grants delete on pods, which a surge needs on a cluster with the admission plugin
  # OwnerReferencesPermissionEnforcement. The admission policy refuses any use of it.
  ownerReferencesEnforced: false

## CronJob only

schedule: "*/2 * * * *"
timeZone: ""
suspend: false
cronJobApiVersion: batch/v1
cronJobLabels: {}
cronJobAnnotations: {}
jobLabels: {}
jobAnnotations: {}
# Passed on if set: startingDeadlineSeconds, successfulJobsHistoryLimit,
# failedJobsHistoryLimit, activeDeadlineSeconds, ttlSecondsAfterFinished.

## Deployment only

deschedulingInterval: 5m
# A change that matters, such as a new or cordoned node, starts an extra cycle, at
# the soonest this long after the last one. With "", cycles run only on the interval.
minInterval: 10s
replicas: 1  # more than one needs leaderElection
deploymentAnnotations: {}

# Also: leaseDuration, renewDeadline, retryPeriod, resourceLock, and the Lease's
# resourceName (descheduler) and resourceNamespace (kube-system).
leaderElection:
  enabled: false

podDisruptionBudget:
  enabled: false
  minAvailable: 1
  maxUnavailable: ""  # replaces minAvailable if set
  unhealthyPodEvictionPolicy: ""
  annotations: {}

# A headless Service for /metrics. serviceMonitor turns it on too.
service:
  enabled: false
  ipFamilyPolicy: ""
  ipFamilies: []

serviceMonitor:
  enabled: false
  apiVersion: monitoring.coreos.com/v1
  namespace: ""
  additionalLabels: {}
  interval: ""
  honorLabels: true  # keeps the evicted pod's namespace in the `namespace` label
  insecureSkipVerify: true  # the certificate is self-signed by default
  serverName: ""
  relabelings: []
  metricRelabelings: []

## Dashboard and alerts

# files/dashboard.json, in a ConfigMap that Grafana's sidecar finds by its label.
dashboard:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

# files/alerts.yaml, for the Prometheus Operator.
prometheusRule:
  enabled: false
  namespace: ""
  additionalLabels: {}

## Names and identity

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}

rbac:
  create: true

# Also: automountServiceAccountToken.
serviceAccount:
  create: true
  name: ""
  annotations: {}

# Mounted unless automountServiceAccountToken, which is unset by default, is true.
extraServiceAccountVolumes: []
extraServiceAccountVolumeMounts: []

## The pod

command: [/bin/reseat]
initContainers: []
podLabels: {}
podAnnotations: {}
priorityClassName: system-cluster-critical
nodeSelector: {}
affinity: {}
tolerations: []
topologySpreadConstraints: []
dnsConfig: {}

# The requests cover a cluster of 30,000 pods, and the limits one of 150,000.
resources:
  requests: {cpu: 50m, memory: 96Mi}
  limits: {cpu: 500m, memory: 256Mi}

# Together these meet the `restricted` Pod Security level.
podSecurityContext:
  seccompProfile:
    type: RuntimeDefault
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  readOnlyRootFilesystem: true
  privileged: false
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]

ports:
  - containerPort: 10258
    protocol: TCP

# An httpGet without a port follows cmdOptions.secure-port.
livenessProbe:
  httpGet: {path: /healthz, scheme: HTTPS}
  initialDelaySeconds: 5
  periodSeconds: 20
  timeoutSeconds: 5
  failureThreshold: 3
readinessProbe:  # Deployment only
  httpGet: {path: /readyz, scheme: HTTPS}
  periodSeconds: 10
  timeoutSeconds: 5
