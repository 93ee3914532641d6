{{- with include "reseat.policy" . }}
---
apiVersion: v1
kind: ConfigMap
{{ include "reseat.metadata" (dict "root" $) }}
data:
  policy.yaml: | {{- nindent 4 . }}
{{- end }}

{{- with include "reseat.schedulerConfig" . }}
---
apiVersion: v1
kind: ConfigMap
{{ include "reseat.metadata" (dict "root" $ "suffix" "-scheduler") }}
data:
  scheduler.yaml: | {{- nindent 4 . }}
{{- end }}

{{- with .Values.prices }}
---
apiVersion: v1
kind: ConfigMap
{{ include "reseat.metadata" (dict "root" $ "suffix" "-prices") }}
data:
  prices.yaml: | {{- kindIs "string" . | ternary . (toYaml .) | trim | nindent 4 }}
{{- end }}

{{- /* Made here so that reseat needs no right to create ConfigMaps. It has no data, so an upgrade leaves reseat's alone. */}}
{{- with get (include "reseat.flags" . | fromJson) "state-configmap" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "reseat.metadata" (dict "root" $ "namespace" (dir .) "name" (base .)) }}
{{- end }}
