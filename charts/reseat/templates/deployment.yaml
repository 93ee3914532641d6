{{- if eq .Values.kind "Deployment" }}
{{- $elects := get (include "reseat.flags" . | fromJson) "leader-elect" | include "reseat.isTrue" }}
{{- $replicas := kindIs "invalid" .Values.replicas | ternary 1 .Values.replicas | int }}
{{- if and (gt $replicas 1) (not $elects) }}
  {{- fail (printf "replicas is %d, and each would evict on its own: set leaderElection.enabled=true" $replicas) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "reseat.metadata" (dict "root" . "annotations" .Values.deploymentAnnotations) }}
spec:
  replicas: {{ $replicas }}
  {{- if not $elects }}
  {{- /* With no Lease to keep them apart, the old pod must be told to stop before the new one starts. */}}
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  {{- end }}
  selector:
    matchLabels: {{- include "reseat.selector" . | nindent 6 }}
  template: {{- include "reseat.pod" . | nindent 4 }}
{{- end }}
