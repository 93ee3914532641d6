{{- if eq .Values.kind "CronJob" }}
{{- /* The API server allows a CronJob's name 52 characters. */}}
{{- $name := include "reseat.fullname" . | trunc 52 | trimSuffix "-" }}
apiVersion: {{ .Values.cronJobApiVersion | default "batch/v1" }}
kind: CronJob
{{ include "reseat.metadata" (dict "root" . "name" $name "labels" .Values.cronJobLabels "annotations" .Values.cronJobAnnotations) }}
spec:
  concurrencyPolicy: Forbid
  {{- pick .Values "schedule" "timeZone" "suspend" "startingDeadlineSeconds" | include "reseat.nonEmpty" | nindent 2 }}
  {{- range $key, $limit := pick .Values "successfulJobsHistoryLimit" "failedJobsHistoryLimit" }}
  {{- if not (kindIs "invalid" $limit) }}
  {{ $key }}: {{ int $limit }}
  {{- end }}
  {{- end }}
  jobTemplate:
    {{- with dict "labels" .Values.jobLabels "annotations" .Values.jobAnnotations | include "reseat.nonEmpty" }}
    metadata: {{- nindent 6 . }}
    {{- end }}
    spec:
      {{- /* A retry would start the cycle's eviction limits afresh. */}}
      backoffLimit: 0
      {{- with pick .Values "activeDeadlineSeconds" "ttlSecondsAfterFinished" | include "reseat.nonEmpty" }}
      {{- nindent 6 . }}
      {{- end }}
      template: {{- include "reseat.pod" . | nindent 8 }}
{{- end }}
