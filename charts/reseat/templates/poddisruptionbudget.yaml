{{- $budget := .Values.podDisruptionBudget }}
{{- if and (eq .Values.kind "Deployment") ($budget).enabled }}
{{- $bound := has (toString $budget.maxUnavailable) (list "" "<nil>") | ternary "minAvailable" "maxUnavailable" }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "reseat.metadata" (dict "root" . "annotations" $budget.annotations) }}
spec:
  {{ $bound }}: {{ get $budget $bound | default 0 }}
  {{- with $budget.unhealthyPodEvictionPolicy }}
  unhealthyPodEvictionPolicy: {{ . }}
  {{- end }}
  selector:
    matchLabels: {{- include "reseat.selector" . | nindent 6 }}
{{- end }}
