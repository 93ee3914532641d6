{{- define "reseat.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) }}
{{- end }}

{{/* The pod template of both modes. */}}
{{- define "reseat.pod" -}}
{{- $loops := eq .Values.kind "Deployment" }}
{{- $scheduler := include "reseat.schedulerConfig" . }}
{{- $ownToken := not .Values.automountServiceAccountToken }}
{{- $annotations := .Values.podAnnotations | default dict | deepCopy }}
{{- /* reseat reloads the policy by itself, but reads the scheduler's configuration and the prices only at start. */}}
{{- with .Values.prices }}{{ $_ := set $annotations "checksum/prices" (toYaml . | sha256sum) }}{{ end }}
{{- with $scheduler }}{{ $_ := set $annotations "checksum/scheduler-config" (sha256sum .) }}{{ end -}}
metadata:
  labels: {{- merge (include "reseat.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "reseat.serviceAccount" . | quote }}
  {{- if kindIs "bool" .Values.automountServiceAccountToken }}
  automountServiceAccountToken: {{ .Values.automountServiceAccountToken }}
  {{- end }}
  {{- /* A Service named reseat-* would set RESEAT_* variables, which are read as flags. */}}
  enableServiceLinks: false
  restartPolicy: {{ ternary "Always" "Never" $loops }}
  {{- $passed := pick .Values "affinity" "dnsConfig" "imagePullSecrets" "initContainers" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
  {{- with set $passed "securityContext" .Values.podSecurityContext | include "reseat.nonEmpty" }}
  {{- nindent 2 . }}
  {{- end }}
  containers:
    - name: reseat
      image: {{ include "reseat.image" . | quote }}
      {{- with .Values.image.pullPolicy }}
      imagePullPolicy: {{ . }}
      {{- end }}
      args:
        {{- range $flag, $value := include "reseat.flags" . | fromJson }}
        - {{ printf "--%s=%s" $flag $value | quote }}
        {{- end }}
      {{- $container := pick .Values "command" "ports" "resources" "securityContext" }}
      {{- $port := include "reseat.port" . | int }}
      {{- range $name := ternary (list "livenessProbe" "readinessProbe") (list "livenessProbe") $loops }}
        {{- $probe := get $.Values $name | default dict | deepCopy }}
        {{- if and $probe.httpGet (not ($probe.httpGet).port) }}
          {{- $_ := set $probe.httpGet "port" $port }}
          {{- if not $port }}{{ $probe = dict }}{{ end }}
        {{- end }}
        {{- $_ := set $container $name $probe }}
      {{- end }}
      {{- with include "reseat.nonEmpty" $container }}
      {{- nindent 6 . }}
      {{- end }}
      volumeMounts:
        {{- /* No subPath: the kubelet never updates such a mount. */}}
        - name: policy-volume
          mountPath: /policy-dir
          readOnly: true
        {{- if $scheduler }}
        - name: scheduler-config
          mountPath: /scheduler-dir
          readOnly: true
        {{- end }}
        {{- if .Values.prices }}
        - name: prices
          mountPath: /prices-dir
          readOnly: true
        {{- end }}
        {{- with and $ownToken .Values.extraServiceAccountVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: policy-volume
      configMap:
        name: {{ include "reseat.fullname" . | quote }}
    {{- if $scheduler }}
    - name: scheduler-config
      configMap:
        name: {{ include "reseat.fullname" . }}-scheduler
    {{- end }}
    {{- if .Values.prices }}
    - name: prices
      configMap:
        name: {{ include "reseat.fullname" . }}-prices
    {{- end }}
    {{- with and $ownToken .Values.extraServiceAccountVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
