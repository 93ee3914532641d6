{{- define "reseat.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* With nameOverride=descheduler this gives upstream's names, so a release upgrades in place. */}}
{{- define "reseat.fullname" -}}
{{- $app := include "reseat.name" . }}
{{- $derived := contains $app .Release.Name | ternary .Release.Name (print .Release.Name "-" $app) }}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "reseat.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "reseat.serviceAccount" -}}
{{- $account := .Values.serviceAccount | default dict }}
{{- coalesce $account.name (and $account.create (include "reseat.fullname" .)) "default" }}
{{- end }}

{{- define "reseat.selector" -}}
app.kubernetes.io/name: {{ include "reseat.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/*
An object's metadata. Takes root and, optionally, name or suffix, namespace or
clusterWide, labels and annotations.
*/}}
{{- define "reseat.metadata" -}}
{{- $root := .root }}
{{- $standard := dict
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_" | trunc 63) }}
{{- $labels := merge (include "reseat.selector" $root | fromYaml) (.labels | default dict) ($root.Values.commonLabels | default dict) $standard -}}
metadata:
  name: {{ .name | default (print (include "reseat.fullname" $root) (.suffix | default "")) | quote }}
  {{- if not .clusterWide }}
  namespace: {{ .namespace | default (include "reseat.namespace" $root) | quote }}
  {{- end }}
  labels: {{- toYaml $labels | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* The entries of a mapping that are not empty, as YAML lines. */}}
{{- define "reseat.nonEmpty" -}}
{{- $kept := dict }}
{{- range $key, $value := . }}
  {{- if $value }}{{ $_ := set $kept $key $value }}{{ end }}
{{- end }}
{{- with $kept }}{{ toYaml . }}{{ end }}
{{- end }}
