{{- $monitor := .Values.serviceMonitor }}
{{- if and (eq .Values.kind "Deployment") ($monitor).enabled }}
---
apiVersion: {{ $monitor.apiVersion | default "monitoring.coreos.com/v1" }}
kind: ServiceMonitor
{{ include "reseat.metadata" (dict "root" . "suffix" "-servicemonitor" "namespace" ($monitor.namespace | default .Release.Namespace) "labels" $monitor.additionalLabels) }}
spec:
  {{- /* A jobLabel entry in commonLabels names the job; without one, the Service does. */}}
  jobLabel: jobLabel
  selector:
    matchLabels: {{- include "reseat.selector" . | nindent 6 }}
  namespaceSelector:
    matchNames: [{{ include "reseat.namespace" . | quote }}]
  endpoints:
    - port: http-metrics
      scheme: https
      {{- with pick $monitor "insecureSkipVerify" "serverName" | include "reseat.nonEmpty" }}
      tlsConfig: {{- nindent 8 . }}
      {{- end }}
      {{- with pick $monitor "honorLabels" "interval" "relabelings" "metricRelabelings" | include "reseat.nonEmpty" }}
      {{- tpl . $ | nindent 6 }}
      {{- end }}
{{- end }}

{{- $rule := .Values.prometheusRule }}
{{- if ($rule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "reseat.metadata" (dict "root" . "namespace" $rule.namespace "labels" $rule.additionalLabels) }}
spec: {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}

{{- $dashboard := .Values.dashboard }}
{{- if ($dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "reseat.metadata" (dict "root" . "suffix" "-dashboard" "namespace" $dashboard.namespace "labels" $dashboard.labels "annotations" $dashboard.annotations) }}
data:
  reseat.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
