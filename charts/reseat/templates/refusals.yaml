{{- /* A value that is meant to stop evictions must do so, or fail the install. */}}
{{- $flags := include "reseat.flags" . | fromJson }}
{{- $written := .Values.deschedulerPolicy | default dict }}
{{- $pause := "set deschedulerPolicy.paused=true" }}

{{- if and .Values.suspend (ne .Values.kind "CronJob") }}
  {{- fail (print "suspend stops only a CronJob, and kind is Deployment: " $pause) }}
{{- end }}
{{- if and (eq (toString .Values.replicas) "0") (ne .Values.kind "Deployment") }}
  {{- fail (print "replicas: 0 stops only a Deployment, and kind is CronJob: " $pause) }}
{{- end }}

{{- if eq (toString .Values.enabled) "false" }}
  {{- fail (print "enabled: false stops nothing, unless a parent chart names it as this one's condition: " $pause) }}
{{- end }}

{{- if $written.paused }}
  {{- if ne (get $flags "policy-config-file") "/policy-dir/policy.yaml" }}
    {{- fail "deschedulerPolicy.paused has no effect, since cmdOptions.policy-config-file names another policy: set paused in that file" }}
  {{- end }}
  {{- if eq (toString (include "reseat.policy" . | fromYaml).apiVersion) "descheduler/v1alpha1" }}
    {{- fail "descheduler/v1alpha1 has no `paused`: run `reseat convert` on your values, or set cmdOptions.dry-run=true" }}
  {{- end }}
{{- end }}

{{- $elsewhere := dict "dryRun" "set cmdOptions.dry-run=true" "dry-run" "set cmdOptions.dry-run=true" "pause" $pause "suspend" $pause }}
{{- range $key, $cure := $elsewhere }}
  {{- if get $written $key }}{{ fail (printf "deschedulerPolicy.%s is no field of a policy: %s" $key $cure) }}{{ end }}
{{- end }}
{{- if eq (toString $written.enabled) "false" }}
  {{- fail (print "deschedulerPolicy.enabled is no field of a policy: " $pause) }}
{{- end }}

{{- $policy := include "reseat.policy" . | fromYaml }}
{{- if and (eq (toString $policy.apiVersion) "descheduler/v1alpha2") (kindIs "slice" $policy.profiles) }}
  {{- range $policy.profiles }}
    {{- range concat (((.plugins).deschedule).enabled | default list) (((.plugins).balance).enabled | default list) }}
      {{- $older := get ($written.strategies | default dict) . }}
      {{- if and (kindIs "map" $older) (eq (toString $older.enabled) "false") }}
        {{- fail (printf "deschedulerPolicy.strategies belongs to v1alpha1, so %s would still run: run `reseat convert` on your values, and use its profiles" .) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and (hasKey (.Values.cmdOptions | default dict) "recipe") (kindIs "slice" $written.profiles) }}
  {{- range $written.profiles }}
    {{- if or .dryRun .windows .paused .nodeSelector (eq (toString .enabled) "false") }}
      {{- fail "a recipe replaces deschedulerPolicy.profiles, so their dryRun, windows, nodeSelector and the like have no effect: print it with `reseat recipes NAME`, and edit that" }}
    {{- end }}
  {{- end }}
{{- end }}
