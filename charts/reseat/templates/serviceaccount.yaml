{{- $account := .Values.serviceAccount }}
{{- if ($account).create }}
apiVersion: v1
kind: ServiceAccount
{{ include "reseat.metadata" (dict "root" . "name" (include "reseat.serviceAccount" .) "annotations" $account.annotations) }}
{{- if kindIs "bool" $account.automountServiceAccountToken }}
automountServiceAccountToken: {{ $account.automountServiceAccountToken }}
{{- end }}
{{- end }}
